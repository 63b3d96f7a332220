"""How a depthwise layer is cut into register tiles and blocks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ttlgen import ir
from ttlgen.errors import Error
from ttlgen.operators import scratch
from ttlgen.operators.conv.layer import Axis, Layer
from ttlgen.operators.gemm.cpu import for_this_set
from ttlgen.sizes import CACHE_LINE, rounded_up
from ttlgen.spec.schema import Choices
from ttlgen.targets.instruction_sets import INSTRUCTION_SETS

TILE_OPTIONS: Mapping[str, Sequence[object]] = {"columns": (4, 6, 12, 2)}
SLIDE_OPTIONS: Mapping[str, Sequence[object]] = {"rows": (1, 2, 3), "strip": (16, 56, 32)}
_MAX_SLIDING, _MAX_ROWS, _MAX_STRIP = 7, 4, 128  # taps along each axis; rows together; columns of a block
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
class Slide:
    """A window that slides along some rows at once, and across a strip of columns."""

    heights: tuple[int, ...]  # for each of INSTRUCTION_SETS, as are the strips
    strips: tuple[int, ...]

    @property
    def rows(self) -> ir.Value:
        return for_this_set(self.heights)

    @property
    def strip(self) -> ir.Value:
        return for_this_set(self.strips)

    @property
    def pixels(self) -> int:
        """Of a block, at most."""
        return max(self.heights) * max(self.strips)


@dataclass(frozen=True)
class Blocks:
    """Sizes count lanes."""

    tile: Tile | None
    slide: Slide | None
    filters: int  # of a block
    sums: int
    taps: int
    lane_bytes: int

    @property
    def columns(self) -> int:
        """Of the widest vector."""
        return CACHE_LINE // self.lane_bytes

    @property
    def bytes(self) -> int:
        return (self.filters * self.taps + self.sums) * self.lane_bytes

    @property
    def heap_bytes(self) -> int:
        return self.bytes + CACHE_LINE if self.bytes > scratch.STACK_BYTES else 0

    def narrowed(self, filters: int) -> "Blocks":
        """For so many filters, in whole vectors, with few sums."""
        if self.slide is None:
            return replace(self, filters=filters, sums=filters * (self.tile.pixels if self.tile else 1))
        slide = replace(self.slide, strips=tuple(min(each, 8 * filters // self.columns) for each in self.slide.strips))
        return replace(self, slide=slide, filters=filters, sums=slide.pixels * self.columns)


def tile(layer: Layer, choices: Choices, usual: int) -> Tile:
    if (choices.columns or 0) > _MAX_PIXELS:
        raise Error(layer.written.at("schedule"), f"a depthwise tile may have at most {_MAX_PIXELS} columns")
    width = layer.x.outputs(layer.fixed["width"]) if "width" in layer.fixed else usual
    return Tile(choices.columns or min(usual, width), layer.x)


def slides(layer: Layer) -> bool:
    """On a CPU."""
    return all(axis.window <= _MAX_SLIDING and 1 in (axis.stride, axis.dilation) for axis in (layer.x, layer.y))


def _slide(layer: Layer, choices: Choices) -> Slide:
    """Two rows share lines of src, if there are registers for their sums and a few more."""
    if (choices.rows or 0) > _MAX_ROWS:
        raise Error(layer.written.at("schedule"), f"a depthwise window may slide along at most {_MAX_ROWS} rows")
    pending, shares = math.ceil(layer.x.window / layer.x.stride), layer.y.stride < layer.y.window
    heights = (choices.rows or 1 + (each.registers >= 2 * pending + 6) if shares else 1 for each in INSTRUCTION_SETS)
    # Where a vector takes only part of each cache line, a block's lines must stay in the cache for the next vector.
    short = max(_MAX_STRIP // (layer.x.stride * layer.y.stride), 16)
    widening = layer.product.accumulator.size // layer.product.element.size
    strips = (
        choices.strip or (short if each.bytes < widening * CACHE_LINE else _MAX_STRIP) for each in INSTRUCTION_SETS
    )
    return Slide(tuple(heights), tuple(min(each, _MAX_STRIP) for each in strips))


def blocks(layer: Layer, choices: Choices) -> Blocks:
    """A block's weights and sums stay in the first-level cache."""
    lane_bytes = layer.product.accumulator.size
    line = CACHE_LINE // lane_bytes
    lines = min(max(_WEIGHTS_BYTES // CACHE_LINE // layer.taps, 1), _SUMS_BYTES // CACHE_LINE // _MAX_PIXELS)
    filters = min(lines * line, rounded_up(layer.fixed.get("filters", lines * line), line))
    sums = min(_SUMS_BYTES // lane_bytes, 4 * _MAX_PIXELS * filters)
    if slides(layer):
        slide = _slide(layer, choices)
        return Blocks(None, slide, filters, slide.pixels * line, layer.taps, lane_bytes)
    return Blocks(tile(layer, choices, 8), None, filters, sums, layer.taps, lane_bytes)
