"""Whether a CPU gains by moving a kernel's integers as words, and which words."""

import math

from ttlgen.language.arithmetic import is_float, is_packed
from ttlgen.operators.compute.lanes import PLAIN, Lanes
from ttlgen.plan.lines import Line
from ttlgen.plan.pipeline import Pipeline

_MOST_OPERATIONS = 1000  # each is repeated for every column of a turn
_WIDEST_TURN = 64  # bytes of output
_WIDEST_STRIDE = 3  # words of one tensor in a turn; more take too many shuffles


def lanes_for(pipeline: Pipeline, word: int | None) -> Lanes:
    """Those for this size of word, or by default the best; plain if the kernel cannot have them."""
    lines = [*pipeline.feeds, *pipeline.sinks]
    size = 1 << word.bit_length() - 1 if word else _best_word(pipeline, lines)
    narrow = [line for line in lines if not is_float(line.stored) and line.stored.size < size]
    if not narrow or pipeline.is_swept or len(pipeline.nodes) > _MOST_OPERATIONS:
        return PLAIN
    # A turn takes whole words of the interleaved tensors, or if there are none, of all the narrow ones.
    in_words = [line for line in narrow if line.cell > 1] or narrow
    columns = (size // math.gcd(size, line.cell_bytes) * line.every for line in in_words)
    lanes = Lanes(size, math.lcm(pipeline.period, *columns))
    fits = lanes.columns * sum(sink.column_bytes for sink in pipeline.sinks) <= _WIDEST_TURN
    return lanes if fits and (word or _vectorises(pipeline, lanes, lines)) else PLAIN


def _best_word(pipeline: Pipeline, lines: list[Line]) -> int:
    """As wide as an interleaved pixel, or else as most of the arithmetic."""
    arithmetic = [node for node in pipeline.nodes if node.op in ("+", "-", "*", "min", "max")]
    sizes = [pipeline.ranges.narrowest(node).size for node in arithmetic]
    if cells := {line.cell_bytes for line in lines if line.cell > 1 and line.stored.size < 4}:
        if max(cells) == 2:
            return 2
        return 4 if arithmetic or cells == {4} else 1
    is_stencil_of_bytes = any(feed.stored.size == 1 and any(feed.window) for feed in pipeline.feeds)
    if is_stencil_of_bytes:
        has_short_stages = all(stage.element.size <= 2 for stage in pipeline.stages)
        return 2 if has_short_stages and sizes.count(2) > sizes.count(1) else 1
    is_wide = 2 * sizes.count(4) > len(sizes) or any(node.op == "lookup" for node in pipeline.nodes)
    return 4 if is_wide and all(line.stored.size == 1 for line in lines) else 1


def _vectorises(pipeline: Pipeline, lanes: Lanes, lines: list[Line]) -> bool:
    stride = max(lanes.columns * line.column_bytes // max(lanes.word, line.stored.size) for line in lines)
    uses_x = any(operand.is_x for node in pipeline.nodes if not lanes.decides(node) for operand in node.operands)
    return stride <= _WIDEST_STRIDE and not uses_x and not any(is_packed(node.type) for node in pipeline.nodes)
