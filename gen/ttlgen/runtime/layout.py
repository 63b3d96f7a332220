"""What a kernel is told about the arrays of one call."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ttlgen.kernels.families import Design
from ttlgen.spec.kernel import Parameter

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

    @property
    def is_usable(self) -> bool:
        return None not in self.fields.values()


Binder = Callable[[Mapping[str, Placed]], Layout]
"""Takes the arrays that were given, and raises ValueError if their shapes do not go together."""


def binder_for(design: Design) -> Binder:
    from ttlgen.kernels.compute.design import ComputeDesign
    from ttlgen.kernels.gemm.design import GemmDesign
    from ttlgen.kernels.move.copy import CopyDesign
    from ttlgen.kernels.move.resized import Resized
    from ttlgen.runtime.compute import ComputeBinder
    from ttlgen.runtime.gemm import GemmBinder
    from ttlgen.runtime.move import CopyBinder, ResizedBinder

    if isinstance(design, GemmDesign):
        return GemmBinder(design)
    if isinstance(design, CopyDesign):
        return CopyBinder(design)
    if isinstance(design, Resized):
        return ResizedBinder(design)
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


def batch_shape(leading: Mapping[str, Shape], outputs: Iterable[str]) -> Shape:
    """What the arrays' leading axes broadcast to. Outputs must have all of it."""
    batch: Shape = ()
    for name, shape in leading.items():
        try:
            batch = np.broadcast_shapes(batch, shape)
        except ValueError:
            raise ValueError(f"'{name}' has the batch axes {shape}, but the others have {batch}") from None
    for name in outputs:
        if leading.get(name, batch) != batch:
            raise ValueError(f"'{name}' has the batch axes {leading[name]}, but the inputs have {batch}")
    return batch


def parameter_fields(parameter: Parameter, array: Placed) -> tuple[()] | None:
    if math.prod(array.shape) != parameter.size:
        raise ValueError(f"'{parameter.name}' has shape {array.shape}; expected {parameter.size} elements")
    return () if parameter.size == 1 or single_stride(*array) == parameter.element.size else None
