"""The functions that take only integers. They add two kinds of node:

popcount      the set bits of an unsigned operand, in its type
multiply_q31  floor((a * b + 2^30) / 2^31), saturated, for two ints
"""

import functools

from ttlgen.language import operators
from ttlgen.language.arithmetic import INT, UINT, ULONG, unsigned
from ttlgen.language.graph import Expr, Graph


def call(graph: Graph, name: str, arguments: list[Expr]) -> Expr:
    if name == "popcount":
        return _popcount(graph, *arguments)
    return _requantised(graph, *(graph.cast(argument, INT) for argument in arguments))


def _popcount(graph: Graph, value: Expr) -> Expr:
    """It counts in the value's own type, since promoting a negative one would add bits."""
    bits = graph.cast(graph.cast(value, unsigned(value.type)), ULONG if value.type.size > UINT.size else UINT)
    return graph.cast(graph.node("popcount", bits.type, bits), INT)


def _requantised(graph: Graph, value: Expr, multiplier: Expr, shift: Expr) -> Expr:
    binary = functools.partial(operators.binary, graph)
    zero, one, sign = map(graph.constant, (0, 1, 31))
    left = operators.call(graph, "clamp", [shift, zero, sign])
    right = operators.unary(graph, "-", operators.call(graph, "clamp", [shift, graph.constant(-31), zero]))
    product = graph.node("multiply_q31", INT, binary("<<", value, left), multiplier)
    if right is zero:
        return product
    # Adding a half could overflow, so the last bit is shifted out apart: v - (v >> 1) rounds up. Taking 1 from a
    # negative product first sends its ties down. With no shift, v - (v >> 31) gives that 1 back.
    lowered = binary("+", product, binary(">>", product, sign))
    doubled = binary(">>", lowered, operators.call(graph, "max", [binary("-", right, one), zero]))
    last = binary("-", sign, binary("*", operators.call(graph, "min", [right, one]), graph.constant(30)))
    return binary("-", doubled, binary(">>", doubled, last))
