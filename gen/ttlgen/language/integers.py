"""The functions that take only integers. They add two kinds of node:

popcount    the set bits of an unsigned operand, in its type
requantise  of three ints, as `arithmetic.requantised` defines it
"""

from ttlgen.language.arithmetic import INT, UINT, ULONG, unsigned
from ttlgen.language.graph import Expr, Graph


def call(graph: Graph, name: str, arguments: list[Expr]) -> Expr:
    if name == "popcount":
        return _popcount(graph, *arguments)
    return graph.node("requantise", INT, *(graph.cast(argument, INT) for argument in arguments))


def _popcount(graph: Graph, value: Expr) -> Expr:
    """It counts in the value's own type, since promoting a negative one would add bits."""
    bits = graph.cast(graph.cast(value, unsigned(value.type)), ULONG if value.type.size > UINT.size else UINT)
    return graph.cast(graph.node("popcount", bits.type, bits), INT)
