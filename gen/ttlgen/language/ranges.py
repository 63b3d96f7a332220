"""The minimum and maximum of each integer, which decide narrow types and the guards that can go."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from ttlgen.language import arithmetic
from ttlgen.language.arithmetic import is_float, limits, quotient
from ttlgen.language.graph import Expr, Table, in_order
from ttlgen.language.loops import MAX_COUNT
from ttlgen.spec.types import SCALARS, ElementType

MAX_SIZE = 1 << 48  # along one axis; kernels refuse more
_MARGIN = (1 << 23) - 1  # stages, and a GPU's last work-items, lie outside the output
_NARROW_TYPES = "uchar", "char", "short", "ushort", "int"


class Range(NamedTuple):
    min: int
    max: int

    @classmethod
    def around(cls, values: Iterable[int]) -> "Range":
        ordered = sorted(values)
        return cls(ordered[0], ordered[-1])

    def holds(self, value: int) -> bool:
        return self.min <= value <= self.max

    @property
    def is_like_position(self) -> bool:
        return max(self.max, -self.min) <= MAX_SIZE + _MARGIN

    def fits(self, element: ElementType) -> bool:
        low, high = limits(element)
        return low <= self.min and self.max <= high


class Ranges:
    def __init__(self, min_size: int = 1) -> None:
        self._narrow_types = [SCALARS[name] for name in _NARROW_TYPES if SCALARS[name].size >= min_size]
        self._exact: dict[Expr, Range] = {}

    def __getitem__(self, node: Expr) -> Range:
        return Range(*limits(node.type)) if self.wraps(node) else self._exact[node]

    def wraps(self, node: Expr) -> bool:
        """Whether the true result can be outside the node's type."""
        if node not in self._exact:
            for part in in_order([node], self._exact):
                if part not in self._exact:
                    self._exact[part] = Range(0, 0) if is_float(part.type) else self._range(part)
        return not self._exact[node].fits(node.type)

    def assume(self, node: Expr, known: Range) -> Expr:
        """For a node whose range does not follow from its operands."""
        self._exact[node] = known
        return node

    def narrowest(self, *nodes: Expr) -> ElementType:
        """The smallest type that holds all these values, which have one type."""
        element = nodes[0].type
        if is_float(element):
            return element
        values = Range.around(bound for node in nodes for bound in self[node])
        return next((n for n in self._narrow_types if n.size < element.size and values.fits(n)), element)

    def _range(self, node: Expr) -> Range:
        whole = Range(*limits(node.type))
        if node.is_condition:
            return Range(0, 1)
        if node.op == "convert" and node.detail:
            return Range(-node.detail, node.detail)
        if any(is_float(operand.type) for operand in node.operands):
            return whole
        match node.op, [self[operand] for operand in node.operands]:
            case "const", _:
                return Range(node.detail, node.detail)
            case "position", _:
                return Range(-_MARGIN, MAX_SIZE + _MARGIN)
            case "size" | "extent", _:
                return Range(0, MAX_SIZE)
            case "lookup", _ if isinstance(node.detail, Table):
                return Range.around(map(int, node.detail.values))
            case "cast" | "tap", [a]:
                return a
            case "neg", [a]:
                return Range(-a.max, -a.min)
            case "~", [a]:
                return Range(~a.max, ~a.min)
            case "abs", [a]:
                return Range(max(a.min, -a.max, 0), max(a.max, -a.min))
            case "iteration", [count]:  # never one value, for which a constant would take its place
                return Range(0, max(min(count.max, MAX_COUNT) - 1, 1))
            case "box_sum", [term, *counts]:
                terms = math.prod(min(count.max, MAX_COUNT) for count in counts)
                return Range.around([0, *(bound * terms for bound in term)])
            case "popcount", [a]:
                return Range(0, a.max.bit_length())
            case "requantise", [a, b, shift] if shift.max <= 0:  # or the value may wrap
                return Range.around(arithmetic.requantised(x, y, z) for x in a for y in b for z in shift)
            case "select", [_, a, b]:
                return Range.around([*a, *b])
            case op, [a, b]:
                return _binary(op, a, b, 8 * node.type.size) or whole
        return whole


def _binary(op: str, a: Range, b: Range, bits: int) -> Range | None:
    match op:
        case "+" | "-" | "*":
            return Range.around(arithmetic.MODULAR[op](x, y) for x in a for y in b)
        case "min":
            return Range(min(a.min, b.min), min(a.max, b.max))
        case "max":
            return Range(max(a.min, b.min), max(a.max, b.max))
        case "/":
            return Range.around(quotient(x, y) for x in a for y in (*b, -1, 0, 1) if b.holds(y))
        case "%":
            largest = max(b.max, -b.min, 1) - 1
            return Range(max(min(a.min, 0), -largest), min(max(a.max, 0), largest))
        case "<<" | ">>":
            counts = b if b.min >= 0 and b.max < bits else Range(0, bits - 1)
            return Range.around(x << y if op == "<<" else x >> y for x in a for y in counts)
        case "&" if a.min >= 0 or b.min >= 0:
            return Range(0, min(operand.max for operand in (a, b) if operand.min >= 0))
        case "^" if any(side.min == side.max and side.min in (-1, (1 << bits) - 1) for side in (a, b)):
            return Range.around(x ^ y for x in a for y in b)  # a complement, which turns a range over
        case "&" | "|" | "^":
            width = max((~bound if bound < 0 else bound).bit_length() for bound in (*a, *b))
            return Range(0 if min(a.min, b.min) >= 0 else -1 << width, (1 << width) - 1)
    return None
