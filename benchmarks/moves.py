"""Times copy, pad and scale beside their peers, and beside a copy of as many bytes."""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pyopencl.array import Array, to_device

import scores
import timing
import ttlgen
from scores import Score

SPECS = Path(__file__).resolve().parent.parent / "specs" / "kernels"
DTYPES = {"uchar": np.uint8, "half": np.float16, "float": np.float32}
MEAN, GAIN = np.float32([123.7, 116.3, 103.5]), 1 / np.float32([58.4, 57.1, 57.4])
NOISE = 20  # the range of a picture's noise


class Case(NamedTuple):
    work: str
    kernel: str
    memory: np.ndarray  # not touched until the case is timed
    src: np.ndarray  # a view of the memory
    dst: np.ndarray
    job: str  # with `how`, tells the peers what to do
    how: tuple[Any, ...]
    more: dict[str, Any] = {}  # noqa: RUF012
    touched: int = 0  # the bytes of src that must be read, if not all
    step: float = 0  # what one grey level of a scaled picture becomes in dst
    spec: str = ""  # that has the kernel, if not the family's

    @property
    def family(self) -> str:
        return "scale" if self.step else "moves"


def copy(work: str, element: str, shape: tuple[int, ...], order: tuple[int, ...], index: Any = ...) -> Case:
    memory = np.empty(shape, DTYPES[element])
    src = memory[index].transpose(order)
    dst = np.empty(src.shape, src.dtype)
    # What a slice leaves out shares cache lines with what it takes.
    return Case(work, f"copy_{element}", memory, src, dst, "copy", (index, order), touched=memory.nbytes)


def copies(size: int) -> Iterator[Case]:
    """Most have a source of about `size` bytes."""

    def filled(element: str, *shape: int) -> tuple[str, tuple[int, ...]]:
        rest = -math.prod(shape) * np.dtype(DTYPES[element]).itemsize
        return element, tuple(size // rest if length == -1 else length for length in shape)

    yield copy("slice, bytes", *filled("uchar", -1, 8189), (0, 1), np.s_[1:, 3:-2])
    yield copy("slice, rows of 224 bytes", *filled("uchar", -1, 231), (0, 1), np.s_[:, 3:227])
    yield copy("slice, rows of 13 bytes", *filled("uchar", -1, 20), (0, 1), np.s_[:, 2:15])
    yield copy("slice, one column of 6 floats", *filled("float", -1, 6), (0, 1), np.s_[:, 4:5])
    yield copy("every second byte", *filled("uchar", -1, 8189), (0, 1), np.s_[:, ::2])
    yield copy("transpose, bytes", *filled("uchar", -1, 8192), (1, 0))
    yield copy("transpose, odd bytes", *filled("uchar", 8191, -1), (1, 0))
    yield copy("transpose, odd halves", *filled("half", 5791, -1), (1, 0))
    yield copy("transpose, floats", *filled("float", -1, 4096), (1, 0))
    yield copy("transpose, RGB", *filled("uchar", -1, 4001, 3), (1, 0, 2))
    yield copy("transpose, 7 long rows of floats", *filled("float", 7, -1), (1, 0))
    yield copy("transpose, 1023 x 1021 floats", "float", (1023, 1021), (1, 0))
    yield copy("transpose, 200 x 300 bytes", "uchar", (200, 300), (1, 0))
    yield copy("HWC to CHW, bytes", *filled("uchar", -1, 1919, 3), (2, 0, 1))
    yield copy("CHW to HWC, bytes", *filled("uchar", 3, -1, 1919), (1, 2, 0))
    yield copy("CHW to HWC, floats", *filled("float", 3, -1, 1919), (1, 2, 0))
    yield copy("NCHW to NHWC, halves", *filled("half", -1, 64, 56, 56), (0, 2, 3, 1))
    yield copy("swap heads, halves", *filled("half", -1, 512, 12, 64), (0, 2, 1, 3))


def pad(border: str, element: str, height: int, width: int, margin: int, size: int) -> Case:
    planes = size // np.empty((height, width), DTYPES[element]).nbytes
    src = np.empty((planes, height, width), DTYPES[element])
    dst = np.empty((planes, height + 2 * margin, width + 2 * margin), src.dtype)
    work = f"pad {height} x {width} {'bytes' if element == 'uchar' else 'floats'}, {border}"
    return Case(
        work, f"pad_{border}_{element}", src, src, dst, "pad", (border, margin), {"left": margin, "top": margin}
    )


def pads(size: int) -> Iterator[Case]:
    yield pad("zero", "uchar", 1080, 1920, 3, size)
    yield pad("mirror", "uchar", 224, 224, 1, size)
    yield pad("zero", "float", 56, 56, 1, size)
    yield pad("zero", "float", 7, 7, 1, size)


def scale(kind: str, pixels: str, shape: tuple[int, int], size: tuple[int, int], batches: int) -> Case:
    name, channels = {"bytes": ("uchar", ()), "RGB": ("rgb", (3,)), "floats": ("float", ())}[pixels]
    src, dst = (np.empty((batches, *sides, *channels), DTYPES.get(name, np.uint8)) for sides in (shape, size))
    work = f"{kind} {pixels}, {shape[0]} x {shape[1]} to {size[0]} x {size[1]}"
    rows = shape[0] if kind == "area" else min(shape[0], size[0] * (1 if kind == "nearest" else 2))
    touched = src.nbytes * rows // shape[0]
    return Case(work, f"scale_{kind}_{name}", src, src, dst, "scale", (kind,), {}, touched, 1)


def filtered(kind: str, antialias: bool, shape: tuple[int, int], size: tuple[int, int], batches: int) -> Case:
    src, dst = (np.empty((batches, *sides, 3), np.uint8) for sides in (shape, size))
    work = f"{'anti-aliased ' * antialias}{kind} RGB, {shape[0]} x {shape[1]} to {size[0]} x {size[1]}"
    kernel, job = (f"antialias_{kind}_rgb", "antialiased") if antialias else (f"scale_{kind}_rgb", "scale")
    return Case(work, kernel, src, src, dst, job, (kind,), step=1, spec="scale_filters")


def preprocess(shape: tuple[int, int], size: tuple[int, int], batches: int) -> Case:
    src, dst = np.empty((batches, *shape, 3), np.uint8), np.empty((batches, 3, *size), np.float32)
    work = f"preprocess, {shape[0]} x {shape[1]} to {size[0]} x {size[1]}"
    how, more = (MEAN.tolist(), GAIN.tolist()), {"mean": MEAN, "gain": GAIN}
    return Case(work, "preprocess", src, src, dst, "preprocess", how, more, step=GAIN.max())


def scales(batches: int) -> Iterator[Case]:
    yield scale("bilinear", "bytes", (1080, 1920), (720, 1280), batches)
    yield scale("bilinear", "bytes", (487, 651), (1080, 1443), batches)
    yield scale("bilinear", "bytes", (60000, 12), (45000, 9), batches)
    yield scale("bilinear", "bytes", (96, 96), (64, 64), batches)
    yield scale("bilinear", "RGB", (1080, 1920), (720, 1280), batches)
    yield scale("bilinear", "RGB", (375, 500), (224, 224), batches)
    yield scale("bilinear", "floats", (1080, 1920), (720, 1280), batches)
    yield scale("bilinear", "floats", (333, 517), (777, 1201), batches)
    yield scale("bilinear", "floats", (1, 441000), (1, 160000), batches)
    yield scale("nearest", "bytes", (1080, 1920), (720, 1280), batches)
    yield scale("area", "bytes", (1080, 1920), (720, 1280), batches)
    yield scale("area", "bytes", (1080, 1920), (540, 960), batches)
    yield scale("area", "RGB", (1080, 1920), (224, 224), batches)
    yield filtered("bicubic", False, (1080, 1920), (720, 1280), batches)
    yield filtered("bilinear", True, (1080, 1920), (224, 224), batches)
    yield filtered("lanczos", True, (1080, 1920), (224, 224), batches)
    yield preprocess((375, 500), (224, 224), 4 * batches)


def cases(on_gpu: bool) -> dict[str, Case]:
    size, batches = (128 << 20, 32) if on_gpu else (32 << 20, 1)
    return {case.work: case for case in (*copies(size), *pads(size), *scales(batches))}


def fill_with_noise(array: np.ndarray) -> None:
    flat, block = array.reshape(-1), np.random.default_rng(0).integers(0, 256, 100_003).astype(array.dtype)
    for start in range(0, flat.size, block.size):
        flat[start : start + block.size] = block[: flat.size - start]


def fill_with_pictures(array: np.ndarray) -> None:
    """Slow waves, on which all filters agree, with a little noise, on which only equal filters do."""
    waves = 110 + 100 * np.sin(sum(np.indices(array.shape[1:], sparse=True)) / 30)
    array[:] = (waves + np.random.default_rng(0).integers(NOISE, size=waves.shape)).astype(array.dtype)


def own_timer(case: Case, kernel: Any, queue: Any) -> tuple[timing.Timer, np.ndarray]:
    """With ttlgen's result."""
    given = {"src": case.src, "dst": case.dst, **case.more}
    if queue:
        offset, memory = case.src.ctypes.data - case.memory.ctypes.data, to_device(queue, case.memory)
        given = {name: to_device(queue, v) if isinstance(v, np.ndarray) else v for name, v in case.more.items()} | {
            "src": Array(
                queue, case.src.shape, case.src.dtype, strides=case.src.strides, data=memory.data, offset=offset
            ),
            "dst": Array(queue, case.dst.shape, case.dst.dtype),
        }
    result = kernel(**given)
    return timing.timer_on(queue, lambda: kernel(**given)), result.get() if queue else result.copy()


def agree(case: Case, peer: str, ours: np.ndarray, theirs: np.ndarray) -> bool:
    theirs = theirs.reshape(ours.shape)
    if not case.step:
        return np.array_equal(ours.view(np.uint8), theirs.view(np.uint8))
    levels = np.abs(ours[-1].astype(np.float32) - theirs[-1]) / case.step
    # Each library has its own rule for the nearest element, and only OpenCV weighs an area's edges as we do.
    is_same_filter = case.job == "antialiased" or (
        peer not in ("libyuv", "cykooz.resizer") and "nearest" not in case.how
    )
    return levels.max() <= (1.01 if is_same_filter and (peer == "OpenCV" or "area" not in case.how) else 1.5 * NOISE)


def score(options: argparse.Namespace, work: str) -> Score:
    queue, threads = scores.queue_and_threads(options)
    if scores.on_gpu(queue):
        from peers.moves_on_gpu import peers
    else:
        from peers.moves_on_cpu import peers
    case = cases(scores.on_gpu(queue))[work]
    (fill_with_pictures if case.step else fill_with_noise)(case.memory)
    kernel = ttlgen.load(SPECS / f"{case.spec or case.family}.yaml", options.target, queue=queue)[case.kernel]
    own, ours = own_timer(case, kernel, queue)
    moved = ((case.touched or case.src.nbytes) + case.dst.nbytes) // 2
    timers = {"ttlgen": own, "copy": timing.copy_timer(moved, queue, threads)}
    for peer, (timer, [theirs]) in peers(case, threads).items():
        assert agree(case, peer, ours, theirs), f"ttlgen disagrees with {peer}"
        timers[peer] = timer
    times = timing.race(timers)
    seconds, plain = times.pop("ttlgen"), times.pop("copy")
    return Score(case.family, work, seconds, plain / seconds, times)


if __name__ == "__main__":
    options = scores.parser(__doc__).parse_args()
    chosen = [work for work, case in cases(False).items() if scores.is_chosen(options, case.family, work)]
    scores.report(scores.each(score, chosen, options), options)
