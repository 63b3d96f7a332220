"""Rewrites a program so that a CPU moves narrow integers a word at a time, and takes the words apart with shifts.

Compilers widen and narrow vectors, and separate channels, with many shuffles. They need none where every value is
already as wide as a word, and each turn of the loop computes the few columns that a word holds.
"""

from typing import NamedTuple

from ttlgen.language.arithmetic import INT, is_float, limits, promoted
from ttlgen.language.graph import Access, Expr, Graph, in_order, labelled, varying_along_row
from ttlgen.language.program import Results
from ttlgen.language.ranges import Ranges
from ttlgen.language.simplify import simplified
from ttlgen.plan.lines import row_name
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.types import SCALARS, ElementType


class Lanes(NamedTuple):
    word: int = 1  # bytes; 1 leaves a program as it is
    columns: int = 1  # for each turn of a loop

    def pixels(self, tensor: Tensor) -> int:
        """Of a tensor, for each turn."""
        return int(self.columns * tensor.step[0])

    def per_word(self, tensor: Tensor, pixel: int) -> int:
        """How many of a tensor's elements move together."""
        count = max(self.word // tensor.element.size, 1)
        is_whole = tensor.has("x") and self.pixels(tensor) * pixel % count == 0
        return count if is_whole and not is_float(tensor.element) else 1

    def decides(self, node: Expr) -> bool:
        """Whether a value is like `x & 1`, and so the same in every turn."""
        if node.op != "&" or not node.operands[0].is_x:
            return False
        mask = node.operands[1]
        power_of_two = self.columns & -self.columns  # the greatest that divides the x of every turn
        return mask.is_constant and 0 <= mask.detail < power_of_two


PLAIN = Lanes()


def in_lanes(graph: Graph, results: Results, lanes: Lanes, columns_per_pixel: int, ranges: Ranges) -> Results:
    """An access then counts input pixels from the turn's first, and a result's channel counts on through the turn."""
    rewriter = _Rewriter(graph, lanes, columns_per_pixel, ranges)
    copies = rewriter.copies(list(results.values()))
    spread: Results = {}
    for (tensor, channel), value in results.items():
        channels = (tensor.channels or 1) // columns_per_pixel
        spread |= {(tensor, column * channels + channel): copy for column, copy in enumerate(copies[value])}
    stored = rewriter.stored(spread)
    return dict(zip(stored, simplified(graph, list(stored.values()), ranges), strict=True))


class _Rewriter:
    def __init__(self, graph: Graph, lanes: Lanes, columns_per_pixel: int, ranges: Ranges) -> None:
        self._graph, self._lanes, self._columns_per_pixel, self._ranges = graph, lanes, columns_per_pixel, ranges
        self._word = SCALARS["ushort" if lanes.word == 2 else "uint"]
        self._copies: dict[Expr, list[Expr]] = {}

    def copies(self, roots: list[Expr]) -> dict[Expr, list[Expr]]:
        """Each value at each column of a turn. Integers are promoted, so that none is narrower than a word."""
        varying, columns = varying_along_row(roots), range(self._lanes.columns)
        for node in in_order(roots):
            self._copies[node] = [self._copy(node, column) for column in columns]
            for column, copy in enumerate(self._copies[node]):
                is_numbered = node.name and node in varying and len(columns) > 1
                labelled(copy, f"{node.name}_{column}" if is_numbered else node.name, () if column else node.comment)
        return self._copies

    def stored(self, values: Results) -> Results:
        """The words or elements that hold the values."""
        result: Results = {}
        for (tensor, channel), value in values.items():
            count = self._lanes.per_word(tensor, tensor.pixel // self._columns_per_pixel)
            spacing = (tensor.channels or 1) if tensor.planar else 1
            if count == 1:
                result[tensor, channel] = self._graph.cast(value, tensor.element)
            elif channel // spacing % count == 0:
                parts = [values[tensor, channel + place * spacing] for place in range(count)]
                result[tensor, channel] = self._joined(parts, tensor.element)
        return result

    def _copy(self, node: Expr, column: int) -> Expr:
        graph, element = self._graph, _widened(node.type)
        operands = [self._copies[operand][column] for operand in node.operands]
        match node.op:
            case "load" if node.detail.tensor.has("x"):
                return self._loaded(node.detail, column)
            case "tap":
                turns, source = divmod(column + node.detail[0], self._lanes.columns)
                offset = turns * self._lanes.columns, *node.detail[1:]
                return graph.node("tap", element, self._copies[node.operands[0]][source], detail=offset)
            case "position" if node.detail == 0:
                return self._binary("+", graph.node("position", element, detail=0), column)
            case "&" if self._lanes.decides(node):
                return graph.constant(column & node.operands[1].detail, element)
            case "cast" if element is not node.type and not is_float(operands[0].type):
                return self._wrapped(graph.cast(operands[0], INT), node.type)
            case "select":
                return graph.node("select", element, *operands)
        return graph.cast(graph.node(node.op, node.type, *operands, detail=node.detail), element)

    def _loaded(self, access: Access, column: int) -> Expr:
        """An element, out of the word that holds it. `index` counts elements from the turn's first."""
        graph, (tensor, channel, (dx, dy, dz)) = self._graph, access
        pixel, step = tensor.pixel // self._columns_per_pixel, tensor.step[0]
        count, plane = self._lanes.per_word(tensor, pixel), channel * tensor.planar
        index = (column * step.numerator + dx) // step.denominator * pixel + channel - plane
        at, part = divmod(index - index % count, pixel)
        first = graph.node("load", tensor.element, detail=Access(tensor, plane + part, (at, dy, dz)))
        if count == 1:
            return graph.cast(first, _widened(tensor.element))
        row = row_name(tensor.name, dy)
        word = graph.cast(labelled(graph.node("word", self._word, first), f"{row}_word"), promoted(self._word))
        shifted = self._binary(">>", word, 8 * tensor.element.size * (index % count))
        name = f"{row}_{index}" if index >= 0 else f"{row}_left{-index}"
        return labelled(self._wrapped(graph.cast(shifted, INT), tensor.element), name)

    def _wrapped(self, value: Expr, element: ElementType) -> Expr:
        """An int as it would be after a cast to the type and back."""
        if self._ranges[value].fits(element):
            return value
        if element.size >= self._lanes.word:
            return self._graph.cast(self._graph.cast(value, element), INT)
        least, most = limits(element)
        return self._binary("-", self._binary("^", self._binary("&", value, most - least), -least), -least)

    def _joined(self, values: list[Expr], element: ElementType) -> Expr:
        graph, bits = self._graph, 8 * element.size
        whole = graph.constant(0, promoted(self._word))
        for place, value in enumerate(values):
            low = self._binary("&", value, (1 << bits) - 1) if self._ranges[value].least < 0 else value
            whole = graph.node("|", whole.type, whole, self._binary("<<", graph.cast(low, whole.type), bits * place))
        return graph.cast(whole, self._word)

    def _binary(self, op: str, value: Expr, constant: int) -> Expr:
        """An operation that does nothing when the constant is 0."""
        graph = self._graph
        return graph.node(op, value.type, value, graph.constant(constant, value.type)) if constant else value


def _widened(element: ElementType) -> ElementType:
    return element if is_float(element) else promoted(element)
