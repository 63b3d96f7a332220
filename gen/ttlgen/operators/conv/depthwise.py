"""How a depthwise layer is cut into register tiles and blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ttlgen.errors import Error
from ttlgen.operators import scratch
from ttlgen.operators.conv.layer import Axis, Layer
from ttlgen.sizes import CACHE_LINE, rounded_up
from ttlgen.spec.schema import Choices

OPTIONS: Mapping[str, Sequence[object]] = {"columns": (4, 6, 12, 2)}
_MAX_PIXELS = 16  # of a tile
_MAX_UNROLLED_TAPS, _MAX_UNROLLED_COLUMNS = 7, 32  # along x
_WEIGHTS_BYTES, _SUMS_BYTES = 24 << 10, 16 << 10


@dataclass(frozen=True)
class Tile:
    """The sums of neighbouring pixels of one row, each in a vector of filters."""

    pixels: int
    axis: Axis

    @property
    def columns(self) -> dict[int, list[tuple[int, int]]] | None:
        """For each column of src, the pixels and taps that it serves. None if those are too many to unroll."""
        found: dict[int, list[tuple[int, int]]] = {}
        for pixel in range(self.pixels) if self.axis.window <= _MAX_UNROLLED_TAPS else ():
            for tap in range(self.axis.window):
                found.setdefault(pixel * self.axis.stride + tap * self.axis.dilation, []).append((pixel, tap))
        return dict(sorted(found.items())) if 0 < len(found) <= _MAX_UNROLLED_COLUMNS else None


@dataclass(frozen=True)
class Blocks:
    """Sizes count lanes."""

    tile: Tile
    filters: int  # of a block
    sums: int
    taps: int
    lane_bytes: int

    @property
    def bytes(self) -> int:
        return (self.filters * self.taps + self.sums) * self.lane_bytes

    @property
    def heap_bytes(self) -> int:
        return self.bytes + CACHE_LINE if self.bytes > scratch.STACK_BYTES else 0


def tile(layer: Layer, choices: Choices, usual: int) -> Tile:
    if (choices.columns or 0) > _MAX_PIXELS:
        raise Error(layer.written.at("schedule"), f"a depthwise tile may have at most {_MAX_PIXELS} columns")
    width = layer.x.outputs(layer.fixed["width"]) if "width" in layer.fixed else usual
    return Tile(choices.columns or min(usual, width), layer.x)


def blocks(layer: Layer, choices: Choices) -> Blocks:
    """A block's weights and sums stay in the first-level cache."""
    lane_bytes = layer.product.accumulator.size
    line = CACHE_LINE // lane_bytes
    lines = min(max(_WEIGHTS_BYTES // CACHE_LINE // layer.taps, 1), _SUMS_BYTES // CACHE_LINE // _MAX_PIXELS)
    filters = min(lines * line, rounded_up(layer.fixed.get("filters", lines * line), line))
    sums = min(_SUMS_BYTES // lane_bytes, 4 * _MAX_PIXELS * filters)
    return Blocks(tile(layer, choices, 8), filters, sums, layer.taps, lane_bytes)
