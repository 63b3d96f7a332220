"""The direct scheme on a CPU, for rows too short to fill a vector: many of them are copied into one block."""

from dataclasses import dataclass

from ttlgen.kernels.compute.lines import Line
from ttlgen.kernels.compute.pipeline import Pipeline

_STACK_BYTES = 12 << 10
_TURNED_ROWS = 32
_WIDEST_TURNED, _WIDEST_JOINED = 31, 48  # beyond these, copying costs more than short loops do


@dataclass(frozen=True)
class ShortRows:
    """A stencil's rows are joined end to end, with their halos. Rows that are reduced are turned into columns."""

    widest: int  # columns of a row
    room: int  # columns of the whole block
    left: int = 0  # columns of halo
    right: int = 0

    def length(self, line: Line) -> int:
        return line.elements(self.room)


def schedule(pipeline: Pipeline) -> ShortRows | None:
    written = pipeline.kernel.written
    if written.local_memory or pipeline.program.rank < 2 or not pipeline.feeds or _knows_its_place(pipeline):
        return None
    room = int(_STACK_BYTES / sum(line.column_elements * line.element.size for line in pipeline.lines))
    short = _turned(pipeline, room) if pipeline.is_swept else _joined(pipeline, room)
    least_width = pipeline.columns_per_pixel * (written.shape[0] if written.shape else 1)
    return short if short and short.widest >= least_width else None


def _knows_its_place(pipeline: Pipeline) -> bool:
    """Whether some value comes from x or y themselves, or is read once for a row."""
    read = (node.detail.tensor for node in pipeline.nodes if node.op == "load")
    has_position = any(node.op == "position" and node.detail < 2 for node in pipeline.nodes)
    return has_position or any(tensor.has("y") and not tensor.has("x") for tensor in read)


def _turned(pipeline: Pipeline, room: int) -> ShortRows | None:
    if any(line.cell != 1 or line.every != 1 or any(line.window) for line in pipeline.lines):
        return None
    widest = min(room // _TURNED_ROWS, _WIDEST_TURNED)
    return ShortRows(widest, widest * _TURNED_ROWS)


def _joined(pipeline: Pipeline, room: int) -> ShortRows | None:
    if not any(pipeline.reach):
        return None
    period, reach = pipeline.period, pipeline.reach
    left, right = (-(-side // period) * period for side in reach[:2])
    room = min(room, 4096) // period * period
    widest = (room // (2 * reach.rows + 4) - left - right) // period * period
    return ShortRows(min(widest, _WIDEST_JOINED), room, left, right)
