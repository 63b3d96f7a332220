"""The direct scheme on a GPU: the block that a work-item computes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from ttlgen.language.graph import in_order
from ttlgen.language.program import Program
from ttlgen.lower.gpu import pairs, registers
from ttlgen.lower.gpu.pairs import Pairs
from ttlgen.lower.gpu.words import WIDEST_ACCESS, WORD, Load, Move
from ttlgen.operators.compute.rows import Sweep, sweeps
from ttlgen.plan.lines import Line, Pass
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.schema import Choices
from ttlgen.spec.types import ElementType

NV_CAPABILITY = 90  # has instructions for packing, and for the least and greatest of pairs
_ACCESS = WIDEST_ACCESS * WORD
_COMFORTABLE_REGISTERS, _MOST_REGISTERS = 150, 600
_MOST_OPERATIONS = 40_000  # unrolled; compilers are slow beyond this


@dataclass(frozen=True)
class Blocks:
    pipeline: Pipeline
    pairs: dict[Line, Pairs]
    columns: int
    rows: int
    chunks: int  # blocks that a work-item holds of a row that is being reduced
    group: int

    @cached_property
    def loads(self) -> list[Load]:
        fills = self.pipeline.program.fills
        return [
            Load(feed, feed.elements(self.columns), self.rows + feed.window.rows, fills.get(feed.tensor, 0))
            for feed in self.pipeline.feeds
            if feed.tensor
        ]

    @cached_property
    def stores(self) -> list[Move]:
        return [Move(sink, sink.elements(self.columns)) for sink in self.pipeline.sinks]

    @property
    def sweeps(self) -> list[Sweep]:
        return sweeps(self.pipeline)

    def paired_by(self, step: Pass) -> list[Line]:
        """The lines whose twins a pass writes."""
        return [line for line, pairs in self.pairs.items() if pairs.line in step.lines_written]

    @property
    def elements(self) -> list[ElementType]:
        return list({move.line.stored.opencl: move.line.stored for move in (*self.loads, *self.stores)}.values())

    @property
    def alignments(self) -> dict[Tensor, int]:
        return {move.line.tensor: move.alignment for move in (*self.loads, *self.stores) if move.line.tensor}

    @property
    def is_pointwise(self) -> bool:
        """If so, the kernel for aligned rows takes any width. With halos or totals, that would slow it."""
        return _is_pointwise(self.pipeline)

    @property
    def has_steps(self) -> bool:
        """Whether some input's rows have a length of their own."""
        return any(tensor.step[0] != 1 for tensor in self.alignments)

    @property
    def column_bytes(self) -> int:
        """What is read for one column of one row, roughly."""
        return max(int(sum(feed.column_bytes for feed in self.pipeline.feeds if feed.has_rows)), 1)

    @property
    def clamped(self) -> list[ElementType]:
        plain = (sink for sink in self.pipeline.sinks if sink not in self.pairs)
        return list(dict.fromkeys(sink.stored for sink in plain if registers.is_clamped(sink)))

    @property
    def made_float(self) -> list[ElementType]:
        return list(dict.fromkeys(load.line.stored for load in self.loads if load.is_made_float))

    @property
    def prefetches(self) -> bool:
        """Whether to ask for rows early. That pays where few work-items fit at once, or they wait for each other."""
        crosses_planes = any(feed.z_offset for feed in self.pipeline.feeds)
        has_rows = any(feed.has_rows for feed in self.pipeline.feeds)
        return has_rows and bool(self.pipeline.sinks) and not self.is_pointwise and not crosses_planes

    @property
    def dealt(self) -> list[Move]:
        """The stores of several accesses to a work-item, which a warp rearranges in local memory."""
        stores = [store for store in self.stores if store.body.wide == WIDEST_ACCESS and 1 < store.body.accesses <= 4]
        has_room = self.pipeline.kernel.written.local_memory is None and self.group <= 256
        return stores if has_room and not self.pipeline.is_swept else []

    @property
    def dealt_accesses(self) -> int:
        return max((store.body.accesses for store in self.dealt), default=0)

    @property
    def stores_by_warp(self) -> list[Move]:
        return [store for store in self.stores if store.is_narrow or store in self.dealt]

    @property
    def local_bytes(self) -> int:
        """For each work-item, two totals or the accesses that it deals out."""
        return self.group * (2 * 8 if self.pipeline.is_swept else self.dealt_accesses * _ACCESS)

    @property
    def registers(self) -> int:
        plain = [line for line in (*self.pipeline.feeds, *self.pipeline.stages) if line not in self.pairs]
        twins = {twin for twin, _ in self.pairs.values()}
        spread = sum(
            line.rows * line.length(self.columns) * max(line.stored.size // WORD, 1) // (2 if line in twins else 1)
            for line in plain
        )
        return spread + self.chunks * sum(load.rows * load.words for load in self.loads)

    @property
    def operations(self) -> int:
        return self.chunks * sum(
            len(in_order(step.roots, step.reads))
            * (self.columns + step.window.left + step.window.right)
            * (self.rows + step.window.rows)
            for step in self.pipeline.passes
        )

    @property
    def is_small(self) -> bool:
        room = self.pipeline.kernel.written.local_memory or self.local_bytes
        return self.registers <= _MOST_REGISTERS and self.operations <= _MOST_OPERATIONS and self.local_bytes <= room


def schedule(program: Program, choices: Choices) -> Blocks | None:
    """None if the kernel is too large to unroll into registers."""
    pipeline = registers.pipeline_of(program)
    paired = pairs.pair_up(pipeline)
    for step in filter(None, (*pipeline.passes, pipeline.row_pass)):
        step.name += "_on_gpu"
    multiple = math.lcm(2 if paired else 1, *(_filling(line, WORD) for line in (*pipeline.feeds, *pipeline.sinks)))
    usual = _usual(pipeline, paired, multiple)
    columns = -(-(choices.columns or usual.columns) // multiple) * multiple
    if pipeline.is_swept:
        chunks = choices.chunks or _chunks(pipeline, columns)
        blocks = replace(usual, columns=columns, chunks=chunks, group=choices.group or 256)
    else:
        rows = (choices.rows or usual.rows) if usual.rows > 1 else 1
        blocks = replace(usual, columns=columns, rows=rows, group=choices.group or 128)
    while not (blocks.is_small or pipeline.lead_in) and blocks.rows * blocks.chunks > 1:
        blocks = replace(blocks, rows=max(blocks.rows // 2, 1), chunks=max(blocks.chunks // 2, 1))
    return blocks if blocks.is_small else None


def _usual(pipeline: Pipeline, paired: dict[Line, Pairs], multiple: int) -> Blocks:
    """Each work-item writes whole accesses, and reads one or two. Its rows share their halos and what depends on x."""
    read = _ACCESS * (2 if pipeline.sinks else 1)
    widths = [_filling(feed, read) for feed in pipeline.feeds]
    for sink in pipeline.sinks:  # with fewer than eight columns, a map spends much of its time starting work-items
        is_light = _is_pointwise(pipeline) and sink.column_bytes in (4, 8)
        widths.append(_filling(sink, 2 * _ACCESS if is_light else _ACCESS))
    rows_share = pipeline.lead_in > 0 or (any(node.is_x for node in pipeline.nodes) and not pipeline.is_swept)
    blocks = Blocks(pipeline, paired, math.lcm(multiple, min([_ACCESS, *widths])), 4 if rows_share else 1, 1, 128)
    while blocks.registers > _COMFORTABLE_REGISTERS and blocks.columns > 4 and blocks.columns % (2 * multiple) == 0:
        blocks = replace(blocks, columns=blocks.columns // 2)
    reads_little = pipeline.lead_in > 0 and all(load.is_narrow for load in blocks.loads)
    taller = replace(blocks, rows=8)
    return taller if blocks.columns <= 4 and (pipeline.lead_in > 2 or reads_little) and taller.is_small else blocks


def _chunks(pipeline: Pipeline, columns: int) -> int:
    """A work-item holds 32 elements of a row, or 64 if they are bytes."""
    held = [feed for feed in pipeline.feeds if feed.has_rows]
    elements = 64 if all(feed.stored.size == 1 for feed in held) else 32
    return max(elements // columns // max(sum(feed.cell for feed in held), 1), 1)


def _is_pointwise(pipeline: Pipeline) -> bool:
    return not (pipeline.is_swept or any(pipeline.reach))


def _filling(line: Line, size: int) -> int:
    """The fewest columns whose elements fill a multiple of this many bytes."""
    return line.every * size // math.gcd(size, line.cell * line.stored.size)
