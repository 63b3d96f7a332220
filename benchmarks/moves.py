"""Times copy, pad and scale beside a plain copy and the peers: NumPy and OpenCV on CPUs, and PyTorch on GPUs."""

import argparse
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import pyopencl as cl
from pyopencl.array import Array, to_device

import ttlgen
from timing import Timer, best_times, describe_device, event_timer, print_table, profiling_queue, wall_timer

SPECS = Path(__file__).resolve().parent.parent / "specs" / "kernels"
DTYPES = {"uchar": np.uint8, "half": np.float16, "float": np.float32, "long": np.int64, "ushort": np.uint16}
MEAN, GAIN = np.float32([123.7, 116.3, 103.5]), 1 / np.float32([58.4, 57.1, 57.4])


class Case(NamedTuple):
    title: str
    kernel: str
    memory: np.ndarray
    src: np.ndarray  # a view of the memory
    dst: np.ndarray
    peers: dict[str, Callable[[], object]]  # each fills dst, or returns what it would hold
    torch: Callable[[Any, Any], Any]  # from the module and the memory
    more: dict[str, Any] = {}  # noqa: RUF012
    touched: int = 0  # the bytes of src that must be read, if not all
    tolerance: float = 0


def noise(shape: tuple[int, ...], element: str) -> np.ndarray:
    block = np.random.default_rng(0).integers(0, 256, 100_003).astype(DTYPES[element])
    return np.resize(block, shape).copy()


def batched(mebibytes: int, shape: tuple[int, ...], element: str) -> np.ndarray:
    return noise((max((mebibytes << 20) // np.empty(shape, DTYPES[element]).nbytes, 1), *shape), element)


def copy(title: str, element: str, memory: np.ndarray, order: tuple[int, ...], index: Any = ...) -> Case:
    src = memory[index].transpose(order)
    dst = np.empty(src.shape, src.dtype)
    peers = {"NumPy": lambda: np.copyto(dst, src)}
    if element != "long" and index is ...:
        plain, result = (a.view(np.uint16) if element == "half" else a for a in (memory, dst))
        opencv = {
            (1, 0): lambda: cv2.transpose(plain, result),
            (1, 0, 2): lambda: cv2.transpose(plain, result),
            (2, 0, 1): lambda: cv2.split(plain, list(result)),
            (1, 2, 0): lambda: cv2.merge(list(plain), result),
        }
        peers |= {"OpenCV": opencv[order]} if order in opencv else {}
    name = f"{title}, {' x '.join(map(str, memory.shape))} {element}"
    touched = src.nbytes * (2 if title == "every second" else 1)  # memory delivers what lies between
    return Case(
        name, f"copy_{element}", memory, src, dst, peers, lambda _, t: t[index].permute(order).contiguous(), {}, touched
    )


def copies(mebibytes: int) -> Iterator[Callable[[], Case]]:
    def square(element: str, less: int) -> np.ndarray:
        side = int(((mebibytes << 20) // np.dtype(DTYPES[element]).itemsize) ** 0.5)
        return noise((side - less, side - 3 * less), element)

    def cube(shape: tuple[int, ...], element: str) -> np.ndarray:
        return batched(mebibytes, shape, element)

    yield lambda: copy("slice", "uchar", square("uchar", 1), (0, 1), np.s_[1:, 3:-2])
    yield lambda: copy("slice", "uchar", cube((231,), "uchar"), (0, 1), np.s_[:, 3:227])
    yield lambda: copy("split", "float", cube((2997,), "float"), (0, 1), np.s_[:, 999:1998])
    yield lambda: copy("every second", "uchar", square("uchar", 1), (0, 1), np.s_[:, ::2])
    for element in ("uchar", "half", "float", "long"):
        for less in (0, 1):
            yield lambda e=element, n=less: copy("transpose", e, square(e, n), (1, 0))
    yield lambda: copy("transpose", "uchar", cube((4001, 3), "uchar"), (1, 0, 2))
    for element in ("uchar", "float"):
        yield lambda e=element: copy("HWC to CHW", e, cube((1919, 3), e), (2, 0, 1))
        yield lambda e=element: copy("CHW to HWC", e, cube((3, 1919), e).reshape(3, -1, 1919), (1, 2, 0))
    yield lambda: copy("NCHW to NHWC", "half", cube((64, 56, 56), "half"), (0, 2, 3, 1))
    yield lambda: copy("NHWC to NCHW", "float", cube((28, 28, 24), "float"), (0, 3, 1, 2))
    yield lambda: copy("swap heads", "half", cube((512, 12, 64), "half"), (0, 2, 1, 3))


def pad(border: str, element: str, src: np.ndarray, margin: int) -> Case:
    dst = np.empty((len(src), src.shape[1] + 2 * margin, src.shape[2] + 2 * margin), src.dtype)
    kind, mode = {
        "zero": (cv2.BORDER_CONSTANT, "constant"),
        "clamp": (cv2.BORDER_REPLICATE, "replicate"),
        "mirror": (cv2.BORDER_REFLECT_101, "reflect"),
    }[border]

    def opencv() -> None:
        for plane, result in zip(src, dst, strict=True):
            cv2.copyMakeBorder(plane, *[margin] * 4, kind, result)

    def in_torch(torch: Any, tensor: Any) -> Any:
        return torch.nn.functional.pad(tensor, [margin] * 4, mode)

    title = f"pad by {margin}, {border}, {' x '.join(map(str, src.shape))} {element}"
    margins = {"left": margin, "top": margin}
    return Case(title, f"pad_{border}_{element}", src, src, dst, {"OpenCV": opencv}, in_torch, margins)


def pads(mebibytes: int) -> Iterator[Callable[[], Case]]:
    for border, element, shape, margin in (
        ("zero", "uchar", (1080, 1920), 3),
        ("mirror", "uchar", (224, 224), 1),
        ("clamp", "float", (511, 999), 2),
        ("zero", "float", (56, 56), 1),
    ):
        yield lambda b=border, e=element, s=shape, m=margin: pad(b, e, batched(mebibytes, s, e), m)


def scale(kernel: str, element: str, shape: tuple[int, ...], size: tuple[int, int], batches: int) -> Case:
    src = noise((batches, *shape), element)
    dst = np.empty((batches, *size, *shape[2:]), src.dtype)
    kind = "nearest" if "nearest" in kernel else "area" if "area" in kernel else "bilinear"
    flag = {"nearest": cv2.INTER_NEAREST_EXACT, "area": cv2.INTER_AREA, "bilinear": cv2.INTER_LINEAR}[kind]

    def opencv() -> None:
        for image, result in zip(src, dst, strict=True):
            cv2.resize(image, size[::-1], result, interpolation=flag)

    def in_torch(torch: Any, tensor: Any) -> Any:
        planes = tensor.permute(0, 3, 1, 2) if shape[2:] else tensor[:, None]
        result = torch.nn.functional.interpolate(planes.float(), size, mode=kind.replace("nearest", "nearest-exact"))
        result = (result if tensor.is_floating_point() else result.round()).to(tensor.dtype)
        return result.permute(0, 2, 3, 1).contiguous() if shape[2:] else result[:, 0]

    title = f"{kind}, {' x '.join(map(str, src.shape))} {element} to {size[0]} x {size[1]}"
    rows = shape[0] if kind == "area" else min(shape[0], size[0] * (1 if kind == "nearest" else 2))
    return Case(title, kernel, src, src, dst, {"OpenCV": opencv}, in_torch, {}, src.nbytes * rows // shape[0], 1)


def preprocess(shape: tuple[int, int], size: tuple[int, int], batches: int) -> Case:
    src, dst = noise((batches, *shape, 3), "uchar"), np.empty((batches, 3, *size), np.float32)
    settings = cv2.dnn.Image2BlobParams(tuple(map(float, GAIN)), size[::-1], tuple(map(float, MEAN)))

    def in_torch(torch: Any, tensor: Any) -> Any:
        planes = torch.nn.functional.interpolate(tensor.permute(0, 3, 1, 2).float(), size, mode="bilinear")
        return torch.stack([(planes[:, c] - mean[c]) * gain[c] for c in range(3)], 1)

    mean, gain = MEAN.tolist(), GAIN.tolist()
    peers = {"OpenCV": lambda: cv2.dnn.blobFromImagesWithParams(list(src), dst, settings)}
    title = f"preprocess, {' x '.join(map(str, src.shape))} uchar to 3 x {size[0]} x {size[1]} float"
    touched = src.nbytes * min(shape[0], 2 * size[0]) // shape[0]
    return Case(title, "preprocess", src, src, dst, peers, in_torch, {"mean": MEAN, "gain": GAIN}, touched, 0.02)


def scales(batches: int) -> Iterator[Callable[[], Case]]:
    for arguments in (
        ("scale_bilinear_uchar", "uchar", (1080, 1920), (720, 1280)),
        ("scale_bilinear_uchar", "uchar", (487, 651), (1080, 1443)),
        ("scale_bilinear_rgb", "uchar", (1080, 1920, 3), (720, 1280)),
        ("scale_bilinear_rgb", "uchar", (375, 500, 3), (224, 224)),
        ("scale_bilinear_float", "float", (1080, 1920), (720, 1280)),
        ("scale_bilinear_float", "float", (333, 517), (777, 1201)),
        ("scale_nearest_uchar", "uchar", (1080, 1920), (720, 1280)),
        ("scale_nearest_rgb", "uchar", (487, 651, 3), (1080, 1443)),
        ("scale_area_uchar", "uchar", (1080, 1920), (720, 1280)),
        ("scale_area_uchar", "uchar", (1080, 1920), (540, 960)),
        ("scale_area_rgb", "uchar", (1080, 1920, 3), (224, 224)),
        ("scale_area_float", "float", (1080, 1920), (405, 720)),
    ):
        yield lambda given=arguments: scale(*given, batches)
    yield lambda: preprocess((375, 500), (224, 224), 4 * batches)
    yield lambda: preprocess((1080, 1920), (640, 640), batches)


def warm_timer(run: Callable[[], object]) -> Timer:
    """So that no contender finds the cache as another left it."""
    timer = wall_timer(run)
    return lambda: min(timer(), timer())


def own_timers(case: Case, kernel: Any, queue: Any) -> tuple[dict[str, Timer], np.ndarray]:
    """Timers of ttlgen and of a plain copy that moves as many bytes; and ttlgen's result."""
    plain = np.ones(((case.touched or case.src.nbytes) + case.dst.nbytes) // 2, np.uint8)
    if not queue:
        other, dst = np.ones_like(plain), case.dst
        timers = {
            "ttlgen": warm_timer(lambda: kernel(src=case.src, dst=dst, **case.more)),
            "copy": warm_timer(lambda: np.copyto(other, plain)),
        }
        timers["ttlgen"]()
        return timers, dst.copy()
    offset, memory = case.src.ctypes.data - case.memory.ctypes.data, to_device(queue, case.memory)
    src = Array(queue, case.src.shape, case.src.dtype, strides=case.src.strides, data=memory.data, offset=offset)
    dst, buffers = Array(queue, case.dst.shape, case.dst.dtype), [to_device(queue, plain).data for _ in range(2)]
    more = {name: to_device(queue, v) if isinstance(v, np.ndarray) else v for name, v in case.more.items()}
    timers = {
        "ttlgen": event_timer(lambda: kernel(src=src, dst=dst, **more).events[-1]),
        "copy": event_timer(lambda: cl.enqueue_copy(queue, *buffers)),
    }
    timers["ttlgen"]()
    return timers, dst.get()


def torch_timers(case: Case) -> dict[str, Timer]:
    import torch

    def timer(function: Any) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(1_000_000)  # so that the launches are queued before the clock starts
        start.record()
        function(torch, tensor)
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3

    torch.compiler.reset()
    tensor, compiled = torch.from_numpy(case.memory).cuda(), torch.compile(case.torch, dynamic=False)
    return {"torch": lambda: timer(case.torch), "torch.compile": lambda: timer(compiled)}


def measured(case: Case, kernel: Any, queue: Any, options: argparse.Namespace) -> list[str]:
    timers, result = own_timers(case, kernel, queue)
    for peer in case.peers.values():
        peer()
    is_near = result == case.dst if not case.tolerance else abs(result - case.dst.astype(np.float32)) <= case.tolerance
    # OpenCV's nearest misses some exact boundaries.
    assert is_near.mean() > 0.9 if "nearest" in case.title else is_near.all(), f"wrong result: {case.title}"
    if options.torch:
        timers |= torch_timers(case)
    elif not (queue and queue.device.type & cl.device_type.GPU):
        timers |= {name: warm_timer(peer) for name, peer in case.peers.items()}
    times = best_times(timers, options.rounds)
    own, plain = times.pop("ttlgen"), times.pop("copy")
    peer = min(times, key=times.__getitem__, default=None)
    beside = [f"{peer}, {times[peer] * 1e3:.3f}", f"{times[peer] / own:.2f}"] if peer else ["", ""]
    return [case.title, f"{own * 1e3:.3f}", f"{plain / own:.0%}", *beside]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="+", choices=("copy", "pad", "scale"))
    parser.add_argument("--target", choices=("c", "opencl"), default="c")
    parser.add_argument("--mebibytes", type=int, default=64, help="of a copy's or a pad's input")
    parser.add_argument("--batches", type=int, default=1, help="images for each scale")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--torch", action="store_true", help="time PyTorch on the GPU too")
    parser.add_argument("--only", default="", help="a pattern for the titles")
    options = parser.parse_args()
    queue = profiling_queue() if options.target == "opencl" else None
    threads = queue.device.max_compute_units if queue else int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count())
    cv2.setNumThreads(min(threads, os.cpu_count()))
    print(describe_device(queue) if queue else f"C, {threads} thread(s)", end="\n\n")
    moves, resizes = (ttlgen.load(SPECS / spec, options.target, queue=queue) for spec in ("moves.yaml", "scale.yaml"))
    makers = {"copy": copies(options.mebibytes), "pad": pads(options.mebibytes), "scale": scales(options.batches)}
    cases = (make() for operator in options.operators for make in makers[operator])
    print_table(
        ("Case", "ttlgen, ms", "Share of a copy", "Fastest peer, ms", "Speed-up"),
        (
            measured(case, (moves if case.kernel in moves else resizes)[case.kernel], queue, options)
            for case in cases
            if re.search(options.only, case.title)
        ),
    )


if __name__ == "__main__":
    main()
