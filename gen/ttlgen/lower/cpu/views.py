"""Declares the `ttlgen_view` of a tensor, of a tile of it, or of a line buffer."""

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu.loops import ADDRESS
from ttlgen.lower.cpu.tensors import Tensors, Z
from ttlgen.lower.scalars import ARGS
from ttlgen.plan.extents import stepped
from ttlgen.plan.passes import View
from ttlgen.sizes import rounded_up

VIEW = ir.Type("ttlgen_view")


def of_tensor(view: View, tensors: Tensors, is_input: bool, namer: Namer) -> Statements:
    tensor, name = view.tensor, ir.Name(view.name)
    assert tensor
    plane, tests = tensors.along(tensor, "z", Z, view.z_offset)
    height = tensors.size("y", tensor) if tensor.has("y") else ir.value(1)
    if tests:  # a plane that is all border has no rows
        plane, height = (ir.Select(ir.all_of(*tests), each, ir.value(0)) for each in (plane, height))
    data = ir.Cast(ADDRESS, ARGS.arrow(tensor.name).dot("data")[tensors.start(tensor, view.plane) + plane].address)
    is_bordered = is_input and (any(view.halo) or view.y_offset or view.z_offset or tensor.is_stepped)
    border = ir.Name(f"TTLGEN_{tensor.border.mode.upper() if is_bordered else 'NO'}_BORDER")
    shape = view.element.size, tensor.pixel * tensors.size("x", tensor), height, tensors.stride(tensor, "y")
    code = [ir.Let(VIEW, name, ir.call("ttlgen_view_of", data, *shape, border)), *_steps(view)]
    if is_bordered and tensor.border.mode == "constant":
        fill = constant(ir.Name(namer.fresh(f"{view.name}_border")), tensors.fill(tensor), ir.Type(view.element))
        return [*code, fill, ir.Assign(name.dot("fill"), fill.name.address)]
    return [*code, ir.Assign(name.dot("pixel"), tensor.pixel)] if is_bordered and tensor.pixel > 1 else code


def of_tile(view: View, tensors: Tensors, held: ir.Value) -> Statements:
    assert view.tensor
    plane = stepped(view.tensor, "z", Z, view.z_offset)
    found = ir.call(f"{tensors.kernel}_held_view", held, view.element.size, plane)
    return [ir.Let(VIEW, ir.Name(view.name), found), *_steps(view)]


def in_tile(view: View, tensors: Tensors, held: ir.Value, x: ir.Value, y: ir.Value) -> tuple[ir.Value, ir.Value]:
    """The address that a pass takes for the output's (x, y), and the bytes from each of its rows to the next."""
    assert view.tensor
    row = stepped(view.tensor, "y", y - view.halo.top, view.y_offset)
    plane = stepped(view.tensor, "z", Z, view.z_offset)
    address = ir.call(f"{tensors.kernel}_held_at", held, view.element.size, view.cell * (x // view.every), row, plane)
    pitch = ir.Cast(ir.INDEX, held.dot("tensor").dot("layout").dot("row_spacing"))
    return address, view.element.size * view.tensor.step[1].numerator * view.has_rows * pitch


def of_buffer(view: View, array: ir.Value, pitch: ir.Value, rows: int, left: ir.Value, top: ir.Value) -> ir.Let:
    """For the region that starts at `left` and `top`.

    The rows above the region end the ring, so one that holds a single group never wraps inside it, and has a stride.
    """
    corner = left - view.halo.left, top + view.halo.bottom - rounded_up(view.halo.rows, rows)
    ring = ir.call("ttlgen_ring_of", ir.Cast(ADDRESS, array), view.element.size, pitch, rows, *corner)
    return constant(ir.Name(view.name), ring, VIEW)


def of_running(view: View, array: ir.Value, pitch: ir.Value, left: ir.Value) -> ir.Let:
    """Every row is the same one."""
    ring = ir.call("ttlgen_ring_of", ir.Cast(ADDRESS, array), view.element.size, pitch, 1, left, 0)
    return constant(ir.Name(view.name), ring, VIEW)


def _steps(view: View) -> Statements:
    assert view.tensor
    down = view.tensor.step[1] * view.tensor.has("y")
    members = {"cell": (view.cell, 1), "every": (view.every, 1), "row_offset": (view.y_offset, 0)}
    members |= {"row_times": (down.numerator, 1), "row_over": (down.denominator, 1)}
    return [ir.Assign(ir.Name(view.name).dot(key), value) for key, (value, usual) in members.items() if value != usual]
