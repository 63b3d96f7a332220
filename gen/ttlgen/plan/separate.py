"""Rewrites windows to work along rows first, and then down columns. No result changes.

Vector code computes several rows at once, so what it finds for one row serves those above and below for nothing. A
value from the next column must be computed again.
"""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ttlgen.language.graph import Expr, Graph, in_order, inside_loops, labelled, varying_along_row
from ttlgen.language.ranges import Ranges
from ttlgen.language.sums import keeps_value, multiples
from ttlgen.plan.costs import stages
from ttlgen.plan.normalise import shifted

_MAX_STEPS = 8192  # in taking one window apart
_MAX_TERMS = 64  # in all the different rows of a window

Row = tuple[tuple[Expr, int, int], ...]  # terms, with their dx and factor


class _Term(NamedTuple):
    value: Expr
    dx: int
    dy: int


def separated(graph: Graph, roots: Sequence[Expr], ranges: Ranges) -> list[Expr]:
    return _Windows(graph, roots, ranges).rewritten


def _kind(node: Expr) -> str | None:
    return node.op if node.op in ("min", "max") else "+" if multiples(node) else None


class _Windows:
    def __init__(self, graph: Graph, roots: Sequence[Expr], ranges: Ranges) -> None:
        self._graph, self._ranges = graph, ranges
        self._stages, self._varying = stages(roots), varying_along_row(roots)
        order = in_order(roots)
        self._uses = Counter([*roots, *(operand for node in order for operand in node.operands)])
        inner = {
            each for node in order for each in node.operands if self._uses[each] == 1 and _kind(each) == _kind(node)
        }
        inner |= inside_loops(order).keys()  # which cannot be stages
        self._new: dict[Expr, Expr] = {}
        for node in order:
            window = self._window(node) if node in self._varying and node not in inner and _kind(node) else None
            copy = window or graph.node(
                node.op, node.type, *map(self._new.__getitem__, node.operands), detail=node.detail
            )
            self._new[node] = labelled(copy, node.name, node.comment)
        self.rewritten = [self._new[root] for root in roots]

    def _is_exact(self, node: Expr, root: Expr) -> bool:
        """Whether the node can be computed in the root's type."""
        if node.type is root.type:
            return True
        if _kind(root) == "+" or node.type.kind == "float":
            return not self._ranges.wraps(node)
        return all(self._ranges[operand].fits(root.type) for operand in node.operands)

    def _terms(self, root: Expr) -> tuple[Counter[_Term], set[Expr]] | None:
        """The terms of a sum, a minimum or a maximum with their factors, and the nodes that were taken apart."""
        terms, opened, pending = Counter[_Term](), set[Expr](), [(root, 0, 0, 1)]
        for _ in range(_MAX_STEPS):
            if not pending:
                return terms, opened
            node, dx, dy, factor = pending.pop()
            is_own = node is root or self._uses[node] == 1 or node in self._stages
            if node.op == "tap":
                pending.append((node.operands[0], dx + node.detail[0], dy + node.detail[1], factor))
            elif keeps_value(node, self._ranges):
                pending.append((node.operands[0], dx, dy, factor))
            elif _kind(node) == _kind(root) and node in self._varying and is_own and self._is_exact(node, root):
                opened.add(node)
                parts = multiples(node) or [(operand, 1) for operand in node.operands]
                pending += [(part, dx, dy, factor * times) for part, times in reversed(parts)]
            else:
                terms[self._term(self._new[node], dx, dy, node in self._varying)] += factor
        return None

    def _term(self, value: Expr, dx: int, dy: int, varies: bool) -> _Term:
        if not varies:
            return _Term(shifted(self._graph, value, (0, dy, 0)), 0, 0)
        if value.op == "load":
            across, down = (
                at // step.numerator
                for at, step in zip(value.detail.offset[:2], value.detail.tensor.step, strict=False)
            )
            return _Term(shifted(self._graph, value, (-across, -down, 0)), dx + across, dy + down)
        return _Term(value, dx, dy)

    def _window(self, root: Expr) -> Expr | None:
        if not (found := self._terms(root)):
            return None
        (terms, opened), is_sum = found, _kind(root) == "+"
        rows: defaultdict[tuple[object, int], list[tuple[Expr, int, int]]] = defaultdict(list)
        for (value, dx, dy), factor in sorted(terms.items(), key=lambda item: (item[0].dy, item[0].dx)):
            family = (value.detail.tensor, value.detail.offset[1:]) if value.op == "load" else value
            rows[family, dy] += [(value, dx, factor if is_sum else 1)] * (factor != 0)
        columns: defaultdict[Row, dict[int, int]] = defaultdict(dict)  # for each row, its factor at each dy
        for (_, dy), row in rows.items():
            if row:
                common = math.gcd(*(factor for *_, factor in row)) * (1 if row[-1][2] > 0 else -1)
                columns[tuple((value, dx, factor // common) for value, dx, factor in row)][dy] = common
        shares = any(len(row) > 1 and len(column) > 1 for row, column in columns.items())
        size = sum(len(row) + len(column) - 1 for row, column in columns.items())
        if not shares or size > 2 * len(opened) + 2 or (len(columns) > 2 and is_sum and size > _MAX_TERMS):
            return None
        parts = [part for row, column in columns.items() for part in self._down(root, self._along(root, row), column)]
        if len(parts) == 1 and parts[0][0].op == "tap" and parts[0][1] == 1 and root.name:  # the root, but for its row
            parts[0][0].operands[0].name = root.name
        return self._combined(root, sorted(parts, key=lambda part: part[0].is_constant))

    def _along(self, root: Expr, row: Row) -> Expr:
        parts = [(self._graph.cast(self._at(value, dx, 0), root.type), factor) for value, dx, factor in row]
        return labelled(self._combined(root, parts), f"{root.name or 'window'}_across" if len(row) > 1 else None)

    def _down(self, root: Expr, value: Expr, column: dict[int, int]) -> list[tuple[Expr, int]]:
        """Factors such as 1 4 6 4 1 need only additions: each adds a row to the one below it."""
        top = min(column)
        factors = [column.get(dy, 0) for dy in range(top, max(column) + 1)]
        name = f"{root.name or 'window'}_down"
        while _kind(root) == "+" and len(column) > 2 and (halved := _without_pair(factors)):
            value = labelled(self._graph.node("+", root.type, value, self._at(value, 0, 1)), name)
            factors = halved
        return [(self._at(value, 0, dy), factor) for dy, factor in enumerate(factors, top) if factor]

    def _at(self, value: Expr, dx: int, dy: int) -> Expr:
        if (value.operands[0] if value.op == "cast" else value).op in ("load", "const", "position") or not (dx or dy):
            return shifted(self._graph, value, (dx, dy, 0))
        return self._graph.node("tap", value.type, value, detail=(dx, dy, 0))

    def _combined(self, root: Expr, parts: list[tuple[Expr, int]]) -> Expr:
        graph, element = self._graph, root.type
        if _kind(root) != "+":
            return _tree(graph, root.op, [value for value, _ in parts])

        def added(total: Expr, part: tuple[Expr, int]) -> Expr:
            return graph.node("+" if part[1] > 0 else "-", element, total, times(part[0], abs(part[1])))

        def times(value: Expr, factor: int) -> Expr:
            return value if factor == 1 else graph.node("*", element, value, graph.constant(factor, element))

        first = next((part for part in parts if part[1] > 0 and not part[0].is_constant), parts[0])
        return functools.reduce(added, (part for part in parts if part is not first), times(*first))


def _tree(graph: Graph, op: str, values: list[Expr]) -> Expr:
    """Its halves are powers of two, so that windows of neighbouring rows have branches in common."""
    if len(values) == 1:
        return values[0]
    half = 1 << (len(values) - 1).bit_length() - 1
    return graph.node(op, values[0].type, _tree(graph, op, values[:half]), _tree(graph, op, values[half:]))


def _without_pair(factors: list[int]) -> list[int] | None:
    """The quotient by (1, 1), if it is exact, has one sign and needs no more multiplications."""
    quotient = [factors[0]]
    for factor in factors[1:]:
        quotient.append(factor - quotient[-1])
    is_exact = len(factors) > 1 and quotient.pop() == 0 and all(each * factors[0] >= 0 for each in quotient)
    return quotient if is_exact and len({*quotient} - {0}) <= len({*factors} - {0}) else None
