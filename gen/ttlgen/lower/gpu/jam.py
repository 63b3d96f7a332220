"""Unroll and jam: the elements of a register tile go through each run-time loop together, and so share their loads."""

import functools
import itertools
from dataclasses import replace

from ttlgen.language.arithmetic import INT, LONG
from ttlgen.language.graph import Expr, Graph, in_order, labelled
from ttlgen.language.ranges import Ranges
from ttlgen.plan.gathers import terms_of
from ttlgen.plan.passes import Pass, Place


def jammed(graph: Graph, step: Pass, columns: int, rows: int) -> Pass:
    """A pass whose one element writes the whole tile."""
    offsets = [(dx, dy) for dy, dx in itertools.product(range(rows), range(columns))]
    copies = _Copies(graph, offsets)
    for node in in_order(step.roots):
        copies.add(node)
    writes = {
        _moved(place, *offset): copies.of[value][number]
        for number, offset in enumerate(offsets)
        for place, value in step.writes.items()
    }
    return replace(step, writes=writes)


def _moved(place: Place, dx: int, dy: int) -> Place:
    return place._replace(dx=place.dx + dx * place.view.step.numerator, dy=place.dy + dy)


class _Copies:
    """Each node, at each offset. Copies that are equal are one node."""

    def __init__(self, graph: Graph, offsets: list[tuple[int, int]]) -> None:
        self._graph, self._offsets, self._ranges = graph, offsets, Ranges()
        self.of: dict[Expr, list[Expr]] = {}

    def add(self, node: Expr) -> None:
        operands = [self._indices(each) if node.op == "gather" else self.of[each] for each in node.operands]
        copies = (self._copy(node, number, [each[number] for each in operands]) for number in range(len(self._offsets)))
        self.of[node] = [labelled(copy, node.name, node.comment) for copy in copies]

    def _copy(self, node: Expr, number: int, operands: list[Expr]) -> Expr:
        graph, offset, detail = self._graph, self._offsets[number], node.detail
        match node.op:
            case "position" if detail < len(offset) and offset[detail]:
                return graph.node("+", LONG, node, graph.constant(offset[detail], LONG))
            case "read":
                detail = _moved(detail, *offset)
            case "running":
                detail = detail, number
            case "loop":
                own = node.operands[1:]
                operands[1:] = (self.of[each][copy] for copy in range(len(self._offsets)) for each in own)
                detail += number * len(own) // 2
        return graph.node(node.op, node.type, *operands, detail=detail)

    def _indices(self, index: Expr) -> list[Expr]:
        """As sums that end with their constants, so that neighbours have the same node for the same element."""
        graph, (terms, constant) = self._graph, terms_of(index, self._ranges)
        plus, found = functools.partial(graph.node, "+", INT), list[Expr]()
        axes = {term: term.detail for term in terms if term.op == "position" and term.detail < 2}
        for number, offset in enumerate(self._offsets):
            own = {term: graph.cast(term if term in axes else self.of[term][number], INT) for term in terms}
            parts = [
                own[t] if n == 1 else graph.node("*", INT, own[t], graph.constant(n)) for t, n in terms.items() if n
            ]
            moved = constant + sum(terms[term] * offset[axis] for term, axis in axes.items())
            found.append(functools.reduce(plus, [*parts, *[graph.constant(moved)] * bool(moved or not parts)]))
        return found
