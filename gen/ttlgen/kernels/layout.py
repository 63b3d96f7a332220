"""What a kernel is told about the arrays of one call."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ttlgen.spec.kernel import Parameter

Shape = tuple[int, ...]


class Placed(NamedTuple):
    shape: Shape
    strides: Shape  # in bytes

    @property
    def steps(self) -> list[int]:
        """The strides, with 0 for those that are never taken."""
        return [stride if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)]

    def batch_stride(self, batch: Shape, own_axes: int) -> int | None:
        """The one stride from each batch to the next, if there is one."""
        leading = self.steps[: len(self.shape) - own_axes]
        return _single_stride(batch, (*[0] * (len(batch) - len(leading)), *leading))


@dataclass(frozen=True)
class Layout:
    sizes: tuple[int, ...]  # as the interface lists them
    batches: int
    shapes: dict[str, Shape]  # of every operand, as it would be allocated
    fields: dict[str, tuple[int, ...] | None]  # None where the kernel cannot take the array's strides

    @property
    def is_usable(self) -> bool:
        return None not in self.fields.values()


def dense(shape: Shape, element_size: int) -> Placed:
    strides = [element_size]
    for size in reversed(shape[1:]):
        strides.insert(0, strides[0] * size)
    return Placed(shape, tuple(strides[: len(shape)]))


def _single_stride(shape: Shape, strides: Shape) -> int | None:
    """The stride that walks several axes as one, if there is one."""
    axes = [(size, stride) for size, stride in zip(shape, strides, strict=True) if size != 1]
    if any(outer != size * inner for (_, outer), (size, inner) in itertools.pairwise(axes)):
        return None
    return axes[-1][1] if axes else 0


def batch_shape(leading: Mapping[str, Shape], outputs: Iterable[str]) -> Shape:
    """What the arrays' leading axes broadcast to. Outputs must have all of it."""
    batch: Shape = ()
    for name, shape in leading.items():
        pairs = list(itertools.zip_longest(reversed(batch), reversed(shape), fillvalue=1))
        if any(one != other and 1 not in (one, other) for one, other in pairs):
            raise ValueError(f"'{name}' has the batch axes {shape}, but the others have {batch}")
        batch = tuple(other if one == 1 else one for one, other in reversed(pairs))
    for name in outputs:
        if leading.get(name, batch) != batch:
            raise ValueError(f"'{name}' has the batch axes {leading[name]}, but the inputs have {batch}")
    return batch


def parameter_fields(parameter: Parameter, array: Placed) -> tuple[()] | None:
    if math.prod(array.shape) != parameter.size:
        raise ValueError(f"'{parameter.name}' has shape {array.shape}; expected {parameter.size} elements")
    return () if parameter.size == 1 or _single_stride(*array) == parameter.element.size else None
