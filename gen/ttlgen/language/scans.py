"""Prefix sums along rows, which are nodes of the op `scan`. One has the same type as its terms."""

from collections.abc import Iterable, Sequence

from ttlgen.errors import Error
from ttlgen.language.arithmetic import MODULAR, UINT, is_float
from ttlgen.language.graph import Expr, Graph, in_order, labelled
from ttlgen.language.ranges import Ranges
from ttlgen.language.sums import bare

MAX_DEPTH = 16  # of prefix sums of prefix sums
_KEEP_LOW_BITS = (*MODULAR, "neg", "~", "select", "cast", "scan")


def depths(roots: Iterable[Expr]) -> dict[Expr, int]:
    """The nodes that need a prefix sum as they go along a row, and the longest chain of those that each needs."""
    found: dict[Expr, int] = {}
    for node in in_order(roots):
        depth = max((found.get(operand, 0) for operand in node.operands), default=0) + (node.op == "scan")
        if depth and node.op != "reduce":
            found[node] = depth
    return found


def check_depth(graph: Graph, roots: Iterable[Expr]) -> None:
    if max(depths(roots).values(), default=0) > MAX_DEPTH:
        raise Error(graph.location, f"at most {MAX_DEPTH} prefix sums may depend on each other; split the kernel")


def in_low_bits(graph: Graph, value: Expr, ranges: Ranges) -> Expr | None:
    """The low 32 bits of a 64-bit integer, if they come from those of prefix sums, which may then wrap."""
    nodes = in_order([value], operands=_modular_operands)
    if not any(node.op == "scan" and _modular_operands(node) for node in nodes):
        return None
    new: dict[Expr, Expr] = {}
    for node in nodes:
        operands = [new[each] for each in _modular_operands(node)]
        if not operands:
            new[node] = graph.cast(bare(node, ranges), UINT)
        elif node.op == "cast":
            new[node] = operands[0]
        else:
            narrow = graph.node(node.op, UINT, *node.operands[: -len(operands)], *operands, detail=node.detail)
            new[node] = labelled(narrow, node.name, node.comment)
    return new[value]


def _modular_operands(node: Expr) -> Sequence[Expr]:
    operands = node.operands[node.op == "select" :]
    are_wide = all(each.type.size == 8 and not is_float(each.type) for each in (node, *operands))
    return operands if are_wide and node.op in _KEEP_LOW_BITS else ()
