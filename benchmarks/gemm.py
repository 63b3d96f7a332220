"""Times `op: gemm` against OpenBLAS and XNNPACK on a CPU, and cuBLAS on a GPU. Every result is checked."""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pyopencl.array import to_device

import peak
import scores
import timing
import ttlgen
from scores import Score
from timing import Timer

SPEC = Path(__file__).parent.parent / "specs/kernels/gemm.yaml"
RANGES = {"int8": (-128, 128), "uint8": (0, 256)}
DTYPES = {"gemm_float": "float32", "gemm_half": "float16", "gemm_char": "int8", "dense_quantised": "int8"}

Peers = dict[str, tuple[Timer, Any]]  # with their results

generator = np.random.default_rng(0)


class Case(NamedTuple):
    m: int
    n: int
    k: int
    transposed: str = ""
    kernel: str = "gemm_float"

    def __str__(self) -> str:
        layout = "".join(f", {name} transposed" for name in self.transposed)
        return f"{self.kernel}, {self.sizes}{layout}"

    @property
    def sizes(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"

    @property
    def operations(self) -> int:
        return 2 * self.m * self.n * self.k

    def factors(self, dtype: str = "float32") -> tuple[Any, Any]:
        def matrix(rows: int, columns: int, name: str) -> Any:
            values = generator.uniform(*RANGES.get(dtype, (-1, 1)), (rows, columns)).astype(dtype)
            return np.asfortranarray(values) if name in self.transposed else values

        return matrix(self.m, self.k, "a"), matrix(self.k, self.n, "b")


EVERYWHERE = [
    *(Case(size, size, size) for size in (32, 128, 512, 1024)),
    *(Case(67, 45, 91), Case(511, 513, 509), Case(1000, 700, 900, "a"), Case(700, 1000, 900, "b")),
    *(Case(4096, 8, 1024), Case(4096, 64, 1024), Case(8, 4096, 1024), Case(64, 4096, 1024), Case(2048, 2048, 32)),
    *(Case(3000, 1, 2000), Case(1, 3000, 2000), Case(5, 3000, 2000, "b"), Case(64, 64, 4096), Case(10, 12, 200_000)),
    *(Case(64, 64, 65536), Case(256, 256, 16384)),
]
# Three pointwise layers of MobileNetV2, a large product, and a layer with one input.
ON_CPUS = [
    Case(*sizes, "b", "dense_quantised")
    for sizes in ((12544, 96, 16), (3136, 24, 144), (49, 1280, 320), (1024, 1024, 1024), (1, 1000, 1280))
]
# cuBLAS is fastest on bytes with b transposed.
ON_GPUS = [
    *(Case(1531, 1277, 1999), Case(4096, 4096, 4096)),
    *(
        Case(*sizes, transposed, kernel)
        for transposed, kernel in (("", "gemm_half"), ("b", "gemm_char"))
        for sizes in ((1024, 1024, 1024), (4096, 4096, 4096), (64, 4096, 4096))
    ),
]


def check(c: Any, a: Any, b: Any, epilogue: Callable[[Any], Any] = lambda product: product, atol: float = 1e-2) -> None:
    rows = np.unique(np.linspace(0, len(a) - 1, 13).astype(int))
    expected = epilogue(np.einsum("ik,kj", a[rows].astype(float), b.astype(float)))
    np.testing.assert_allclose(c[rows], expected, rtol=2e-3, atol=atol)


def openblas(a: Any, b: Any) -> Peers:
    c = a @ b
    return {"OpenBLAS": (timing.back_to_back(lambda: np.matmul(a, b, out=c)), c.copy())}


def cublas(a: Any, b: Any) -> Peers:
    import torch

    from peers import in_torch

    x, y, multiply = in_torch.placed(a), in_torch.placed(b), torch._int_mm if a.dtype == np.int8 else torch.mm
    z = multiply(x, y)
    timer, [c] = in_torch.eager(lambda: multiply(x, y, out=z))
    return {"cuBLAS": (timer, c)}


def xnnpack(a: Any, b: Any, bias: Any, scale: Any, offset: int, threads: int) -> Peers:
    from peers.litert import Tensor, operator, schema

    inputs = Tensor(a, 1.0), Tensor(b.T, scale, is_constant=True), Tensor(bias, scale, is_constant=True)
    output = Tensor(np.empty((len(a), len(bias)), np.int8), 1.0, offset)
    run, result = operator("FULLY_CONNECTED", inputs, output, threads, schema.FullyConnectedOptionsT())
    run()
    return {"XNNPACK": (timing.back_to_back(run), result())}


def quantisation(case: Case) -> dict[str, Any]:
    """With scales at which few results saturate."""
    scale = generator.uniform(0.5, 1, case.n).astype(np.float32) / np.float32(128 * case.k**0.5)
    return {"bias": generator.integers(-9999, 9999, case.n, np.int32), "scale": scale, "offset": 3}


def quantised(product: Any, bias: Any, scale: Any, offset: int) -> Any:
    return np.clip(np.rint((product + bias) * scale) + offset, -128, 127)


def score(options: argparse.Namespace, case: Case) -> Score:
    queue, threads = scores.queue_and_threads(options)
    kernel = ttlgen.load(SPEC, options.target, queue=queue)[case.kernel]
    a, b = case.factors(DTYPES[case.kernel])
    more = quantisation(case) if case.kernel == "dense_quantised" else {}
    given = {k: to_device(queue, v) if queue and np.ndim(v) else v for k, v in {"a": a, "b": b, **more}.items()}
    if more:  # as XNNPACK does
        given["b"] = kernel.pack(b=b)
    c = given["c"] = kernel(**given)
    contenders = {"ttlgen": (timing.timer_on(queue, lambda: kernel(**given)), c.get() if queue else c)}
    if more:
        contenders |= xnnpack(a, b, **more, threads=threads)
    else:
        contenders |= cublas(a, b) if scores.on_gpu(queue) else openblas(a, b)
    for _, result in contenders.values():
        check(result, a, b, functools.partial(quantised, **more), atol=1) if more else check(result, a, b)

    timers = {name: timer for name, (timer, _) in contenders.items()}
    times = timing.race(timers | {"copy": timing.copy_timer((a.nbytes + b.nbytes + c.nbytes) // 2, queue, threads)})
    ours, copy = times.pop("ttlgen"), times.pop("copy")
    if case.kernel != "gemm_float":  # the peak is known only for floats
        return Score("GEMM", str(case), ours, None, times)
    most_operations = peak.of_gpu(queue) if scores.on_gpu(queue) else peak.of_cores(threads)
    return Score("GEMM", str(case), ours, max(copy, case.operations / most_operations) / ours, times)


if __name__ == "__main__":
    options = scores.parser(__doc__).parse_args()
    cases = EVERYWHERE + (ON_GPUS if scores.on_gpu(scores.queue_and_threads(options)[0]) else ON_CPUS)
    chosen = [case for case in cases if scores.is_chosen(options, "GEMM", str(case))]
    scores.report(scores.each(score, chosen, options), options)
