"""Finds the loops over large windows that the front end unrolled, so that they can be loops again.

Such a loop leaves a chain of steps that differ only in their constants, and in where they read. In a rolled loop,
`carried` is the result so far, and `step` is the window's column or row, with its name and count.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ttlgen.language.arithmetic import INT, UCHAR, is_float
from ttlgen.language.graph import Expr, Graph, Table, in_order, labelled, varying_along_row
from ttlgen.language.ranges import Range, Ranges
from ttlgen.language.sums import multiples
from ttlgen.plan.passes import Halo, Place, View, halos

WINDOW_X, WINDOW_Y = "window_x", "window_y"
_FEWEST_STEPS = 37
LONG_CHAIN, _FEWEST_IN_LONG_CHAIN = 128, 8  # steps; its rows may be in different views, and are then rolled one by one
_LARGEST_STEP, _LARGEST_OPENED = 400, 24  # nodes: of a step, and of a value that all the steps share


class Window(NamedTuple):
    """The places that a loop visits, and their order."""

    width: int
    height: int
    spacing: int  # of its columns
    places: tuple[tuple[int, int], ...]
    is_by_columns: bool
    is_reversed: tuple[bool, bool]  # along x, and along y


@dataclass(eq=False)
class Fold:
    carried: Expr  # which stands for the result too
    start: Expr
    step: Expr
    window: Window
    is_visited: Expr | None  # for a window with holes
    views: dict[View, View]  # for each view that moves with the window's corner, the one that it shows


class _Step(NamedTuple):
    shape: tuple[object, ...]  # its nodes in prefix order
    leaves: tuple[Expr, ...]  # its constants and reads


def rolled(graph: Graph, roots: Sequence[Expr], ranges: Ranges) -> tuple[list[Expr], list[Fold]]:
    """The roots in terms of the folds, which are in the order that they must run in."""
    if len(nodes := in_order(roots)) < _FEWEST_STEPS or any(node.op == "loop" for node in nodes):
        return list(roots), []
    chains = _Chains(graph, roots, ranges)
    found, folds, new = dict(chains.runs()), list[Fold](), dict[Expr, Expr]()

    def folded(links: list[Expr], steps: list[_Step]) -> Fold | None:
        """A chain that starts from the window's centre has a first step that is out of order."""
        folds = (_Folder(graph, ranges, new, links[first:], steps[first:]).fold() for first in (0, 1))
        return next(filter(None, folds), None)

    for node in in_order(roots):
        if node in found and (fold := folded(*found[node])):
            folds.append(fold)
            new[node] = labelled(fold.carried, node.name)
        else:
            copy = graph.node(node.op, node.type, *(new[each] for each in node.operands), detail=node.detail)
            new[node] = labelled(copy, node.name, node.comment)
    return [new[root] for root in roots], folds


def _kind(node: Expr) -> tuple[str, object]:
    return "+" if node.op == "-" else node.op, node.type


class _Chains:
    def __init__(self, graph: Graph, roots: Sequence[Expr], ranges: Ranges) -> None:
        self._graph, self._ranges, self._halos, varying = graph, ranges, halos(roots), varying_along_row(roots)
        self._uses = Counter(operand for node in self._halos for operand in node.operands)
        self._lengths, self._sizes = Counter[Expr](), Counter[Expr]()
        self._previous: dict[Expr, Expr] = {}
        for node in self._halos:
            self._sizes[node] = min(1 + sum(self._sizes[each] for each in node.operands), _LARGEST_STEP)
            near = [node]
            for _ in range(3 * (node in varying)):
                near = [operand for each in near for operand in each.operands]
                for link in near:
                    if _kind(link) == _kind(node) and link in varying and self._lengths[link] >= self._lengths[node]:
                        self._previous[node], self._lengths[node] = link, self._lengths[link] + 1

    def runs(self) -> Iterator[tuple[Expr, tuple[list[Expr], list[_Step]]]]:
        """For the last link of each long run of equal steps: the links from the one before it on, and the steps."""
        done, in_long_chain = set[Expr](), set[Expr]()
        for end in reversed(self._halos):
            is_long = end in in_long_chain or self._lengths[end] >= LONG_CHAIN
            fewest = _FEWEST_IN_LONG_CHAIN if is_long else _FEWEST_STEPS
            if end in done or self._lengths[end] < fewest or self._halos[end] != Halo():
                continue
            links, steps = [end], list[_Step]()
            while self._find_previous(links) and (step := self._step(links[-1])):
                if steps and step.shape != steps[0].shape:
                    break
                steps.append(step)
                links.append(self._previous[links[-1]])
            done.update(
                in_order(links[:-1], {links[-1], *filter(self._is_shared, self._uses)} if len(steps) > 1 else links)
            )
            done.discard(links[-1])
            if len(steps) >= fewest:
                in_long_chain.update(links[-1:] if is_long else ())
                yield end, (links[::-1], steps[::-1])

    def _find_previous(self, links: list[Expr]) -> bool:
        """The first steps of a chain follow something of another kind, or the simplifier has dropped their start."""
        link = links[-1]
        if link not in self._previous and len(links) > 2 and link.operands:
            if _kind(link) == _kind(links[0]) and links[1] in links[0].operands:
                self._previous[link] = link.operands[links[0].operands.index(links[1])]
            elif links[0].op in ("+", "-", "min", "max") and not is_float(link.type):
                op = "+" if links[0].op == "-" else links[0].op
                start = self._graph.constant(0 if op == "+" else self._ranges[link][op == "min"], link.type)
                whole = self._graph.node(op, link.type, start, link)
                self._previous[whole] = start
                if (step := self._step(whole)) and step.shape == self._step(links[0]).shape:  # type: ignore[union-attr]
                    links[-1] = whole
        return links[-1] in self._previous

    def _is_shared(self, node: Expr) -> bool:
        return self._uses[node] >= _FEWEST_STEPS and self._sizes[node] > _LARGEST_OPENED

    def _step(self, link: Expr) -> _Step | None:
        previous, shape, leaves = self._previous[link], list[object](), list[Expr]()
        pending = [link]
        if link.op in ("+", "-") and link.operands[0] is previous:  # a factor of 1 has been simplified away
            term, factor = _multiple(link.operands[1])
            shape += [("+", link.type, None, 2), "carried", ("*", link.type, None, 2), ("const", link.type)]
            leaves.append(self._graph.constant(factor if link.op == "+" else -factor, link.type))
            pending = [term]
        while pending:
            node = pending.pop()
            if node.op == "tap" or len(shape) > _LARGEST_STEP:
                return None
            if node is previous:
                shape.append("carried")
            elif node.op in ("const", "read"):
                shape.append((node.op, node.type if node.is_constant else (node.detail.view, node.detail.channel)))
                leaves.append(node)
            elif self._is_shared(node):
                shape.append(node)
            else:
                shape.append((node.op, node.type, node.detail, len(node.operands)))
                pending += reversed(node.operands)
        return _Step(tuple(shape), tuple(leaves))


def _multiple(term: Expr) -> tuple[Expr, int | float]:
    if term.op == "*" and any(each.is_constant for each in term.operands):
        factor, value = sorted(term.operands, key=lambda each: not each.is_constant)
        return value, factor.detail
    parts = multiples(term)
    return parts[0] if parts and len(parts) == 1 else (term, 1)


class _Folder:
    def __init__(
        self, graph: Graph, ranges: Ranges, new: dict[Expr, Expr], links: list[Expr], steps: list[_Step]
    ) -> None:
        self._graph, self._ranges, self._new, self._links, self._shape = graph, ranges, new, links, steps[0].shape
        self._leaves = list(zip(*(step.leaves for step in steps), strict=True))  # each one's node in every step
        self._views: dict[View, View] = {}

    def fold(self) -> Fold | None:
        moving = [each for each in self._leaves if each[0].op == "read" and len(set(each)) > 1]
        paths = {
            tuple((n.detail.dx - each[0].detail.dx, n.detail.dy - each[0].detail.dy) for n in each) for each in moving
        }
        window = _window(*paths) if len(paths) == 1 and all(each[0].detail.view.every == 1 for each in moving) else None
        if not window:
            return None
        graph, end = self._graph, self._links[-1]
        carried, start = graph.node("carried", end.type, detail=end), self._new.get(self._links[0], self._links[0])
        if not is_float(end.type):
            self._ranges.assume(carried, Range.around(bound for link in self._links for bound in self._ranges[link]))
        step = self._built(iter(self._shape), (self._leaf(each, window) for each in self._leaves), carried)
        has_holes = len(window.places) < window.width * window.height
        is_visited = (
            self._table("is_visited", [graph.constant(1, UCHAR)] * len(window.places), window, 0) if has_holes else None
        )
        return Fold(carried, start, step, window, is_visited, {b: a for a, b in self._views.items()})

    def _built(self, shape: Iterator[Any], leaves: Iterator[Expr], carried: Expr) -> Expr:
        match next(shape):
            case Expr() as shared:
                return self._new[shared]
            case (op, element, detail, count):
                operands = [self._built(shape, leaves, carried) for _ in range(count)]
                is_same = op == "*" and operands[0].is_constant and operands[0].detail == 1
                return operands[1] if is_same else self._graph.node(op, element, *operands, detail=detail)
            case "carried":
                return carried
        return next(leaves)

    def _leaf(self, nodes: tuple[Expr, ...], window: Window) -> Expr:
        first = nodes[0]
        if len(set(nodes)) == 1:
            return first
        if first.is_constant:
            return self._linear(nodes, window) or self._table("weights", nodes, window, first.detail)
        (view, dx, dy, channel), (x, y) = first.detail, window.places[0]
        corner = Place(self._views.setdefault(view, replace(view)), dx - x * window.spacing, dy - y, channel)
        read = self._graph.node("read", first.type, detail=corner)
        return read if is_float(first.type) else self._ranges.assume(read, self._ranges[first])

    def _position(self, window: Window, across: int, down: int, offset: int = 0) -> Expr:
        graph, total = self._graph, None
        for name, size, factor in (WINDOW_Y, window.height, down), (WINDOW_X, window.width, across):
            if factor and size > 1:
                term = self._ranges.assume(graph.node("step", INT, detail=(name, size)), Range(0, size - 1))
                term = graph.node("*", INT, graph.constant(factor), term) if factor != 1 else term
                total = graph.node("+", INT, total, term) if total else term
        assert total
        return graph.node("+", INT, total, graph.constant(offset)) if offset else total

    def _linear(self, nodes: tuple[Expr, ...], window: Window) -> Expr | None:
        """Such as the index of a weight."""
        if nodes[0].type is not INT:
            return None
        values = {place: node.detail for place, node in zip(window.places, nodes, strict=True)}
        across, down = (
            next((values[x + dx, y + dy] - value for (x, y), value in values.items() if (x + dx, y + dy) in values), 0)
            for dx, dy in ((1, 0), (0, 1))
        )
        offsets = {value - across * x - down * y for (x, y), value in values.items()}
        is_small = max(map(abs, (across, down, *offsets))) < 1 << 20
        return self._position(window, across, down, *offsets) if len(offsets) == 1 and is_small else None

    def _table(self, name: str, nodes: Sequence[Expr], window: Window, hole: int | float) -> Expr:
        values = {place: node.detail for place, node in zip(window.places, nodes, strict=True)}
        table = Table(name, tuple(values.get((x, y), hole) for y in range(window.height) for x in range(window.width)))
        return self._graph.node("lookup", nodes[0].type, self._position(window, 1, window.width), detail=table)


def _window(path: tuple[tuple[int, int], ...]) -> Window | None:
    """If the path goes through a rectangle in order, and visits much of it."""
    left, top = (min(along) for along in zip(*path, strict=True))
    spacing = math.gcd(*(x - left for x, _ in path)) or 1
    places = tuple(((x - left) // spacing, y - top) for x, y in path)
    width, height = (max(along) + 1 for along in zip(*places, strict=True))
    for is_by_columns, *is_reversed in itertools.product((False, True), repeat=3):
        keys = [
            (-x if is_reversed[0] else x, -y if is_reversed[1] else y)[:: 1 if is_by_columns else -1] for x, y in places
        ]
        if all(a < b for a, b in itertools.pairwise(keys)) and 5 * len(places) >= width * height:
            return Window(width, height, spacing, places, is_by_columns, (is_reversed[0], is_reversed[1]))
    return None
