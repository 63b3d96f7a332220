"""Integer sums, seen as multiples of terms."""

from ttlgen.language.arithmetic import is_float
from ttlgen.language.graph import Expr
from ttlgen.language.ranges import Ranges


def keeps_value(node: Expr, ranges: Ranges) -> bool:
    """Whether this is a cast between integers that changes no value."""
    is_integral = node.op == "cast" and not is_float(node.type) and not is_float(node.operands[0].type)
    return is_integral and not ranges.wraps(node)


def bare(node: Expr, ranges: Ranges) -> Expr:
    while keeps_value(node, ranges):
        node = node.operands[0]
    return node


def multiples(node: Expr) -> list[tuple[Expr, int]] | None:
    """The operands and their factors, if the node adds, subtracts or multiplies by a constant."""
    match node.op, node.operands:
        case _ if is_float(node.type):
            return None
        case "+" | "-", (a, b):
            return [(a, 1), (b, 1 if node.op == "+" else -1)]
        case "neg", (a,):
            return [(a, -1)]
        case "*", (a, b) if a.is_constant or b.is_constant:
            return [(b, a.detail) if a.is_constant else (a, b.detail)]
        case "<<", (a, b) if b.is_constant:
            return [(a, 1 << b.detail % (8 * node.type.size))]
    return None
