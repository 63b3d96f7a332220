"""Times `op: gemm` against NumPy's OpenBLAS, CLBlast and cuBLAS. Every result is checked."""

import argparse
import ctypes
import ctypes.util
import itertools
import re
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pyopencl.array import to_device

import peak
import scores
import ttlgen
from scores import Score
from timing import Timer, best_times, event_timer
from ttlgen.measure.timing import device_copy, host_copy, steady_times

SPEC = Path(__file__).parent.parent / "specs/kernels/gemm.yaml"
ROW_MAJOR, AS_IS, TRANSPOSED = 101, 111, 112
RANGES = {"int8": (-128, 128), "uint8": (0, 256)}

generator = np.random.default_rng(0)
Run = Callable[[], object]


class Case(NamedTuple):
    m: int
    n: int
    k: int
    transposed: str = ""

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}" + "".join(f", {name} transposed" for name in self.transposed)

    @property
    def operations(self) -> int:
        return 2 * self.m * self.n * self.k

    def factors(self, dtype: str = "float32") -> tuple[Any, Any]:
        def matrix(rows: int, columns: int, name: str) -> Any:
            values = generator.uniform(*RANGES.get(dtype, (-1, 1)), (rows, columns)).astype(dtype)
            return np.asfortranarray(values) if name in self.transposed else values

        return matrix(self.m, self.k, "a"), matrix(self.k, self.n, "b")


CASES = [
    *(Case(size, size, size) for size in (32, 128, 512, 1024)),
    *(Case(67, 45, 91), Case(511, 513, 509), Case(1000, 700, 900, "a"), Case(700, 1000, 900, "b")),
    *(Case(4096, 8, 1024), Case(4096, 64, 1024), Case(8, 4096, 1024), Case(64, 4096, 1024), Case(2048, 2048, 32)),
    *(Case(3000, 1, 2000), Case(1, 3000, 2000), Case(5, 3000, 2000, "b"), Case(64, 64, 4096), Case(10, 12, 200_000)),
]
TOO_SLOW_FOR_CPUS = [Case(1531, 1277, 1999), Case(4096, 4096, 4096)]


def seconds_of(runs: Mapping[str, Run], finish: Run = lambda: None) -> dict[str, float]:
    """The least time for one run, in bursts that take turns."""
    best, deadline = dict.fromkeys(runs, np.inf), time.perf_counter() + 0.4
    while time.perf_counter() < deadline:
        for name, run in runs.items():
            end, count = time.perf_counter() + 0.04, 1
            while (start := time.perf_counter()) < end:
                for _ in range(count):
                    run()
                finish()
                taken = time.perf_counter() - start
                best[name], count = min(best[name], taken / count), count * (2 if taken < 0.001 else 1)
            wait_for_idle_threads()
    return best


def wait_for_idle_threads() -> None:
    """A library's threads spin for a while after its last call, which would slow the next contender."""
    for _ in range(100):
        start = time.process_time()
        time.sleep(0.005)
        if time.process_time() - start < 0.001:
            return


def check(c: Any, a: Any, b: Any, epilogue: Callable[[Any], Any] = lambda product: product) -> None:
    rows = np.unique(np.linspace(0, len(a) - 1, 13).astype(int))
    expected = epilogue(np.einsum("ik,kj", a[rows].astype(float), b.astype(float)))
    np.testing.assert_allclose(c[rows], expected, rtol=2e-3, atol=1e-2)


def in_c(kernel: Any, a: Any, b: Any) -> dict[str, float]:
    check(c := kernel(a=a, b=b), a, b)
    return seconds_of({"ttlgen": lambda: kernel(a=a, b=b, c=c), "OpenBLAS": lambda: np.matmul(a, b, out=c)})


def in_opencl(kernel: Any, a: Any, b: Any, queue: Any) -> dict[str, float]:
    x, y = to_device(queue, a), to_device(queue, b)
    check((z := kernel(a=x, b=y)).get(), a, b)
    if "NVIDIA" in queue.device.vendor:
        ours = event_timer(lambda: kernel(a=x, b=y, c=z).events[-1])
        return steady_times({"ttlgen": ours, **cublas(a, b)}, seconds=0.005)
    theirs = clblast(queue, x, y, z.fill(0))
    theirs()
    check(z.get(), a, b)
    return seconds_of({"ttlgen": lambda: kernel(a=x, b=y, c=z), "CLBlast": theirs}, queue.finish)


def clblast(queue: Any, a: Any, b: Any, c: Any) -> Run:
    size, handle = ctypes.c_size_t, ctypes.c_void_p
    sgemm = ctypes.CDLL(ctypes.util.find_library("clblast")).CLBlastSgemm
    x, y, z = ((handle(x.data.int_ptr), size(0), size(x.shape[x.flags.c_contiguous])) for x in (a, b, c))
    layout = ROW_MAJOR, *(AS_IS if factor.flags.c_contiguous else TRANSPOSED for factor in (a, b))
    rest = ctypes.c_float(1), *x, *y, ctypes.c_float(0), *z, ctypes.byref(handle(queue.int_ptr)), None
    arguments = *layout, *map(size, (*c.shape, a.shape[1])), *rest
    return lambda: sgemm(*arguments)


def cublas(a: Any, b: Any) -> dict[str, Timer]:
    """By the device's clock: at its best, back to back in a graph, and for one launch alone, as ours is timed."""
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    x, y, repeats = torch.from_numpy(a).cuda(), torch.from_numpy(b).cuda(), 10
    check((z := x @ y).cpu().numpy(), a, b)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(repeats):
            torch.matmul(x, y, out=z)

    def seconds(run: Run) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        for _ in range(4):  # the device is kept busy, so that the host's delays do not count
            graph.replay()
        start.record()
        run()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) * 1e-3

    return {
        "cuBLAS": lambda: seconds(graph.replay) / repeats,
        "cuBLAS, one launch": lambda: seconds(lambda: torch.matmul(x, y, out=z)),
    }


def all_scores(options: argparse.Namespace) -> Iterator[Score]:
    queue, threads = scores.queue_and_threads(options)
    on_gpu = scores.on_gpu(queue)
    kernel = ttlgen.load(SPEC, target=options.target)["gemm_float"]
    most_operations = peak.of_gpu(queue) if on_gpu else peak.of_cores(threads)
    for case in itertools.chain(CASES, TOO_SLOW_FOR_CPUS if on_gpu else ()):
        if re.search(options.only, str(case)):
            a, b = case.factors()
            peers = in_opencl(kernel, a, b, queue) if queue else in_c(kernel, a, b)
            ours, size = peers.pop("ttlgen"), (a.nbytes + b.nbytes + 4 * case.m * case.n) // 2
            copy = best_times({"copy": device_copy(size, queue) if on_gpu else host_copy(size // threads, 1)})["copy"]
            yield Score("GEMM", str(case), ours, max(copy, case.operations / most_operations) / ours, peers)


if __name__ == "__main__":
    options = scores.parser(__doc__).parse_args()
    scores.report(all_scores(options), options)
