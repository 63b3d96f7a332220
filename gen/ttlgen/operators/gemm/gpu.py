"""The kernels among which the launch rule chooses on a GPU."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ttlgen.errors import Error
from ttlgen.operators.gemm.product import Product
from ttlgen.operators.gemm.tile import Tile
from ttlgen.spec.schema import Choices

_LANES = 4  # of a vector
_MAX_ITEMS, _MAX_LOCAL_BYTES = 256, 32 << 10  # what nearly every GPU has room for
_SPLIT = ("line", "band", "small", "wide", "chosen")  # the kernels that can split k; each is compiled once more for it
OPTIONS: Mapping[str, Sequence[object]] = {
    "tile": [(128, 128), (64, 128), (128, 64), (64, 48), (64, 64), (64, 32), (32, 32), (32, 16)],
    "rows": (8, 16, 4),
    "depth": (16, 8, 32),
    "group": (256, 128),
    "columns": (8, 4),
}

# The fields of a Group, by the type of the sums. Doubles, and bytes on their way in, leave fewer registers for tiles.
_USUAL = {
    "float": (
        ("tiny", (4, 1), 16, 32, 128, 32, 13.5),
        ("small", (8, 2), 32, 64, 256, 32, 7.6),
        ("medium", (12, 2), 48, 64, 128, 16, 6.7),
        ("tall", (16, 2), 128, 64, 256, 16, 5.9),
        ("wide", (16, 2), 64, 128, 256, 16, 5.9),
        ("large", (16, 2), 128, 128, 128, 8, 5.3),
    ),
    "double": (
        ("tiny", (4, 1), 16, 32, 128, 16, 24.0),
        ("small", (8, 1), 32, 64, 128, 8, 13.3),
        ("medium", (8, 2), 64, 64, 128, 8, 12.2),
        ("tall", (8, 2), 128, 64, 256, 8, 11.4),
        ("wide", (8, 2), 64, 128, 256, 8, 11.3),
        ("large", (8, 2), 128, 128, 256, 4, 10.5),
    ),
    **dict.fromkeys(
        ("int", "uint"),
        (
            ("tiny", (4, 1), 16, 32, 128, 16, 7.0),
            ("small", (4, 1), 32, 32, 128, 16, 4.9),
            ("medium", (8, 2), 64, 64, 256, 8, 3.2),
            ("tall", (4, 2), 128, 64, 256, 8, 2.75),
            ("wide", (4, 2), 64, 128, 256, 8, 2.7),
        ),
    ),
}


class Direct(NamedTuple):
    """A kernel with no copies in local memory. A work-item has `few` by `many` sums, and loads `steps` of k at once."""

    name: str
    few: int
    many: int
    steps: int
    items: int = _MAX_ITEMS

    @property
    def local_words(self) -> int:
        return self.few * self.many * self.items


@dataclass(frozen=True)
class Group:
    """A kernel whose work-group computes `rows` by `columns` of c from local memory, a tile in each work-item."""

    name: str
    tile: Tile
    rows: int
    columns: int
    items: int
    depth: int  # words of k in local memory at once
    picoseconds: float  # for each multiplication, on one compute unit of an H100 or H200

    @property
    def down(self) -> int:
        return self.rows // self.tile.rows

    @property
    def across(self) -> int:
        return self.columns // (self.tile.vectors * _LANES)

    @property
    def slices(self) -> int:
        """Sets of `down` by `across` work-items, which share out k."""
        return self.items // (self.down * self.across)

    @property
    def max_loads(self) -> int:
        """The words of a chunk of a, or of b, that one work-item fetches."""
        return max(self.rows, self.columns) * self.depth // self.items

    @property
    def local_words(self) -> int:
        """Two buffers, whose lines are padded so that a transposing store meets different banks."""
        return max(2 * self.depth * (self.rows + self.columns + 2 * _LANES), self.slices * self.down * self.columns)


def entries_of(kernel: Direct | Group) -> list[tuple[str, bool]]:
    """The kernel's OpenCL entries, and whether each sums just a part of k.

    Oclgrind charges an entry with the local memory of all those whose names start with its own.
    """
    return [(f"gpu_{kernel.name}", False), *[(f"gpu_part_{kernel.name}", True)] * (kernel.name in _SPLIT)]


def entries(kernels: Sequence[Direct | Group]) -> tuple[str, ...]:
    """Those for a split of k come last, as hosts that make one launch know the others by their numbers."""
    listed = sorted((entry for kernel in kernels for entry in entries_of(kernel)), key=lambda entry: entry[1])
    return "gpu_elements", *(name for name, _ in listed), "gpu_sum"


def directs(product: Product) -> list[Direct]:
    max_few = 4 if product.accumulator.size == 8 else 8
    return [Direct("line", 1, 2, steps=16), Direct("thin", 4, 2, steps=4), Direct("band", max_few, 4, steps=2)]


def groups(product: Product, choices: Choices) -> tuple[Group, ...]:
    """Ours, from the smallest. Any choice leaves just one, which starts from the nearest of them."""
    usual = _usual_groups(product)
    if not any((choices.tile, choices.rows, choices.columns, choices.depth, choices.group)):
        return usual
    columns, rows = product.chosen_tile(choices) or (usual[-1].columns, usual[-1].rows)
    base = min(usual, key=lambda group: abs(group.rows - rows) + abs(group.columns - columns))
    vectors = -(-choices.columns // _LANES) if choices.columns else base.tile.vectors
    tile = replace(base.tile, rows=choices.rows or base.tile.rows, vectors=vectors)
    items, depth = choices.group or base.items, choices.depth or base.depth
    chosen = Group("chosen", tile, rows, columns, items, depth, base.picoseconds)
    if problem := _problem(chosen, product):
        raise Error(product.written.at("schedule"), f"on a GPU, {problem}")
    return (chosen,)


def _usual_groups(product: Product) -> tuple[Group, ...]:
    return tuple(
        Group(name, Tile(*tile, product.register_tile), rows, columns, items, depth, picoseconds)
        for name, tile, rows, columns, items, depth, picoseconds in _USUAL[product.accumulator.name]
    )


def _problem(group: Group, product: Product) -> str | None:
    """Why the template cannot lay out this work-group."""
    rows, columns, items, depth = group.tile.rows, group.tile.vectors * _LANES, group.items, group.depth
    if rows % 4 or rows * columns > 128:
        return "a work-item's rows must be a multiple of 4, and it may have at most 128 sums"
    if group.rows % (4 * rows) or group.columns % (8 * columns):
        return f"the tile must be a multiple of [{8 * columns}, {4 * rows}]"
    if items > _MAX_ITEMS or items.bit_count() != 1 or items % group.columns or items % (group.down * group.across):
        needed = f"{group.columns} and {group.down * group.across}"
        return f"the group must be a power of two, at most {_MAX_ITEMS}, and a multiple of {needed}"
    if group.slices > columns:
        return f"the group may be at most {columns * group.down * group.across}"
    if items % depth or depth % group.slices or any(side * depth % items for side in (group.rows, group.columns)):
        return f"a depth of {depth} cannot be shared evenly among {items} work-items"
    if group.local_words * product.accumulator.size > _MAX_LOCAL_BYTES:
        return f"this tile and depth need more than {_MAX_LOCAL_BYTES} bytes of local memory"
    return None
