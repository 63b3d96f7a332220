"""Rows too short to fill vectors are copied: side by side, or, if they are reduced, with one in each lane."""

import math
from dataclasses import replace

from ttlgen.language.arithmetic import INT
from ttlgen.language.extremes import SEARCHES
from ttlgen.language.graph import in_order
from ttlgen.lower.cpu.memory import Unfit
from ttlgen.lower.cpu.periods import period_of
from ttlgen.lower.cpu.row_values import RowValues
from ttlgen.lower.cpu.schedule import WIDEST_STRIP, Array, Schedule, Transposed
from ttlgen.lower.cpu.uniforms import row_parity
from ttlgen.lower.cpu.vector_loop import VectorLoop
from ttlgen.lower.cpu.vectorise import vectorised
from ttlgen.plan.passes import Pass
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec.schema import Choices

WIDEST_JOINED = 127  # columns
_JOINED_BYTES, _TALLEST_JOINED = 12 << 10, 64
_WIDEST_TRANSPOSED = 8
_COLUMNS_FOR_A_PASS = 5  # copying so many elements one by one costs as much as a pass over a short row
_FEWEST_ROWS = 64  # at once; with fewer, each column would wait for the totals of the one before
_TRANSPOSED_SIZES = (512, 128), (256, 64)  # the elements of an array, and the most rows


def added(schedule: Schedule, choices: Choices, room: float) -> Schedule:
    """With a way for short rows, if there is one that takes at most `room` bytes."""
    pipeline = schedule.pipeline
    goes_in_order = any(step.goes_in_order for step in pipeline.passes)
    if not schedule.is_roomy or not pipeline.inputs or goes_in_order or _knows_its_place(pipeline):
        return schedule
    narrowest = pipeline.columns_per_pixel * (pipeline.kernel.written.shape or (1,))[0]
    if schedule.row_values:
        transposed = _transposed(pipeline, schedule.row_values, room)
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
        is_position = (node.op == "position" and node.detail < 2) or (node.op == "reduce" and node.detail in SEARCHES)
        if is_position or (tensor and tensor.has("y") and not tensor.has("x")):
            return True
    return False


def _joined_rows(schedule: Schedule, room: float) -> int:
    step = math.lcm(2, schedule.rows)  # so that every segment's rows have the same parity
    counts = range(step, _TALLEST_JOINED + 1, step)
    sizes = {rows: sum(array.bytes for array in replace(schedule, joined_rows=rows).joined) for rows in counts}
    fitting = [rows for rows in counts if sizes[rows] <= min(_JOINED_BYTES * (3 if rows == step else 1), room)]
    return max(fitting, default=0)


def _transposed(pipeline: Pipeline, row_values: RowValues, room: float) -> Transposed | None:
    views = [*pipeline.inputs, *pipeline.buffers, *pipeline.outputs]
    is_simple = not any(view.pixel > 1 or view.step != 1 or any(view.halo) or view.reads_other_rows for view in views)
    if not is_simple or not row_values.are_few or not any(step.accumulators for step in pipeline.passes):
        return None
    try:
        loops = {
            step: vectorised(pipeline, _exchanged(pipeline, step, row_values), False, None) for step in pipeline.passes
        }
    except Unfit:
        return None
    if not all(isinstance(loop, VectorLoop) and not loop.is_unrolled for loop in loops.values()):
        return None
    unit = max(loop.max_columns for loop in loops.values())
    has_shuffles = all(view.element.size == INT.size for view in views if view.tensor)
    widest = _WIDEST_TRANSPOSED if has_shuffles else min(_WIDEST_TRANSPOSED, _COLUMNS_FOR_A_PASS * len(loops))
    for elements, rows in _TRANSPOSED_SIZES:
        arrays = [Array(view, 1, elements) for view in views]
        if sum(array.bytes for array in arrays) <= min(room, 2 * _JOINED_BYTES):
            widest = min(widest, elements // max(unit, _FEWEST_ROWS))
            return Transposed(loops, arrays, widest, elements, rows, unit)
    return None


def _exchanged(pipeline: Pipeline, step: Pass, row_values: RowValues) -> Pass:
    """With x and y exchanged. A reduction or a prefix sum then combines each row with the totals so far."""
    graph, carried = pipeline.graph, {}
    for _ in step.carries:
        scan = next(node for node in in_order(step.roots) if node.op == "scan")
        so_far = graph.node("+", scan.type, *scan.operands, graph.node("total", scan.type, detail=scan.detail))
        carried[row_values.written(scan.detail)], step = so_far, step.replaced(graph, {scan: so_far})
    writes = step.writes | carried
    for reduction, term in step.reductions.items():
        operands = graph.cast(term, reduction.type), graph.node("total", reduction.type, detail=reduction)
        op = "+" if reduction.operation == "sum" else reduction.operation
        writes[row_values.written(reduction)] = graph.node(op, reduction.type, *operands)
    in_lanes = dict(zip(writes, row_values.in_lanes(list(writes.values())), strict=True))
    return Pass(f"{step.name}_transposed", in_lanes, is_transposed=True)
