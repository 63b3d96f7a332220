"""Division by an integer that is the same in every lane. Vectors cannot divide, so they multiply by its reciprocal."""

import functools

from ttlgen.language import operators
from ttlgen.language.arithmetic import INT, UINT, ULONG, limits
from ttlgen.language.graph import Expr, Graph
from ttlgen.language.ranges import Ranges


def by_reciprocal(graph: Graph, node: Expr, ranges: Ranges) -> Expr:
    """For `/` or `%` on 32 bits. The product gives the quotient or one less, and the remainder tells which."""
    binary, (a, b), one = functools.partial(operators.binary, graph), node.operands, graph.constant(1)
    negative = [each for each in (a, b) if ranges[each].min < 0]
    dividend, divisor = (
        graph.cast(graph.node("abs", INT, each) if each in negative else each, UINT) for each in (a, b)
    )
    reciprocal = binary("/", graph.constant(limits(UINT)[1], UINT), divisor)
    estimate = graph.cast(binary(">>", binary("*", graph.cast(dividend, ULONG), reciprocal), graph.constant(32)), UINT)
    rest = binary("-", dividend, binary("*", estimate, divisor))
    quotient = binary("+", estimate, binary(">", rest, binary("-", divisor, one)))  # nothing exceeds 0 - 1
    if negative:
        sign = binary(">>", binary("^", a, b), graph.constant(31))
        quotient = binary("-", binary("^", quotient, sign), sign)
    if node.op == "/":
        return graph.cast(quotient, node.type)
    return graph.cast(
        operators.select(graph, b, binary("-", a, binary("*", quotient, b)), graph.constant(0)), node.type
    )
