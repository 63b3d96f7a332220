"""The arguments with which a kernel is timed at a given size."""

import math
from typing import NamedTuple

import numpy as np

from ttlgen.errors import Error
from ttlgen.measure import values
from ttlgen.measure.extents import Extents, Size
from ttlgen.measure.operators import operator_of
from ttlgen.measure.values import Array
from ttlgen.operators.families import Design

_PATTERN = 65521  # random elements, which are then repeated
MAX_ELEMENTS = 1 << 32  # of one array


class Workload(NamedTuple):
    extents: Extents
    arrays: dict[str, Array]
    scalars: dict[str, int]

    @property
    def bytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())


def checked_extents(design: Design, size: tuple[int, ...] = (1,)) -> Extents:
    extents = operator_of(design).extents(design, Size(*size))
    for name, shape in extents.shapes.items():
        if (count := math.prod(shape)) > MAX_ELEMENTS:
            most = f"to be checked or timed, it may have at most {MAX_ELEMENTS}"
            raise Error(design.interface.origin, f"'{name}' would have {count} elements; {most}")
    return extents


def workload(design: Design, size: tuple[int, ...]) -> Workload:
    """Scalars are 1, but for one that would make an output's old values count."""
    extents, generator, interface = checked_extents(design, size), np.random.default_rng(0), design.interface
    arrays = {}
    for operand in interface.operands:
        pattern = values.random(generator, (_PATTERN,), operand.element, extreme=False)
        array = np.resize(values.stored(pattern, operand.element), extents.shapes[operand.name])
        arrays[str(operand.name)] = np.asfortranarray(array) if operand.name == extents.transposed else array
    zeros = {operand.is_read_if for operand in interface.operands}
    return Workload(extents, arrays, {str(scalar.name): int(scalar.name not in zeros) for scalar in interface.scalars})
