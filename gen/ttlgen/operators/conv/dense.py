"""How a CPU cuts a layer that is not depthwise into blocks that fit its caches."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ttlgen import ir
from ttlgen.errors import Error
from ttlgen.operators import scratch
from ttlgen.operators.conv.layer import Layer
from ttlgen.operators.gemm import cpu
from ttlgen.operators.gemm.tile import Tile
from ttlgen.sizes import CACHE_LINE, rounded_up
from ttlgen.spec.schema import Choices
from ttlgen.targets.instruction_sets import INSTRUCTION_SETS

OPTIONS: Mapping[str, Sequence[object]] = {
    "depth": (96, 256, 512),
    "strip": (48, 120, 256),
    "vectors": (2, 3),
    "rows": (4, 5, 8),
}
MAX_JOINED = 128  # inputs in a row of the window, if that is to be one run
_MAX_JOINED_ROWS = 32
_NARROW_ROWS = 8  # of a narrow tile. With one vector, that is the fewest sums that keep two multipliers busy.
_MAX_BYTES = 1 << 20  # of OpenCL's local memory


@dataclass(frozen=True)
class Blocks:
    """Sizes count lanes."""

    tiles: tuple[Tile, ...]  # for each of INSTRUCTION_SETS
    pixels: int  # of a block
    depth: int  # the steps of one pass
    patch: int  # for a copy of what a block reads
    taps: int
    lane_bytes: int
    marks_padding: bool
    filter_bytes: int  # of the epilogue's inputs, for one filter

    @property
    def max_vectors(self) -> int:
        return max(tile.vectors for tile in self.tiles)

    @property
    def tile_rows(self) -> ir.Value:
        return cpu.for_this_set([tile.rows for tile in self.tiles])

    @property
    def tile_vectors(self) -> ir.Value:
        return cpu.for_this_set([tile.vectors for tile in self.tiles])

    @property
    def narrow_rows(self) -> int:
        """Of the tallest tile, which is a narrow one."""
        return max(_NARROW_ROWS, *(tile.rows for tile in self.tiles))

    @property
    def strip(self) -> int:
        """The pixels whose sums are finished together."""
        return rounded_up(24, math.lcm(self.narrow_rows, *(tile.rows for tile in self.tiles)))

    @property
    def columns(self) -> int:
        """Of the widest tile."""
        pairs = zip(INSTRUCTION_SETS, self.tiles, strict=True)
        return max(tile.vectors * each.bytes // self.lane_bytes for each, tile in pairs)

    @property
    def runs(self) -> int:
        """The most in one pass."""
        return min(self.taps, self.depth)

    @property
    def bytes(self) -> int:
        """At most."""
        rows = self.pixels + self.narrow_rows
        lanes = (self.depth + rows + 1) * self.columns + self.patch + self.pixels
        lanes += (self.depth + rows + 16) * self.marks_padding
        tables = 8 * (2 * rows + self.runs) + self.filter_bytes * self.columns
        return rounded_up(lanes * self.lane_bytes + tables + 4 * CACHE_LINE, CACHE_LINE)

    @property
    def heap_bytes(self) -> int:
        return self.bytes + CACHE_LINE if self.bytes > scratch.STACK_BYTES else 0


def may_join(layer: Layer) -> bool:
    """Whether a row of the window is adjacent in src, so that with few channels its taps can be one run."""
    is_short = layer.x.window * layer.fixed.get("channels", 1) <= MAX_JOINED and layer.y.window <= _MAX_JOINED_ROWS
    return layer.groups == 1 and layer.x.window > 1 and layer.x.dilation == 1 and is_short


def marks_padding(layer: Layer) -> bool:
    """Whether windows may be read in place where they need padding. That takes a bit of a word for each tap."""
    is_in_place = layer.product.element.size == 1 or layer.product.element is layer.product.accumulator
    return bool(layer.groups) and is_in_place and layer.x.padding + layer.y.padding > 0 and layer.taps <= 32


def sum_rows(layer: Layer) -> int:
    """Packed bytes are followed by their sums: for the whole filter, and for each tap if a tile may skip some."""
    return 1 + layer.taps * (layer.product.element.size == 1 and marks_padding(layer))


def blocks(layer: Layer, choices: Choices) -> Blocks:
    """A pass's weights, and the patch, stay in the second-level cache."""
    fixed, lane_bytes = layer.fixed, layer.product.accumulator.size
    pixels, depth, patch = choices.strip or 512, choices.depth or 1024, (256 << 10) // lane_bytes
    if "channels" in fixed:
        depth = min(depth, layer.taps * fixed["channels"] // (layer.groups or 1))
    if "width" in fixed and "height" in fixed:
        pixels = min(pixels, layer.x.outputs(fixed["width"]) * layer.y.outputs(fixed["height"]))
        if "channels" in fixed:
            patch = min(
                patch, (fixed["width"] + layer.x.padding) * (fixed["height"] + layer.y.padding) * fixed["channels"]
            )
    tiles = cpu.register_tiles(layer.product, choices)
    filter_bytes = sum(tensor.element.size for tensor in layer.product.extras if tensor.only_axes == "x")
    patch = max(patch, _min_patch(layer))
    found = Blocks(tiles, pixels, depth, patch, layer.taps, lane_bytes, marks_padding(layer), filter_bytes)
    if found.bytes > _MAX_BYTES:
        raise Error(
            layer.written.at("schedule"), f"these blocks take {found.bytes} bytes, and the most is {_MAX_BYTES}"
        )
    return found


def shrinking(layer: Layer, choices: Choices) -> Iterator[Blocks]:
    smaller, before = blocks(layer, choices), None
    while smaller != before:
        yield (before := smaller)
        pixels, depth, patch = (max(size // 2, 1) for size in (smaller.pixels, smaller.depth, smaller.patch))
        smaller = replace(smaller, pixels=pixels, depth=depth, patch=max(patch, _min_patch(layer)))


def _min_patch(layer: Layer) -> int:
    """One window, with one step of its channels, or with all of them if its rows may be runs."""
    joined = min(layer.x.window * layer.fixed.get("channels", MAX_JOINED), MAX_JOINED)
    return max(layer.taps, layer.y.window * joined * may_join(layer))
