"""`op: copy`: any strided view to any other."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ttlgen.kernels import interface
from ttlgen.kernels.interface import Dimension, Interface, Operand
from ttlgen.kernels.layout import Layout, Placed
from ttlgen.kernels.move import units
from ttlgen.kernels.move.binder import copy_layout
from ttlgen.output import Output
from ttlgen.spec import schema, types
from ttlgen.spec.text import Text

ENTRIES = ("cpu", "gather", "rows", "transpose", "skewed", "channels", "three")


class Tile(NamedTuple):
    """Of a transposition, in elements: along the source's rows, and along the destination's."""

    width: int
    height: int


# By element size.
_GPU_TILES = {
    "transpose": {1: Tile(128, 128), 2: Tile(64, 64), 4: Tile(64, 64), 8: Tile(32, 64)},
    "skewed": {1: Tile(64, 256), 2: Tile(64, 128), 4: Tile(32, 128), 8: Tile(32, 64)},
}
_CPU_TILES = {1: Tile(256, 512), 2: Tile(256, 256), 4: Tile(128, 256), 8: Tile(32, 256)}
_GATHER_DEPTH = 16  # elements that a work-item loads before it stores any
_MOST_CHANNELS = 32  # that a GPU interleaves without square tiles


class CopyDesign:
    op = "copy"

    def __init__(self, name: Text, written: schema.Copy) -> None:
        self.element = types.scalar(written.type)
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
            description=units.description(
                written, "Copies src to dst, bit for bit. Give a size of 1 to the axes that you do not use."
            ),
            sizes=sizes,
            operands=(operand("src", is_output=False), operand("dst", is_output=True)),
            scalars=(),
            scratch="scratch",
            entries=ENTRIES,
        )

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]:
        size = self.element.size
        cpu_tile, gpu_tiles = _CPU_TILES[size], {kind: tiles[size] for kind, tiles in _GPU_TILES.items()}
        line, band = units.CACHE_LINE // size, min(128 // size, 64)  # a band's columns fill one or two cache lines
        scratch = cpu_tile.width * (cpu_tile.height + line) + band * (cpu_tile.width + line)
        context = units.context(self.element) | {
            "cpu_tile": cpu_tile,
            "band": band,
            "gpu_tiles": gpu_tiles,
            "gather_depth": _GATHER_DEPTH,
            "most_channels": _MOST_CHANNELS,
            "shuffles": [_shuffles(16 // size, parts) for parts in (1, 2)],
            "scratch_bytes": scratch * size + units.CACHE_LINE,
            "local_bytes": {"cpu": 0, "gpu": max((tile.height * size + 8) * tile.width for tile in gpu_tiles.values())},
        }
        for target in targets:
            yield from interface.outputs(self.interface, "move/copy", target, context)

    def layout(self, arrays: Mapping[str, Placed]) -> Layout:
        return copy_layout(arrays, self.element.size)

    def options(self, kind: schema.Kind) -> Mapping[str, Sequence[object]]:
        return {}

    def outcome(self, kind: schema.Kind, choices: schema.Choices) -> Hashable:
        return None


def _shuffles(lanes: int, parts: int) -> dict[str, list[int]]:
    """Where each lane comes from in two vectors, which have some parts of this many lanes."""
    other, each = lanes * parts, range(lanes)
    orders = {"zip_low": [k // 2 + k % 2 * other for k in each]}
    orders["zip_high"] = [lane + lanes // 2 for lane in orders["zip_low"]]
    for third in range(3):
        split = [(3 * k + third) % lanes for k in each]
        orders[f"blend_{third}"] = [k + other * (k % 3 == third) for k in each]
        orders[f"split_{third}"], orders[f"merge_{third}"] = split, [split.index(k) for k in each]
    return {name: [lane + lanes * part for part in range(parts) for lane in order] for name, order in orders.items()}
