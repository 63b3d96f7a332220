"""The scalars of a pass, each computed in the outermost loop that it can be."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from ttlgen import ir
from ttlgen.language.graph import Expr, in_order, inside_loops
from ttlgen.language.namer import Namer
from ttlgen.language.ranges import Ranges
from ttlgen.lower.cpu.tensors import Tensors, Z
from ttlgen.lower.scalars import Needs, Scalars, argument, arrays_in
from ttlgen.spec.types import ElementType

X, Y, R, COLUMN, ODD_ROW = map(ir.Name, ("x", "y", "r", "i", "odd_row"))
PASS, ROW, ITERATION = range(3)  # how often a value changes


class Context(NamedTuple):
    """What all the passes of a kernel share."""

    tensors: Tensors
    ranges: Ranges
    needs: Needs
    taken: Iterable[str]


def _levels(roots: Iterable[Expr]) -> dict[Expr, int]:
    levels: dict[Expr, int] = {}
    for node in in_order(roots):
        has_y = node.detail == 1 if node.op == "position" else node.op == "load" and node.detail.tensor.has("y")
        own = ITERATION if node.op in ("start", "step") else ROW if has_y or node.op == "total" else PASS
        levels[node] = max([own, *(levels[operand] for operand in node.operands)])
    return levels


def changing(roots: Iterable[Expr]) -> set[Expr]:
    """Of the nodes that are the same in every lane, those that change within a pass."""
    return {node for node, level in _levels(roots).items() if level}


def changes_with_row(node: Expr) -> bool:
    return node in changing_with_row([node])


def changing_with_row(roots: Iterable[Expr]) -> set[Expr]:
    found: set[Expr] = set()
    for node, level in _levels(roots).items():
        found |= {node} if level == ROW or not found.isdisjoint(node.operands) else set()
    return found


def row_parity(node: Expr) -> int | None:
    """c, if the node is (y + c) & 1."""
    if node.op != "&" or not node.operands[1].is_constant or node.operands[1].detail != 1:
        return None
    value, offset = node.operands[0], 0
    while (value.op in ("+", "-") and value.operands[1].is_constant) or (
        value.op == "cast" and value.type.kind != "float"
    ):
        value, offset = value.operands[0], offset + (value.op != "cast" and value.operands[1].detail)
    return offset % 2 if value.op == "position" and value.detail == 1 else None


class Uniforms:
    """`requests` are nodes, each with the row that it is for, counted from `r`. Those in `held` get variables."""

    def __init__(
        self, context: Context, namer: Namer, requests: Sequence[tuple[Expr, int]], held: Container[Expr]
    ) -> None:
        self._context = context
        self.statements: list[list[ir.Statement]] = [[], [], []]  # for each level
        self.levels = _levels(node for node, _ in requests)
        self._values: dict[tuple[Expr, int], tuple[ir.Value, ElementType]] = {}
        wanted: defaultdict[tuple[int, int], dict[Expr, bool]] = defaultdict(dict)
        for node, row in requests:
            wanted[self._key(node, row)][node] = node in held or self.levels[node] == ROW
        for level in ITERATION, ROW:
            for (_, row), nodes in [item for item in wanted.items() if item[0][0] == level]:
                for node in self._outer(nodes, level):
                    wanted[self._key(node, row)][node] = True
        for (level, row), nodes in sorted(wanted.items(), key=lambda item: item[0]):
            scalars = Scalars(context.ranges, namer, context.needs, arrays_in(self.levels))
            given = {node: self._given(node, row) for node in self._outer(nodes, level)}
            given |= {
                node: (leaf, node.type)
                for node in in_order(nodes, given)
                if node not in given and (leaf := self._leaf(node, row))
            }
            scalars.compute(list(nodes), given)
            for node, is_held in nodes.items():
                if is_held:
                    scalars.hold(node, node.name or (node.detail.name if node.op in ("param", "total") else "common"))
                self._values[node, row] = scalars.stored(node, node.type), node.type
            self.statements[level] += scalars.statements

    def value(self, node: Expr, row: int = 0) -> ir.Value:
        return self._given(node, row)[0]

    def _key(self, node: Expr, row: int) -> tuple[int, int]:
        return self.levels[node], row if self.levels[node] else 0

    def _given(self, node: Expr, row: int) -> tuple[ir.Value, ElementType]:
        return self._values[node, self._key(node, row)[1]]

    def _outer(self, nodes: Iterable[Expr], level: int) -> list[Expr]:
        """What these take from the loops around them."""
        outer = {node for node, own in self.levels.items() if own < level and not node.is_constant}
        outer -= inside_loops(self.levels).keys()
        parities = {node for node in self.levels if row_parity(node) is not None}
        return [node for node in in_order(nodes, outer | parities) if node in outer]

    def _leaf(self, node: Expr, row: int) -> ir.Value | None:
        tensors, long = self._context.tensors, ir.Type(node.type)
        if (offset := row_parity(node)) is not None:  # which the compiler knows, once it has unrolled the rows
            return ir.Cast(long, ir.Binary("&", ODD_ROW + R + (row + offset) % 2, ir.value(1)))
        match node.op:
            case "start":
                return ir.Cast(long, X + COLUMN)
            case "step":
                return ir.Name(node.detail[0])
            case "length":
                return ir.Cast(long, tensors.size(node.detail[1], node.detail[0]))
            case "total":
                return ir.Name(node.detail.name)[R]
            case "load":
                return tensors.row_value(node.detail, Y + R + row)
            case "position":
                return ir.Cast(long, (X, Y + R + row, Z)[node.detail])
        return argument(node, (), [tensors.size(axis) for axis in "xyz"])
