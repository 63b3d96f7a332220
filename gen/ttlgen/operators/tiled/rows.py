"""A `compute` kernel that reduces rows, with an engine. A tile is some whole rows."""

import functools
from collections.abc import Iterator, Mapping

from ttlgen.errors import Error, TooLittleMemory
from ttlgen.operators.compute.design import ComputeDesign
from ttlgen.operators.tiled.design import Stage, Tiled, Work, places
from ttlgen.operators.tiled.job import Axis, Given, Job, Number, Side, Stream, in_c
from ttlgen.spec import schema
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.text import Text

_DIRECT = "with 'scheme: direct' it reads memory itself"


class TiledRows(Tiled, ComputeDesign):
    def __init__(self, name: Text, written: schema.Compute) -> None:
        if written.tile:
            raise Error(written.at("tile"), "the tile of a kernel that reduces rows is as many whole rows as fit")
        super().__init__(name, written.changed(scheme="direct"))
        program, self.signature.interface = self.program, self.interface
        offsets = [node.detail.offset for node in program.nodes if node.op == "load"]
        offsets += [node.detail for node in program.nodes if node.op == "tap"]
        is_stepped = any(step != 1 for tensor in program.kernel.inputs for step in tensor.step[1:])
        if program.gathered or program.kernel.has_any_channels or is_stepped or any(any(at[1:]) for at in offsets):
            found = "no other rows, gathers, steps along y or z, or 'channels: any'"
            raise Error(
                written.at("compute"), f"to use an engine, a kernel that reduces rows may have {found}; {_DIRECT}"
            )

    def _least(self) -> Mapping[str, int]:
        own_widths = (f"{tensor.name}.width" for tensor in self.program.kernel.inputs)
        return dict.fromkeys((self.signature.members.get("x", ""), *own_widths), 1)

    def _works(self) -> Iterator[Work]:
        from ttlgen.operators.compute.schedules import schedules  # a cached load needs no lowering

        def within(limit: int) -> Work:
            shape = self.program.kernel.written.shape
            inner = ComputeDesign(*self._of_stage("tile", "yz", local_memory=limit, shape=shape and shape[:1]))
            return Work(schedules(inner.pipeline, "c").cpu[0].bytes, self._job, functools.partial(self._stages, inner))

        for limit in self.budget // 3 + 1, self.budget // 12 + 1, 1:
            try:
                yield within(limit)
            except TooLittleMemory as error:
                yield within(error.needed)
                return

    def _size(self, given: Given, axis: str) -> Number:
        signature = self.signature
        return given(signature.members[axis]) if axis in signature.members else signature.fixed.get(axis, 1)

    def _job(self, given: Given) -> Job:
        signature, kernel = self.signature, self.program.kernel

        def stream(tensor: Tensor) -> Stream:
            def own(field: str) -> Number:
                return given(f"{tensor.name}.{field}")

            axes = signature.axes_of(tensor)
            width = own("width") if signature.has_own_size(tensor, "x") else self._size(given, "x")
            sides = (
                Side(width, 1) if "x" in axes else Side(),
                Side(self._size(given, "y"), own("row_stride"), "y") if "y" in axes else Side(),
                Side(tensor.channels or 1, own("channel_stride")) if tensor.planar else Side(),
            )
            steps = ({"z": own("plane_stride")} if "z" in axes else {}) | {"batch": own("batch_stride")}
            is_output = tensor in kernel.outputs
            return Stream(
                tensor.name, "exported" if is_output else "imported", tensor.element, sides, steps, tensor.pixel
            )

        axes = (
            Axis("y", self._size(given, "y")),
            Axis("z", self._size(given, "z"), 0),
            Axis("batch", given("batches"), 0),
        )
        return Job(axes, tuple(map(stream, kernel.tensors)))

    def _stages(self, inner: ComputeDesign, job: Job) -> list[Stage]:
        sizes = {"x": self._size(in_c, "x"), "y": job.length("y"), "z": 1}
        members = {member: sizes[axis] for axis, member in inner.signature.members.items()}
        for operand in (operand for operand in inner.interface.operands if operand.fields):
            own: dict[str, Number] = {"width": job.held(operand.name, "count", 0)}
            own |= {
                name: job.held(operand.name, "strides", side)
                for side, name in ((1, "row_stride"), (2, "channel_stride"))
            }
            members[f"{operand.name}.data"] = job.held(operand.name, "data")
            members |= {f"{operand.name}.{field}": own[field] for field in operand.fields if field in own}
        members |= places(job, {"y": "y", "z": "z"}, (self._size(in_c, axis) for axis in "yz"))
        return [Stage.of(inner, "The kernel for the rows of one tile.", members)]
