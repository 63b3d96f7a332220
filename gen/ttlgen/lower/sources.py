"""For each input that a kernel gathers from, the function that gives one element at any position."""

from collections.abc import Sequence

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant, function, pointer
from ttlgen.language.arithmetic import INT, UINT
from ttlgen.language.graph import Expr
from ttlgen.language.program import Program
from ttlgen.lower.cpu.tensors import BATCH, Tensors
from ttlgen.lower.scalars import ARGS, HELD, element_function, inside_function
from ttlgen.plan.extents import SIZES
from ttlgen.spec.kernel import AXES, Tensor

INDICES = dict(zip(AXES, map(ir.Name, "ijk"), strict=True))
_CHANNEL = ir.Name("channel")
_INT, _UINT = ir.Type(INT), ir.Type(UINT)


class Source:
    """`held` is its first buffer's place among those of a buffered scheme."""

    def __init__(self, program: Program, tensor: Tensor, held: int | None, may_be_empty: bool) -> None:
        self._may_be_empty = may_be_empty
        self.tensor, self._held, self._tensors = tensor, held, Tensors(program)
        self.name, self.axes = element_function(program.kernel.name, tensor), program.axes_of(tensor)
        self.border, self.fill = tensor.border.mode, self._tensors.fill(tensor)
        self.inside = inside_function(program.kernel.name, self.border)

    @property
    def maps_indices(self) -> bool:
        return self.border != "constant" and self._held is None

    @property
    def function(self) -> Statements:
        tensor, whose = self.tensor, f"{self._tensors.kernel}_args"
        if self._held is None:
            first, body = [ir.Let(pointer(whose, is_const=True), ARGS), ir.Let(ir.INDEX, BATCH)], self._from_tensor()
            comment = f"An element of {tensor.name}, or of its border."
        else:
            first, body = [ir.Let(pointer("TTL_int_sub_tensor_t", is_const=True), HELD)], self._from_tile(self._held)
            comment = f"An element of {tensor.name}'s tile. Only a lane that nobody needs asks for one outside it."
        indices = [ir.Let(_INT, INDICES[axis]) for axis in self.axes]
        parameters = [*first, *[ir.Let(ir.INT, _CHANNEL)] * bool(tensor.channels), *indices]
        return [ir.Comment(comment), function(self.name, parameters, body, ir.Type(tensor.element))]

    def _from_tensor(self) -> Statements:
        tensor, tensors, body = self.tensor, self._tensors, Statements()
        place, outside = tensors.start(tensor, _CHANNEL if tensor.channels else 0), []
        for axis in self.axes:
            at, size = INDICES[axis], tensors.size(axis, tensor)
            if self.maps_indices:
                body += [ir.If(size.equals(0), [ir.Jump("return", self.fill)])] * self._may_be_empty
                body.append(ir.Assign(at, ir.call(self.inside, at, ir.Cast(_INT, size))))
            else:
                outside.append(ir.Cast(_UINT, at) >= ir.Cast(_UINT, size))
            place += at * (tensor.pixel if axis == "x" else tensors.stride(tensor, axis))
        body += [ir.If(ir.any_of(*outside), [ir.Jump("return", self.fill)])] if outside else []
        return [*body, ir.Jump("return", ARGS.arrow(tensor.name).dot("data")[place])]

    def _from_tile(self, held: int) -> Statements:
        tensor, buffer, place = self.tensor, ir.Name("buffer"), ir.value(0)
        which = _CHANNEL + held if tensor.planar else ir.value(held)
        body: Statements = [constant(buffer, HELD[which], ir.Type("TTL_int_sub_tensor_t"))]
        layout, shape = buffer.dot("tensor").dot("layout"), buffer.dot("tensor").dot("shape")
        for axis in self.axes:
            index, own = ir.Cast(_UINT, INDICES[axis]), ir.Name(axis)
            at = index * tensor.pixel + ir.Cast(_UINT, _CHANNEL) if axis == "x" and tensor.pixel > 1 else index
            body.append(constant(own, at - ir.Cast(_UINT, buffer.dot("origin").dot("sub_offset").dot(axis)), _UINT))
            spacing = 1 if axis == "x" else layout.dot("row_spacing" if axis == "y" else "plane_spacing")
            place += ir.Select(own < shape.dot(SIZES[axis]), own, ir.value(0)) * spacing
        elements = ir.Cast(pointer(tensor.element, "local", is_const=True), buffer.dot("tensor").dot("base"))
        return [*body, ir.Jump("return", elements[place])]


def sources(
    program: Program, nodes: Sequence[Expr], planes: Sequence[tuple[Tensor, int]], may_be_empty: bool = False
) -> dict[Tensor, Source]:
    """`planes` are those that a buffered scheme holds, in order."""
    reads = {node.detail.tensor: node.detail.is_held for node in nodes if node.op == "gather"}
    return {
        tensor: Source(program, tensor, planes.index((tensor, 0)) if is_held else None, may_be_empty)
        for tensor, is_held in reads.items()
    }
