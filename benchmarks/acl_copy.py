"""Times copy_tensor and copy_pad_tensor, launched as Arm Compute Library's host does, against clEnqueueCopyBuffer."""

import argparse
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from timing import best_times, describe_device, event_timer, print_table, profiling_queue

HERE = Path(__file__).parent
SOURCES = {"ttlgen": HERE.parent / "out/acl/copy_tensor.cl", "vloadn": HERE / "acl_copy_vloadn.cl"}
ELEMENT_SIZES = {"uchar": 1, "short": 2, "float": 4, "long": 8}


@dataclass(frozen=True)
class Case:
    type: str
    width: int
    rows: int
    shift: int = 0  # elements before each output row: PAD00, or the corner of a window
    pad: bool = False

    @property
    def size(self) -> int:
        return ELEMENT_SIZES[self.type]

    @property
    def lanes(self) -> int:
        return 16 // self.size

    @property
    def is_aligned(self) -> bool:
        return self.width % self.lanes == self.shift % self.lanes == 0

    @property
    def options(self) -> list[str]:
        macros: dict[str, object] = {"DATA_TYPE": self.type, "VEC_SIZE": self.lanes}
        if self.pad:
            macros |= {"PAD00": self.shift, "PAD10": 0, "PAD20": 0, "PAD21": 0, "PAD30": 0}
        elif self.width % self.lanes:
            macros["LAST_ACCESSED_X"] = self.width - self.lanes
        return ["-cl-std=CL1.2", *(f"-D{name}={value}" for name, value in macros.items())]


def cases(mebibytes: int) -> list[Case]:
    def case(type: str, width: int, shift: int = 0, pad: bool = False) -> Case:
        return Case(type, width, (mebibytes << 20) // (width * ELEMENT_SIZES[type]) // 64 * 64, shift, pad)

    return [
        case("uchar", 16384),
        case("short", 1920),
        case("float", 224),
        case("float", 1024, shift=4, pad=True),
        case("uchar", 16381),
        case("uchar", 1920, shift=3),
        case("uchar", 224, shift=1, pad=True),
        case("short", 4096, shift=1, pad=True),
        case("float", 224, shift=3, pad=True),
        case("float", 999, shift=2),
        case("long", 511, shift=1),
    ]


def upload(queue: cl.CommandQueue, array: NDArray[np.uint8]) -> cl.Buffer:
    return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


def full_group(items: tuple[int, int, int]) -> tuple[int, int, int]:
    """A local size of nearly 256 work-items, which takes several rows if they are short."""
    x = max(size for size in range(1, 257) if items[0] % size == 0)
    return x, max(size for size in range(1, 256 // x + 1) if items[1] % size == 0), 1


def measure(queue: cl.CommandQueue, case: Case, sources: dict[str, str], rounds: int) -> list[object]:
    row_bytes, margin = case.width * case.size, case.shift * case.size
    image = np.random.default_rng(0).integers(256, size=(case.rows, row_bytes), dtype=np.uint8)
    expected = np.pad(image, [(0, 0), (margin, margin)])
    source, target = upload(queue, image), upload(queue, np.zeros_like(expected))
    arguments = [
        argument
        for buffer, pitch, offset in [(source, row_bytes, 0), (target, expected.shape[1], 0 if case.pad else margin)]
        for argument in (buffer, *map(np.uint32, (case.size, 16, pitch, pitch, 0, 0, offset)))
    ]
    items = (-(-case.width // case.lanes), case.rows, 1)
    name = "copy_pad_tensor" if case.pad else "copy_tensor"

    timers = {}
    for label, text in sources.items():
        kernel = cl.Kernel(cl.Program(queue.context, text).build(case.options), name)
        kernel.set_args(*arguments)
        for group in None, full_group(items):
            timers[label, group] = event_timer(partial(cl.enqueue_nd_range_kernel, queue, kernel, items, group))
            result = np.zeros_like(expected)
            cl.enqueue_copy(queue, target, result)
            timers[label, group]()
            cl.enqueue_copy(queue, result, target)
            assert np.array_equal(result, expected), f"{label} is wrong on {case}"
    driver = event_timer(lambda: cl.enqueue_copy(queue, target, source, byte_count=image.nbytes))

    times = best_times({"driver": driver, **timers}, rounds)
    shape = [name, case.type, case.width, case.shift, "yes" if case.is_aligned else "no"]
    shares = [f"{times['driver'] / times[key]:.0%}" for key in timers]
    return [*shape, f"{2 * image.nbytes / times['driver'] / 1e9:.0f}", *shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mebibytes", type=int, default=64, help="size of each tensor")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()

    sources = {label: path.read_text() for label, path in SOURCES.items()}
    queue = profiling_queue()
    print(describe_device(queue), end="\n\n")
    contenders = [f"{label}, {group}" for label in sources for group in ("no local size", "full groups")]
    print_table(
        ["Kernel", "Type", "Width", "Shift", "Aligned", "Driver's copy, GB/s", *contenders],
        (measure(queue, case, sources, arguments.rounds) for case in cases(arguments.mebibytes)),
    )


if __name__ == "__main__":
    main()
