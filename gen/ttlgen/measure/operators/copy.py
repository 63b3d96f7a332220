"""Checks and times a copy."""

from collections.abc import Iterator

import numpy as np

from ttlgen.measure import values
from ttlgen.measure.extents import Extents, Size
from ttlgen.measure.trial import Expected, Guarded, Trial
from ttlgen.operators.move.copy import CopyDesign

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
    ((301, 7), (1, 0), (1, 1), 0),
    ((7, 301), (1, 0), (1, 1), 0),
    ((301, 20), (0, 1), (1, 2), 0),
    ((20, 12, 40), (1, 0, 2), (1, 1, 1), 0),
    ((83, 41, 3), (1, 0, 2), (-1, 1, 1), 0),
    ((67, 45, 3), (1, 0, 2), (1, -1, 1), 0),
    ((3, 4, 5, 2, 7, 6), (4, 0, 5, 2, 1, 3), (1, -1, 2, 1, 1, -1), 2),
)


def extents(design: CopyDesign, size: Size) -> Extents:
    """A transposition, since a plain copy has no schedule."""
    sizes = tuple(filter(None, size))
    return Extents(sizes, dict.fromkeys(("src", "dst"), sizes[::-1]), transposed="src")


def trials(design: CopyDesign, seed: int = 0) -> Iterator[Trial]:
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
