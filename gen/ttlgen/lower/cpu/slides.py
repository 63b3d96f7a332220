"""The code that starts a pass's box sums, at the top of a region and at the left of each row. See plan/slides.py."""

from collections.abc import Sequence

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant
from ttlgen.language.arithmetic import unsigned
from ttlgen.language.graph import Expr
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu import views
from ttlgen.lower.cpu.calls import Calls, in_scratch
from ttlgen.lower.cpu.loops import ROWS
from ttlgen.lower.cpu.rounds import PITCH
from ttlgen.lower.cpu.schedule import Schedule
from ttlgen.lower.cpu.totals import FOLDED_ROWS
from ttlgen.lower.cpu.uniforms import COLUMN, PASS, Context, R, Uniforms
from ttlgen.plan.passes import Pass, Reduction
from ttlgen.plan.slides import Slide


class Starts:
    """For one slide of a pass, in a region."""

    def __init__(
        self,
        slide: Slide,
        step: Pass,
        schedule: Schedule,
        calls: Calls,
        context: Context,
        namer: Namer,
        region: ir.Value,
    ) -> None:
        self._slide, self._schedule, self._calls, self._needs = slide, schedule, calls, context.needs
        self._left, self._right = region.dot("left"), region.dot("right")
        self._first_column, self._above = self._left - step.halo.left, region.dot("top") - step.halo.top - 1
        self._totals = list(slide.row_start.reductions) if slide.row_start else []
        self._corners = [ir.Name(namer.fresh(f"{carry.name}_above")) for carry in slide.carries]
        self._row = ir.Name(namer.fresh("top_row"))
        counts = slide.columns, slide.rows
        self._counts = Uniforms(context, namer, [(count, 0) for count in counts], counts)

    def of_region(self) -> Statements:
        slide, code = self._slide, [*self._counts.statements[PASS]]
        if not slide.column_start:
            return code
        for view in slide.column_start.outputs:
            array = in_scratch("running", view)
            code.append(views.of_running(view, array, PITCH, self._first_column))
            code.append(ir.For(ir.INDEX, COLUMN, 0, PITCH, [ir.Assign(array[COLUMN], 0)]))
        code += (ir.Let(ir.Type(c.type), name, 0) for c, name in zip(slide.carries, self._corners, strict=True))
        end, group = self._above + self._count(slide.rows), self._schedule.group
        body: Statements = [
            constant(ROWS, ir.Cast(ir.INT, ir.call("ttlgen_min", end - self._row, group)), ir.INT),
            ir.Block(self._calls.spans(self._schedule.starts[slide.column_start], self._row, self._left, self._right)),
        ]
        if slide.row_start:
            added = [
                ir.Assign(c, self._plus(t, c, _of_row(t))) for c, t in zip(self._corners, self._totals, strict=True)
            ]
            body += self._rows_from(self._row, added)
        comment = ir.Comment("The sums for the row above the first.")
        return [*code, comment, ir.For(ir.INDEX, self._row, self._above, end, body, group)]

    def of_rows(self, y: ir.Value) -> Statements:
        """Declares the carries of `rows` rows from y on."""
        slide, kept, moved = self._slide, Statements(), Statements()
        if not slide.row_start:
            return []
        for carry, total, corner in zip(slide.carries, self._totals, self._corners, strict=True):
            change = self._minus(total, _of_row(total), _of_row(carry))
            kept.append(ir.Assign(_of_row(carry), _of_row(total)))
            moved += [ir.Assign(corner, self._plus(total, corner, change)), ir.Assign(_of_row(carry), corner)]
        arrays = [self._array(carry) for carry in slide.carries]
        if not slide.column_start:
            return [*arrays, ir.Block(self._rows_from(y, kept))]
        leaving, entering = self._rows_from(y - 1, kept), self._rows_from(y - 1 + self._count(slide.rows), moved)
        return [*arrays, ir.Block(leaving), ir.Block(entering)]

    def _rows_from(self, y: ir.Value, for_each: Sequence[ir.Statement]) -> Statements:
        assert self._slide.row_start
        end = self._first_column + self._count(self._slide.columns)
        spans = self._calls.spans(self._schedule.starts[self._slide.row_start], y, self._first_column, end)
        return [*map(self._array, self._totals), *spans, ir.For(ir.INT, R, 0, ROWS, for_each)]

    def _array(self, total: Reduction) -> ir.Let:
        length = self._schedule.group + (FOLDED_ROWS - 1) * self._schedule.is_vector
        return ir.Let(ir.Type(total.type), ir.Name(total.name), ir.braces(0), (length,))

    def _count(self, count: Expr) -> ir.Value:
        return self._counts.value(count)

    def _plus(self, total: Reduction, a: ir.Value, b: ir.Value) -> ir.Value:
        return ir.call(self._needs.helper("sum", total.type), a, b)

    @staticmethod
    def _minus(total: Reduction, a: ir.Value, b: ir.Value) -> ir.Value:
        return ir.Cast(ir.Type(total.type), ir.Binary("-", ir.Cast(ir.Type(unsigned(total.type)), a), b))


def _of_row(total: Reduction) -> ir.Value:
    return ir.Name(total.name)[R]
