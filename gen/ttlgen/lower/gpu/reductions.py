"""The direct scheme for kernels that reduce rows: some work-items of one work-group share a row.

There is a loop along the row for each round of reductions, and one for the outputs. An iteration takes `chunks`
register tiles for each work-item. If one iteration is enough, the row `fits`: it is read once, and stages are kept.

A few long rows are `split` among work-groups instead, and each loop is a launch of its own. A round leaves each
work-group's totals in the workspace, and every work-group of a later launch joins them in the same order.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, do, function, pointer
from ttlgen.language.arithmetic import INT, is_float, limits
from ttlgen.language.graph import Expr
from ttlgen.language.ranges import Range
from ttlgen.lower.gpu import code
from ttlgen.lower.gpu.code import COLUMN, IS_ALIGNED, ROW, X, Y, negated, when
from ttlgen.lower.gpu.columns import Columns
from ttlgen.lower.gpu.loads import Input
from ttlgen.lower.gpu.passes import Array, Element, Pass
from ttlgen.lower.gpu.stores import SHARED, Output
from ttlgen.lower.gpu.tiling import RegisterTile
from ttlgen.spec.types import ElementType

_FITS, _START, _CHUNK, _TILE, _LANES, _STEP = map(ir.Name, ("fits", "start", "chunk", "tile", "lanes", "step"))
_REPEATED = _TILE.dot("repeated")
_SPLIT = ir.Name("split")


class Total(NamedTuple):
    """The variable of one reduction."""

    name: ir.Name
    element: ElementType
    combine: str  # the helper that joins two values
    identity: ir.Value


class Reductions:
    def __init__(self, tile: RegisterTile, columns: Columns, inputs: list[Input], outputs: list[Output]) -> None:
        self._tile, self._passes, self._columns, self._tensors = tile, tile.passes, columns, columns.tensors
        self._inputs, self._outputs = inputs, outputs
        self.totals = {node: self._total(node) for step in tile.passes.all for node in step.reductions}
        self._names = {node: total.name for node, total in self.totals.items()}

    def work_item(self) -> Statements:
        tile, tensors = self._tile, self._tensors
        body = self._prefetch() if tile.prefetches else []
        done: set[Array | Pass] = set()
        for round_, step in enumerate(self._passes.all):
            totals = [self.totals[node] for node in step.reductions]
            body += [ir.Comment(""), *(ir.Let(ir.Type(each.element), each.name, each.identity) for each in totals)]
            body.append(ir.If(_is_now(round_), self._along_row(step, done)))
            body += [self._joined(each, round_) for each in totals]
        declarations = [
            *tensors.plane(ir.call("get_global_id", 2)),
            constant(Y, ir.call("get_global_id", 1)),
            constant(ROW, ir.call("ttlgen_min", Y, tensors.size("y") - 1)),
            constant(_LANES, ir.call("get_local_size", 0), ir.INT),
            constant(_STEP, tile.columns * tile.chunks * _LANES, ir.INT),
            *(ir.Let(each.type, each.words, sizes=(tile.chunks,)) for each in self._inputs),
            *(tile.declaration(array, tile.chunks) for array in self._passes.arrays),
        ]
        shared, fits = ir.Let(pointer("ulong", "local"), SHARED), ir.Let(ir.BOOL, _FITS)
        parameters = tensors.args, shared, fits, ir.Let(ir.Type("ttlgen_split"), _SPLIT), code.KIND_PARAMETER
        body = after(declarations, [*body, *self._row_outputs()])
        return [
            ir.Comment("If the row `fits` in its work-items' registers, it is read only once."),
            function(tensors.name("work", "item"), parameters, body),
        ]

    def _total(self, node: Expr) -> Total:
        lowest, highest = (-math.inf, math.inf) if is_float(node.type) else limits(node.type)
        identity = ir.Literal({"sum": 0, "max": lowest, "min": highest}[node.detail], node.type)
        name = ir.Name(self._passes.namer.fresh(node.name or f"row_{node.detail}"))
        return Total(name, node.type, self._columns.needs.helper(node.detail, node.type), identity)

    def _joined(self, total: Total, round_: int) -> ir.Statement:
        slot = list(self.totals.values()).index(total)
        return ir.Assign(total.name, ir.call(f"{total.combine}_of_row", total.name, SHARED, _SPLIT, round_, slot))

    def _along_row(self, step: Pass, done: set[Array | Pass]) -> Statements:
        """The loop for one pass. What is `done` by earlier loops is done again unless the row fits.

        The work-groups of a row take turns, except that each reduces all of a row that is not split.
        """
        arrays, earlier = set(step.arrays_read), list[Pass]()
        for other in reversed(self._passes.all[: self._passes.all.index(step)]):
            if not arrays.isdisjoint(other.arrays_written):
                arrays.update(other.arrays_read)
                earlier.insert(0, other)
        inputs = sorted((each for each in self._inputs if each.array in arrays), key=lambda i: i.array not in done)
        body: Statements = []
        for action in Input.load, Input.fix_edges:
            for each in (each for each in inputs if each.array.has_rows):
                loop = self._each_chunk([action(each, each.words[_CHUNK], ROW, self._place(_CHUNK).dot("x"))])
                body += when(negated(_FITS) if each.array in done else None, loop)

        # An input that all rows share is loaded one tile early, since loading it whole would take too many registers.
        chunk: Statements = []
        for each in (each for each in inputs if not each.array.has_rows):
            body.append(each.load(each.words[0], ROW, self._place(0).dot("x")))
            has_next = ir.all_of(self._tile.chunks > _CHUNK + 1, negated(code.IS_SHORT))
            chunk.append(ir.If(has_next, [each.load(each.words[_CHUNK + 1], ROW, self._place(_CHUNK + 1).dot("x"))]))
            chunk.append(each.fix_edges(each.words[_CHUNK], ROW, X))
        for other in earlier:
            chunk += when(negated(_FITS), self._pass(replace(other, reductions=[])))
        chunk += [
            *code.scoped(self._pass(step)),
            *([] if step.reductions else self._stores([each.array for each in inputs if each.array not in done])),
        ]
        place = constant(_TILE, self._place(_CHUNK), ir.Type("ttlgen_columns")), constant(X, _TILE.dot("x"))
        body += self._each_chunk(after(place, chunk))
        done.update([*arrays, *earlier, step])

        shared_out = ir.call("get_group_id", 0), ir.call("get_num_groups", 0)
        group, groups = (_SPLIT.dot("part"), _SPLIT.dot("parts")) if step.reductions else shared_out
        first = ir.Select(_FITS, ir.value(0), _STEP * group)
        has_more = ir.all_of(negated(_FITS), self._tensors.columns > _START)
        return [ir.Let(ir.INDEX, _START, first), ir.Repeat([*body, ir.Assign(_START, _STEP * groups, "+")], has_more)]

    def _place(self, chunk: ir.Operand) -> ir.Value:
        return ir.call("ttlgen_chunk", _START, chunk, self._tile.last_start(self._tensors), self._tensors.columns)

    def _each_chunk(self, body: Statements) -> Statements:
        exists = ir.any_of(_CHUNK.equals(0), negated(code.IS_SHORT))
        return [ir.For(ir.INT, _CHUNK, 0, self._tile.chunks, [ir.If(exists, body)], hint=code.UNROLLED)]

    def _pass(self, step: Pass) -> Statements:
        """Over one tile."""

        def place(element: Element) -> ir.Value:
            return ir.Name(element.array.name)[_CHUNK][element.at(COLUMN)]

        before, scalars = self._columns.lower(step, place, self._names)
        before[:0] = [
            each.unpack(each.words[_CHUNK], 0, _CHUNK) for each in self._inputs if each.array in step.arrays_read
        ]
        after: Statements = []
        for node in step.reductions:
            (term,), (total, element, combine, _), counts = node.operands, self.totals[node], _is_inside(COLUMN)
            running = total
            if node.detail == "sum":  # only a sum must leave out repeated columns; in aligned rows, whole tiles are
                counts = ir.all_of(counts, ir.any_of(IS_ALIGNED, COLUMN >= _REPEATED))
                running, is_short = ir.Name(scalars.namer.fresh(f"{total.text}_so_far")), self._tile_fits_int(node)
                element, combine = (INT, self._columns.needs.helper("sum", INT)) if is_short else (element, combine)
                before.append(ir.Let(ir.Type(element), running, 0 if is_short else total))
                is_new = ir.any_of(negated(IS_ALIGNED), negated(_REPEATED))
                after.append(ir.If(is_new, [ir.Assign(total, running, "+" * is_short)]))
            joined = ir.Name(scalars.namer.fresh(f"next_{total.text}"))
            scalars.emit(
                constant(joined, ir.call(combine, scalars.stored(term, element), running), ir.Type(element)), term
            )
            scalars.emit(ir.If(counts, [ir.Assign(running, joined)]))
        first, end = -step.halo.left, self._tile.columns + step.halo.right
        return [*before, ir.For(ir.INT, COLUMN, first, end, scalars.statements, hint=code.UNROLLED), *after]

    def _tile_fits_int(self, node: Expr) -> bool:
        """Whether a 64-bit sum can take each tile's in 32 bits."""
        if is_float(node.type) or node.type.size <= INT.size:
            return False
        return Range.around(self._tile.columns * bound for bound in self._passes.ranges[node.operands[0]]).fits(INT)

    def _stores(self, unread: list[Array]) -> Statements:
        """A row that fits was read before its totals were joined, apart from the inputs that were `unread` then."""
        is_late = any(array.tensor is each for array in unread for _, each in self._tile.aliases)
        repeated = _REPEATED if is_late else ir.Select(_FITS, ir.value(0), _REPEATED)
        is_wanted, has_new = ir.Name("is_wanted"), ir.Binary("&", self._tile.columns > _REPEATED, _is_inside(_REPEATED))
        stores = [output.store(_CHUNK, ROW, is_wanted, repeated) for output in self._outputs]
        return [constant(is_wanted, ir.Binary("&", has_new, Y.equals(ROW)), ir.BOOL), *stores]

    def _row_outputs(self) -> Statements:
        step = self._passes.row_outputs
        if not step.writes:
            return []
        before, scalars = self._columns.lower(step, lambda e: self._tensors.row(e.array, ROW)[e.part], self._names)
        is_writer = ir.all_of(_is_now(self._passes.rounds), ir.call("get_global_id", 0).equals(0), Y.equals(ROW))
        return [ir.If(is_writer, [*before, *scalars.statements])]

    def _prefetch(self) -> Statements:
        ahead, tensors, rows = ir.Name("ahead"), self._tensors, Statements()
        for array in self._passes.inputs:
            if array.tensor and array.has_rows:
                size = array.tensor.pixel * array.stored.size * tensors.size("x", array.tensor)
                rows.append(do("ttlgen_prefetch_row", tensors.row(array, ROW + ahead), ir.Cast(ir.INT, size)))
        pays = ir.all_of(_FITS, negated(code.IS_SHORT))
        return [constant(ahead, ir.Select(pays, self._tile.rows_ahead(tensors, ROW), ir.value(0))), ir.If(ahead, rows)]


def _is_now(round_: int) -> ir.Value:
    return ir.call("ttlgen_is_now", _SPLIT, round_)


def _is_inside(column: ir.Value) -> ir.Value:
    return ir.any_of(negated(code.MAY_BE_RAGGED), column < _TILE.dot("inside"))
