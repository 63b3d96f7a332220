"""The indices and conditions of the direct scheme on a CPU, as C in the variables of its templates."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from ttlgen.c_text import plus, times
from ttlgen.operators.compute.bodies import Bodies, Body
from ttlgen.operators.compute.rows import Rows
from ttlgen.operators.compute.signature import Signature
from ttlgen.plan.lines import Line, Pass, Window
from ttlgen.plan.pipeline import Pipeline


class Prefetch(NamedTuple):
    line: Line
    y: str
    is_output: bool  # which is not fetched if it is streamed


class StripCode:
    def __init__(self, rows: Rows, signature: Signature, printed: Mapping[Pipeline, Bodies], is_opencl: bool) -> None:
        self._rows, self._pipeline, self._signature, self._is_opencl = rows, rows.pipeline, signature, is_opencl
        self._bodies = printed[rows.pipeline]
        factor = rows.pipeline.columns_per_pixel
        self._columns = f"{factor} * " * (factor > 1) + signature.size("x")
        self._fixed_columns = factor * signature.fixed["x"] if "x" in signature.fixed else None
        self.has_rings = any(line.rows > 1 for line in rows.buffered)
        narrowest = rows.variants(is_opencl)[-1].schedule
        self.may_have_strips = self._fixed_columns is None or self._fixed_columns > narrowest.strip

    @property
    def may_stream(self) -> bool:
        """Whether the size of the output changes any store or prefetch. Halves that are converted never stream."""
        has_streams = not all(sink.is_half_as_float for sink in self._pipeline.sinks)
        return self._rows.piece > 0 and (has_streams or any(each.is_output for each in self.prefetches))

    # A fixed width is tested here, as compilers warn of a constant beside && or ||.

    @property
    def is_streamed(self) -> str:
        limit = times("TTLGEN_STREAM_BYTES", Fraction(1, self._rows.output_bytes))
        is_large = f"rows * {self._columns} > {limit}"
        if self._fixed_columns is None:
            return f"{self._columns} >= TTLGEN_PIECE && {is_large}"
        return is_large if self._fixed_columns >= self._rows.piece else "0"

    @property
    def is_short(self) -> str:
        short = self._rows.short
        assert short
        is_narrow = f"{self._columns} <= {short.widest} && " if self._fixed_columns is None else ""
        return f"{is_narrow}height >= {short.least_height}"

    @property
    def looks_ahead(self) -> str:
        if self._fixed_columns is None:
            return f"stream || {self._columns} > TTLGEN_STRIP"
        return "1" if self.may_have_strips else "stream"

    def guard(self, window: Window) -> str:
        """What reaches less far than the deepest line starts later."""
        return f"if (y >= {plus('top', -window.rows)}) " if window.rows < self._pipeline.lead_in else ""

    def slot(self, line: Line, dy: int) -> str:
        """A row in a line's ring, so far below the output's."""
        ahead = dy % line.rows
        index = "0" if line.rows == 1 else f"(phase + {ahead}) % {line.rows}" if ahead else f"phase % {line.rows}"
        return f"scratch->{line.name}[{index}]"

    def needs_row(self, body: Body) -> bool:
        return body.uses_row or any(row.line.is_direct for row in body.rows)

    def is_in_pieces(self, body: Body) -> bool:
        return self._rows.piece > 0 and body.step is self._pipeline.passes[-1]

    @property
    def is_small(self) -> str:
        """Whether a strip is cut into many pieces."""
        return "1" if "pack" in self._rows.half_runs else "looks_ahead" if self._rows.prefetched else "stream"

    @property
    def is_held(self) -> str:
        """Whether a piece goes through a buffer: if it is streamed, or its last turn would overrun the row."""
        every = self._pipeline.lanes.columns
        return ("TTLGEN_HOLDS(stream)" if self._is_opencl else "stream") + f" || end * {every} > count" * (every > 1)

    def of_piece(self, per_column: Fraction) -> str:
        """The elements or bytes of a piece that lie inside the row."""
        every = self._pipeline.lanes.columns
        columns = f"ttlgen_least(end * {every}, count) - start * {every}" if every > 1 else "end - start"
        return _scaled(columns, per_column)

    def read_by_piece(self, line: Line) -> str:
        """In bytes."""
        return _scaled("end - start", line.column_bytes * self._pipeline.lanes.columns)

    @property
    def prefetches(self) -> list[Prefetch]:
        """The rows to ask for, among the arithmetic on the present one."""
        pipeline = self._pipeline
        if not pipeline.is_swept:
            return [self._prefetch_in_band(line) for line in self._rows.prefetched]
        below = f"ttlgen_least(row + 1, {self._signature.size('y')} - 1)"
        wanted = [Prefetch(feed, below, False) for feed in pipeline.feeds]
        wanted += [Prefetch(sink, "row", True) for sink in pipeline.sinks]
        return [each for each in wanted if pipeline.reductions and each.line.every == 1 and each.line.has_rows]

    def _prefetch_in_band(self, line: Line) -> Prefetch:
        is_output = line in self._pipeline.sinks
        may_leave_band = not is_output and "y" in self._pipeline.bordered_axes
        y = plus("y", line.window.bottom + 2) if may_leave_band else "ttlgen_least(y + 1, bottom - 1)"
        return Prefetch(line, y, is_output)

    def prefetches_during(self, body: Body) -> list[Prefetch]:
        """A swept row's are all made during the reduction with the most arithmetic."""
        reducing = [each for each in reversed(self._bodies.passes) if each.reductions]
        return self.prefetches if body is max(reducing, key=lambda each: each.length) else []

    def to_run(self, steps: list[Line | Pass]) -> list[Line | Pass]:
        """Of a sweep's feeds and passes."""
        return [step for step in steps if isinstance(step, Pass) or not step.is_direct]


def _scaled(difference: str, factor: Fraction) -> str:
    return difference if factor == 1 else times(f"({difference})", factor)
