"""Scales whose taps each have a weight of their own: bicubic, Lanczos, and any with `antialias`."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ttlgen.operators import scratch
from ttlgen.operators.move import units
from ttlgen.operators.scale.design import ScaleDesign
from ttlgen.operators.scale.filters import FILTERS
from ttlgen.sizes import CACHE_LINE
from ttlgen.spec import schema
from ttlgen.spec.text import Text

_LOBES = {"bilinear": 1, "bicubic": 2, "lanczos": 3}  # on each side of a position
_LANES = 16  # floats in the widest vector
_TAP_BYTES = 32
_TERMS = 64  # that a plain sum adds within a millionth, since their weights add up to 1
_SMALL_TERMS = 16  # whose sums are on the stack, in a tile
_GPU_SUMS, _GPU_COLUMN_WEIGHTS, _GPU_ROW_WEIGHTS = 4096, 2048, 1024  # with the taps, they fit OpenCL's least 32 KiB


class CpuSizes(NamedTuple):
    strip: int
    run: int  # columns that are finished together
    held: int  # source elements that are kept once they are resampled along y
    column_weights: int  # for a whole strip
    row_weights: int  # for each row


class GpuTile(NamedTuple):
    """The largest that a work-group takes, and its floats of local memory."""

    width: int
    height: int
    group: int
    sums: int
    column_weights: int
    row_weights: int


def convolves(written: schema.Scale) -> bool:
    return written.antialias or written.interpolation not in FILTERS


class ConvolutionDesign(ScaleDesign):
    """It resamples along y first. With `antialias`, the taps grow with the ratio, and none lies outside the source."""

    _folder = "scale/convolution"

    def __init__(self, name: Text, written: schema.Scale) -> None:
        super().__init__(name, written)
        self.lobes = _LOBES[self.interpolation]
        self.cubic_a = -0.5 if self.antialias else -0.75
        self.in_integers = self._only_converts and self.element.size == 1
        self._only_rounds = self._can_halve = self._has_own_store = False
        self._terms = min(_TERMS, 4 * _TERMS // self.src.pixel // 2 * 2) if self.antialias else 2 * self.lobes
        self.interface = replace(self.interface, entries=("cpu", "gpu", *("points",) * self.antialias))

    def options(self, kind: schema.Kind) -> Mapping[str, Sequence[object]]:
        return {"columns": (4, 2, 1), "rows": (16, 8), "group": (128, 512)} if kind == "gpu" else super().options(kind)

    def outcome(self, kind: schema.Kind, choices: schema.Choices) -> Hashable:
        return self._tile(choices) if kind == "gpu" else super().outcome(kind, choices)

    def _of_filter(self) -> dict[str, object]:
        return {
            "lobes": self.lobes,
            "cubic_a": self.cubic_a,
            "is_stretched": self.antialias,
            "in_integers": self.in_integers,
            "terms": self._terms,
            "position": FILTERS["bilinear"].positions[self.sampling],
            "reads_fill": self.border.mode == "constant",
            "reads_all": self.antialias,
            "rechecks": False,
            "mixes": False,
            "plain_columns": 32,
            "point_columns": math.gcd(self._terms, _SMALL_TERMS) if self.written.tiled_axes else self._terms,
        }

    def _variants(self, strips: Sequence[int], is_opencl: bool) -> list[scratch.Variant]:
        return scratch.variants(map(self._sizes, strips), lambda sizes: self.scratch_bytes(sizes.strip), is_opencl)

    def _sizes(self, strip: int) -> CpuSizes:
        pixel = self.src.pixel
        # Each plane starts afresh in each run. A run of bytes is whole vectors.
        run = 256 if pixel == 1 and self._channels <= 4 else 64 if self._channels <= 4 else 16
        run = max(min(run, strip), 64 if self.in_integers else _LANES)
        held = self._terms * pixel + 8 * _LANES + strip * self.antialias
        return CpuSizes(strip, run, held, 8 * strip + _TERMS, strip // 8 + _TERMS + 2)

    def scratch_bytes(self, strip: int) -> int:
        sizes, pixel = self._sizes(strip), self.src.pixel
        samples = 0 if self.in_integers else (sizes.run * pixel + _LANES) * self._channels // pixel
        vectors = sizes.held + (sizes.run + 1) * pixel + samples + 5
        weights = sizes.column_weights + (_LANES + 1) * sizes.row_weights + strip if self.antialias else 0
        return 4 * (_LANES * vectors + weights) + strip * _TAP_BYTES + _LANES * 4 * _TAP_BYTES + 2 * CACHE_LINE

    def _on_gpu(self, choices: schema.Choices) -> dict[str, object]:
        tile = self._tile(choices)
        places = 2 * (tile.width + tile.height) if self.antialias else tile.width + tile.row_weights
        words = tile.sums + tile.column_weights + tile.row_weights + places + tile.height
        return {"gpu_tile": tile, "local_bytes": {"cpu": 0, "gpu": 4 * words + 16}}

    def _tile(self, choices: schema.Choices) -> GpuTile:
        width = units.WARP * min(choices.columns or (4 if self._channels == 1 else 2), 8)
        height = min(choices.rows or 32, 32)
        fixed = self._terms * width, self._terms * height
        weights = (_GPU_COLUMN_WEIGHTS, _GPU_ROW_WEIGHTS) if self.antialias else fixed
        return GpuTile(width, height, units.group(choices), _GPU_SUMS, *weights)
