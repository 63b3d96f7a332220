"""Vector operations as a graph, in which equal operations on different rows are one register."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ttlgen import ir
from ttlgen.language.arithmetic import converted, is_float
from ttlgen.language.graph import Expr, in_order
from ttlgen.spec.types import SCALARS, ElementType

_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
# In simple operations. What is not listed is one.
_COSTS = {
    "v_unzip3": 3,
    "v_zip3": 3,
    "v_narrow": 3,
    "v_saturate": 2,
    "v_saturate4": 4,
    "v_load3": 3,
    "v_lookup": 4,
    "v_prefix_sum": 8,
    "v_gather": 24,
    "v_popcount": 4,
    "v_requantise": 12,
    "lanes": 64,
}
_COSTS |= {"v_load_strided": 64, "v_store_strided": 64, "v_exp": 12, "v_log": 12, "v_tanh": 16, "/": 4, "v_sqrt": 4}
_COSTS |= {"v_narrow_exact": 2, "v_narrow_high": 2, "v_even_i16": 2, "v_even_i8": 2, "address": 0, "scalar": 0}
_COSTS |= {"patch": 96, "dense_patch": 48, "word": 0, "run": 3, "in_run": 0}


def integer(size: int, is_signed: bool) -> ElementType:
    return SCALARS["u" * (not is_signed) + _INTEGERS[size]]


def suffix(lane: ElementType) -> str:
    return {"float": "f", "signed": "i", "unsigned": "u"}[lane.kind] + str(8 * lane.size)


def vector(lane: ElementType) -> ir.Type:
    return ir.Type(f"v_{suffix(lane)}")


def lanes(size: int) -> ir.Value:
    return ir.Name("V_BYTES") if size == 1 else ir.Name("V_BYTES") // size


@dataclass(eq=False)
class Register:
    """`op` is one of C's operators, one of the vector layer's functions, or one of these, with this `detail`:

    address  an Address            scalar  an Expr that is the same in every lane
    table    a Table or Parameter  lanes   an Expr of `operand` leaves, which is computed lane by lane
    array    a Table or Parameter  choose  none; a scalar picks one of two registers
    variable  what names it, for whoever prints it
    put      none; a store that may go around the cache

    gathers.py adds a few more.
    """

    op: str
    lane: ElementType
    operands: tuple["Operand", ...]
    detail: Any
    varies: bool  # with the column or the row
    name: str | None = None
    comment: tuple[str, ...] = ()

    @property
    def refs(self) -> list["Ref"]:
        return [operand for operand in self.operands if isinstance(operand, Ref)]

    @property
    def is_leaf(self) -> bool:
        """Such a one is no vector, and is written out wherever it is used."""
        return self.op in ("address", "scalar", "array", "variable")

    @property
    def cost(self) -> int:
        return _COSTS.get(self.op, _COSTS.get(self.op.rpartition("_")[0], 1)) * self.varies


class Ref(NamedTuple):
    """A register as it is `dy` rows further down, with its bits seen as lanes of this type."""

    register: Register
    dy: int
    lane: ElementType

    def moved(self, dy: int) -> "Ref":
        return Ref(self.register, self.dy + dy, self.lane) if self.register.varies else self

    def seen_as(self, lane: ElementType) -> "Ref":
        return Ref(self.register, self.dy, lane)


class Constant(NamedTuple):
    """A scalar operand."""

    text: str  # tells 0.0 from -0.0
    number: int | float
    element: ElementType | None  # None for a plain int


Operand = Ref | Constant


def constant(number: int | float, element: ElementType | None = None) -> Constant:
    number = converted(number, element) if element else number
    is_small = element is None or (not is_float(element) and abs(number) < 1 << 31)
    return Constant(repr(number), number, None if is_small else element)


class Registers:
    def __init__(self) -> None:
        self._made: dict[object, Register] = {}

    def make(self, op: str, lane: ElementType, *operands: Operand, detail: Any = None, varies: bool = False) -> Ref:
        moving = [each for each in operands if isinstance(each, Ref) and each.register.varies]
        dy = moving[0].dy if moving else 0
        if dy:
            operands = tuple(each.moved(-dy) if isinstance(each, Ref) else each for each in operands)
        key = op, lane.name, operands, detail
        if key not in self._made:
            self._made[key] = Register(op, lane, operands, detail, varies or bool(moving))
        return Ref(self._made[key], dy, lane)

    def call(self, function: str, lane: ElementType, *operands: Operand, result: ElementType | None = None) -> Ref:
        """v_FUNCTION_LANE, whose vector operands all have such lanes."""
        seen = (each.seen_as(lane) if isinstance(each, Ref) else each for each in operands)
        return self.make(f"v_{function}_{suffix(lane)}", result or lane, *seen)

    def operator(self, op: str, lane: ElementType, *operands: Ref, result: ElementType | None = None) -> Ref:
        """C broadcasts a scalar that is beside a vector."""
        seen: list[Operand] = [each.seen_as(lane) for each in operands]
        for index, each in enumerate(operands if len(operands) == 2 else ()):
            if (
                (index or op not in ("<<", ">>"))
                and (number := self.number(each)) is not None
                and self.number(operands[1 - index]) is None
            ):
                seen[index] = constant(number, lane)
        return self.make(op, result or lane, *seen)

    def splat(self, number: int | float, lane: ElementType) -> Ref:
        return self.make(f"v_splat_{suffix(lane)}", lane, constant(number, lane))

    @staticmethod
    def number(ref: Ref) -> int | float | None:
        is_splat = ref.register.op.startswith("v_splat") and is_float(ref.lane) == is_float(ref.register.lane)
        operand = ref.register.operands[0] if is_splat else None
        return operand.number if isinstance(operand, Constant) else None

    def scalar(self, node: Expr, varies: bool) -> Ref:
        return self.make("scalar", node.type, detail=node, varies=varies)


def needed_for(roots: Iterable[Ref]) -> list[Register]:
    """Every register once, after its operands."""
    return in_order((root.register for root in roots), operands=lambda each: [ref.register for ref in each.refs])


def flattened(roots: Sequence[Ref]) -> list[Ref]:
    """With a register for each row that one is needed for, so that only leaves are seen at other rows."""
    order, rows = needed_for(roots), defaultdict[Register, dict[int, Register]](dict)
    for ref in roots:
        rows[ref.register][ref.dy] = ref.register
    for register in reversed(order):
        for row, ref in itertools.product(rows[register], register.refs):
            rows[ref.register][ref.moved(row).dy] = ref.register

    def copied(ref: Ref) -> Ref:
        return ref if ref.register.is_leaf else Ref(rows[ref.register][ref.dy], 0, ref.lane)

    for register in order:
        for row in rows[register]:
            operands = tuple(copied(each.moved(row)) if isinstance(each, Ref) else each for each in register.operands)
            rows[register][row] = replace(register, operands=operands)
    return list(map(copied, roots))
