"""The trials of a copy and of a pad."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ttlgen.kernels.move.copy import CopyDesign
from ttlgen.kernels.move.pad import PadDesign
from ttlgen.measure import values
from ttlgen.measure.trial import Expected, Guarded, Trial
from ttlgen.measure.values import Array
from ttlgen.spec.kernel import Border, Tensor

# The source as it lies, the order in which its axes are read, their steps, and the gap after each row.
_COPIES: tuple[tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...], int], ...] = (
    ((1,), (0,), (1,), 0),
    ((3, 0), (0, 1), (1, 1), 0),
    ((70001,), (0,), (1,), 0),
    ((3, 9, 277), (0, 1, 2), (1, -1, 1), 3),
    ((9, 277), (0, 1), (2, -1), 1),
    ((9, 277), (0, 1), (-1, 2), 0),
    ((256, 384), (1, 0), (1, 1), 0),
    ((2, 531, 301), (0, 2, 1), (1, -1, 1), 1),
    ((2, 71, 83, 3), (0, 3, 1, 2), (1, 1, 1, 1), 0),
    ((2, 4, 71, 83), (0, 2, 3, 1), (1, 1, 1, 1), 0),
    ((67, 45, 3), (1, 0, 2), (1, -1, 1), 0),
    ((3, 4, 5, 2, 7, 6), (4, 0, 5, 2, 1, 3), (1, -1, 2, 1, 1, -1), 2),
)
# The source's size, the margins before it and after it, and the gap after each row; as (z, y, x).
_PADS = (
    ((1, 1, 1), (0, 0, 0), (0, 0, 0), 0),
    ((2, 2, 3), (3, 5, 8), (4, 7, 9), 1),
    ((3, 20, 224), (1, 1, 1), (1, 1, 1), 0),
    ((2, 9, 1100), (0, 3, 70), (1, 0, 37), 3),
    ((3, 11, 300), (-1, -2, -5), (2, -3, 4), 2),
)


def copy_trials(design: CopyDesign, seed: int = 0) -> Iterator[Trial]:
    generator, element = np.random.default_rng(seed), design.element
    for index, (shape, order, steps, gap) in enumerate(_COPIES):
        content = values.stored(values.random(generator, shape, element, extreme=True), element)
        src = Guarded(generator, content, (gap,) * len(shape), index % 3)
        view = src.view(src.memory).transpose(order)[tuple(slice(None, None, step) for step in steps)]
        src.shape, src.strides, src.offset = view.shape, view.strides, view.ctypes.data - src.memory.ctypes.data
        dst = Guarded(generator, np.zeros_like(view), (gap,) * len(shape), index % 2)
        expected = Expected.around(element, [values.loaded(view, element)])
        yield Trial(
            f"from {shape} in the order {order}, steps {steps}", {"src": src, "dst": dst}, {}, {"dst": expected}
        )


def pad_trials(design: PadDesign, seed: int = 0) -> Iterator[Trial]:
    generator, element, rank = np.random.default_rng(seed), design.element, len(design.margins)
    for size, before, after, gap in _PADS:
        source = result = values.random(generator, (2, *size[-rank:], design.src.channels or 1), element, extreme=True)
        for axis in range(-rank, 0):
            positions = np.arange(-before[axis], size[axis] + after[axis])
            result = taken(result, positions, axis - 1, design.border, design.fill)
        arrays = {
            "src": guarded(generator, source, design.src, gap),
            "dst": guarded(generator, np.zeros_like(result), design.dst, gap),
        }
        margins = dict(zip(design.margins, reversed(before), strict=False))
        expected = Expected.around(element, [as_given(result, design.dst)])
        yield Trial(f"at {size[-rank:]} with {margins}", arrays, margins, {"dst": expected})


def taken(array: Array, positions: Array, axis: int, border: Border, fill: float) -> Array:
    """The elements at these positions along an axis, which may lie in the border."""
    size, margin = array.shape[axis], int(np.abs(positions).max(initial=0))
    if border.mode == "constant":
        array, indices = np.insert(array, size, fill, axis), np.pad(np.arange(size), margin, constant_values=size)
    else:
        mode: Any = {"clamp": "edge", "mirror": "reflect", "wrap": "wrap"}[border.mode]
        indices = np.pad(np.arange(size), margin, mode)
    result: Array = array.take(indices[positions + margin], axis)
    return result


def as_given(array: Array, tensor: Tensor) -> Array:
    """From batches first and channels last, to the axes that the kernel takes."""
    return np.moveaxis(array, -1, 1) if tensor.planar else array if tensor.channels else array[..., 0]


def guarded(generator: np.random.Generator, array: Array, tensor: Tensor, gap: int) -> Guarded:
    content = values.stored(as_given(array, tensor), tensor.element)
    is_interleaved = bool(tensor.channels) and not tensor.planar
    return Guarded(generator, content, (*(gap,) * (content.ndim - 1), 0 if is_interleaved else gap), gap)
