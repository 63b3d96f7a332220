"""Times programs that use TTL, over types, halos, schemes and shapes, as multiples of one copy of the tensor.

Beside the library's own engine are plain row copies, and no copies at all, which is the floor.
"""

import argparse
import ctypes
import math
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyopencl as cl

import timing

HERE = Path(__file__).resolve().parent
INCLUDES = ["-I", str(HERE.parent / "out"), "-I", str(HERE / "ttl")]
ENGINES = {"ttlgen": "OURS", "Plain rows": "PLAIN", "No transfers": "NOTHING"}
DTYPES = {"uchar": np.uint8, "short": np.int16, "int": np.int32, "float": np.float32}


@dataclass(frozen=True)
class Case:
    element: str
    scheme: str
    radius: int
    tile: tuple[int, int, int]
    odd: bool = False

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
    Case("uchar", "simplex", 2, (128, 32, 1)),
    Case("uchar", "duplex", 1, (100, 20, 1), odd=True),
    Case("short", "simplex", 4, (64, 48, 1), odd=True),
    Case("float", "duplex", 0, (128, 16, 1)),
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


def random_tensor(case: Case, shape: tuple[int, int, int]) -> np.ndarray:
    return np.random.default_rng(1).integers(0, 256, shape[::-1], np.uint8).astype(DTYPES[case.element])


def time_c(case: Case, shape: tuple[int, int, int], compiler: str) -> dict[str, float]:
    source = random_tensor(case, shape)
    target, held = np.empty_like(source), np.zeros(4 * case.room, source.dtype)
    timers = {"copy": timing.wall_timer(lambda: np.copyto(target, source))}
    for name, engine in ENGINES.items():
        with tempfile.TemporaryDirectory() as folder:
            flags = ["-O3", "-march=native", "-shared", "-fPIC", *case.options(engine)]
            subprocess.run([compiler, *flags, "-x", "c", HERE / "ttl/stencil.h", "-o", f"{folder}/s.so"], check=True)
            stencil = ctypes.CDLL(f"{folder}/s.so").stencil
        arguments = (source.ctypes, target.ctypes, *shape, *case.tile, held.ctypes, case.room, 0, 1)
        timers[name] = timing.wall_timer(lambda stencil=stencil, arguments=arguments: stencil(*arguments))
        target.fill(0)
        timers[name]()
        assert engine == "NOTHING" or np.array_equal(target, expected(source, case.radii)), f"{name} is wrong"
    return timing.best_times(timers, rounds=20)


def time_opencl(case: Case, shape: tuple[int, int, int], queue: cl.CommandQueue) -> dict[str, float]:
    group, groups_per_unit = ((32, 8), 8) if queue.device.type & cl.device_type.GPU else ((1, 1), 4)
    size = (queue.device.max_compute_units * groups_per_unit * group[0], group[1])
    source = random_tensor(case, shape)
    wanted, got = expected(source, case.radii), np.empty_like(source)
    src, dst = (cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=source) for _ in range(2))
    timers = {"copy": timing.event_timer(lambda: cl.enqueue_copy(queue, dst, src))}
    text = f"#define TILE {', '.join(map(str, case.tile))}\n#define ROOM {case.room}\n"
    text += f'#define GROUP_W {group[0]}\n#define GROUP_H {group[1]}\n#include "stencil.h"'
    for name, engine in ENGINES.items():
        kernel = cl.Program(queue.context, text).build(case.options(engine), cache_dir=False).run
        kernel.set_args(src, dst, *map(np.int32, shape))
        timers[name] = timing.event_timer(lambda kernel=kernel: cl.enqueue_nd_range_kernel(queue, kernel, size, group))
        timers["copy"]()
        timers[name]()
        cl.enqueue_copy(queue, got, dst)
        assert engine == "NOTHING" or np.array_equal(got, wanted), f"{name} is wrong"
    return timing.best_times(timers, rounds=7)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", help="opencl, or a C compiler")
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)), help="rows of the table, from 0")
    arguments = parser.parse_args()
    queue = timing.profiling_queue() if arguments.target == "opencl" else None
    print(timing.describe_device(queue) if queue else arguments.target)

    def row(case: Case) -> list[object]:
        shape = case.shape(*arguments.size)
        times = time_opencl(case, shape, queue) if queue else time_c(case, shape, arguments.target)
        shapes = ["x".join(map(str, sizes)).removesuffix("x1") for sizes in (shape, case.tile)]
        return [case.element, case.scheme, case.radius, *shapes, *(f"{times[e] / times['copy']:.1f}" for e in ENGINES)]

    headings = ["Type", "Scheme", "Halo", "Tensor", "Tile", *ENGINES]
    timing.print_table(headings, (row(CASES[number]) for number in arguments.cases))


if __name__ == "__main__":
    main()
