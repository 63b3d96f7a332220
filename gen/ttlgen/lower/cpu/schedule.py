"""A CPU's choices: vectors or scalars, the rows and columns that are computed together, and the memory for that."""

import contextlib
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from ttlgen.errors import Error
from ttlgen.language.graph import Graph, in_order
from ttlgen.language.ranges import Ranges
from ttlgen.lower.cpu.legalise import legalised
from ttlgen.lower.cpu.loops import Loop
from ttlgen.lower.cpu.memory import WIDEST_VECTOR, Shape, Unfit
from ttlgen.lower.cpu.periods import Periods, period_of
from ttlgen.lower.cpu.scalar_loop import ScalarLoop
from ttlgen.lower.cpu.uniforms import row_parity
from ttlgen.lower.cpu.vector_loop import VectorLoop
from ttlgen.lower.cpu.vectors import Vectors, sizes_for
from ttlgen.lower.cpu.window_loop import WindowLoop
from ttlgen.plan import costs
from ttlgen.plan.normalise import with_stages
from ttlgen.plan.passes import Pass, View
from ttlgen.plan.pipeline import Pipeline
from ttlgen.plan.separate import separated
from ttlgen.plan.transpose import transposed
from ttlgen.plan.windows import rolled
from ttlgen.spec.schema import Choices
from ttlgen.spec.types import ElementType

CACHE_LINE = 64
MAX_SCRATCH = 1 << 20  # OpenCL on a CPU keeps it in local memory
_STACK, _SMALL_STACK = 16 << 10, 4 << 10  # the second is for a kernel that limits its local memory
_MOST_FOR_EDGES = 40 << 10
_LINE_BUFFERS = 30 << 10  # most of a first-level cache
_WHOLE_ROWS = 256 << 10  # for reductions, since a row that does not fit is computed twice
_WIDEST_STRIP, _NARROWEST_STRIP, _USUAL_STRIP = 16384, 32, 256
_LONGEST_PERIOD = 16
_JOINED_COLUMNS, _JOINED_BYTES, _TALLEST_JOINED = 256, 12 << 10, 64
SHORT_ROW = 127  # columns


class Array(NamedTuple):
    """Of scratch memory."""

    view: View
    rows: int
    length: int

    @property
    def element(self) -> ElementType:
        return self.view.element

    @property
    def bytes(self) -> int:
        return self.rows * self.length * self.element.size


@dataclass(frozen=True)
class Schedule:
    pipeline: Pipeline
    loops: dict[Pass, Loop]
    is_vector: bool
    rows: int  # that are computed together
    strip: int = _WIDEST_STRIP  # columns
    band: int = 256  # rows of one strip, before moving on to the next
    scalar_edge: int = _NARROWEST_STRIP  # the most columns that a scalar pass takes from a copy
    joined_rows: int = 0  # of the array in which short rows lie side by side

    @property
    def is_tiled(self) -> bool:
        return self.pipeline.kernel.written.scheme != "direct"

    def edge(self, loop: Loop) -> int:
        """The most columns that a pass takes from a copy, with the widest vectors."""
        if not self.is_vector:
            return min(self.scalar_edge, self.strip)
        return loop.most_columns * (max(WIDEST_VECTOR // loop.most_columns, 1) if self.pipeline.has_rounds else 1)

    def may_be_copied(self, view: View) -> bool:
        if not view.tensor or self.is_vector:
            return bool(view.tensor)
        may_run_out = view.halo.columns > 0 or view.step != 1 or self.may_lack_rows(view)
        return may_run_out and not self.is_tiled

    def may_lack_rows(self, view: View) -> bool:
        """Whether a row can be all constant border."""
        if not view.tensor or self.is_tiled or self.pipeline.kernel.border.mode != "constant":
            return False
        return bool(view.halo.rows or view.y_offset or view.z_offset) or any(step != 1 for step in view.tensor.step[1:])

    @property
    def edges(self) -> list[Array]:
        """For copies of the ends of rows, with their borders."""
        found: dict[View, Array] = {}
        for loop in self.loops.values():
            for view in filter(self.may_be_copied, loop.views):
                rows, length = self.rows, view.elements(self.edge(loop) + (view.every - 1) * (not self.is_vector))
                if view in loop.inputs:
                    rows, length = rows + loop.inputs[view].rows, length + sum(loop.reach(view))
                old = found.get(view, Array(view, 0, 0))
                found[view] = Array(view, max(rows, old.rows), max(self._aligned(view, length), old.length))
        return list(found.values())

    @property
    def borders(self) -> list[Array]:
        """A row of constant border for each tensor that needs one."""
        found: dict[object, Array] = {}
        for loop in self.loops.values() if self.is_vector else ():
            for view in filter(self.may_lack_rows, loop.inputs):
                old = found.get(view.tensor, Array(view, 1, 0))
                length = self._aligned(view, view.elements(self.border_columns) + sum(loop.reach(view)))
                found[view.tensor] = old._replace(length=max(old.length, length))
        return list(found.values())

    @property
    def border_columns(self) -> int:
        return -(-_USUAL_STRIP // self.unit) * self.unit

    @property
    def unit(self) -> int:
        """Strips are multiples of this."""
        return math.lcm(self.pipeline.period, *(loop.most_columns for loop in self.loops.values()))

    @property
    def margin(self) -> int:
        """The elements of a line buffer's row beyond the strip's. Whole vectors overhang it."""
        overhangs = (
            loop.most_columns * self.is_vector
            + loop.step.halo.columns
            + sum(loop.reach(view) if view in loop.inputs else ())
            for loop in self.loops.values()
            for view in loop.views
            if not view.tensor
        )
        return max(overhangs, default=0)

    @property
    def pitch_unit(self) -> int:
        return CACHE_LINE // min(view.element.size for view in self.pipeline.buffers) if self.is_vector else 1

    @property
    def buffers(self) -> list[Array]:
        if not self.pipeline.buffers:
            return []
        length = -(-(self.strip + self.margin) // self.pitch_unit) * self.pitch_unit
        return [
            Array(view, 1 if self.pipeline.has_rounds else self.rows + view.history, length)
            for view in self.pipeline.buffers
        ]

    @property
    def joined_columns(self) -> int:
        return -(-_JOINED_COLUMNS // self.unit) * self.unit

    @property
    def joined(self) -> list[Array]:
        views = [*self.pipeline.inputs, *self.pipeline.outputs] if self.joined_rows else []
        columns = [self.joined_columns + view.halo.columns + WIDEST_VECTOR * any(view.halo[:2]) for view in views]
        return [
            Array(view, self.joined_rows + view.halo.rows, self._aligned(view, view.elements(length)))
            for view, length in zip(views, columns, strict=True)
        ]

    @functools.cached_property
    def size(self) -> int:
        """Of all its arrays, in bytes."""
        arrays = *self.edges, *self.borders, *self.joined, *self.buffers
        return sum(-(-array.bytes // 8) * 8 for array in arrays)

    @property
    def is_on_stack(self) -> bool:
        is_limited = self.pipeline.kernel.written.local_memory or self.is_tiled
        return self.is_vector and self.size <= (_SMALL_STACK if is_limited else _STACK)

    @property
    def bytes(self) -> int:
        """Of the scratch memory that it is given."""
        return 0 if self.is_on_stack else self.size

    def with_strip(self, strip: int) -> "Schedule":
        return replace(self, strip=-(-strip // self.unit) * self.unit)

    def shrinking(self) -> Iterator["Schedule"]:
        """With ever narrower strips, which need no other code."""
        narrowest = self.joined_columns if self.joined_rows else _NARROWEST_STRIP
        for halvings in range(max(self.strip // narrowest, 1).bit_length()):
            yield self.with_strip(self.strip >> halvings)

    def _aligned(self, view: View, length: int) -> int:
        unit = CACHE_LINE // view.element.size if self.is_vector else 1
        return -(-length // unit) * unit


def scalar(pipeline: Pipeline) -> Schedule:
    """`pipeline` buffers every stage."""
    schedule = Schedule(pipeline, {}, is_vector=False, rows=1)

    def space(view: View) -> str:
        return "local" if schedule.is_tiled else "global" if view.tensor and not schedule.may_be_copied(view) else ""

    return replace(schedule, loops={step: ScalarLoop(step, pipeline.graph, space) for step in pipeline.passes})


def vector(general: Pipeline, lane: int | None, period: int = 0) -> Schedule | None:
    """`lane` is a size to prefer. Strips start at multiples of `period`, if that is not the schedule's to choose."""
    graph, ranges, factor = Graph(general.graph.location, is_limited=False), Ranges(), general.columns_per_pixel
    roots = graph.rewritten(list(general.results.values()), lambda node: node)
    if not general.has_rounds:
        roots = with_stages(graph, separated(graph, transposed(graph, roots, ranges, factor), ranges))
    looks_left = any(node.op == "tap" for node in in_order(roots))
    results, buffered = dict(zip(general.results, roots, strict=True)), costs.worth_buffering(roots, ranges)
    pipeline = Pipeline(general.program, results, factor, buffered, Periods(roots, looks_left, period).period)
    if pipeline.period > _LONGEST_PERIOD:
        return None
    try:
        loops = {step: _vector_loop(pipeline, step, looks_left, lane) for step in pipeline.passes}
    except Unfit:
        return None
    tallest = min(
        (loop.most_rows for loop in loops.values() if loop.most_rows), default=16 if general.has_rounds else 4
    )
    for rows in dict.fromkeys((tallest, min(tallest, 4), min(tallest, 2), 1)):
        schedule = Schedule(pipeline, loops, True, rows)
        room = _MOST_FOR_EDGES if any(loop.most_rows for loop in loops.values()) or rows == 1 else _SMALL_STACK * 3
        if sum(array.bytes for array in schedule.edges) <= room:
            return schedule
    return None


def _vector_loop(pipeline: Pipeline, step: Pass, looks_left: bool, lane: int | None) -> Loop:
    periods = Periods(step.roots, looks_left, pipeline.period)
    roots = iter(legalised(pipeline.graph, step.roots, pipeline.ranges, periods.nodes))
    step = replace(step, writes=dict(zip(step.writes, roots, strict=False)))
    step = replace(step, reductions=dict(zip(step.reductions, roots, strict=False)))
    views, graph, ranges = [*step.inputs, *step.outputs], pipeline.graph, pipeline.ranges
    values, folds = (step.roots, []) if step.reductions else rolled(graph, step.roots, ranges)
    everything = [*values, *(node for fold in folds for node in (fold.carried, fold.start, fold.step))]
    phases, found = math.lcm(periods.period, *(view.every for view in views)), list[VectorLoop | WindowLoop]()
    periods = Periods(everything, looks_left, pipeline.period) if folds else periods
    for size in sizes_for(everything, views):
        with contextlib.suppress(Unfit):
            vectors = Vectors(graph, everything, ranges, periods, Shape(size, phases))
            writes = dict(zip(step.writes, values, strict=False))
            found.append(WindowLoop(step, writes, folds, vectors) if folds else VectorLoop(step, vectors))
    if not found:
        raise Unfit
    return min(found, key=lambda loop: (loop.shape.lane != lane, loop.cost))


def direct(general: Pipeline, choices: Choices, in_vectors: bool, scalar_edge: int = _NARROWEST_STRIP) -> Schedule:
    """For the direct scheme. It is scalar if vectors do not suit the kernel, or need too much memory."""
    written = general.kernel.written
    limit = min(written.local_memory or MAX_SCRATCH, MAX_SCRATCH)
    plain = _fitted(replace(scalar(general), scalar_edge=scalar_edge), choices, limit)
    if in_vectors and (found := vector(general, choices.word)):
        for candidate in (_with_joined_rows(found, choices), found, replace(found, rows=1)):
            fitted = _fitted(candidate, choices, limit)
            # What needs no scratch memory as scalars needs none as vectors, so that it runs where there is no heap.
            if not fitted.bytes or (plain.bytes and fitted.bytes + CACHE_LINE <= limit):
                return fitted
    if plain.bytes and (needed := plain.bytes + CACHE_LINE) > limit:
        raise Error(written.at("local_memory"), f"this kernel's rows need {needed} bytes, but may have only {limit}")
    return plain


def _fitted(schedule: Schedule, choices: Choices, limit: int) -> Schedule:
    pipeline = schedule.pipeline
    budget = math.inf if choices.strip else _WHOLE_ROWS if pipeline.has_rounds else _LINE_BUFFERS
    for fitted in schedule.with_strip(choices.strip or _WIDEST_STRIP).shrinking():
        is_cached = sum(array.bytes for array in fitted.buffers) <= budget or fitted.strip <= _USUAL_STRIP
        if is_cached and fitted.bytes + CACHE_LINE <= limit:
            break
    # Line buffers that keep no earlier rows let it go along the rows, as memory prefers.
    is_across = pipeline.buffers and not pipeline.lead_in and not pipeline.has_rounds
    return replace(fitted, band=choices.band or (fitted.rows if is_across else max(240, 16 * pipeline.lead_in)))


def _with_joined_rows(schedule: Schedule, choices: Choices) -> Schedule:
    pipeline, written = schedule.pipeline, schedule.pipeline.kernel.written
    narrowest = pipeline.columns_per_pixel * (written.shape or (1,))[0]
    pitch = SHORT_ROW + pipeline.reach.columns + 3 * pipeline.period
    is_possible = narrowest <= SHORT_ROW and pitch <= schedule.joined_columns and bool(pipeline.inputs)
    is_possible = is_possible and (choices.strip or _WIDEST_STRIP) >= schedule.joined_columns
    if not is_possible or written.local_memory or pipeline.has_rounds or _knows_its_place(schedule):
        return schedule
    step = math.lcm(2, schedule.rows)
    sized = [
        replace(schedule, joined_rows=rows) for rows in range(step, _TALLEST_JOINED - pipeline.reach.rows + 1, step)
    ]
    sizes = {each.joined_rows: sum(array.bytes for array in each.joined) for each in sized}
    fitting = [each for each in sized if sizes[each.joined_rows] <= _JOINED_BYTES]
    return fitting[-1] if fitting else sized[0] if sized and sizes[step] <= 3 * _JOINED_BYTES else schedule


def _knows_its_place(schedule: Schedule) -> bool:
    """Whether some value comes from x or y, other than by their parities, or is read once for a row."""
    nodes = schedule.pipeline.nodes
    repeating = {node for node in nodes if period_of(node, may_be_negative=True) or row_parity(node) is not None}
    return any(
        node.detail < 2 if node.op == "position" else node.detail.tensor.has("y") and not node.detail.tensor.has("x")
        for node in in_order(schedule.pipeline.results.values(), repeating)
        if node.op in ("position", "load")
    )
