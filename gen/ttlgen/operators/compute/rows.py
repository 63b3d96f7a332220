"""The direct scheme on a CPU: how wide a strip of columns is, so that its rows stay in the cache."""

from dataclasses import dataclass, replace

from ttlgen.errors import Error
from ttlgen.language.arithmetic import HALF, is_float
from ttlgen.operators import scratch
from ttlgen.operators.compute import forms, short_rows
from ttlgen.operators.compute.lane_choice import lanes_for
from ttlgen.operators.compute.lanes import PLAIN
from ttlgen.operators.compute.short_rows import ShortRows
from ttlgen.plan.lines import Line, Pass
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec.schema import Choices

CACHE_LINE = 64
MAX_SCRATCH = 1 << 20  # OpenCL on a CPU keeps it in local memory
_BUDGET = 42 << 10  # about a first-level cache: cutting rows in two costs more than a little spilling
_SWEPT_BUDGET = 256 << 10  # a row that does not fit is computed twice
_WIDEST_STRIP, _NARROWEST_STRIP = 16384, 32


@dataclass(frozen=True)
class Rows:
    pipeline: Pipeline
    strip: int  # columns
    band: int  # rows of one strip, before moving on to the next
    short: ShortRows | None = None

    @property
    def buffered(self) -> list[Line]:
        return [line for line in self.pipeline.lines if not line.is_direct]

    @property
    def borrowed(self) -> list[Line]:
        return [feed for feed in self.pipeline.feeds if feed.may_be_borrowed and not self.pipeline.is_swept]

    @property
    def prefetched(self) -> list[Line]:
        """A processor cannot guess where a strip's next rows are, nor overlap a bare copy with arithmetic."""
        is_stencil = any(self.pipeline.reach) and not self.pipeline.is_swept
        return [line for line in (*self.pipeline.feeds, *self.pipeline.sinks) if is_stencil and line.has_rows]

    @property
    def sweeps(self) -> list["Sweep"]:
        return sweeps(self.pipeline)

    @property
    def half_runs(self) -> list[str]:
        """The conversions of halves that are done a run at a time."""
        pipeline = self.pipeline
        sides = {"unpack": pipeline.feeds, "pack": pipeline.sinks} if pipeline.form.converts_halves else {}
        return [operation for operation, lines in sides.items() if any(line.is_half_as_float for line in lines)]

    @property
    def output_bytes(self) -> int:
        """Of one column."""
        return int(sum(sink.column_bytes for sink in self.pipeline.sinks))

    @property
    def piece(self) -> int:
        """The turns of the loop whose outputs can be held back; 0 if the stack would grow too large."""
        turn_bytes = self.output_bytes * self.pipeline.lanes.columns
        if not 0 < turn_bytes <= 64:
            return 0
        return 512 if turn_bytes <= 2 else 256 if turn_bytes <= 4 else 128

    def pitch(self, line: Line) -> int:
        per_cache_line = CACHE_LINE // line.element.size
        return -(-line.length(self.strip) // per_cache_line) * per_cache_line

    @property
    def bytes(self) -> int:
        return sum(line.rows * self.pitch(line) * line.element.size for line in self.buffered)

    @property
    def group(self) -> int:
        """The work-items of a GPU's group. Each has its own rows, and together they must fit private memory."""
        return min(MAX_SCRATCH // max(self.bytes, 1), 32)

    def variants(self, is_opencl: bool) -> list[scratch.Variant]:
        period, halvings = self.pipeline.period, range(max(self.strip // _NARROWEST_STRIP, 1).bit_length())
        shrinking = (replace(self, strip=-(-(self.strip >> count) // period) * period) for count in halvings)
        return scratch.variants(shrinking, lambda rows: rows.bytes, is_opencl)


def widest_strip(pipeline: Pipeline) -> int:
    """No strip has more columns, on any target."""
    chosen = (pipeline.kernel.written.choices(kind).strip or 0 for kind in ("c", "cpu"))
    return max(_WIDEST_STRIP, *chosen) + pipeline.period


def schedules(pipeline: Pipeline, choices: Choices) -> list[Rows]:
    """One for every CPU; or one for x86, and a plain one for those that widen and separate as they load."""
    plain, lanes = schedule(pipeline, choices), lanes_for(pipeline, choices.word)
    has_halves = any(line.stored is HALF for line in pipeline.lines)
    has_extremes = any(node.detail != "sum" and not is_float(node.type) for node in pipeline.reductions)
    if lanes == PLAIN and not has_halves and not has_extremes:
        return [plain]
    try:
        better = schedule(Pipeline(forms.for_cpu(pipeline.program, lanes)), choices)
    except Error:  # whole turns reach further, and floats take more room
        return [plain]
    if better.half_runs and not better.piece:
        return [plain]
    return [better, plain] if lanes.word == 4 and better.buffered and not choices.word else [better]


def schedule(pipeline: Pipeline, choices: Choices) -> Rows:
    written = pipeline.kernel.written
    limit = min(written.local_memory or MAX_SCRATCH, MAX_SCRATCH)
    budget = min(limit, limit if choices.strip else _SWEPT_BUDGET if pipeline.is_swept else _BUDGET) - CACHE_LINE
    strip, band = choices.strip or _WIDEST_STRIP, choices.band or max(256, 16 * pipeline.lead_in)
    while True:
        rows = Rows(pipeline, -(-strip // pipeline.period) * pipeline.period, band)
        if rows.bytes <= budget or strip <= (512 if rows.bytes + CACHE_LINE <= limit else _NARROWEST_STRIP):
            break
        strip //= 2
    if rows.bytes and rows.bytes + CACHE_LINE > limit:
        needed = rows.bytes + CACHE_LINE
        raise Error(written.at("local_memory"), f"this kernel's rows need {needed} bytes, but may have only {limit}")
    return replace(rows, short=short_rows.schedule(pipeline))


@dataclass(frozen=True)
class Sweep:
    """One walk along a whole row, and the feeds and passes that must run on each strip before its own pass."""

    step: Pass
    first: list[Line | Pass]  # for the first time
    again: list[Line | Pass]  # unless the row is a single strip


def sweeps(pipeline: Pipeline) -> list[Sweep]:
    result: list[Sweep] = []
    done: set[Line | Pass] = set()
    for step in pipeline.passes:
        if not step.reductions and not any(line.tensor for line in step.lines_written):
            continue
        lines = set(step.lines_read)
        needed: list[Pass] = []
        for earlier in reversed(pipeline.passes[: pipeline.passes.index(step)]):
            if not lines.isdisjoint(earlier.lines_written):
                lines.update(earlier.lines_read)
                needed.insert(0, earlier)
        steps: list[Line | Pass] = [*(feed for feed in pipeline.feeds if feed in lines), *needed]
        result.append(Sweep(step, [s for s in steps if s not in done], [s for s in steps if s in done]))
        done.update([*steps, step])
    return result
