"""The functions that look beyond one row. They add these kinds of node, which a plan of several steps computes:

column_reduce, total_reduce    "max", "min" or "sum" of the operand: along y, or over a whole batch item
column_scan                    the sum of the operand down to this row

With `channels: any` the axes have moved, which adds these:

depth_reduce, pixels_reduce    along z, or along y and z
depth_scan                     along z
"""

from collections.abc import Iterable

from ttlgen.language.arithmetic import LONG, common
from ttlgen.language.extremes import first_extreme
from ttlgen.language.graph import Expr, Graph, in_order
from ttlgen.spec.kernel import AXES

OPS = "column_reduce", "total_reduce", "column_scan", "depth_reduce", "pixels_reduce", "depth_scan"
WHOLE_PICTURES = "'scheme: direct', or else an engine and the double scheme"  # what these need
FUNCTIONS = (
    *(f"column_{kind}" for kind in ("max", "min", "sum", "prefix_sum", "argmax", "argmin")),
    *(f"total_{kind}" for kind in ("max", "min", "sum")),
)
REDUCED_AXES = {"reduce": "x", "column_reduce": "y", "total_reduce": AXES, "depth_reduce": "z", "pixels_reduce": "yz"}
SCANNED_AXES = {"scan": 0, "column_scan": 1, "depth_scan": 2}


def call(graph: Graph, name: str, value: Expr) -> Expr:
    span, *_, kind = name.split("_")
    term = graph.cast(value, common(value.type))
    if kind.startswith("arg"):
        return first_extreme(graph, kind[3:], term, 1, lambda each, terms: call(graph, f"column_{each}", terms))
    element = common(term.type, LONG) if kind == "sum" else term.type
    return graph.node("column_scan" if "prefix" in name else f"{span}_reduce", element, term, detail=kind)


def varying_along(axis: str, roots: Iterable[Expr]) -> set[Expr]:
    """The nodes whose value can change with y, or with z."""
    varying: set[Expr] = set()
    for node in in_order(roots):
        is_source = (
            (node.op == "load" and node.detail.tensor.has(axis))
            or (node.op == "position" and AXES[node.detail] == axis)
            or SCANNED_AXES.get(node.op) == AXES.index(axis)
        )
        if is_source or (axis not in REDUCED_AXES.get(node.op, "") and not varying.isdisjoint(_used(node))):
            varying.add(node)
    return varying


def _used(node: Expr) -> Iterable[Expr]:
    """Its operands. A gather ignores the index of an axis that its tensor lacks."""
    if node.op != "gather":
        return node.operands
    return (index for axis, index in zip(AXES, node.operands, strict=True) if node.detail.tensor.has(axis))
