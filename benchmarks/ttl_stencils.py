"""Times programs that use TTL, over types, halos, schemes and shapes.

The peer is the same program with a plain copy for each row, and the limit is the same program with no transfers.
"""

import argparse
import ctypes
import functools
import hashlib
import math
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
import pyopencl as cl

import scores
import timing
from ttlgen.runtime.opencl import is_gpu

HERE = Path(__file__).resolve().parent
INCLUDES = ["-I", str(HERE.parent / "out"), "-I", str(HERE / "ttl")]
ENGINES = ("OURS", "PLAIN", "NOTHING")  # macros of ttl/baseline.h
DTYPES = {"uchar": np.uint8, "short": np.int16, "int": np.int32, "float": np.float32}


@dataclass(frozen=True)
class Case:
    element: str
    scheme: str
    radius: int
    tile: tuple[int, int, int]
    odd: bool = False

    @property
    def work(self) -> str:
        tile = "x".join(map(str, self.tile)).removesuffix("x1")
        return f"{self.scheme} {self.element} {tile}, halo {self.radius}" + ", odd width" * self.odd

    @property
    def radii(self) -> tuple[int, int, int]:
        return self.radius, self.radius, self.radius if self.tile[2] > 1 else 0

    @property
    def room(self) -> int:
        return math.prod(n + 2 * r for n, r in zip(self.tile, self.radii, strict=True))

    def shape(self, width: int, height: int) -> tuple[int, int, int]:
        if self.tile[2] > 1:
            return width // 8 - 3 * self.odd, height // 8, 64
        return width - 3 * self.odd, height, 1

    def options(self, engine: str) -> list[str]:
        macros = f"ELEM={self.element} RADIUS={self.radius} RADIUS_Z={self.radii[2]} {self.scheme.upper()} {engine}"
        return [*INCLUDES, *(f"-D{macro}" for macro in macros.split())]


CASES = [
    Case("uchar", "double", 1, (32, 32, 1)),
    Case("uchar", "double", 1, (256, 32, 1)),
    Case("int", "double", 1, (32, 32, 1)),
    Case("uchar", "duplex", 1, (100, 20, 1), odd=True),
    Case("short", "simplex", 4, (64, 48, 1), odd=True),
    Case("float", "double", 1, (32, 8, 6), odd=True),
]


def expected(source: np.ndarray, radii: tuple[int, int, int]) -> np.ndarray:
    total = source.copy()
    for axis, r in enumerate(radii[::-1]):
        if r:
            into, along = np.moveaxis(total, axis, 0), np.moveaxis(source, axis, 0)
            into[r:] += along[:-r]
            into[:-r] += along[r:]
    return total


def shared_library(options: list[str]) -> ctypes.CDLL:
    compiler, flags = (shlex.split(os.environ.get(name, "")) for name in ("CC", "CFLAGS"))
    command = [*(compiler or ["cc"]), "-O3", "-march=native", *flags, *options, "-xc", HERE / "ttl/stencil.h"]
    identity = subprocess.check_output([*command, "-E", "-dD"]) + repr(command).encode()
    path = platformdirs.user_cache_path("ttlgen", ensure_exists=True) / f"{hashlib.sha256(identity).hexdigest()}.so"
    if not path.exists():
        subprocess.run([*command, "-shared", "-fPIC", "-o", path], check=True)
    return ctypes.CDLL(str(path))


def timers_in_c(case: Case, source: np.ndarray, wanted: np.ndarray, threads: int) -> dict[str, timing.Timer]:
    target, held = np.empty_like(source), np.zeros((threads, 4 * case.room), source.dtype)
    each = map if threads == 1 else ThreadPoolExecutor(threads).map
    common = source.ctypes, target.ctypes, *source.shape[::-1], *case.tile

    def run(stencil) -> None:
        list(each(lambda thread: stencil(*common, held[thread].ctypes, case.room, thread, threads), range(threads)))

    timers = {}
    for engine in ENGINES:
        timers[engine] = timing.back_to_back(functools.partial(run, shared_library(case.options(engine)).stencil))
        target.fill(0)
        timers[engine]()
        assert engine == "NOTHING" or np.array_equal(target, wanted), f"{engine} is wrong on {case}"
    return timers


def timers_in_opencl(
    case: Case, source: np.ndarray, wanted: np.ndarray, queue: cl.CommandQueue
) -> dict[str, timing.Timer]:
    group, groups_per_unit = ((32, 8), 8) if is_gpu(queue.device) else ((1, 1), 4)
    size = (queue.device.max_compute_units * groups_per_unit * group[0], group[1])
    src, dst = (cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=source) for _ in range(2))
    text = f"#define TILE {', '.join(map(str, case.tile))}\n#define ROOM {case.room}\n"
    text += f'#define GROUP_W {group[0]}\n#define GROUP_H {group[1]}\n#include "stencil.h"'

    def run(kernel: cl.Kernel) -> cl.Event:
        return kernel(queue, size, group, src, dst, *map(np.int32, source.shape[::-1]))

    timers, got = {}, np.empty_like(source)
    for engine in ENGINES:
        program = cl.Program(queue.context, text).build(case.options(engine), cache_dir=False)
        timers[engine] = timing.timer_on(queue, functools.partial(run, program.run))
        if engine != "NOTHING":
            cl.enqueue_copy(queue, dst, src)
            timers[engine]()
            cl.enqueue_copy(queue, got, dst)
            assert np.array_equal(got, wanted), f"{engine} is wrong on {case}"
    return timers


def score(options: argparse.Namespace, case: Case) -> scores.Score:
    queue, threads = scores.queue_and_threads(options)
    size = options.size or ((8192, 8192) if scores.on_gpu(queue) else (1920, 1080))
    source = np.random.default_rng(1).integers(0, 256, case.shape(*size)[::-1], np.uint8).astype(DTYPES[case.element])
    wanted = expected(source, case.radii)
    timers = timers_in_opencl(case, source, wanted, queue) if queue else timers_in_c(case, source, wanted, threads)
    ours, plain, floor = timing.race(timers).values()
    return scores.Score("TTL", case.work, ours, floor / ours, {"plain rows": plain})


def main() -> None:
    parser = scores.parser(__doc__)
    parser.add_argument("--size", type=int, nargs=2, help="by default 1920 1080, and on a GPU 8192 8192")
    options = parser.parse_args()
    chosen = [case for case in CASES if scores.is_chosen(options, "TTL", case.work)]
    scores.report(scores.each(score, chosen, options), options)


if __name__ == "__main__":
    main()
