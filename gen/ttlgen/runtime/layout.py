"""What a kernel is told about the arrays of one call."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ttlgen.kernels.families import Design

Shape = tuple[int, ...]


class Placed(NamedTuple):
    shape: Shape
    strides: Shape  # in bytes


@dataclass(frozen=True)
class Layout:
    sizes: tuple[int, ...]  # as the interface lists them
    batches: int
    shapes: dict[str, Shape]  # of every operand, as it would be allocated
    fields: dict[str, tuple[int, ...] | None]  # None where the kernel cannot take the array's strides


Binder = Callable[[Mapping[str, Placed]], Layout]
"""Takes the arrays that were given, and raises ValueError if their shapes do not go together."""


def binder_for(design: Design) -> Binder:
    from ttlgen.kernels.compute.design import ComputeDesign
    from ttlgen.runtime.compute import ComputeBinder

    assert isinstance(design, ComputeDesign)
    return ComputeBinder(design)


def dense(shape: Shape, element_size: int) -> Placed:
    strides = [element_size]
    for size in reversed(shape[1:]):
        strides.insert(0, strides[0] * size)
    return Placed(shape, tuple(strides[: len(shape)]))


def single_stride(shape: Shape, strides: Shape) -> int | None:
    """The stride that walks several axes as one, if there is one."""
    axes = [(size, stride) for size, stride in zip(shape, strides, strict=True) if size != 1]
    if any(outer != size * inner for (_, outer), (size, inner) in zip(axes, axes[1:], strict=False)):  # noqa: RUF007
        return None
    return axes[-1][1] if axes else 0
