"""How a GPU's work-groups share a scale."""

from typing import NamedTuple

from ttlgen.operators.move import units
from ttlgen.spec import schema

POINT_BATCHES = 16  # that share the cost of finding a position
_ROWS, _GROUP = 16, 128
_MAX_SAMPLES = 16  # of one row, in a work-item's registers


class Tile(NamedTuple):
    """Each warp has a band of it."""

    columns: int  # for each work-item
    rows: int  # of a band, at most
    bands: int

    @property
    def width(self) -> int:
        return self.columns * units.WARP

    @property
    def height(self) -> int:
        return self.rows * self.bands


def tile(choices: schema.Choices, samples: int, has_epilogue: bool) -> Tile:
    """`samples` are those of one column."""
    columns = choices.columns or (1 if samples > 4 else 2 if samples > 1 else 4 if has_epilogue else 8)
    columns = min(columns, max(_MAX_SAMPLES // samples, 1))
    return Tile(columns, min(choices.rows or _ROWS, 2 * _ROWS), units.group(choices, _GROUP) // units.WARP)
