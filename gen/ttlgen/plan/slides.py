"""How a CPU's pass keeps its box sums from one element to the next, whatever their size.

Along a row, a sum is the one to its left plus the term that enters, less the one that leaves: a prefix sum. Down a
column, what that prefix sum adds up changes in the same way, so it is kept for the next row.
So an element takes four terms.
"""

import functools
from dataclasses import dataclass, replace

from ttlgen.language.graph import Expr, in_order, labelled
from ttlgen.plan.box_sums import box_sums, by_size, change, moved
from ttlgen.plan.passes import Pass, Place, Reduction, View
from ttlgen.plan.pipeline import Pipeline


@dataclass(eq=False)
class Slide:
    """The sums of a pass that have one size. It lacks the start for an axis that they do not extend along."""

    columns: Expr
    rows: Expr
    carries: list[Reduction]  # each sum, just left of the pass's columns
    row_start: Pass | None  # adds up one row of those, when it goes along `columns` columns
    column_start: Pass | None  # adds one row to what is kept, which needs `rows` of them, from just above the first


def sliding(pipeline: Pipeline, step: Pass) -> tuple[Pass, list[Slide]]:
    """The pass without box sums, and what must run before it."""
    if not (groups := by_size(box_sums(in_order(step.roots)))):
        return step, []
    rewriter = _Rewriter(pipeline)
    slides = [rewriter.slide(sums) for sums in groups]
    step = step.replaced(pipeline.graph, rewriter.values)
    return replace(step, writes=step.writes | rewriter.writes), [_with_halo(slide, step) for slide in slides]


def _with_halo(slide: Slide, step: Pass) -> Slide:
    return replace(slide, column_start=slide.column_start and replace(slide.column_start, halo=step.halo))


class _Rewriter:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._graph = pipeline, pipeline.graph
        self.values: dict[Expr, Expr] = {}
        self.writes: dict[Place, Expr] = {}

    def slide(self, sums: list[Expr]) -> Slide:
        graph, (_, columns, rows), fresh = self._graph, sums[0].operands, self._pipeline.view_name
        stem, carries = sums[0].name or "sum", list[Reduction]()
        row_start, column_start = Pass(f"{stem}_row_start"), Pass(f"{stem}_column_start")
        is_wide, is_tall = (count is not graph.constant(1) for count in (columns, rows))
        for node in sums:
            name, term = node.name or "sum", node.operands[0]
            value = self._change(term, 0, columns) if is_wide else term
            if is_tall:
                place = Place(View(fresh(f"{name}_columns"), node.type, is_running=True))
                plus = functools.partial(graph.node, "+", node.type, graph.node("read", node.type, detail=place))
                column_start.writes[place] = plus(value)
                self.writes[place] = value = plus(self._change(value, 1, rows))
            if is_wide:
                carries.append(Reduction(fresh(f"{name}_left", "so_far"), "sum", node.type))
                row_start.reductions[Reduction(fresh(f"{name}_of_row"), "sum", node.type)] = self._before(term, 0)
                value = graph.node("scan", node.type, value, detail=carries[-1])
            self.values[node] = labelled(value, node.name, node.comment)
        return Slide(columns, rows, carries, row_start if is_wide else None, column_start if is_tall else None)

    def _change(self, value: Expr, axis: int, count: Expr) -> Expr:
        """From the place before."""
        return self._before(change(self._graph, value, axis, count), axis)

    def _before(self, value: Expr, axis: int) -> Expr:
        return moved(self._graph, value, axis, self._graph.constant(-1))
