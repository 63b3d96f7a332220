"""Rewrites passes for a GPU's 32-bit registers, where each narrower type would cost an instruction."""

from dataclasses import replace

from ttlgen.language.arithmetic import FLOAT, INT, is_float, limits
from ttlgen.language.graph import Expr, in_order
from ttlgen.plan.passes import Pass, View
from ttlgen.plan.pipeline import Pipeline


def is_widened(view: View) -> bool:
    """Whether its integers are narrower than their registers. An output's are clamped only as they are packed."""
    return not is_float(view.element) and view.element.size < INT.size


def used_as_floats(pipeline: Pipeline) -> set[View]:
    """The inputs of narrow integers whose every use converts them. Their registers hold the floats."""
    roots = [root for step in pipeline.passes for root in step.roots]
    others = (node for node in in_order(roots) if not _is_to_float(node))
    unconverted = [*roots, *(operand for node in others for operand in node.operands)]
    return set(filter(is_widened, pipeline.inputs)) - {node.detail.view for node in unconverted if node.op == "read"}


def widened(step: Pass, pipeline: Pipeline, floats: set[View]) -> Pass:
    reads = {node: node.operands[0] for node in in_order(step.roots) if _is_to_float(node)}
    converted = {
        node: pipeline.graph.node("read", FLOAT, detail=read.detail)
        for node, read in reads.items()
        if read.op == "read" and read.detail.view in floats
    }
    step = step.replaced(pipeline.graph, converted) if converted else step
    clamped = (place for place in step.writes if place.view.tensor and is_widened(place.view))
    return replace(step, writes=step.writes | {place: _unclamped(step.writes[place], pipeline) for place in clamped})


def _is_to_float(node: Expr) -> bool:
    return node.op == "cast" and node.type is FLOAT


def _unclamped(value: Expr, pipeline: Pipeline) -> Expr:
    """An `int` that clamps to the value."""
    graph, ranges = pipeline.graph, pipeline.ranges
    if value.op == "cast":
        (source,), bounds = value.operands, dict(zip(("max", "min"), limits(value.type), strict=True))
        if source.type is FLOAT and source.op == "rint":
            return graph.node("call", INT, *source.operands, detail="ttlgen_nearest")
        if source.type is FLOAT:
            return graph.node("call", INT, source, detail="ttlgen_truncated")
        if source.type is INT and not ranges.wraps(value):
            while source.op in bounds and ranges[source.operands[1]] == (bounds[source.op],) * 2:
                source = source.operands[0]
            return source
    return graph.cast(value, INT)
