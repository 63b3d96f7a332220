"""The loops around a CPU's passes. They call support/rows.h, which finds the rows and copies their ends.

for each region: a band of rows, in a strip of columns
    for each group of rows
        for each pass
            for each span of columns: the left edge, the inside, the right edge
"""

from collections.abc import Sequence

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, do, function
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu import totals
from ttlgen.lower.cpu.loops import ADDRESS, COUNT, ROWS, STREAM, Code, Loop, rows_of
from ttlgen.lower.cpu.scalar_loop import PARTIAL_SUMS
from ttlgen.lower.cpu.schedule import SHORT_ROW, Schedule
from ttlgen.lower.cpu.tensors import BATCH, Tensors, Z
from ttlgen.lower.cpu.uniforms import ODD_ROW, Context, R, Uniforms, X, Y
from ttlgen.lower.scalars import ARGS, Needs
from ttlgen.plan.passes import Pass, View
from ttlgen.spec.kernel import Tensor

_SCRATCH, _REGION, _SPAN, _JOIN, _JOINS, _WALK = map(ir.Name, ("scratch", "region", "span", "join", "joins", "walk"))
_PITCH, _COLUMNS, _GROUP, _LEFT, _RIGHT = map(ir.Name, ("pitch", "columns", "group", "left", "right"))
_VIEW, _TOP, _BOTTOM = ir.Type("ttlgen_view"), _REGION.dot("top"), _REGION.dot("bottom")
_ROWS_IN_CACHE = 4096  # the columns of all the rows that are reduced together


class Driver:
    """`strip` names the schedule's strip, which may differ between the devices that build one file."""

    def __init__(self, schedule: Schedule, needs: Needs) -> None:
        self._schedule, self._pipeline, self._tensors = schedule, schedule.pipeline, Tensors(schedule.pipeline.program)
        self._name, self._namer = self._pipeline.kernel.name, Namer(self._pipeline.namer.taken)
        self._context = Context(self._tensors, self._pipeline.ranges, needs, self._pipeline.namer.taken)
        self._strip = ir.Name(f"{self._name}_strip")
        last = self._pipeline.passes[-1] if self._pipeline.outputs else None
        self._streamed = last if last and schedule.loops[last].can_stream and not schedule.is_tiled else None
        self._code = {
            step: loop.code(self._context, schedule.rows, step is self._streamed)
            for step, loop in schedule.loops.items()
        }
        names = Namer()
        self._passes = {step: f"{self._name}_pass_{names.fresh(step.name)}" for step in schedule.loops}

    def named(self, name: str) -> str:
        return f"V_NAME({name})" if self._schedule.is_vector else name

    def pass_functions(self) -> Statements:
        return [each for step, code in self._code.items() for each in self._pass_function(self._passes[step], code)]

    def _pass_function(self, name: str, code: Code) -> Statements:
        qualifier, parameters = "V_FUNCTION" if self._schedule.is_vector else "static", code.parameters
        if not self._schedule.is_vector or parameters[-1].name != ODD_ROW:
            return [ir.Function(self.named(name), parameters, code.body, qualifier=qualifier)]
        rows, arguments = self.named(f"{name}_rows"), [each.name for each in parameters[:-1]]
        choice = ir.If(ODD_ROW, [do(rows, *arguments, 1)], [do(rows, *arguments, 0)])
        comment = ir.Comment("Each call computes only what its rows need.")
        inner = ir.Function(rows, parameters, code.body, qualifier="V_INLINE")
        return [inner, ir.Function(self.named(name), parameters, [comment, choice], qualifier=qualifier)]

    def share(self) -> Statements:
        """One worker's part of the output, with the direct scheme."""
        schedule, pipeline, size = self._schedule, self._pipeline, self._tensors.size
        batches, worker, workers, given, copy = map(ir.Name, ("batches", "worker", "workers", "given", "copy"))
        args = ir.Type(f"{self._name}_args", is_const=True)
        parameters = [ir.Let(args.pointer, given), ir.Let(ir.INDEX, batches), *self._scratch_parameter()]
        setup: Statements = [
            ir.Let(args, copy, ir.Unary("*", given)),
            constant(ARGS, copy.address, args.pointer),
            constant(_COLUMNS, pipeline.columns_per_pixel * size("x")),
        ]
        band: ir.Value = ir.value(schedule.band)
        if schedule.joined_rows:
            step = schedule.rows * (1 + schedule.rows % 2)
            geometry = pipeline.period, pipeline.reach.columns + pipeline.period - 1, schedule.joined_columns, step
            setup += [
                constant(_JOINS, ir.all_of(_COLUMNS <= SHORT_ROW, size("y") > 1), ir.INT),
                ir.Let(ir.Type("ttlgen_join"), _JOIN, ir.call("ttlgen_start_join", _COLUMNS, *geometry)),
            ]
            band = ir.Select(_JOINS, schedule.joined_rows * _JOIN.dot("segments"), band)
        setup += self._prepared(
            ir.Select(_JOINS, ir.value(schedule.joined_columns), _COLUMNS) if schedule.joined_rows else _COLUMNS
        )
        if self._streamed:
            column_bytes = sum(view.cell * view.element.size for view in pipeline.outputs)
            setup.append(
                constant(STREAM, ir.call("v_streams", column_bytes * _COLUMNS, size("y"), size("z") * batches), ir.INT)
            )
        strip = ir.call("ttlgen_max", _COLUMNS, 1) if pipeline.has_rounds else self._strip
        start = ir.call("ttlgen_start_walk", _COLUMNS, size("y"), size("z"), batches, strip, band, worker, workers)
        views = [each for view in (*pipeline.inputs, *pipeline.outputs) for each in self._tensor_view(view)]
        region = [ir.Let(ir.Type("ttlgen_region"), _REGION, _WALK.dot("region")), *views, *self._joined(self._region())]
        region = after([constant(BATCH, _WALK.dot("batch")), constant(Z, _WALK.dot("z"))], region)
        body = [
            *setup,
            ir.Let(ir.Type("ttlgen_walk"), _WALK, start),
            ir.While(ir.call("ttlgen_next_region", _WALK.address), region),
        ]
        body += [ir.If(STREAM, [do("v_end_stream")])] * bool(self._streamed)
        parameters += [ir.Let(ir.INDEX, worker), ir.Let(ir.INDEX, workers)]
        qualifier = "V_FUNCTION" if schedule.is_vector else "static"
        return [ir.Function(self.named(f"{self._name}_share"), parameters, body, qualifier=qualifier)]

    def tile(self, planes: Sequence[tuple[Tensor, int]]) -> Statements:
        """Computes a tile whose inputs and outputs are `held`, in the order of `planes`."""
        tile, held = ir.Name("tile"), ir.Name("held")
        x, y, z = (tile.dot("offset").dot(axis) for axis in "xyz")
        width, height, depth = (ir.Cast(ir.INT, tile.dot("shape").dot(size)) for size in ("width", "height", "depth"))
        views: Statements = []
        for view in *self._pipeline.inputs, *self._pipeline.outputs:
            assert view.tensor
            plane = self._tensors.position(view.tensor, "z", Z, view.z_offset)
            found = ir.call(
                f"{self._name}_held_view", held[planes.index((view.tensor, view.plane))], view.element.size, plane
            )
            views += [ir.Let(_VIEW, ir.Name(view.name), found), *self._steps(view)]
        region = constant(_REGION, ir.braces(x, x + width, y, y + height), ir.Type("ttlgen_region"))
        body = [*self._prepared(width), region, ir.For(ir.INDEX, Z, z, z + depth, [*views, *self._region()])]
        parameters = [
            ir.Let(ir.Type(f"{self._name}_args", is_const=True).pointer, ARGS),
            *self._scratch_parameter(),
            *(ir.Let(ir.INDEX, BATCH), ir.Let(ir.Type("TTL_tile_t"), tile)),
            ir.Let(ir.Type("TTL_int_sub_tensor_t", is_const=True).pointer, held),
        ]
        inline = function(self.named(f"{self._name}_compute"), parameters, body)
        return [
            ir.Function(
                inline.name,
                parameters,
                inline.body,
                qualifier="V_INLINE" if self._schedule.is_vector else "TTLGEN_INLINE",
            )
        ]

    @property
    def _scratch_type(self) -> ir.Type:
        is_tiled = self._schedule.is_tiled
        return ir.Type(
            f"{self._name}_{'rows' if is_tiled else 'scratch'}",
            space="local" * (is_tiled and not self._schedule.is_vector),
        )

    def _scratch_parameter(self) -> list[ir.Let]:
        return [ir.Let(self._scratch_type.pointer, _SCRATCH)] * bool(self._schedule.bytes)

    def _prepared(self, columns: ir.Value) -> Statements:
        """Scratch memory. Vectors compute lanes that nobody needs, and stale floats there could be slow."""
        schedule, memory, code = self._schedule, ir.Name("memory"), Statements()
        if schedule.is_on_stack:
            code += [
                ir.Let(ir.Type(f"TTLGEN_ALIGNED {self._scratch_type.base}"), memory),
                constant(_SCRATCH, memory.address, self._scratch_type.pointer),
            ]
        if schedule.buffers:
            length, unit = ir.call("ttlgen_min", columns, self._strip) + schedule.margin, schedule.pitch_unit
            code.append(constant(_PITCH, unit * ir.call("ttlgen_ceil", length, unit) if unit > 1 else length))
        if self._pipeline.has_rounds:
            room = ir.call("ttlgen_min", self._strip, _ROWS_IN_CACHE)
            fitting = ir.Binary("/", room, _PITCH if schedule.buffers else ir.call("ttlgen_max", columns, 1))
            code.append(
                constant(
                    _GROUP,
                    ir.call("ttlgen_max", ir.call("ttlgen_min", fitting, schedule.rows), 1) if schedule.rows > 1 else 1,
                )
            )
        if not schedule.is_vector:
            return code
        code += [_cleared(_SCRATCH.arrow("edges"))] * bool(schedule.edges)
        code += [ir.If(_JOINS, [_cleared(_SCRATCH.arrow("joined"))])] * bool(schedule.joined)
        for view, rows, _ in schedule.buffers:
            used = view.element.size * (_GROUP if self._pipeline.has_rounds else ir.value(rows)) * _PITCH
            code.append(do("ttlgen_clear", _SCRATCH.arrow("buffers").dot(view.name), used))
        for view, _, count in schedule.borders:
            assert view.tensor
            fill = ir.Assign(self._border_row(view)[R], self._tensors.fill(view.tensor))
            code.append(ir.For(ir.INT, R, 0, count, [fill]))
        return code

    def _border_row(self, view: View) -> ir.Value:
        name = next(array.view.name for array in self._schedule.borders if array.view.tensor is view.tensor)
        return _SCRATCH.arrow("borders").dot(name)

    def _tensor_view(self, view: View) -> Statements:
        tensor, tensors, name = view.tensor, self._tensors, ir.Name(view.name)
        assert tensor
        plane, tests = tensors.along(tensor, "z", Z, view.z_offset)
        start, height = tensors.start(tensor, view.plane), tensors.size("y", tensor) if tensor.has("y") else ir.value(1)
        if tests:
            is_inside = ir.all_of(*tests)
            plane, height = ir.Select(is_inside, plane, ir.value(0)), ir.Select(is_inside, height, ir.value(0))
        data = ir.Cast(ADDRESS, ARGS.arrow(tensor.name).dot("data")[start + plane].address)
        is_bordered = view in self._pipeline.inputs and (
            any(view.halo) or view.y_offset or view.z_offset or tensor.is_stepped
        )
        border = ir.Name(f"TTLGEN_{tensors.border.upper() if is_bordered else 'NO'}_BORDER")
        shape = view.element.size, tensor.pixel * tensors.size("x", tensor), height, tensors.stride(tensor, "y")
        code: Statements = [ir.Let(_VIEW, name, ir.call("ttlgen_view_of", data, *shape, border)), *self._steps(view)]
        if is_bordered and tensors.border != "constant":
            code += [ir.Assign(name.dot("pixel"), tensor.pixel)] * (tensor.pixel > 1)
        elif is_bordered and self._schedule.is_vector and self._schedule.may_lack_rows(view):
            code += [
                ir.Assign(name.dot("fill"), self._border_row(view)),
                ir.Assign(name.dot("fill_columns"), self._schedule.border_columns),
            ]
        elif is_bordered:
            fill = ir.Name(self._namer.fresh(f"{view.name}_border"))
            code += [
                constant(fill, tensors.fill(tensor), ir.Type(view.element)),
                ir.Assign(name.dot("fill"), fill.address),
            ]
        return code

    def _steps(self, view: View) -> Statements:
        assert view.tensor
        down = view.tensor.step[1] * view.tensor.has("y")
        members = {"cell": (view.cell, 1), "every": (view.every, 1), "row_offset": (view.y_offset, 0)}
        members |= {"row_times": (down.numerator, 1), "row_over": (down.denominator, 1)}
        return [
            ir.Assign(ir.Name(view.name).dot(key), value) for key, (value, usual) in members.items() if value != usual
        ]

    def _joined(self, region: Statements) -> Statements:
        """Short rows are copied side by side, computed as long ones, and copied back."""
        if not self._schedule.joined:
            return region
        widest = max(self._schedule.loops.values(), key=lambda loop: loop.most_columns)
        start: Statements = [ir.Assign(_REGION, ir.call("ttlgen_join_region", _JOIN.address, _REGION, widest.columns))]
        kept, finish = Statements(), Statements()
        for view, _, length in self._schedule.joined:
            name, array, halo = ir.Name(view.name), _SCRATCH.arrow("joined").dot(view.name), view.halo
            if view in self._pipeline.inputs:
                sides = view.elements(halo.left), view.elements(halo.right), halo.top, halo.bottom
                start.append(do("v_join_input", name.address, _JOIN.address, array, length, *sides))
            else:
                whole = ir.Name(self._namer.fresh(f"whole_{view.name}"))
                kept.append(constant(whole, name, _VIEW))
                start.append(do("ttlgen_join_view", name.address, _JOIN.address, array, length, 0, 0, 0))
                finish.append(do("v_split_output", whole.address, name.address, _JOIN.address))
        return [*kept, ir.If(_JOINS, start), *region, ir.If(_JOINS, finish)]

    def _buffer_views(self, left: ir.Value, top: ir.Value) -> Statements:
        code: Statements = []
        for view, rows, _ in self._schedule.buffers:
            data = ir.Cast(ADDRESS, _SCRATCH.arrow("buffers").dot(view.name))
            rows = self._schedule.rows if self._pipeline.has_rounds else rows
            ring = ir.call(
                "ttlgen_ring_of", data, view.element.size, _PITCH, rows, left - view.halo.left, top - view.halo.top
            )
            code.append(constant(ir.Name(view.name), ring, _VIEW))
        return code

    def _region(self) -> Statements:
        if self._pipeline.has_rounds:
            rows = constant(ROWS, ir.Cast(ir.INT, ir.call("ttlgen_min", _GROUP, _BOTTOM - Y)), ir.INT)
            return [ir.For(ir.INDEX, Y, _TOP, _BOTTOM, [rows, *self._rounds(), *self._row_outputs()], _GROUP)]
        group, passes, left = self._schedule.rows, Statements(), _REGION.dot("left")
        lead_in, row = -(-self._pipeline.lead_in // group) * group, ir.Name("row")
        for step in self._pipeline.passes:
            lowest = ir.call("ttlgen_max", Y, _TOP - step.halo.rows) if lead_in else Y  # as a row of the output
            count = ir.call("ttlgen_min", _BOTTOM - Y, group) - (lowest - Y) if lead_in or group > 1 else ir.value(1)
            sizes = [constant(ROWS, count if count == ir.value(1) else ir.Cast(ir.INT, count), ir.INT)]
            first = lowest + step.halo.bottom
            sizes += [constant(row, first)] * (first != Y)
            body = self._spans(step, Y if first == Y else row, left, _REGION.dot("right"))
            body = [*sizes, ir.If(ROWS > 0, body)] if lead_in else [*sizes, *body]
            passes += [ir.Block(body)] if len(self._pipeline.passes) > 1 else body
        return [*self._buffer_views(left, _TOP), ir.For(ir.INDEX, Y, _TOP - lead_in, _BOTTOM, passes, group)]

    def _rounds(self) -> Statements:
        code: Statements = []
        for step, first, again in self._pipeline.rounds:
            for reduction in step.reductions:
                name, start = ir.Name(reduction.name), totals.identity(reduction.operation, reduction.type)
                code.append(ir.Let(ir.Type(reduction.type), name, sizes=(self._schedule.rows,)))
                code.append(
                    ir.For(ir.INT, R, 0, self._schedule.rows, [ir.Assign(name[R], ir.Literal(start, reduction.type))])
                )
            if not any(not view.tensor for each in (step, *first, *again) for view in self._schedule.loops[each].views):
                code.append(ir.Block(self._spans(step, Y, ir.value(0), _COLUMNS)))
                continue
            strip = [
                constant(_RIGHT, ir.call("ttlgen_min", _LEFT + self._strip, _COLUMNS)),
                *self._buffer_views(_LEFT, Y),
            ]
            for each in sorted([*again, *first, step], key=self._pipeline.passes.index):
                body = self._spans(each, Y, _LEFT, _RIGHT)
                unused = [
                    ir.Let(ir.Type(r.type), ir.Name(r.name), ir.braces(0), (self._schedule.rows,))
                    for r in each.reductions
                ]
                again_comment = ir.Comment("Only this strip's line buffers are wanted." if unused else "")
                strip.append(
                    ir.If(self._strip < _COLUMNS, [*[again_comment] * bool(unused), *unused, *body])
                    if each in again
                    else ir.Block(body)
                )
            declarations = [each for each in strip if isinstance(each, ir.Let)]
            code.append(
                ir.For(ir.INDEX, _LEFT, 0, _COLUMNS, after(declarations, strip[len(declarations) :]), self._strip)
            )
        return code

    def _row_outputs(self) -> Statements:
        writes, tensors = self._pipeline.row_outputs.writes, self._tensors
        if not writes:
            return []
        nodes = list(writes.values())
        uniforms = Uniforms(self._context, self._namer, [(node, 0) for node in nodes], nodes if len(nodes) > 1 else ())
        body = [*uniforms.statements[0], *uniforms.statements[1]]
        for (view, _, _, channel), node in writes.items():
            assert view.tensor
            place = tensors.start(view.tensor, view.plane + channel) + Z * tensors.stride(view.tensor, "z")
            place += (Y + R) * tensors.stride(view.tensor, "y")
            body.append(ir.Assign(ARGS.arrow(view.tensor.name).dot("data")[place], uniforms.value(node)))
        return [ir.For(ir.INT, R, 0, ROWS, after([constant(ODD_ROW, ir.Binary("&", Y, ir.value(1)))], body))]

    def _spans(self, step: Pass, y: ir.Value, left: ir.Value, right: ir.Value) -> Statements:
        """Runs a pass on `rows` rows from y on."""
        schedule, loop, span = self._schedule, self._schedule.loops[step], _SPAN.address
        edge = schedule.edge(loop) // loop.most_columns * loop.columns
        edge = edge if schedule.is_vector else ir.Cast(ir.INT, ir.call("ttlgen_min", self._strip, schedule.scalar_edge))
        sides = left - step.halo.left, right + step.halo.right
        code: Statements = [
            ir.Let(ir.Type("ttlgen_span"), _SPAN, ir.call("ttlgen_start_span", *sides, loop.columns, edge))
        ]
        if step.reductions:
            iterations = min(totals.MOST_ITERATIONS, totals.MOST_COLUMNS // loop.most_columns)
            code.append(
                ir.Assign(_SPAN.dot("longest"), iterations * (loop.columns if schedule.is_vector else PARTIAL_SUMS))
            )
        before, finish, ports = Statements(), Statements(), dict[ir.Value, ir.Value]()
        prefix = "v" if schedule.is_vector else "ttlgen"
        for view in loop.views:
            port = ir.Name(self._namer.fresh(f"{view.name}_{'in' if view in loop.inputs else 'out'}"))
            code += self._port(loop, view, port, y)
            ports[rows_of(view)] = port.dot("at")
            if not schedule.may_be_copied(view):
                before.append(do("ttlgen_point", port.address, span))
            elif view in loop.inputs:
                before.append(do(f"{prefix}_read_span", port.address, span))
            else:
                before.append(do("ttlgen_place_span", port.address, span))
                finish.append(do("v_write_span", port.address, span))
        outputs = [ports[rows_of(view)].owner.address for view in step.outputs]  # type: ignore[attr-defined]
        if step is self._streamed and (self._pipeline.has_rounds or not schedule.buffers):
            code.append(do("v_align_span", span, outputs[0], self._pipeline.period))
        given = {
            Y: y,
            X: _SPAN.dot("x"),
            COUNT: _SPAN.dot("count"),
            ODD_ROW: ir.Cast(ir.INT, ir.Binary("&", y, ir.value(1))),
            **ports,
        }
        given[STREAM] = ir.all_of(STREAM, *(ir.call("v_can_stream", port, span) for port in outputs))
        arguments = (given.get(each.name, each.name) for each in self._code[step].parameters)
        call = do(self.named(self._passes[step]), *arguments)
        return [*code, ir.While(ir.call("ttlgen_next_span", span), [*before, call, *finish])]

    def _port(self, loop: Loop, view: View, port: ir.Name, y: ir.Value) -> Statements:
        top, extra = (loop.inputs[view].top, loop.inputs[view].rows) if view in loop.inputs else (0, 0)
        rows = ir.Name(self._namer.fresh(f"{view.name}_rows"))
        spare: tuple[ir.Operand, ...] = (0, 0)
        if self._schedule.may_be_copied(view):
            array = _SCRATCH.arrow("edges").dot(view.name)
            spare = array, ir.call("sizeof", array[0])
        reach = loop.reach(view) if view in loop.inputs else (0, 0)
        members = ir.Name(view.name).address, rows[0], rows[1], ROWS + extra, *reach, *spare
        return [
            ir.Let(ADDRESS, rows, sizes=(2, self._schedule.rows + extra)),
            constant(port, ir.braces(*members), ir.Type("ttlgen_port")),
            do("ttlgen_open", port.address, y - top, _SPAN.address),
        ]


def _cleared(member: ir.Value) -> ir.Statement:
    return do("ttlgen_clear", member.address, ir.call("sizeof", member))
