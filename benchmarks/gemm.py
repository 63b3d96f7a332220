"""Times `op: gemm` against NumPy's OpenBLAS, CLBlast and cuBLAS. Every result is checked."""

import argparse
import ctypes
import ctypes.util
import itertools
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pyopencl.array import to_device

import ttlgen.cli
from timing import describe_device, print_table, profiling_queue

SPEC = Path(__file__).parent.parent / "specs/kernels/gemm.yaml"
SHAPES = [
    *((size, size, size) for size in (8, 32, 128, 256, 512, 1024, 2048, 4096)),
    *((67, 45, 91), (511, 513, 509), (1531, 1277, 1999)),
    *((4096, 8, 1024), (4096, 64, 1024), (8, 4096, 1024), (64, 4096, 1024), (2048, 2048, 32), (64, 64, 4096)),
]
SMALL_SHAPES = [(4, 4, 4), (8, 8, 8), (5, 7, 9), (16, 16, 16), (12, 24, 20), (32, 32, 32), (64, 64, 64)]
DTYPES = {"float": "float32", "double": "float64", "half": "float16", "char": "int8", "uchar": "uint8"}
RANGES = {"int8": (-128, 128), "uint8": (0, 256)}
ROW_MAJOR, AS_IS, TRANSPOSED = 101, 111, 112

generator = np.random.default_rng(0)
Run = Callable[[], object]


def seconds_of(runs: Mapping[str, Run], finish: Run = lambda: None, pause: float = 0.12) -> dict[str, float]:
    """The least time for one run, in bursts. The pause lets the last contender's threads stop spinning."""
    best = dict.fromkeys(runs, np.inf)
    for _ in range(3):
        for name, run in runs.items():
            time.sleep(pause)
            end, count = time.perf_counter() + 0.05, 1
            while (start := time.perf_counter()) < end:
                for _ in range(count):
                    run()
                finish()
                taken = time.perf_counter() - start
                best[name], count = min(best[name], taken / count), count * (2 if taken < 0.005 else 1)
    return best


def factors(m: int, n: int, k: int, dtype: str = "float32", transposed: str = "") -> tuple[Any, Any]:
    def matrix(rows: int, columns: int, name: str) -> Any:
        values = generator.uniform(*RANGES.get(dtype, (-4, 4)), (rows, columns)).astype(dtype)
        return np.asfortranarray(values) if name in transposed else values

    return matrix(m, k, "a"), matrix(k, n, "b")


def check(c: Any, a: Any, b: Any, epilogue: Callable[[Any], Any] = lambda product: product) -> None:
    rows = np.linspace(0, len(a) - 1, 13).astype(int)
    expected = epilogue(np.einsum("ik,kj", a[rows].astype(float), b.astype(float)))
    np.testing.assert_allclose(c[rows], expected, rtol=2e-3, atol=1e-2)


def label(shape: tuple[int, ...], transposed: str = "") -> str:
    return " x ".join(map(str, shape)) + "".join(f", {name} transposed" for name in transposed)


def rates(shape: tuple[int, int, int], seconds: Mapping[str, float]) -> list[str]:
    """Ours, then each peer's with our ratio to it."""
    ours, *peers = (2e-9 * np.prod(shape) / taken for taken in seconds.values())
    return [f"{ours:.1f}", *(cell for peer in peers for cell in (f"{peer:.1f}", f"{ours / peer:.2f}"))]


def cases(largest: int) -> list[tuple[tuple[int, int, int], str]]:
    every = [*((shape, "") for shape in SHAPES), *(((1024,) * 3, transposed) for transposed in "ab")]
    return [(shape, transposed) for shape, transposed in every if np.prod(shape) <= largest**3]


def against_openblas(shape: tuple[int, int, int], transposed: str, kernel: Any) -> list[object]:
    (a, b), c = factors(*shape, transposed=transposed), np.zeros(shape[:2], np.float32)
    check(kernel(a=a, b=b), a, b)
    seconds = seconds_of({"ttlgen": lambda: kernel(a=a, b=b, c=c), "OpenBLAS": lambda: np.matmul(a, b, out=c)})
    return [label(shape, transposed), *rates(shape, seconds)]


def c_table(largest: int) -> None:
    kernel = ttlgen.load(SPEC)["gemm_float"]
    rows = (against_openblas(*case, kernel) for case in cases(largest))
    print_table(["m x n x k", "ttlgen", "OpenBLAS", "Ratio"], rows)


def fused(shape: tuple[int, int, int], kernel: Any) -> list[object]:
    (a, b), c, bias = factors(*shape), np.zeros(shape[:2], np.float32), generator.random(shape[1], np.float32)
    check(kernel(a=a, b=b, bias=bias), a, b, lambda product: np.maximum(product + bias, 0))
    runs = {
        "ttlgen": lambda: kernel(a=a, b=b, c=c, bias=bias),
        "NumPy": lambda: np.maximum(np.add(np.matmul(a, b, out=c), bias, out=c), 0, out=c),
    }
    return [label(shape), *rates(shape, seconds_of(runs))]


def fused_table(largest: int) -> None:
    kernel = ttlgen.load(SPEC)["dense_relu"]
    rows = (fused(shape, kernel) for shape in ((256, 256, 256), (4096, 512, 64), (1024, 1024, 1024)))
    print_table(["m x n x k", "ttlgen", "OpenBLAS, then NumPy", "Ratio"], rows)


def types_table(largest: int, queue: Any = None) -> None:
    kernels, shape = ttlgen.load(SPEC, target="opencl" if queue else "c"), (largest,) * 3
    runs = {}
    for name, dtype in DTYPES.items():
        (a, b), kernel = factors(*shape, dtype), kernels[f"gemm_{name}"]
        check(c := kernel(a=a, b=b), a, b)
        given = {key: to_device(queue, value) if queue else value for key, value in zip("abc", (a, b, c), strict=True)}
        runs[name] = lambda kernel=kernel, given=given: kernel(**given)
    seconds = seconds_of(runs, queue.finish, 0) if queue else seconds_of(runs, pause=0)
    rows = ([name, *rates(shape, {name: taken}), f"{seconds['float'] / taken:.2f}"] for name, taken in seconds.items())
    print_table([f"Type, at {largest}", "ttlgen", "Ratio to float"], rows)


CALLERS = """
#include "kernels/%(name)s.c"
typedef void sgemm(int, int, int, int64_t, int64_t, int64_t, float, const float *, int64_t, const float *, int64_t,
                   float, float *, int64_t);
enum { M = %(m)d, N = %(n)d, K = %(k)d };
void run(sgemm *blas, int calls, int batches, const float *a, const float *b, float *c) {
    int (*volatile ours)(const %(name)s_args *, ptrdiff_t) = %(name)s_batch;
    for (int call = 0; call < calls; call++, a += M * K, b += K * N, c += M * N)
        if (blas) blas(101, 111, 111, M, N, K, 1, a, K, b, N, 0, c, N);
        else ours(&(%(name)s_args){%(sizes)s.a = {a, K, 1, M * K}, {b, N, 1, K * N}, {c, N, M * N}, 1}, batches);
}
"""


def from_c(shape: tuple[int, int, int], folder: Path, sgemm: Any) -> list[object]:
    (m, n, k), count = shape, 128
    (folder / "spec.yaml").write_text(
        f"targets: [c]\nkernels:\n  any_size: {{op: gemm, type: float}}\n"
        f"  fixed: {{op: gemm, type: float, shape: {{m: {m}, n: {n}, k: {k}}}}}"
    )
    assert ttlgen.cli.main(["generate", str(folder / "spec.yaml"), "-o", str(folder)]) == 0
    callers = {}
    for name, sizes in ("fixed", ""), ("any_size", "M, N, K, "):
        source = folder / f"{name}-{m}-{n}-{k}.c"
        source.write_text(CALLERS % {"name": name, "sizes": sizes, "m": m, "n": n, "k": k})
        flags = "-O3", "-march=native", "-fno-math-errno", "-fPIC", "-shared"
        subprocess.run(["cc", *flags, source, "-o", source.with_suffix(".so")], check=True)
        callers[name] = ctypes.CDLL(str(source.with_suffix(".so"))).run
    arrays = [generator.random((count, *sides), np.float32) for sides in ((m, k), (k, n), (m, n))]
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
    runs = {
        "OpenBLAS": lambda: callers["any_size"](sgemm, count, 1, *pointers),
        "any_size": lambda: callers["any_size"](None, count, 1, *pointers),
        "fixed": lambda: callers["fixed"](None, count, 1, *pointers),
        "batch": lambda: callers["fixed"](None, 1, count, *pointers),
    }
    for run in runs.values():
        arrays[2][...] = 0
        run()
        np.testing.assert_allclose(arrays[2], np.einsum("bik,bkj->bij", *arrays[:2]), rtol=1e-5)
    peer, *ours = (1e9 * taken / count for taken in seconds_of(runs, pause=0).values())
    return [label(shape), f"{peer:.0f}", *(f"{taken:.0f} ({peer / taken:.1f}x)" for taken in ours)]


def small_table(largest: int) -> None:
    library = next(Path(np.__file__).parent.parent.glob("numpy.libs/*openblas*"))
    sgemm = ctypes.CDLL(str(library)).scipy_cblas_sgemm64_
    with tempfile.TemporaryDirectory() as folder:
        rows = (from_c(shape, Path(folder), sgemm) for shape in SMALL_SHAPES)
        print_table(["m x n x k", "OpenBLAS, ns", "No `shape`", "With `shape`", "With `shape`, one batch call"], rows)


def clblast(queue: Any, shape: tuple[int, int, int], transposed: str, *arrays: Any) -> Run:
    size, handle, (m, n, k) = ctypes.c_size_t, ctypes.c_void_p, shape
    sgemm = ctypes.CDLL(ctypes.util.find_library("clblast")).CLBlastSgemm
    strides = m if "a" in transposed else k, k if "b" in transposed else n, n
    a, b, c = ((handle(x.data.int_ptr), size(0), size(stride)) for x, stride in zip(arrays, strides, strict=True))
    layout = ROW_MAJOR, *(TRANSPOSED if name in transposed else AS_IS for name in "ab")
    rest = ctypes.c_float(1), *a, *b, ctypes.c_float(0), *c, ctypes.byref(handle(queue.int_ptr)), None
    return lambda: sgemm(*layout, *map(size, shape), *rest)


def on_device(shape: tuple[int, int, int], transposed: str, kernel: Any, queue: Any, peer: str) -> list[object]:
    a, b = factors(*shape, transposed=transposed)
    x, y, z = (to_device(queue, array) for array in (a, b, np.zeros(shape[:2], np.float32)))
    if peer == "CLBlast":
        theirs = clblast(queue, shape, transposed, x, y, z)
        theirs()
        check(z.get(), a, b)
        z.fill(0)
    check(kernel(a=x, b=y, c=z).get(), a, b)
    if peer == "CLBlast":
        seconds = seconds_of({"ttlgen": lambda: kernel(a=x, b=y, c=z), peer: theirs}, queue.finish, 0)
    else:
        events = [kernel(a=x, b=y, c=z).events[-1] for _ in range(20)]
        queue.finish()
        seconds = {"ttlgen": min(e.profile.end - e.profile.start for e in events) * 1e-9, peer: cublas_seconds(a, b)}
    return [label(shape, transposed), *rates(shape, seconds)]


def cublas_seconds(a: Any, b: Any) -> float:
    """By the device's clock, in a graph, so that the host's delays do not count."""
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    x, y = torch.from_numpy(a).cuda(), torch.from_numpy(b).cuda()
    check((z := x @ y).cpu().numpy(), a, b)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(10):
            torch.matmul(x, y, out=z)
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(4)]
    for mark in marks:
        graph.replay()
        mark.record()
    torch.cuda.synchronize()
    return min(start.elapsed_time(end) for start, end in itertools.pairwise(marks)) * 1e-4


def opencl_table(largest: int) -> None:
    queue, kernel = profiling_queue(), ttlgen.load(SPEC, target="opencl")["gemm_float"]
    peer = "cuBLAS" if "NVIDIA" in queue.device.vendor else "CLBlast"
    print(describe_device(queue))
    rows = (on_device(*case, kernel, queue, peer) for case in cases(largest))
    print_table(["m x n x k", "ttlgen", peer, "Ratio"], rows)


TABLES = {
    "c": c_table,
    "small": small_table,
    "fused": fused_table,
    "types": types_table,
    "opencl": opencl_table,
    "opencl-types": lambda largest: types_table(largest, profiling_queue()),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--largest", type=int, default=4096, help="leave out products larger than a cube of this side")
    options = parser.parse_args()
    for table in options.tables:
        TABLES[table](options.largest)
