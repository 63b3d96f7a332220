"""The function of each pass, and the code that calls it for each span of some rows."""

import itertools
from collections.abc import Mapping

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, do
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu import totals
from ttlgen.lower.cpu.loops import ADDRESS, COUNT, ROWS, STREAM, Loop, next_rows_of, next_stride_of, rows_of, stride_of
from ttlgen.lower.cpu.scalar_loop import PARTIAL_SUMS
from ttlgen.lower.cpu.scans import has_float_scans
from ttlgen.lower.cpu.schedule import Schedule
from ttlgen.lower.cpu.uniforms import ODD_ROW, Context, R, X, Y
from ttlgen.lower.scalars import ARGS
from ttlgen.plan.passes import View
from ttlgen.spec.kernel import Tensor

SCRATCH, _SPAN = ir.Name("scratch"), ir.Name("span")
_PORT = ir.Type("ttlgen_port")
_MAX_INLINED, _MAX_INLINED_FOR_PIXELS = 4, 6  # a row that is one pixel has little other work


def in_scratch(group: str, view: View) -> ir.Value:
    return SCRATCH.arrow(group).dot(view.name)


def is_odd(y: ir.Value) -> ir.Value:
    return ir.Binary("&", y, ir.value(1))


def _data(tensor: Tensor) -> ir.Value:
    return ir.Cast(ADDRESS, ARGS.arrow(tensor.name).dot("data"))


class Calls:
    def __init__(self, schedule: Schedule, context: Context) -> None:
        self._schedule, self._pipeline, self._context = schedule, schedule.pipeline, context
        loops = list(schedule.loops.values())
        can_stream = self._pipeline.outputs and loops[-1].can_stream and not schedule.is_tiled
        self.streamed = loops[-1] if can_stream else None  # the one that may write around the cache
        loops += schedule.row_values.loops.values() if schedule.row_values else ()
        loops += schedule.transposed.loops.values() if schedule.transposed else ()
        loops += schedule.starts.values()
        self._code = {loop: loop.code(context, schedule.rows, loop is self.streamed) for loop in loops}
        names = Namer(each.removeprefix(f"{context.tensors.kernel}_") for each in context.taken)
        self._names = {loop: names.fresh(f"pass_{loop.step.name}") for loop in loops}
        self._inner_names = {loop: names.fresh(f"{name}_rows") for loop, name in self._names.items()}

    def named(self, name: str) -> str:
        """One of the kernel's own functions."""
        name = f"{self._context.tensors.kernel}_{name}"
        return f"V_NAME({name})" if self._schedule.is_vector else name

    def functions(self) -> Statements:
        return [function for loop in self._code for function in self._functions(loop)]

    def _functions(self, loop: Loop) -> Statements:
        """Where a constant number of rows, or their parity, lets the compiler drop work, there is an inner function."""
        name, (parameters, body), is_vector = self._names[loop], self._code[loop], self._schedule.is_vector
        alternates = is_vector and parameters[-1].name == ODD_ROW
        if not loop.is_unrolled and not alternates:
            return [ir.Function(self.named(name), parameters, body, qualifier="V_PASS" if is_vector else "static")]
        inner = ir.Function(self.named(self._inner_names[loop]), parameters, body, qualifier="V_INLINE")
        moved = {ir.Name(total.name): ir.Name(total.name) + R for total in (*loop.totals, *loop.step.accumulators)}
        moved |= {next_rows_of(view): next_rows_of(view) + R * next_stride_of(view) for view in loop.looks_ahead}
        moving = (view for view in loop.views if loop.step.moves_down(view))
        moved |= {rows_of(v): rows_of(v) + R * (stride_of(v) if loop.is_strided(v) else 1) for v in moving}

        def calls(rows: int) -> Statements:
            given = [(moved | {Y: Y + R, ROWS: ir.value(rows)}).get(each.name, each.name) for each in parameters]
            odd, even = ([do(inner.name, *given[:-1], parity)] for parity in (1, 0))
            return [ir.If(is_odd(ODD_ROW + R), odd, even) if alternates else do(inner.name, *given)]

        many = self._schedule.rows if loop.is_unrolled else 1
        loops = [ir.For(ir.INT, R, ROWS - ROWS % many if many > 1 else 0, ROWS, calls(1))]
        loops = [ir.For(ir.INT, R, 0, ROWS - (many - 1), calls(many), many)] * (many > 1) + loops
        note = ir.Comment(f"Computes {many} rows at once, and then the rest one by one.")
        return [inner, *[note] * (many > 1), ir.Function(self.named(name), parameters, loops, qualifier="V_PASS")]

    def call(self, loop: Loop, given: Mapping[ir.Name, ir.Operand]) -> ir.Statement:
        """An argument that is not given is the caller's variable of that name."""
        return do(self.named(self._names[loop]), *(given.get(p.name, p.name) for p in self._code[loop].parameters))

    def spans(
        self, loop: Loop, y: ir.Value, left: ir.Value, right: ir.Value, below: ir.Value | None = None
    ) -> Statements:
        """Runs a pass on `rows` rows from y on. It may run on into as many as are `below`, if it has whole rows."""
        span, namer = _SPAN.address, Namer(self._context.taken)
        ports = {
            view: ir.Name(namer.fresh(f"{view.name}_{'in' if view in loop.inputs else 'out'}")) for view in loop.views
        }
        code = self._span(loop, left - loop.step.halo.left, right + loop.step.halo.right)
        opened = {view: self._opened(loop, view, port, y) for view, port in ports.items()}
        code += self._running_on(loop, opened, below) if below else itertools.chain(*opened.values())
        copied = [view for view in ports if self._schedule.may_be_copied(view)]
        inputs, outputs = (
            [ports[view] for view in copied if view in side] for side in (loop.inputs, loop.step.outputs)
        )
        read = "ttlgen_read_span_in_vectors" if self._schedule.is_vector else "ttlgen_read_span"
        before = [
            *self._for_each("ttlgen_point_at_rows", [ports[view] for view in ports if view not in copied], namer),
            *self._for_each(read, inputs, namer),
            *self._for_each("ttlgen_place_span", [port for port in outputs if port not in inputs], namer),
        ]
        finish = self._for_each("ttlgen_write_span", outputs, namer)
        may_align = not has_float_scans(loop.step)  # or the order of a sum would depend on the output's address
        if loop is self.streamed and may_align and (self._pipeline.has_rounds or not self._pipeline.buffers):
            code.append(do("ttlgen_align_span", span, ports[loop.step.outputs[0]].address, self._pipeline.period))
        call = self.call(loop, self._arguments(loop, ports, y))
        return [*code, ir.While(ir.call("ttlgen_next_span", span), [*before, call, *finish])]

    def _running_on(self, loop: Loop, opened: Mapping[View, Statements], below: ir.Value) -> Statements:
        """An output may run on only if whole rows are written in order, and not over the next row's input."""
        rows_after, longest = _SPAN.dot("rows_after"), _SPAN.dot("longest_copy")
        code: Statements = [ir.If(ir.call("ttlgen_is_short", _SPAN.address), [ir.Assign(rows_after, below)])]
        code += (each for view in loop.inputs for each in opened[view])
        match [view.tensor for view in loop.step.outputs if view.tensor]:
            case [output] if not loop.max_rows:
                in_place = (_data(output).equals(_data(t)) for t in self._pipeline.program.replaceable_by(output))
                code.append(ir.If(ir.any_of(longest < _SPAN.dot("right"), *in_place), [ir.Assign(rows_after, 0)]))
            case [_, *_]:
                code.append(ir.Assign(rows_after, 0))
        code += (each for view in loop.step.outputs if view not in loop.inputs for each in opened[view])
        return [*code, ir.Assign(_SPAN.dot("joint"), longest)]

    def _for_each(self, function: str, ports: list[ir.Name], namer: Namer) -> Statements:
        """Each call is inlined, so many would take long to compile."""
        if len(ports) <= (_MAX_INLINED_FOR_PIXELS if self._pipeline.kernel.has_any_channels else _MAX_INLINED):
            return [do(function, port.address, _SPAN.address) for port in ports]
        name, index = ir.Name(namer.fresh("ports")), ir.Name(namer.fresh("port"))
        listed = ir.Let(_PORT.pointer, name, ir.braces(*(port.address for port in ports)), (len(ports),))
        body, hint = [do(function, name[index], _SPAN.address)], "V_ROLLED" * self._schedule.is_vector
        return [listed, ir.For(ir.INT, index, 0, len(ports), body, hint=hint)]

    def _span(self, loop: Loop, left: ir.Value, right: ir.Value) -> Statements:
        schedule, members = self._schedule, dict[str, ir.Operand]()
        if not (schedule.is_vector or self._pipeline.has_rounds or loop.step.reductions or loop.step.outputs[0].tensor):
            # It is never longer than the line buffer, but gcc warns of an overflow unless it can see so.
            members["longest"] = ir.Name(loop.step.outputs[0].name).dot("width")
        if loop.step.reductions:
            iterations = totals.max_iterations(loop.step, loop.max_columns, loop.has_runs)
            members["longest"] = iterations * (loop.columns if schedule.is_vector else PARTIAL_SUMS)
        is_in_place = any(
            self._pipeline.program.replaceable_by(view.tensor) for view in loop.step.outputs if view.tensor
        )
        if loop.is_unrolled and self._pipeline.period == 1 and not is_in_place:
            members["may_overlap"] = ir.Unary("!", STREAM) if loop is self.streamed else 1
        start = ir.Let(ir.Type("ttlgen_span"), _SPAN, ir.call("ttlgen_start_span", left, right, loop.columns))
        return [start, *(ir.Assign(_SPAN.dot(member), value) for member, value in members.items())]

    def _opened(self, loop: Loop, view: View, port: ir.Name, y: ir.Value) -> Statements:
        is_input, is_listed, spare = view in loop.inputs, not loop.is_strided(view), in_scratch("edges", view)
        top, extra = (loop.inputs[view].top, loop.inputs[view].rows) if is_input else (0, 0)
        rows = y - top, ROWS + extra, rows_of(view) if is_listed else 0
        reach = loop.reach(view) if is_input else (0, 0)
        copies = (spare, ir.call("sizeof", spare)) if self._schedule.may_be_copied(view) else (0, 0)
        opened = ir.call("ttlgen_open", _SPAN.address, ir.Name(view.name).address, *rows, *reach, *copies)
        listed = ir.Let(ADDRESS, rows_of(view), sizes=(self._schedule.group + extra,))
        return [*[listed] * is_listed, ir.Let(_PORT, port, opened)]

    def _arguments(self, loop: Loop, ports: Mapping[View, ir.Name], y: ir.Value) -> dict[ir.Name, ir.Operand]:
        span, count = _SPAN.address, _SPAN.dot("length" if loop.is_unrolled else "count")
        given: dict[ir.Name, ir.Operand] = {Y: y, X: _SPAN.dot("x"), COUNT: count, ODD_ROW: ir.Cast(ir.INT, is_odd(y))}
        given[STREAM] = ir.all_of(
            STREAM, *(ir.call("ttlgen_can_stream", ports[v].address, span) for v in loop.step.outputs)
        )
        for view, port in ports.items():
            given[rows_of(view)] = port.dot("first" if loop.is_strided(view) else "list")
            given[stride_of(view)] = port.dot("stride")
        for view, is_next in loop.looks_ahead.items():
            name, is_streamed = ir.Name(view.name), STREAM if self.streamed and view in self._pipeline.outputs else 0
            present = ports[loop.views[0]].dot("first")
            given[next_rows_of(view)] = ir.call(
                "ttlgen_next_rows", name.address, y + is_next * ROWS, span, is_streamed, present
            )
            given[next_stride_of(view)] = name.dot("row_bytes")
        return given
