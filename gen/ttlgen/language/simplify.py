"""Removes the operations that cannot change a value. Floats keep every operation that could change a bit."""

import math

from ttlgen.language import arithmetic
from ttlgen.language.arithmetic import INT, is_float
from ttlgen.language.graph import Expr, Graph, labelled
from ttlgen.language.ranges import Range, Ranges
from ttlgen.language.scans import in_low_bits
from ttlgen.language.sums import bare, keeps_value

# Operations that return their left operand when the right is this.
_IDENTITIES = {"+": 0, "-": 0, "|": 0, "^": 0, "<<": 0, ">>": 0, "*": 1, "/": 1}
_LONGEST_INDEX = 16  # operations between a test and the index that it decides


def simplified(graph: Graph, roots: list[Expr], ranges: Ranges) -> list[Expr]:
    return graph.rewritten(roots, lambda node: _simpler(graph, node, ranges))


def _simpler(graph: Graph, node: Expr, ranges: Ranges) -> Expr:
    operands = node.operands
    if node.op in ("cast", "tap") and operands[0].is_constant:
        return graph.cast(operands[0], node.type)
    if node.op in ("cast", "tap") and keeps_value(operands[0], ranges):
        value = labelled(operands[0].operands[0], operands[0].name, operands[0].comment)
        # A stage sheds its cast too, or where it is read in place it would seem another value, and be computed again.
        return graph.cast(
            graph.node("tap", value.type, value, detail=node.detail) if node.op == "tap" else value, node.type
        )
    if node.op == "cast" and operands[0].op == "trunc" and not is_float(node.type):
        return graph.cast(operands[0].operands[0], node.type)
    if node.op == "cast" and operands[0].op == "reduce" and _takes_low_bits(node, *operands[0].operands):
        (term,) = operands[0].operands
        return graph.cast(graph.node("reduce", term.type, term, detail=operands[0].detail), node.type)
    if node.op == "cast" and _keeps_32_bits(node) and (narrow := in_low_bits(graph, operands[0], ranges)):
        return graph.cast(narrow, node.type)
    if node.op == "lookup" and (choice := _as_choice(graph, node)):
        return choice
    if node.op == "round":
        return _rounded(graph, operands[0])
    if node.op in ("+", "*", "&", "|", "^", "min", "max", "&&", "||") and operands[0].is_constant:
        operands = operands[::-1]
    if is_float(node.type):
        return _simpler_float(graph, node, operands)
    if any(is_float(operand.type) for operand in operands):
        return node
    if ranges[node].min == ranges[node].max:
        return graph.constant(ranges[node].min, node.type)
    match node.op, operands:
        case "abs", (a,) if ranges[a].min >= 0:
            return a
        case "~", (a,) if ranges[a] == (0, 1):  # gcc warns of ~ on a comparison, even one that is cast
            return graph.node("-", node.type, graph.constant(-1, node.type), a)
        case "min" | "max", (a, b) if a is b or ranges[a].max <= ranges[b].min:
            return a if node.op == "min" else b
        case "min" | "max", (a, b) if ranges[b].max <= ranges[a].min:
            return b if node.op == "min" else a
        case "&&" | "||", (a, b) if b.is_constant:
            return b if b.detail == (node.op == "||") else a
        case op, (a, b) if op in arithmetic.COMPARISONS:
            return _comparison(graph, node, a, b, ranges)
        case op, (a, b) if b.is_constant and _IDENTITIES.get(op) == b.detail:
            return a
    return node


def _as_choice(graph: Graph, lookup: Expr) -> Expr | None:
    """An index that one test decides picks one of two elements. gcc 12 crashes on such a gather, and 13 errs."""
    steps, index = [lookup], lookup.operands[0]
    while not index.is_condition and len(varying := [each for each in index.operands if not each.is_constant]) == 1:
        if index.op in ("iteration", "tap", "reduce", "scan") or len(steps) > _LONGEST_INDEX:
            return None
        steps.append(index)
        index = varying[0]
    if not index.is_condition:
        return None
    sides = [graph.constant(outcome, index.type) for outcome in (1, 0)]
    for step in reversed(steps):
        operands = [[each if each.is_constant else side for each in step.operands] for side in sides]
        sides = [graph.node(step.op, step.type, *each, detail=step.detail) for each in operands]
    return graph.node("select", lookup.type, index, *sides)


def _rounded(graph: Graph, value: Expr) -> Expr:
    """Rounding is truncation after adding the largest value below one half, and that vectorises."""
    real = value.type
    almost_half = graph.constant(0.5 - 2.0 ** (-25 if real.size == 4 else -54), real)
    return graph.node("trunc", real, graph.node("+", real, value, graph.node("copysign", real, almost_half, value)))


def _takes_low_bits(cast: Expr, term: Expr) -> bool:
    """Whether a cast of a sum keeps no more bits than a term has, so that the sum may wrap."""
    return not is_float(cast.type) and cast.type.size <= term.type.size < cast.operands[0].type.size


def _keeps_32_bits(cast: Expr) -> bool:
    return not is_float(cast.type) and cast.type.size <= INT.size


def _simpler_float(graph: Graph, node: Expr, operands: tuple[Expr, ...]) -> Expr:
    match node.op, operands:
        case "*" | "/", (a, b) if b.is_constant and b.detail == 1:
            return a
        case "min" | "max", (a, b) if b.is_constant:  # the generated function is quicker with its constant last
            return a if math.isnan(b.detail) else graph.node(node.op, node.type, a, b)
        case "rint", (a,) if a.op in ("floor", "ceil", "trunc", "rint"):
            return a
    return node


def _bits_differ(value: Expr, other: Expr, ranges: Ranges) -> bool:
    """Whether a constant mask sets or clears a bit of the value, and another constant has that bit the other way."""
    value = bare(value, ranges)
    masks = [operand.detail for operand in value.operands if operand.is_constant and value.op in ("&", "|")]
    return other.is_constant and any(arithmetic.MODULAR[value.op](other.detail, mask) != other.detail for mask in masks)


def _pieces(node: Expr, ranges: Ranges) -> list[Range]:
    """Made unsigned, negative values land at the top of the type, far from the others."""
    if node.op != "cast" or node.type.kind != "unsigned" or is_float(node.operands[0].type):
        return [ranges[node]]
    (low, high), modulus = ranges[node.operands[0]], 1 << 8 * node.type.size
    if -modulus <= low < 0 <= high < modulus:
        return [Range(0, high), Range(modulus + low, modulus - 1)]
    return [ranges[node]]


def _comparison(graph: Graph, node: Expr, a: Expr, b: Expr, ranges: Ranges) -> Expr:
    """A constant where the ranges decide it, as compilers warn of such comparisons."""
    gaps = [(x.min - y.max, x.max - y.min) for x in _pieces(a, ranges) for y in _pieces(b, ranges)]
    differences = [0] if a is b else [d for low, high in gaps for d in (low, high, min(max(low, 0), high))]
    outcomes = {arithmetic.COMPARISONS[node.op](difference, 0) for difference in differences}
    if node.op in ("==", "!=") and (_bits_differ(a, b, ranges) or _bits_differ(b, a, ranges)):
        outcomes = {node.op == "!="}
    if len(outcomes) == 1:
        return graph.constant(outcomes.pop(), INT)
    return a if node.op == "!=" and a.is_condition and b.is_constant and b.detail == 0 else node
