"""Where a kernel's tensors lie, in terms of `args`."""

from ttlgen import ir
from ttlgen.language.graph import Access
from ttlgen.language.program import Program
from ttlgen.lower.scalars import ARGS, fill_of
from ttlgen.plan.extents import Extents, stepped
from ttlgen.spec.kernel import AXES, Tensor

BATCH, Z = ir.Name("batch"), ir.Name("z")


class Tensors:
    def __init__(self, program: Program) -> None:
        self._program, self._extents = program, Extents(program)
        self.kernel, self.size = program.kernel.name, self._extents.extent

    def fill(self, tensor: Tensor) -> ir.Value:
        return fill_of(self._program, tensor)

    def stride(self, tensor: Tensor, axis: str) -> ir.Value:
        is_present = axis in self._extents.axes_of(tensor)
        return self._extents.stride_of(tensor, axis) if is_present else ir.value(0)

    def start(self, tensor: Tensor, channel: ir.Operand) -> ir.Value:
        """The index of a channel's first element in this batch."""
        view = ARGS.arrow(tensor.name)
        return BATCH * view.dot("batch_stride") + channel * (
            view.dot("channel_stride") if tensor.planar else ir.value(1)
        )

    def along(self, tensor: Tensor, axis: str, position: ir.Value, offset: int) -> tuple[ir.Value, list[ir.Value]]:
        """The offset along an axis for an output's position, and the tests that it is no constant border."""
        if axis not in self._extents.axes_of(tensor):
            return ir.value(0), []
        step, size, stride = tensor.step[AXES.index(axis)], self.size(axis, tensor), self.stride(tensor, axis)
        at = stepped(tensor, axis, position, offset)
        if (axis == "z" and step == 1 and not offset) or tensor in self._program.kernel.outputs:
            return at * stride, []
        if tensor.border.mode == "constant":
            return at * stride, [at >= 0, at < size]
        return ir.call(f"ttlgen_inside_{tensor.border.mode}", at, size) * stride, []

    def row_value(self, access: Access, y: ir.Value) -> ir.Value:
        """An element of a tensor that has no x axis."""
        tensor, channel, (_, dy, dz) = access
        (plane, in_depth), (row, in_height) = self.along(tensor, "z", Z, dz), self.along(tensor, "y", y, dy)
        element = ARGS.arrow(tensor.name).dot("data")[self.start(tensor, channel) + plane + row]
        tests = in_depth + in_height
        return ir.Select(ir.all_of(*tests), element, self.fill(tensor)) if tests else element
