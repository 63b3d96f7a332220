"""The parts of a pipeline: passes over rows, and the tensors and line buffers that they read and write."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple, TypeVar

from ttlgen import ir
from ttlgen.language.extremes import search_test
from ttlgen.language.graph import Expr, Graph, in_order, inside_loops, varying_along_row
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.types import ElementType

Column = TypeVar("Column", int, ir.Value)


class Halo(NamedTuple):
    """How far a region reaches beyond the output's, in the output's columns and rows."""

    left: int = 0
    right: int = 0
    top: int = 0
    bottom: int = 0

    @property
    def columns(self) -> int:
        return self.left + self.right

    @property
    def rows(self) -> int:
        return self.top + self.bottom

    def moved(self, dx: int, dy: int) -> "Halo":
        return Halo(self.left - dx, self.right + dx, self.top - dy, self.bottom + dy)

    def joined(self, *others: "Halo") -> "Halo":
        return Halo(*map(max, zip(self, *others, strict=True)))

    def grown(self, other: "Halo") -> "Halo":
        return Halo(*(a + b for a, b in zip(self, other, strict=True)))


@dataclass(eq=False)
class View:
    """The rows of a tensor that go with successive rows of the output; or, with no tensor, a line buffer."""

    name: str
    element: ElementType
    tensor: Tensor | None = None
    plane: int = 0  # the channel of a planar tensor
    pixel: int = 1  # elements from one position to the next
    y_offset: int = 0  # as in an Access: what remains of it, beyond whole output rows
    z_offset: int = 0
    halo: Halo = field(default_factory=Halo)
    history: int = 0  # the earlier rows that are still needed when a new one comes
    is_running: bool = False  # one row that each row of a pass updates, with its columns in any order

    @property
    def step(self) -> Fraction:
        return self.tensor.step[0] if self.tensor else Fraction(1)

    @property
    def cell(self) -> int:
        """The elements for each `every` columns."""
        return self.step.numerator * self.pixel

    @property
    def every(self) -> int:
        return self.step.denominator

    @property
    def has_rows(self) -> bool:
        return self.tensor is not None and self.tensor.has("y")

    @property
    def reads_other_rows(self) -> bool:
        """Whether some of its rows may be those of a border."""
        is_stepped = self.tensor is not None and any(step != 1 for step in self.tensor.step[1:])
        return is_stepped or bool(self.halo.rows or self.y_offset or self.z_offset)

    def elements(self, columns: int) -> int:
        return -(-columns // self.every) * self.cell

    def length(self, columns: int) -> int:
        """The elements for some columns and the halo."""
        return self.elements(self.halo.left) + self.elements(columns) + self.elements(self.halo.right)


class Place(NamedTuple):
    """An element, relative to a pass's column and row. `dx` counts as in an Access, and `dy` in output rows."""

    view: View
    dx: int = 0
    dy: int = 0
    channel: int = 0

    @property
    def columns(self) -> int:
        return self.dx // self.view.step.numerator

    def element(self, column: Column) -> Column:
        """Its index in a row, for a column."""
        return (column * self.view.step.numerator + self.dx) // self.view.every * self.view.pixel + self.channel


@dataclass(eq=False)
class Reduction:
    name: str
    operation: str  # max, min or sum
    type: ElementType
    is_for_total: bool = False  # of a picture, whose rows may become one very long row
    extreme: "Reduction | None" = None  # of the terms, if the result is the first column of that


@dataclass(eq=False)
class Pass:
    """One loop along rows. Its expressions have two more kinds of leaf: `read` of a Place, and `total` of a Reduction.

    A `tap` in them is a stage that has no line buffer. A `scan` has a Reduction, its carry: the row's sum so far.
    """

    name: str
    writes: dict[Place, Expr] = field(default_factory=dict)
    reductions: dict[Reduction, Expr] = field(default_factory=dict)
    halo: Halo = field(default_factory=Halo)
    is_transposed: bool = False  # whether its rows are the picture's columns

    def moves_down(self, view: View) -> bool:
        """Whether the view's row changes with the pass's."""
        return self.is_transposed or view.tensor is None or view.has_rows

    @property
    def roots(self) -> list[Expr]:
        return [*self.writes.values(), *self.reductions.values()]

    @property
    def searches(self) -> dict[Reduction, Expr]:
        """The reductions that find the first column where a test holds, and those tests."""
        return {each: test for each, term in self.reductions.items() if (test := search_test(each.operation, term))}

    @property
    def has_varying_loops(self) -> bool:
        """Whether a loop with a run-time count gives a value that changes along the row."""
        nodes = in_order(self.roots)
        loops = {node for node in nodes if node.op == "loop"}
        return bool(loops) and not varying_along_row(self.roots).isdisjoint(loops - inside_loops(nodes).keys())

    @property
    def carries(self) -> list[Reduction]:
        return [node.detail for node in in_order(self.roots) if node.op == "scan"]

    @property
    def accumulators(self) -> list[Reduction]:
        """What it updates for each row, as it goes along it."""
        return [*self.reductions, *(each.extreme for each in self.reductions if each.extreme), *self.carries]

    @property
    def outputs(self) -> list[View]:
        return list(dict.fromkeys(place.view for place in self.writes))

    @property
    def goes_in_order(self) -> bool:
        """Whether each row takes a value from the one before."""
        return any(view.is_running or (view.tensor and view.tensor.running) for view in self.outputs)

    @property
    def inputs(self) -> dict[View, Halo]:
        """How far it reads each one around its own column and row."""
        found: dict[View, Halo] = {}
        for node, halo in halos(self.roots).items():
            if node.op == "read":
                place = node.detail
                found[place.view] = found.get(place.view, Halo()).joined(halo.moved(place.columns, place.dy))
        return found

    def replaced(self, graph: Graph, given: Mapping[Expr, Expr]) -> "Pass":
        roots = iter(graph.replaced(self.roots, given))
        writes = {place: next(roots) for place in self.writes}
        return replace(self, writes=writes, reductions={reduction: next(roots) for reduction in self.reductions})


def halos(roots: Iterable[Expr]) -> dict[Expr, Halo]:
    """Where each node is needed, relative to where the roots are."""
    found = dict.fromkeys(roots, Halo())
    order = in_order(found)
    for node in reversed(order):
        halo = found[node].moved(*node.detail[:2]) if node.op == "tap" else found[node]
        for operand in node.operands:
            found[operand] = halo.joined(found.get(operand, halo))
    return {node: found[node] for node in order}
