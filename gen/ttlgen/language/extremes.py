"""The position of a minimum or maximum, written with two reductions."""

from collections.abc import Callable

from ttlgen.language.arithmetic import INT, LONG, ULONG, limits
from ttlgen.language.graph import Expr, Graph

_NOWHERE = limits(ULONG)[1]  # which is -1 as a long, and also the minimum of no positions


def first_extreme(graph: Graph, kind: str, value: Expr, axis: int, reduce: Callable[[str, Expr], Expr]) -> Expr:
    """The first position of the "min" or "max", or -1 if all are NaN. `reduce(kind, terms)` goes along the axis."""
    is_extreme = graph.node("==", INT, value, reduce(kind, value))
    position = graph.cast(graph.node("position", LONG, detail=axis), ULONG)
    candidates = graph.node("select", ULONG, is_extreme, position, graph.constant(_NOWHERE, ULONG))
    return graph.cast(reduce("min", candidates), LONG)


def search_test(operation: str, term: Expr) -> Expr | None:
    """If a row reduction finds the first column where a test holds, that test. Nearby columns need few bits."""
    if operation != "min" or term.op != "select" or term.type is not ULONG:
        return None
    test, position, other = term.operands
    is_search = position.op == "cast" and position.operands[0].is_x and other.is_constant and other.detail == _NOWHERE
    return test if is_search else None
