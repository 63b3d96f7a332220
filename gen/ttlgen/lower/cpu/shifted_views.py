"""Gathers at an offset that all lanes and rows share. They become reads of a view that is moved by that offset.

So one test of the edges serves a whole register tile, and its rows share their work as a stencil's do.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant, pointer
from ttlgen.language.arithmetic import INT, LONG, UINT
from ttlgen.language.graph import Expr, Graph, in_order, inside_loops, labelled, varying_along_row
from ttlgen.language.namer import Namer
from ttlgen.language.ranges import Ranges
from ttlgen.language.simplify import simplified
from ttlgen.lower.cpu.loops import ROWS
from ttlgen.lower.cpu.memory import WIDEST_VECTOR, Memory
from ttlgen.lower.cpu.tensors import BATCH
from ttlgen.lower.cpu.uniforms import COLUMN, ITERATION, PASS, Context, Uniforms, X, Y, changes_with_row
from ttlgen.lower.scalars import ARGS
from ttlgen.plan.gathers import terms_of
from ttlgen.plan.passes import Halo, Place, View

MAX_ROWS = 16  # of a register tile
_MAX_BYTES = 12 << 10  # of the views' copies, which are on the stack


class ShiftedView(NamedTuple):
    view: View
    indices: Sequence[Expr]  # of its element for column 0 of row 0


def shifted_views(graph: Graph, roots: Sequence[Expr], ranges: Ranges) -> tuple[list[Expr], list[ShiftedView]]:
    """The roots with reads in the place of such gathers."""
    nodes, groups = in_order(roots), defaultdict[object, dict[Expr, tuple[int, ...]]](dict)
    varying, positions = varying_along_row(roots), [graph.node("position", LONG, detail=axis) for axis in range(2)]
    scalar = inside_loops(nodes)  # of loops that are the same in every lane
    for node in (node for node in nodes if node.op == "gather" and not node.detail.is_held and node not in scalar):
        tensor = node.detail.tensor
        if tensor.is_stepped or not (tensor.has("x") and tensor.has("y")):
            continue
        sums, constants = zip(*(terms_of(index, ranges) for index in node.operands[:2]), strict=True)
        follows = [terms.pop(position, 0) == 1 for terms, position in zip(sums, positions, strict=True)]
        rest = [*sums[0], *sums[1], *node.operands[2:]]
        if all(follows) and not any(each in varying or changes_with_row(each) for each in rest):
            key = tensor, node.detail.channel * tensor.planar, *(frozenset(terms.items()) for terms in sums)
            groups[*key, *node.operands[2:]][node] = constants
    reads, found, room = {}, [], _MAX_BYTES
    for group in groups.values():
        first, (left, top) = next(iter(group.items()))
        tensor, plane = first.detail.tensor, first.detail.channel * first.detail.tensor.planar
        width, height = (max(along) - min(along) for along in zip(*group.values(), strict=True))
        if (size := (WIDEST_VECTOR + width) * tensor.element.size * tensor.pixel * (MAX_ROWS + height)) > room:
            continue
        room -= size
        view = View(tensor.name, tensor.element, tensor, plane, tensor.pixel)
        for node, (dx, dy) in group.items():
            place = Place(view, dx - left, dy - top, node.detail.channel - plane)
            reads[node] = labelled(graph.node("read", node.type, detail=place), node.name)
        at_corner = graph.replaced(first.operands, dict.fromkeys(positions, graph.constant(0, LONG)))
        found.append(ShiftedView(view, simplified(graph, at_corner, ranges)))
    return graph.replaced(roots, reads), found


class Window:
    """The part of a view that a register tile reads, which has so many columns and at most so many rows."""

    def __init__(
        self,
        shifted: ShiftedView,
        halo: Halo,
        memory: Memory,
        tile: tuple[ir.Value, int],
        context: Context,
        namer: Namer,
    ) -> None:
        view, (columns, rows), needs = shifted.view, tile, context.needs
        assert view.tensor
        needs.runs[view.tensor] = needs.windows[view.tensor] = None
        before, after = (-(-max(elements, 0) // view.pixel) for elements in memory.reaches[view])
        uniforms = Uniforms(context, namer, [(index, 0) for index in shifted.indices], ())
        i, j, *k = map(uniforms.value, shifted.indices)
        corner = _wrapping_sum(i, X + COLUMN - before), _wrapping_sum(j, Y - halo.top)
        source, spare, self.pitch, self._first = (
            ir.Name(namer.fresh(f"{view.name}_{end}")) for end in ("source", "spare", "pitch", "window")
        )
        stem, count = f"ttlgen_{needs.kernel}", columns + before + after
        whose: list[ir.Operand] = [ARGS, BATCH, *[view.plane] * view.tensor.planar]
        described = ir.call(f"V_NAME({stem}_source_of_{view.name})", *whose)
        given: list[ir.Operand] = [self.pitch.address, spare, count, ROWS + halo.rows, *whose, *corner, *k, source]
        self.invariants = [constant(source, described, ir.Type(f"V_NAME({stem}_source)")), *uniforms.statements[PASS]]
        self.statements: Statements = [
            *uniforms.statements[ITERATION],
            ir.Let(ir.Type(view.element), spare, sizes=((rows + halo.rows) * view.pixel * count,)),
            ir.Let(ir.INDEX, self.pitch),
            constant(
                self._first, ir.call(f"V_NAME({stem}_window_of_{view.name})", *given), pointer("char", is_const=True)
            ),
        ]
        self._type, self._before, self._top = pointer(view.element, is_const=True), view.pixel * before, halo.top

    def row(self, row: int) -> ir.Value:
        """At the tile's first column."""
        return ir.Cast(self._type, self._first + (row + self._top) * self.pitch) + self._before


def _wrapping_sum(index: ir.Value, position: ir.Value) -> ir.Value:
    if ir.constant_of(position) is None and isinstance(index, ir.Literal) and index.number == 0:
        return ir.Cast(ir.Type(INT), position)
    return ir.Cast(ir.Type(INT), ir.Binary("+", ir.Cast(ir.Type(UINT), index), ir.Cast(ir.Type(UINT), position)))
