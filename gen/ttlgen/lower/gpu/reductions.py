"""The direct scheme for kernels that reduce rows: some work-items of one work-group share a row.

There is a loop along the row for each round of reductions, and one for the outputs. An iteration takes `chunks`
register tiles for each work-item. If one iteration is enough, the row `fits`: it is read once, and stages are kept.

A few long rows are `split` among work-groups instead, and each loop is a launch of its own. A round leaves each
work-group's totals in the workspace, and every work-group of a later launch joins them in the same order.
A loop with prefix sums gives each work-group one run of the row. It takes one more launch for each level of them, which
only finds each run's total.

With running outputs, the work-items go down a band of rows. If those fit, the values so far stay in registers.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, do, function, pointer
from ttlgen.language.arithmetic import INT, is_float, limits
from ttlgen.language.graph import Expr
from ttlgen.language.namer import Namer
from ttlgen.lower.gpu import code, scans
from ttlgen.lower.gpu.bands import BAND, BAND_ROWS, BOTTOM, TOP, Bands
from ttlgen.lower.gpu.code import COLUMN, IS_ALIGNED, ROW, X, Y, negated, when
from ttlgen.lower.gpu.columns import Columns
from ttlgen.lower.gpu.loads import Input
from ttlgen.lower.gpu.stores import SHARED, Output
from ttlgen.lower.gpu.tiling import RegisterTile
from ttlgen.plan.passes import Pass, Place, Reduction, View
from ttlgen.spec.types import ElementType

_FITS, _START, _CHUNK, _TILE, _LANES, _STEP = map(ir.Name, ("fits", "start", "chunk", "tile", "lanes", "step"))
_REPEATED = _TILE.dot("repeated")
_SPLIT, _END, _R = ir.Name("split"), ir.Name("end"), ir.Name("r")


class Total(NamedTuple):
    """The variable of one reduction."""

    name: ir.Name
    element: ElementType
    combine: str  # the helper that joins two values
    start: ir.Value

    @property
    def declaration(self) -> ir.Let:
        return ir.Let(ir.Type(self.element), self.name, self.start)


class Carry(NamedTuple):
    """A function of `compute/gpu/scans.j2`, which makes prefix sums of a work-item's tiles."""

    function: str
    element: ElementType
    combine: str
    tile: RegisterTile


class Reductions:
    def __init__(self, tile: RegisterTile, columns: Columns, inputs: list[Input], outputs: list[Output]) -> None:
        self._tile, self._pipeline, self._columns, self._tensors = tile, tile.pipeline, columns, tile.tensors
        self._inputs, self._outputs, self._bands = inputs, outputs, Bands(tile) if tile.running else None
        self.totals = {each: self._total(each) for step in tile.passes for each in step.accumulators}

    def work_item(self) -> Statements:
        tile, tensors = self._tile, self._tensors
        body = self._prefetch() if tile.prefetches else []
        done: set[View] = set()
        first = 0
        for index, step in enumerate(tile.passes):
            levels, rest = scans.levels(step, self._pipeline, tile.namer)
            totals, last = [self.totals[each] for each in step.reductions], first + len(levels)
            carries = {self.totals[c]: round_ for round_, level in enumerate(levels, first) for c in level.views}
            body += [ir.Comment(""), *(each.declaration for each in totals)]
            for carry, round_ in carries.items():
                start = ir.call(f"{carry.combine}_before_part", SHARED, _SPLIT, round_, self._slot(carry))
                body.append(carry._replace(start=start).declaration)
            is_now = ir.any_of(*map(_is_now, range(first, last + 1)))
            body.append(ir.If(is_now, self._along_row(index, levels, rest, done)))
            body += [do(f"{c.combine}_after_part", c.name, _SPLIT, at, self._slot(c)) for c, at in carries.items()]
            body += [self._joined(each, last) for each in totals]
            first = last + 1
        body += self._row_outputs()
        place = [
            constant(Y, ir.call("get_global_id", 1)),
            constant(ROW, ir.call("ttlgen_min", Y, tensors.size("y") - 1)),
        ]
        if self._bands:  # every band has as many iterations, since they have barriers
            place[0] = constant(Y, ir.Select(TOP + _R < BOTTOM, TOP + _R, tensors.size("y")))
            body = [ir.For(ir.INDEX, _R, 0, BAND_ROWS, after(place, body), hint=code.ROLLED)]
            place = [*self._bands.bounds(), *self._bands.declarations()]
        elif tile.is_long_lived:
            first_row = ir.call("get_group_id", 1) * ir.call("get_local_size", 1)
            place[0], all_rows = constant(Y, _R + ir.call("get_local_id", 1)), ir.call("get_global_size", 1)
            body, place = (
                [ir.For(ir.INDEX, _R, first_row, tensors.size("y"), after(place, body), all_rows, code.ROLLED)],
                [],
            )
        declarations = [
            *tensors.plane(ir.call("get_global_id", 2)),
            *place,
            constant(_LANES, ir.call("get_local_size", 0), ir.INT),
            constant(_STEP, tile.columns * tile.chunks * _LANES, ir.INT),
            *(ir.Let(each.type, each.words, sizes=(tile.chunks,)) for each in self._inputs),
            *(tile.declaration(view, tile.chunks) for view in tile.views),
        ]
        shared, fits = ir.Let(pointer("ulong", "local"), SHARED), ir.Let(ir.BOOL, _FITS)
        parameters = tensors.args, shared, fits, ir.Let(ir.Type("ttlgen_split"), _SPLIT), code.KIND_PARAMETER
        body = after(declarations, body)
        return [
            ir.Comment("If the row `fits` in its work-items' registers, it is read only once."),
            function(tensors.name("work", "item"), parameters, body),
        ]

    def _total(self, reduction: Reduction) -> Total:
        element, operation = reduction.type, reduction.operation
        lowest, highest = (-math.inf, math.inf) if is_float(element) else limits(element)
        identity = ir.Literal({"sum": 0, "max": lowest, "min": highest}[operation], element)
        return Total(ir.Name(reduction.name), element, self._columns.needs.helper(operation, element), identity)

    def carry(self, reduction: Reduction) -> Carry:
        (_, element, combine, _), tile = self.totals[reduction], self._tile
        return Carry(f"{combine}_prefixes_{tile.chunks}x{tile.columns}", element, combine, tile)

    def _slot(self, total: Total) -> int:
        return list(self.totals.values()).index(total)

    def _joined(self, total: Total, round_: int) -> ir.Statement:
        slot = self._slot(total)
        return ir.Assign(total.name, ir.call(f"{total.combine}_of_row", total.name, SHARED, _SPLIT, round_, slot))

    def _along_row(self, index: int, levels: list[scans.Level], rest: Pass, done: set[View]) -> Statements:
        """The loop for one pass. Unless the row fits, it loads and computes again what earlier loops have `done`."""
        passes, pipeline = self._tile.passes, self._pipeline
        step, earlier = passes[index], [passes[pipeline.passes.index(each)] for each in pipeline.rounds[index].again]
        views = {view for each in (*earlier, step) for view in each.inputs}
        inputs = sorted((each for each in self._inputs if each.view in views), key=lambda i: i.view not in done)
        body: Statements = []
        for action in Input.load, Input.fix_edges:
            for each in (each for each in inputs if each.view.has_rows):
                loop = self._each_chunk([action(each, each.words[_CHUNK], ROW, self._place(_CHUNK).dot("x"))])
                body += when(negated(_FITS) if each.view in done else None, loop)

        # An input that all rows share is loaded one tile early, since loading it whole would take too many registers.
        chunk: Statements = []
        for each in (each for each in inputs if not each.view.has_rows):
            body.append(each.load(each.words[0], ROW, self._place(0).dot("x")))
            has_next = ir.all_of(self._tile.chunks > _CHUNK + 1, negated(code.IS_SHORT))
            chunk.append(ir.If(has_next, [each.load(each.words[_CHUNK + 1], ROW, self._place(_CHUNK + 1).dot("x"))]))
            chunk.append(each.fix_edges(each.words[_CHUNK], ROW, X))
        for other in earlier:
            chunk += when(negated(_FITS), self._pass(replace(other, reductions={})))
        bands = None if step.reductions else self._bands
        chunk += [self._start_band(bands)] if bands else []
        for level in levels:
            body += self._prefix_sums(level, chunk)
            chunk = []
        chunk += [
            *code.scoped(self._pass(rest, has_scans=bool(levels))),
            *(self._go_on(bands) if bands else []),
            *([] if step.reductions else self._stores([each.view for each in inputs if each.view not in done])),
        ]
        body += self._each_tile(chunk)
        done.update(views)
        return self._in_order(body) if levels else self._repeated(body, index, bool(step.reductions))

    def _start_band(self, bands: Bands) -> ir.Statement:
        """Unless the row fits, the running outputs go through memory. Only a column's first tile touches it there."""
        is_own = ir.all_of(bands.exists, COLUMN >= _REPEATED, _TILE.dot("inside") > COLUMN)
        start = bands.start(_CHUNK, is_own if bands.is_started else ir.all_of(_R > 0, is_own))
        return ir.If(ir.any_of(negated(_FITS), _R.equals(0)), start)

    def _go_on(self, bands: Bands) -> Statements:
        is_wanted = ir.Binary("&", self._has_new_columns, bands.exists)
        running = (each for each in self._outputs if each.view in self._tile.running)
        is_kept = negated(_FITS) if bands.is_started else ir.any_of(negated(_FITS), _R.equals(BAND_ROWS - 1))
        return [
            ir.If(Y.equals(ROW), bands.take(_CHUNK, _CHUNK)),
            ir.If(is_kept, [each.store(_CHUNK, BAND, is_wanted, _REPEATED) for each in running]),
        ]

    @property
    def _has_new_columns(self) -> ir.Value:
        return ir.Binary("&", self._tile.columns > _REPEATED, _is_inside(_REPEATED))

    def _prefix_sums(self, level: scans.Level, first: Statements) -> Statements:
        """`first` is what each tile needs before its terms."""
        tile, arrays = self._tile, [ir.Name(view.name) for view in level.views.values()]

        def clear(k: ir.Value) -> Statements:
            return [ir.If(k < _REPEATED, [ir.Assign(array[_CHUNK][k], 0) for array in arrays])]

        cleared = ir.If(negated(IS_ALIGNED), code.unrolled("k", tile.columns, clear))
        body: Statements = [tile.declaration(view, tile.chunks) for view in level.views.values()]
        body += self._each_tile([*first, *code.scoped(self._pass(level.terms)), cleared])
        for each, array in zip(level.views, arrays, strict=True):
            name = self.totals[each].name
            body.append(ir.Assign(name, ir.call(self.carry(each).function, array, name, SHARED, code.KIND)))
        return body

    def _in_order(self, body: Statements) -> Statements:
        """Each of a row's work-groups goes forwards through its own part."""
        iterations, part = ir.call("ttlgen_ceil", self._tensors.columns, _STEP), _SPLIT.dot("part")
        start, end = (_STEP * ir.call("ttlgen_part", iterations, at, _SPLIT.dot("parts")) for at in (part, part + 1))
        loop = ir.Repeat([*body, ir.Assign(_START, _STEP, "+")], ir.all_of(negated(_FITS), _START < _END))
        return [ir.Let(ir.INDEX, _START, ir.Select(_FITS, ir.value(0), start)), constant(_END, end), loop]

    def _repeated(self, body: Statements, round_: int, reduces: bool) -> Statements:
        """The work-groups of a row take turns, except that each reduces all of a row that is not split.

        Every other round goes backwards, so that it starts with what the cache still holds.
        """
        group, groups = ir.call("get_group_id", 0), ir.call("get_num_groups", 0)
        if reduces:
            group, groups = _SPLIT.dot("part"), _SPLIT.dot("parts")
        first, sign, has_more = group, "+", self._tensors.columns > _START
        if round_ % 2:
            first, sign, has_more = ir.Binary("/", self._tensors.columns - 1, _STEP) - group, "-", _START >= 0
        loop = ir.Repeat([*body, ir.Assign(_START, _STEP * groups, sign)], ir.all_of(negated(_FITS), has_more))
        return [ir.Let(ir.INDEX, _START, ir.Select(_FITS, ir.value(0), _STEP * first)), loop]

    def _place(self, chunk: ir.Operand) -> ir.Value:
        return ir.call("ttlgen_chunk", _START, chunk, self._tile.last_start, self._tensors.columns, self._tile.columns)

    def _each_tile(self, body: Statements) -> Statements:
        place = constant(_TILE, self._place(_CHUNK), ir.Type("ttlgen_columns")), constant(X, _TILE.dot("x"))
        return self._each_chunk(after(place, body))

    def _each_chunk(self, body: Statements) -> Statements:
        exists = ir.any_of(_CHUNK.equals(0), negated(code.IS_SHORT))
        return [ir.For(ir.INT, _CHUNK, 0, self._tile.chunks, [ir.If(exists, body)], hint=code.UNROLLED)]

    def _pass(self, step: Pass, has_scans: bool = False) -> Statements:
        """Over one tile. Prefix sums are wrong in its repeated columns."""

        def register(place: Place) -> ir.Value:
            return ir.Name(place.view.name)[_CHUNK][code.index_of(place)]

        tests = step.searches
        step = replace(step, reductions=step.reductions | tests)
        before, scalars = self._columns.lower(step, register, self._tile.namer)
        before[:0] = [each.unpack(each.words[_CHUNK], 0, _CHUNK) for each in self._inputs if each.view in step.inputs]
        finish: Statements = []
        for reduction, term in step.reductions.items():
            total, counts = self.totals[reduction], _is_inside(COLUMN)
            if reduction.operation == "sum":  # only a sum must leave out repeated columns
                counts = ir.all_of(counts, ir.any_of(IS_ALIGNED, COLUMN >= _REPEATED))
                total, hand_on = self._sum_of_tile(total, term, scalars.namer)
                before.append(total.declaration)
                finish.append(hand_on)
            elif has_scans:
                counts = ir.all_of(counts, COLUMN >= _REPEATED)
            value = scalars.stored(term, INT if reduction in tests else total.element)
            if reduction in tests:
                total, hand_on = self._first_of_tile(total, scalars.namer)
                value = ir.Select(value, COLUMN, total.start)
                before.append(total.declaration)
                finish.append(hand_on)
            joined = ir.Name(scalars.namer.fresh(f"next_{reduction.name}"))
            value = ir.call(total.combine, value, total.name)
            scalars.emit(constant(joined, value, ir.Type(total.element)), term)
            scalars.emit(ir.If(counts, [ir.Assign(total.name, joined)]))
        first, end = -step.halo.left, self._tile.columns + step.halo.right
        return [*before, ir.For(ir.INT, COLUMN, first, end, scalars.statements, hint=code.UNROLLED), *finish]

    def _sum_of_tile(self, total: Total, term: Expr, namer: Namer) -> tuple[Total, ir.Statement]:
        """A running sum, and the statement that hands it on. In aligned rows, only whole tiles repeat."""
        running = ir.Name(namer.fresh(f"{total.name.text}_so_far"))
        is_new = ir.any_of(negated(IS_ALIGNED), negated(_REPEATED))
        if self._tile.sum_fits_int(total.element, term):
            own = Total(running, INT, self._columns.needs.helper("sum", INT), ir.value(0))
            return own, ir.If(is_new, [ir.Assign(total.name, running, "+")])
        own = total._replace(name=running, start=total.name)
        return own, ir.If(is_new, [ir.Assign(total.name, running)])

    def _first_of_tile(self, total: Total, namer: Namer) -> tuple[Total, ir.Statement]:
        """The first of a tile's columns where a test holds, which needs only 32 bits; and what hands it on."""
        first, none = ir.Name(namer.fresh(f"{total.name.text}_in_tile")), ir.value(self._tile.columns)
        found = ir.call(total.combine, ir.Cast(ir.Type(total.element), X + first), total.name)
        own = Total(first, INT, self._columns.needs.helper("min", INT), none)
        return own, ir.If(first < none, [ir.Assign(total.name, found)])

    def _stores(self, unread: list[View]) -> Statements:
        """A row that fits was read before its totals were joined, apart from the inputs that were `unread` then."""
        is_late = any(view.tensor is each for view in unread for _, each in self._tile.aliases)
        in_order = self._tile.writes_in_order
        repeated = _REPEATED if is_late or self._tile.skips_repeated else ir.Select(_FITS, ir.value(0), _REPEATED)
        is_wanted, has_new = ir.Name("is_wanted"), self._has_new_columns
        has_new = ir.Binary("&", has_new, _is_now(self._tile.rounds)) if in_order else has_new
        outputs = (each for each in self._outputs if each.view not in self._tile.running)
        stores = [output.store(_CHUNK, ROW, is_wanted, repeated) for output in outputs]
        return after([constant(is_wanted, ir.Binary("&", has_new, Y.equals(ROW)), ir.BOOL)], stores)

    def _row_outputs(self) -> Statements:
        step = self._pipeline.row_outputs
        if not step.writes:
            return []
        row = self._tensors.row
        before, scalars = self._columns.lower(step, lambda at: row(at.view, ROW)[at.channel], self._tile.namer)
        is_writer = ir.all_of(_is_now(self._tile.rounds), ir.call("get_global_id", 0).equals(0), Y.equals(ROW))
        return [ir.If(is_writer, [*before, *scalars.statements])]

    def _prefetch(self) -> Statements:
        ahead, tensors, rows = ir.Name("ahead"), self._tensors, Statements()
        for view in self._pipeline.inputs:
            if view.tensor and view.has_rows:
                size = view.tensor.pixel * view.element.size * tensors.size("x", view.tensor)
                rows.append(do("ttlgen_prefetch_row", tensors.row(view, ROW + ahead), ir.Cast(ir.INT, size)))
        pays = ir.all_of(_FITS, negated(code.IS_SHORT))
        return [constant(ahead, ir.Select(pays, self._tile.rows_ahead(ROW), ir.value(0))), ir.If(ahead, rows)]


def _is_now(round_: int) -> ir.Value:
    return ir.call("ttlgen_is_now", _SPLIT, round_)


def _is_inside(column: ir.Value) -> ir.Value:
    return ir.any_of(negated(code.MAY_BE_RAGGED), column < _TILE.dot("inside"))
