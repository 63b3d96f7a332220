"""The parts of a pipeline: lines of values, and the passes that read and write them."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from ttlgen.language.graph import Expr
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.types import ElementType


class Window(NamedTuple):
    """How far a region reaches beyond the output's, in output positions."""

    left: int = 0
    right: int = 0
    top: int = 0
    bottom: int = 0

    @property
    def rows(self) -> int:
        return self.top + self.bottom

    def moved(self, dx: int, dy: int) -> "Window":
        return Window(self.left - dx, self.right + dx, self.top - dy, self.bottom + dy)

    def joined(self, other: "Window") -> "Window":
        return Window(*map(max, self, other))


@dataclass(eq=False)
class Line:
    """The rows of one input, stage or output, over a strip of the output's columns."""

    name: str
    element: ElementType
    tensor: Tensor | None = None  # None for a stage
    plane: int = 0  # the channel of a planar tensor
    cell: int = 1  # elements for every `every` output columns
    every: int = 1
    y_offset: int = 0  # as in an Access: what remains of it, beyond whole output rows
    z_offset: int = 0
    window: Window = field(default_factory=Window)
    rows: int = 1  # how many are alive at once
    is_direct: bool = False  # used where it lies, with no copy

    @property
    def stored(self) -> ElementType:
        """The type in the tensor, which may be narrower than the line's."""
        return self.tensor.element if self.tensor else self.element

    @property
    def is_half_as_float(self) -> bool:
        return self.stored.name == "half" and self.element is not self.stored

    @property
    def cell_bytes(self) -> int:
        """In the tensor."""
        return self.cell * self.stored.size

    @property
    def column_elements(self) -> Fraction:
        return Fraction(self.cell, self.every)

    @property
    def column_bytes(self) -> Fraction:
        """In the tensor."""
        return self.column_elements * self.stored.size

    @property
    def may_be_borrowed(self) -> bool:
        """Whether a row that turns out to need no border can be used where it lies."""
        return not self.is_direct and not any(self.window) and self.element is self.stored

    @property
    def has_rows(self) -> bool:
        return self.tensor is not None and self.tensor.has("y")

    @property
    def before(self) -> int:
        """Elements to the left of the strip."""
        return self.elements(self.window.left)

    @property
    def after(self) -> int:
        return self.elements(self.window.right)

    def elements(self, columns: int) -> int:
        return -(-columns // self.every) * self.cell

    def length(self, columns: int) -> int:
        return self.before + self.elements(columns) + self.after


def row_name(name: str, dy: int) -> str:
    return name + ("_below" if dy > 0 else "_above") * (dy != 0) + str(abs(dy)) * (abs(dy) > 1)


class Element(NamedTuple):
    """Relative to a pass's column and row."""

    line: Line
    dx: int = 0
    dy: int = 0
    part: int = 0  # within the cell


@dataclass(eq=False)
class Pass:
    """One loop along a row. A turn is one step of it."""

    name: str
    reads: dict[Expr, Element] = field(default_factory=dict)
    writes: list[tuple[Element, Expr]] = field(default_factory=list)
    reductions: list[Expr] = field(default_factory=list)
    every: int = 1  # output columns for each turn of the loop
    window: Window = field(default_factory=Window)

    @property
    def roots(self) -> list[Expr]:
        return [*(value for _, value in self.writes), *(reduction.operands[0] for reduction in self.reductions)]

    @property
    def lines_read(self) -> list[Line]:
        return list(dict.fromkeys(element.line for element in self.reads.values()))

    @property
    def lines_written(self) -> list[Line]:
        return list(dict.fromkeys(element.line for element, _ in self.writes))


def find_windows(passes: list[Pass]) -> None:
    """Works back from the outputs, to how far each pass and line must reach and how many rows each line keeps."""
    oldest: dict[Line, int] = {}  # the earliest row still needed, relative to the output row being made
    for each in reversed(passes):
        for line in each.lines_written:
            each.window = each.window.joined(line.window)
        left, right = (-(-side // each.every) * each.every for side in each.window[:2])
        each.window = each.window._replace(left=left, right=right)
        for line in each.lines_written:  # a turn of the loop writes `every` columns, wanted or not
            line.window = each.window._replace(right=right + each.every - line.every)
        for line, dx, dy, _ in each.reads.values():
            line.window = line.window.joined(each.window.moved(dx, dy))
            row = each.window.bottom + dy
            oldest[line] = min(oldest.get(line, row), row)
    for line, row in oldest.items():
        line.rows = line.window.bottom - row + 1
