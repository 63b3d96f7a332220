"""What an operator tells the tile driver: the grid of its work, and the part of each tensor that goes with a tile.

The records are those of templates/support/grid.h.j2. They hold C expressions, or the numbers of one call.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ttlgen import ir
from ttlgen.spec.types import ElementType

Number = ir.Operand
Given = Callable[[str], Number]  # a member of the arguments, such as "src.row_stride", or "batches"


class Axis(NamedTuple):
    name: str
    size: Number
    unit: int = 1  # a longer tile is a multiple of this; with 0, the tile does not grow
    setup: int = 0  # what each position costs in each tile, in bytes that could move meanwhile
    tile: int = 1  # the least


class Side(NamedTuple):
    """Position i of the grid's axis needs from (times * i + low) // over to (times * i + high) // over."""

    size: Number = 1
    stride: Number = 0
    axis: str | None = None  # with none, each tile needs all of it
    times: Number = 1
    over: Number = 1
    low: Number = 0
    high: Number = 0


@dataclass(frozen=True)
class Stream:
    name: str
    role: Literal["imported", "exported", "kept"]
    element: ElementType
    sides: tuple[Side, Side, Side]
    steps: Mapping[str, Number] = field(default_factory=dict)  # its strides along the other axes
    pixel: int = 1  # elements at each position of the first side
    is_strided: bool = False  # whether any side may be the contiguous one, or none
    border: str | None = None
    fill: Number = 0  # the bits of a constant border, or the member that holds it
    idle: frozenset[int] = frozenset()  # the positions along the axis "sweep" at which it does not move
    rework: int = 0  # what each of its bytes costs again in each tile, as when the work packs it


@dataclass(frozen=True)
class Job:
    axes: tuple[Axis, ...]
    streams: tuple[Stream, ...]

    def number(self, axis: str) -> int:
        return [each.name for each in self.axes].index(axis)

    def held(self, name: str, member: str, side: int | None = None) -> ir.Value:
        """In C, of the last stream with this name: `data`, or along a side, `first`, `count` or `strides`."""
        number = max(number for number, stream in enumerate(self.streams) if stream.name == name)
        found = ir.Name("held")[number].dot(member)
        return found if side is None else found[side]

    def corner(self, axis: str) -> ir.Value:
        return ir.Name("grid").arrow("at")[self.number(axis)]

    def length(self, axis: str) -> ir.Value:
        return ir.call("ttlgen_tile_length", ir.Name("grid"), self.number(axis))


def in_c(member: str) -> ir.Value:
    return ir.Name(member if member == "batches" else f"args->{member}")


def choice(test: bool | ir.Value, chosen: Number, other: Number) -> Number:
    if isinstance(test, bool):
        return chosen if test else other
    return ir.Select(test, ir.value(chosen), ir.value(other))


def unless_zero(number: Number, chosen: Number) -> Number:
    return choice(bool(number) if isinstance(number, int) else ir.Binary("!=", number, ir.value(0)), chosen, 0)


def quotient(dividend: Number, divisor: Number) -> Number:
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor
    return ir.Binary("/", ir.value(dividend), ir.value(divisor))


def widened(number: Number) -> Number:
    return number if isinstance(number, int) else ir.Cast(ir.Type("int64_t"), number)
