"""Checks and times a pad."""

from collections.abc import Iterator

import numpy as np

from ttlgen.measure import values
from ttlgen.measure.extents import Extents, Size
from ttlgen.measure.resized import as_given, guarded, resized_extents, taken
from ttlgen.measure.trial import Expected, Trial
from ttlgen.operators.move.pad import PadDesign

# The source's size, the margins before it and after it, and the gap after each row; as (z, y, x).
_PADS = (
    ((1, 1, 1), (0, 0, 0), (0, 0, 0), 0),
    ((2, 2, 3), (3, 5, 8), (4, 7, 9), 1),
    ((3, 20, 224), (1, 1, 1), (1, 1, 1), 0),
    ((2, 9, 1100), (0, 3, 70), (1, 0, 37), 3),
    ((3, 11, 300), (-1, -2, -5), (2, -3, 4), 2),
)


def extents(design: PadDesign, size: Size) -> Extents:
    """It adds one element on every side."""
    return resized_extents(design, size, lambda length: max(length - 2, 1))


def trials(design: PadDesign, seed: int = 0) -> Iterator[Trial]:
    generator, element, rank = np.random.default_rng(seed), design.element, len(design.margins)
    for size, before, after, gap in _PADS:
        shape = 11 if size[2] < 10 else 2, *size[-rank:], design.src.channels or 1  # batches share out short rows
        source = result = values.random(generator, shape, element, extreme=True)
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
