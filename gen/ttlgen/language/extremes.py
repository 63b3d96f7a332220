"""The position of a minimum or maximum, written with two reductions.

Vectors on a CPU need only one, a `reduce` of the values whose detail is in SEARCHES.
"""

from collections.abc import Callable

from ttlgen.language.arithmetic import INT, LONG, ULONG, limits
from ttlgen.language.graph import Expr, Graph

NOWHERE = limits(ULONG)[1]  # which is -1 as a long, and also the minimum of no positions
SEARCHES = {"argmin": "min", "argmax": "max"}


def first_extreme(graph: Graph, kind: str, value: Expr, axis: int, reduce: Callable[[str, Expr], Expr]) -> Expr:
    """The first position of the "min" or "max", or -1 if all are NaN. `reduce(kind, terms)` goes along the axis."""
    is_extreme = graph.node("==", INT, value, reduce(kind, value))
    position = graph.cast(graph.node("position", LONG, detail=axis), ULONG)
    candidates = graph.node("select", ULONG, is_extreme, position, graph.constant(NOWHERE, ULONG))
    return graph.cast(reduce("min", candidates), LONG)


def search_test(operation: str, term: Expr) -> Expr | None:
    """If a row reduction finds the first column where a test holds, that test. Nearby columns need few bits."""
    if operation != "min" or term.op != "select" or term.type is not ULONG:
        return None
    test, position, other = term.operands
    is_search = position.op == "cast" and position.operands[0].is_x and other.is_constant and other.detail == NOWHERE
    return test if is_search else None


def in_one_round(graph: Graph, node: Expr) -> Expr:
    """A rule for `Graph.rewritten`, which joins the two reductions along a row."""
    if node.op != "reduce" or not (test := search_test(node.detail, node.operands[0])) or test.op != "==":
        return node
    value, extreme = test.operands
    is_extreme = extreme.op == "reduce" and extreme.detail in SEARCHES.values() and extreme.operands[0] is value
    return graph.node("reduce", node.type, value, detail=f"arg{extreme.detail}") if is_extreme else node
