"""The direct scheme on a CPU, for rows too short to fill a vector: many of them are copied into one block."""

import math
from dataclasses import dataclass

from ttlgen.c_text import plus, times
from ttlgen.plan.lines import Line, Pass, Window
from ttlgen.plan.pipeline import Pipeline

_STACK_BYTES = 12 << 10
_TRANSPOSED_ROWS = 32  # TTLGEN_BLOCK
_FEWEST_JOINED, _LONGEST_JOINED = 4, 4096  # rows, and columns in all
_WIDEST_TRANSPOSED, _WIDEST_JOINED = 31, 48  # beyond these, copying costs more than short loops do


@dataclass(frozen=True)
class ShortRows:
    widest: int  # columns of a row
    least_height: int  # of a tensor
    room: int  # columns of the whole block

    def length(self, line: Line) -> int:
        return line.elements(self.room)


@dataclass(frozen=True)
class Joined(ShortRows):
    """A stencil's rows lie end to end with their halos. In C, they are `pitch` columns apart."""

    halo: Window  # in whole periods
    period: int

    @property
    def margins(self) -> int:
        return self.halo.left + self.halo.right

    def longest_row(self, line: Line) -> int:
        return line.elements(self.widest + self.period - 1 + self.margins)

    def before(self, line: Line) -> int:
        return line.elements(self.halo.left)

    def columns(self, step: Pass) -> str:
        """C for the columns from the start of a pass's first row to the end of its last."""
        return f"{_grouped('rows', step.window.rows - 1)} * pitch + count"

    def row_length(self, line: Line) -> str:
        return times("pitch", line.column_elements)

    def row_start(self, line: Line) -> str:
        """C for the index at which the halo of row y starts."""
        return f"{_grouped('y', self.halo.top)} * {self.row_length(line)}"

    def first_column(self, line: Line, y: int) -> str:
        """C that moves a pointer from the start of the block to column 0 of a row."""
        above = self.halo.top + y
        return plus(f" + {times('pitch', line.column_elements * above)}" if above else "", self.before(line))


def _grouped(name: str, constant: int) -> str:
    return f"({plus(name, constant)})" if constant else name


def schedule(pipeline: Pipeline) -> ShortRows | None:
    written = pipeline.kernel.written
    if written.local_memory or pipeline.program.rank < 2 or not pipeline.feeds or _knows_its_place(pipeline):
        return None
    room = int(_STACK_BYTES / sum(line.column_elements * line.element.size for line in pipeline.lines))
    short = _transposed(pipeline, room) if pipeline.is_swept else _joined(pipeline, room)
    width, height, *_ = *(written.shape or (1,)), math.inf  # the narrowest and tallest that a tensor can be
    may_be_used = short and pipeline.columns_per_pixel * width <= short.widest and height >= short.least_height
    return short if may_be_used else None


def _knows_its_place(pipeline: Pipeline) -> bool:
    """Whether some value comes from x or y themselves, or is read once for a row."""
    read = (node.detail.tensor for node in pipeline.nodes if node.op == "load")
    has_position = any(node.op == "position" and node.detail < 2 for node in pipeline.nodes)
    return has_position or any(tensor.has("y") and not tensor.has("x") for tensor in read)


def _transposed(pipeline: Pipeline, room: int) -> ShortRows | None:
    """Rows that are reduced become columns."""
    if any(line.cell != 1 or line.every != 1 or any(line.window) for line in pipeline.lines):
        return None
    widest = min(room // _TRANSPOSED_ROWS, _WIDEST_TRANSPOSED)
    return ShortRows(widest, _TRANSPOSED_ROWS, widest * _TRANSPOSED_ROWS)


def _joined(pipeline: Pipeline, room: int) -> ShortRows | None:
    if not any(pipeline.reach):
        return None
    period, reach = pipeline.period, pipeline.reach
    left, right = (-(-side // period) * period for side in reach[:2])
    room = min(room, _LONGEST_JOINED) // period * period
    widest = (room // (2 * reach.rows + _FEWEST_JOINED) - left - right) // period * period
    return Joined(min(widest, _WIDEST_JOINED), _FEWEST_JOINED, room, reach._replace(left=left, right=right), period)
