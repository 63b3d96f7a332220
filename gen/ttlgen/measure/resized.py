"""What checking and timing a pad and a scale have in common."""

from collections.abc import Callable

import numpy as np

from ttlgen.measure import values
from ttlgen.measure.extents import Extents, Size, shape_of, shapes_of
from ttlgen.measure.reference import bordered
from ttlgen.measure.trial import Guarded
from ttlgen.measure.values import Array
from ttlgen.operators.move.resized import Resized
from ttlgen.spec.kernel import Border, Tensor


def resized_extents(design: Resized, size: Size, source_size: Callable[[int], int]) -> Extents:
    sizes = size.along(design.signature.axes)
    shapes = shapes_of([design.dst], design.program.kernel.parameters, sizes)
    shapes["src"] = shape_of(design.src, {axis: source_size(length) for axis, length in sizes.items()})
    return Extents(tuple(sizes.values()), shapes)


def taken(array: Array, positions: Array, axis: int, border: Border, fill: float) -> Array:
    """The elements at these positions along an axis, which may lie in the border."""
    size = array.shape[axis]
    indices = bordered(positions, size, border)
    if border.mode == "constant":
        array, indices = np.insert(array, size, fill, axis), np.where(indices == positions, indices, size)
    result: Array = array.take(indices, axis)
    return result


def as_given(array: Array, tensor: Tensor) -> Array:
    """From batches first and channels last, to the axes that the kernel takes."""
    return np.moveaxis(array, -1, 1) if tensor.planar else array if tensor.channels else array[..., 0]


def guarded(generator: np.random.Generator, array: Array, tensor: Tensor, gap: int) -> Guarded:
    content = values.stored(as_given(array, tensor), tensor.element)
    is_interleaved = bool(tensor.channels) and not tensor.planar
    return Guarded(generator, content, (*(gap,) * (content.ndim - 1), 0 if is_interleaved else gap), gap)
