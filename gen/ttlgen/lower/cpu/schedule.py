"""How a CPU runs a pipeline: the rows and columns that it computes together, and the memory that it needs for that."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ttlgen.lower.cpu.loops import Loop
from ttlgen.lower.cpu.memory import WIDEST_VECTOR
from ttlgen.lower.cpu.row_values import RowValues
from ttlgen.lower.cpu.vector_loop import VectorLoop
from ttlgen.plan.passes import Pass, View
from ttlgen.plan.pipeline import Pipeline
from ttlgen.plan.slides import Slide
from ttlgen.sizes import CACHE_LINE, rounded_up

MAX_SCRATCH = 1 << 20  # OpenCL on a CPU keeps it in local memory
STACK, _SMALL_STACK = 12 << 10, 4 << 10  # the second is for a buffered scheme
WIDEST_STRIP, NARROWEST_STRIP = 16384, 32
_TALL_GROUP = 4  # times the rows that are computed together
_JOINED_COLUMNS = 256


class Array(NamedTuple):
    """Of scratch memory."""

    view: View
    rows: int
    length: int

    @property
    def bytes(self) -> int:
        return self.rows * self.length * self.view.element.size


class Transposed(NamedTuple):
    """Passes over short rows that have become columns, with a lane for each."""

    loops: Mapping[Pass, Loop]  # by the pass that each stands for
    arrays: Sequence[Array]
    widest: int  # of the rows that it takes
    elements: int  # of each array
    max_rows: int
    unit: int  # of the rows that it takes at once


@dataclass(frozen=True)
class Schedule:
    pipeline: Pipeline
    loops: Mapping[Pass, Loop]
    is_vector: bool
    rows: int  # that are computed together
    strip: int = WIDEST_STRIP  # columns
    band: int = 256  # rows of one strip, before moving on to the next
    scalar_edge: int = NARROWEST_STRIP  # the most columns that a scalar pass takes from a copy
    joined_rows: int = 0  # of the arrays in which short rows lie side by side
    row_values: RowValues | None = None
    transposed: Transposed | None = None
    slides: Mapping[Pass, Sequence[Slide]] = field(default_factory=dict)
    starts: Mapping[Pass, Loop] = field(default_factory=dict)  # of those

    @property
    def is_tiled(self) -> bool:
        return self.pipeline.kernel.written.scheme != "direct"

    @property
    def is_roomy(self) -> bool:
        return not self.is_tiled and not self.pipeline.kernel.written.local_memory

    @property
    def group(self) -> int:
        """The rows of one call of a pass, away from the top and the bottom. Many share the work at their ends."""
        is_stencil = not self.pipeline.buffers and any(loop.is_unrolled for loop in self.loops.values())
        return self.rows * (_TALL_GROUP if is_stencil and self.is_roomy and not self.pipeline.has_rounds else 1)

    @property
    def takes_whole_rows(self) -> bool:
        """Strips then only share a long row among workers, since no row is read twice."""
        pipeline = self.pipeline
        return self.is_vector and not (
            pipeline.has_rounds or pipeline.has_bands or pipeline.buffers or pipeline.reach.rows or self.running_views
        )

    @property
    def strided_loop(self) -> Loop | None:
        """Its only pass, if one call of that can take any number of rows."""
        pipeline, loop = self.pipeline, next(iter(self.loops.values()), None)
        keeps_rows = pipeline.buffers or pipeline.has_rounds or pipeline.has_bands or self.joined_rows or self.starts
        if len(self.loops) != 1 or keeps_rows or not isinstance(loop, VectorLoop):
            return None
        return loop if all(map(loop.is_strided, loop.views)) else None

    @property
    def unit(self) -> int:
        """Strips are multiples of this."""
        return math.lcm(self.pipeline.period, *(loop.max_columns for loop in self.loops.values()))

    def with_strip(self, strip: int) -> "Schedule":
        return replace(self, strip=rounded_up(strip, self.unit))

    def shrinking(self) -> Iterator["Schedule"]:
        """With ever narrower strips, which need no other code."""
        narrowest = self.joined_columns if self.joined_rows else NARROWEST_STRIP
        for halvings in range(max(self.strip // narrowest, 1).bit_length()):
            yield self.with_strip(self.strip >> halvings)

    # Copies of the ends of rows

    def may_be_copied(self, view: View) -> bool:
        if not view.tensor or self.is_vector:
            return bool(view.tensor)
        return not self.is_tiled and (view.halo.columns > 0 or view.step != 1 or self._may_lack_rows(view))

    def edge(self, loop: Loop) -> int:
        """The columns that a pass can take from a copy of all its rows."""
        if not self.is_vector:
            return min(self.scalar_edge, self.strip)
        has_whole_rows = self.is_roomy and any(map(self._may_lack_rows, loop.inputs))
        return loop.max_columns * max(WIDEST_VECTOR // loop.max_columns * has_whole_rows, 1)

    def _may_lack_rows(self, view: View) -> bool:
        """Whether a row can be all constant border."""
        is_constant = view.tensor is not None and view.tensor.border.mode == "constant"
        return not self.is_tiled and is_constant and view.reads_other_rows

    @property
    def edges(self) -> list[Array]:
        found: dict[View, Array] = {}
        for loop in self.loops.values():
            for view in filter(self.may_be_copied, loop.views):
                may_straddle = view.every > 1 and not self.is_vector  # a scalar span may start within a cell
                rows, length = self.group, view.elements(self.edge(loop) + view.every * may_straddle)
                if view in loop.inputs:
                    rows, length = rows + loop.inputs[view].rows, length + sum(loop.reach(view))
                old = found.get(view, Array(view, 0, 0))
                found[view] = Array(view, max(rows, old.rows), max(self._aligned(view, length), old.length))
        return list(found.values())

    # Line buffers

    @property
    def margin(self) -> int:
        """The elements of a line buffer's row beyond the strip's. Whole vectors overhang it."""
        overhangs = [0]
        for loop in self.loops.values():
            reaches = [sum(loop.reach(view)) if view in loop.inputs else 0 for view in loop.views if not view.tensor]
            overhangs += [loop.max_columns * self.is_vector + loop.step.halo.columns + reach for reach in reaches]
        return max(overhangs)

    @property
    def pitch_unit(self) -> int:
        return max(self._aligned(view, 1) for view in (*self.pipeline.buffers, *self.running_views))

    @property
    def buffers(self) -> list[Array]:
        """With reductions, the rows of a group share one strip's worth."""
        length = rounded_up(self.strip + self.margin, self.pitch_unit) if self.pipeline.buffers else 0
        has_rounds = self.pipeline.has_rounds
        return [Array(view, 1 if has_rounds else self.rows + view.history, length) for view in self.pipeline.buffers]

    @property
    def running_views(self) -> list[View]:
        return [view for step in self.starts for view in step.outputs]

    @property
    def running(self) -> list[Array]:
        return [Array(view, 1, rounded_up(self.strip + self.margin, self.pitch_unit)) for view in self.running_views]

    # Short rows, side by side

    @property
    def joined_columns(self) -> int:
        return rounded_up(_JOINED_COLUMNS, self.unit)

    @property
    def joined(self) -> list[Array]:
        arrays = []
        for view in [*self.pipeline.inputs, *self.pipeline.outputs] if self.joined_rows else []:
            columns = self.joined_columns + view.halo.columns + WIDEST_VECTOR * any(view.halo[:2])
            arrays.append(Array(view, self.joined_rows + view.halo.rows, self._aligned(view, view.elements(columns))))
        return arrays

    # All together

    @property
    def arrays(self) -> dict[str, Sequence[Array]]:
        """By the member of the scratch memory that holds them."""
        transposed = self.transposed.arrays if self.transposed else []
        groups = {"edges": self.edges, "joined": self.joined, "transposed": transposed, "buffers": self.buffers}
        return {name: arrays for name, arrays in (groups | {"running": self.running}).items() if arrays}

    @functools.cached_property
    def size(self) -> int:
        return sum(rounded_up(array.bytes, 8) for arrays in self.arrays.values() for array in arrays)

    @property
    def is_on_stack(self) -> bool:
        """Never with `local_memory`, which counts all of a kernel's buffers."""
        room = 0 if self.pipeline.kernel.written.local_memory else _SMALL_STACK if self.is_tiled else STACK
        return self.is_vector and 0 < self.size <= room

    @property
    def bytes(self) -> int:
        """Of the scratch memory that it is given."""
        return 0 if self.is_on_stack else self.size

    def _aligned(self, view: View, length: int) -> int:
        return rounded_up(length, CACHE_LINE // view.element.size if self.is_vector else 1)
