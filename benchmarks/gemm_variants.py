"""Times what the scoreboard leaves out of `op: gemm`: small products called from C, epilogues and other types."""

import argparse
import ctypes
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from pyopencl.array import to_device

import ttlgen.cli
from gemm import SPEC, Case, check, generator
from tables import print_table
from timing import Run, race, timer_on
from ttlgen.runtime.devices import default_queue

SMALL = [Case(4, 4, 4), Case(8, 8, 8), Case(5, 7, 9), Case(16, 16, 16), Case(12, 24, 20)]
DTYPES = {"float": "float32", "double": "float64", "half": "float16", "char": "int8", "uchar": "uint8"}


def seconds_of(runs: dict[str, Run], queue: Any = None) -> dict[str, float]:
    return race({name: timer_on(queue, run) for name, run in runs.items()})


def rate(case: Case, seconds: float) -> str:
    return f"{1e-9 * case.operations / seconds:.0f}"


def fused(case: Case, kernel: Any) -> list[object]:
    (a, b), bias = case.factors(), generator.random(case.n, np.float32)
    check(c := kernel(a=a, b=b, bias=bias), a, b, lambda product: np.maximum(product + bias, 0))
    runs = {
        "ttlgen": lambda: kernel(a=a, b=b, c=c, bias=bias),
        "NumPy": lambda: np.maximum(np.add(np.matmul(a, b, out=c), bias, out=c), 0, out=c),
    }
    ours, theirs = seconds_of(runs).values()
    return [case.sizes, rate(case, ours), rate(case, theirs), f"{theirs / ours:.2f}"]


def fused_table() -> None:
    kernel = ttlgen.load(SPEC)["dense_relu"]
    rows = (fused(case, kernel) for case in (Case(256, 256, 256), Case(4096, 512, 64), Case(1024, 1024, 1024)))
    print_table(["m x n x k", "ttlgen", "OpenBLAS, then NumPy", "Ratio"], rows)


def types_table(size: int, queue: Any = None) -> None:
    kernels, case = ttlgen.load(SPEC, target="opencl" if queue else "c"), Case(size, size, size)
    runs = {}
    for name, dtype in DTYPES.items():
        (a, b), kernel = case.factors(dtype), kernels[f"gemm_{name}"]
        check(c := kernel(a=a, b=b), a, b)
        given = {key: to_device(queue, value) if queue else value for key, value in zip("abc", (a, b, c), strict=True)}
        runs[name] = lambda kernel=kernel, given=given: kernel(**given)
    seconds = seconds_of(runs, queue)
    rows = ([name, rate(case, taken), f"{seconds['float'] / taken:.2f}"] for name, taken in seconds.items())
    print_table([f"Type, at {size}", "ttlgen", "Ratio to float"], rows)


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


def from_c(case: Case, folder: Path, sgemm: Any) -> list[object]:
    (m, n, k, *_), count = case, 128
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
    peer, *ours = (1e9 * taken / count for taken in seconds_of(runs).values())
    return [case.sizes, f"{peer:.0f}", *(f"{taken:.0f} ({peer / taken:.1f}x)" for taken in ours)]


def small_table() -> None:
    library = next(Path(np.__file__).parent.parent.glob("numpy.libs/*openblas*"))
    sgemm = ctypes.CDLL(str(library)).scipy_cblas_sgemm64_
    with tempfile.TemporaryDirectory() as folder:
        rows = (from_c(case, Path(folder), sgemm) for case in SMALL)
        print_table(["m x n x k", "OpenBLAS, ns", "No `shape`", "With `shape`", "With `shape`, one batch call"], rows)


TABLES = {
    "small": small_table,
    "fused": fused_table,
    "types": lambda: types_table(1024),
    "opencl-types": lambda: types_table(4096, default_queue()),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    for table in parser.parse_args().tables:
        TABLES[table]()
