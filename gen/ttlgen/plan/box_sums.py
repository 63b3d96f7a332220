"""Finds the run-time loops that only add up integers over a rectangle. They become one more kind of node:

box_sum  (term, columns, rows)  the sum of the term over so many columns and rows, from this place on

Its term comes from gathers, positions and params alone, so it has a value at any place, and the sum can slide.
"""

import functools
from dataclasses import replace
from typing import NamedTuple

from ttlgen.language import operators
from ttlgen.language.arithmetic import INT, LONG, is_float
from ttlgen.language.graph import Expr, Graph, in_order, inside_loops, labelled, varying_along_row
from ttlgen.language.loops import Parts
from ttlgen.language.program import Program
from ttlgen.language.ranges import Range, Ranges
from ttlgen.language.sums import multiples
from ttlgen.plan.pipeline import Pipeline, pipeline_of
from ttlgen.spec.kernel import AXES
from ttlgen.spec.types import ElementType

_TIED_TO_A_PLACE = ("load", "tap", "box_sum", "loop", "running")


class _NoSum(Exception):
    pass


def with_box_sums(general: Pipeline) -> Pipeline:
    """The same pipeline, unless box sums can replace every loop that changes along a row."""
    program = general.program
    if not program.loops or general.has_rounds or general.has_bands or program.kernel.written.scheme != "direct":
        return general
    graph = program.graph.unlimited()
    roots = graph.rewritten(list(program.results.values()), _Sums(replace(program, graph=graph)).rewritten)
    nodes, varying = in_order(roots), varying_along_row(roots)
    loops = {node for node in nodes if node.op == "loop"} - inside_loops(nodes).keys()
    if not varying.isdisjoint(loops) or box_sums(in_order(loops)) or varying.isdisjoint(box_sums(nodes)):
        return general
    found = pipeline_of(replace(program, graph=graph, results=dict(zip(program.results, roots, strict=True))))
    return found if found.columns_per_pixel == general.columns_per_pixel else general


def box_sums(nodes: list[Expr]) -> list[Expr]:
    return [node for node in nodes if node.op == "box_sum"]


def by_size(sums: list[Expr]) -> list[list[Expr]]:
    sizes = dict.fromkeys(node.operands[1:] for node in sums)
    return [[node for node in sums if node.operands[1:] == size] for size in sizes]


def moved(graph: Graph, term: Expr, axis: int, distance: Expr) -> Expr:
    position = graph.node("position", LONG, detail=axis)
    return graph.replaced([term], {position: graph.node("+", LONG, position, graph.cast(distance, LONG))})[0]


def change(graph: Graph, term: Expr, axis: int, count: Expr) -> Expr:
    """What enters a sum as it moves on by one from here, less what leaves it."""
    return graph.node("-", term.type, moved(graph, term, axis, count), term)


class _Sums:
    def __init__(self, program: Program) -> None:
        self._graph, self._ranges = program.graph, Ranges()
        for loop in program.loops:  # a counter lies between its bounds, unless it overflows on the way
            low, high, own = (self._ranges[each] for each in (loop.low, loop.high, loop.counter))
            if low.fits(loop.counter.type) and high.fits(loop.counter.type):
                self._ranges.assume(loop.counter, Range.around((max(low.min, own.min), min(high.max, own.max))))

    def rewritten(self, node: Expr) -> Expr:
        if node.op != "loop" or is_float(node.type):
            return node
        graph, parts = self._graph, Parts.of(node)
        variable, wide = parts.variables[node.detail], LONG if node.type.size > INT.size else INT
        try:
            term = self._added(parts.nexts[node.detail], variable, wide)
            total = _Loop(self, parts.iteration, wide, node.type.size).sum(term, graph.constant(1))
        except (_NoSum, RecursionError):
            return node
        return graph.cast(self.plus(graph.cast(variable.operands[0], wide), labelled(total, node.name)), node.type)

    def _added(self, value: Expr, variable: Expr, wide: ElementType) -> Expr:
        """What a value adds to the variable, in as many bits as that has."""
        graph, added = self._graph, functools.partial(self._added, variable=variable, wide=wide)
        if value is variable:
            return graph.constant(0, wide)
        if is_float(value.type) or value.type.size < variable.type.size:
            raise _NoSum
        match value.op, value.operands, [variable in in_order([each]) for each in value.operands]:
            case "cast", (a,), _:
                return added(a)
            case ("+", (a, b), [True, False]) | ("+", (b, a), [False, True]):
                return self.plus(added(a), graph.cast(b, wide))
            case "-", (a, b), [True, False]:
                return graph.node("-", wide, added(a), graph.cast(b, wide))
            case "select", (test, a, b), [False, True, True]:
                return graph.node("select", wide, test, added(a), added(b))
        raise _NoSum

    def plus(self, a: Expr, b: Expr) -> Expr:
        return b if _is_zero(a) else a if _is_zero(b) else self._graph.node("+", a.type, a, b)


class _Loop:
    """Sums over one loop's iterations, as values of the type `wide` of which only `size` bytes matter."""

    def __init__(self, sums: _Sums, iteration: Expr, wide: ElementType, size: int) -> None:
        self._graph, self._ranges, self._plus = sums._graph, sums._ranges, sums.plus
        self._iteration, self._count, self._wide, self._size = iteration, iteration.operands[0], wide, size

    def sum(self, term: Expr, test: Expr) -> Expr:
        """Of the term where the test holds."""
        graph, wide, one = self._graph, self._wide, self._graph.constant(1)
        if _is_zero(term):
            return graph.constant(0, wide)
        if not self._changes(term) and not self._changes(test):
            return graph.node("*", wide, self._where(test, term), graph.cast(self._count, wide))
        if found := self._box(self._where(test, term), [one, one]):
            return found
        if is_float(term.type) or (term.type.size < self._size and self._ranges.wraps(term)):
            raise _NoSum
        match term.op, term.operands:
            case "cast", (a,) if not is_float(a.type):
                return self.sum(a, test)
            case "+", (a, b):
                return self._plus(self.sum(a, test), self.sum(b, test))
            case "-", (a, b):
                return graph.node("-", wide, self.sum(a, test), self.sum(b, test))
            case "*", factors if not all(map(self._changes, factors)):
                a, b = sorted(factors, key=self._changes)
                return graph.node("*", wide, graph.cast(a, wide), self.sum(b, test))
            case "select", (own, a, b):
                tests = (operators.binary(graph, "&&", test, e) for e in (own, operators.unary(graph, "!", own)))
                return self._plus(*map(self.sum, (a, b), tests))
            case "box_sum", (inner, *counts) if found := self._box(self._where(test, inner), counts, test):
                return found
        raise _NoSum

    def _box(self, term: Expr, counts: list[Expr], test: Expr | None = None) -> Expr | None:
        """For a term that is already summed so far along each axis, under a test that has to be the same there."""
        graph, nodes = self._graph, in_order([term])
        free = [axis for axis, count in enumerate(counts) if count is graph.constant(1)]
        if any(node.op in _TIED_TO_A_PLACE for node in nodes) or any(map(self._changes, counts)):
            return None
        for axis, direction in ((axis, direction) for axis in free for direction in (1, -1)):
            moves = {self._position(axis): direction, self._iteration: -1}
            is_kept = not test or self._is_unmoved(test, {self._position(1 - axis): 1})
            if is_kept and self._is_unmoved(term, moves):
                last = graph.node("-", INT, self._count, graph.constant(1))
                (first,) = graph.replaced([term], {self._iteration: graph.constant(0) if direction > 0 else last})
                counts[axis] = self._count
                box = graph.node("box_sum", self._wide, first, *counts)
                is_small = self._ranges[box].fits(INT)
                return (
                    graph.cast(graph.node("box_sum", INT, graph.cast(first, INT), *counts), box.type)
                    if is_small
                    else box
                )
        return None

    def _is_unmoved(self, root: Expr, moves: dict[Expr, int]) -> bool:
        """Whether a value stays the same when these nodes change by so much."""
        changes = {node: _Change(by) for node, by in moves.items()}
        for node in in_order([root], moves):
            operands = _indices(node) if node.op == "gather" else node.operands
            if node in moves or not (moving := [each for each in operands if each in changes]):
                continue
            is_cast = node.op == "cast" and not is_float(node.type)
            wrapped = any(changes[each].wraps for each in moving)
            if not (parts := [(operands[0], 1)] if is_cast else multiples(node)):
                return False
            if wrapped and node.type.size > operands[0].type.size:
                return False
            if by := sum(changes[part].by * factor for part, factor in parts if part in changes):
                changes[node] = _Change(by, wrapped or self._ranges.wraps(node))
        return root not in changes

    def _where(self, test: Expr, term: Expr) -> Expr:
        graph = self._graph
        return graph.node("select", self._wide, test, graph.cast(term, self._wide), graph.constant(0, self._wide))

    def _position(self, axis: int) -> Expr:
        return self._graph.node("position", LONG, detail=axis)

    def _changes(self, node: Expr) -> bool:
        return bool(inside_loops(in_order([node])).get(node, 0) >> self._iteration.detail & 1)


class _Change(NamedTuple):
    by: int
    wraps: bool = False  # then it holds only in the bits of its type


def _indices(gather: Expr) -> list[Expr]:
    return [index for axis, index in zip(AXES, gather.operands, strict=False) if gather.detail.tensor.has(axis)]


def _is_zero(node: Expr) -> bool:
    return node.is_constant and not node.detail
