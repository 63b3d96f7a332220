"""How a CPU cuts a product into blocks that fit its caches, and tiles that fit its registers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from ttlgen import ir
from ttlgen.errors import Error
from ttlgen.operators import scratch
from ttlgen.operators.gemm.product import Product
from ttlgen.operators.gemm.tile import Tile
from ttlgen.sizes import CACHE_LINE, rounded_up
from ttlgen.spec.schema import Choices
from ttlgen.targets.dialect import Dialect
from ttlgen.targets.instruction_sets import INSTRUCTION_SETS, InstructionSet

_MAX_SUMS = 32  # vectors in a tile
_FEW_REGISTERS = 4  # which hold no more than two rows
_MAX_FEW = 16  # rows or columns of a thin c
_MAX_LOCAL_BYTES, _MAX_HEAP_BYTES = 1 << 20, 64 << 20


@dataclass(frozen=True)
class Thin:
    """The lanes of the buffers for a thin c."""

    few: int
    sums: int
    max_lines: int = _MAX_FEW


@dataclass(frozen=True)
class Blocks:
    """The schedule of a CPU. Sizes count lanes."""

    tiles: tuple[Tile, ...]  # for each of INSTRUCTION_SETS
    rows: int
    columns: int
    depth: int
    strip_rows: int  # of a, packed at once
    kept_rows: int  # of sums, between passes along k
    lane_bytes: int
    thin: Thin | None = None

    @property
    def max_vectors(self) -> int:
        return max(tile.vectors for tile in self.tiles)

    @property
    def tile_rows(self) -> ir.Value:
        return for_this_set([tile.rows for tile in self.tiles])

    @property
    def tile_vectors(self) -> ir.Value:
        return for_this_set([tile.vectors for tile in self.tiles])

    @property
    def strip_pitch(self) -> int:
        return rounded_up(self.depth, CACHE_LINE // self.lane_bytes)

    @property
    def bytes(self) -> int:
        wide = self.depth * self.columns, self.strip_pitch * self.strip_rows, (self.kept_rows + 1) * self.columns
        thin = (self.thin.few, self.thin.sums) if self.thin else ()
        return max(sum(rounded_up(lanes * self.lane_bytes, CACHE_LINE) for lanes in parts) for parts in (wide, thin))

    @property
    def heap_bytes(self) -> int:
        return self.bytes + 2 * CACHE_LINE if self.bytes > scratch.STACK_BYTES else 0


def options(product: Product, dialect: Dialect) -> Mapping[str, Sequence[object]]:
    line, heights = CACHE_LINE // product.accumulator.size, (256, 512) if dialect.is_opencl else (512, 2048)
    return {
        "depth": (384, 512, 192, 128),
        "tile": [(lines * line, rows) for rows in heights for lines in (8, 12, 24, 32)],
        "rows": (4, 5, 8, 12),
    }


def blocks(product: Product, dialect: Dialect, choices: Choices) -> Blocks:
    """A block of b stays in the second-level cache. In OpenCL, so must the rest, which is in local memory."""
    fixed, lane_bytes, is_opencl = product.fixed, product.accumulator.size, dialect.is_opencl
    tiles = register_tiles(product, choices)
    row_unit = math.lcm(*(tile.rows for tile in tiles))
    usual = (768 // lane_bytes, 256) if is_opencl else (1024 // lane_bytes, 1024)
    max_columns, max_rows = product.chosen_tile(choices) or usual

    def at_most(size: str, limit: int, unit: int) -> int:
        return rounded_up(min(fixed.get(size, limit), limit), unit)

    rows, depth = at_most("m", max_rows, row_unit), at_most("k", choices.depth or 256, 1)
    wide = Blocks(
        tiles,
        rows=rows,
        columns=at_most("n", max_columns, column_unit(tiles, lane_bytes)),
        depth=depth,
        strip_rows=min(at_most("m", 48 if is_opencl else 96, row_unit), rows),
        kept_rows=max(tile.rows for tile in tiles) if fixed.get("k") == depth else rows,
        lane_bytes=lane_bytes,
    )
    if wide.bytes > (limit := _MAX_LOCAL_BYTES if is_opencl else _MAX_HEAP_BYTES):
        raise Error(product.written.at("schedule"), f"these blocks take {wide.bytes} bytes, and the most is {limit}")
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


def register_tiles(product: Product, choices: Choices) -> tuple[Tile, ...]:
    """One for each of INSTRUCTION_SETS."""
    return tuple(_tile(product, each, choices) for each in INSTRUCTION_SETS)


def column_unit(tiles: Sequence[Tile], lane_bytes: int) -> int:
    """The fewest columns that are whole tiles with every instruction set."""
    pairs = zip(INSTRUCTION_SETS, tiles, strict=True)
    return math.lcm(*(tile.vectors * each.bytes // lane_bytes for each, tile in pairs))


def _tile(product: Product, target: InstructionSet, choices: Choices) -> Tile:
    written, fixed = product.register_tile, product.fixed
    rows, vectors = written.rows or choices.rows, written.vectors or choices.vectors
    lanes = target.bytes // product.accumulator.size
    widest = min(math.ceil(fixed["n"] / lanes), 4) if "n" in fixed else 4
    # Eight sums are the fewest that keep two pipelined multipliers busy.
    rows = rows or min(8 if (vectors or widest) == 1 else 6, fixed.get("m", 8))
    rows = rows if target.registers > _FEW_REGISTERS else math.gcd(rows, 2)
    # Beside the sums, a tile needs a register for each vector of b, and two for a.
    vectors = vectors or min(max((target.registers - 2) // (rows + 1), 1), widest)
    if rows * vectors > _MAX_SUMS:
        where = product.written.at("tile" if written.rows or written.vectors else "schedule")
        raise Error(where, f"a tile may hold at most {_MAX_SUMS} vectors, and no CPU has more")
    return Tile(rows, vectors, written)


def for_this_set(numbers: Sequence[int]) -> ir.Value:
    """An expression that chooses, within a body, among one number for each of INSTRUCTION_SETS."""
    shapes = {(each.registers, each.bytes): number for each, number in zip(INSTRUCTION_SETS, numbers, strict=True)}

    def choice(name: str, values: Mapping[int, ir.Value]) -> ir.Value:
        *others, (_, usual) = values.items()
        result = usual
        for key, value in others:
            result = result if value == usual else ir.Select(ir.Name(name).equals(key), value, result)
        return result

    by_width: dict[int, dict[int, ir.Value]] = {}
    for (registers, width), number in shapes.items():
        by_width.setdefault(registers, {})[width] = ir.value(number)
    return choice("V_REGISTERS", {registers: choice("V_BYTES", each) for registers, each in by_width.items()})


def _thin(product: Product, wide: Blocks) -> Thin | None:
    """None if the fixed sizes rule a thin c out, or make it too small to matter. A thin c swaps a and b at will."""
    if not product.terms.are_alike:
        return None
    m, n, k = (product.fixed.get(size, math.inf) for size in "mnk")
    if min(product.fixed.get(size, 0) for size in "mn") > _MAX_FEW or k < 32 or max(m, n) * k < 4096:
        return None
    # The few lines stay in the first-level cache. More sums let longer runs of the many be read, but not on a stack.
    few_bytes, sums_bytes = 16 << 10, (128 if wide.heap_bytes else 16) << 10
    return Thin(few_bytes // wide.lane_bytes, sums_bytes // wide.lane_bytes)
