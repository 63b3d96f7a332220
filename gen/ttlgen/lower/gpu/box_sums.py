"""Kernels with box sums: a work-item takes one row of a register tile down a band, and slides the sums along.

For each row it adds up one box's width of terms, and gets each further column from two more.
"""

import copy
from collections.abc import Mapping
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, function
from ttlgen.language.arithmetic import INT
from ttlgen.language.graph import Expr, in_order
from ttlgen.lower.gpu import stencils
from ttlgen.lower.gpu.code import COLUMN, ROLLED, ROW, UNROLLED, X, Y, scoped
from ttlgen.lower.gpu.columns import Columns
from ttlgen.lower.gpu.loads import Input
from ttlgen.lower.gpu.stencils import START, R
from ttlgen.lower.gpu.stores import Output
from ttlgen.lower.gpu.tiling import RegisterTile
from ttlgen.plan.box_sums import box_sums, by_size, change, with_box_sums
from ttlgen.plan.passes import Pass, Place, View
from ttlgen.plan.pipeline import Pipeline

_TOP = ir.Name("band_top")


class Sliding(NamedTuple):
    pipeline: Pipeline  # which reads each sum from registers
    sums: dict[Expr, View]


def sliding(general: Pipeline) -> Sliding | None:
    """None if there is no box sum, or a stage needs one."""
    pipeline = copy.copy(with_box_sums(general))
    *stages, last = [box_sums(in_order(step.roots)) for step in pipeline.passes] or [[]]
    if any(stages) or not last:
        return None
    sums = {node: View(pipeline.view_name(node.name or "sum"), node.type) for node in last}
    reads = {node: pipeline.graph.node("read", node.type, detail=Place(view)) for node, view in sums.items()}
    pipeline.passes = [*pipeline.passes[:-1], pipeline.passes[-1].replaced(pipeline.graph, reads)]
    return Sliding(pipeline, sums)


def work_item(
    tile: RegisterTile, columns: Columns, inputs: list[Input], outputs: list[Output], sums: Mapping[Expr, View]
) -> Statements:
    slides = [_Slide(tile, columns, {node: sums[node] for node in group}) for group in by_size(list(sums))]
    stores = [output.store(R, Y + R, ir.Name("true"), ir.Cast(ir.INT, START - X)) for output in outputs]
    row = [*(line for each in slides for line in each.for_row()), *stencils.rows(tile, columns, inputs, stores)]
    body = [
        *stencils.place(tile, _TOP),
        *(line for each in slides for line in each.start()),
        ir.For(ir.INDEX, Y, _TOP, ir.call("ttlgen_min", _TOP + tile.band, tile.tensors.size("y")), row, hint=ROLLED),
    ]
    return [function(tile.tensors.name("work", "item"), stencils.parameters(tile), body)]


class _Slide:
    """For sums of one size."""

    def __init__(self, tile: RegisterTile, columns: Columns, sums: Mapping[Expr, View]) -> None:
        self._tile, self._columns, self._sums, self._graph = tile, columns, sums, tile.pipeline.graph
        _, self._width, self._height = next(iter(sums)).operands
        self._is_wide, self._is_tall = (each is not self._graph.constant(1) for each in (self._width, self._height))

    def start(self) -> Statements:
        """A tall sum starts as that for the row above the band."""
        tile, arrays = self._tile, self._sums.values()
        code: Statements = [
            ir.Let(ir.Type(v.element), ir.Name(v.name), ir.braces(ir.braces(0)), (1, tile.columns)) for v in arrays
        ]
        if not self._is_tall:
            return code
        before, rows = self._count(self._height, "box_rows")
        added = self._along({node: node.operands[0] for node in self._sums})
        return [*code, *before, ir.For(ir.INDEX, ROW, _TOP - 1, _TOP - 1 + rows, added, hint=ROLLED)]

    def for_row(self) -> Statements:
        terms = {node: node.operands[0] for node in self._sums}
        if self._is_tall:
            terms = {node: change(self._graph, term, 1, self._height) for node, term in terms.items()}
        return scoped(after([constant(ROW, Y - self._is_tall)], self._along(terms)))

    def _along(self, terms: Mapping[Expr, Expr]) -> Statements:
        """Takes the terms of `row` into each column's sums."""
        graph, code = self._graph, Statements()
        updates: dict[Place, Expr] = {}
        if self._is_wide:
            views = {
                node: View(self._tile.namer.fresh(f"{view.name}_of_row"), node.type)
                for node, view in self._sums.items()
            }
            before, count = self._count(self._width, "box_columns")
            first = {Place(views[node]): self._plus(views[node], term) for node, term in terms.items()}
            code += [*before, *(ir.Let(ir.Type(view.element), ir.Name(view.name), 0) for view in views.values())]
            code.append(ir.For(ir.INT, COLUMN, 0, count, self._assigned(first)))
            updates = {
                Place(views[n]): self._plus(views[n], change(graph, t, 0, self._width)) for n, t in terms.items()
            }
            terms = {node: graph.node("read", node.type, detail=Place(view)) for node, view in views.items()}
        sums = {Place(v): self._plus(v, terms[n]) if self._is_tall else terms[n] for n, v in self._sums.items()}
        return [*code, ir.For(ir.INT, COLUMN, 0, self._tile.columns, self._assigned(sums | updates), hint=UNROLLED)]

    def _count(self, count: Expr, name: str) -> tuple[Statements, ir.Name]:
        view = View(self._tile.namer.fresh(name), INT)
        return [ir.Let(ir.INT, ir.Name(view.name)), *scoped(self._assigned({Place(view): count}))], ir.Name(view.name)

    def _assigned(self, writes: dict[Place, Expr]) -> Statements:
        def register(place: Place) -> ir.Value:
            name = ir.Name(place.view.name)
            return name[0][COLUMN] if place.view in self._sums.values() else name

        before, scalars = self._columns.lower(Pass("", writes), register, self._tile.namer)
        return [*before, *scalars.statements]

    def _plus(self, view: View, term: Expr) -> Expr:
        return self._graph.node("+", term.type, self._graph.node("read", term.type, detail=Place(view)), term)
