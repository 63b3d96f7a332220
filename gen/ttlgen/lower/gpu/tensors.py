"""Finds the rows and elements of tensors in global memory."""

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant, function, pointer
from ttlgen.language.graph import Access
from ttlgen.lower.gpu.code import BATCH, Y, Z
from ttlgen.lower.scalars import ARGS, fill_of
from ttlgen.plan.extents import Extents, stepped
from ttlgen.plan.passes import View
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec.kernel import Tensor

_CHANNEL, _DY, _DZ = map(ir.Name, ("channel", "dy", "dz"))


class Tensors:
    def __init__(self, pipeline: Pipeline) -> None:
        self._program, self._extents = pipeline.program, Extents(pipeline.program)
        self._found: dict[Tensor, None] = {}
        self.size, self.stride = self._extents.extent, self._extents.stride_of
        self.bordered = _bordered_axes(pipeline)
        self.has_z = pipeline.program.rank == 3
        self.columns = pipeline.columns_per_pixel * self.size("x")
        self.args = ir.Let(pointer(f"{pipeline.kernel.name}_args", is_const=True), ARGS)
        # The parameters that find a row.
        self.parameters = [self.args, *(ir.Let(ir.INDEX, name) for name in (BATCH, *[Z] * self.has_z, Y))]

    def has_null_rows(self, tensor: Tensor) -> bool:
        """Whether a row can be all constant border."""
        return tensor.border.mode == "constant" and bool(self.bordered)

    def inside(self, tensor: Tensor, at: ir.Value, size: ir.Value) -> ir.Value:
        """The position that stands for `at`, in a border that repeats elements. kernel/indices.j2 defines these."""
        is_usual = tensor.border.mode == self._program.kernel.border.mode
        return ir.call("ttlgen_inside" if is_usual else f"ttlgen_inside_own_{tensor.border.mode}", at, size)

    def arguments(self, y: ir.Value) -> list[ir.Value]:
        return [*(parameter.name for parameter in self.parameters[:-1]), y]

    def name(self, action: str, subject: str) -> str:
        """Of one of the kernel's own functions."""
        return f"ttlgen_{self._program.kernel.name}_{action}_{subject}"

    def plane(self, number: ir.Value) -> list[ir.Let]:
        """Declares the batch and z of a plane, from its number among those of all batches."""
        if not self.has_z:
            return [constant(BATCH, number)]
        return [constant(Z, number % self.size("z")), constant(BATCH, ir.Binary("/", number, self.size("z")))]

    def row(self, view: View, y: ir.Value) -> ir.Value:
        """The row that goes with the output's row `y`."""
        assert view.tensor
        return self._row(Access(view.tensor, view.plane, (0, view.y_offset, view.z_offset)), y)

    def value(self, access: Access, y: ir.Value) -> ir.Value:
        """Of an input that has no x axis."""
        row = self._row(access, y)
        return ir.Select(row, row[0], self.fill(access.tensor)) if self.has_null_rows(access.tensor) else row[0]

    def column(self, tensor: Tensor, at: ir.Value) -> ir.Value:
        """The element of a row that stands for the one `at`, or -1 for a constant border."""
        width = self.size("x", tensor)
        if tensor.border.mode == "constant":
            return ir.Select(ir.all_of(at >= 0, at < tensor.pixel * width), at, ir.value(-1))
        if tensor.pixel == 1:
            return self.inside(tensor, at, width)
        pixel = ir.call("ttlgen_floor", at, tensor.pixel)
        return at + tensor.pixel * (self.inside(tensor, pixel, width) - pixel)

    def fill(self, tensor: Tensor) -> ir.Value:
        return fill_of(self._program, tensor)

    def functions(self) -> Statements:
        """Those that the values given so far call."""
        return [self._row_function(tensor) for tensor in self._found]

    def _row(self, access: Access, y: ir.Value) -> ir.Value:
        tensor, channel, (_, dy, dz) = access
        self._found[tensor] = None
        return ir.call(self.name("row_of", tensor.name), *self.arguments(y), channel, *[dz] * self.has_z, dy)

    def _row_function(self, tensor: Tensor) -> ir.Function:
        is_input, view = tensor in self._program.kernel.inputs, ARGS.arrow(tensor.name)
        body: Statements = []
        index = BATCH * view.dot("batch_stride") + _CHANNEL * (view.dot("channel_stride") if tensor.planar else 1)
        for axis, position, offset in ("z", Z, _DZ), ("y", Y, _DY):
            if axis not in self._extents.axes_of(tensor):
                continue
            at, size = ir.Name(f"own_{axis}"), self.size(axis, tensor)
            moved, has_border = stepped(tensor, axis, position, offset), is_input and axis in self.bordered
            is_mapped = has_border and tensor.border.mode != "constant"
            body.append(constant(at, self.inside(tensor, moved, size) if is_mapped else moved))
            if has_border and tensor.border.mode == "constant":
                body.append(ir.If(ir.any_of(at < 0, at >= size), [ir.Jump("return", ir.value(0))]))
            index += at * self.stride(tensor, axis)
        if tensor.running:  # `y` is a band
            index += Y * self.size("x", tensor)
        parameters = [*self.parameters, *(ir.Let(ir.INT, name) for name in (_CHANNEL, *[_DZ] * self.has_z, _DY))]
        body += [constant(ir.Name("start"), index), ir.Jump("return", view.dot("data") + ir.Name("start"))]
        result = pointer(tensor.element, "global", is_const=is_input)
        return function(self.name("row_of", tensor.name), parameters, body, result)


def _bordered_axes(pipeline: Pipeline) -> str:
    """The axes, other than x, along which an input can be read outside itself."""
    accesses = [node.detail for node in pipeline.nodes if node.op == "load"]
    y, z = (any(access.offset[axis] or access.tensor.step[axis] != 1 for access in accesses) for axis in (1, 2))
    return "y" * (y or pipeline.reach.rows > 0) + "z" * z
