"""The pipeline that a GPU runs in its 32-bit registers, where each narrower type would cost an instruction."""

from ttlgen.language.arithmetic import FLOAT, INT, is_float, limits
from ttlgen.language.graph import Expr, in_order
from ttlgen.language.program import Program
from ttlgen.language.ranges import Ranges
from ttlgen.operators.compute import forms
from ttlgen.plan.lines import Line, Pass
from ttlgen.plan.pipeline import Pipeline


def pipeline_of(program: Program) -> Pipeline:
    pipeline = Pipeline(forms.general(program))
    pipeline.ranges = Ranges(INT.size)
    for line in pipeline.lines:
        line.element, line.is_direct = INT if _is_narrow_integer(line) else line.element, False
    for step in pipeline.passes:
        step.writes = [
            (to, _unclamped(value, step, pipeline.ranges) if to.line.tensor and is_clamped(to.line) else value)
            for to, value in step.writes
        ]
    for feed in pipeline.feeds:
        if feed.element is INT and is_clamped(feed):
            _convert_on_arrival(feed, pipeline.passes)
    return pipeline


def is_clamped(line: Line) -> bool:
    """Whether an output's values are clamped to its type only as they are packed, which a GPU does in one step."""
    return not is_float(line.stored) and line.stored.size < INT.size


def _is_narrow_integer(line: Line) -> bool:
    return not is_float(line.element) and line.element.size < INT.size


def _unclamped(value: Expr, step: Pass, ranges: Ranges) -> Expr:
    """An `int` that clamps to the value."""

    def is_made_by(node: Expr, *ops: str) -> bool:
        return node.op in ops and node not in step.reads

    if is_made_by(value, "cast"):
        (source,), bounds = value.operands, dict(zip(("max", "min"), limits(value.type), strict=True))
        if source.type is FLOAT and is_made_by(source, "rint"):
            return Expr("call", INT, source.operands, "ttlgen_nearest")
        if source.type is FLOAT:
            return Expr("call", INT, (source,), "ttlgen_truncated")
        if source.type is INT and not ranges.wraps(value):
            while is_made_by(source, *bounds) and ranges[source.operands[1]] == (bounds[source.op],) * 2:
                source = source.operands[0]
            return source
    return Expr("cast", INT, (value,))


def _convert_on_arrival(feed: Line, passes: list[Pass]) -> None:
    """If an input is only ever used as floats, its line holds those."""
    casts: list[tuple[Pass, Expr]] = []
    for step in passes:
        loads = {node for node, element in step.reads.items() if element.line is feed}
        inner = (node for node in in_order(step.roots, step.reads) if node not in step.reads)
        users = [node for node in inner if not loads.isdisjoint(node.operands)]
        if not loads.isdisjoint(step.roots) or any(user.op != "cast" or user.type is not FLOAT for user in users):
            return
        casts += [(step, user) for user in users]
    feed.element = FLOAT
    for step, cast in casts:
        step.reads[cast] = step.reads[cast.operands[0]]
