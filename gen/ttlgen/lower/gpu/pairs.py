"""Rewrites passes so that a GPU computes two neighbouring columns at once, wherever values fit in 16 bits.

A pair is the 32-bit sum `left + 65536 * right`. Sums, differences and multiples of pairs are pairs, whatever their
signs. Other operations, and arrays, need both halves to be at least 0, so a bias is added first.
"""

from dataclasses import replace
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant
from ttlgen.language.arithmetic import FLOAT, INT, UINT, is_float
from ttlgen.language.graph import Expr, in_order
from ttlgen.lower.gpu.code import COLUMN, UNROLLED, unrolled
from ttlgen.lower.gpu.passes import Array, Element, Pass, Passes
from ttlgen.spec.types import SCALARS

_SHORT, _USHORT = SCALARS["short"], SCALARS["ushort"]
_BIAS = 0x8000


class Twin(NamedTuple):
    """For each element of another array, it holds that element and the one in the next column."""

    array: Array
    bias: int


def pair_up(passes: Passes) -> dict[Array, Twin]:
    """Changes the passes, unless pairs would save nothing, and returns the twins of their arrays."""
    rewriter = _Rewriter(passes)
    if passes.reduces or rewriter.saved <= 0:
        return {}
    passes.stages += rewriter.stages
    passes.all = rewriter.passes
    return rewriter.twins


def loop(first: int, end: int, body: Statements) -> ir.Statement:
    """Runs the body for every other column, and for the last two."""
    if (end - first) % 2 == 0:
        return ir.For(ir.INT, COLUMN, first, end, body, 2, UNROLLED)
    pair = ir.Name("pair")
    column = constant(COLUMN, ir.Select(pair < end - 1, pair, ir.value(end - 2)), ir.INT)
    return ir.For(ir.INT, pair, first, end, [column, *body], 2, UNROLLED)


def loaded(array: Array, twin: Twin, words: ir.Value, k: ir.Value) -> ir.Value:
    """The pair that starts with element `k` of an input's words."""
    pair = ir.call(
        "ttlgen_pair_of_bytes" if array.stored.size == 1 else "ttlgen_pair_of_shorts", words, k, k + array.cell
    )
    return ir.Binary("^", pair, ir.call("ttlgen_twice", twin.bias)) if twin.bias else pair


def packed(array: Array, twin: Twin, pairs: ir.Value, k: ir.Value) -> ir.Value:
    """Word `k` of an output."""
    has_bytes = array.stored.size == 1
    word = ir.call("ttlgen_bytes_of_pairs", pairs[4 * k], pairs[4 * k + 2]) if has_bytes else pairs[2 * k]
    signs = ir.call("ttlgen_twice", 0x8080 if has_bytes else _BIAS)
    return ir.Binary("^", word, signs) if twin.bias else word


def unpaired(stage: Array, twin: Twin, row: ir.Value, columns: int) -> Statements:
    """Makes the pairs that `loop` skips, and the single values. The compiler drops those that are not used."""
    values, pairs, length = ir.Name(stage.name)[row], ir.Name(twin.array.name)[row], stage.length(columns)

    def between(i: ir.Value) -> Statements:
        return [ir.Assign(pairs[2 * i + 1], ir.call("ttlgen_pair_between", pairs[2 * i], pairs[2 * i + 2]))]

    def single(i: ir.Value) -> Statements:
        half = ir.any_of(i % 2, i.equals(length - 1)) if length % 2 else i % 2
        function = "ttlgen_float_of_ushort" if stage.element is FLOAT else "ttlgen_int_of_ushort"
        return [ir.Assign(values[i], ir.call(function, pairs + (i - half), half, twin.bias))]

    return [*unrolled(COLUMN.text, (length - 2) // 2, between), *unrolled(COLUMN.text, length, single)]


class _Rewriter:
    def __init__(self, passes: Passes) -> None:
        self.ranges, self.namer = passes.ranges, passes.namer
        self.passes: list[Pass] = []
        self.stages: list[Array] = []
        self.twins: dict[Array, Twin] = {}
        self.saved = 0  # instructions for two columns, roughly
        for step in passes.all:
            self._add(step)

    def _add(self, step: Pass) -> None:
        """A pass becomes one over pairs, and then one over columns for whatever is left."""
        fitting = self._fitting(step)
        whole = [(to, value) for to, value in step.writes if value in fitting and self._holds(to.array, value)]
        others = [write for write in step.writes if write not in whole]
        rest = replace(step, reads=dict(step.reads), writes=others)
        writes = whole + self._handed_over(rest, fitting)
        if writes:
            self.passes.append(self._in_pairs(step, writes))
        if rest.writes:
            rest.reads = {node: rest.reads[node] for node in in_order(rest.roots, rest.reads) if node in rest.reads}
            self.passes.append(rest)

    def _fitting(self, step: Pass) -> set[Expr]:
        """The nodes that can be computed in pairs."""
        found: set[Expr] = set()
        for node in in_order(step.roots, step.reads):
            if is_float(node.type) or not self._fit(node):
                continue
            if node in step.reads:
                array = step.reads[node].array
                if array in self.twins or (array.tensor and array.stored.size <= 2 and array.every == 1):
                    found.add(node)
            elif all(o in found or (o.is_constant and not is_float(o.type)) for o in node.operands):
                found |= {node} if self._has_paired_form(node) else set()
        return found

    def _fit(self, *nodes: Expr) -> bool:
        return any(all(self.ranges[node].fits(narrow) for node in nodes) for narrow in (_SHORT, _USHORT))

    def _holds(self, array: Array, value: Expr) -> bool:
        """Whether the array can take the value as pairs. An output's are packed without clamping."""
        return not array.tensor or (
            array.cell == 1 and array.stored.size <= 2 and self.ranges[value].fits(array.stored)
        )

    def _has_paired_form(self, node: Expr) -> bool:
        is_natural = all(self.ranges[operand].fits(_USHORT) for operand in node.operands)
        if self.ranges.wraps(node):
            return node.op == "cast" and node.type is SCALARS["uchar"] and is_natural
        match node.op, node.operands:
            case "cast" | "neg" | "+" | "-", _:
                return True
            case "*", (a, b):
                return a.is_constant or b.is_constant
            case "<<" | ">>", (_, b):
                return b.is_constant and 0 <= b.detail < 16 and (is_natural or node.op == "<<")
            case "/", (_, b):
                return b.is_constant and is_natural and b.detail.bit_count() == 1
            case "&" | "|" | "^", _:
                return is_natural
            case "min" | "max", operands:
                return self._fit(*operands)
            case "abs", _:
                return self.ranges[node].fits(_SHORT)
        return False

    def _handed_over(self, rest: Pass, fitting: set[Expr]) -> list[tuple[Element, Expr]]:
        """Gives an array to each paired value that the rest of a pass needs, and makes it read that array."""
        nodes = in_order(rest.roots, {*fitting, *rest.reads})
        inner = [node for node in nodes if node not in fitting and node not in rest.reads]
        writes = []
        for value in (node for node in nodes if node in fitting and _uncast(node, rest) not in rest.reads):
            users = [node for node in inner if value in node.operands]
            is_real = value not in rest.roots and all(user.op == "cast" and user.type is FLOAT for user in users)
            name = next((node.name for node in (value, *users) if node.name), "part")
            array = Array(self.namer.fresh(name), FLOAT if is_real else INT, halo=rest.halo)
            self.stages.append(array)
            writes.append((Element(array), value))
            rest.reads |= dict.fromkeys(users if is_real else [value], Element(array))
            self.saved -= 2
        return writes

    def _in_pairs(self, step: Pass, writes: list[tuple[Element, Expr]]) -> Pass:
        result = Pass(halo=step.halo)
        pairs: dict[Expr, Expr] = {}
        for node in in_order((value for _, value in writes), step.reads):
            if node in step.reads:
                twin = self._twin(step.reads[node].array, node)
                entry = Expr("pair", UINT)
                result.reads[entry] = step.reads[node]._replace(array=twin.array)
                pairs[node] = _biased(entry, -twin.bias)
            elif node.is_constant:
                pairs[node] = _twice(node.detail)
            else:
                pairs[node] = pair = self._paired_form(node, [pairs[operand] for operand in node.operands])
                if pair.op != "pair":
                    pair.name, pair.comment = pair.name or node.name, pair.comment or node.comment
                self.saved += node.op != "cast"
        for to, value in writes:
            twin = self._twin(to.array, value)
            result.writes.append((to._replace(array=twin.array), _biased(pairs[value], twin.bias)))
        return result

    def _twin(self, array: Array, value: Expr) -> Twin:
        if array not in self.twins:
            # A tensor's elements get their bias by flipping their signs.
            is_signed = self.ranges[value].least < 0
            bias = (1 << 8 * array.stored.size - 1 if array.tensor else _BIAS) * is_signed
            name = self.namer.fresh(f"{array.name}_pairs")
            twin = Array(name, UINT, cell=array.cell, halo=array.halo, live_rows=array.live_rows)
            self.twins[array] = Twin(twin, bias)
            self.stages.append(twin)
        return self.twins[array]

    def _paired_form(self, node: Expr, pairs: list[Expr]) -> Expr:
        match node.op, node.operands:
            case "cast", _:
                return _operation("&", pairs[0], _twice(0xFF)) if self.ranges.wraps(node) else pairs[0]
            case "*" | "<<", operands:
                sides = (_number(o.detail) if o.is_constant else pair for o, pair in zip(operands, pairs, strict=True))
                return _operation(node.op, *sides)
            case ">>" | "/", (_, b):
                count = b.detail if node.op == ">>" else b.detail.bit_length() - 1
                return _operation("&", _operation(">>", pairs[0], _number(count)), _twice(0xFFFF >> count))
            case "min" | "max", operands:
                return _extreme(node.op, pairs, 0 if all(self.ranges[o].least >= 0 for o in operands) else _BIAS)
            case "abs", _:
                return _extreme("max", [pairs[0], _operation("neg", pairs[0])], _BIAS)
        return _operation(node.op, *pairs)


def _uncast(node: Expr, step: Pass) -> Expr:
    while node.op == "cast" and node not in step.reads:
        node = node.operands[0]
    return node


def _operation(op: str, *operands: Expr) -> Expr:
    return Expr(op, UINT, operands)


def _number(value: int) -> Expr:
    return Expr("const", INT, detail=value)


def _twice(value: int) -> Expr:
    return Expr("call", UINT, (_number(value),), "ttlgen_twice")


def _biased(pair: Expr, bias: int) -> Expr:
    return _operation("+" if bias > 0 else "-", pair, _twice(abs(bias))) if bias else pair


def _extreme(op: str, pairs: list[Expr], bias: int) -> Expr:
    return _biased(Expr("call", UINT, tuple(_biased(pair, bias) for pair in pairs), f"ttlgen_{op}_of_pairs"), -bias)
