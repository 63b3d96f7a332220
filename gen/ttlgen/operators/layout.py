"""What a kernel is told about the arrays of one call."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from ttlgen.spec.kernel import Parameter

Shape = tuple[int, ...]
Fields = tuple[int, ...] | None  # None where the kernel cannot take an array's strides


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
    fields: dict[str, Fields]
    shapes: dict[str, Shape]  # of the dense array that is allocated for each operand, or that it is copied to
    dense_fields: dict[str, Fields]  # of those arrays

    @property
    def is_usable(self) -> bool:
        return None not in self.fields.values()

    def with_packing(self, name: str, packing: int) -> "Layout":
        """For when a packed block stands in for this operand. Only its last field counts."""
        *others, _ = self.dense_fields[name] or ()
        packed = {name: (*[0] * len(others), packing)}
        return replace(self, fields=self.fields | packed, dense_fields=self.dense_fields | packed)

    def with_dense(self, names: Iterable[str]) -> "Layout":
        """For when dense arrays stand in for these operands. Read afresh, their axes could mean something else."""
        return replace(self, fields=self.fields | {name: self.dense_fields[name] for name in names})


class Binding(NamedTuple):
    """How a kernel takes one operand."""

    shape: Shape  # with all the batch axes
    element_size: int
    fields_of: Callable[[Placed], Fields]


def layout_of(
    sizes: Iterable[int], batch: Shape, bindings: Mapping[str, Binding], arrays: Mapping[str, Placed]
) -> Layout:
    fields, shapes, dense_fields = {}, {}, {}
    for name, (whole, element_size, fields_of) in bindings.items():
        array = arrays.get(name) or dense(whole, element_size)
        # An input is repeated only if no one stride would step through its batches.
        shapes[name] = whole if fields_of(dense(array.shape, element_size)) is None else array.shape
        fields[name], dense_fields[name] = fields_of(array), fields_of(dense(shapes[name], element_size))
    return Layout(tuple(sizes), math.prod(batch), fields, shapes, dense_fields)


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


def parameter_bindings(parameters: Iterable[Parameter]) -> dict[str, Binding]:
    return {
        each.name: Binding((each.size,), each.element.size, functools.partial(_parameter_fields, each))
        for each in parameters
        if each.size
    }


def _parameter_fields(parameter: Parameter, array: Placed) -> Fields:
    if math.prod(array.shape) != parameter.size:
        raise ValueError(f"'{parameter.name}' has shape {array.shape}; expected {parameter.size} elements")
    return () if parameter.size == 1 or _single_stride(*array) == parameter.element.size else None
