"""Times `op: conv` against XNNPACK, on the distinct layers of MobileNetV2 and ResNet-18. Every result is checked."""

import argparse
import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pyopencl.array import to_device

import peak
import scores
import timing
import ttlgen
from peers.litert_layers import Geometry, Quantisation, layer
from scores import Score

SPEC = Path(__file__).with_suffix(".yaml")

generator = np.random.default_rng(0)


class Layer(NamedTuple):
    size: int  # of src, along both axes
    channels: int
    filters: int
    window: int = 1
    stride: int = 1
    is_depthwise: bool = False

    @property
    def taps_inside(self) -> int:
        """Of all windows along one axis. The padding needs no multiplications."""
        starts = np.arange(0, self.size, self.stride)
        taps = starts[:, None] + np.arange(self.window) - max(starts[-1] + self.window - self.size, 0) // 2
        return np.count_nonzero((taps >= 0) & (taps < self.size))

    def __str__(self) -> str:
        kind = f"{'depthwise ' * self.is_depthwise}{self.window}x{self.window}{' by 2' * (self.stride > 1)}"
        return f"{kind}, {self.size}x{self.size}x{self.channels}" + f" to {self.filters}" * (not self.is_depthwise)


class Case(NamedTuple):
    network: str
    layer: Layer
    type: str

    def __str__(self) -> str:
        return f"{self.network} on {self.type}, {self.layer}"


def mobilenet() -> Iterator[Layer]:
    yield from (Layer(224, 3, 32, 3, 2), Layer(112, 32, 32, 3, is_depthwise=True), Layer(112, 32, 16))
    size, channels = 112, 16
    for filters, count, first_stride in (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1):
        for stride in first_stride, *[1] * (count - 1):
            wide = 6 * channels
            yield from (Layer(size, channels, wide), Layer(size, wide, wide, 3, stride, is_depthwise=True))
            size, channels = size // stride, filters
            yield Layer(size, wide, filters)
    yield Layer(size, channels, 1280)


def resnet() -> Iterator[Layer]:
    yield from (Layer(224, 3, 64, 7, 2), Layer(56, 64, 64, 3))
    for size, channels in (56, 64), (28, 128), (14, 256):
        yield from (Layer(size, channels, 2 * channels, window, 2) for window in (3, 1))
        yield Layer(size // 2, 2 * channels, 2 * channels, 3)


CASES = [
    Case(network, each, kind)
    for kind in ("float", "char")
    for network, layers in (("MobileNetV2", mobilenet()), ("ResNet-18", resnet()))
    for each in dict.fromkeys(layers)
]


def random(shape: tuple[int, ...], dtype: str, limit: float) -> Any:
    """It starts on a cache line, as the peer's tensors do."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 63, np.uint8)
    array = np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)
    array[...] = generator.uniform(-limit, limit, shape)
    return array


@functools.cache
def kernels(target: str, queue: Any) -> Any:
    return ttlgen.load(SPEC, target, queue=queue)


def score(options: argparse.Namespace, case: Case) -> Score:
    (size, channels, filters, window, stride, is_depthwise), is_float = case.layer, case.type == "float"
    queue, threads = scores.queue_and_threads(options)
    kernel = kernels(options.target, queue)[f"{case.type}_{window}_{stride}_{'depthwise' if is_depthwise else 1}"]
    dtype, depth = "float32" if is_float else "int8", 1 if is_depthwise else channels
    spread = (window * window * depth) ** -0.5  # so that few results are clamped from above
    src = random((1, size, size, channels), dtype, 2 if is_float else 128)
    weights = random((filters, window, window, depth), dtype, 2 * spread if is_float else 128)
    bias = random((filters,), "float32", 1) if is_float else random((filters,), "int32", 9999)
    dst = random((1, size // stride, size // stride, filters), dtype, 0)
    scales = np.float32(generator.uniform(0.5, 1, filters) * spread / 128)
    quantisation = None if is_float else Quantisation(scales, src_zero=-5, dst_zero=3)

    given = {"src": src, "bias": bias, "dst": dst} | (quantisation.arguments(filters) if quantisation else {})
    given = {name: to_device(queue, value) if queue and np.ndim(value) else value for name, value in given.items()}
    given["weights"] = kernel.pack(weights=weights)
    run, result = layer(Geometry((stride, stride), is_depthwise), (src, weights, bias, dst), quantisation, threads)
    run()
    ours = kernel(**given).get() if queue else kernel(**given)
    np.testing.assert_allclose(ours.astype(float), result(), atol=1e-3 if is_float else 1)  # XNNPACK rounds just once

    timers = {"ttlgen": timing.timer_on(queue, functools.partial(kernel, **given))}
    timers |= {} if scores.on_gpu(queue) else {"XNNPACK": timing.back_to_back(run)}
    if not is_float and scores.on_gpu(queue):  # the peak is known only for floats
        times = timing.race(timers)
        return Score("conv", str(case), times.pop("ttlgen"), None, times)
    moved = src.nbytes // stride**2 if window == 1 else src.nbytes
    times = timing.race(
        timers | {"copy": timing.copy_timer((moved + weights.nbytes + dst.nbytes) // 2, queue, threads)}
    )
    seconds, copy = times.pop("ttlgen"), times.pop("copy")
    most_operations = peak.of_gpu(queue) if scores.on_gpu(queue) else peak.of_cores(threads)
    most_operations *= 1 if is_float else peak.bytes_in_lane()
    limit = max(copy, 2 * filters * depth * case.layer.taps_inside**2 / most_operations)
    return Score("conv", str(case), seconds, limit / seconds, times)


if __name__ == "__main__":
    options = scores.parser(__doc__).parse_args()
    chosen = [case for case in CASES if scores.is_chosen(options, "conv", str(case))]
    scores.report(scores.each(score, chosen, options), options)
