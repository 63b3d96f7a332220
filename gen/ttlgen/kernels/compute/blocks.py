"""The direct scheme on a GPU: the block that a work-item computes, and the words in which it moves its rows."""

import math
import struct
from dataclasses import dataclass
from typing import NamedTuple

from ttlgen.compute import arithmetic
from ttlgen.compute.arithmetic import Number
from ttlgen.compute.graph import in_order
from ttlgen.kernels.compute.lines import Line
from ttlgen.kernels.compute.pipeline import Pipeline
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.schema import Choices
from ttlgen.spec.types import ElementType

WORD = 4
_WIDEST_ACCESS = 16
_COMFORTABLE_REGISTERS, _MOST_REGISTERS = 150, 600
_MOST_OPERATIONS = 40_000  # unrolled; compilers are slow beyond this


class Segment(NamedTuple):
    """Whole words of a row. `start` and `end` count elements from the block's first column."""

    start: int
    end: int
    word: int
    words: int
    wide: int  # words in one access
    is_halo: bool


@dataclass(frozen=True)
class Load:
    line: Line
    rows: int
    segments: list[Segment]
    body: int  # elements
    fill: int  # the border's constant, as a word
    fill_high: int | None  # and as the second word of a 64-bit element

    @property
    def lead(self) -> int:
        """Elements in front of the block's first column."""
        return -self.segments[0].start

    @property
    def margin(self) -> int:
        """How many more elements the words of an unaligned row can take in, at either end."""
        return WORD // self.line.stored.size

    @property
    def words(self) -> int:
        return sum(segment.words for segment in self.segments) + (self.line.stored.size < WORD)


class Store(NamedTuple):
    line: Line
    words: int
    wide: int


@dataclass(frozen=True)
class Blocks:
    columns: int
    rows: int
    chunks: int  # blocks that a work-item holds of a row that is being reduced
    group: int
    loads: list[Load]
    stores: list[Store]
    local_bytes: int  # for joining the values of a row's work-items

    @property
    def elements(self) -> list[ElementType]:
        lines = [*(load.line for load in self.loads), *(store.line for store in self.stores)]
        return list({line.stored.opencl: line.stored for line in lines}.values())

    @property
    def alignments(self) -> dict[Tensor, int]:
        """The multiple of elements at which each tensor's rows must start, for the faster kernel."""
        widths = [(load.line, segment.wide) for load in self.loads for segment in load.segments if not segment.is_halo]
        widths += [(store.line, store.wide) for store in self.stores]
        return {line.tensor: max(WORD * wide // line.stored.size, 1) for line, wide in widths if line.tensor}


def schedule(pipeline: Pipeline, fills: dict[Tensor, Number], choices: Choices) -> Blocks | None:
    """None if the kernel is too large to unroll into registers."""
    moved = [*pipeline.feeds, *pipeline.sinks]
    # Each work-item should write one whole access, and read no more than two.
    sizes = [*(2 * sink.stored.size for sink in pipeline.sinks), *(feed.stored.size for feed in pipeline.feeds)]
    widest = max([2, *sizes]) // 2
    narrowest = math.lcm(*(line.every * WORD // math.gcd(WORD, line.cell * line.stored.size) for line in moved))
    columns = math.lcm(narrowest, max(_WIDEST_ACCESS // widest, 1))
    rows = 1 if not pipeline.lead_in else 4 if pipeline.lead_in <= 2 else 8
    while _registers(pipeline, _blocks(pipeline, fills, columns, rows, Choices())) > _COMFORTABLE_REGISTERS:
        if columns > 4 and columns % (2 * narrowest) == 0:
            columns //= 2
        elif rows > 4:
            rows //= 2
        else:
            break
    columns = -(-(choices.columns or columns) // narrowest) * narrowest
    rows = choices.rows or rows if pipeline.lead_in else 1
    blocks = _blocks(pipeline, fills, columns, rows, choices)
    operations = sum(
        len(in_order(step.roots, step.reads))
        * (columns + step.window.left + step.window.right)
        * (rows + step.window.rows)
        for step in pipeline.passes
    )
    room = pipeline.kernel.written.local_memory or blocks.local_bytes
    is_small = _registers(pipeline, blocks) <= _MOST_REGISTERS and operations * blocks.chunks <= _MOST_OPERATIONS
    return blocks if is_small and blocks.local_bytes <= room else None


def _blocks(pipeline: Pipeline, fills: dict[Tensor, Number], columns: int, rows: int, choices: Choices) -> Blocks:
    loads = [_load(feed, columns, rows, fills.get(feed.tensor, 0) if feed.tensor else 0) for feed in pipeline.feeds]
    stores = [Store(sink, words := _words(sink, sink.elements(columns)), math.gcd(words, 4)) for sink in pipeline.sinks]
    if not pipeline.is_swept:
        return Blocks(columns, rows, 1, choices.group or 128, loads, stores, 0)
    held = sum(load.line.cell for load in loads if load.line.has_rows)
    chunks, group = choices.chunks or max(32 // columns // max(held, 1), 1), choices.group or 256
    return Blocks(columns, rows, chunks, group, loads, stores, 2 * group * 8)


def _words(line: Line, elements: int) -> int:
    return -(-elements * line.stored.size // WORD)


def _load(feed: Line, columns: int, rows: int, fill: Number) -> Load:
    size, body = feed.stored.size, feed.elements(columns)
    before, middle, after = (_words(feed, elements) for elements in (feed.before, body, feed.after))
    wide = math.gcd(middle, 4)
    segments = [
        Segment(-before * WORD // size, 0, 0, before, math.gcd(before, wide), True),
        Segment(0, body, before, middle, wide, False),
        Segment(body, body + after * WORD // size, before + middle, after, math.gcd(after, wide), True),
    ]
    low, high = struct.unpack("<II", arithmetic.stored_bytes(fill, feed.stored) * (8 // size))
    return Load(
        feed, rows + feed.window.rows, [s for s in segments if s.words], body, low, high if high != low else None
    )


def _registers(pipeline: Pipeline, blocks: Blocks) -> int:
    alive = [*pipeline.feeds, *pipeline.stages]
    spread = sum(line.rows * line.length(blocks.columns) * max(line.stored.size // WORD, 1) for line in alive)
    return spread + blocks.chunks * sum(load.rows * load.words for load in blocks.loads)
