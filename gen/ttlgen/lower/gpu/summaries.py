"""Steps that make totals or histograms: a plane's work-items take its register tiles in iteration.

A total is in a register until the work-group joins them. A group counts in local memory, where neighbouring work-items
have different copies of the bins, and then adds those to the bins that all groups share.
"""

import copy
from dataclasses import replace
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, do, function, pointer
from ttlgen.language.arithmetic import INT, identity
from ttlgen.language.graph import Expr
from ttlgen.lower.gpu import code, stencils
from ttlgen.lower.gpu.code import COLUMN, IS_ALIGNED, X, Y
from ttlgen.lower.gpu.columns import Columns
from ttlgen.lower.gpu.loads import Input
from ttlgen.lower.gpu.reductions import Total
from ttlgen.lower.gpu.stencils import START, R
from ttlgen.lower.gpu.stores import SHARED
from ttlgen.lower.gpu.tiling import LOCAL_BYTES, RegisterTile
from ttlgen.lower.gpu.words import WORD
from ttlgen.plan.passes import Place, View
from ttlgen.plan.pipeline import Pipeline

_COPIES_BYTES = 16 << 10  # of all the bins, if each has several copies
_ACROSS, _ITEM, _ITEMS, _HEIGHT = map(ir.Name, ("tiles_across", "item", "all_items", "all_rows"))
_BARRIER = do("barrier", ir.Name("CLK_LOCAL_MEM_FENCE"))


class Term(NamedTuple):
    """The registers that hold what goes into a total or a bin."""

    bin: View
    weight: View
    value: Expr  # of the weight


def with_terms(pipeline: Pipeline) -> tuple[Pipeline, dict[View, list[Term]]]:
    """A pipeline that leaves its terms in registers, and has no outputs; and the terms of each that it had."""
    own, last, writes = copy.copy(pipeline), pipeline.passes[-1], dict[Place, Expr]()
    terms: dict[View, list[Term]] = {view: [] for view in pipeline.outputs}
    for place, index in last.writes.items():
        if place.channel % 2 == 0:
            name, weight = place.view.name, last.writes[place._replace(channel=place.channel + 1)]
            views = View(own.view_name(f"{name}_bin"), index.type), View(own.view_name(f"{name}_term"), weight.type)
            writes |= zip(map(Place, views), (index, weight), strict=True)
            terms[place.view].append(Term(*views, weight))
    own.outputs, own.buffers = [], [*pipeline.buffers, *(place.view for place in writes)]
    own.passes = [*pipeline.passes[:-1], replace(last, writes=writes)]
    return own, terms


class Summaries:
    def __init__(self, tile: RegisterTile, columns: Columns, terms: dict[View, list[Term]]) -> None:
        self._tile, self._tensors, self._columns, self._terms = tile, tile.tensors, columns, terms
        self._before, self._each_row, self._after = Statements(), Statements(), Statements()
        self.totals: list[Total] = []
        self.local_bytes = 0
        for view in terms:
            assert view.tensor and view.tensor.running and view.tensor.size
            if view.tensor.running.is_shared:
                self._add_histogram(view, view.tensor.size)
            else:
                self._add_total(view, view.tensor.running.operation)

    def work_item(self, inputs: list[Input]) -> Statements:
        tile, tensors, barrier = self._tile, self._tensors, [_BARRIER] * (self.local_bytes > 0 and not self.totals)
        width = tile.columns * _ACROSS
        iteration = [
            constant(X, stencils.moved_back(tile)),
            *stencils.rows(tile, self._columns, inputs, [ir.If(Y + R < _HEIGHT, self._each_row)]),
            ir.Assign(START, tile.columns * (_ITEMS % _ACROSS), "+"),
            ir.Assign(Y, tile.rows * ir.Binary("/", _ITEMS, _ACROSS), "+"),
            ir.If(width <= START, [ir.Assign(START, width, "-"), ir.Assign(Y, tile.rows, "+")]),
        ]
        declarations = [
            *tensors.plane(ir.call("get_global_id", 2)),
            constant(_ITEM, ir.call("get_global_id", 0)),
            constant(_ITEMS, ir.call("get_global_size", 0)),
            constant(_ACROSS, ir.call("ttlgen_max", ir.call("ttlgen_ceil", tensors.columns, tile.columns), 1)),
            constant(_HEIGHT, ir.Select(tensors.columns > 0, tensors.size("y"), ir.value(0))),
            ir.Let(ir.INDEX, START, tile.columns * (_ITEM % _ACROSS)),
            ir.Let(ir.INDEX, Y, tile.rows * ir.Binary("/", _ITEM, _ACROSS)),
        ]
        body = [*self._before, *barrier, ir.While(Y < _HEIGHT, iteration), *barrier, *self._after]
        shared = [ir.Let(pointer("ulong", "local"), SHARED)] * bool(self.local_bytes)
        parameters = tensors.args, *shared, code.KIND_PARAMETER
        return [function(tensors.name("work", "item"), parameters, after(declarations, body))]

    def _add_total(self, view: View, operation: str) -> None:
        (term,), element, tile, helper = self._terms[view], view.element, self._tile, self._columns.needs.helper
        first = ir.Literal(identity(operation, element), element)
        own = total = Total(ir.Name(view.name), element, helper(operation, element), first)
        if operation == "sum" and tile.sum_fits_int(element, term.value):
            own = Total(ir.Name(tile.namer.fresh(f"{view.name}_in_tile")), INT, helper("sum", INT), ir.value(0))
        taken = self._each_column([ir.Assign(own.name, ir.call(own.combine, _element(term.weight), own.name))])
        self._each_row += [taken] if own is total else [own.declaration, taken, ir.Assign(total.name, own.name, "+")]
        result = ir.Assign(self._tensors.row(view, ir.call("get_group_id", 0))[0], total.name)
        self._before.append(total.declaration)
        self._after.append(ir.Assign(total.name, ir.call(f"{total.combine}_of_group", total.name, SHARED)))
        self._after.append(ir.If(ir.call("get_local_id", 0).equals(0), [result]))
        self.totals.append(total)
        self.local_bytes = 2 * 8 * tile.group

    def _add_histogram(self, view: View, count: int) -> None:
        """One that local memory cannot hold is counted where it lies."""
        bits, size, bins = 8 * view.element.size, count * view.element.size, ir.Name(view.name)
        room = self._tile.pipeline.kernel.written.local_memory or LOCAL_BYTES
        share = min(room, _COPIES_BYTES) // len(self._terms)
        copies = next((n for n in (32, 16, 8, 4, 2) if n * size <= share), int(size + 8 <= room // len(self._terms)))
        space, row = "local" if copies else "global", self._tensors.row(view, ir.value(0))
        words = pointer("uint", space)
        self._before.append(constant(bins, ir.Cast(words, SHARED + self.local_bytes // 8 if copies else row), words))
        if copies:
            self._before.append(do("ttlgen_clear_bins", bins, copies * size // WORD))
            self._after.append(do(f"ttlgen_hand_on_bins_{bits}", row, bins, count, copies))
            self.local_bytes += -(-copies * size // 8) * 8
        own = ir.Cast(ir.INT, ir.call("get_local_id", 0) % copies) if copies > 1 else 0
        places = ((max(copies, 1) * ir.Cast(ir.INT, _element(t.bin)) + own, t.weight) for t in self._terms[view])
        counts = [do(f"ttlgen_count_{space}_{bits}", bins, at, _element(weight)) for at, weight in places]
        self._each_row.append(self._each_column(counts))

    def _each_column(self, body: Statements) -> ir.Statement:
        """Of those that the row has, and that no other tile has."""
        is_own = ir.all_of(ir.Cast(ir.INT, START - X) <= COLUMN, self._tile.columns_inside(X) > COLUMN)
        guarded = [ir.If(ir.any_of(IS_ALIGNED, is_own), body)]
        return ir.For(ir.INT, COLUMN, 0, self._tile.columns, guarded, hint=code.UNROLLED)


def _element(view: View) -> ir.Value:
    return ir.Name(view.name)[R][COLUMN]
