"""The run-time loops that a call has to check, since their counts might pass the limit."""

from collections.abc import Mapping
from typing import NamedTuple

from ttlgen.errors import Error
from ttlgen.language.graph import Expr, Graph, in_order
from ttlgen.language.loops import MAX_COUNT, Nests, WrittenLoop
from ttlgen.language.program import Program
from ttlgen.language.ranges import Ranges
from ttlgen.language.simplify import simplified
from ttlgen.plan.gathers import with_int_indices
from ttlgen.spec.kernel import Parameter


class Limit(NamedTuple):
    loop: WrittenLoop
    is_passed: Expr

    @property
    def around(self) -> list[Expr]:
        """The iterations of the outer loops on which the count depends, from the outermost in."""
        nodes = in_order([self.is_passed], operands=Nests([self.is_passed]).operands)
        return sorted((node for node in nodes if node.op == "iteration"), key=lambda node: node.detail)

    @property
    def arguments(self) -> list[Expr]:
        return [node for node in in_order([self.is_passed]) if node.op in ("param", "size", "extent")]

    def is_passed_by(self, graph: Graph, given: Mapping[Expr, Expr]) -> bool | None:
        """With constants in the place of its arguments. None if only running the check would tell."""
        (test,) = simplified(graph, graph.replaced([self.is_passed], given), Ranges())
        return bool(test.detail) if test.is_constant else None


def limits(program: Program) -> list[Limit]:
    """In order: one may need the count of a loop before it."""
    needed, found = set(program.nodes if program.loops else ()), dict[Expr, Limit]()
    for loop in (loop for loop in program.loops if loop.iterations in needed):
        (test,) = simplified(program.graph, with_int_indices(program, [loop.is_too_long]), Ranges())
        if not test.is_constant or test.detail:
            _check_on_host(loop, test)
            found.setdefault(test, Limit(loop, test))
    return list(found.values())


def _check_on_host(loop: WrittenLoop, test: Expr) -> None:
    for array in (node.detail for node in in_order([test]) if node.op == "lookup"):
        if isinstance(array, Parameter):
            problem = f"a call checks that this loop runs at most {MAX_COUNT} times, but '{array.name}' may be on a GPU"
            instead = f"pass the bound as a scalar param, or write clamp({array.name}[0], 0, 1000)"
            raise Error(loop.location, f"{problem}; {instead}")
