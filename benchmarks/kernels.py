"""Times the shipped compute kernels beside their peers, and beside a copy of as many bytes.

Threads follow OMP_NUM_THREADS on the c target. On opencl, PYOPENCL_CTX picks the device; peers get as many threads as
a CPU device has, and on a GPU the peer is torch.compile.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array

import ttlgen
from timing import describe_device, print_table
from ttlgen.measure.timing import device_copy, event_timer, host_copy, profiling_queue, steady_times, wall_timer

HERE = Path(__file__).resolve().parent
SPECS = [*(HERE.parent / "specs").rglob("*.yaml"), HERE / "others.yaml"]
RANDOM = np.random.default_rng(0)


def image(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def reals(*shape):
    return RANDOM.random(shape, np.float32) * 8 - 4


def volume(h, w):
    """As many elements as the image, in 16 planes."""
    return reals(16, h // 4, w // 4)


def grey(**scalars):
    return lambda h, w: {"src": image(h, w), **scalars}


ARGUMENTS = {
    **dict.fromkeys(("sobel3", "sobel5", "sobel7", "scharr", "magnitude", "gaussian3", "gaussian5", "box3"), grey()),
    "edges": grey(gain=0.25),
    "harris": grey(k=0.04),
    "unsharp": grey(amount=1.5),
    "gaussian3_rgb": lambda h, w: {"src": image(h, w, 3)},
    "seven_point": lambda h, w: {"src": volume(h, w), "centre": 0.4, "side": 0.1},
    "depthwise3": lambda h, w: {"src": volume(h, w), "weights": reals(16, 9)},
    "rgb_to_grey": lambda h, w: {"src": image(h, w, 3)},
    "select_uchar": lambda h, w: {"condition": image(h, w) & 1, "a": image(h, w), "b": image(h, w)},
    "cast_float_to_uchar": lambda h, w: {"src": reals(h, w) * 100},
    "cast_float_to_half": lambda h, w: {"src": reals(h, w)},
    "quantise": lambda h, w: {"src": reals(h, w), "scale": 0.03, "offset": 128},
    "dequantise": grey(scale=0.03, offset=128),
    "lookup": lambda h, w: {"src": image(h, w), "table": image(256)},
    "softmax": lambda h, w: {"src": reals(h, w)},
    "softmax_half": lambda h, w: {"src": reals(h, w).astype(np.float16), "beta": 1.0},
    "log_softmax": lambda h, w: {"src": reals(h, w), "beta": 1.0},
    "quantised_softmax": grey(beta=1.0, scale=0.5),
    "layer_norm": lambda h, w: {"src": reals(h, w), "gamma": reals(w), "beta": reals(w), "epsilon": 1e-5},
    "nv12_to_rgb": lambda h, w: {"luma": image(h & ~1, w & ~1), "chroma": image(h // 2, w // 2, 2)},
    "max_pool_uchar": lambda h, w: {"src": image(h & ~1, w & ~1)},
    "max_pool_float": lambda h, w: {"src": reals(h & ~1, w & ~1)},
    "pyramid_down": grey(),
    "demosaic": grey(),
    **dict.fromkeys(("median3", "erode5", "laplacian", "vignette"), grey()),
    "filter9": lambda h, w: {"src": reals(h, w), "weights": reals(9, 9)},
    "dilate3_rgb": lambda h, w: {"src": image(h, w, 3)},
    "swap_rgba": lambda h, w: {"src": image(h, w, 4)},
    "difference": lambda h, w: {"a": image(h, w), "b": image(h, w)},
    **dict.fromkeys(("gelu", "sigmoid", "row_mean"), lambda h, w: {"src": reals(h, w)}),
}


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def check(name, peer, ours, theirs):
    """Peers differ at the edges, and in their last bit."""
    for a, b in zip(ours, as_tuple(theirs), strict=True):
        planes = a.ndim > 2 and a.shape[-1] > 4
        inner = (slice(None),) * planes + tuple(slice(4, -4) if n > 8 else slice(None) for n in a.shape[planes:][:2])
        a, b = a[inner][:512], np.asarray(b).reshape(a.shape)[inner][:512]
        tolerance = 2e-3 * float(np.abs(a).max()) if a.dtype.kind == "f" else 1
        if np.abs(a.astype(np.float64) - b).max() > tolerance:
            raise SystemExit(f"{name} disagrees with {peer}")


def measure(name, kernel, given, queue, threads, with_peers):
    is_gpu = queue and queue.device.type & cl.device_type.GPU
    arrays = [value for value in given.values() if isinstance(value, np.ndarray)]
    placed = {k: cl.array.to_device(queue, v) if queue and isinstance(v, np.ndarray) else v for k, v in given.items()}
    results = as_tuple(kernel(**placed))
    placed |= zip((operand.name for operand in kernel.interface.operands if operand.is_output), results, strict=True)
    ours = [result.get() for result in results] if queue else [result.copy() for result in results]
    half = sum(array.nbytes for array in (*arrays, *ours)) // 2

    def launch():
        return as_tuple(kernel(**placed))[0].events[-1]

    if is_gpu:
        from peers import on_gpu

        timers = {"ttlgen": event_timer(launch), "copy": device_copy(half, queue)}
        peers = on_gpu.peers(name, given) if with_peers else {}
    else:
        from peers import on_cpu

        run = wall_timer((lambda: launch().wait()) if queue else lambda: kernel(**placed))
        timers = {"ttlgen": run, "copy": host_copy(half, threads)}
        # Where it can, everybody writes the same memory, since where that lies matters as much as the code.
        outputs = [np.zeros_like(output) for output in ours] if queue else list(results)
        peers = on_cpu.peers(name, given, outputs, threads) if with_peers else {}
    for peer, (timer, result) in peers.items():
        check(name, peer, ours, result)
        timers[peer] = timer

    return steady_times(timers, seconds=0.02 if is_gpu else 0.15)


def row(name, size, times):
    ours, copy = times.pop("ttlgen"), times.pop("copy")
    best = {}
    for peer, seconds in sorted(times.items(), key=lambda item: item[1]):
        best.setdefault(peer.split(":")[0], f"{peer.split(':')[0]} {seconds / ours:.2f}")
    return name, size, f"{1e6 * ours:.1f}", f"{copy / ours:.0%}", ", ".join(best.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(ARGUMENTS))
    parser.add_argument("--target", choices=("c", "opencl"), default="c")
    parser.add_argument("--sizes", nargs="+", default=["64x64", "1920x1080", "1001x777", "8192x8192"])
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()

    queue = profiling_queue() if options.target == "opencl" else None
    threads = queue.device.max_compute_units if queue else int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count())
    print(describe_device(queue) if queue else f"C, {threads} thread(s)", end="\n\n")
    specs = [ttlgen.load(spec, options.target, queue=queue) for spec in SPECS]

    def rows():
        for name in options.kernels:
            kernel = next(spec[name] for spec in specs if name in spec)
            for size in options.sizes:
                given = ARGUMENTS[name](*map(int, reversed(size.split("x"))))
                yield row(name, size, measure(name, kernel, given, queue, threads, not options.no_peers))

    print_table(("Kernel", "Size", "Microseconds", "Share of copy speed", "Each peer's time over ours"), rows())


if __name__ == "__main__":
    main()
