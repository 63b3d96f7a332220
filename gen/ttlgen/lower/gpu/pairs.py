"""Rewrites a pipeline so that a GPU computes two neighbouring columns at once, wherever values fit in 16 bits.

A pair is the 32-bit sum `left + 65536 * right`. Sums, differences and multiples of pairs are pairs, whatever their
signs. Other operations, and lines, need both halves to be at least 0, so a bias is added first.
"""

from dataclasses import replace
from typing import NamedTuple

from ttlgen.language.arithmetic import FLOAT, INT, UINT, is_float
from ttlgen.language.graph import Expr, in_order
from ttlgen.plan.lines import Element, Line, Pass
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec.types import SCALARS

_SHORT, _USHORT = SCALARS["short"], SCALARS["ushort"]
_BIAS = 0x8000


class Pairs(NamedTuple):
    """A line's twin, whose entry for each element holds that element and the one in the next column."""

    line: Line
    bias: int


def pair_up(pipeline: Pipeline) -> dict[Line, Pairs]:
    """Changes the pipeline, unless pairs would save nothing, and returns the twins of its lines."""
    rewriter = _Rewriter(pipeline)
    if pipeline.is_swept or rewriter.saved <= 0:
        return {}
    pipeline.stages += rewriter.stages
    pipeline.passes = rewriter.passes
    return rewriter.twins


class _Rewriter:
    def __init__(self, pipeline: Pipeline) -> None:
        self.ranges, self.namer = pipeline.ranges, pipeline.namer
        self.passes: list[Pass] = []
        self.stages: list[Line] = []
        self.twins: dict[Line, Pairs] = {}
        self.saved = 0  # instructions for two columns, roughly
        for step in pipeline.passes:
            self._add(step)

    def _add(self, step: Pass) -> None:
        """A pass becomes one over pairs, and then one over columns for whatever is left."""
        fitting = self._fitting(step)
        whole = [(to, value) for to, value in step.writes if value in fitting and self._holds(to.line, value)]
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
        for node in in_order(step.roots, step.reads) if step.every == 1 else ():
            if is_float(node.type) or not self._fit(node):
                continue
            if node in step.reads:
                line = step.reads[node].line
                if line in self.twins or (line.tensor and line.stored.size <= 2):
                    found.add(node)
            elif all(o in found or (o.is_constant and not is_float(o.type)) for o in node.operands):
                found |= {node} if self._has_paired_form(node) else set()
        return found

    def _fit(self, *nodes: Expr) -> bool:
        return any(all(self.ranges[node].fits(narrow) for node in nodes) for narrow in (_SHORT, _USHORT))

    def _holds(self, line: Line, value: Expr) -> bool:
        """Whether the line can take the value as pairs. An output's are packed without clamping."""
        return not line.tensor or (line.cell == 1 and line.stored.size <= 2 and self.ranges[value].fits(line.stored))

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
        """Gives a line to each paired value that the rest of a pass needs, and makes it read that line."""
        nodes = in_order(rest.roots, {*fitting, *rest.reads})
        inner = [node for node in nodes if node not in fitting and node not in rest.reads]
        writes = []
        for value in (node for node in nodes if node in fitting and _uncast(node, rest) not in rest.reads):
            users = [node for node in inner if value in node.operands]
            is_real = value not in rest.roots and all(user.op == "cast" and user.type is FLOAT for user in users)
            name = next((node.name for node in (value, *users) if node.name), "part")
            line = Line(self.namer.fresh(name), FLOAT if is_real else INT, window=rest.window)
            self.stages.append(line)
            writes.append((Element(line), value))
            rest.reads |= dict.fromkeys(users if is_real else [value], Element(line))
            self.saved -= 2
        return writes

    def _in_pairs(self, step: Pass, writes: list[tuple[Element, Expr]]) -> Pass:
        result = Pass(f"{step.name}_in_pairs", window=step.window)
        pairs: dict[Expr, Expr] = {}
        for node in in_order((value for _, value in writes), step.reads):
            if node in step.reads:
                twin = self._twin(step.reads[node].line, node)
                entry = Expr("pair", UINT)
                result.reads[entry] = step.reads[node]._replace(line=twin.line)
                pairs[node] = _biased(entry, -twin.bias)
            elif node.is_constant:
                pairs[node] = _twice(node.detail)
            else:
                pairs[node] = pair = self._paired_form(node, [pairs[operand] for operand in node.operands])
                if pair.op != "pair":
                    pair.name, pair.comment = pair.name or node.name, pair.comment or node.comment
                self.saved += node.op != "cast"
        for to, value in writes:
            twin = self._twin(to.line, value)
            result.writes.append((to._replace(line=twin.line), _biased(pairs[value], twin.bias)))
        return result

    def _twin(self, line: Line, value: Expr) -> Pairs:
        if line not in self.twins:
            # A tensor's elements get their bias by flipping their signs.
            is_signed = self.ranges[value].least < 0
            bias = (1 << 8 * line.stored.size - 1 if line.tensor else _BIAS) * is_signed
            name = self.namer.fresh(f"{line.name}_pairs")
            twin = Line(name, UINT, cell=line.cell, window=line.window, rows=line.rows)
            self.twins[line] = Pairs(twin, bias)
            self.stages.append(twin)
        return self.twins[line]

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
