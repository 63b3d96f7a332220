"""Finds the locals of a pass that are the same as another at some offset, and makes them stages again.

A local that changes in a run-time loop is written out for each offset, since no line buffer can hold it. Registers can.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from ttlgen.language.graph import Expr, Graph, in_order, labelled
from ttlgen.language.ranges import Ranges
from ttlgen.language.sums import bare


class _Form(NamedTuple):
    number: int  # equal for nodes that differ only in where they are
    place: tuple[int, int] | None  # of its first read; None if it is the same everywhere


def as_stages(graph: Graph, roots: Sequence[Expr], ranges: Ranges, fixed: Container[Expr]) -> list[Expr]:
    """`fixed` has the nodes that are the same in all columns and rows."""
    numbers: dict[object, int] = {}
    forms: dict[Expr, _Form] = {}
    first: dict[int, Expr] = {}
    new: dict[Expr, Expr] = {}
    for node in in_order(roots, fixed):
        key, place = _key(node, forms) if node not in fixed else (node, None)
        number, _ = forms[node] = _Form(numbers.setdefault(key, len(numbers)), place)
        is_local = node.name and bare(node, ranges).op not in ("read", "tap")
        other = first.setdefault(number, node) if is_local else node
        if other is not node and place and (origin := forms[other].place):
            offset = place[0] - origin[0], place[1] - origin[1], 0
            new[node] = graph.node("tap", node.type, new[other], detail=offset)
        elif node in fixed:
            new[node] = node
        else:
            copy = graph.node(node.op, node.type, *(new[each] for each in node.operands), detail=node.detail)
            new[node] = labelled(copy, node.name, node.comment)
    return [new[root] for root in roots]


def _key(node: Expr, forms: dict[Expr, _Form]) -> tuple[object, tuple[int, int]]:
    """What it computes, relative to its place. What cannot be moved is like nothing else."""
    if node.op == "read" and not (node.detail.view.tensor and node.detail.view.tensor.is_stepped):
        view, dx, dy, channel = node.detail
        return (view, channel), (dx, dy)
    operands = [forms[each] for each in node.operands]
    places = [form.place for form in operands if form.place]
    if not places or node.op in ("gather", "tap"):
        return node, (0, 0)
    x, y = places[0]
    relative = ((number, place and (place[0] - x, place[1] - y)) for number, place in operands)
    return (node.op, node.type, node.detail, *relative), (x, y)
