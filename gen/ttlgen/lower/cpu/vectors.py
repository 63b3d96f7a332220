"""Lowers expressions to vector registers, each in the narrowest lanes that its range allows."""

import functools
import math
from collections import Counter
from collections.abc import Sequence

from ttlgen.language import arithmetic
from ttlgen.language.arithmetic import DOUBLE, FLOAT, HALF, INT, is_float, is_packed, packed_bits
from ttlgen.language.graph import Expr, Graph, Table, varying_along_row
from ttlgen.language.ranges import Range, Ranges
from ttlgen.language.sums import bare, keeps_value, multiples
from ttlgen.lower.cpu import patterns
from ttlgen.lower.cpu.gathers import Gathers
from ttlgen.lower.cpu.memory import Memory, Shape, stored_lane, widened
from ttlgen.lower.cpu.periods import Periods
from ttlgen.lower.cpu.registers import Ref, Registers, constant, integer, suffix
from ttlgen.lower.cpu.uniforms import changing
from ttlgen.plan.passes import Place, View, halos
from ttlgen.spec.types import ElementType

_DEEPEST = 48  # of the recursion, which starts again from there
_MODULAR = ("&", "|", "^", "~", "*", "select")  # beside sums: their low bits need only their operands' low bits
_FLOAT_FUNCTIONS = ("abs", "sqrt", "floor", "ceil", "trunc", "rint", "copysign", "fma")

Request = tuple[Expr, int, int]


class _TooDeep(Exception):
    """Its argument is the request to start with."""


class Vectors:
    """Holds one loop's registers. A node's register has lanes of `size` bytes, and starts at `column`."""

    def __init__(self, graph: Graph, roots: Sequence[Expr], ranges: Ranges, periods: Periods, shape: Shape) -> None:
        self.ranges, self.shape, self.registers = ranges, shape, Registers()
        self._graph, self._periods, self._halos = graph, periods, halos(roots)
        self.uses = Counter([*roots, *(operand for node in self._halos for operand in node.operands)])
        self._varying, self._changing = varying_along_row(roots), changing(roots)
        origins: dict[View, int] = {}
        for node, halo in self._halos.items():
            if node.op == "read":
                view, first = node.detail.view, node.detail.element(-halo.left)
                origins[view] = min(origins.get(view, 0), first - node.detail.channel)
        self.weights = {view for view in origins if view.tensor and not view.has_rows}  # which serve every row
        self.memory = Memory(self.registers, shape, origins)
        self.given: dict[Expr, Sequence[Ref]] = {}  # leaves that the caller supplies: a register for each column
        self._values: dict[Request, Ref] = {}
        self._depth = 0
        self.gathers = Gathers(self, graph, self._halos, self._varying)
        self.memory.stores_triples = self.gathers.has_patches

    def value(self, node: Expr, size: int, column: int) -> Ref:
        """Lanes that are too narrow for the value have its low bits. A condition is 0 or 1."""
        request = node, size, column
        if request in self._values:
            return self._values[request]
        if self._depth == _DEEPEST:
            raise _TooDeep(request)
        pending = [request]
        while pending:
            self._depth += 1
            try:
                self._values[pending[-1]] = self._labelled(pending[-1], self._value(*pending[-1]))
                pending.pop()
            except _TooDeep as deeper:
                if self._depth > 1:
                    raise
                pending.append(deeper.args[0])
            finally:
                self._depth -= 1
        return self._values[request]

    def stores(self, view: View, values: dict[Place, Expr]) -> list[Ref]:
        channels = [values[Place(view, channel=channel)] for channel in range(view.pixel)]
        first = channels[0]
        is_rounded = first.op == "cast" and first.operands[0].type is FLOAT
        real = functools.partial(self.value, first.operands[0], FLOAT.size, 0) if is_rounded else None
        return self.memory.stores(
            view, lambda at, size: self.value(channels[at % view.pixel], size, at // view.pixel), real
        )

    def size(self, *nodes: Expr) -> int:
        """Of the narrowest lanes that hold all these values."""
        return self.lane(*nodes).size

    def lane(self, *nodes: Expr, min_size: int = 1) -> ElementType:
        element = stored_lane(nodes[0].type)
        if is_float(element):
            return element
        spread = Range.around(bound for node in nodes for bound in self.range(node))
        sizes = (size for size in (1, 2, 4, 8) if size >= max(min_size, self.shape.lane))
        kinds = (integer(size, is_signed) for size in sizes for is_signed in (size > 1, size == 1))
        return next(lane for lane in kinds if spread.fits(lane))

    def range(self, node: Expr) -> Range:
        return Range(0, 0xFFFF) if is_packed(node.type) else self.ranges[node]

    def is_uniform(self, node: Expr) -> bool:
        return node not in self._varying or node in self._periods.nodes

    def uniform(self, node: Expr, column: int) -> Expr:
        return self._periods.at(self._graph, node, column, self.ranges) if node in self._varying else node

    def scalar(self, node: Expr) -> Ref:
        return self.registers.scalar(node, node in (self._changing if node in self._halos else changing([node])))

    def halves(self, size: int, column: int) -> tuple[int, int]:
        """The columns of the two registers that are twice as wide."""
        return column, column + self.shape.stride(size)

    def _labelled(self, request: Request, ref: Ref) -> Ref:
        (node, size, column), register = request, ref.register
        if node.op == "tap" or self.registers.number(ref) is not None or register.op.startswith(("v_even", "v_odd")):
            return ref
        name = node.name or (node.detail.name if node.op == "param" else None)
        is_half = name and register.varies and self.shape.stride(size) == 2
        register.name = register.name or (f"{name}_{'odd' if column % 2 else 'even'}" if is_half else name)
        register.comment = register.comment or node.comment
        return ref

    def _value(self, node: Expr, size: int, column: int) -> Ref:
        if node in self.given:
            own = self.size(node)
            return self._resized(node, own, size, column) if own != size else self.given[node][column]
        if self.is_uniform(node):
            return self._splat(self.uniform(node, column), size)
        if node.op == "tap":
            return self.value(node.operands[0], size, column + node.detail[0]).moved(node.detail[1])
        if node.op == "read" and size >= node.type.size:
            place = node.detail
            stride = self.memory.stride(place.view, size)
            return self.memory.load(place.view, place.element(column), stride, size).moved(place.dy)
        if self.gathers.is_run(node) and size >= node.type.size:
            return self.gathers.from_run(node, size, column)
        if node.is_condition:
            return self.registers.operator("neg", integer(size, True), self.mask(node, size, column))
        if _is_integer_cast(node) and (size <= node.type.size or keeps_value(node, self.ranges)):
            return self.value(node.operands[0], size, column)
        if (own := self._own_size(node, size)) != size:
            return self._resized(node, own, size, column)
        if node.op == "gather":
            return self.gathers.from_patch(node, column) or self._lanes(node, column, size)
        if is_float(node.type):
            return self._real(node, size, column)
        result = self._integer(node, size, column)
        return self._extended(result, node.type) if size > node.type.size and self.ranges.wraps(node) else result

    def _splat(self, node: Expr, size: int) -> Ref:
        lane = node.type if is_float(stored_lane(node.type)) else self.lane(node, min_size=size)
        lane = lane if lane.size == size else integer(size, False)
        if node.is_constant:
            return self.registers.splat(
                packed_bits(node.detail, node.type) if is_packed(node.type) else node.detail, lane
            )
        return self.registers.make(f"v_splat_{suffix(lane)}", lane, self.scalar(node))

    def _own_size(self, node: Expr, wanted: int) -> int:
        """Of the lanes in which a node is computed."""
        operands = node.operands
        if node.op == "read":
            return node.type.size
        if node.op == "gather":
            return self.gathers.size(node)
        if node.op == "cast" and (is_packed(node.type) or operands[0].type.size == 8):
            return operands[0].type.size if is_float(node.type) else self.size(node)
        if node.op in ("convert", "round_below", "trunc_below") or is_float(stored_lane(node.type)):
            return node.type.size
        if node.op == "lookup":
            return self.shape.lane if patterns.is_byte_table(node) else max(node.type.size, INT.size)
        if multiples(node) or node.op in (*_MODULAR, "lane", "cast"):
            return min(wanted, self.size(node))
        if node.op in ("<<", ">>") and not operands[1].is_constant:
            return max(node.type.size, self.shape.lane)
        if node.op == "requantise":
            return INT.size
        if node.op == "abs":
            return patterns.abs_size(self, node)
        if patterns.averaged(self, node):
            return self.size(*patterns.averaged(self, node))
        if patterns.saturated_sum(self, node):
            return self.size(node)
        return self.lane(node, *operands[: 1 if node.op == ">>" else 2], min_size=1 + (node.op in ("/", "%"))).size

    def _resized(self, node: Expr, own: int, size: int, column: int) -> Ref:
        if own < size:
            is_odd, start = self._pair(node, size, column)
            return widened(self.registers, self.value(node, size // 2, start), is_odd, self.range(node).min < 0)
        if node.type is FLOAT:
            return self.registers.call(
                "narrow", DOUBLE, *(self._lanes(node, c) for c in self.halves(size, column)), result=FLOAT
            )
        return patterns.narrowed(self, node, size, column)

    def _pair(self, node: Expr, size: int, column: int) -> tuple[int, int]:
        """Whether the column is in the odd lanes of a register half as wide, and where that register starts."""
        stride = self.shape.stride(size // 2)
        is_odd = (column + self._halos[node].left) // stride % 2
        return is_odd, column - is_odd * stride

    def _extended(self, ref: Ref, element: ElementType) -> Ref:
        """The low bits of each lane, as that type."""
        size, operator, splat = ref.lane.size, self.registers.operator, self.registers.splat
        unsigned, bits = integer(size, False), 8 * (size - element.size)
        if element.kind == "unsigned":
            return operator("&", unsigned, ref, splat(arithmetic.limits(element)[1], unsigned))
        return operator(
            ">>", integer(size, True), operator("<<", unsigned, ref, splat(bits, unsigned)), splat(bits, unsigned)
        )

    def mask(self, node: Expr, size: int, column: int) -> Ref:
        """-1 where the node is not 0."""
        key = self._graph.node("mask", INT, node), size, column
        if key not in self._values:
            self._values[key] = self._mask(node, size, column)
        return self._values[key]

    def _mask(self, node: Expr, size: int, column: int) -> Ref:
        registers, lane, node = self.registers, integer(size, True), bare(node, self.ranges)
        if self.is_uniform(node):
            test = self.uniform(node, column)
            test = test if test.is_condition else self._graph.node("!=", INT, test, self._graph.constant(0, test.type))
            return self._splat(self._graph.node("neg", INT, test), size)
        if node.op in ("&&", "||"):  # by way of values, so that a long chain does not recurse too deeply
            return registers.operator(node.op[0], lane, *(self._mask_of_value(c, size, column) for c in node.operands))
        compared = node.operands if node.is_condition else (node,)
        own = self.lane(*compared)
        if own.size > size:
            halves = (self.mask(node, 2 * size, each) for each in self.halves(size, column))
            return registers.call("narrow", integer(2 * size, True), *halves, result=integer(size, False)).seen_as(lane)
        if own.size < size:
            is_odd, start = self._pair(node, size, column)
            return widened(registers, self.mask(node, size // 2, start), is_odd, True)
        sides = [*(self.value(each, size, column) for each in compared), registers.splat(0, own)][:2]
        return registers.operator(node.op if node.is_condition else "!=", own, *sides, result=lane)

    def _mask_of_value(self, node: Expr, size: int, column: int) -> Ref:
        if node.op in ("&&", "||"):
            self.value(node, size, column)
        return self.mask(node, size, column)

    def _select(self, node: Expr, lane: ElementType, column: int) -> Ref:
        test, *sides = node.operands
        if self.is_uniform(test) and (test := self.uniform(test, column)).is_constant:
            return self.value(sides[not test.detail], lane.size, column)
        chosen, other = (self.value(side, lane.size, column).seen_as(lane) for side in sides)
        if self.is_uniform(node.operands[0]):
            return chosen if chosen == other else self.registers.make("choose", lane, self.scalar(test), chosen, other)
        return self.registers.make(f"v_select_{suffix(lane)}", lane, self.mask(test, lane.size, column), chosen, other)

    def _real(self, node: Expr, size: int, column: int) -> Ref:
        registers, op, lane = self.registers, node.op, stored_lane(node.type)
        if op == "select":
            return self._select(node, self.lane(node) if is_packed(node.type) else lane, column)
        if op == "lookup":
            return self._lookup(node, size, column)
        if op == "cast":
            return self._real_cast(node, node.operands[0], column)
        operands = [self.value(each, size, column) for each in node.operands]
        if op == "convert":
            source = node.operands[0].type
            whole = patterns.widened_at_once(registers, operands[0])
            return registers.make(f"v_{suffix(lane)}_from_{suffix(source)}", lane, whole.seen_as(source))
        if op in ("+", "-", "*", "/", "neg"):
            return registers.operator(op, lane, *operands)
        if op in ("min", "max"):
            numbers = [_is_number(each) for each in node.operands]  # the quick form gives its second for a NaN
            return registers.call(
                "f" * (not any(numbers)) + op, lane, *operands[:: -1 if numbers == [True, False] else 1]
            )
        if op in _FLOAT_FUNCTIONS or (op in ("exp", "log", "tanh") and lane is FLOAT):
            return registers.call(op, lane, *operands)
        return self._lanes(node, column)

    def _real_cast(self, node: Expr, source: Expr, column: int) -> Ref:
        registers, bits = self.registers, integer(FLOAT.size, False)
        if is_packed(node.type):
            return registers.make("v_to_f16" if node.type is HALF else "v_to_bf16", bits, self.value(source, 4, column))
        if source.type is HALF and source.op == "read" and self.memory.stride(source.detail.view, FLOAT.size) == 1:
            address = self.memory.source(source.detail.view, source.detail.element(column)).moved(source.detail.dy)
            return registers.make("v_load_f16", FLOAT, address)
        if source.type is HALF:
            return registers.make("v_from_f16", FLOAT, self.value(source, FLOAT.size, column).seen_as(bits))
        if is_packed(source.type):
            return registers.operator("<<", bits, self.value(source, 4, column), registers.splat(16, bits)).seen_as(
                FLOAT
            )
        is_odd, start = self._pair(node, DOUBLE.size, column)
        return widened(registers, self.value(source, FLOAT.size, start), is_odd, True)

    def _integer(self, node: Expr, size: int, column: int) -> Ref:
        registers, op, operands = self.registers, node.op, node.operands
        if multiples(node):
            return patterns.total(self, node, size, column)
        if op == "lookup":
            return self._lookup(node, size, column)
        if op == "cast":
            return self.value(operands[0], size, column)
        if op == "lane":
            lane = integer(size, False)
            iota = registers.make(f"v_iota_{suffix(lane)}", lane)
            return patterns.combined(registers, lane, [(iota, self.shape.stride(size))], column)
        if op in _MODULAR:
            lane = self.lane(node, *operands[op == "select" :], min_size=size)
            lane = integer(size, False) if lane.size > size or self.ranges.wraps(node) else lane
            if op == "select":
                return self._select(node, lane, column)
            return registers.operator(op, lane, *(self.value(each, size, column) for each in operands))
        if op in ("convert", "round_below", "trunc_below"):
            real = self.value(operands[0], size, column)
            if op == "convert":
                return registers.make(f"v_{suffix(node.type)}_from_{suffix(real.lane)}", node.type, real)
            return registers.call(op, FLOAT, real, constant(node.detail, FLOAT), result=INT)
        if op in ("<<", ">>"):
            return self._shift(node, size, column)
        if op in ("/", "%"):
            is_simple = operands[1].is_constant and operands[1].detail > 0
            return patterns.divided(self, node, size, column) if is_simple else self._lanes(node, column, size)
        if op == "abs":
            return patterns.absolute(self, node, size, column)
        if op in ("popcount", "requantise"):
            lane = integer(size, is_signed=op != "popcount")
            return registers.call(op, lane, *(self.value(each, size, column) for each in operands))
        if terms := patterns.saturated_sum(self, node):
            return registers.call(terms[0], terms[1], *(self.value(each, size, column) for each in terms[2:]))
        return registers.call(
            op, self.lane(*operands, min_size=size), *(self.value(each, size, column) for each in operands)
        )

    def _shift(self, node: Expr, size: int, column: int) -> Ref:
        registers, (value, count), bits = self.registers, node.operands, 8 * node.type.size
        if pair := patterns.averaged(self, node):
            return registers.call("average", integer(size, False), *(self.value(each, size, column) for each in pair))
        lane = self.lane(value, min_size=size) if node.op == ">>" else integer(size, False)
        shifted = self.value(value, size, column).seen_as(lane)
        if count.is_constant and count.detail % bits >= 8 * size and lane is integer(size, False):
            return registers.splat(0, lane)
        if count.is_constant:
            return registers.make(node.op, lane, shifted, constant(min(count.detail % bits, 8 * size - 1)))
        counts = registers.operator("&", lane, self.value(count, size, column), registers.splat(bits - 1, lane))
        return registers.operator(node.op, lane, shifted, counts)

    def _lookup(self, node: Expr, size: int, column: int) -> Ref:
        registers, element = self.registers, stored_lane(node.type)
        index = self.value(node.operands[0], size, column)
        if patterns.is_byte_table(node):
            count = constant(len(node.detail.values) if isinstance(node.detail, Table) else node.detail.size)
            table, byte = registers.make("table", element, count, detail=(node.detail, node.type)), integer(1, False)
            found = registers.make("v_lookup_u8", byte, table, index.seen_as(byte), count).seen_as(integer(size, False))
            return found if size == 1 else self._extended(found, element)
        array, index = (
            registers.make("array", node.type, detail=(node.detail, node.type)),
            index.seen_as(integer(size, True)),
        )
        if element.size < INT.size:
            return registers.make(f"v_gather_{suffix(element)}_as_i32", INT, array, index)
        return registers.make(f"v_gather_{suffix(element)}", element, array, index)

    def _lanes(self, node: Expr, column: int, size: int = 0) -> Ref:
        """What has no vector form. Its operands become new leaves, which may have any value of their types."""
        graph, size = self._graph, size or max(each.type.size for each in (node, *node.operands))
        operands = [self.value(each, size, column).seen_as(self.lane(each, min_size=size)) for each in node.operands]
        if node.op == "cast" and node.operands[0].type is DOUBLE:
            return operands[0]
        leaves = (graph.node("operand", each.type, detail=index) for index, each in enumerate(node.operands))
        lane = DOUBLE if node.op == "cast" else self.lane(node, min_size=size)
        alone = graph.node(node.op, node.type, *leaves, detail=node.detail)
        return self.registers.make("lanes", lane, *operands, detail=alone)


def _is_number(node: Expr) -> bool:
    """Whether a float is never NaN, as a running minimum or maximum that starts from a constant is not."""
    while node.op in ("min", "max") and not node.operands[1].is_constant:
        node = node.operands[0]
    last = node.operands[1] if node.op in ("min", "max") else node
    return last.is_constant and not math.isnan(last.detail)


def _is_integer_cast(node: Expr) -> bool:
    return node.op == "cast" and not is_float(node.type) and not is_float(node.operands[0].type)
