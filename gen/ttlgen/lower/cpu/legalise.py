"""Rewrites what vector units lack in terms of what they have. It adds these kinds of node:

start        the first column of an iteration          lane     a lane's column, counted from there
convert      between an integer and a float of its size, with the value in range
round_below, trunc_below                               as in the vector layer, with their limit as the detail
"""

import math
from collections.abc import Container, Sequence

from ttlgen.language.arithmetic import DOUBLE, FLOAT, INT, LONG, UINT, converted, is_float, is_packed, limits
from ttlgen.language.graph import Expr, Graph, Table, in_order, labelled, varying_along_row
from ttlgen.language.ranges import MAX_SIZE, Range, Ranges
from ttlgen.language.sums import bare
from ttlgen.lower.cpu.division import by_reciprocal
from ttlgen.lower.cpu.registers import integer

_FARTHEST_LANE = 1 << 13
_COMPARED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}  # with the operands exchanged


class _Legaliser:
    def __init__(self, graph: Graph, ranges: Ranges, widest: int) -> None:
        self._graph, self._ranges = graph, ranges
        self._start = ranges.assume(graph.node("start", LONG), Range(-_FARTHEST_LANE, widest + _FARTHEST_LANE))
        self._lane = ranges.assume(graph.node("lane", INT), Range(-_FARTHEST_LANE, _FARTHEST_LANE))
        self._x = self._binary("+", graph.cast(self._lane, LONG), self._start)

    def rewritten(self, node: Expr, is_uniform: Sequence[bool]) -> Expr:
        operands = node.operands
        if node.is_x:
            return self._x
        if node.op == "lookup":
            return self._lookup(node)
        if node.op in ("/", "%") and node.type in (INT, UINT) and is_uniform[1] and not operands[1].is_constant:
            return by_reciprocal(self._graph, node, self._ranges)
        if node.op in _COMPARED and any(is_uniform):
            return self._comparison(node, is_uniform[0])
        if node.op != "cast" or is_packed(node.type) or is_packed(operands[0].type):
            return node
        if is_float(node.type) == is_float(operands[0].type):
            return node
        return self._to_float(node, operands[0]) if is_float(node.type) else self._to_integer(node, operands[0])

    def _binary(self, op: str, a: Expr, b: Expr | int | float) -> Expr:
        b = b if isinstance(b, Expr) else self._graph.constant(b, a.type)
        return self._graph.node(op, INT if op in _COMPARED else a.type, a, b)

    def _offset(self, node: Expr) -> Expr | None:
        """What the node adds to x, if that is the same in every lane."""
        node = bare(node, self._ranges)
        if node is self._x:
            return self._start
        if node.op in ("+", "-") and node.operands[0] is self._x and node.operands[1].is_constant:
            return self._binary(node.op, self._start, node.operands[1]) if self._is_like_position(node) else None
        return None

    def _is_like_position(self, node: Expr) -> bool:
        return max(map(abs, self._ranges[node])) <= MAX_SIZE + (1 << 22)

    def _lookup(self, node: Expr) -> Expr:
        """The simplifier may have removed the index's clamp, which the spare lanes of a line buffer still need."""
        size = len(node.detail.values) if isinstance(node.detail, Table) else node.detail.size
        (index,), (minimum, maximum) = node.operands, self._ranges[node.operands[0]]
        index = self._binary("max", index, 0) if minimum < 0 else index
        index = self._binary("min", index, size - 1) if maximum >= size else index
        return self._graph.node("lookup", node.type, index, detail=node.detail)

    def _comparison(self, node: Expr, is_exchanged: bool) -> Expr:
        """x is compared in narrow lanes, with a limit that is counted from the iteration's start."""
        a, b = node.operands[::-1] if is_exchanged else node.operands
        if is_float(a.type) or not (start := self._offset(a)) or not self._is_like_position(b):
            return node
        limit = self._binary("-", self._graph.cast(b, LONG), start)
        limit = self._binary("min", self._binary("max", limit, -_FARTHEST_LANE - 1), _FARTHEST_LANE + 1)
        return self._binary(_COMPARED[node.op] if is_exchanged else node.op, self._lane, self._graph.cast(limit, INT))

    def _to_float(self, node: Expr, source: Expr) -> Expr:
        graph = self._graph
        if node.type is FLOAT and not self._ranges[source].fits(INT) and (start := self._offset(source)):
            # Both terms are exact, so their sum rounds only once.
            high = self._binary("&", self._binary("+", start, 1 << 23), -1 << 24)
            low = self._binary("+", self._lane, graph.cast(self._binary("-", start, high), INT))
            return self._binary("+", graph.node("convert", FLOAT, low), graph.cast(high, FLOAT))
        for whole in (integer(node.type.size, True), integer(node.type.size, False)):
            if self._ranges[source].fits(whole):
                return graph.node("convert", node.type, graph.cast(source, whole))
        return node

    def _to_integer(self, node: Expr, source: Expr) -> Expr:
        graph, (minimum, maximum) = self._graph, limits(node.type)
        if source.type is FLOAT and node.type.size < INT.size:
            op, real = ("round_below", source.operands[0]) if source.op == "rint" else ("trunc_below", source)
            whole = graph.node(op, INT, self._without_nan(real) if minimum else real, detail=maximum)
            self._ranges.assume(whole, Range(limits(INT)[0], maximum))
            return graph.cast(self._binary("max", whole, minimum), node.type)
        source = graph.cast(source, DOUBLE) if node.type.size > source.type.size else source
        digits = 24 if source.type is FLOAT else 53
        top = maximum if maximum.bit_length() <= digits else maximum + 1 - (1 << maximum.bit_length() - digits)
        assert converted(top, source.type) == top and math.isfinite(top)
        inside = self._binary(
            "min", self._binary("max", self._without_nan(source) if minimum else source, minimum), top
        )
        is_signed = node.type.kind == "signed" or (node.type.size < source.type.size or node.type.size < UINT.size)
        result = graph.cast(graph.node("convert", integer(source.type.size, is_signed), inside), node.type)
        if top == maximum:
            return result
        return graph.node(
            "select", node.type, self._binary(">", source, top), graph.constant(maximum, node.type), result
        )

    def _without_nan(self, real: Expr) -> Expr:
        return self._graph.node(
            "select", real.type, self._binary("==", real, real), real, self._graph.constant(0, real.type)
        )


def legalised(
    graph: Graph, roots: Sequence[Expr], ranges: Ranges, periodic: Container[Expr], widest: int = MAX_SIZE
) -> list[Expr]:
    """Periodic nodes stay as they are, like those that do not change along a row. No row exceeds `widest`."""
    legaliser, varying, new = _Legaliser(graph, ranges, widest), varying_along_row(roots), dict[Expr, Expr]()
    for node in in_order(roots, periodic):
        if node in periodic or node not in varying:
            new[node] = node
        else:
            copy = graph.node(node.op, node.type, *(new[each] for each in node.operands), detail=node.detail)
            copy = legaliser.rewritten(copy, [each not in varying for each in node.operands])
            new[node] = labelled(copy, node.name, node.comment)
    return [new[root] for root in roots]
