"""How large a kernel's arrays are when it is timed at a given size."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ttlgen.operators.layout import Shape
from ttlgen.spec.kernel import AXES, Parameter, Tensor

_DEPTH = 16


class Size(NamedTuple):
    """Of the output, as the user gives it."""

    width: int
    height: int = 1
    depth: int | None = None

    def rotated(self) -> tuple[int, int, int]:
        """For a kernel with `channels: any`, whose third size is that of the channels."""
        return self.depth or _DEPTH, self.width, self.height

    def along(self, axes: str) -> dict[str, int]:
        return dict(zip(axes, (self.width, self.height, self.depth or _DEPTH), strict=False))


class Extents(NamedTuple):
    size: tuple[int, ...]  # as it is run, which a fixed shape overrides
    shapes: dict[str, Shape]
    operations: int = 0  # multiplications and additions, where they are the measure of speed
    has_sums: bool = False  # whether two schedules may add floats in different orders
    transposed: str | None = None  # an array that is stored with its axes reversed
    packed: str | None = None  # one that a kernel packs before it is timed


def shapes_of(tensors: Iterable[Tensor], parameters: Iterable[Parameter], sizes: Mapping[str, int]) -> dict[str, Shape]:
    """For an output of these sizes."""
    shapes: dict[str, Shape] = {parameter.name: (parameter.size,) for parameter in parameters if parameter.size}
    for tensor in tensors:
        steps = dict(zip(AXES, tensor.step, strict=True))
        shapes[tensor.name] = shape_of(tensor, {axis: math.ceil(size * steps[axis]) for axis, size in sizes.items()})
    return shapes


def shape_of(tensor: Tensor, sizes: Mapping[str, int]) -> Shape:
    spatial = tuple(tensor.size or sizes[axis] for axis in reversed(AXES) if axis in sizes and tensor.has(axis))
    channels = (tensor.channels,) if tensor.channels else ()
    return (*channels, *spatial) if tensor.planar else (*spatial, *channels)
