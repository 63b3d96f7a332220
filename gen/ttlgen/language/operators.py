"""C's operators and the functions, as typed nodes."""

import math

from ttlgen.language import arithmetic, vocabulary
from ttlgen.language.arithmetic import DOUBLE, INT, LONG, common, is_float, limits, promoted
from ttlgen.language.extremes import first_extreme
from ttlgen.language.graph import Expr, Graph
from ttlgen.spec.types import ElementType

INTEGER_ONLY = ("%", "&", "|", "^", "<<", ">>", "~", *vocabulary.INTEGER_FUNCTIONS)


def condition(graph: Graph, value: Expr) -> Expr:
    return value if value.is_condition else binary(graph, "!=", value, graph.constant(0))


def unary(graph: Graph, op: str, value: Expr) -> Expr:
    if op == "!":
        return binary(graph, "==", value, graph.constant(0))
    value = graph.cast(value, promoted(value.type))
    return value if op == "+" else graph.node("neg" if op == "-" else op, value.type, value)


def binary(graph: Graph, op: str, left: Expr, right: Expr) -> Expr:
    if op in ("&&", "||"):
        left, right = condition(graph, left), condition(graph, right)
        for known, other in ((left, right), (right, left)):
            if known.is_constant:
                return known if known.detail == (op == "||") else other
        return graph.node(op, INT, left, right)
    element = promoted(left.type) if op in ("<<", ">>") else common(left.type, right.type)
    result = INT if op in arithmetic.COMPARISONS else element
    return graph.node(op, result, graph.cast(left, element), graph.cast(right, element))


def select(graph: Graph, test: Expr, chosen: Expr, other: Expr) -> Expr:
    element = common(chosen.type, other.type)
    return graph.node(
        "select", element, condition(graph, test), graph.cast(chosen, element), graph.cast(other, element)
    )


def saturate(graph: Graph, value: Expr, element: ElementType) -> Expr:
    if is_float(element):
        return graph.cast(value, element)
    value = graph.cast(value, promoted(value.type))
    if is_float(value.type):
        return graph.cast(call(graph, "rint", [value]), element)
    (low, high), (own_low, own_high) = limits(element), limits(value.type)
    if low > own_low:
        value = call(graph, "max", [value, graph.constant(low, value.type)])
    if high < own_high:
        value = call(graph, "min", [value, graph.constant(high, value.type)])
    return graph.cast(value, element)


def call(graph: Graph, name: str, arguments: list[Expr]) -> Expr:
    """Any function but saturate. As with <tgmath.h>, the maths functions take integers as doubles."""
    element = common(*(argument.type for argument in arguments))
    if not is_float(element) and name not in ("abs", "min", "max", "clamp", *vocabulary.REDUCTIONS):
        element = DOUBLE
    first, *rest = (graph.cast(argument, element) for argument in arguments)
    match name:
        case "clamp":
            return call(graph, "min", [call(graph, "max", [first, rest[0]]), rest[1]])
        case "rsqrt":
            return binary(graph, "/", graph.constant(1), call(graph, "sqrt", [first]))
        case "isnan":
            return binary(graph, "!=", first, first)
        case "isinf" | "isfinite":
            infinity = graph.constant(math.inf, element)
            return binary(graph, "==" if name == "isinf" else "<", call(graph, "abs", [first]), infinity)
        case "row_sum":
            return graph.node("reduce", common(element, LONG), first, detail="sum")
        case "row_argmax" | "row_argmin":
            return first_extreme(graph, name[-3:], first, 0, lambda kind, terms: call(graph, f"row_{kind}", [terms]))
        case "row_prefix_sum":
            wide = common(element, LONG)
            return graph.node("scan", wide, graph.cast(first, wide))
        case "row_max" | "row_min":
            return graph.node("reduce", element, first, detail=name.removeprefix("row_"))
    return graph.node(vocabulary.FLOAT_FORMS.get(name, name), element, first, *rest)
