"""Times copy, pad and scale beside a plain copy and the peers: NumPy and OpenCV on CPUs, and PyTorch on GPUs."""

import math
import multiprocessing
import os
import re
from collections import ChainMap
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import pyopencl as cl
from pyopencl.array import Array, to_device

import scores
import ttlgen
from scores import Score
from timing import Timer, event_timer, wall_timer
from ttlgen.measure.timing import host_copy, steady_times

SPECS = Path(__file__).resolve().parent.parent / "specs" / "kernels"
DTYPES = {"uchar": np.uint8, "half": np.float16, "float": np.float32}
MEAN, GAIN = np.float32([123.7, 116.3, 103.5]), 1 / np.float32([58.4, 57.1, 57.4])


class Case(NamedTuple):
    work: str
    kernel: str
    memory: np.ndarray  # not touched until the case is timed
    src: np.ndarray  # a view of the memory
    dst: np.ndarray
    peer: tuple[str, Callable[[], object]]  # the fastest on a CPU; it fills dst
    torch: Callable[[Any, Any], Any]  # from the module and the memory
    more: dict[str, Any] = {}  # noqa: RUF012
    touched: int = 0  # the bytes of src that must be read, if not all
    tolerance: float = 0


def copy(work: str, element: str, shape: tuple[int, ...], order: tuple[int, ...], index: Any = ...) -> Case:
    memory = np.empty(shape, DTYPES[element])
    src = memory[index].transpose(order)
    dst = np.empty(src.shape, src.dtype)
    plain, result = (array.view(np.uint16) if element == "half" else array for array in (memory, dst))
    opencv = {
        (1, 0): lambda: cv2.transpose(plain, result),
        (1, 0, 2): lambda: cv2.transpose(plain, result),
        (2, 0, 1): lambda: cv2.split(plain, list(result)),
        (1, 2, 0): lambda: cv2.merge(list(plain), result),
    }
    peer = ("OpenCV", opencv[order]) if order in opencv else ("NumPy", lambda: np.copyto(dst, src))

    def in_torch(_: Any, tensor: Any) -> Any:
        return tensor[index].permute(order).contiguous()

    # What a slice leaves out shares cache lines with what it takes.
    return Case(work, f"copy_{element}", memory, src, dst, peer, in_torch, touched=memory.nbytes)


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
    kind, mode = {"zero": (cv2.BORDER_CONSTANT, "constant"), "mirror": (cv2.BORDER_REFLECT_101, "reflect")}[border]

    def opencv() -> None:
        for plane, result in zip(src, dst, strict=True):
            cv2.copyMakeBorder(plane, *[margin] * 4, kind, result)

    def numpy() -> None:
        dst.fill(0)
        dst[:, margin:-margin, margin:-margin] = src

    def in_torch(torch: Any, tensor: Any) -> Any:
        return torch.nn.functional.pad(tensor, [margin] * 4, mode)

    work = f"pad {height} x {width} {'bytes' if element == 'uchar' else 'floats'}, {border}"
    peer = ("NumPy", numpy) if border == "zero" and width < 32 else ("OpenCV", opencv)
    return Case(work, f"pad_{border}_{element}", src, src, dst, peer, in_torch, {"left": margin, "top": margin})


def pads(size: int) -> Iterator[Case]:
    yield pad("zero", "uchar", 1080, 1920, 3, size)
    yield pad("mirror", "uchar", 224, 224, 1, size)
    yield pad("zero", "float", 56, 56, 1, size)
    yield pad("zero", "float", 7, 7, 1, size)


def scale(kind: str, pixels: str, shape: tuple[int, int], size: tuple[int, int], batches: int) -> Case:
    name, channels = {"bytes": ("uchar", ()), "RGB": ("rgb", (3,)), "floats": ("float", ())}[pixels]
    src, dst = (np.empty((batches, *sides, *channels), DTYPES.get(name, np.uint8)) for sides in (shape, size))
    flag = {"nearest": cv2.INTER_NEAREST_EXACT, "area": cv2.INTER_AREA, "bilinear": cv2.INTER_LINEAR}[kind]

    def opencv() -> None:
        for image, result in zip(src, dst, strict=True):
            cv2.resize(image, size[::-1], result, interpolation=flag)

    def in_torch(torch: Any, tensor: Any) -> Any:
        planes = tensor.permute(0, 3, 1, 2) if channels else tensor[:, None]
        result = torch.nn.functional.interpolate(planes.float(), size, mode=kind.replace("nearest", "nearest-exact"))
        result = (result if tensor.is_floating_point() else result.round()).to(tensor.dtype)
        return result.permute(0, 2, 3, 1).contiguous() if channels else result[:, 0]

    work = f"{kind} {pixels}, {shape[0]} x {shape[1]} to {size[0]} x {size[1]}"
    rows = shape[0] if kind == "area" else min(shape[0], size[0] * (1 if kind == "nearest" else 2))
    touched = src.nbytes * rows // shape[0]
    return Case(work, f"scale_{kind}_{name}", src, src, dst, ("OpenCV", opencv), in_torch, {}, touched, 1)


def preprocess(shape: tuple[int, int], size: tuple[int, int], batches: int) -> Case:
    src, dst = np.empty((batches, *shape, 3), np.uint8), np.empty((batches, 3, *size), np.float32)
    mean, gain = MEAN.tolist(), GAIN.tolist()
    settings = cv2.dnn.Image2BlobParams(tuple(gain), size[::-1], tuple(mean))

    def in_torch(torch: Any, tensor: Any) -> Any:
        planes = torch.nn.functional.interpolate(tensor.permute(0, 3, 1, 2).float(), size, mode="bilinear")
        return torch.stack([(planes[:, c] - mean[c]) * gain[c] for c in range(3)], 1)

    peer = "OpenCV", lambda: cv2.dnn.blobFromImagesWithParams(list(src), dst, settings)
    work = f"preprocess, {shape[0]} x {shape[1]} to {size[0]} x {size[1]}"
    return Case(work, "preprocess", src, src, dst, peer, in_torch, {"mean": MEAN, "gain": GAIN}, tolerance=0.02)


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
    yield preprocess((375, 500), (224, 224), 4 * batches)


def cases(on_gpu: bool, only: str) -> list[Case]:
    size, batches = (128 << 20, 32) if on_gpu else (32 << 20, 1)
    return [case for case in (*copies(size), *pads(size), *scales(batches)) if re.search(only, case.work)]


def fill_with_noise(array: np.ndarray) -> None:
    flat, block = array.reshape(-1), np.random.default_rng(0).integers(0, 256, 100_003).astype(array.dtype)
    for start in range(0, flat.size, block.size):
        flat[start : start + block.size] = block[: flat.size - start]


def queued_timer(enqueue: Callable[[], Any], queue: Any) -> Timer:
    """On a GPU, of a command that is already waiting when the one before it ends, as PyTorch's are."""
    return event_timer(lambda: [enqueue() for _ in range(3 if scores.on_gpu(queue) else 1)][-1])


def own_timer(case: Case, kernel: Any, queue: Any) -> tuple[Timer, np.ndarray]:
    """With ttlgen's result."""
    if not queue:
        timer = wall_timer(lambda: kernel(src=case.src, dst=case.dst, **case.more))
        timer()
        result = case.dst.copy()
        case.dst.fill(0)
        return timer, result
    offset, memory = case.src.ctypes.data - case.memory.ctypes.data, to_device(queue, case.memory)
    src = Array(queue, case.src.shape, case.src.dtype, strides=case.src.strides, data=memory.data, offset=offset)
    dst = Array(queue, case.dst.shape, case.dst.dtype)
    more = {name: to_device(queue, v) if isinstance(v, np.ndarray) else v for name, v in case.more.items()}
    timer = queued_timer(lambda: kernel(src=src, dst=dst, **more).events[-1], queue)
    timer()
    return timer, dst.get()


def check(case: Case, result: np.ndarray) -> None:
    case.peer[1]()
    if not case.tolerance:
        is_right = np.array_equal(result.view(np.uint8), case.dst.view(np.uint8))
    else:
        is_near = cv2.absdiff(result.reshape(len(result), -1), case.dst.reshape(len(result), -1)) <= case.tolerance
        # OpenCV's positions are rounded, which shows at nearest's boundaries and far along a row.
        is_right = is_near.mean() > 0.9 if "nearest" in case.work else is_near[:, :30000].all()
    assert is_right, f"wrong result: {case.work}"


def torch_timers(case: Case) -> dict[str, Timer]:
    import torch

    def timer(function: Any) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(500_000)  # so that the launches are queued before the clock starts
        start.record()
        function(torch, tensor)
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3

    torch.compiler.reset()
    tensor, compiled = torch.from_numpy(case.memory).cuda(), torch.compile(case.torch, dynamic=False)
    timer(compiled)
    return {"PyTorch": lambda: timer(case.torch), "torch.compile": lambda: timer(compiled)}


def fill_torch_cache(work: str) -> None:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    torch_timers(*cases(True, f"^{re.escape(work)}$"))


def score(case: Case, kernel: Any, queue: Any, threads: int) -> Score:
    fill_with_noise(case.memory)
    own, result = own_timer(case, kernel, queue)
    check(case, result)
    moved = ((case.touched or case.src.nbytes) + case.dst.nbytes) // 2
    if scores.on_gpu(queue):
        buffers = [cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, moved) for _ in range(2)]
        timers = {"copy": queued_timer(lambda: cl.enqueue_copy(queue, *buffers), queue), **torch_timers(case)}
    else:
        timers = {"copy": host_copy(moved, threads), case.peer[0]: wall_timer(case.peer[1])}
    times = steady_times({"ttlgen": own, **timers}, 0.02 if scores.on_gpu(queue) else 0.15)
    seconds, plain = times.pop("ttlgen"), times.pop("copy")
    return Score("scale" if case.tolerance else "moves", case.work, seconds, plain / seconds, times)


def main() -> None:
    options = scores.parser(__doc__).parse_args()
    queue, threads = scores.queue_and_threads(options)
    cv2.setNumThreads(threads)
    kernels = ChainMap(
        *(ttlgen.load(SPECS / spec, options.target, queue=queue) for spec in ("moves.yaml", "scale.yaml"))
    )
    chosen = cases(scores.on_gpu(queue), options.only)
    if scores.on_gpu(queue):
        with ProcessPoolExecutor(min(threads, 12), multiprocessing.get_context("spawn")) as pool:
            list(pool.map(fill_torch_cache, [case.work for case in chosen]))

    def each_score() -> Iterator[Score]:
        while chosen:  # so that each case's memory is freed
            case = chosen.pop(0)
            yield score(case, kernels[case.kernel], queue, threads)

    scores.report(each_score(), options)


if __name__ == "__main__":
    main()
