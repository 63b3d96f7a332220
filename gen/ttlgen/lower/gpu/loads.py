"""How a work-item reads one input for its register tile: it loads words, fixes the edges, and unpacks each row."""

import struct

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant, do, function, pointer
from ttlgen.language import arithmetic
from ttlgen.lower.cpu.registers import integer
from ttlgen.lower.gpu import pairs
from ttlgen.lower.gpu.code import (
    IS_ALIGNED,
    KIND,
    KIND_PARAMETER,
    MAY_BE_RAGGED,
    ROLLED,
    UINT,
    X,
    Y,
    negated,
    unrolled,
    when,
)
from ttlgen.lower.gpu.tiling import RegisterTile
from ttlgen.lower.gpu.words import Loader
from ttlgen.plan.passes import Place, View
from ttlgen.spec.kernel import Parameter
from ttlgen.spec.types import ElementType

_LOADED, _ROWS, _OFFSET = map(ir.Name, ("loaded", "rows", "offset"))
_IS_RAGGED, _AT_START, _AT_END = map(_LOADED.arrow, ("is_ragged", "at_start", "at_end"))


class Input:
    def __init__(self, tile: RegisterTile, view: View) -> None:
        assert view.tensor
        self.view, self._tensor, self._tile = view, view.tensor, tile
        self._tensors = tile.tensors
        self._span, self._rows, self._twin = tile.span(view), tile.rows + view.halo.rows, tile.twins.get(view)
        exists = (lambda r: _ROWS[r]) if self._tensors.has_null_rows(self._tensor) else lambda _: None
        self._loader = Loader(self._span, self._rows, _LOADED.arrow("words"), _LOADED.arrow("skews"), exists)
        self.type = ir.Type(self._name("words_of"))
        self.words = ir.Name(tile.namer.fresh(f"{view.name}_words"))  # the caller's variable of that type

    def load(self, words: ir.Value, y: ir.Value, x: ir.Value) -> ir.Statement:
        return do(self._name("load"), words.address, *self._tensors.arguments(y), x, KIND)

    def fix_edges(self, words: ir.Value, y: ir.Value, x: ir.Value) -> ir.Statement:
        return do(self._name("fix_edges_of"), words.address, *self._tensors.arguments(y), x, KIND)

    def unpack(self, words: ir.Value, row: ir.Operand, to_row: ir.Operand) -> ir.Statement:
        views = [self.view, self._twin.view] if self._twin else [self.view]
        return do(self._name("unpack"), *(ir.Name(view.name)[to_row] for view in views), words.address, row)

    def definitions(self) -> Statements:
        span, name = self._span, self.view.name
        members = [
            ir.Let(UINT, ir.Name("words"), sizes=(self._rows, span.words + span.is_narrow)),
            *[ir.Let(UINT, ir.Name("skews"), sizes=(self._rows,))] * span.is_narrow,
            *(ir.Let(ir.BOOL, ir.Name(flag)) for flag in ("is_ragged", "at_start", "at_end")),
        ]
        parameters = ir.Let(self.type.pointer, _LOADED), *self._tensors.parameters, ir.Let(ir.INDEX, X), KIND_PARAMETER
        rows = ir.Let(self._row_type.pointer, _ROWS)
        return [
            ir.Comment(f"A tile's words of {name}, and whether a row ends inside them, or too near for whole words."),
            ir.Struct(self._name("words_of"), members),
            function(self._name("find"), [rows, *self._tensors.parameters], self._find()),
            ir.Comment("Starts to load the words that lie inside the rows, and waits for none."),
            function(self._name("load"), parameters, self._load()),
            ir.Comment("Fetches what the load left out, an element at a time."),
            function(self._name("fix_edges_of"), parameters, self._fix_edges()),
            ir.Comment("Gives each element of one row a register."),
            self._unpack(),
        ]

    def _name(self, action: str) -> str:
        return self._tensors.name(action, self.view.name)

    @property
    def _row_type(self) -> ir.Type:
        return pointer(self.view.element, "global", is_const=True)

    @property
    def _length(self) -> ir.Value:
        return self._tensor.pixel * self._tensors.size("x", self._tensor)

    @property
    def _row_step(self) -> int:
        """How many of the tensor's rows lie between two of the tile's; 0 if they are not evenly spaced."""
        step = self._tensor.step[1]
        return step.numerator if self.view.has_rows and step.denominator == 1 else 0

    @property
    def _stride(self) -> ir.Value:
        return self._row_step * self._tensors.stride(self._tensor, "y")

    def _find(self) -> Statements:
        tensors, top = self._tensors, self.view.halo.top

        def find(r: ir.Value) -> Statements:
            return [ir.Assign(_ROWS[r], tensors.row(self.view, self._tile.row_inside(Y + r - top)))]

        def follow(r: ir.Value) -> Statements:
            may_be_null = tensors.has_null_rows(self._tensor) and "z" in tensors.bordered
            row = _ROWS[r] + self._stride
            return [ir.Assign(_ROWS[r + 1], ir.Select(_ROWS[0], row, ir.value(0)) if may_be_null else row)]

        if self._rows == 1 or not self._row_step:
            return unrolled("r", self._rows, find)
        above = top - self.view.y_offset // self._row_step
        is_inside = ir.all_of(above <= Y, self._row_step * (Y + self._rows - above) <= tensors.size("y", self._tensor))
        inner = [ir.Assign(_ROWS[0], tensors.row(self.view, Y - top)), *unrolled("r", self._rows - 1, follow)]
        return [ir.If(is_inside, inner, unrolled("r", self._rows, find))]

    def _start(self) -> Statements:
        return [
            constant(_OFFSET, Place(self.view).element(X)),
            ir.Let(self._row_type, _ROWS, sizes=(self._rows,)),
            do(self._name("find"), _ROWS, *self._tensors.arguments(Y)),
        ]

    def _load(self) -> Statements:
        span, loader, never = self._span, self._loader, ir.Name("false")
        spill = ir.Select(IS_ALIGNED, ir.value(0), ir.value(span.per_word)) if span.is_narrow else 0
        at_end = _OFFSET + spill + span.end > self._length
        if not span.after:
            at_end = ir.all_of(negated(IS_ALIGNED), at_end) if span.is_narrow else never

        def clear(r: ir.Value) -> Statements:
            words = unrolled("k", span.words + span.is_narrow, lambda k: [ir.Assign(loader.words[r][k], self._fill(k))])
            return [*words, *[ir.Assign(loader.skews[r], 0)] * span.is_narrow]

        loads = (
            loader.load(lambda r: _ROWS[r] + _OFFSET, is_aligned, (_AT_START, _AT_END)) for is_aligned in (True, False)
        )
        return [
            *self._start(),
            *unrolled("r", self._rows, clear),
            ir.Assign(_IS_RAGGED, ir.all_of(MAY_BE_RAGGED, _OFFSET + span.elements > self._length)),
            ir.Assign(_AT_START, spill + span.lead > _OFFSET if span.before or span.is_narrow else never),
            ir.Assign(_AT_END, at_end),
            ir.If(_IS_RAGGED, [ir.Jump("return")]),
            ir.If(IS_ALIGNED, *loads),
            *self._prefetch(),
        ]

    def _fill(self, k: ir.Value) -> ir.Value:
        """Word `k` of a row that is all border."""
        stored, fill = self.view.element, self._tile.pipeline.program.fills[self._tensor]
        if isinstance(fill, Parameter):
            return _word_of(self._tensors.fill(self._tensor), stored, k)
        low, high = struct.unpack("<II", arithmetic.stored_bytes(fill, stored) * (8 // stored.size))
        even, odd = ir.Literal(low, arithmetic.UINT), ir.Literal(high, arithmetic.UINT)
        return even if low == high else ir.Select(k % 2, odd, even)

    def _prefetch(self) -> Statements:
        if not (self._tile.prefetches and self._row_step) or self._tile.pipeline.has_rounds:
            return []
        ahead, top = ir.Name("ahead"), self.view.halo.top

        def prefetch(r: ir.Value) -> Statements:
            address = _ROWS[r + top] + _OFFSET + ahead * self._stride
            return when(self._loader.exists(r + top), [do("ttlgen_prefetch", address)])

        rows = unrolled("r", self._tile.rows, prefetch)
        return [constant(ahead, self._tile.rows_ahead(Y)), ir.If(ahead, rows)]

    def _put(self, r: ir.Value, index: ir.Value, element: ir.Value) -> ir.Statement:
        return do(f"ttlgen_put_{self.view.element.opencl}", self._loader.words[r], index, element)

    def _fetch(self, count: int, index: int, start: ir.Value) -> Statements:
        """Some elements of every row, which may lie outside it."""
        tensors, tensor, at = self._tensors, self._tensor, ir.Name("at")
        needs_border = self._span.before or self._span.after or tensor.step[0] != 1

        def fetch(k: ir.Value) -> Statements:
            if needs_border:
                column = tensors.column(tensor, start + k)
            else:  # what lies outside is not used
                column = ir.call("ttlgen_min", start + k, self._length - 1) if count > 1 else start + k
            is_inside = at >= 0 if needs_border and tensor.border.mode == "constant" else None
            rows = unrolled("r", self._rows, lambda r: [self._put(r, k + index, self._at(r, at, is_inside))])
            return [constant(at, column), *rows]

        return unrolled("k", count, fetch)

    def _at(self, r: ir.Value, column: ir.Value, is_inside: ir.Value | None) -> ir.Value:
        element, tests = _ROWS[r][column], [test for test in (self._loader.exists(r), is_inside) if test]
        return ir.Select(ir.all_of(*tests), element, self._tensors.fill(self._tensor)) if tests else element

    def _fix_edges(self) -> Statements:
        span, loader = self._span, self._loader
        is_whole = negated(ir.any_of(_IS_RAGGED, _AT_START, _AT_END))
        may_be_empty = self._tile.pipeline.row_outputs.writes and ir.constant_of(self._tensors.columns) is None

        def end_word(r: ir.Value, first: int) -> Statements:
            return unrolled(
                "k", span.per_word, lambda k: [self._put(r, k + span.lead + first, _ROWS[r][_OFFSET + k + first])]
            )

        def end_words(r: ir.Value) -> Statements:
            return [
                *loader.shift(r, loader.words[r]),
                ir.Assign(loader.skews[r], 0),
                ir.If(_AT_START, end_word(r, 0)),
                ir.If(_AT_END, end_word(r, span.elements - span.per_word)),
            ]

        return [
            ir.If(
                ir.any_of(is_whole, self._tensors.columns.equals(0)) if may_be_empty else is_whole, [ir.Jump("return")]
            ),
            *self._start(),
            ir.If(_IS_RAGGED, [*self._ragged(), ir.Jump("return")]),
            *when(negated(IS_ALIGNED), loader.each_row(end_words) if span.is_narrow else []),
            *when(_AT_START, self._fetch(span.before, span.lead - span.before, _OFFSET - span.before)),
            *when(_AT_END, self._fetch(span.after, span.lead + span.elements, _OFFSET + span.elements)),
        ]

    def _ragged(self) -> Statements:
        span, words = self._span, self._loader.words
        inside, count, n, start = map(ir.Name, ("inside", "count", "n", "start"))
        needed = ir.call("min", self.view.cell * inside + span.lead + span.after, span.lead + span.end)
        last, by = span.words - 1, span.per_element

        def push(r: ir.Value) -> Statements:
            return unrolled("k", span.words - by, lambda k: [ir.Assign(words[r][last - k], words[r][last - by - k])])

        word = constant(start, span.per_word * (count - 1 - n) - span.lead, ir.INT)
        fetch = self._fetch(span.per_word, 0, _OFFSET + start)
        pushes = unrolled("r", self._rows, push) if span.words > by else []
        return [
            ir.Comment("The words come last first, and each pushes the others along."),
            constant(inside, self._tile.columns_inside(X), ir.INT),
            constant(count, (needed + span.per_word - 1) // span.per_word, ir.INT),
            ir.For(ir.INT, n, 0, count, [word, *pushes, *fetch], hint=ROLLED),
        ]

    def _unpack(self) -> ir.Function:
        view, span, twin = self.view, self._span, self._twin
        values, paired, words, r = map(ir.Name, ("values", "pairs", "words", "r"))
        first, length = span.lead - span.before, view.length(self._tile.columns)
        body: Statements = [constant(words, self._loader.words[r], pointer("uint", is_const=True))]
        if span.is_narrow:
            body = [ir.Let(UINT, words, sizes=(span.words,)), *self._loader.shift(r, words)]
        body += unrolled("k", length, lambda k: [ir.Assign(values[k], self._element(words, k + first))])
        parameters = [ir.Let(pointer(self._tile.type_of(view)), values)]
        if twin:
            parameters.append(ir.Let(UINT.pointer, paired))
            count = length - view.cell
            body += unrolled("k", count, lambda k: [ir.Assign(paired[k], pairs.loaded(view, twin, words, k + first))])
        parameters += ir.Let(self.type.const.pointer, _LOADED), ir.Let(ir.INT, r)
        return function(self._name("unpack"), parameters, body)

    def _element(self, words: ir.Value, k: ir.Value) -> ir.Value:
        if self._tile.is_made_float(self.view):
            return ir.call(f"ttlgen_float_of_{self.view.element.name}", words, k, 0)
        return ir.call(f"ttlgen_get_{self.view.element.opencl}", words, k)


def _word_of(value: ir.Value, element: ElementType, k: ir.Value) -> ir.Value:
    """Word `k` of a row that repeats this value."""
    bits = ir.call(f"as_{integer(element.size, is_signed=False).opencl}", value)
    if element.size == 8:
        return ir.Cast(UINT, ir.Binary(">>", bits, 32 * (k % 2)))
    ones = ir.Literal(0xFFFFFFFF // ((1 << 8 * element.size) - 1), arithmetic.UINT)
    return bits if element.size == 4 else ir.Binary("*", ones, bits)
