"""How a Cortex-M cuts a layer of bytes into blocks. It needs the channels and filters fixed, to unroll its loops."""

import math
from dataclasses import dataclass

from ttlgen.operators.conv.layer import Axis, Layer
from ttlgen.operators.gemm.factors import Factors
from ttlgen.sizes import rounded_up

_MAX_BYTES = 8 << 10  # of scratch memory, unless the smallest block needs more
_MAX_PIXELS, _USUAL_WIDTH = 96, 24  # of a block
_STEP, _FILTERS, _CHANNELS, _SPARE_PIXELS = 16, 4, 8, 2  # the most of any processor, as in the templates
_HELD_STEPS, _MAX_OFFSET = 3, 496  # of Helium


@dataclass(frozen=True)
class Blocks:
    layer: Layer
    rows: int
    columns: int

    @property
    def pixels(self) -> int:
        """With room for the rest of the last tile."""
        return self.rows * self.columns + _SPARE_PIXELS

    @property
    def depth(self) -> int:
        """The weights of a filter."""
        return self.layer.taps * (self.layer.fixed["channels"] if self.layer.groups else 1)

    @property
    def pitch(self) -> int:
        """The pixels in a row of a depthwise layer's patch."""
        return _span(self.layer.x, self.columns)

    @property
    def patch(self) -> int:
        return _span(self.layer.y, self.rows) * self.pitch + self.layer.x.stride

    @property
    def has_assembly(self) -> bool:
        """Whether Helium's loads reach all that a tile needs. The shortest filters stay in registers without it."""
        if self.layer.groups:
            return _HELD_STEPS * _STEP < self.depth <= _MAX_OFFSET
        return _STEP * (max(self.depth, _span(self.layer.x, 2)) - 1) <= _MAX_OFFSET

    @property
    def bytes(self) -> int:
        """At most."""
        if not self.layer.groups:
            return 4 * _CHANNELS * self.pixels + _STEP * (self.patch + self.depth)
        rest = 4 * self.layer.fixed["filters"] + _FILTERS * self.depth + self.layer.fixed["channels"] + 2 * _STEP
        return rest + (4 * _FILTERS + rounded_up(self.depth, _STEP)) * self.pixels


def blocks(layer: Layer, room: int) -> Blocks | None:
    """The largest. None if the layer does not suit, or needs more than `room` bytes."""
    channels, filters, terms = layer.fixed.get("channels"), layer.fixed.get("filters"), layer.product.terms
    if not channels or not filters or not Factors(layer.product.element).are_bytes or terms.a != terms.b:
        return None
    if not ((layer.groups == 1 and filters >= _FILTERS) or (not layer.groups and filters == channels >= _CHANNELS)):
        return None
    width = layer.x.outputs(layer.fixed["width"]) if "width" in layer.fixed else _USUAL_WIDTH
    height = layer.y.outputs(layer.fixed["height"]) if "height" in layer.fixed else _MAX_PIXELS
    sides = [(rows, width) for rows in range(min(_MAX_PIXELS // width, height), 0, -1)]
    sides += [(1, math.ceil(width / math.ceil(width / most))) for most in range(min(width, _MAX_PIXELS), 0, -1)]
    limit = min(room, max(_MAX_BYTES, Blocks(layer, 1, min(width, 6)).bytes))
    return next((each for each in (Blocks(layer, *side) for side in sides) if each.bytes <= limit), None)


def strip_pixels(layer: Layer, room: int) -> int:
    """Of the loops for any other layer. A dense one takes them in pairs."""
    each = _CHANNELS * layer.product.accumulator.size
    pixels = room // (4 * each) * 2 if layer.groups else (room - _STEP * layer.taps) // each
    return min(pixels, _MAX_PIXELS)


def _span(axis: Axis, windows: int) -> int:
    return (windows - 1) * axis.stride + axis.reach
