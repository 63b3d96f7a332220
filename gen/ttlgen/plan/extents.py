"""Where generated code finds the sizes of a kernel's tensors, and how their positions follow from the output's."""

from ttlgen import ir
from ttlgen.language.namer import Namer
from ttlgen.language.program import Program
from ttlgen.spec import kernel as model
from ttlgen.spec.kernel import AXES, Tensor

SIZES = dict(zip(AXES, model.SIZES, strict=True))
STRIDES = {"y": "row_stride", "z": "plane_stride"}


class Extents:
    def __init__(self, program: Program) -> None:
        kernel = program.kernel
        self.axes, self.axes_of, self.has_own_size = AXES[: program.rank], program.axes_of, program.has_own_size
        fixed = kernel.written.shape or ()
        self.fixed = dict(zip(AXES, fixed, strict=False))
        taken = {*kernel.arguments, *(output.name for output in kernel.outputs)}
        self._namer = Namer(taken)
        # The struct's members for the output's size. A user's name comes first.
        self.size_names, self.is_rotated = kernel.outputs[0].size_names, kernel.outputs[0].is_rotated
        names = {axis: self.size_names[axis] for axis in ("yzx" if self.is_rotated else self.axes[len(fixed) :])}
        self.members = {axis: self._namer.fresh("output_" * (name in taken) + name) for axis, name in names.items()}
        # The members for a tensor's strides. Pixels of any number of channels have no gaps between them.
        self.strides = {"z": STRIDES["y"]} if self.is_rotated else STRIDES

    def extent(self, axis: str, tensor: Tensor | None = None) -> ir.Value:
        """The size of the output along an axis, or of a tensor that has a size of its own."""
        if tensor and tensor.size and axis == "x":
            return ir.value(tensor.size)
        if tensor and self.has_own_size(tensor, axis):
            return ir.Name("args").arrow(tensor.name).dot(self.size_names[axis])
        return ir.Name("args").arrow(self.members[axis]) if axis in self.members else ir.value(self.fixed.get(axis, 1))

    def as_written(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        """From one for each axis. With `channels: any`, the user's order is width, height and channels."""
        return (*sizes[1:], sizes[0]) if self.is_rotated else sizes

    def stride_of(self, tensor: Tensor, axis: str) -> ir.Value:
        """In elements, along y or z."""
        if axis in self.strides:
            return ir.Name("args").arrow(tensor.name).dot(self.strides[axis])
        return self.extent("x") if tensor.has("x") else ir.value(tensor.pixel)


def stepped(tensor: Tensor, axis: str, position: ir.Value, offset: ir.Operand) -> ir.Value:
    """The tensor's position for one of the output's."""
    step = tensor.step[AXES.index(axis)]
    fine = step.numerator * tensor.has(axis) * position + offset
    return ir.call("ttlgen_floor", fine, step.denominator) if step.denominator > 1 else fine
