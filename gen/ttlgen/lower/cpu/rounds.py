"""The loops of a kernel that reduces rows. Each round of reductions goes along a few whole rows."""

from collections.abc import Callable

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, do
from ttlgen.language.arithmetic import identity
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu import views
from ttlgen.lower.cpu.band_totals import Accumulator
from ttlgen.lower.cpu.bands import BAND
from ttlgen.lower.cpu.calls import Calls, in_scratch, is_odd
from ttlgen.lower.cpu.loops import ADDRESS, COUNT, ROWS, Loop, rows_of, stride_of
from ttlgen.lower.cpu.schedule import Schedule, Transposed
from ttlgen.lower.cpu.tensors import Z
from ttlgen.lower.cpu.totals import FOLDED_ROWS
from ttlgen.lower.cpu.uniforms import ODD_ROW, PASS, ROW, Context, R, Uniforms, Y
from ttlgen.lower.scalars import ARGS
from ttlgen.plan.passes import Pass, Reduction, View
from ttlgen.plan.pipeline import Round
from ttlgen.sizes import rounded_up

COLUMNS, PITCH, GROUP, TRANSPOSES = map(ir.Name, ("columns", "pitch", "group", "transposes"))
_LEFT, _RIGHT = ir.Name("left"), ir.Name("right")
# In all the rows of a group, by the number of passes. With one, memory prefers longer rows one at a time. With more,
# the rows must stay in the cache; and with many, it matters most that rows share the wait for each round's totals.
_GROUP_COLUMNS = {0: 8000, 1: 8000, 2: 2048, 3: 4096}

Span = tuple[ir.Value, ir.Value]  # of columns


class Rounds:
    def __init__(self, schedule: Schedule, context: Context, calls: Calls, strip: ir.Value) -> None:
        self._schedule, self._pipeline, self._context = schedule, schedule.pipeline, context
        self._calls, self._strip = calls, strip
        self._of_band = {  # the outputs that take in a value from every row
            view: Accumulator(view.name, view.tensor.running.operation, view.element, context.needs)
            for view in self._pipeline.row_outputs.outputs
            if view.tensor and view.tensor.running
        }

    def group(self) -> ir.Value:
        """The rows that are taken together: many if they are short."""
        if self._schedule.rows == 1:
            return ir.value(1)
        room = ir.call("ttlgen_min", self._strip, _GROUP_COLUMNS[min(len(self._pipeline.passes), 3)])
        fitting = ir.Binary("/", room, PITCH if self._pipeline.buffers else ir.call("ttlgen_max", COLUMNS, 1))
        return ir.call("ttlgen_max", ir.call("ttlgen_min", fitting, self._schedule.rows), 1)

    def region(self, top: ir.Value, bottom: ir.Value, span: Span) -> Statements:
        """Only a pass with no line buffers can take a `span` of less than a row."""
        short, used = self._schedule.transposed, ir.Name("lanes_used")
        length = max(self._schedule.rows, short.max_rows if short else 0)
        before = [constant(used, ir.call("ttlgen_min", ir.call("ttlgen_max", bottom - top, 1), length))]
        code = [line for each in self._of_band.values() for line in each.declared(length, used)]
        code += self._rows(top, bottom, span)
        code += (
            line for view, each in self._of_band.items() for line in each.store(self._element(view, 0, BAND), used)
        )
        return after(before, code)

    def _rows(self, top: ir.Value, bottom: ir.Value, span: Span) -> Statements:
        def down(group: ir.Value, body: Statements) -> ir.Statement:
            rows = constant(ROWS, ir.Cast(ir.INT, ir.call("ttlgen_min", group, bottom - Y)), ir.INT)
            return ir.For(ir.INDEX, Y, top, bottom, [rows, *body, *self._row_outputs()], group)

        length = self._schedule.rows + (FOLDED_ROWS - 1) * self._schedule.is_vector
        along = down(GROUP, self._rounds(length, lambda each: self._round(each, length, span, bottom - Y - ROWS)))
        if not (short := self._schedule.transposed):
            return [along]
        fitting = short.unit * (ir.Binary("/", ir.value(short.elements), COLUMNS) // short.unit)
        lanes = constant(ir.Name("lanes"), ir.call("ttlgen_min", fitting, short.max_rows))
        comment, repeated = ir.Comment("Each short row takes one lane."), self._copies(lanes.name, has_rows=False)
        return [
            ir.If(
                TRANSPOSES, [comment, lanes, *repeated, down(lanes.name, self._transposed(short, lanes.name))], [along]
            )
        ]

    def _rounds(self, length: int, walk: Callable[[Round], Statements]) -> Statements:
        """Each value of a row is an array, of at least this length."""
        values, code = self._schedule.row_values, Statements()
        length = rounded_up(length, values.unit if values else 1)
        for each in self._pipeline.rounds:
            code += self._derived(each.step, length)
            for total in each.step.accumulators:
                start = ir.Literal(identity(total.operation, total.type), total.type)
                code += [
                    _array(total, length),
                    ir.For(ir.INT, R, 0, length, [ir.Assign(ir.Name(total.name)[R], start)]),
                ]
            code += walk(each)
        return [*code, *self._derived(self._pipeline.row_outputs, length)]

    def _derived(self, step: Pass, length: int) -> Statements:
        values = self._schedule.row_values
        if not values or not (loop := values.loops.get(step)):
            return []
        arrays = [_array(values.arrays[view], length) for view in loop.step.outputs]
        return [*arrays, self._across_rows(loop, ir.value(1), ir.value(0))]

    def _across_rows(self, loop: Loop, rows: ir.Value, lanes: ir.Value) -> ir.Statement:
        """Calls a pass that has a lane for each row of the group."""
        assert self._schedule.row_values
        given = dict[ir.Name, ir.Operand]({COUNT: ROWS, ROWS: rows})
        for view in loop.views:
            total = self._schedule.row_values.arrays.get(view)
            given[rows_of(view)] = ir.Cast(ADDRESS, ir.Name(total.name) if total else in_scratch("transposed", view))
            given[stride_of(view)] = 0 if total else view.element.size * lanes
        return self._calls.call(loop, given)

    def _round(self, round_: Round, length: int, span: Span, below: ir.Value) -> Statements:
        (step, first, again), loops, rows = round_, self._schedule.loops, self._schedule.rows
        whole = below if self._schedule.is_vector else None
        if all(view.tensor for each in (step, *first, *again) for view in loops[each].views):
            return [ir.Block(self._calls.spans(loops[step], Y, *span, whole))]
        body: Statements = []
        for each in sorted([*again, *first, step], key=self._pipeline.passes.index):
            spans = self._calls.spans(
                loops[each], Y, _LEFT, _RIGHT, whole and ir.Select(self._strip < COLUMNS, ir.value(0), whole)
            )
            hidden = [ir.Let(ir.Type(r.type), ir.Name(r.name), ir.braces(0), (length,)) for r in each.accumulators]
            comment = ir.Comment("A row of several strips needs the line buffers again, but not the totals.")
            body.append(ir.If(self._strip < COLUMNS, [comment, *hidden, *spans]) if each in again else ir.Block(spans))
        buffers = [views.of_buffer(v, in_scratch("buffers", v), PITCH, rows, _LEFT, Y) for v in self._pipeline.buffers]
        right = constant(_RIGHT, ir.call("ttlgen_min", _LEFT + self._strip, COLUMNS))
        return [ir.For(ir.INDEX, _LEFT, 0, COLUMNS, after([right, *buffers], body), self._strip)]

    def _transposed(self, short: Transposed, lanes: ir.Value) -> Statements:
        def walk(round_: Round) -> Statements:
            loops = (short.loops[step] for step in (*round_.first, round_.step))
            return [self._across_rows(loop, ir.Cast(ir.INT, COLUMNS), lanes) for loop in loops]

        code = [*self._copies(lanes, has_rows=True), *self._rounds(rounded_up(short.max_rows, short.unit), walk)]
        for view in self._pipeline.outputs:
            array = in_scratch("transposed", view)
            code.append(do("ttlgen_transpose_rows", ir.Name(view.name).address, Y, ROWS, array, lanes, 0))
        return code

    def _copies(self, lanes: ir.Value, has_rows: bool) -> Statements:
        """Of the inputs that have a y axis; or of the others, which serve every group of rows."""
        inputs = [view for view in self._pipeline.inputs if view.tensor and view.tensor.has("y") == has_rows]
        rows = (
            (Y, ROWS)
            if has_rows
            else (0, ir.Cast(ir.INT, ir.call("ttlgen_min", lanes, self._context.tensors.size("y"))))
        )
        return [
            do("ttlgen_transpose_rows", ir.Name(v.name).address, *rows, in_scratch("transposed", v), lanes, 1)
            for v in inputs
        ]

    def _row_outputs(self) -> Statements:
        writes = self._pipeline.row_outputs.writes
        if not (nodes := list(writes.values())):
            return []
        held = nodes if len(nodes) > 1 else ()  # an output may be an input
        uniforms = Uniforms(self._context, Namer(self._context.taken), [(node, 0) for node in nodes], held)
        body = [*uniforms.statements[PASS], *uniforms.statements[ROW]]
        for (view, _, _, channel), node in writes.items():
            value, of_band = uniforms.value(node), self._of_band.get(view)
            body.append(of_band.take(R, value) if of_band else ir.Assign(self._element(view, channel, Y + R), value))
        return [ir.For(ir.INT, R, 0, ROWS, after([constant(ODD_ROW, is_odd(Y))], body))]

    def _element(self, view: View, channel: int, row: ir.Value) -> ir.Value:
        """Of an output that lacks x. The rows of a running one are its bands."""
        tensor, tensors = view.tensor, self._context.tensors
        assert tensor
        place = tensors.start(tensor, view.plane + channel) + Z * tensors.stride(tensor, "z")
        return ARGS.arrow(tensor.name).dot("data")[place + row * (1 if tensor.running else tensors.stride(tensor, "y"))]


def _array(total: Reduction, length: int) -> ir.Let:
    return ir.Let(ir.Type(total.type), ir.Name(total.name), sizes=(length,))
