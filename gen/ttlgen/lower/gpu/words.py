"""The 32-bit words in which a work-item moves its part of a row, wherever that starts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, do, pointer
from ttlgen.lower.gpu.code import UINT, address_of, negated, unrolled, when
from ttlgen.spec.types import ElementType

WORD = 4
WIDEST_ACCESS = 4  # words
ACCESS_BYTES = WIDEST_ACCESS * WORD


class Run(NamedTuple):
    """Neighbouring words of a row, counted from the one that holds a span's first element."""

    first: int
    words: int
    wide: int = 1  # words in one access

    @property
    def accesses(self) -> int:
        return self.words // self.wide


@dataclass(frozen=True)
class Span:
    """Some elements of a row, and those of their halo."""

    element: ElementType
    elements: int
    before: int = 0
    after: int = 0

    @property
    def name(self) -> str:
        return f"{self.elements}_{self.element.opencl}"

    @property
    def is_narrow(self) -> bool:
        """Whether a row can start in the middle of a word."""
        return self.element.size < WORD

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

    @property
    def origin(self) -> int:
        """The words of the halo on the left."""
        return self.words_for(self.before)

    @property
    def words(self) -> int:
        return self.origin + self.body.words + self.words_for(self.after)

    @property
    def lead(self) -> int:
        """The elements that the words hold in front of the span's first."""
        return self.elements_in(self.origin)

    @property
    def end(self) -> int:
        """And those from that one on."""
        return self.elements_in(self.words - self.origin)

    def words_for(self, elements: int) -> int:
        return -(-elements * self.element.size // WORD)

    def elements_in(self, words: int) -> int:
        return words * WORD // self.element.size

    def runs(self, is_aligned: bool) -> tuple[Run, Run, Run]:
        """The middle, the start and the end. Unaligned narrow elements take one word more, and share both end words."""
        before, after, (_, words, wide) = self.origin, self.words_for(self.after), self.body
        if is_aligned:
            return self.body, Run(-before, before, math.gcd(before, wide)), Run(words, after, math.gcd(after, wide))
        spill, wide = int(self.is_narrow), self.per_element
        return Run(spill, words - spill, wide), Run(-before, before + spill, wide), Run(words, after + spill, wide)


@dataclass(frozen=True)
class Loader:
    """Loads a span of several rows, in aligned words. Those of a row begin `skews[r]` bytes early, until shifted."""

    span: Span
    rows: int
    words: ir.Value
    skews: ir.Value
    exists: Callable[[ir.Value], ir.Value | None] = lambda _: None  # whether a row is to be loaded

    def each_row(self, body: Callable[[ir.Value], Statements]) -> Statements:
        return unrolled("r", self.rows, lambda r: when(self.exists(r), body(r)))

    def load(
        self, start: Callable[[ir.Value], ir.Value], is_aligned: bool, ends: tuple[ir.Value | None, ir.Value | None]
    ) -> Statements:
        """Waits for no load. `start` has the address of each row's span. Where one of `ends` holds, it is left out."""
        first, word = ir.Name("from"), pointer("uint", "global", is_const=True)

        def find(r: ir.Value) -> Statements:
            if is_aligned or not self.span.is_narrow:
                return [ir.Assign(first[r], ir.Cast(word, start(r)))]
            skew = ir.Assign(self.skews[r], address_of(start(r)) % WORD)
            return [skew, ir.Assign(first[r], ir.call("ttlgen_back", start(r), self.skews[r]))]

        def read(run: Run) -> Statements:
            def access(r: ir.Value, k: ir.Value) -> Statements:
                to = self.span.origin + run.first
                if run.wide == 1:
                    return [ir.Assign(self.words[r][k + to], first[r][k + run.first])]
                vectors = ir.Cast(pointer(f"uint{run.wide}", "global", is_const=True), first[r])
                return [do(f"vstore{run.wide}", vectors[k + run.first // run.wide], k, self.words[r] + to)]

            return self.each_row(lambda r: unrolled("k", run.accesses, lambda k: access(r, k))) if run.words else []

        statements = [ir.Let(word, first, sizes=(self.rows,)), *self.each_row(find)]
        for run, is_left_out in zip(self.span.runs(is_aligned), (None, *ends), strict=True):
            statements += when(is_left_out and negated(is_left_out), read(run))
        return statements

    def shift(self, r: ir.Value, to: ir.Value) -> Statements:
        """Puts the words of a row where they would be if it were aligned."""
        own, skew = self.words[r], self.skews[r]
        count = self.span.words
        return unrolled("k", count, lambda k: [ir.Assign(to[k], ir.call("ttlgen_shifted", own[k], own[k + 1], skew))])


def vector_loader(unit: ElementType) -> Statements:
    """The loader of copy, pad and scale."""
    vectors, places, words, skews = map(ir.Name, ("vectors", "places", "words", "skews"))
    first, second, address = ir.Name("first"), ir.Name("second"), pointer(unit, "global", is_const=True)
    span = Span(unit, ACCESS_BYTES // unit.size)
    loader = Loader(span, 2, words, skews)
    aligned = loader.load(lambda r: places[r], True, (None, None))
    unaligned = loader.load(lambda r: places[r], False, (None, skews[0].equals(0)))
    unaligned += loader.each_row(lambda r: loader.shift(r, words[r])) if span.is_narrow else []
    body = [
        ir.Let(address.const, places, ir.braces(first, second), (2,)),
        ir.Let(UINT, words, ir.braces(ir.braces(0)), (2, span.words + span.is_narrow)),
        *[ir.Let(UINT, skews, sizes=(2,))] * span.is_narrow,
        ir.If((address_of(first) % ACCESS_BYTES).equals(0), aligned, unaligned),
        *loader.each_row(lambda r: [ir.Assign(vectors[r], ir.call("vload4", 0, words[r]))]),
    ]
    parameters = ir.Let(pointer("uint4"), vectors), ir.Let(address, first), ir.Let(address, second)
    return [
        ir.Comment("Reads 16 bytes at each of two places that are aligned alike, from the words that hold them."),
        ir.Function("ttlgen_load_vectors", parameters, body),
    ]
