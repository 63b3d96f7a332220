"""A buffered scheme on a GPU: a work-item takes a block of a row, which it moves to and from registers in words."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ttlgen.language.graph import in_order
from ttlgen.lower.tiles import WIDEST_WORD, Tiles
from ttlgen.operators.compute.bodies import Body, Row
from ttlgen.plan.lines import Pass
from ttlgen.spec.types import ElementType


class Word(NamedTuple):
    """Elements that move in one access."""

    start: int
    elements: int
    guard: str  # C for the `if` that keeps the access inside the row, from a block's first turn and the row's end


class Span(NamedTuple):
    """What a block needs of one row."""

    row: Row
    words: list[Word]

    @property
    def lead(self) -> int:
        return -self.words[0].start

    @property
    def length(self) -> int:
        return self.lead + self.words[-1].start + self.words[-1].elements


@dataclass(frozen=True)
class Block:
    body: Body
    turns: int  # of the pass's loop, in one block
    first: int  # the first turn along a row
    across: int  # blocks in a row of a whole tile
    spans: list[Span]
    is_guarded: bool  # whether a turn outside the row could do harm, with what happens to be in its registers

    @property
    def origin(self) -> int:
        """The first turn of a row's first block."""
        return self.first // self.turns * self.turns


def blocks(tiles: Tiles, bodies: list[Body]) -> list[Block]:
    return [_block(tiles, body) for body in bodies]


def accesses(of: list[Block]) -> list[tuple[ElementType, int]]:
    """Each element type, with each number of them that moves at once."""
    found = ((span.row.line.element, word.elements) for block in of for span in block.spans for word in span.words)
    return list({(element.opencl, count): (element, count) for element, count in found}.values())


def _block(tiles: Tiles, body: Body) -> Block:
    step = body.step
    turns = max(4, WIDEST_WORD // max(row.line.element.size for row in body.rows))
    first, end = -step.window.left // step.every, -(-(tiles.size[0] + step.window.right) // step.every)
    spans = [Span(row, _words(tiles, step, row, turns, first)) for row in body.rows]
    is_guarded = any(node.op in ("lookup", "/", "%") for node in in_order(step.roots, step.reads))
    return Block(body, turns, first, -(-end // turns) - first // turns, spans, is_guarded)


def _words(tiles: Tiles, step: Pass, row: Row, turns: int, first: int) -> list[Word]:
    line, size = row.line, row.line.element.size
    used = [element for element, _ in step.writes] if row.is_written else step.reads.values()
    offsets = [e.dx * line.cell + e.part for e in used if (e.line, e.dy) == (line, row.dy)]
    scale, low, high = line.cell * step.every // line.every, min(offsets), max(offsets)
    is_aligned = tiles.alignment == WIDEST_WORD and line.every == 1
    widest = math.gcd(scale * turns, WIDEST_WORD // size) if is_aligned else 1
    narrowest = min(max(4 // size, 1), widest)
    at, stop = low // narrowest * narrowest, -(-(scale * (turns - 1) + high + 1) // narrowest) * narrowest
    words = []
    while at < stop:
        count = max(n for n in (1, 2, 4, 8, 16) if n <= min(widest, stop - at) and at % n == 0)
        # It must hold an element from scale * first + low to scale * (end - 1) + high.
        since, until = first - (at + count - 1 - low) // scale, (high - at) // scale
        tests = [f"start >= {since}"] * (since > first // turns * turns) + [f"start < end - {-until}"] * (until < 0)
        words.append(Word(at, count, f"if ({' && '.join(tests)}) " if tests else ""))
        at += count
    return words
