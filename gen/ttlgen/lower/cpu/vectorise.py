"""Turns a pass into the cheapest vector loop."""

import contextlib
import math
from dataclasses import replace

from ttlgen.lower.cpu.legalise import legalised
from ttlgen.lower.cpu.loops import Loop
from ttlgen.lower.cpu.memory import Shape, Unfit
from ttlgen.lower.cpu.periods import Periods
from ttlgen.lower.cpu.vector_loop import VectorLoop
from ttlgen.lower.cpu.vectors import Vectors, sizes_for
from ttlgen.lower.cpu.window_loop import WindowLoop
from ttlgen.plan.passes import Pass
from ttlgen.plan.pipeline import Pipeline
from ttlgen.plan.windows import rolled


def vectorised(pipeline: Pipeline, step: Pass, looks_left: bool, lane: int | None) -> Loop:
    """`looks_left` if x can be negative. `lane` is a size to prefer. It raises Unfit if no lanes will do."""
    graph, ranges, periods = pipeline.graph, pipeline.ranges, Periods(step.roots, looks_left, pipeline.period)
    roots = iter(legalised(graph, step.roots, ranges, periods.nodes))
    step = replace(step, writes=dict(zip(step.writes, roots, strict=False)))
    step = replace(step, reductions=dict(zip(step.reductions, roots, strict=False)))
    values, folds = (step.roots, []) if step.reductions else rolled(graph, step.roots, ranges)
    writes = dict(zip(step.writes, values, strict=False))
    everything = [*values, *(node for fold in folds for node in (fold.carried, fold.start, fold.step))]
    periods = Periods(everything, looks_left, pipeline.period) if folds else periods
    views, found = [*step.inputs, *step.outputs], list[VectorLoop | WindowLoop]()
    phases = math.lcm(periods.period, *(view.every for view in views))
    for size in sizes_for(everything, views, phases):
        with contextlib.suppress(Unfit):
            vectors = Vectors(graph, everything, ranges, periods, Shape(size, phases))
            found.append(WindowLoop(step, writes, folds, vectors) if folds else VectorLoop(step, vectors))
    if not found:
        raise Unfit
    return min(found, key=lambda loop: (loop.shape.lane != lane, loop.cost))
