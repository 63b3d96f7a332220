"""`op: copy`: any strided view to any other."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from ttlgen.errors import Error
from ttlgen.operators import interface, scratch, support
from ttlgen.operators.interface import Dimension, Interface, Operand
from ttlgen.operators.layout import Layout, Placed
from ttlgen.operators.move import units
from ttlgen.operators.move.binder import copy_layout
from ttlgen.output import Output
from ttlgen.sizes import CACHE_LINE
from ttlgen.spec import schema, types
from ttlgen.spec.text import Text

ENTRIES = ("cpu", "gather", "rows", "transpose", "skewed", "pixels", "channels", "split_three", "merge_three")


class Tile(NamedTuple):
    """Of a transposition, in elements: along the source's rows, and along the destination's."""

    width: int
    height: int


class Skewed(NamedTuple):
    """A GPU's tile for rows that start anywhere, in elements."""

    span: int  # that a warp's aligned words are sure to hold
    height: int
    sector: int
    words: int  # of local memory


# By element size.
_GPU_TILES = {1: Tile(128, 128), 2: Tile(64, 64), 4: Tile(64, 64), 8: Tile(32, 64)}
_CPU_TILES = {1: Tile(512, 256), 2: Tile(256, 256), 4: Tile(128, 128), 8: Tile(64, 64)}
_SKEWED_HEIGHTS = {1: 256, 2: 128, 4: 128, 8: 64}
_AXES = {"axes": units.RANK + 1}  # batches are the last
_DENSE_BYTES = 8192  # that a CPU transposes before it streams them, if the rows have no gaps
_TILE_GROUP = 256
_SECTOR = 32  # bytes that a GPU's memory writes at once
_GATHER_DEPTH = 16  # elements that a work-item loads before it stores any
_MAX_CHANNELS = 32  # that a GPU interleaves without square tiles
_CHANNEL_BLOCKS = 2  # of 16 bytes, for each work-item
_GPU_TILE_BYTES, _CPU_TILE_BYTES = 32 << 10, 512 << 10  # at most; an OpenCL CPU keeps its tile in local memory


class CopyDesign:
    op = "copy"

    def __init__(self, name: Text, written: schema.Copy) -> None:
        self._written, self.element = written, types.scalar(written.type)
        sizes, strides = (tuple(f"{field}{axis}" for axis in range(units.RANK)) for field in ("size", "stride"))

        def operand(tensor: str, is_output: bool) -> Operand:
            fields = (*strides, "batch_stride")
            lengths = (*(f"args->{size}" for size in sizes), "batches")
            dimensions = (Dimension(n, f"args->{tensor}.{field}") for n, field in zip(lengths, fields, strict=True))
            note = f"{'Output' if is_output else 'Input'} of {self.element.name}; a stride may be negative"
            return Operand(tensor, self.element, is_output, fields, tuple(dimensions), note)

        self.interface = Interface(
            name=name,
            origin=name.location,
            plain=written.plain,
            description=units.description(
                written, "Copies src to dst, bit for bit. Give a size of 1 to the axes that you do not use."
            ),
            sizes=sizes,
            operands=(operand("src", is_output=False), operand("dst", is_output=True)),
            scalars=(),
            scratch="scratch",
            entries=ENTRIES,
        )

    def layout(self, arrays: Mapping[str, Placed]) -> Layout:
        return copy_layout(arrays, self.element.size)

    def options(self, kind: schema.Kind) -> Mapping[str, Sequence[object]]:
        width, height = (_GPU_TILES if kind == "gpu" else _CPU_TILES)[self.element.size]
        return {"tile": list(product((width, width // 2, 2 * width), (height, height // 2, 2 * height)))}

    def outcome(self, kind: schema.Kind, choices: schema.Choices) -> Hashable:
        return (self._gpu_tile(choices), units.group(choices)) if kind == "gpu" else self._cpu_tile(choices)

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]:
        size, origin = self.element.size, self.interface.origin
        shared = {"stem": f"ttlgen_copy{8 * size}", "dense_bytes": _DENSE_BYTES}
        for target in targets:
            context = units.context(self.interface, self.element, target) | self._on_cpu(target) | _AXES | shared
            if target == "opencl":
                context |= self._on_gpu(self._written.choices("gpu"))
            yield from interface.outputs(self.interface, "move/copy", target, context)
            yield support.header("axes.h", origin, _AXES)
            yield from units.shared_headers(self.interface, target)
            if target == "c" and not self.interface.plain:
                for_size = {"unit": units.unit_of(self.element), **shared}
                yield support.header(f"copy{8 * size}.h", origin, for_size, "support/copy.h.j2")

    def _on_cpu(self, target: schema.Target) -> dict[str, object]:
        size, best = self.element.size, self._cpu_tile(units.cpu_choices(self._written, target))
        line = CACHE_LINE // size

        def needed(tile: Tile) -> int:
            return (tile.height + line) * ((tile.width + line) * size + 16) + _DENSE_BYTES

        variants = scratch.variants(_shrinking(best), needed, target == "opencl")
        return {
            "variants": variants,
            "local_scratch": scratch.local_sizes(variants),
            "scratch_bytes": 0 if units.is_plain(self.interface, target) else needed(best) + CACHE_LINE,
        }

    def _on_gpu(self, choices: schema.Choices) -> dict[str, object]:
        size, per_word, tile = self.element.size, units.per_word(self.element), self._gpu_tile(choices)
        span, height = (units.WARP - 1) * per_word + 1, _SKEWED_HEIGHTS[size]
        skewed = Skewed(span, height, _SECTOR // size, span * (height + per_word + 1) // per_word + 2)
        staged = tile.width * (tile.height + per_word), skewed.words * per_word  # the channels' kernels need less
        return {
            "group": units.group(choices),
            "tile_group": _TILE_GROUP,
            "gpu_tile": tile,
            "skewed": skewed,
            "gather_depth": _GATHER_DEPTH,
            "max_channels": _MAX_CHANNELS,
            "channel_blocks": _CHANNEL_BLOCKS,
            "local_bytes": {"cpu": 0, "gpu": max(staged) * size},
        }

    def _cpu_tile(self, choices: schema.Choices) -> Tile:
        size = self.element.size
        return self._tile(choices.tile or _CPU_TILES[size], CACHE_LINE // size, 1024, _CPU_TILE_BYTES)

    def _gpu_tile(self, choices: schema.Choices) -> Tile:
        per_word = units.per_word(self.element)
        return self._tile(choices.tile or _GPU_TILES[self.element.size], 16 * per_word, 128 * per_word, _GPU_TILE_BYTES)

    def _tile(self, sides: tuple[int, ...], shortest: int, longest: int, room: int) -> Tile:
        place = self._written.at("schedule")
        if len(sides) != 2 or any(side.bit_count() != 1 or not shortest <= side <= longest for side in sides):
            raise Error(place, f"the tile of this copy has two sides, each a power of two from {shortest} to {longest}")
        if (needed := sides[0] * sides[1] * self.element.size) > room:
            raise Error(place, f"a tile of {sides[0]} x {sides[1]} takes {needed} bytes, and may take {room}")
        return Tile(*sides)


def _shrinking(tile: Tile) -> Iterator[Tile]:
    while True:
        yield tile
        tile = Tile(tile.width // 2, tile.height) if tile.width >= tile.height else Tile(tile.width, tile.height // 2)
