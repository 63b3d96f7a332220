"""Rewrites passes so that a GPU computes two neighbouring columns at once, wherever values fit in 16 bits.

A pair is the 32-bit sum `left + 65536 * right`. Sums, differences and multiples of pairs are pairs, whatever their
signs. Other operations, and views, need both halves to be at least 0, so a bias is added first.
"""

from dataclasses import replace
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant
from ttlgen.language.arithmetic import FLOAT, INT, UINT, is_float
from ttlgen.language.graph import Expr, in_order, labelled
from ttlgen.language.namer import Namer
from ttlgen.lower.gpu.code import COLUMN, UNROLLED, unrolled
from ttlgen.plan.passes import Pass, Place, View
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec.types import SCALARS

_SHORT, _USHORT = SCALARS["short"], SCALARS["ushort"]
_BIAS = 0x8000


class Twin(NamedTuple):
    """For each element of another view, it holds that element and the one in the next column."""

    view: View
    bias: int


def paired(passes: list[Pass], pipeline: Pipeline, namer: Namer) -> tuple[list[Pass], dict[View, Twin]]:
    """New passes and the twins of their views, unless pairs would save nothing."""
    if pipeline.has_rounds or pipeline.has_bands:
        return passes, {}
    rewriter = _Rewriter(pipeline, namer)
    rewritten = [part for step in passes for part in rewriter.split(step)]
    return (rewritten, rewriter.twins) if rewriter.saved > 0 else (passes, {})


def loop(first: int, end: int, body: Statements) -> ir.Statement:
    """Runs the body for every other column, and for the last two."""
    if (end - first) % 2 == 0:
        return ir.For(ir.INT, COLUMN, first, end, body, 2, UNROLLED)
    pair = ir.Name("pair")
    column = constant(COLUMN, ir.Select(pair < end - 1, pair, ir.value(end - 2)), ir.INT)
    return ir.For(ir.INT, pair, first, end, [column, *body], 2, UNROLLED)


def loaded(view: View, twin: Twin, words: ir.Value, k: ir.Value) -> ir.Value:
    """The pair that starts with element `k` of an input's words."""
    pair = ir.call(f"ttlgen_pair_of_{'bytes' if view.element.size == 1 else 'shorts'}", words, k, k + view.cell)
    return ir.Binary("^", pair, ir.call("ttlgen_twice", twin.bias)) if twin.bias else pair


def packed(view: View, twin: Twin, pairs: ir.Value, k: ir.Value) -> ir.Value:
    """Word `k` of an output."""
    has_bytes = view.element.size == 1
    word = ir.call("ttlgen_bytes_of_pairs", pairs[4 * k], pairs[4 * k + 2]) if has_bytes else pairs[2 * k]
    signs = ir.call("ttlgen_twice", 0x8080 if has_bytes else _BIAS)
    return ir.Binary("^", word, signs) if twin.bias else word


def unpaired(stage: View, twin: Twin, row: ir.Value, columns: int) -> Statements:
    """Makes the pairs that `loop` skips, and the single values. The compiler drops those that are not used."""
    values, pairs, length = ir.Name(stage.name)[row], ir.Name(twin.view.name)[row], stage.length(columns)

    def between(i: ir.Value) -> Statements:
        return [ir.Assign(pairs[2 * i + 1], ir.call("ttlgen_pair_between", pairs[2 * i], pairs[2 * i + 2]))]

    def single(i: ir.Value) -> Statements:
        half = ir.any_of(i % 2, i.equals(length - 1)) if length % 2 else i % 2
        function = "ttlgen_float_of_ushort" if stage.element is FLOAT else "ttlgen_int_of_ushort"
        return [ir.Assign(values[i], ir.call(function, pairs + (i - half), half, twin.bias))]

    return [*unrolled(COLUMN.text, (length - 2) // 2, between), *unrolled(COLUMN.text, length, single)]


class _Rewriter:
    def __init__(self, pipeline: Pipeline, namer: Namer) -> None:
        self.graph, self.ranges, self.namer = pipeline.graph, pipeline.ranges, namer
        self.twins: dict[View, Twin] = {}
        self.saved = 0  # instructions for two columns, roughly

    def split(self, step: Pass) -> list[Pass]:
        """A pass becomes one over pairs, and then one over columns for whatever is left."""
        fitting = self._fitting(step)
        whole = {to: value for to, value in step.writes.items() if value in fitting and self._holds(to.view, value)}
        rest = replace(step, writes={to: value for to, value in step.writes.items() if to not in whole})
        handed_over, rest = self._handed_over(rest, fitting)
        return [part for part in (self._in_pairs(replace(step, writes=whole | handed_over)), rest) if part.writes]

    def _fitting(self, step: Pass) -> set[Expr]:
        """The nodes that can be computed in pairs."""
        found: set[Expr] = set()
        for node in in_order(step.roots):
            if is_float(node.type) or not self._fit(node):
                continue
            if node.op == "read":
                view = node.detail.view
                if view in self.twins or (view.tensor and view.element.size <= 2 and view.every == 1):
                    found.add(node)
            elif all(o in found or (o.is_constant and not is_float(o.type)) for o in node.operands):
                found |= {node} if self._has_paired_form(node) else set()
        return found

    def _fit(self, *nodes: Expr) -> bool:
        return any(all(self.ranges[node].fits(narrow) for node in nodes) for narrow in (_SHORT, _USHORT))

    def _holds(self, view: View, value: Expr) -> bool:
        """Whether the view can take the value as pairs. An output's are packed without clamping."""
        return not view.tensor or (view.cell == 1 and view.element.size <= 2 and self.ranges[value].fits(view.element))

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

    def _handed_over(self, rest: Pass, fitting: set[Expr]) -> tuple[dict[Place, Expr], Pass]:
        """Makes a stage of each paired value that the rest of a pass needs. Returns their writes, and the new rest."""
        nodes = in_order(rest.roots, fitting)
        inner = [node for node in nodes if node not in fitting]
        writes: dict[Place, Expr] = {}
        reads: dict[Expr, Expr] = {}
        for value in (node for node in nodes if node in fitting and _uncast(node).op != "read"):
            users = [node for node in inner if value in node.operands]
            is_real = value not in rest.roots and all(user.op == "cast" and user.type is FLOAT for user in users)
            name = next((node.name for node in (value, *users) if node.name), "paired")
            place = Place(View(self.namer.fresh(name), FLOAT if is_real else INT, halo=rest.halo))
            read = labelled(self.graph.node("read", FLOAT if is_real else value.type, detail=place), name)
            writes[place] = value
            reads |= dict.fromkeys(users if is_real else [value], self.ranges.assume(read, self.ranges[value]))
            self.saved -= 2
        return writes, rest.replaced(self.graph, reads) if reads else rest

    def _in_pairs(self, step: Pass) -> Pass:
        pairs: dict[Expr, Expr] = {}
        for node in in_order(step.roots):
            if node.op == "read":
                twin = self._twin(node.detail.view, node)
                pairs[node] = _biased(Expr("read", UINT, detail=node.detail._replace(view=twin.view)), -twin.bias)
            elif node.is_constant:
                pairs[node] = _twice(node.detail)
            else:
                pair = self._paired_form(node, [pairs[operand] for operand in node.operands])
                pairs[node] = pair if pair.op == "read" else labelled(pair, node.name, node.comment)
                self.saved += node.op != "cast"
        writes = {}
        for to, value in step.writes.items():
            twin = self._twin(to.view, value)
            writes[to._replace(view=twin.view)] = _biased(pairs[value], twin.bias)
        return replace(step, writes=writes)

    def _twin(self, view: View, value: Expr) -> Twin:
        if view not in self.twins:
            # A tensor's elements get their bias by flipping their signs.
            is_signed = self.ranges[value].min < 0
            bias = (1 << 8 * view.element.size - 1 if view.tensor else _BIAS) * is_signed
            self.twins[view] = Twin(replace(view, name=self.namer.fresh(f"{view.name}_pairs"), element=UINT), bias)
        return self.twins[view]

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
                return _extreme(node.op, pairs, 0 if all(self.ranges[o].min >= 0 for o in operands) else _BIAS)
            case "abs", _:
                return _extreme("max", [pairs[0], _operation("neg", pairs[0])], _BIAS)
        return _operation(node.op, *pairs)


def _uncast(node: Expr) -> Expr:
    while node.op == "cast":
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
