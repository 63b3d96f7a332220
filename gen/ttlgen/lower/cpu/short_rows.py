"""Rows too short to fill vectors are copied: side by side, or, if they are reduced, with one in each lane."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ttlgen.language.arithmetic import INT
from ttlgen.language.graph import Expr, in_order, labelled, varying_along_row
from ttlgen.lower.cpu.memory import Unfit
from ttlgen.lower.cpu.periods import period_of
from ttlgen.lower.cpu.schedule import WIDEST_STRIP, Array, Schedule, Transposed
from ttlgen.lower.cpu.uniforms import changing, row_parity
from ttlgen.lower.cpu.vector_loop import VectorLoop
from ttlgen.lower.cpu.vectorise import vectorised
from ttlgen.plan.passes import Pass, Place, Reduction, View
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec.schema import Choices

WIDEST_JOINED = 127  # columns
_JOINED_BYTES, _TALLEST_JOINED = 12 << 10, 64
_WIDEST_TRANSPOSED = 16
_COLUMNS_FOR_A_PASS = 5  # copying so many elements one by one costs as much as a pass over a short row
_FEWEST_ROWS = 64  # at once; with fewer, each column would wait for the totals of the one before
_TRANSPOSED_SIZES = (1024, 128), (512, 64), (256, 64)  # the elements of an array, and the most rows


def added(schedule: Schedule, choices: Choices, room: float) -> Schedule:
    """With a way for short rows, if there is one that takes at most `room` bytes."""
    pipeline = schedule.pipeline
    if not schedule.is_roomy or not pipeline.inputs or _knows_its_place(pipeline):
        return schedule
    narrowest = pipeline.columns_per_pixel * (pipeline.kernel.written.shape or (1,))[0]
    if pipeline.has_rounds:
        transposed = _transposed(pipeline, room)
        return replace(schedule, transposed=transposed) if transposed and narrowest <= transposed.widest else schedule
    pitch = WIDEST_JOINED + pipeline.reach.columns + 3 * pipeline.period
    is_possible = narrowest <= WIDEST_JOINED and pitch <= schedule.joined_columns <= (choices.strip or WIDEST_STRIP)
    return replace(schedule, joined_rows=_joined_rows(schedule, room)) if is_possible else schedule


def _knows_its_place(pipeline: Pipeline) -> bool:
    """Whether some value comes from x or y, other than by a parity that copying keeps, or is read once for a row."""
    repeating = {
        node for node in pipeline.nodes if period_of(node, may_be_negative=True) or row_parity(node) is not None
    }
    for node in in_order(pipeline.results.values(), () if pipeline.has_rounds else repeating):
        tensor = node.detail.tensor if node.op == "load" else None
        if (node.op == "position" and node.detail < 2) or (tensor and tensor.has("y") and not tensor.has("x")):
            return True
    return False


def _joined_rows(schedule: Schedule, room: float) -> int:
    step = math.lcm(2, schedule.rows)  # so that every segment's rows have the same parity
    counts = range(step, _TALLEST_JOINED + 1, step)
    sizes = {rows: sum(array.bytes for array in replace(schedule, joined_rows=rows).joined) for rows in counts}
    fitting = [rows for rows in counts if sizes[rows] <= min(_JOINED_BYTES * (3 if rows == step else 1), room)]
    return max(fitting, default=0)


def _transposed(pipeline: Pipeline, room: float) -> Transposed | None:
    views = [*pipeline.inputs, *pipeline.buffers, *pipeline.outputs]
    is_simple = not any(view.pixel > 1 or any(view.halo) or view.y_offset or view.z_offset for view in views)
    if not is_simple or any(view.tensor.is_stepped for view in views if view.tensor):
        return None
    exchange = _Exchange(pipeline)
    try:
        loops = [vectorised(pipeline, each, False, None) for step in pipeline.passes for each in exchange.passes(step)]
    except Unfit:
        return None
    if not exchange.totals or not all(isinstance(loop, VectorLoop) and not loop.is_unrolled for loop in loops):
        return None
    for loop in loops:
        loop.takes_strides = True
    unit = max(loop.most_columns for loop in loops)
    has_shuffles = all(view.element.size == INT.size for view in views if view.tensor)
    widest = _WIDEST_TRANSPOSED if has_shuffles else min(_WIDEST_TRANSPOSED, _COLUMNS_FOR_A_PASS * len(pipeline.passes))
    for elements, rows in _TRANSPOSED_SIZES:
        arrays = [Array(view, 1, elements) for view in views]
        arrays += [Array(view, 1, rows) for view in dict.fromkeys(exchange.lines.values())]
        if sum(array.bytes for array in arrays) <= min(room, 2 * _JOINED_BYTES):
            widest = min(widest, elements // max(unit, _FEWEST_ROWS))
            return Transposed(loops, exchange.lines, exchange.totals, arrays, widest, elements, rows, unit)
    return None


class _Exchange:
    """Exchanges x and y in passes. A reduction then combines each row with the totals so far."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._graph = pipeline, pipeline.graph
        self.lines: dict[View, View] = {}
        self.totals: dict[View, Reduction] = {}
        self._known: dict[Expr, Expr] = {}  # the read of each value that has a line

    def passes(self, step: Pass) -> Iterator[Pass]:
        """What follows from totals alone is computed once, in a pass before."""
        varying, from_totals = varying_along_row(step.roots), changing(step.roots)
        fixed = set(in_order(step.roots)) - varying
        derived = [
            node for node in in_order(step.roots, fixed) if node in fixed & from_totals and node not in self._known
        ]
        if derived:
            values = dict(zip(derived, self._exchanged(derived), strict=True))
            writes = {Place(self._line(node.name or "common", node)): value for node, value in values.items()}
            yield Pass(f"{step.name}_common", writes)
        roots = iter(self._exchanged(step.roots))
        writes = dict(zip(step.writes, roots, strict=False))
        for reduction, term in zip(step.reductions, roots, strict=True):
            total, op = self._graph.node("total", reduction.type, detail=reduction), reduction.operation
            line = self._line(f"old_{reduction.name}", total)
            written = View(self._pipeline.view_name(f"new_{reduction.name}"), reduction.type)
            self.lines[written], self.totals[line] = line, reduction
            operands = self._graph.cast(term, reduction.type), self._known[total]
            writes[Place(written)] = self._graph.node("+" if op == "sum" else op, reduction.type, *operands)
        yield Pass(f"{step.name}_transposed", writes)

    def _line(self, name: str, node: Expr) -> View:
        view = View(self._pipeline.view_name(name), self._pipeline.ranges.narrowest(node))
        self.lines[view] = view
        self._known[node] = self._pipeline.read(Place(view), node)
        return view

    def _exchanged(self, roots: Sequence[Expr]) -> list[Expr]:
        new = dict(self._known)
        for node in in_order(roots, new):
            if node not in new:
                copy = self._graph.node(node.op, node.type, *(new[each] for each in node.operands), detail=node.detail)
                new[node] = labelled(copy, node.name)
        return [new[root] for root in roots]
