"""Times compute kernels, shipped and not, beside their peers, and beside a copy of as many bytes.

Threads follow OMP_NUM_THREADS on the c target. On opencl, PYOPENCL_CTX picks the device; peers get as many threads as
a CPU device has, and on a GPU the peers are torch.compile and cuDNN.
"""

import argparse
import functools
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array

import scores
import timing
import ttlgen

HERE = Path(__file__).resolve().parent
SPECS = [*(HERE.parent / "specs").rglob("*.yaml"), HERE / "others.yaml"]
RANDOM = np.random.default_rng(0)
GAMMA = np.rint(255 * np.linspace(0, 1, 256) ** 0.45).astype(np.uint8)


def image(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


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
    "nv12_to_rgb": lambda h, w: {"luma": image(even(h), even(w)), "chroma": image(even(h) // 2, even(w) // 2, 2)},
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
FAMILIES = {"stencils": STENCILS, "maps": MAPS, "reductions": REDUCTIONS}
ARGUMENTS = STENCILS | MAPS | REDUCTIONS

SHAPES = ["64x64", "1001x777", "8191x8191", "16x131072", "1048576x2", "1x262144"]
AT_EVERY_SHAPE = (
    "sobel3 gaussian3 gaussian3_rgb median3 filter9 rgb_to_grey cast_float_to_uchar softmax layer_norm row_mean"
)


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def check(name, peer, ours, theirs):
    """Peers differ at the edges, and in their last bit."""
    for a, b in zip(ours, as_tuple(theirs), strict=True):
        planes = a.ndim > 2 and a.shape[-1] > 4
        inner = (slice(None),) * planes + tuple(slice(7, -7) if n > 14 else slice(None) for n in a.shape[planes:][:2])
        a, b = a[inner][:512], np.asarray(b).reshape(a.shape)[inner][:512]
        tolerance = 2e-3 * float(np.abs(a).max()) if a.dtype.kind == "f" else 1
        if np.abs(a.astype(np.float64) - b).max() > tolerance:
            raise SystemExit(f"{name} disagrees with {peer}")


def measure(name, kernel, given, queue, threads, with_peers):
    arrays = [value for value in given.values() if isinstance(value, np.ndarray)]
    placed = {k: cl.array.to_device(queue, v) if queue and isinstance(v, np.ndarray) else v for k, v in given.items()}
    results = as_tuple(kernel(**placed))
    placed |= zip((operand.name for operand in kernel.interface.operands if operand.is_output), results, strict=True)
    ours = [result.get() for result in results] if queue else [result.copy() for result in results]
    half = sum(array.nbytes for array in (*arrays, *ours)) // 2

    timers = {
        "ttlgen": timing.timer_on(queue, lambda: kernel(**placed)),
        "copy": timing.copy_timer(half, queue, threads),
    }
    if scores.on_gpu(queue):
        from peers import on_gpu

        peers = on_gpu.peers(name, given) if with_peers else {}
    else:
        from peers import on_cpu

        # Where it can, everybody writes the same memory, since where that lies matters as much as the code.
        outputs = [np.zeros_like(output) for output in ours] if queue else list(results)
        peers = on_cpu.peers(name, given, outputs, threads) if with_peers else {}
    for peer, (timer, result) in peers.items():
        check(name, peer, ours, result)
        timers[peer] = timer

    return timing.race(timers)


def fastest_variants(times):
    """What follows a colon tells a peer's variants apart."""
    return {peer.split(":")[0]: times[peer] for peer in sorted(times, key=times.get, reverse=True)}


def family_of(name):
    return next(family for family, names in FAMILIES.items() if name in names)


def cases(options, queue):
    """Each kernel's name, its size, and the name of that size unless it is the usual one."""
    names = [name for name in options.kernels or ARGUMENTS if scores.is_chosen(options, family_of(name), name)]
    if options.sizes:
        return [(name, size, size) for name in names for size in options.sizes]
    if options.other_shapes:
        return [(name, size, size) for name in names if name in AT_EVERY_SHAPE.split() for size in SHAPES]
    return [(name, "8192x8192" if scores.on_gpu(queue) else "1920x1080", "") for name in names]


@functools.cache
def loaded(target):
    queue, threads = scores.queue_and_threads(argparse.Namespace(target=target))
    return [ttlgen.load(spec, target, queue=queue) for spec in SPECS], queue, threads


def score(options, case):
    (name, size, shape), (specs, queue, threads) = case, loaded(options.target)
    given = ARGUMENTS[name](*map(int, reversed(size.split("x"))))
    kernel = next(spec[name] for spec in specs if name in spec)
    times = measure(name, kernel, given, queue, threads, not options.no_peers)
    ours, copy = times.pop("ttlgen"), times.pop("copy")
    return scores.Score(family_of(name), name, ours, copy / ours, fastest_variants(times), shape)


def main():
    parser = scores.parser(__doc__)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--sizes", nargs="+", help="instead of 1920x1080 on a CPU and 8192x8192 on a GPU")
    parser.add_argument("--other-shapes", action="store_true", help="time some kernels at " + ", ".join(SHAPES))
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    _, queue, _ = loaded(options.target)
    scores.report(scores.each(score, cases(options, queue), options), options)


if __name__ == "__main__":
    main()
