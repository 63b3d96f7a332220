"""The 32-bit words in which a GPU's work-item moves the rows of its block."""

import math
import struct
from dataclasses import dataclass
from typing import NamedTuple

from ttlgen.language import arithmetic
from ttlgen.language.arithmetic import Number
from ttlgen.plan.lines import Line

WORD = 4
WIDEST_ACCESS = 4  # words


class Run(NamedTuple):
    """Neighbouring words of a row, counted from the one that holds the block's first column."""

    first: int
    words: int
    wide: int = 1  # words in one access

    @property
    def accesses(self) -> int:
        return self.words // self.wide


class Runs(NamedTuple):
    """A row's loads. A block near an end of the row leaves out the run on that side."""

    before: Run
    inside: Run
    after: Run


@dataclass(frozen=True)
class Move:
    line: Line
    elements: int  # of one row, without its halo

    @property
    def is_narrow(self) -> bool:
        """Whether a row can start in the middle of a word."""
        return self.line.stored.size < WORD

    @property
    def body(self) -> Run:
        words = self.words_for(self.elements)
        return Run(0, words, math.gcd(words, WIDEST_ACCESS))

    @property
    def alignment(self) -> int:
        """The multiple of elements at which rows must start for the widest accesses."""
        return max(self.elements_in(self.body.wide), 1)

    @property
    def per_word(self) -> int:
        """Elements, or 1 if they are wider than a word."""
        return max(self.elements_in(1), 1)

    @property
    def per_element(self) -> int:
        """Words, or 1 if elements are narrower."""
        return self.words_for(1)

    def words_for(self, elements: int) -> int:
        return -(-elements * self.line.stored.size // WORD)

    def elements_in(self, words: int) -> int:
        return words * WORD // self.line.stored.size


@dataclass(frozen=True)
class Load(Move):
    rows: int
    fill: Number  # the border's constant

    @property
    def aligned(self) -> Runs:
        before, after = self.words_for(self.line.before), self.words_for(self.line.after)
        _, words, wide = self.body
        return Runs(Run(-before, before, math.gcd(before, wide)), self.body, Run(words, after, math.gcd(after, wide)))

    @property
    def unaligned(self) -> Runs:
        """Narrow elements take one word more, and the words at both ends of the block may reach outside the row."""
        (before, inside, after), spill = self.aligned, int(self.is_narrow)
        return Runs(
            Run(before.first, before.words + spill),
            Run(spill, inside.words - spill),
            Run(after.first, after.words + spill),
        )

    @property
    def origin(self) -> int:
        """Which of a row's words holds the block's first column."""
        return self.aligned.before.words

    @property
    def words(self) -> int:
        return sum(run.words for run in self.aligned)

    @property
    def lead(self) -> int:
        """The elements of a row's words in front of the block's first column."""
        return self.elements_in(self.origin)

    @property
    def end(self) -> int:
        """And those from that column on."""
        return self.elements_in(self.words - self.origin)

    @property
    def row_step(self) -> int:
        """How many of the tensor's rows lie between two of these; 0 if they are not evenly spaced."""
        tensor = self.line.tensor
        return tensor.step[1].numerator if tensor and tensor.has("y") and tensor.step[1].denominator == 1 else 0

    @property
    def is_made_float(self) -> bool:
        return self.is_narrow and self.line.stored.kind == "unsigned" and self.line.element is arithmetic.FLOAT

    @property
    def border_word(self) -> str:
        """C for word `k` of a row that is all border."""
        stored = self.line.stored
        low, high = struct.unpack("<II", arithmetic.stored_bytes(self.fill, stored) * (8 // stored.size))
        return f"{low}u" if low == high else f"k % 2 ? {high}u : {low}u"
