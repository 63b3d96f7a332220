"""Turns a pass into the cheapest vector loop."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from ttlgen.language import gathers
from ttlgen.language.arithmetic import FLOAT, INT, is_float
from ttlgen.language.graph import Expr, Graph, in_order, varying_along_row
from ttlgen.language.ranges import MAX_SIZE, Ranges
from ttlgen.lower.cpu.counted_loop import CountedLoop, Nest
from ttlgen.lower.cpu.legalise import legalised
from ttlgen.lower.cpu.loops import Loop
from ttlgen.lower.cpu.memory import Shape, Unfit
from ttlgen.lower.cpu.periods import Periods
from ttlgen.lower.cpu.scans import has_float_scans
from ttlgen.lower.cpu.shifted_views import shifted_views
from ttlgen.lower.cpu.uniforms import changing_with_row
from ttlgen.lower.cpu.vector_loop import VectorLoop
from ttlgen.lower.cpu.vectors import Vectors
from ttlgen.lower.cpu.window_loop import WindowLoop
from ttlgen.plan.passes import Pass, View
from ttlgen.plan.pipeline import Pipeline
from ttlgen.plan.repeats import as_stages
from ttlgen.plan.windows import rolled

T = TypeVar("T")
_LONG_FLOAT_PASS = 1000  # operations; narrow lanes would repeat them all, to save a few at the ends


def vectorised(pipeline: Pipeline, step: Pass, looks_left: bool, lane: int | None) -> Loop:
    """`looks_left` if x can be negative. `lane` is a size to prefer. It raises Unfit if no lanes will do."""
    if step.has_varying_loops:
        return _with_loops(pipeline, step, looks_left, lane)
    graph, ranges, periods = pipeline.graph, pipeline.ranges, Periods(step.roots, looks_left, pipeline.period)
    is_sliding = any(view.is_running for view in step.outputs)
    roots = iter(legalised(graph, step.roots, ranges, periods.nodes, _widest(pipeline)))
    step = replace(step, writes=dict(zip(step.writes, roots, strict=False)))
    step = replace(step, reductions=dict(zip(step.reductions, roots, strict=False)))
    values, folds = (step.roots, []) if step.accumulators or is_sliding else rolled(graph, step.roots, ranges)
    writes = dict(zip(step.writes, values, strict=False))
    everything = [*values, *(node for fold in folds for node in (fold.carried, fold.start, fold.step))]
    periods = Periods(everything, looks_left, pipeline.period) if folds else periods
    views = [*step.inputs, *step.outputs]
    if has_float_scans(step):  # every pass must add in one order, or a sum would not equal its own maximum
        return VectorLoop(step, Vectors(graph, everything, ranges, periods, Shape(FLOAT.size, pipeline.period)))
    found = in_each_shape(
        lambda vectors: WindowLoop(step, writes, folds, vectors) if folds else VectorLoop(step, vectors),
        graph,
        everything,
        ranges,
        periods,
        views,
    )
    return min(found, key=lambda loop: (loop.shape.lane != lane, loop.cost))


def _widest(pipeline: Pipeline) -> int:
    return gathers.MAX_SIZE * pipeline.columns_per_pixel if pipeline.program.gathered else MAX_SIZE


def in_shape_of(loop: Loop, pipeline: Pipeline, step: Pass) -> Loop:
    """For a pass that shares a running view with the loop, and so needs its order of lanes."""
    assert isinstance(loop, VectorLoop)
    graph, ranges, periods = pipeline.graph, pipeline.ranges, Periods(step.roots, True, loop.shape.phases)
    roots = legalised(graph, step.roots, ranges, periods.nodes, _widest(pipeline))
    step = replace(step, writes=dict(zip(step.writes, roots, strict=True)))
    return VectorLoop(step, Vectors(graph, roots, ranges, periods, loop.shape))


def _with_loops(pipeline: Pipeline, step: Pass, looks_left: bool, lane: int | None) -> Loop:
    if step.accumulators or step.goes_in_order or any(node.op == "total" for node in in_order(step.roots)):
        raise Unfit
    graph, ranges, nest = pipeline.graph, pipeline.ranges, Nest(pipeline, step)
    roots, shifted = shifted_views(graph, nest.roots, ranges)
    fixed = set(in_order(roots)) - varying_along_row(roots) - changing_with_row(roots)
    roots = as_stages(graph, roots, ranges, fixed)
    periods = Periods(roots, looks_left, pipeline.period)
    nest.replace_roots(legalised(graph, roots, ranges, periods.nodes, _widest(pipeline)))
    roots = [*nest.roots, *(variable for loop in nest.all_loops for variable in loop.variables)]
    views = [*step.inputs, *(each.view for each in shifted), *step.outputs]
    found = in_each_shape(
        lambda vectors: CountedLoop(step, nest, shifted, vectors), graph, roots, ranges, periods, views
    )
    return min(found, key=lambda loop: (loop.shape.lane != lane, loop.cost))


def in_each_shape(
    make: Callable[[Vectors], T],
    graph: Graph,
    roots: Sequence[Expr],
    ranges: Ranges,
    periods: Periods,
    views: Sequence[View],
) -> list[T]:
    """What `make` gives for each size of lane that suits it. It raises Unfit if none does."""
    found, phases = list[T](), math.lcm(periods.period, *(view.every for view in views))
    nodes = varying_along_row(roots).intersection(in_order(roots))
    sizes = _sizes(nodes, views, phases)
    is_long = sum(is_float(node.type) for node in nodes) > _LONG_FLOAT_PASS
    for size in sorted({*sizes, max(*sizes, FLOAT.size)}, reverse=True) if is_long else sizes:
        if found and is_long:
            break
        with contextlib.suppress(Unfit):
            found.append(make(Vectors(graph, roots, ranges, periods, Shape(size, phases))))
    # Runs of interleaved channels come apart only in their own lanes, which may be narrower than any view's.
    for size in sorted({node.type.size for node in nodes if node.op == "gather"} - {*sizes, 8}, reverse=True):
        with contextlib.suppress(Unfit):
            found = found or [make(Vectors(graph, roots, ranges, periods, Shape(size, phases)))]
    if not found:
        raise Unfit
    return found


def _sizes(nodes: set[Expr], views: Sequence[View], phases: int) -> list[int]:
    """The sizes of lane that are worth trying."""
    stored = [view.element.size for view in views] or [INT.size]
    is_wide = all(node.type.size == 8 or node.is_condition for node in nodes) and min(stored) == 8
    is_even = all(view.step == 1 for view in views) and phases == 1 and not any(node.op == "gather" for node in nodes)
    widest = max(stored) if is_even else INT.size
    return [8] if is_wide else [size for size in (1, 2, 4) if min(*stored, 4) <= size <= widest]
