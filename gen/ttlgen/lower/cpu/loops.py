"""What the function of every kind of pass has in common."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant, names_in
from ttlgen.language.graph import in_order
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu.tensors import BATCH, Z
from ttlgen.lower.cpu.uniforms import ODD_ROW, Context, X, Y
from ttlgen.lower.scalars import ARGS, HELD
from ttlgen.plan.passes import Pass, Reduction, View

ROWS, COUNT, STREAM = map(ir.Name, ("rows", "count", "stream"))
ADDRESS = ir.Type("ttlgen_address")


class Code(NamedTuple):
    parameters: list[ir.Let]
    body: Statements


class Loop(ABC):
    """A pass over `count` columns of at most `rows` rows. It gets the address of each row of each view."""

    columns: ir.Value = ir.value(1)  # of one iteration
    max_columns = 1  # on any instruction set
    max_rows = 0  # that are worth computing at once, or 0 if its rows have nothing in common
    is_unrolled = False  # then `rows` must be a constant
    can_stream = False
    has_runs = False  # of iterations, each of which adds floats apart from the others
    cost = 0.0  # of a column

    def __init__(self, step: Pass) -> None:
        self.step, self.inputs = step, step.inputs
        self.looks_ahead: dict[View, bool] = {}  # what it asks the cache for, and whether for the next rows
        self.totals: list[Reduction] = [node.detail for node in in_order(step.roots) if node.op == "total"]

    @abstractmethod
    def reach(self, view: View) -> tuple[int, int]:
        """The elements that it touches before its first column, and after its last."""

    @abstractmethod
    def _body(self, context: Context, namer: Namer, rows: int, streams: bool) -> Statements: ...

    def is_strided(self, view: View) -> bool:
        """Whether it takes the view's first row and a stride, in place of a list of rows."""
        return False

    @property
    def views(self) -> list[View]:
        return list(dict.fromkeys([*self.inputs, *self.step.outputs]))

    def code(self, context: Context, rows: int, streams: bool) -> Code:
        namer = Namer(context.taken)
        body = self._body(context, namer, rows, streams)
        args = ir.Type(f"{context.tensors.kernel}_args", is_const=True)
        parameters = [
            ir.Let(ir.Type("", target=args, is_restrict=True), ARGS),
            ir.Let(ir.Type("TTL_int_sub_tensor_t", is_const=True).pointer, HELD),
            *(each for view in self.views for each in self._row_parameters(view)),
            *(ir.Let(ADDRESS, next_rows_of(view)) for view in self.looks_ahead),
            *(ir.Let(ir.INDEX, next_stride_of(view)) for view in self.looks_ahead),
            *(ir.Let(ir.Type(total.type).const.pointer, ir.Name(total.name)) for total in self.totals),
            *(ir.Let(ir.Type(total.type).pointer, ir.Name(total.name)) for total in self.step.accumulators),
            *(ir.Let(ir.INDEX, name) for name in (BATCH, Z, Y, X, COUNT)),
            *(ir.Let(ir.INT, name) for name in (ROWS, STREAM, ODD_ROW)),
        ]
        used = names_in(body)
        return Code([parameter for parameter in parameters if parameter.name in used], body)

    def _row_parameters(self, view: View) -> list[ir.Let]:
        if self.is_strided(view):
            return [ir.Let(ADDRESS, rows_of(view)), ir.Let(ir.INDEX, stride_of(view))]
        return [ir.Let(ir.Type("", target=ADDRESS.const, is_restrict=True), rows_of(view))]

    def row(self, view: View, row: ir.Value, space: str = "") -> ir.Cast:
        """`row` counts from the pass's first."""
        top = self.inputs[view].top if view in self.inputs else 0
        down = (row + top) * stride_of(view) if self.step.moves_down(view) else 0
        address = rows_of(view) + down if self.is_strided(view) else rows_of(view)[row + top]
        return ir.Cast(ir.Type(view.element, view not in self.step.outputs, space).pointer, address)

    def row_pointer(self, view: View, name: ir.Name, row: ir.Value, space: str = "") -> ir.Let:
        pointer = self.row(view, row, space)
        return constant(name, pointer, pointer.type)


def rows_of(view: View) -> ir.Name:
    return ir.Name(f"{view.name}_rows")


def next_rows_of(view: View) -> ir.Name:
    return ir.Name(f"{view.name}_next")


def next_stride_of(view: View) -> ir.Name:
    return ir.Name(f"{view.name}_next_stride")


def stride_of(view: View) -> ir.Name:
    return ir.Name(f"{view.name}_stride")


def row_name(view: View, dy: int, namer: Namer) -> ir.Name:
    side = "below" if dy > 0 else "above"
    return ir.Name(namer.fresh(f"{view.name}_{side}{abs(dy) if abs(dy) > 1 else ''}") if dy else view.name)


def counted(name: ir.Name, body: Statements, count: ir.Value, is_reversed: bool, hint: str = "") -> ir.For:
    """A window's places are visited in the order of the kernel's text, on which a float's rounding depends."""
    counter = ir.Name(f"{name.text}_from_end") if is_reversed else name
    return ir.For(
        ir.INT, counter, 0, count, [*[constant(name, count - 1 - counter, ir.INT)] * is_reversed, *body], hint=hint
    )
