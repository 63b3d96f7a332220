"""Whether a CPU gains by moving a kernel's integers as words, and which words."""

import math

from ttlgen.compute.arithmetic import is_float, is_packed
from ttlgen.kernels.compute.lanes import PLAIN, Lanes
from ttlgen.kernels.compute.lines import Line
from ttlgen.kernels.compute.pipeline import Pipeline

_MOST_OPERATIONS = 1000  # each is repeated for every column of a turn
_WIDEST_TURN = 64  # bytes of output


def lanes_for(pipeline: Pipeline, word: int | None) -> Lanes:
    """Those for this size of word, or by default the best; plain if the kernel cannot have them."""
    lines, word = [*pipeline.feeds, *pipeline.sinks], word and 1 << word.bit_length() - 1
    narrow = [line for line in lines if not is_float(line.stored) and line.stored.size < (word or 4)]
    if not narrow or pipeline.is_swept or len(pipeline.nodes) > _MOST_OPERATIONS:
        return PLAIN
    interleaved = [line for line in narrow if line.cell > 1]
    size = word or (4 if any(_bytes(line) > 2 for line in interleaved) else 2)
    filling = [size // math.gcd(size, _bytes(line)) * line.every for line in interleaved or narrow]
    lanes = Lanes(size, math.lcm(pipeline.period, *filling))
    if lanes.columns * sum(map(_bytes, pipeline.sinks)) > _WIDEST_TURN:
        return PLAIN
    return lanes if word or _gains(pipeline, lanes, bool(interleaved)) else PLAIN


def _bytes(line: Line) -> int:
    return line.cell * line.stored.size


def _gains(pipeline: Pipeline, lanes: Lanes, is_interleaved: bool) -> bool:
    """They spare the shuffles that widen and separate bytes, but add some for each tensor that is wide already."""
    ranges = pipeline.ranges
    sums = [node for node in pipeline.nodes if node.op in ("+", "-", "*") and not is_float(node.type)]
    lines = [*pipeline.feeds, *pipeline.sinks]
    stride = max(lanes.columns * _bytes(line) // line.every // max(lanes.word, line.stored.size) for line in lines)
    is_simple = not any(node.op == "lookup" or is_packed(node.type) for node in pipeline.nodes)
    operands = (operand for node in pipeline.nodes if not lanes.decides(node) for operand in node.operands)
    uses_x = any(operand.is_x for operand in operands)
    if stride > 3 or uses_x or not is_simple:
        return False
    if is_interleaved:
        return bool(sums) or lanes.word == 2
    has_bytes = any(feed.stored.size == 1 and any(feed.window) for feed in pipeline.feeds)
    is_short = all(stage.element.size <= 2 for stage in pipeline.stages)
    extremes = [node for node in pipeline.nodes if node.op in ("min", "max")]
    sizes = [ranges.narrowest(node).size for node in (*sums, *extremes)]
    return has_bytes and is_short and sizes.count(2) > sizes.count(1)
