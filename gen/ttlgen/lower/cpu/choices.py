"""Chooses a CPU's schedule: vectors or scalars, which stages get line buffers, and the size of strips and bands."""

import math
from collections.abc import Container, Sequence
from dataclasses import replace

from ttlgen.errors import TooLittleMemory
from ttlgen.language import scans
from ttlgen.language.arithmetic import FLOAT, is_float
from ttlgen.language.extremes import in_one_round
from ttlgen.language.graph import Expr, Graph, in_order, varying_along_row
from ttlgen.language.ranges import Ranges
from ttlgen.lower.cpu import short_rows
from ttlgen.lower.cpu.loops import Loop
from ttlgen.lower.cpu.memory import Unfit
from ttlgen.lower.cpu.periods import Periods
from ttlgen.lower.cpu.row_values import RowValues
from ttlgen.lower.cpu.scalar_loop import ScalarLoop
from ttlgen.lower.cpu.schedule import MAX_SCRATCH, NARROWEST_STRIP, STACK, WIDEST_STRIP, Schedule
from ttlgen.lower.cpu.vector_loop import VectorLoop
from ttlgen.lower.cpu.vectorise import in_shape_of, vectorised
from ttlgen.plan import costs
from ttlgen.plan.normalise import with_stages
from ttlgen.plan.passes import Pass, View
from ttlgen.plan.pipeline import Pipeline
from ttlgen.plan.separate import separated
from ttlgen.plan.slides import Slide, sliding
from ttlgen.plan.transpose import transposed
from ttlgen.plan.windows import LONG_CHAIN
from ttlgen.sizes import CACHE_LINE
from ttlgen.spec.schema import Choices

_MAX_FOR_EDGES = 40 << 10
_LINE_BUFFERS = 30 << 10  # most of a first-level cache
_WHOLE_ROWS = 256 << 10  # for reductions, since a row that does not fit is computed twice
_PLAIN_BUFFERS = 3 << 10  # so that a plain kernel can keep them on the stack
_USUAL_STRIP = 256  # columns; a narrower strip costs more than leaving the cache does
_USUAL_BAND = 240  # rows; every number of rows that are computed together divides it
_LONGEST_PERIOD = 16


def direct(general: Pipeline, choices: Choices, in_vectors: bool, scalar_edge: int = NARROWEST_STRIP) -> Schedule:
    """For the direct scheme. It is scalar if vectors do not suit the kernel, or need too much memory."""
    written = general.kernel.written
    limit = min(written.local_memory or MAX_SCRATCH, MAX_SCRATCH)
    in_scalars = _fitted(replace(scalar(general), scalar_edge=scalar_edge), choices, limit)
    if in_vectors and (found := vector(general, choices.word)):
        room = math.inf if in_scalars.bytes else STACK - found.size  # it must need no heap, if scalars need none
        shorter = [
            replace(found, rows=rows) for rows in (8, 4, 2) if rows < found.rows and general.kernel.has_any_channels
        ]
        for candidate in short_rows.added(found, choices, room), found, *shorter, replace(found, rows=1):
            fitted = _fitted(candidate, choices, limit)
            # Only vectors buffer a loop's result.
            may_take_heap = in_scalars.bytes or general.program.loops or written.local_memory
            if not fitted.bytes or (may_take_heap and fitted.bytes + CACHE_LINE <= limit):
                return fitted
    if in_scalars.bytes and (needed := in_scalars.bytes + CACHE_LINE) > limit:
        raise TooLittleMemory(written.at("local_memory"), "this kernel's rows need", needed, limit)
    return in_scalars


def small_sets(general: Pipeline) -> str | None:
    """The macro of the Cortex-M builds on which a kernel with `local_memory` runs in scalars, if there are any.

    They have no vectors of floats or longs. Imitating those takes kilobytes of stack and code, and only repays a map.
    """
    if not general.kernel.written.local_memory:
        return None
    nodes = in_order(general.results.values())
    terms = (node.operands[0] for node in nodes if node.op == "reduce" and not is_float(node.type))
    if any(general.ranges.narrowest(term).size > FLOAT.size for term in terms):
        return "V_IS_SMALL"
    if not any(is_float(node.type) for node in varying_along_row(nodes)):
        return None
    if general.program.gathered or (general.has_rounds and sum(bool(step.reductions) for step in general.passes) > 1):
        return "V_IS_SMALL"
    has_rows = general.has_rounds or any(general.reach)
    return "V_BASE_DSP" if has_rows else None  # clang imitates them well, and keeps Helium for the integers


def for_small_sets(general: Pipeline, best: Schedule) -> list[Schedule]:
    """The scalar schedule for `small_sets`, if it fits."""
    if not (best.is_vector and best.bytes and small_sets(general)):
        return []
    limit = min(general.kernel.written.local_memory or 0, MAX_SCRATCH)
    fitted = _fitted(scalar(general), Choices(strip=best.strip if general.has_rounds else _USUAL_STRIP), limit)
    return [fitted] * (fitted.bytes + CACHE_LINE <= limit)


def scalar(general: Pipeline) -> Schedule:
    """`general` has a line buffer for every stage."""
    schedule = Schedule(general, {}, is_vector=False, rows=1)

    def space(view: View) -> str:
        return "local" if schedule.is_tiled else "global" if view.tensor and not schedule.may_be_copied(view) else ""

    passes, slides = _sliding(general)
    loops = {step: ScalarLoop(own, general.graph, space) for step, own in passes.items()}
    starts = (
        start for own in slides.values() for each in own for start in (each.row_start, each.column_start) if start
    )
    return replace(
        schedule, loops=loops, slides=slides, starts={s: ScalarLoop(s, general.graph, space) for s in starts}
    )


def _sliding(pipeline: Pipeline) -> tuple[dict[Pass, Pass], dict[Pass, list[Slide]]]:
    found = {step: sliding(pipeline, step) for step in pipeline.passes}
    return {step: own for step, (own, _) in found.items()}, {step: slides for step, (_, slides) in found.items()}


def vector(general: Pipeline, lane: int | None, tile_width: int = 0) -> Schedule | None:
    """`lane` is a size to prefer. A spec's tile may leave no choice of where strips start."""
    if any(output.size for output in general.kernel.outputs):
        return None
    graph, ranges, factor = Graph(general.graph.location, is_limited=False), Ranges(), general.columns_per_pixel
    roots = graph.rewritten(list(general.results.values()), lambda node: in_one_round(graph, node))
    if not general.has_rounds:
        roots = with_stages(graph, separated(graph, transposed(graph, roots, ranges, factor), ranges))
    looks_left = any(node.op == "tap" for node in in_order(roots))
    results, buffered = dict(zip(general.results, roots, strict=True)), costs.worth_buffering(roots, ranges)
    terms, period = _window_terms(roots), Periods(roots, looks_left, tile_width).period
    pipeline = Pipeline(
        general.program,
        results,
        factor,
        {*buffered, *terms, *costs.after_loops(roots)},
        period,
        _is_large_window(roots),
    )
    if pipeline.period > _LONGEST_PERIOD:
        return None
    (passes, slides), starts = _sliding(pipeline), dict[Pass, Loop]()
    try:
        row_values = RowValues(pipeline) if pipeline.has_rounds else None
        loops = {step: vectorised(pipeline, own, looks_left, lane) for step, own in passes.items()}
        for loop, slide in ((loops[step], each) for step in passes for each in slides[step]):
            starts |= {each: vectorised(pipeline, each, True, None)} if (each := slide.row_start) else {}
            starts |= {each: in_shape_of(loop, pipeline, each)} if (each := slide.column_start) else {}
    except Unfit:
        return None
    reduces_columns = all(output.running for output in general.kernel.outputs) and not general.program.gathered
    if (pipeline.has_rounds or (reduces_columns and len(loops) == 1)) and pipeline.period == 1:
        _look_ahead(pipeline, list(loops.values()))
    wanted = [loop.max_rows for loop in loops.values() if loop.max_rows]
    has_pixel_rows = general.kernel.has_any_channels  # which are short, so that many must share the cost of a call
    only_gathers = pipeline.program.gathered and not (pipeline.inputs or pipeline.buffers or pipeline.held)
    is_tall = has_pixel_rows or (
        row_values.are_few if row_values else only_gathers and not (pipeline.has_bands or starts)
    )
    tall = 32 if general.kernel.written.local_memory else 64  # each row's totals are on the stack
    tallest = min(wanted, default=tall if is_tall else 16 if pipeline.has_bands else 8 if starts else 4)
    usual = STACK * 2 // 3 if has_pixel_rows else STACK // 3
    for rows in dict.fromkeys(min(tallest, 1 << power) for power in range(6, -1, -1)):
        schedule = Schedule(pipeline, loops, True, rows, row_values=row_values, slides=slides, starts=starts)
        if sum(array.bytes for array in schedule.edges) <= (_MAX_FOR_EDGES if wanted or rows == 1 else usual):
            return schedule
    return None


def _window_terms(roots: list[Expr]) -> list[Expr]:
    """What is reduced or summed, if it is a large window. Only a pass that does neither can roll that up."""
    reductions, scanned = {node for node in in_order(roots) if node.op in ("reduce", "scan")}, scans.depths(roots)
    terms = (node.operands[0] for node in reductions if _is_large_window(node.operands, reductions))
    return [term for term in terms if term not in scanned]


def _is_large_window(roots: Sequence[Expr], leaves: Container[Expr] = ()) -> bool:
    return sum(node.op == "load" for node in in_order(roots, leaves)) >= LONG_CHAIN


def _look_ahead(pipeline: Pipeline, loops: list[Loop]) -> None:
    """Memory would be idle in the middle passes, so they fetch the outputs, and the next inputs."""
    middle = [loop for loop in loops[1:-1] if isinstance(loop, VectorLoop) and loop.views and not loop.is_unrolled]
    inputs = [view for view in pipeline.inputs if view.tensor and view.tensor.has("y")]
    if middle:
        middle[0].looks_ahead |= dict.fromkeys(inputs, True)
        middle[-1].looks_ahead |= dict.fromkeys(pipeline.outputs, False)
    elif len(loops) == 1 and (loops[0].step.reductions or not pipeline.has_rounds):
        loops[0].looks_ahead |= dict.fromkeys(inputs, False)


def _fitted(schedule: Schedule, choices: Choices, limit: int) -> Schedule:
    pipeline = schedule.pipeline
    budget = math.inf if choices.strip else _WHOLE_ROWS if pipeline.has_rounds else _LINE_BUFFERS
    budget = (
        _PLAIN_BUFFERS if pipeline.kernel.written.plain and not schedule.is_vector and not choices.strip else budget
    )
    for fitted in schedule.with_strip(choices.strip or WIDEST_STRIP).shrinking():
        is_cached = (
            sum(array.bytes for array in (*fitted.buffers, *fitted.running)) <= budget or fitted.strip <= _USUAL_STRIP
        )
        if is_cached and fitted.bytes + CACHE_LINE <= limit:
            break
    # Line buffers that keep no earlier rows let it go along the rows, as memory prefers.
    is_across = pipeline.buffers and not pipeline.lead_in and not pipeline.has_rounds and not schedule.running
    usual = _USUAL_BAND * max(pipeline.lead_in // 15, 1)
    usual *= 16 if pipeline.has_rounds else 1  # which have no strips to keep in the cache
    usual *= 16 if schedule.running else 1  # since each band starts its sums again
    return replace(fitted, band=choices.band or (fitted.rows if is_across else usual))
