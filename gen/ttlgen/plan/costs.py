"""Rough costs, in bytes that pass through a vector operation, and the choice of line buffers that follows from them."""

from collections import defaultdict
from collections.abc import Sequence

from ttlgen.language import scans, vocabulary
from ttlgen.language.graph import Expr, in_order, varying_along_row
from ttlgen.language.ranges import Ranges
from ttlgen.plan.passes import Halo

_ROWS = 8  # that a pass usually computes at once
_COSTLY = 10
_TALLEST = 24  # rows of a stage that registers and the stack may hold


def is_costly(node: Expr) -> bool:
    return node.op in ("/", "loop") or (node.op in vocabulary.MATHS and vocabulary.MATHS[node.op].ulps > 0)


def cost(node: Expr, ranges: Ranges) -> int:
    is_free = node.op == "tap" or (node.op == "cast" and node.type.kind != "float" != node.operands[0].type.kind)
    return 0 if is_free else ranges.narrowest(node).size * (_COSTLY if is_costly(node) or _is_gather(node) else 1)


def _is_gather(node: Expr) -> bool:
    return node.op == "gather" or (node.op == "lookup" and not node.operands[0].is_constant)


def stages(roots: Sequence[Expr]) -> set[Expr]:
    return {node.operands[0] for node in in_order(roots) if node.op == "tap"}


def after_loops(roots: Sequence[Expr]) -> set[Expr]:
    """The stages, and the terms of reductions, that need a run-time loop. Vectors can only take those from a buffer."""
    needing: set[Expr] = set()
    for node in in_order(roots):
        needing |= {node} if node.op in ("loop", "box_sum") or not needing.isdisjoint(node.operands) else set()
    return {node.operands[0] for node in needing if node.op in ("tap", "reduce", "scan")} & needing - scans.depths(
        roots
    ).keys()


def worth_buffering(roots: Sequence[Expr], ranges: Ranges) -> set[Expr]:
    """The stages that cost more to compute wherever they are needed than to store and load.

    In registers a stage is computed again for each column that reads it, but rows share it.
    """
    candidates, varying, buffered = stages(roots), varying_along_row(roots), set()
    columns: defaultdict[Expr, set[int]] = defaultdict(set, {root: {0} for root in roots})
    rows: defaultdict[Expr, Halo] = defaultdict(Halo)
    for node in reversed(in_order(roots)):
        needed, halo = columns.pop(node, {0}), rows[node]
        if node in candidates:
            repeats = len(needed) * (1 + halo.rows / _ROWS) - 1
            buffering = ranges.narrowest(node).size * (12 + 3 * len(needed))
            if halo.rows > _TALLEST or _costs_over(node, buffering / max(repeats, 0.01), varying, ranges):
                buffered.add(node)
                needed, halo = {0}, Halo()
        if node.op == "tap":
            needed, halo = {column + node.detail[0] for column in needed}, halo.moved(0, node.detail[1])
        for operand in varying.intersection(node.operands):
            columns[operand] |= needed
            rows[operand] = rows[operand].joined(halo)
    return buffered


def _costs_over(stage: Expr, limit: float, varying: set[Expr], ranges: Ranges) -> bool:
    """It does not count other stages that it reads sideways, since those are judged in their turn."""
    seen, pending, total = {stage}, [stage], 0
    while pending and total <= limit:
        node = pending.pop()
        is_sideways = node.op == "tap" and node.detail[0] != 0
        total += ranges.narrowest(node).size if is_sideways else cost(node, ranges)
        fresh = [] if is_sideways else [each for each in node.operands if each in varying and each not in seen]
        seen.update(fresh)
        pending += fresh
    return total > limit
