"""Times copy_tensor and copy_pad_tensor, launched as Arm Compute Library's host does. They exist only in OpenCL.

The peer is the obvious kernel, with vloadn and vstoren, and the limit is a plain copy.
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

import scores
import timing

HERE = Path(__file__).parent
SOURCES = {"ttlgen": HERE.parent / "out/acl/copy_tensor.cl", "vloadn": HERE / "acl_copy_vloadn.cl"}
ELEMENT_SIZES = {"uchar": 1, "short": 2, "float": 4, "long": 8}


@dataclass(frozen=True)
class Case:
    type: str
    width: int
    shift: int = 0  # elements before each output row: PAD00, or the corner of a window
    pad: bool = False
    has_local_size: bool = True

    @property
    def size(self) -> int:
        return ELEMENT_SIZES[self.type]

    @property
    def lanes(self) -> int:
        return 16 // self.size

    @property
    def kernel(self) -> str:
        return "copy_pad_tensor" if self.pad else "copy_tensor"

    @property
    def work(self) -> str:
        shift = f" shifted by {self.shift}" * (self.shift > 0)
        return f"{self.kernel}, {self.width} {self.type}{shift}" + ", no local size" * (not self.has_local_size)

    @property
    def options(self) -> list[str]:
        macros: dict[str, object] = {"DATA_TYPE": self.type, "VEC_SIZE": self.lanes}
        if self.pad:
            macros |= {"PAD00": self.shift, "PAD10": 0, "PAD20": 0, "PAD21": 0, "PAD30": 0}
        elif self.width % self.lanes:
            macros["LAST_ACCESSED_X"] = self.width - self.lanes
        return ["-cl-std=CL1.2", *(f"-D{name}={value}" for name, value in macros.items())]


CASES = [
    Case("short", 1920),
    Case("float", 224),
    Case("uchar", 16381),
    Case("uchar", 1920, shift=3),
    Case("uchar", 224, shift=1, pad=True),
    Case("float", 224, shift=3, pad=True),
]


def upload(queue: cl.CommandQueue, array: NDArray[np.uint8]) -> cl.Buffer:
    return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


def full_group(items: tuple[int, int, int]) -> tuple[int, int, int]:
    """A local size of nearly 256 work-items, which takes several rows if they are short."""
    x = max(size for size in range(1, 257) if items[0] % size == 0)
    return x, max(size for size in range(1, 256 // x + 1) if items[1] % size == 0), 1


def score(options: argparse.Namespace, case: Case) -> scores.Score:
    queue, threads = scores.queue_and_threads(options)
    mebibytes = options.mebibytes or (128 if scores.on_gpu(queue) else 32)
    row_bytes, margin = case.width * case.size, case.shift * case.size
    rows = (mebibytes << 20) // row_bytes // 64 * 64
    image = np.random.default_rng(0).integers(256, size=(rows, row_bytes), dtype=np.uint8)
    expected = np.pad(image, [(0, 0), (margin, margin)])
    source, target = upload(queue, image), upload(queue, np.zeros_like(expected))
    arguments = [
        argument
        for buffer, pitch, offset in [(source, row_bytes, 0), (target, expected.shape[1], 0 if case.pad else margin)]
        for argument in (buffer, *map(np.uint32, (case.size, 16, pitch, pitch, 0, 0, offset)))
    ]
    items = (-(-case.width // case.lanes), rows, 1)
    group = full_group(items) if case.has_local_size else None

    timers = {}
    for label, path in SOURCES.items():
        kernel = cl.Kernel(cl.Program(queue.context, path.read_text()).build(case.options), case.kernel)
        kernel.set_args(*arguments)
        timers[label] = timing.timer_on(queue, partial(cl.enqueue_nd_range_kernel, queue, kernel, items, group))
        result = np.zeros_like(expected)
        cl.enqueue_copy(queue, target, result)
        timers[label]()
        cl.enqueue_copy(queue, result, target)
        assert np.array_equal(result, expected), f"{label} is wrong on {case}"

    ours, theirs, copy = timing.race(timers | {"copy": timing.copy_timer(image.nbytes, queue, threads)}).values()
    return scores.Score("ACL", case.work, ours, copy / ours, {"vloadn": theirs})


def main() -> None:
    parser = scores.parser(__doc__)
    parser.add_argument("--mebibytes", type=int, help="of each tensor: by default 32, and on a GPU 128")
    options = parser.parse_args()
    cases = [replace(case, has_local_size=given) for given in (True, False) for case in CASES]
    chosen = [case for case in cases if options.target == "opencl" and scores.is_chosen(options, "ACL", case.work)]
    scores.report(scores.each(score, chosen, options), options)


if __name__ == "__main__":
    main()
