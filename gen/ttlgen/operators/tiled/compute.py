"""A `compute` kernel that reduces, with an engine. A tile is some whole rows, and a picture may pass several times."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ttlgen import ir
from ttlgen.errors import Error, TooLittleMemory
from ttlgen.ir.shorthand import Statements, pointer
from ttlgen.lower import carried
from ttlgen.operators.compute.design import ComputeDesign
from ttlgen.operators.compute.signature import Signature
from ttlgen.operators.move.pad import fill_bits
from ttlgen.operators.tiled.design import Stage, Tiled, Work, argument_bytes, places
from ttlgen.operators.tiled.job import Axis, Given, Job, Number, Side, Stream, in_c, unless_zero
from ttlgen.output import Output
from ttlgen.plan.pipeline import Pipeline, pipeline_of
from ttlgen.plan.sweeps import Carried, Step, Sweeps
from ttlgen.spec import schema
from ttlgen.spec.kernel import AXES, Parameter, Tensor
from ttlgen.spec.text import Text


class TiledCompute(Tiled, ComputeDesign):
    def __init__(self, name: Text, written: schema.Compute) -> None:
        if written.tile:
            raise Error(written.at("tile"), "the tile of a kernel that reduces is as many whole rows as fit")
        super().__init__(name, written.changed(scheme="direct"))
        self.signature.interface = self.interface = replace(self.interface, has_workspace=False)
        self._sweeps = Sweeps(self.program)

    def _least(self) -> Mapping[str, int]:
        own_widths = (f"{tensor.name}.width" for tensor in self.program.kernel.inputs)
        return dict.fromkeys((*self.signature.members.values(), *own_widths), 1)

    def _works(self) -> Iterator[Work]:
        for limit in self.budget // 3 + 1, self.budget // 12 + 1, 1:
            parts = [_Part(step, limit) for step in self._sweeps.steps]
            arguments = sum(argument_bytes(part.interface) for part in parts)
            yield Work(max(part.bytes for part in parts), self._job, functools.partial(self._stages, parts), arguments)

    def _size(self, given: Given, axis: str, tensor: Tensor | None = None) -> Number:
        signature = self.signature
        if tensor and not tensor.has(axis):
            return 1
        if tensor and (tensor.size or signature.has_own_size(tensor, axis)):
            return tensor.size or given(f"{tensor.name}.{signature.size_names[axis]}")
        return given(signature.members[axis]) if axis in signature.members else signature.fixed.get(axis, 1)

    def _job(self, given: Given) -> Job:
        width, height, depth = (self._size(given, axis) for axis in AXES)
        streams = [stream for tensor in self.program.kernel.tensors if (stream := self._stream(given, tensor))]
        for tensor in self._sweeps.kept:
            x, y, z = (Side(self._size(given, axis, tensor)) for axis in AXES)
            streams.append(Stream(tensor.name, "kept", tensor.element, (x, y, z)))
        for tensor, rows in self._sweeps.parts.items():
            sides = Side(width if tensor.has("x") else 1), Side(height, axis="y", over=rows), Side()
            streams.append(Stream(tensor.name, "kept", tensor.element, sides))
        others = {"z": depth, "sweep": self._sweeps.count, "batch": given("batches")}
        return Job((Axis("y", height), *(Axis(name, size, unit=0) for name, size in others.items())), tuple(streams))

    def _rows(self, tensor: Tensor) -> list[int]:
        """The offsets at which the steps use a tensor."""
        return [row for step in self._sweeps.steps for used, row in step.places.values() if used is tensor]

    def _stream(self, given: Given, tensor: Tensor) -> Stream | None:
        if not (rows := self._rows(tensor)):
            return None
        signature, axes, step = self.signature, self.signature.axes_of(tensor), int(tensor.step[1])
        strides = {axis: given(f"{tensor.name}.{name}") for axis, name in signature.strides.items() if axis in axes}
        columns = self._size(given, "x", tensor)
        if signature.is_rotated:
            strides["y"] = columns
        for axis in axes.removeprefix("x"):  # an empty picture still has one tile, for the outputs that lack the axis
            columns = unless_zero(self._size(given, axis), columns)
        height = self._size(given, "y", tensor)
        sides = (
            Side(columns, 1),
            Side(height, strides["y"], "y", step, 1, min(rows), max(rows)) if "y" in axes else Side(),
            Side(tensor.channels or 1, given(f"{tensor.name}.channel_stride")) if tensor.planar else Side(),
        )
        steps = ({"z": strides["z"]} if "z" in axes else {}) | {"batch": given(f"{tensor.name}.batch_stride")}
        busy = {each.sweep for each in self._sweeps.steps if any(used is tensor for used, _ in each.places.values())}
        idle, is_output = frozenset(range(self._sweeps.count)) - busy, tensor in self.program.kernel.outputs
        stream = Stream(
            tensor.name, "exported" if is_output else "imported", tensor.element, sides, steps, tensor.pixel, idle=idle
        )
        if not any(rows) and step == 1:
            return stream
        fill = self.program.fills[tensor]
        bits = given(fill.name) if isinstance(fill, Parameter) else fill_bits(fill, tensor.element)
        return replace(stream, border=tensor.border.mode, fill=bits)

    def _stages(self, parts: Sequence["_Part"], job: Job) -> list[Stage]:
        ordered = sorted(zip(self._sweeps.steps, parts, strict=True), key=lambda pair: pair[0].sweep)
        return [self._stage(job, step, part) for step, part in ordered]

    def _stage(self, job: Job, step: Step, part: "_Part") -> Stage:
        rows = job.length("y") if "y" in step.axes else 1
        sizes = {"x": self._size(in_c, "x"), "y": rows}
        members = {member: sizes[axis] for axis, member in part.signature.members.items()}
        for operand, (tensor, row) in ((own.name, place) for own, place in step.places.items()):
            stride = job.held(tensor.name, "strides", 1)
            own: dict[str, Number] = {"width": job.held(tensor.name, "count", 0)}
            own |= {"row_stride": int(tensor.step[1]) * stride, "channel_stride": job.held(tensor.name, "strides", 2)}
            fields = next(each.fields for each in part.interface.operands if each.name == operand)
            members |= {f"{operand}.{field}": own[field] for field in fields if field in own}
            data, skipped = self._data(job, tensor), row - min(self._rows(tensor))
            members[f"{operand}.data"] = data[skipped * stride].address if skipped else data
        wanted = places(job, {"y": "y", "z": "z"}, (self._size(in_c, axis) for axis in "yz"))
        wanted |= {name.name: self._size(in_c, AXES[axis], t) for (t, axis), name in self._sweeps.extents.items()}
        wanted[self._sweeps.bands.name] = self._bands(job, step)
        members |= {name: value for name, value in wanted.items() if name in part.interface.members}
        stage = Stage.of(part, step.purpose, members, has_scalar_body=not part.has_vectors)
        return replace(stage, around=functools.partial(self._around, job, step))

    def _data(self, job: Job, tensor: Tensor) -> ir.Value:
        """Of the present tile. A result is kept for all the tiles."""
        data = job.held(tensor.name, "data")
        if tensor not in self._sweeps.kept and not any(self._rows(tensor)):
            return data
        axes = [axis for axis in "yz" if tensor in self._sweeps.kept and tensor.has(axis)]
        offsets = [job.corner(axis) * job.held(tensor.name, "strides", AXES.index(axis)) for axis in axes]
        typed = ir.Cast(pointer(tensor.element), data)
        return typed[sum(offsets, ir.value(0))].address if offsets else typed

    def _bands(self, job: Job, step: Step) -> Number:
        rows = max((self._sweeps.parts[each.part] for each in step.carried if each.part), default=1)
        return ir.call("ttlgen_ceil", job.length("y"), rows) if rows > 1 else 1

    def _around(self, job: Job, step: Step, call: Statements) -> Statements:
        """Runs a step when it is due, starts the results that it carries, and adds its parts to them."""
        tiled = [axis for axis in "yz" if axis in self.signature.axes]

        def at_start(axes: Sequence[str]) -> list[ir.Value]:
            return [job.corner(axis).equals(0) for axis in axes if axis in tiled]

        starts, joins = defaultdict[str, Statements](list), Statements()
        for each in step.carried:
            start, join = self._carrying(job, step, each)
            starts[each.axes] += start
            joins += join
        outputs = step.program.kernel.outputs
        sizes = [job.length(axis) for axis in step.axes if axis in tiled]
        sizes += [ir.value(self._size(in_c, "x"))] * all(each.has("x") and not each.running for each in outputs)
        has_work = [size > 0 for size in sizes if ir.constant_of(size) is None]
        # An output's buffer is exported for each plane, even if it is the same for all.
        once = [axis for axis in "yz" if axis not in step.axes and (axis == "y" or any(c.part for c in step.carried))]
        is_due = [job.corner("sweep").equals(step.sweep)] * (self._sweeps.count > 1) + at_start(once)
        started = (line for axes, start in starts.items() for line in _when(at_start(axes), start))
        return _when(is_due, [*started, *_when(has_work, [*call, *joins])])

    def _carrying(self, job: Job, step: Step, each: Carried) -> tuple[Statements, Statements]:
        result, operation, _, part = each
        rows = job.length("y") if "y" in step.axes else ir.value(1)
        count = result.pixel * self._size(in_c, "x", result) * (rows if result.has("y") else ir.value(1))
        data = self._data(job, result)
        data = data if result in self._sweeps.kept else ir.Cast(pointer(result.element), data)
        start = carried.start(operation, data, result.element, count)
        if not part:
            return start, []
        terms = self._bands(job, step) if part.running else rows if "y" in each.axes else 1
        parts = job.held(part.name, "data"), part.element
        return start, carried.join(operation, (data, result.element), parts, count, terms)


class _Part:
    """The design of one step, with as little scratch memory as it can have above `limit`."""

    def __init__(self, step: Step, limit: int) -> None:
        from ttlgen.operators.compute.schedules import schedules  # a cached load needs no lowering

        def within(budget: int) -> Pipeline:
            kernel = step.program.kernel
            kernel = replace(kernel, written=kernel.written.changed(local_memory=budget))
            return pipeline_of(replace(step.program, kernel=kernel))

        try:
            self._chosen = schedules(within(limit), "c")
        except TooLittleMemory as error:
            self._chosen = schedules(within(error.needed), "c")
        self.signature = Signature(self._chosen.pipeline.program)
        self.interface = self.signature.interface = replace(self.signature.interface, description=(step.purpose,))
        self.bytes, self.has_vectors = self._chosen.bytes, self._chosen.cpu[0].is_vector

    def outputs(self, targets: object) -> Iterator[Output]:
        from ttlgen.operators.compute import files

        return files.outputs(self._chosen, self.signature, "c")


def _when(tests: Sequence[ir.Value], body: Statements) -> Statements:
    return [ir.If(ir.all_of(*tests), body)] if tests else body
