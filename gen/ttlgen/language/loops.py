"""Loops whose count is known only at run time, as nodes. The detail of an `iteration` is how many loops are around it.

iteration  (count)                                  counts from 0
running    (start, iteration)                       a variable as an iteration finds it; its detail numbers it
loop       (iteration, running, next, running ...)  the last value of the variable that its detail numbers

Loops side by side may share the first two, so a node that depends on them means something only inside one loop.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ttlgen.errors import Location
from ttlgen.language.graph import Expr, Graph, in_order, inside_loops

MAX_COUNT = 1 << 20  # a call refuses more
USUAL_COUNT = 8  # for weighing costs


class WrittenLoop(NamedTuple):
    """A `for` of the text, each time that it is reached."""

    location: Location
    counter_name: str
    iterations: Expr
    is_too_long: Expr  # and then `iterations` means nothing
    counter: Expr
    low: Expr  # these two have the type in which they are compared
    high: Expr

    def rewritten(self, graph: Graph, rule: Callable[[Expr], Expr]) -> "WrittenLoop":
        return WrittenLoop(self.location, self.counter_name, *graph.rewritten(self[2:], rule))


@dataclass(frozen=True)
class Parts:
    """Of a `loop` node. The nodes for all the variables of one loop have the same."""

    iteration: Expr
    variables: tuple[Expr, ...]
    nexts: tuple[Expr, ...]

    @classmethod
    def of(cls, loop: Expr) -> "Parts":
        return cls(loop.operands[0], loop.operands[1::2], loop.operands[2::2])

    @property
    def count(self) -> Expr:
        return self.iteration.operands[0]

    @property
    def starts(self) -> list[Expr]:
        return [variable.operands[0] for variable in self.variables]


class Nests:
    """The loops in some expressions. It does not look inside the leaves."""

    def __init__(self, roots: Iterable[Expr], leaves: Container[Expr] = ()) -> None:
        self.inside, self._leaves = inside_loops(in_order(roots, leaves)), leaves
        self._captured: dict[Parts, list[Expr]] = {}

    def captured(self, parts: Parts) -> list[Expr]:
        """What a loop takes from outside itself."""
        if parts not in self._captured:
            self._captured[parts] = self._find_captured(parts)
        return self._captured[parts]

    def _find_captured(self, parts: Parts) -> list[Expr]:
        depth, roots = parts.iteration.detail, [parts.iteration, *parts.variables, *parts.nexts]
        nodes = in_order(roots, operands=lambda node: node.operands if self.inside.get(node, 0) >> depth else ())
        return [node for node in nodes if not self.inside.get(node, 0) >> depth]

    def operands(self, node: Expr) -> Sequence[Expr]:
        """What must be known before the node is computed."""
        return self.captured(Parts.of(node)) if node.op == "loop" and node not in self._leaves else node.operands

    def nexts_with(self, graph: Graph, parts: Parts, given: Mapping[Expr, Expr]) -> list[Expr]:
        """The next values, with other nodes in the place of the loop's own."""
        return graph.replaced(parts.nexts, {**{node: node for node in self.captured(parts)}, **given})


def counts_in(nodes: Iterable[Expr]) -> list[Expr]:
    """All that the counts of these loops come from."""
    return in_order(node for node in nodes if node.op == "iteration")
