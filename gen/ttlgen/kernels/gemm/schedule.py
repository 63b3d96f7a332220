"""How a product is cut into blocks that fit caches, and tiles that fit registers."""

import math
from dataclasses import dataclass

from ttlgen.errors import Error
from ttlgen.kernels.gemm.product import Product
from ttlgen.kernels.gemm.profiles import Profile
from ttlgen.library import iterator
from ttlgen.spec import schema

_MOST_SUMS = 32  # vectors in a tile
_STACK_BYTES = 48 << 10
_CACHE_LINE = 64


@dataclass(frozen=True)
class Tile:
    """Sums that stay in registers."""

    rows: int
    vectors: int
    written: schema.RegisterTile

    @property
    def walk(self) -> list[tuple[int, int]]:
        """Each sum's row and vector, in the order of the multiplications."""
        backward = self.written.backward
        return iterator.walk(
            self.rows,
            self.vectors,
            trans=self.written.walk == "columns",
            backward_rows="rows" in backward,
            backward_cols="columns" in backward,
        )


@dataclass(frozen=True)
class Blocks:
    """The schedule of a CPU. Sizes count words, each of which is one lane of a vector."""

    tiles: dict[Profile, Tile]
    rows: int
    columns: int
    depth: int
    strip_rows: int  # of a, interleaved at once
    kept_rows: int  # of sums, between passes along k
    word_bytes: int

    @property
    def bytes(self) -> int:
        parts = self.depth * self.columns, self.depth * self.strip_rows, (self.kept_rows + 1) * self.columns
        return sum(_rounded_up(words * self.word_bytes, _CACHE_LINE) for words in parts)

    @property
    def heap_bytes(self) -> int:
        return self.bytes + 2 * _CACHE_LINE if self.bytes > _STACK_BYTES else 0


def blocks(product: Product, profiles: list[Profile], *, is_private: bool) -> Blocks:
    """A block of b stays in the second-level cache. `is_private` keeps everything small enough for a stack."""
    fixed, word_bytes = product.fixed, product.accumulator.size
    tiles = {profile: _tile(product, profile) for profile in profiles}
    rows = math.lcm(*(tile.rows for tile in tiles.values()))
    panel = math.lcm(*(tile.vectors * profile.vector_bytes // word_bytes for profile, tile in tiles.items()))

    def at_most(size: str, most: int, unit: int) -> int:
        return _rounded_up(min(fixed.get(size, most), most), unit)

    block_rows, depth = at_most("m", 256 if is_private else 1024, rows), at_most("k", 256, 1)
    return Blocks(
        tiles,
        rows=block_rows,
        columns=at_most("n", (768 if is_private else 1024) // word_bytes, panel),
        depth=depth,
        strip_rows=at_most("m", 42 if is_private else 90, rows),
        kept_rows=max(tile.rows for tile in tiles.values()) if fixed.get("k") == depth else block_rows,
        word_bytes=word_bytes,
    )


def _tile(product: Product, profile: Profile) -> Tile:
    written, fixed = product.written.tile or schema.RegisterTile(), product.fixed
    lanes = profile.vector_bytes // product.accumulator.size
    widest = min(math.ceil(fixed["n"] / lanes), 4) if "n" in fixed else 4
    # Eight sums are the fewest that keep two pipelined multipliers busy.
    rows = written.rows or min(8 if (written.vectors or widest) == 1 else 6, fixed.get("m", 8))
    # Beside the sums, a tile needs a register for each vector of b, and two for a.
    vectors = written.vectors or min(max((profile.registers - 2) // (rows + 1), 1), widest)
    if rows * vectors > _MOST_SUMS:
        raise Error(product.written.at("tile"), f"a tile may hold at most {_MOST_SUMS} vectors, and no CPU has more")
    return Tile(rows, vectors, written)


def _rounded_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


@dataclass(frozen=True)
class Group:
    """The schedule of a GPU's work-group. Each work-item has a tile, whose vectors have four lanes."""

    name: str
    tile: Tile
    down: int  # work-items
    across: int
    slices: int  # sets of those work-items, which share out k
    depth: int  # words of k in local memory at once
    speed: int  # relative to the others, on a full device

    @property
    def items(self) -> int:
        return self.down * self.across * self.slices

    @property
    def rows(self) -> int:
        return self.down * self.tile.rows

    @property
    def columns(self) -> int:
        return self.across * self.tile.vectors * 4

    @property
    def most_loads(self) -> int:
        """The words of a chunk of a, or of b, that one work-item fetches."""
        return max(self.rows, self.columns) * self.depth // self.items

    @property
    def local_words(self) -> int:
        """Two buffers, whose lines are padded so that a transposing store meets different banks."""
        return max(2 * self.depth * (self.rows + 4 + self.columns + 4), self.slices * self.down * self.columns)


def groups(product: Product) -> list[Group]:
    written = product.written.tile or schema.RegisterTile()
    depth = 8 if product.accumulator.size == 8 else 16
    large_rows = 16 if product.element.size in (2, 4) else 8  # doubles, and bytes on their way in, take more registers
    return [
        Group("tiny", Tile(4, 1, written), 4, 8, 4, 2 * depth, speed=38),
        Group("small", Tile(4, 2, written), 8, 8, 4, 2 * depth, speed=60),
        Group("medium", Tile(8, 2, written), 16, 8, 2, depth, speed=85),
        Group("large", Tile(large_rows, 2, written), 128 // large_rows, 16, 1, depth // 2, speed=100),
    ]
