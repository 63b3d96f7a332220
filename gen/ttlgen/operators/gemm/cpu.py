"""How a CPU cuts a product into blocks that fit its caches, and tiles that fit its registers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from ttlgen.errors import Error
from ttlgen.operators import scratch
from ttlgen.operators.gemm.product import Product
from ttlgen.operators.gemm.profiles import Profile, profiles
from ttlgen.operators.gemm.tile import Tile
from ttlgen.spec.schema import Choices
from ttlgen.targets.dialect import Dialect

_MOST_SUMS = 32  # vectors in a tile
_MOST_FEW = 16  # rows or columns of a thin c
_CACHE_LINE = 64
_MOST_LOCAL_BYTES, _MOST_HEAP_BYTES = 1 << 20, 64 << 20


@dataclass(frozen=True)
class Thin:
    """The words of the buffers for a thin c."""

    few: int
    sums: int
    most_lines: int = _MOST_FEW

    @property
    def many(self) -> int:
        return self.few // 2


@dataclass(frozen=True)
class Blocks:
    """The schedule of a CPU. Sizes count words, each of which is one lane of a vector."""

    tiles: tuple[tuple[Profile, Tile], ...]
    rows: int
    columns: int
    depth: int
    strip_rows: int  # of a, interleaved at once
    kept_rows: int  # of sums, between passes along k
    word_bytes: int
    thin: Thin | None = None

    @property
    def most_vectors(self) -> int:
        return max(tile.vectors for _, tile in self.tiles)

    @property
    def bytes(self) -> int:
        wide = self.depth * self.columns, self.depth * self.strip_rows, (self.kept_rows + 1) * self.columns
        thin = (self.thin.few, self.thin.many, self.thin.sums) if self.thin else ()
        return max(sum(_rounded_up(words * self.word_bytes, _CACHE_LINE) for words in parts) for parts in (wide, thin))

    @property
    def heap_bytes(self) -> int:
        return self.bytes + 2 * _CACHE_LINE if self.bytes > scratch.STACK_BYTES else 0


def options(product: Product, dialect: Dialect) -> Mapping[str, Sequence[object]]:
    line, heights = _CACHE_LINE // product.accumulator.size, (256, 512) if dialect.is_opencl else (512, 2048)
    return {
        "depth": (384, 512, 192, 128),
        "tile": [(lines * line, rows) for rows in heights for lines in (8, 12, 24, 32)],
        "rows": (4, 5, 8, 12),
    }


def blocks(product: Product, dialect: Dialect, choices: Choices) -> Blocks:
    """A block of b stays in the second-level cache. In OpenCL, so must the rest, which is in local memory."""
    fixed, word_bytes, is_opencl = product.fixed, product.accumulator.size, dialect.is_opencl
    tiles = tuple((profile, _tile(product, profile, choices)) for profile in profiles(product, dialect))
    row_unit = math.lcm(*(tile.rows for _, tile in tiles))
    column_unit = math.lcm(*(tile.vectors * profile.vector_bytes // word_bytes for profile, tile in tiles))
    usual = (768 // word_bytes, 256) if is_opencl else (1024 // word_bytes, 1024)
    most_columns, most_rows = product.chosen_tile(choices) or usual

    def at_most(size: str, most: int, unit: int) -> int:
        return _rounded_up(min(fixed.get(size, most), most), unit)

    rows, depth = at_most("m", most_rows, row_unit), at_most("k", choices.depth or 256, 1)
    wide = Blocks(
        tiles,
        rows=rows,
        columns=at_most("n", most_columns, column_unit),
        depth=depth,
        strip_rows=min(at_most("m", 42 if is_opencl else 90, row_unit), rows),
        kept_rows=max(tile.rows for _, tile in tiles) if fixed.get("k") == depth else rows,
        word_bytes=word_bytes,
    )
    if wide.bytes > (most := _MOST_LOCAL_BYTES if is_opencl else _MOST_HEAP_BYTES):
        raise Error(product.written.at("schedule"), f"these blocks take {wide.bytes} bytes, and the most is {most}")
    return replace(wide, thin=_thin(product, wide))


def variants(product: Product, dialect: Dialect, choices: Choices) -> list[scratch.Variant]:
    return scratch.variants(_shrinking(product, dialect, choices), lambda each: each.bytes, dialect.is_opencl)


def _shrinking(product: Product, dialect: Dialect, choices: Choices) -> Iterator[Blocks]:
    """Each halves the longest side of the one before. A row counts twice, as it costs the least to lose."""
    smaller = blocks(product, dialect, choices)
    sides = [smaller.columns, 2 * smaller.rows, smaller.depth]
    while max(sides) > 2:
        yield smaller
        sides[sides.index(max(sides))] //= 2
        choices = structs.replace(choices, tile=(sides[0], sides[1] // 2), depth=sides[2])
        smaller = blocks(product, dialect, choices)
    yield smaller


def _tile(product: Product, profile: Profile, choices: Choices) -> Tile:
    written, fixed = product.register_tile, product.fixed
    rows, vectors = written.rows or choices.rows, written.vectors or choices.vectors
    lanes = profile.vector_bytes // product.accumulator.size
    widest = min(math.ceil(fixed["n"] / lanes), 4) if "n" in fixed else 4
    # Eight sums are the fewest that keep two pipelined multipliers busy.
    rows = rows or min(8 if (vectors or widest) == 1 else 6, fixed.get("m", 8))
    # Beside the sums, a tile needs a register for each vector of b, and two for a.
    vectors = vectors or min(max((profile.registers - 2) // (rows + 1), 1), widest)
    if rows * vectors > _MOST_SUMS:
        where = product.written.at("tile" if written.rows or written.vectors else "schedule")
        raise Error(where, f"a tile may hold at most {_MOST_SUMS} vectors, and no CPU has more")
    return Tile(rows, vectors, written)


def _thin(product: Product, wide: Blocks) -> Thin | None:
    """None if the fixed sizes rule a thin c out, or make it too small to matter."""
    m, n, k = (product.fixed.get(size, math.inf) for size in "mnk")
    if min(product.fixed.get(size, 0) for size in "mn") > _MOST_FEW or k < 32 or max(m, n) * k < 4096:
        return None
    # The few lines stay in the first-level cache. More sums let longer runs of the many be read, but not on a stack.
    few_bytes, sums_bytes = 16 << 10, (128 if wide.heap_bytes else 16) << 10
    return Thin(few_bytes // wide.word_bytes, sums_bytes // wide.word_bytes)


def _rounded_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
