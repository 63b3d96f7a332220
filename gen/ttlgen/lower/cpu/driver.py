"""The loops around a CPU's passes. They call support/rows.h, which finds the rows and copies their ends.

A region is a band of rows in a strip of columns. For each group of its rows, each pass runs on a few spans of columns:
the left edge, the inside and the right edge.
"""

from collections.abc import Sequence
from dataclasses import replace

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, do, function, pointer
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu import pixel_rows, views
from ttlgen.lower.cpu.band_totals import ignores_rows, joining, with_one_row
from ttlgen.lower.cpu.bands import Bands
from ttlgen.lower.cpu.calls import SCRATCH, Calls, in_scratch, is_odd
from ttlgen.lower.cpu.loops import COUNT, ROWS, STREAM, Loop, rows_of, stride_of
from ttlgen.lower.cpu.rounds import COLUMNS, GROUP, PITCH, TRANSPOSES, Rounds
from ttlgen.lower.cpu.schedule import Schedule
from ttlgen.lower.cpu.short_rows import WIDEST_JOINED
from ttlgen.lower.cpu.slides import Starts
from ttlgen.lower.cpu.tensors import BATCH, Tensors, Z
from ttlgen.lower.cpu.uniforms import ODD_ROW, Context, X, Y
from ttlgen.lower.scalars import ARGS, Needs
from ttlgen.plan.passes import View
from ttlgen.plan.steps import Total
from ttlgen.sizes import rounded_up
from ttlgen.spec.kernel import Tensor

_REGION, _JOIN, _JOINS, _WALK = map(ir.Name, ("region", "join", "joins", "walk"))
_LEFT, _RIGHT, _TOP, _BOTTOM = map(_REGION.dot, ("left", "right", "top", "bottom"))
_BATCHES, _WORKER, _WORKERS = map(ir.Name, ("batches", "worker", "workers"))


def _stays_in_halo(loop: Loop, view: View) -> bool:
    """Whether whole iterations read nothing that a tile lacks."""
    before, after = loop.reach(view)
    return view.every == 1 and before <= view.cell * view.halo.left and after <= view.cell * view.halo.right


class Driver:
    """Its code names the strip's width, since that may differ between the devices that build one file."""

    def __init__(self, schedule: Schedule, needs: Needs) -> None:
        self._schedule, self._pipeline, self._tensors = schedule, schedule.pipeline, Tensors(schedule.pipeline.program)
        self._name, self._namer = self._pipeline.kernel.name, Namer(self._pipeline.namer.taken)
        self._context = context = Context(self._tensors, self._pipeline.ranges, needs, self._pipeline.namer.taken)
        self._calls, self._strip = Calls(schedule, context), ir.Name(f"{self._name}_strip")
        self._rounds, self._needs = Rounds(schedule, context, self._calls, self._strip), needs
        self._views = [*self._pipeline.inputs, *self._pipeline.outputs]
        space = "local" if schedule.is_tiled and not schedule.is_vector else ""
        self._memory = ir.Type(f"{self._name}_{'rows' if schedule.is_tiled else 'scratch'}", space=space)
        self._scratch = [ir.Let(self._memory.pointer, SCRATCH)] * bool(schedule.bytes)
        self._args = pointer(f"{self._name}_args", is_const=True)

    def share(self, totals: Sequence[Total] = ()) -> Statements:
        """Computes one worker's part of the output, with the direct scheme."""
        schedule, pipeline, size = self._schedule, self._pipeline, self._tensors.size
        given, copy = ir.Name("given"), ir.Name("copy")
        before_regions, before_region = joining(totals, copy, self._needs)
        merged = with_one_row(pipeline, copy) if ignores_rows(pipeline) else []
        body: Statements = [
            ir.Let(ir.Type(f"{self._name}_args", is_const=not (totals or merged)), copy, ir.Unary("*", given)),
            constant(ARGS, copy.address, self._args),
            *merged,
            constant(COLUMNS, pipeline.columns_per_pixel * size("x")),
            *self._short_rows(),
            *self._prepared(
                ir.Select(_JOINS, ir.value(schedule.joined_columns), COLUMNS) if schedule.joined else COLUMNS
            ),
        ]
        if self._calls.streamed:
            row_bytes = sum(view.cell * view.element.size for view in pipeline.outputs) * COLUMNS
            body.append(
                constant(STREAM, ir.call("ttlgen_should_stream", row_bytes, size("y"), size("z") * _BATCHES), ir.INT)
            )
        band = ir.value(schedule.band)
        band = ir.Select(_JOINS, schedule.joined_rows * _JOIN.dot("segments"), band) if schedule.joined else band
        band = ir.Select(TRANSPOSES, size("y"), band) if schedule.transposed else band
        strip = ir.call("ttlgen_max", COLUMNS, 1) if pipeline.has_rounds else self._strip
        bands = Bands(pipeline) if pipeline.has_bands else None
        height, band = (bands.count, ir.value(1)) if bands else (size("y"), band)
        shared = ir.call("ttlgen_max", COLUMNS, 1) if bands and bands.has_bins else strip  # what one worker takes
        start = ir.call("ttlgen_start_walk", COLUMNS, height, size("z"), _BATCHES, shared, band, _WORKER, _WORKERS)
        strip = COLUMNS if schedule.takes_whole_rows else strip
        region: Statements = [*before_region, ir.Let(ir.Type("ttlgen_region"), _REGION, _WALK.dot("region"))]
        for view in self._views:
            region += views.of_tensor(view, self._tensors, view in pipeline.inputs, self._namer)
        span = (_LEFT, _RIGHT) if merged else (ir.value(0), COLUMNS)
        passes = self._rounds.region(_TOP, _BOTTOM, span) if pipeline.has_rounds else self._joined(self._region())
        passes = [*bands.share_single_row(_REGION, size("y"), COLUMNS), *passes] if bands and merged else passes
        if bands and pipeline.buffers and not pipeline.has_rounds:  # an empty picture has no border for a stage's halo
            passes = [ir.If(ir.all_of(_TOP < _BOTTOM, _LEFT < _RIGHT), passes)]
        region += [*(bands.start(_REGION, size("y")) if bands else []), *passes]
        region = after([constant(BATCH, _WALK.dot("batch")), constant(Z, _WALK.dot("z"))], region)
        body += [
            ir.Let(ir.Type("ttlgen_walk"), _WALK, start),
            *[ir.Assign(_WALK.dot("strip"), strip)] * (strip != shared),
            *before_regions,
            ir.While(ir.call("ttlgen_next_region", _WALK.address), region),
        ]
        body += [ir.If(STREAM, [do("v_end_stream")])] if self._calls.streamed else []
        workers = (ir.Let(ir.INDEX, name) for name in (_WORKER, _WORKERS))
        parameters = [ir.Let(self._args, given), ir.Let(ir.INDEX, _BATCHES), *self._scratch, *workers]
        qualifier = "V_FUNCTION" if schedule.is_vector else "static"
        return [
            *self._calls.functions(),
            ir.Function(self._calls.named("share"), parameters, body, qualifier=qualifier),
        ]

    def tile(self, planes: Sequence[tuple[Tensor, int]]) -> Statements:
        """Computes a tile whose inputs and outputs are `held`, in the order of `planes`."""
        tile, held = ir.Name("tile"), ir.Name("held")
        x, y, z = (tile.dot("offset").dot(axis) for axis in "xyz")
        width, height, depth = (ir.Cast(ir.INT, tile.dot("shape").dot(size)) for size in ("width", "height", "depth"))
        buffers = {view: held[planes.index((view.tensor, view.plane))] for view in self._views if view.tensor}
        plane = [line for view, buffer in buffers.items() for line in views.of_tile(view, self._tensors, buffer)]
        region = constant(_REGION, ir.braces(x, x + width, y, y + height), ir.Type("ttlgen_region"))
        body = [*self._prepared(width), region, ir.For(ir.INDEX, Z, z, z + depth, [*plane, *self._region()])]
        if (loop := self._schedule.strided_loop) and all(_stays_in_halo(loop, view) for view in loop.inputs):
            given = {X: x, Y: y, COUNT: width, ROWS: height, ODD_ROW: is_odd(y)}
            for view in loop.views:
                given[rows_of(view)], given[stride_of(view)] = views.in_tile(view, self._tensors, buffers[view], x, y)
            planes_in_place = ir.For(ir.INDEX, Z, z, z + depth, [self._calls.call(loop, given)])
            note = ir.Comment("A tile has its border, so whole vectors need no copies.")
            body = [note, ir.If((width % loop.columns).equals(0), [planes_in_place, ir.Jump("return")]), *body]
        parameters = [
            ir.Let(self._args, ARGS),
            *self._scratch,
            ir.Let(ir.INDEX, BATCH),
            ir.Let(ir.Type("TTL_tile_t"), tile),
        ]
        parameters.append(ir.Let(pointer("TTL_int_sub_tensor_t", is_const=True), held))
        inline = function(self._calls.named("compute"), parameters, body)
        return [*self._calls.functions(), replace(inline, qualifier="V_INLINE") if self._schedule.is_vector else inline]

    def _short_rows(self) -> Statements:
        schedule, period, height = self._schedule, self._pipeline.period, self._tensors.size("y")
        if short := schedule.transposed:
            return [constant(TRANSPOSES, ir.call("ttlgen_are_short", COLUMNS, height, short.widest), ir.INT)]
        if not schedule.joined:
            return []
        halo, row_step = self._pipeline.reach.columns + period - 1, schedule.rows * (1 + schedule.rows % 2)
        start = ir.call("ttlgen_start_join", COLUMNS, period, halo, schedule.joined_columns, row_step)
        joins = constant(_JOINS, ir.call("ttlgen_are_short", COLUMNS, height, WIDEST_JOINED), ir.INT)
        return [joins, ir.Let(ir.Type("ttlgen_join"), _JOIN, start)]

    def _prepared(self, columns: ir.Value) -> Statements:
        """Scratch memory. Vectors compute lanes that nobody needs, and stale floats there could be slow."""
        schedule, memory, code = self._schedule, ir.Name("memory"), Statements()
        if schedule.is_on_stack:
            code.append(ir.Let(ir.Type(f"TTLGEN_ALIGNED {self._memory.base}"), memory))
            code.append(constant(SCRATCH, memory.address, self._memory.pointer))
        if schedule.buffers or schedule.running:
            length, unit = ir.call("ttlgen_min", columns, self._strip) + schedule.margin, schedule.pitch_unit
            code.append(constant(PITCH, unit * ir.call("ttlgen_ceil", length, unit) if unit > 1 else length))
        code += [constant(GROUP, self._rounds.group())] if self._pipeline.has_rounds else []
        for group, arrays in schedule.arrays.items() if schedule.is_vector else ():
            if group == "running":  # each region clears it
                continue
            cleared = [do("ttlgen_clear", SCRATCH.arrow(group).address, ir.call("sizeof", SCRATCH.arrow(group)))]
            if group == "buffers":  # only the part that is used
                rows = [GROUP if self._pipeline.has_rounds else ir.value(array.rows) for array in arrays]
                sizes = [
                    (array.view, array.view.element.size * count * PITCH)
                    for array, count in zip(arrays, rows, strict=True)
                ]
                cleared = [do("ttlgen_clear", in_scratch(group, view), size) for view, size in sizes]
            test = {"joined": _JOINS, "transposed": TRANSPOSES}.get(group)
            code += [ir.If(test, cleared)] if test else cleared
        return code

    def _joined(self, region: Statements) -> Statements:
        """Short rows are copied side by side, computed as long ones, and copied back."""
        if not self._schedule.joined:
            return region
        widest, join = max(self._schedule.loops.values(), key=lambda loop: loop.max_columns), _JOIN.address
        start: Statements = [ir.Assign(_REGION, ir.call("ttlgen_join_region", join, _REGION, widest.columns))]
        kept, finish = Statements(), Statements()
        for view, _, length in self._schedule.joined:
            name, array, halo = ir.Name(view.name), in_scratch("joined", view), view.halo
            if view in self._pipeline.inputs:
                sides = view.elements(halo.left), view.elements(halo.right), halo.top, halo.bottom
                start.append(do("ttlgen_join_input", name.address, join, array, length, *sides))
            else:
                kept.append(whole := constant(ir.Name(self._namer.fresh(f"whole_{view.name}")), name, views.VIEW))
                start.append(do("ttlgen_join_view", name.address, join, array, length, 0, 0, 0))
                finish.append(do("ttlgen_split_output", whole.name.address, name.address, join))
        return [*kept, ir.If(_JOINS, start), *region, ir.If(_JOINS, finish)]

    def _region(self) -> Statements:
        schedule, reach = self._schedule, self._pipeline.reach
        lead_in, is_tall = rounded_up(self._pipeline.lead_in, schedule.rows), schedule.group > schedule.rows
        has_pixel_rows = pixel_rows.suits(schedule)
        group = GROUP if is_tall or has_pixel_rows else ir.value(schedule.rows)
        given = schedule, self._calls, self._context, self._namer, _REGION
        starts = {
            step: [Starts(each, step, *given) for each in schedule.slides.get(step, ())] for step in schedule.loops
        }
        passes = [self._pass(loop, group, starts[step]) for step, loop in schedule.loops.items()]
        body: Statements = [ir.Block(each) for each in passes] if len(passes) > 1 else passes[0]
        code: Statements = [
            views.of_buffer(v, in_scratch("buffers", v), PITCH, rows, _LEFT, _TOP) for v, rows, _ in schedule.buffers
        ]
        code += (statement for own in starts.values() for each in own for statement in each.of_region())
        if has_pixel_rows:
            start, chosen = pixel_rows.groups(schedule, _RIGHT - _LEFT)
            code, body = [*code, *start], [chosen, *body]
        elif is_tall:  # rows with a border are copied, so there a group is short
            is_inner = ir.all_of(reach.top < Y, Y + schedule.group + reach.bottom < self._tensors.size("y"))
            code.append(ir.Let(ir.INT, GROUP))
            body.insert(0, ir.Assign(GROUP, ir.Select(is_inner, ir.value(schedule.group), ir.value(schedule.rows))))
        return [*code, ir.For(ir.INDEX, Y, _TOP - lead_in, _BOTTOM, body, group)]

    def _pass(self, loop: Loop, group: ir.Value, starts: Sequence[Starts]) -> Statements:
        """Its rows for the group at y. Above the region, only the passes that fill line buffers have any."""
        halo, has_lead_in = loop.step.halo, self._pipeline.lead_in > 0
        start = ir.call("ttlgen_max", Y, _TOP - halo.rows) if has_lead_in else Y
        count = ir.Cast(ir.INT, ir.call("ttlgen_min", _BOTTOM - Y, group) - (start - Y))
        first = constant(ir.Name("row"), start + halo.bottom)
        y = Y if first.value == Y else first.name
        body = [*(line for each in starts for line in each.of_rows(y)), *self._calls.spans(loop, y, _LEFT, _RIGHT)]
        rows = constant(ROWS, count if has_lead_in or group is GROUP or self._schedule.group > 1 else 1, ir.INT)
        return after([rows, first], [ir.If(ROWS > 0, body)] if has_lead_in else body)
