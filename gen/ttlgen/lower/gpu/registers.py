"""Rewrites passes for a GPU's 32-bit registers, where each narrower type would cost an instruction."""

from ttlgen.language.arithmetic import FLOAT, INT, is_float, limits
from ttlgen.language.graph import Expr, in_order
from ttlgen.language.ranges import Ranges
from ttlgen.lower.gpu.passes import Array, Pass, Passes


def widen(passes: Passes) -> None:
    for array in passes.arrays:
        array.element = INT if _is_narrow_integer(array) else array.element
    for step in passes.all:
        step.writes = [
            (to, _unclamped(value, step, passes.ranges) if to.array.tensor and is_clamped(to.array) else value)
            for to, value in step.writes
        ]
    for array in passes.inputs:
        if is_clamped(array):
            _convert_on_arrival(array, passes.all)


def is_clamped(array: Array) -> bool:
    """Whether an output's values are clamped to its type only as they are packed, which a GPU does in one step."""
    return not is_float(array.stored) and array.stored.size < INT.size


def _is_narrow_integer(array: Array) -> bool:
    return not is_float(array.element) and array.element.size < INT.size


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


def _convert_on_arrival(array: Array, passes: list[Pass]) -> None:
    """If an input is only ever used as floats, its array holds those."""
    casts: list[tuple[Pass, Expr]] = []
    for step in passes:
        loads = {node for node, element in step.reads.items() if element.array is array}
        inner = (node for node in in_order(step.roots, step.reads) if node not in step.reads)
        users = [node for node in inner if not loads.isdisjoint(node.operands)]
        if not loads.isdisjoint(step.roots) or any(user.op != "cast" or user.type is not FLOAT for user in users):
            return
        casts += [(step, user) for user in users]
    array.element = FLOAT
    for step, cast in casts:
        step.reads[cast] = step.reads[cast.operands[0]]
