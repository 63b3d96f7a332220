"""Values that repeat along a row, such as `x & 1`. With a register for each phase, they are the same in every lane."""

import math
from collections.abc import Sequence

from ttlgen.language.graph import Expr, Graph, in_order, varying_along_row
from ttlgen.language.ranges import Ranges
from ttlgen.language.simplify import simplified

_LONGEST = 4


def period_of(node: Expr, may_be_negative: bool) -> int:
    """Of a remainder of x itself, or 0. `%` repeats only from 0 on."""
    if node.op not in ("&", "%") or not node.operands[1].is_constant:
        return 0
    value, period = node.operands[0], node.operands[1].detail + (node.op == "&")
    while value.op == "cast" and value.type.kind != "float" and (node.op == "&" or value.type.size == 8):
        value = value.operands[0]
    if node.op == "&" and value.op in ("+", "-") and value.operands[1].is_constant:
        value = value.operands[0]
    repeats = period in (2, 4) if node.op == "&" else 2 <= period <= _LONGEST and not may_be_negative
    return period if value.is_x and repeats else 0


class Periods:
    """`allowed` is a number that the period must divide, if there is one."""

    def __init__(self, roots: Sequence[Expr], may_be_negative: bool, allowed: int = 0) -> None:
        varying = varying_along_row(roots)
        self.nodes: set[Expr] = set()
        self.period = 1
        for node in in_order(roots):
            if (own := period_of(node, may_be_negative)) and allowed % own == 0:
                self.period = math.lcm(self.period, own)
                self.nodes.add(node)
            elif node.op not in ("tap", "reduce", "scan") and (moving := varying.intersection(node.operands)):
                self.nodes |= {node} if moving <= self.nodes else set()

    def at(self, graph: Graph, node: Expr, column: int, ranges: Ranges) -> Expr:
        """The node's value in that column, which no longer depends on x."""
        rule = lambda each: graph.constant(column % self.period, each.type) if each.is_x else each  # noqa: E731
        return simplified(graph, graph.rewritten([node], rule), ranges)[0]
