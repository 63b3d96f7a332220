"""Values that are the same along a row: totals, and what follows from them alone.

Each is an array with an element for each row of a group, so a pass can take it as one row, in vectors.
"""

from collections.abc import Sequence

from ttlgen.language.arithmetic import is_float
from ttlgen.language.graph import Expr, in_order, varying_along_row
from ttlgen.lower.cpu.loops import Loop
from ttlgen.lower.cpu.uniforms import changing
from ttlgen.lower.cpu.vectorise import vectorised
from ttlgen.plan.costs import is_costly
from ttlgen.plan.passes import Pass, Place, Reduction, View
from ttlgen.plan.pipeline import Pipeline

_FEW = 8
_IN_VECTORS = ("+", "-", "*", "/", "neg", "abs", "min", "max", "sqrt", "exp", "log", "cast")


class RowValues:
    """Takes divisions and the like out of the pipeline's passes, which then read their results as they do totals."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._graph = pipeline, pipeline.graph
        self.arrays: dict[View, Reduction] = {}  # what each view of this kind shows
        self.loops: dict[Pass, Loop] = {}  # by the round's pass that each must come before
        self._known: dict[Expr, Expr] = {}
        self._reads: dict[Expr, Expr] = {}
        for step, first, _ in pipeline.rounds:
            self._take_from([*first, step])
        self._take_from([pipeline.row_outputs])

    @property
    def unit(self) -> int:
        """The arrays' length must be a multiple of this."""
        return max((loop.max_columns for loop in self.loops.values()), default=1)

    @property
    def are_few(self) -> bool:
        """Whether long arrays of them would take little of the stack."""
        derived = sum(len(loop.step.writes) for loop in self.loops.values())
        return derived + sum(len(step.accumulators) for step in self._pipeline.passes) <= _FEW

    def written(self, total: Reduction) -> Place:
        return self._place(f"new_{total.name}", total)

    def in_lanes(self, roots: Sequence[Expr]) -> list[Expr]:
        """With each total read from its array, at the column."""
        for node in in_order(roots):
            if node.op == "total" and node not in self._reads:
                place = self._place(f"each_{node.detail.name}", node.detail)
                self._reads[node] = self._graph.node("read", node.type, detail=place)
        return self._graph.replaced(roots, self._reads)

    def _place(self, name: str, total: Reduction) -> Place:
        view = View(self._pipeline.view_name(name), total.type)
        self.arrays[view] = total
        return Place(view)

    def _take_from(self, steps: Sequence[Pass]) -> None:
        self._use_known(steps)
        if not (nodes := _costly([root for step in steps for root in step.roots])):
            return
        totals = [Reduction(self._pipeline.namer.fresh(node.name or "common"), "", node.type) for node in nodes]
        writes = dict(zip(map(self.written, totals), self.in_lanes(nodes), strict=True))
        self.loops[steps[-1]] = vectorised(self._pipeline, Pass(totals[0].name, writes), False, None)
        self._known |= {n: self._graph.node("total", n.type, detail=t) for n, t in zip(nodes, totals, strict=True)}
        self._use_known(steps)

    def _use_known(self, steps: Sequence[Pass]) -> None:
        for step in steps:
            for values in step.writes, step.reductions:
                new = self._graph.replaced(list(values.values()), self._known)
                values.update(zip(list(values), new, strict=True))  # type: ignore[arg-type]


def _costly(roots: Sequence[Expr]) -> list[Expr]:
    """The last costly steps of the values that come from totals, and from nothing else that changes."""
    unsettled, derived = changing(roots) | varying_along_row(roots), set[Expr]()
    for node in in_order(roots):
        sources = unsettled.intersection(node.operands)
        derived |= (
            {node} if node.op == "total" or (node.op in _IN_VECTORS and sources and sources <= derived) else set()
        )
    costly = {node for node in derived if is_float(node.type) and is_costly(node)}
    return [node for node in in_order(roots, costly) if node in costly]
