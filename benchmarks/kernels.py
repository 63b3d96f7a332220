"""Times compute kernels, shipped and not, beside their peers, and beside a copy of as many bytes.

Threads follow OMP_NUM_THREADS on the c target. On opencl, PYOPENCL_CTX picks the device; peers get as many threads as
a CPU device has, and on a GPU the peers are torch.compile and cuDNN.
"""

import functools
import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array

import compiling
import scores
import timing
from ttlgen.runtime.kernels import kernel_for, recipes
from ttlgen.spec import model

HERE = Path(__file__).resolve().parent
SPECS = [*(HERE.parent / "specs").rglob("*.yaml"), HERE / "others.yaml"]
RANDOM = np.random.default_rng(0)
LENS = {"k1": -0.25, "k2": 0.08, "p1": 0.001, "p2": -0.002, "k3": -0.01}
GAMMA = np.rint(255 * np.linspace(0, 1, 256) ** 0.45).astype(np.uint8)


def image(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def luma(*shape):
    """In the range of video, outside which libraries differ."""
    return RANDOM.integers(16, 236, shape, np.uint8)


def reals(*shape):
    return RANDOM.random(shape, np.float32) * 8 - 4


def volume(h, w):
    """As many elements as the image, in 16 planes."""
    return reals(16, h // 4, w // 4)


def grey(**scalars):
    return lambda h, w: {"src": image(h, w), **scalars}


def real(**scalars):
    return lambda h, w: {"src": reals(h, w), **scalars}


def colour(channels):
    return lambda h, w: {"src": image(h, w, channels)}


def even(size):
    return size + size % 2


def turned(h, w):
    """By 10 degrees about the centre, which leaves the corners outside."""
    cos, sin = np.cos(np.pi / 18), np.sin(np.pi / 18)
    return np.float32([[cos, sin, (w - cos * w - sin * h) / 2], [-sin, cos, (h + sin * w - cos * h) / 2]])


def maps(h, w):
    x, y = np.arange(w, dtype=np.float32), np.arange(h, dtype=np.float32)[:, None]
    return {name: a * x + (b * y + c) for name, (a, b, c) in zip("uv", turned(h, w), strict=True)}


STENCILS = {
    **dict.fromkeys(("sobel3", "sobel5", "sobel7", "scharr", "magnitude", "gaussian3", "gaussian5", "box3"), grey()),
    "edges": grey(gain=0.25),
    "harris": grey(k=0.04),
    "unsharp": grey(amount=1.5),
    "gaussian3_rgb": colour(3),
    "seven_point": lambda h, w: {"src": volume(h, w), "centre": 0.4, "side": 0.1},
    "depthwise3": lambda h, w: {"src": volume(h, w), "weights": reals(16, 9)},
    "max_pool_uchar": lambda h, w: {"src": image(even(h), even(w))},
    "max_pool_float": lambda h, w: {"src": reals(even(h), even(w))},
    **dict.fromkeys(("pyramid_down", "demosaic", "median3", "erode5", "laplacian", "box5", "outline"), grey()),
    **{f"filter{n}": real(weights=reals(n, n)) for n in (9, 11, 15)},
    "camera": lambda h, w: {"src": RANDOM.integers(0, 1024, (h, w), np.uint16), "table": GAMMA},
    "separable7": real(taps=reals(7)),
    **dict.fromkeys(("dilate3_rgb", "sharpen_rgb"), colour(3)),
    "halve_ushort": lambda h, w: {"src": image(even(h), even(w)).astype(np.uint16) * 257},
}
MAPS = {
    **dict.fromkeys(("rgb_to_grey", "rgb_to_ycrcb", "rgb_to_bgra"), colour(3)),
    **dict.fromkeys(("swap_rgba", "drop_alpha"), colour(4)),
    "nv12_to_rgb": lambda h, w: {"luma": luma(even(h), even(w)), "chroma": image(even(h) // 2, even(w) // 2, 2)},
    "select_uchar": lambda h, w: {"condition": image(h, w) & 1, "a": image(h, w), "b": image(h, w)},
    "cast_float_to_uchar": lambda h, w: {"src": reals(h, w) * 100},
    "cast_float_to_half": real(),
    "quantise": real(scale=0.03, offset=128),
    "dequantise": grey(scale=0.03, offset=128),
    "lookup": grey(table=image(256)),
    "difference": lambda h, w: {"a": image(h, w), "b": image(h, w)},
    "blend_rgb": lambda h, w: {"a": image(h, w, 3), "b": image(h, w, 3), "share": 0.25},
    "threshold": grey(level=100),
    "vignette": grey(),
    **dict.fromkeys(("gelu", "sigmoid"), real()),
}
REDUCTIONS = {
    **dict.fromkeys(("softmax", "row_mean"), real()),
    "softmax_half": lambda h, w: {"src": reals(h, w).astype(np.float16), "beta": 1.0},
    "log_softmax": real(beta=1.0),
    "quantised_softmax": grey(beta=1.0, scale=0.5),
    "layer_norm": lambda h, w: {"src": reals(h, w), "gamma": reals(w), "beta": reals(w), "epsilon": 1e-5},
    "rms_norm": lambda h, w: {"src": reals(h, w), "gamma": reals(w)},
    "row_peak": grey(),
}
VISION = {
    **dict.fromkeys(("histogram", "integral", "mean_and_deviation"), grey()),
    "flat_histogram": lambda h, w: {"src": np.full((h, w), 77, np.uint8)},
    **dict.fromkeys(("column_sums", "total", "stretch"), real()),
    "remap": lambda h, w: {"src": image(h, w), **maps(h, w)},
    "remap_rgb": lambda h, w: {"src": image(h, w, 3), **maps(h, w)},
    "warp_affine": lambda h, w: {"src": image(h, w), "m": turned(h, w)},
    "warp_affine_rgb": lambda h, w: {"src": image(h, w, 3), "m": turned(h, w)},
    "warp_perspective": lambda h, w: {"src": image(h, w), "m": np.float32([*turned(h, w), [0.1 / w, 0.05 / h, 1]])},
    "undistort": lambda h, w: {"src": image(h, w), "fx": 0.8 * w, "fy": 0.8 * w, "cx": w / 2, "cy": h / 2, **LENS},
    "embedding": lambda h, w: {"table": reals(h, w), "ids": RANDOM.permutation(h).astype(np.int32)},
    "prefix_sum_uchar": grey(),
    **dict.fromkeys(("prefix_sum_float", "argmax"), real()),
    "max_pool_nhwc": lambda h, w: {"src": reals(h // 8 | 1, w // 8 | 1, 64)},  # odd, so that all pad both sides alike
    "average_pool_nhwc": lambda h, w: {"src": image(even(h // 8), even(w // 8), 64)},
    "bilateral": grey(sigma_colour=30.0, sigma_space=2.0),
    "canny": grey(low=600, high=900),  # noise has steep slopes
    "box": grey(radius=7),
    "stereo": lambda h, w: {"left": image(h, w), "right": image(h, w), "disparities": 128},
    "bayer_to_rgb": lambda h, w: {
        "src": RANDOM.integers(0, 1024, (h, w), np.uint16),
        "black": 64,
        "matrix": np.int16([420, -110, -37, -70, 390, -47, -15, -122, 410]),
        "curve": np.uint8(255 * np.sin(np.linspace(0, np.pi / 2, 256))),  # so gentle that a rounding moves it by 1
    },
}
FAMILIES = {"stencils": STENCILS, "maps": MAPS, "reductions": REDUCTIONS, "vision": VISION}
ARGUMENTS = STENCILS | MAPS | REDUCTIONS | VISION

OTHER_SHAPES = {
    "sobel3 gaussian3 gaussian3_rgb median3 filter9 rgb_to_grey cast_float_to_uchar softmax layer_norm row_mean": (
        "64x64 1001x777 8191x8191 16x131072 1048576x2 1x262144"
    ),
    "gaussian3 median3 quantised_softmax row_peak": "16x131072 24x65536 48x32768 63x32768",
    "row_mean": "67108864x1",
}


class Case(NamedTuple):
    family: str
    name: str
    size: str
    shape: str = ""  # the size again, unless it is the usual one


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def aligned(array):
    """A copy that starts on a cache line, as the arrays of OpenCV and XNNPACK do."""
    memory = np.empty(array.nbytes + 64, np.uint8)
    copy = memory[-memory.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def check(name, peer, ours, theirs):
    """On the first and the last rows. Peers differ in their last bits, and all but Halide also at the edges."""
    is_halide = peer.startswith("Halide")
    for a, b in zip(map(np.atleast_1d, ours), as_tuple(theirs), strict=True):
        planes = a.ndim > 2 and a.shape[-1] > 4
        sides = (slice(7, -7) if n > 14 and not is_halide else slice(None) for n in a.shape[planes:][:2])
        inner = (slice(None),) * planes + tuple(sides)
        a, b = a[inner], np.asarray(b).reshape(a.shape)[inner]
        a, b = (np.concatenate([each[:256], each[256:][-256:]]) for each in (a, b))
        if a.dtype.kind == "f":
            tolerance = (4e-3 if a.itemsize == 2 else 1e-4 if is_halide else 2e-3) * float(np.abs(a).max())
        else:
            tolerance = 3 if (name, peer) == ("nv12_to_rgb", "libyuv") else 1  # whose weights have 6 bits
        if not np.abs(a.astype(np.float64) - b).max() <= tolerance:
            raise SystemExit(f"{name} disagrees with {peer}")


def job_of(name, given, outputs, threads):
    from peers.halide_graph import Job

    shapes = {key: value.shape for key, value in (given | outputs).items() if isinstance(value, np.ndarray)}
    scalars = {key: value for key, value in given.items() if key not in shapes}
    recipe = recipe_of(name)
    return Job(recipe.design.interface.name, recipe.written, shapes, scalars, threads)


def prepared(name, kernel, size, queue):
    """The arguments of a timed call; and on the host, the inputs and ttlgen's results."""
    given = ARGUMENTS[name](*map(int, reversed(size.split("x"))))
    given |= {key: aligned(value) for key, value in given.items() if isinstance(value, np.ndarray)}
    placed = {k: cl.array.to_device(queue, v) if queue and isinstance(v, np.ndarray) else v for k, v in given.items()}
    names = [str(operand.name) for operand in kernel.interface.operands if operand.is_output]
    results = dict(zip(names, as_tuple(kernel(**placed)), strict=True))
    outputs = {key: aligned(result.get() if queue else result) for key, result in results.items()}
    # Where it can, everybody writes the same memory, since where that lies matters as much as the code.
    return placed | (results if queue else outputs), given, outputs


def measure(name, kernel, size, queue, threads, with_peers):
    placed, given, outputs = prepared(name, kernel, size, queue)
    ours = [output.copy() for output in outputs.values()]
    half = sum(array.nbytes for array in (given | outputs).values() if isinstance(array, np.ndarray)) // 2

    timers = {
        "ttlgen": timing.timer_on(queue, lambda: kernel(**placed)),
        "copy": timing.copy_timer(half, queue, threads),
    }
    if not with_peers:
        peers = {}
    elif scores.on_gpu(queue):
        from peers import on_gpu

        peers = on_gpu.peers(name, given)
    else:
        from peers import on_cpu

        peers = on_cpu.peers(job_of(name, given, outputs, threads), given, outputs)
    for peer, (timer, result) in peers.items():
        check(name, peer, ours, result)
        timers[peer] = timer

    return timing.race(timers)


def halide_to_compile(name, kernel, size, threads):
    from peers import in_halide

    _, given, outputs = prepared(name, kernel, size, None)
    job = job_of(name, given, outputs, threads)
    best, *_ = in_halide.variants(job, given | outputs)
    return in_halide.seconds_to_compile(job, best)


def fastest_variants(times):
    """What follows a colon tells a peer's variants apart."""
    return {peer.split(":")[0]: times[peer] for peer in sorted(times, key=times.get, reverse=True)}


def family_of(name):
    return next(family for family, names in FAMILIES.items() if name in names)


def cases(options, queue):
    names, usual = options.kernels or ARGUMENTS, "8192x8192" if scores.on_gpu(queue) else "1920x1080"
    if options.sizes:
        found = [Case(family_of(name), name, size, size) for name in names for size in options.sizes]
    elif options.other_shapes:
        pairs = (itertools.product(kernels.split(), sizes.split()) for kernels, sizes in OTHER_SHAPES.items())
        found = [Case(family_of(name), name, size, size) for name, size in itertools.chain(*pairs) if name in names]
    else:
        found = [Case(family_of(name), name, usual) for name in names]
        found += [Case("compile", name, usual) for name in names if options.target == "c" and name not in VISION]
    return [case for case in dict.fromkeys(found) if scores.is_chosen(options, case.family, case.name)]


@functools.cache
def all_recipes():
    return {recipe.design.interface.name: recipe for spec in SPECS for recipe in recipes(model.load(spec))}


def recipe_of(name):
    return all_recipes()[name]


def score(options, case):
    (family, name, size, shape), (queue, threads) = case, scores.queue_and_threads(options)
    kernel = kernel_for(recipe_of(name), options.target, queue)
    if family == "compile":
        peers = {} if options.no_peers else {"Halide": halide_to_compile(name, kernel, size, threads)}
        return scores.Score(family, name, compiling.seconds_to_compile(recipe_of(name)), None, peers)
    times = measure(name, kernel, size, queue, threads, not options.no_peers)
    ours, copy = times.pop("ttlgen"), times.pop("copy")
    return scores.Score(family, name, ours, copy / ours, fastest_variants(times), shape)


def main():
    parser = scores.parser(__doc__)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--sizes", nargs="+", help="instead of 1920x1080 on a CPU and 8192x8192 on a GPU")
    parser.add_argument("--other-shapes", action="store_true", help="time some kernels at awkward shapes instead")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.kernels) - set(ARGUMENTS):
        parser.error(f"no kernel is called {', '.join(sorted(unknown))}")
    chosen = cases(options, scores.queue_and_threads(options)[0])
    if options.target == "c":
        all_recipes()  # before the fork, so that each compile need not read them
        compiling.fill_cache(recipe_of, dict.fromkeys(case.name for case in chosen))
    scores.report(scores.each(score, chosen, options), options)


if __name__ == "__main__":
    main()
