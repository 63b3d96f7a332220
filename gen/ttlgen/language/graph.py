"""Typed expressions. Equal expressions are one object, so a kernel's values form a graph with no repeats."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from ttlgen.errors import Error, Location
from ttlgen.language import arithmetic
from ttlgen.language.arithmetic import INT, Number
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.types import ElementType

MAX_OPERATIONS = 20_000
MAX_STEPS = 100_000

Offset = tuple[int, int, int]
Node = TypeVar("Node")


class Access(NamedTuple):
    """One element of an input: on each axis, floor((position * step.numerator + offset) / step.denominator)."""

    tensor: Tensor
    channel: int
    offset: Offset


class Gather(NamedTuple):
    """One element of an input, or of its border. The text gives three indices, which plan/gathers.py rewrites."""

    tensor: Tensor
    channel: int
    location: Location | None = None  # until then
    is_held: bool = False  # whether it comes from the tile of a buffered scheme


class Table(NamedTuple):
    """A constant array that is indexed at run time."""

    name: str
    values: tuple[Number, ...]


@dataclass(eq=False, repr=False)
class Expr:
    """An operation on operands that already have the right types.

    Beside C's operators and the functions, `op` may be one of these, with this `detail`:

    const     its value                    load    an Access
    param     a Parameter                  lookup  a Table or Parameter, indexed by the operand
    position  an axis, from 0              tap     the Offset at which the operand is evaluated
    size      an axis                      reduce  "max", "min" or "sum", of the operand along x; a sum may be wider
    cast, neg, select                      scan    none; the sum of the operand from column 0 to x
    extent    an input, and an axis        gather  a Gather, whose indices are the operands
    convert   the largest magnitude of a float that becomes an integer
    channel   none; with `channels: any`, until any_channels.py makes it a position
    call      the name of a function that a template defines
    iteration, running and loop are in loops.py, and box_sum is in plan/box_sums.py
    """

    op: str
    type: ElementType
    operands: tuple["Expr", ...] = ()
    detail: Any = None
    name: str | None = None  # the user's, for the generated code
    comment: tuple[str, ...] = ()

    @property
    def is_constant(self) -> bool:
        return self.op == "const"

    @property
    def is_x(self) -> bool:
        return self.op == "position" and self.detail == 0

    @property
    def is_condition(self) -> bool:
        return self.op in arithmetic.COMPARISONS or self.op in ("&&", "||")


class Graph:
    def __init__(self, location: Location, is_limited: bool = True) -> None:
        """Limits apply to what a user writes, and not to what ttlgen makes of it."""
        self.location, self._is_limited = location, is_limited
        self.nodes: dict[object, Expr] = {}
        self.steps = 0

    def unlimited(self) -> "Graph":
        """A copy with the same nodes, for what ttlgen makes of them."""
        copy = Graph(self.location, is_limited=False)
        copy.nodes |= self.nodes
        return copy

    def take_step(self) -> None:
        """Counts a statement, an expression or an array's element. Work on constants adds no nodes."""
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise Error(self.location, f"unrolling a kernel may take at most {MAX_STEPS} steps")

    def constant(self, value: Number, element: ElementType = INT) -> Expr:
        return self.node("const", element, detail=arithmetic.converted(value, element))

    def cast(self, value: Expr, element: ElementType) -> Expr:
        if value.type is element:
            return value
        if element is not arithmetic.FLOAT and any(map(arithmetic.is_packed, (element, value.type))):
            value = self.cast(value, arithmetic.FLOAT)
        return self.node("cast", element, value)

    def node(self, op: str, element: ElementType, *operands: Expr, detail: Any = None) -> Expr:
        if operands and all(operand.is_constant for operand in operands):
            value = arithmetic.folded(op, element, [operand.detail for operand in operands])
            if value is not None:
                return self.constant(value, element)
        if op == "select" and (operands[0].is_constant or operands[1] is operands[2]):
            return operands[1] if operands[0].detail else operands[2]
        # Equality does not tell 0.0 from -0.0, nor hold for NaN.
        key = op, element.name, operands, repr(detail) if isinstance(detail, float | Table) else detail
        if key not in self.nodes:
            if self._is_limited and len(self.nodes) >= MAX_OPERATIONS:
                raise Error(self.location, f"a kernel may unroll to at most {MAX_OPERATIONS} operations")
            self.nodes[key] = Expr(op, element, operands, detail)
        return self.nodes[key]

    def rewritten(self, roots: Sequence[Expr], rule: Callable[[Expr], Expr]) -> list[Expr]:
        """The roots with the rule applied to every node, operands first."""
        new: dict[Expr, Expr] = {}
        for old in in_order(roots):
            operands = (new[operand] for operand in old.operands)
            new[old] = labelled(rule(self.node(old.op, old.type, *operands, detail=old.detail)), old.name, old.comment)
        return [new[root] for root in roots]

    def replaced(self, roots: Sequence[Expr], given: Mapping[Expr, Expr]) -> list[Expr]:
        """The roots with other nodes in the place of some."""
        new = dict(given)
        for old in in_order(roots, given):
            if old not in new:
                copy = self.node(old.op, old.type, *(new[operand] for operand in old.operands), detail=old.detail)
                new[old] = labelled(copy, old.name, old.comment)
        return [new[root] for root in roots]


def labelled(value: Expr, name: str | None, comment: tuple[str, ...] = ()) -> Expr:
    """The value, with this name and comment unless it has its own."""
    if not value.is_constant:
        value.name, value.comment = value.name or name, value.comment or comment
    return value


def in_order(
    roots: Iterable[Node],
    leaves: Container[Node] = (),
    operands: Callable[[Node], Sequence[Node]] = attrgetter("operands"),
) -> list[Node]:
    """Every node once, after its operands. It does not look inside the leaves."""
    done: dict[Node, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, expanded = stack.pop()
        if node in done:
            continue
        if expanded or node in leaves:
            done[node] = None
        else:
            stack += [(node, True), *((operand, False) for operand in reversed(operands(node)))]
    return list(done)


def inside_loops(nodes: Iterable[Expr]) -> dict[Expr, int]:
    """Of nodes in order, those that change in a run-time loop. Each has a bit for the depth of every such loop."""
    inside: dict[Expr, int] = {}
    for node in nodes:
        depths = 1 << node.detail if node.op == "iteration" else 0
        for operand in node.operands if inside else ():
            depths |= inside.get(operand, 0)
        if depths := depths & ~(1 << node.operands[0].detail) if node.op == "loop" else depths:
            inside[node] = depths
    return inside


def varying_along_row(roots: Iterable[Expr], known: Container[Expr] = ()) -> set[Expr]:
    """The nodes whose value can change with x, or within a loop. It does not look inside those that are known to."""
    varying, nodes = set[Expr](), in_order(roots, known)
    for node in nodes:
        if (
            node in known
            or node.op in ("read", "lane", "carried", "scan")
            or (node.op == "load" and node.detail.tensor.has("x"))
            or node.is_x
            or (node.op not in ("reduce", "total_reduce") and not varying.isdisjoint(node.operands))
        ):
            varying.add(node)
    return varying.union(inside_loops(nodes))
