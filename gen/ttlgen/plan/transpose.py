"""Turns a network of minima and maxima, such as a median's, so that it works along rows first.

Two such networks are the same function if they agree on all inputs of zeros and ones, so that is what is checked.
"""

import functools
from collections.abc import Sequence

from ttlgen.language.arithmetic import is_float
from ttlgen.language.graph import Expr, Graph, in_order
from ttlgen.language.ranges import Ranges
from ttlgen.language.sums import keeps_value
from ttlgen.plan.passes import halos

_MAX_INPUTS, _MAX_NODES = 16, 200


def transposed(graph: Graph, roots: Sequence[Expr], ranges: Ranges, columns_per_pixel: int) -> list[Expr]:
    """Each root that reads its stages only sideways, and is the same with x and y exchanged, is changed so."""

    def exchanged(node: Expr) -> Expr:
        if node.op not in ("load", "tap"):
            return node
        dx, dy, dz = node.detail.offset if node.op == "load" else node.detail
        offset = dy * columns_per_pixel, dx // columns_per_pixel, dz
        detail = node.detail._replace(offset=offset) if node.op == "load" else offset
        return graph.node(node.op, node.type, *node.operands, detail=detail)

    def best(root: Expr) -> Expr:
        if not _is_small_network(root, ranges, columns_per_pixel):
            return root
        (other,) = graph.rewritten([root], exchanged)
        return other if _are_same(root, other) else root

    return list(map(best, roots))


def _is_small_network(root: Expr, ranges: Ranges, columns_per_pixel: int) -> bool:
    nodes = in_order([root])
    taps, loads = ([node.detail for node in nodes if node.op == op] for op in ("tap", "load"))
    return (
        len(nodes) <= _MAX_NODES
        and not is_float(root.type)  # min and max both drop a NaN, which a truth table cannot show
        and all(node.op in ("min", "max", "tap", "load") or keeps_value(node, ranges) for node in nodes)
        and bool(taps)
        and not any(dy for _, dy, _ in taps)
        and not any(
            load.tensor.is_stepped or load.tensor.only_axes or load.offset[0] % columns_per_pixel for load in loads
        )
        and max(halo.columns for halo in halos([root]).values()) < _MAX_INPUTS * columns_per_pixel
    )


def _are_same(one: Expr, other: Expr) -> bool:
    """A truth table is an integer, with a bit for each combination of the inputs."""
    inputs: dict[object, int] = {}

    @functools.cache
    def table(node: Expr, dx: int, dy: int) -> int:
        if node.op == "load":
            tensor, channel, (x, y, z) = node.detail
            return _input(min(inputs.setdefault((tensor, channel, x + dx, y + dy, z), len(inputs)), _MAX_INPUTS - 1))
        if node.op == "tap":
            return table(node.operands[0], dx + node.detail[0], dy + node.detail[1])
        a, b = table(node.operands[0], dx, dy), table(node.operands[-1], dx, dy)
        return a & b if node.op == "min" else a | b

    return table(one, 0, 0) == table(other, 0, 0) and len(inputs) <= _MAX_INPUTS


@functools.cache
def _input(number: int) -> int:
    return ((1 << (1 << _MAX_INPUTS)) - 1) // ((1 << (1 << number)) + 1)
