"""The patterns of integer arithmetic that instruction sets have an operation for."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from typing import TYPE_CHECKING

from ttlgen.language.arithmetic import INT, limits
from ttlgen.language.graph import Expr, Table, in_order
from ttlgen.language.ranges import Range
from ttlgen.language.sums import bare, multiples
from ttlgen.lower.cpu.registers import Ref, Registers, constant, integer
from ttlgen.plan.passes import View
from ttlgen.spec.types import ElementType

if TYPE_CHECKING:
    from ttlgen.lower.cpu.vectors import Vectors

_BYTE, _SHORT, _USHORT = integer(1, False), integer(2, True), integer(2, False)


def is_byte_table(lookup: Expr) -> bool:
    length = len(lookup.detail.values) if isinstance(lookup.detail, Table) else lookup.detail.size
    return lookup.type.size == 1 and length <= 256


def _terms(vectors: Vectors, root: Expr, size: int = 0) -> tuple[Counter[Expr], int]:
    """A sum's terms with their factors, and its constant. A part that is shared or narrower is one term."""
    terms, offset, pending = Counter[Expr](), 0, [(root, 1, True)]
    while pending:
        node, factor, is_own = pending.pop()
        inner = bare(node, vectors.ranges)
        is_own = is_own or (vectors.uses[node] == vectors.uses[inner] == 1 and not vectors.is_uniform(inner))
        parts = multiples(inner) if is_own and (inner.type is root.type or not vectors.ranges.wraps(inner)) else None
        is_apart = parts and len(parts) > 1 and node is not root and (abs(factor) > 1 or vectors.size(inner) < size)
        if inner.is_constant:
            offset += factor * inner.detail
        elif parts and not is_apart:
            pending += [(part, factor * times, False) for part, times in reversed(parts)]
        else:
            terms[inner] += factor
    return terms, offset


def total(vectors: Vectors, node: Expr, size: int, column: int) -> Ref:
    """Terms that are the even and odd lanes of one register are widened, multiplied and added in one operation."""
    registers, (terms, offset) = vectors.registers, _terms(vectors, node, size)
    magnitude = abs(offset) + sum(abs(factor) * max(map(abs, vectors.range(term))) for term, factor in terms.items())
    lane = integer(size, size > 1 and magnitude <= limits(integer(size, True))[1])
    if neighbours := size == 2 and _as_neighbours(vectors, terms, column):
        return combined(registers, lane, neighbours, offset)
    pairs: defaultdict[Ref, dict[int, tuple[Ref, int]]] = defaultdict(dict)
    parts: list[tuple[Ref, int]] = []
    for term, factor in _from_the_top(terms, vectors.weights) if vectors.weights else terms.items():
        ref = vectors.value(term, size, column)
        side, _, source = ref.register.op[2:].partition("_")
        is_narrow = source == "u8" or (source in ("i16", "u16") and vectors.range(term).fits(_SHORT))
        if side in ("even", "odd") and is_narrow and size == ref.register.lane.size:
            whole = ref.register.refs[0].moved(ref.dy)
            pairs[whole][side == "odd"] = ref, factor + pairs[whole].get(side == "odd", (ref, 0))[1]
        else:
            parts.append((ref, factor))
    dots, weighed = [], []
    for whole, sides in pairs.items():
        even, odd = (sides.get(side, (whole, 0))[1] for side in range(2))
        if len(sides) == 1 and abs(even + odd) == 1:
            parts += sides.values()
        elif size == 2 and max(abs(even), abs(odd)) < 128 and abs(even + odd) <= 128:
            dots.append((registers.make("v_dot_u8", _SHORT, whole, constant(even), constant(odd)), 1))
        elif size == 4 and Range.around((even, odd)).fits(_SHORT):
            weighed.append((whole.seen_as(_SHORT), constant(even), constant(odd)))
        else:
            parts += sides.values()
    result = combined(registers, lane, [*dots, *parts], offset)
    for operands in weighed:
        result = registers.make("v_weigh_i16", INT, result.seen_as(INT), *operands)
    return result


def _from_the_top(terms: Counter[Expr], weights: Container[View]) -> list[tuple[Expr, int]]:
    """Added in this order, a weighted window keeps one sum for each of its rows, in place of all their inputs."""

    def last_row(term: Expr) -> float:
        places = (node.detail for node in in_order([term]) if node.op == "read")
        return max((place.dy for place in places if place.view not in weights), default=-math.inf)

    return sorted(terms.items(), key=lambda item: last_row(item[0]))


def _as_neighbours(vectors: Vectors, terms: Counter[Expr], column: int) -> list[tuple[Ref, int]]:
    """Three bytes times 1 2 1, or -1 0 1, are two sums of neighbours. Each serves two columns, and both filters."""
    if any(term.op != "read" or term.type is not _BYTE for term in terms):
        return []
    rows = {(term.detail.view, term.detail.dy) for term in terms}
    factors = Counter({term.detail.element(column): factor for term, factor in terms.items()})
    if len(rows) != 1 or len(factors) != len(terms) or max(factors) - (first := min(factors)) != 2:
        return []
    ((view, dy),), (left, middle, right) = rows, (factors[first + index] for index in range(3))
    if vectors.memory.stride(view, 2) != 2 or left + right != middle or not abs(left) == abs(right) == 1:
        return []
    loads = (vectors.memory.load(view, start, 1, 1).moved(dy) for start in (first, first + 1))
    sums = (vectors.registers.make("v_dot_u8", _SHORT, load, constant(1), constant(1)) for load in loads)
    return list(zip(sums, (left, right), strict=True))


def combined(registers: Registers, lane: ElementType, parts: Sequence[tuple[Ref, int]], offset: int) -> Ref:
    """The sum of these multiples and a constant. Parts with one factor are added before they are multiplied."""
    modulus = 1 << 8 * lane.size
    groups: defaultdict[int, list[tuple[Ref, bool]]] = defaultdict(list)
    for ref, factor in parts:
        if factor := (factor + modulus // 2) % modulus - modulus // 2:
            groups[abs(factor)].append((ref, factor < 0))

    def added(terms: list[tuple[Ref, bool]]) -> tuple[Ref, bool]:
        first = next((index for index, (_, is_negative) in enumerate(terms) if not is_negative), 0)
        result, is_negated = terms.pop(first)
        for ref, is_negative in terms:
            result = registers.operator("+" if is_negative == is_negated else "-", lane, result, ref)
        return result, is_negated

    terms = groups.pop(1, [])
    for factor, group in groups.items():
        ref, is_negative = added(group)
        terms.append((registers.operator("*", lane, registers.splat(factor, lane), ref), is_negative))
    if offset % modulus or not terms:
        is_subtracted = offset < 0 and not all(is_negative for _, is_negative in terms)
        terms.append((registers.splat(-offset if is_subtracted else offset, lane), is_subtracted))
    result, is_negated = added(terms)
    return registers.operator("neg", lane, result) if is_negated else result


def widened_at_once(registers: Registers, ref: Ref) -> Ref:
    """Bytes that were widened twice, in one step."""
    if ref.register.op not in ("v_even_u16", "v_odd_u16"):
        return ref
    half = ref.register.refs[0].moved(ref.dy)
    if half.register.op not in ("v_even_u8", "v_odd_u8"):
        return ref
    quarter = (half.register.op == "v_odd_u8") + 2 * (ref.register.op == "v_odd_u16")
    return registers.make("v_quarter_u8", INT, half.register.refs[0].moved(half.dy), constant(quarter))


def _operands(vectors: Vectors, node: Expr) -> tuple[list[Expr], list[Expr], int]:
    """What a sum adds, what it subtracts, and its constant; or nothing, if it multiplies."""
    node = bare(node, vectors.ranges)
    terms, offset = _terms(vectors, node) if multiples(node) and not vectors.ranges.wraps(node) else (Counter(), 0)
    if any(abs(factor) != 1 for factor in terms.values()):
        return [], [], 0
    return [term for term in terms if terms[term] > 0], [term for term in terms if terms[term] < 0], offset


def _small_lane(vectors: Vectors, nodes: Sequence[Expr]) -> ElementType | None:
    """The unsigned lanes of 8 or 16 bits that hold these."""
    lanes = (lane for lane in (_BYTE, _USHORT) if lane.size >= vectors.shape.lane)
    return next((lane for lane in lanes if all(vectors.range(node).fits(lane) for node in nodes)), None)


def averaged(vectors: Vectors, node: Expr) -> list[Expr]:
    """a and b, of (a + b + 1) >> 1."""
    if (
        node.op not in (">>", "/")
        or node.operands[1].detail != 1 + (node.op == "/")
        or not node.operands[1].is_constant
    ):
        return []
    added, subtracted, offset = _operands(vectors, node.operands[0])
    if len(added) == 1 and offset == 1 and not subtracted:  # a sum that others use too
        added, subtracted, rest = _operands(vectors, added[0])
        offset += rest
    lane = _small_lane(vectors, added) if (len(added), subtracted, offset) == (2, [], 1) else None
    return added if lane and vectors.size(*added) == lane.size else []


def _differenced(vectors: Vectors, node: Expr) -> list[Expr]:
    added, subtracted, offset = _operands(vectors, node.operands[0])
    lane = _small_lane(vectors, added + subtracted) if (len(added), len(subtracted), offset) == (1, 1, 0) else None
    return added + subtracted if lane and lane.size < vectors.size(node.operands[0]) else []


def abs_size(vectors: Vectors, node: Expr) -> int:
    return vectors.size(*(_differenced(vectors, node) or node.operands))


def absolute(vectors: Vectors, node: Expr, size: int, column: int) -> Ref:
    pair = _differenced(vectors, node)
    operands = [vectors.value(each, size, column) for each in pair or node.operands]
    if not pair and vectors.range(node.operands[0]).min >= 0:
        return operands[0]
    return vectors.registers.call("absdiff" if pair else "abs", integer(size, not pair), *operands)


def _clamped(vectors: Vectors, node: Expr) -> Expr:
    """What is left of a node without its constant limits. Clamping that to the node's range gives the node."""
    node = bare(node, vectors.ranges)
    while node.op in ("min", "max") and any(each.is_constant for each in node.operands):
        node = bare(node.operands[node.operands[0].is_constant], vectors.ranges)
    return node


def saturated_sum(vectors: Vectors, node: Expr) -> tuple[str, ElementType, Expr, Expr] | None:
    if node.op not in ("min", "max") or (inner := _clamped(vectors, node)) is node or vectors.size(node) > 2:
        return None
    lane, (added, subtracted, offset) = (
        integer(vectors.size(node), vectors.range(node).min < 0),
        _operands(vectors, inner),
    )
    terms, (minimum, maximum) = added + subtracted, vectors.range(inner)
    is_whole = vectors.range(node) == (max(minimum, limits(lane)[0]), min(maximum, limits(lane)[1]))
    if not (is_whole and added and len(terms) == 2 and not offset and all(vectors.range(t).fits(lane) for t in terms)):
        return None
    return "sub_sat" if subtracted else "add_sat", lane, terms[0], terms[1]


def narrowed(vectors: Vectors, node: Expr, size: int, column: int) -> Ref:
    """The node in lanes that are narrower than those it is computed in."""
    registers, wide, lane = vectors.registers, integer(2 * size, True), integer(size, False)
    spread, columns = vectors.range(node), vectors.halves(size, column)
    target = integer(size, spread.min < 0)
    is_limited = node.op in ("min", "max") and size <= 2 and spread.fits(target)
    if is_limited and (inner := _clamped(vectors, node)) is not node and vectors.range(inner).fits(INT):
        result = _saturated(vectors, inner, target, column)
        for op, bound, limit, reached in zip(("max", "min"), spread, limits(target), vectors.range(inner), strict=True):
            if bound not in (limit, reached):
                result = registers.call(op, target, result, registers.splat(bound, target))
        return result
    if node.op == ">>" and node.operands[1].is_constant and node.operands[1].detail == 8 * size:
        return registers.call(
            "narrow_high", wide, *(vectors.value(node.operands[0], 2 * size, c) for c in columns), result=lane
        )
    if size == 1 and spread.fits(_BYTE) and _is_shifted_int(vectors, node):
        return _saturated(vectors, node, _BYTE, column)
    function = "narrow_exact" if spread.fits(lane) else "narrow"
    return registers.call(function, wide, *(vectors.value(node, 2 * size, each) for each in columns), result=lane)


def _is_shifted_int(vectors: Vectors, node: Expr) -> bool:
    return node.op == ">>" and node.operands[1].is_constant and vectors.size(node.operands[0]) == INT.size


def _saturated(vectors: Vectors, node: Expr, target: ElementType, column: int) -> Ref:
    wide = integer(2 * target.size, True)
    if target is _BYTE and (_is_shifted_int(vectors, node) or not vectors.range(node).fits(wide)):
        quarters = (vectors.value(node, INT.size, column + part * vectors.shape.stride(1)) for part in range(4))
        return vectors.registers.make("v_saturate4_u8", target, *(each.seen_as(INT) for each in quarters))
    halves = (
        vectors.value(node, wide.size, each)
        if vectors.range(node).fits(wide)
        else _saturated(vectors, node, wide, each)
        for each in vectors.halves(target.size, column)
    )
    function = f"v_saturate_{'u' if target.kind == 'unsigned' else 'i'}{8 * target.size}"
    return vectors.registers.make(function, target, *(half.seen_as(wide) for half in halves))


def divided(vectors: Vectors, node: Expr, size: int, column: int) -> Ref:
    """By a positive constant. Compilers multiply instead, but must allow for every value that a lane can hold."""
    registers, (dividend, divisor) = vectors.registers, node.operands
    if pair := averaged(vectors, node):
        return registers.call("average", integer(size, False), *(vectors.value(each, size, column) for each in pair))
    minimum, maximum = vectors.range(dividend)
    lane, value = integer(size, minimum < 0), vectors.value(dividend, size, column)
    for shift in range(16) if node.op == "/" and lane is _USHORT else ():
        factor = -(-(1 << 16 + shift) // divisor.detail)
        error = factor * divisor.detail - (1 << 16 + shift)
        if error and factor < 1 << 16 and error * maximum < 1 << 16 + shift:
            high = registers.call("mulhi", lane, value, registers.splat(factor, lane))
            return registers.make(">>", lane, high, constant(shift)) if shift else high
    return registers.operator(node.op, lane, value, registers.splat(divisor.detail, lane))
