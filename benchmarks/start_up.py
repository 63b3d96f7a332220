"""Times what users wait for around a kernel: generating it, loading it from the cache, and calling it from Python."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pyopencl as cl
from PIL import Image
from pyopencl.array import to_device

import ttlgen
from tables import print_table
from ttlgen.measure.timing import best_times, wall_timer

EDGES = str(Path(__file__).resolve().parent.parent / "specs/edges.yaml")
OPERATORS = ("copy", "pad", "scale", "gemm")


def python(*arguments):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as when installed
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment)


def commands(folder):
    generate, fresh = ("-m", "ttlgen", "generate", EDGES, "-o"), (folder / str(n) for n in itertools.count())
    gemm = folder / "gemm.yaml"
    gemm.write_text("kernels: {product: {op: gemm, type: float}}")
    runs = {
        "`ttlgen --version`": lambda: python("-m", "ttlgen", "--version"),
        "`ttlgen generate --list-inputs`": lambda: python(*generate, folder, "--list-inputs"),
        "Generating `edges` for both targets": lambda: python(*generate, next(fresh)),
        "The same when nothing has changed": lambda: python(*generate, folder / "same"),
        "Generating a `gemm` for both targets": lambda: python("-m", "ttlgen", "generate", gemm, "-o", next(fresh)),
        "A new process that loads `edges` from the cache": lambda: python(
            "-c", f"import ttlgen; ttlgen.load({EDGES!r})['edges']"
        ),
        "A new process that only imports NumPy": lambda: python("-c", "import numpy"),
    }
    return {name: wall_timer(run) for name, run in runs.items()}


def calls(folder):
    spec = folder / "operators.yaml"
    spec.write_text("kernels:\n" + "".join(f"  my_{op}: {{op: {op}, type: float}}\n" for op in OPERATORS))
    edges, (copy, pad, scale, gemm) = ttlgen.load(EDGES)["edges"], ttlgen.load(spec).values()
    (src, dst), (a, b, c) = np.zeros((2, 1, 1), np.uint8), np.zeros((3, 1, 1), np.float32)
    image = Image.fromarray(src).copy()
    tensor = SimpleNamespace(__dlpack__=src.__dlpack__, __dlpack_device__=src.__dlpack_device__)
    runs = {
        "`edges`": lambda: edges(src=src, dst=dst, gain=1.0),
        "`edges`, allocating its output": lambda: edges(src=src, gain=1.0),
        "`edges`, with its input through DLPack": lambda: edges(src=tensor, dst=dst, gain=1.0),
        "`edges`, with a Pillow image": lambda: edges(src=image, dst=dst, gain=1.0),
        "`copy`": lambda: copy(src=a, dst=b),
        "`pad`": lambda: pad(src=a, dst=b),
        "`scale`": lambda: scale(src=a, dst=b),
        "`gemm`": lambda: gemm(a=a, b=b, c=c),
        "NumPy's `matmul`": lambda: np.matmul(a, b, out=c),
        "OpenCV's `transpose`": lambda: cv2.transpose(a, b),
    }
    return {name: lambda run=run: timeit.timeit(run, number=1000) / 1000 for name, run in runs.items()}


def launches():
    """By this thread's own clock, since a CPU device's threads compete with it."""
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    edges = ttlgen.load(EDGES, "opencl")["edges"]
    src, dst = (to_device(queue, np.zeros((1, 1), np.uint8)) for _ in range(2))
    empty = cl.Program(queue.context, "kernel void empty(global uchar *src, global uchar *dst) {}").build().empty
    runs = {
        "`edges` on OpenCL, with its arrays on the device": lambda: edges(src=src, dst=dst, gain=1.0),
        "An empty kernel through pyopencl": lambda: empty(queue, (1,), (1,), src.data, dst.data),
    }
    return {
        name: lambda run=run: timeit.timeit(run, queue.finish, time.thread_time, number=100) / 100
        for name, run in runs.items()
    }


def main():
    with tempfile.TemporaryDirectory() as folder:
        times = best_times(calls(Path(folder)) | launches(), 50)
        print_table(("A call on one element", "Microseconds"), ((name, f"{1e6 * t:.2f}") for name, t in times.items()))
        print()
        times = best_times(commands(Path(folder)), 5)
        print_table(("A process", "Milliseconds"), ((name, f"{1e3 * t:.0f}") for name, t in times.items()))


if __name__ == "__main__":
    main()
