"""Gives each gather an `int` index for each axis of its tensor, and finds the halo that a buffered scheme needs for it.

Kernels that gather have a limit on their sizes, so a wide index has a narrow one that reads the same element.
"""

import functools
from collections import Counter
from collections.abc import Callable, Sequence

from ttlgen.errors import Error
from ttlgen.language import operators
from ttlgen.language.arithmetic import INT, LONG, is_float
from ttlgen.language.gathers import FAR, MAX_SIZE
from ttlgen.language.graph import Expr, Gather, in_order
from ttlgen.language.program import Program, Results
from ttlgen.language.ranges import Range, Ranges
from ttlgen.language.sums import keeps_value, multiples
from ttlgen.plan.passes import Halo, View, halos
from ttlgen.spec.kernel import AXES, Tensor

_MARGIN = 1 << 23  # of positions outside the output, and of the constant that is kept apart from an index
_FARTHEST_HELD = 256

Terms = tuple[Counter[Expr], int]  # the factor of each, and a constant


def _terms(root: Expr, opens: Callable[[Expr], bool]) -> Terms:
    def parts(node: Expr) -> list[tuple[Expr, int]]:
        return (multiples(node) or [(node.operands[0], 1)]) if opens(node) else []

    factors, constant = Counter({root: 1}), 0
    for node in reversed(in_order([root], operands=lambda each: [part for part, _ in parts(each)])):
        if node.is_constant:
            constant += factors.pop(node) * node.detail
        elif opened := parts(node):
            factor = factors.pop(node)
            for part, times in opened:
                factors[part] += factor * times
    return factors, constant


def terms_of(index: Expr, ranges: Ranges) -> Terms:
    """An `int` as a sum that has the same low 32 bits."""

    def opens(node: Expr) -> bool:
        is_integral = node.op == "cast" and not is_float(node.operands[0].type)
        return bool(multiples(node)) or (is_integral and (node.type.size >= INT.size or keeps_value(node, ranges)))

    terms, constant = _terms(index, opens)
    return terms, (constant + (1 << 31)) % (1 << 32) - (1 << 31)


def with_int_indices(program: Program, roots: list[Expr]) -> list[Expr]:
    """After this, an `extent` is always a size of its tensor's own."""
    written = program.kernel.written
    if program.gathered and max(written.shape or [0]) > MAX_SIZE:
        raise Error(written.at("shape"), f"a kernel that gathers may have at most {MAX_SIZE} elements along an axis")
    return program.graph.rewritten(roots, _Indices(program).rewritten) if program.gathered else roots


class _Indices:
    def __init__(self, program: Program) -> None:
        self._program, self._graph, self._ranges = program, program.graph, Ranges()

    def rewritten(self, node: Expr) -> Expr:
        graph = self._graph
        if node.op == "position" and node.detail >= self._program.rank:
            return graph.constant(0, LONG)
        if node.op == "position":
            return self._ranges.assume(node, Range(-_MARGIN, MAX_SIZE + _MARGIN))
        if node.op in ("size", "extent"):
            size = node if node.op == "size" else self._size(*node.detail)
            return size if size.is_constant else self._ranges.assume(size, Range(0, MAX_SIZE))
        if node.op != "gather":
            return node
        tensor, is_buffered = node.detail.tensor, self._program.kernel.written.scheme != "direct"
        axes = map(AXES.index, self._program.axes_of(tensor))
        indices = [self._narrowed(node.operands[axis], tensor, axis) for axis in axes]
        read = Gather(tensor, node.detail.channel, is_held=is_buffered and tensor.has("x"))
        gather = graph.node("gather", node.type, *indices, detail=read)
        if read.is_held and (reason := self._why_not_held(gather)):
            raise Error(node.detail.location, f"a buffered scheme holds only a tile and its halo, {reason}")
        return gather

    def _why_not_held(self, gather: Expr) -> str | None:
        tensor = gather.detail.tensor
        if any(self._program.has_own_size(tensor, axis) for axis in AXES):
            return f"and '{tensor.name}' has a size of its own; use 'scheme: direct'"
        reaches = _reaches(gather, self._program, self._ranges)
        if len(reaches) < len(gather.operands) or any(max(-r.min, r.max) > _FARTHEST_HELD for r in reaches.values()):
            instead = f"{tensor.name}(clamp(dx, -8, 8), clamp(dy, -8, 8))"
            return f"and this may read over {_FARTHEST_HELD} elements away; use 'scheme: direct', or write {instead}"
        return None

    def _size(self, tensor: Tensor, axis: int) -> Expr:
        graph, fixed = self._graph, self._program.kernel.written.shape or ()
        if AXES[axis] not in self._program.axes_of(tensor):
            return graph.constant(1, LONG)
        if self._program.has_own_size(tensor, AXES[axis]):
            return graph.node("extent", LONG, detail=(tensor, axis))
        return graph.constant(fixed[axis], LONG) if axis < len(fixed) else graph.node("size", LONG, detail=axis)

    def _narrowed(self, index: Expr, tensor: Tensor, axis: int) -> Expr:
        """A position and a small constant stay terms of their own, since vectors gain by knowing of them."""
        graph, ranges = self._graph, self._ranges
        if ranges[index].fits(INT):
            return graph.cast(index, INT)
        terms, constant = _terms(index, lambda n: bool(multiples(n) and not ranges.wraps(n)) or keeps_value(n, ranges))
        position = graph.node("position", LONG, detail=axis)
        near = [position] * (terms[position] == 1) + [graph.constant(constant, LONG)] * (0 < abs(constant) < _MARGIN)
        far = [(term, factor) for term, factor in terms.items() if factor and term not in near]
        if not near or abs(constant) >= _MARGIN or index.type is not LONG or not far:
            return self._equivalent(index, tensor, axis)
        multiplied = (self._binary("*", term, graph.constant(factor, LONG)) for term, factor in far)
        rest = far[0][0] if [factor for _, factor in far] == [1] else self._sum([*multiplied])
        if not ranges[rest].fits(LONG) or (rest not in terms and ranges.wraps(rest)):
            return self._equivalent(index, tensor, axis)
        return graph.cast(self._sum([self._equivalent(rest, tensor, axis), *near]), INT)

    def _equivalent(self, index: Expr, tensor: Tensor, axis: int) -> Expr:
        """An int, no further from 0 than FAR, for which the border gives the same element."""
        graph, mode = self._graph, tensor.border.mode
        if mode in ("wrap", "mirror"):
            period = graph.cast(self._size(tensor, axis), INT)
            if mode == "mirror":  # a remainder by 0 is 0
                period = self._binary("*", self._binary("-", period, graph.constant(1)), graph.constant(2))
            return graph.cast(self._binary("%", index, period), INT)
        if index.type.kind == "signed":
            index = operators.call(graph, "max", [index, graph.constant(-FAR)])
        return graph.cast(operators.call(graph, "min", [index, graph.constant(FAR)]), INT)

    def _binary(self, op: str, a: Expr, b: Expr) -> Expr:
        return operators.binary(self._graph, op, a, b)

    def _sum(self, terms: Sequence[Expr]) -> Expr:
        return functools.reduce(functools.partial(self._binary, "+"), terms)


def _reaches(gather: Expr, program: Program, ranges: Ranges) -> dict[str, Range]:
    """How far it reads from the output's position, along each axis where its index follows that."""
    found = {}
    for axis, index in zip(program.axes_of(gather.detail.tensor), gather.operands, strict=True):
        terms, constant = terms_of(index, ranges)
        if terms.pop(program.graph.node("position", LONG, detail=AXES.index(axis)), 0) == 1:
            spreads = [Range.around(factor * bound for bound in ranges[term]) for term, factor in terms.items()]
            found[axis] = Range(*(constant + sum(spread[end] for spread in spreads) for end in (0, 1)))
    return found


def held_views(program: Program, results: Results, name_for: Callable[[str], str]) -> list[View]:
    """Views with the halos that the gathers of a buffered scheme need. No pass reads them by rows."""
    reached: dict[Tensor, tuple[Halo, set[int]]] = {}
    ranges = Ranges()
    for node, halo in halos(results.values()).items() if program.gathered else ():
        if node.op == "gather" and node.detail.is_held:
            reaches = _reaches(node, program, ranges)
            x, y, z = (reaches.get(axis, Range(0, 0)) for axis in AXES)
            known, planes = reached.get(node.detail.tensor, (Halo(), set()))
            reached[node.detail.tensor] = known.joined(halo.grown(Halo(-x.min, x.max, -y.min, y.max))), planes | {*z}
    return [
        View(name_for(tensor.name), tensor.element, tensor, plane, tensor.pixel, z_offset=dz, halo=halo)
        for tensor, (halo, planes) in reached.items()
        for plane in range((tensor.channels or 1) // tensor.pixel)
        for dz in sorted(planes)
    ]
