"""Turns registers into statements. One that is used once, and at once, is part of its user's expression."""

from collections import Counter
from collections.abc import Callable, Container, Sequence

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant, do
from ttlgen.language.arithmetic import COMPARISONS
from ttlgen.language.graph import Expr, Table
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu import gathers
from ttlgen.lower.cpu.loops import STREAM
from ttlgen.lower.cpu.memory import Address
from ttlgen.lower.cpu.registers import Constant, Operand, Register, integer, lanes, suffix, vector
from ttlgen.lower.cpu.timing import Timing
from ttlgen.lower.cpu.uniforms import Context, R, Uniforms
from ttlgen.lower.scalars import ARGS, Scalars

_LANE = ir.Name("lane")
_BYTE = integer(1, False)
_NAMES = {
    "+": "sum",
    "-": "difference",
    "*": "product",
    "v_dot": "pairs",
    "v_even": "even",
    "v_odd": "odd",
    "v_min": "low",
    "v_max": "high",
}
_MAX_TERMS = 8  # operands and operations in one expression, before it gets a variable


class RegisterCode:
    """`address(address, row)` gives a pointer. The registers in `held` get variables."""

    def __init__(
        self,
        context: Context,
        namer: Namer,
        timing: Timing,
        address: Callable[[Address, int], ir.Value],
        held: Container[Register] = (),
    ) -> None:
        self._context, self._namer, self._timing, self._address, self._held = context, namer, timing, address, held
        uses = [(user, ref) for user in timing.order for ref in user.refs]
        self._uses = Counter(ref.register for _, ref in uses)
        self._indices = {ref.register for user, ref in uses if user.op == "v_lookup_u8"}  # which it reads many times
        self._indexed = {ref.register for user, ref in uses if user.op == "lanes"}
        self._joined = {ref.register for user, ref in uses if len(user.refs) > 3}
        self._hoisted = {ref.register for user, ref in uses if user.varies and not ref.register.varies}
        scalars = [(user, ref) for user, ref in uses if ref.register.op == "scalar"]
        requests = [(ref.register.detail, timing.row[user] + ref.dy) for user, ref in scalars]
        self.uniforms = Uniforms(
            context, namer, requests, {r.register.detail for user, r in scalars if user.op == "choose"}
        )
        self.streams = False
        self.reused: Container[Register] = ()  # by code that is unrolled
        self.arrays: list[tuple[Register, ir.Name]] = []  # those that keep a value for each row
        self.values: dict[Register, ir.Value] = {}
        self._terms: dict[Register, int] = {}
        self._comments: list[str] = []
        self._said: set[str] = set()

    def invariants(self) -> Statements:
        return [
            *self.uniforms.statements[0],
            *self.statements([each for each in self._timing.order if not each.varies]),
        ]

    def statements(self, registers: Sequence[Register]) -> Statements:
        code: Statements = []
        for register in registers:
            if not register.is_leaf:
                self._comments += [text for text in register.comment if text not in self._said]
                self._said.update(register.comment)
                if own := self._defined(register):
                    code += [*map(ir.Comment, self._comments), *own]
                    self._comments.clear()
        return code

    def value(self, operand: Operand, row: int = 0) -> ir.Value:
        if isinstance(operand, Constant):
            return ir.Literal(operand.number, operand.element) if operand.element else ir.value(int(operand.number))
        register, row = operand.register, row + operand.dy
        match register.op:
            case "address":
                return self._address(register.detail, row)
            case "scalar":
                return self.uniforms.value(register.detail, row)
            case "array":
                return self._array(register)
            case "table":
                return self.values[register].address
        value = self.values[register]
        if register.varies and self._timing.delay[register]:
            value = value[R + (row - self._timing.row[register] - self._timing.start[register])]
        return value if operand.lane is register.lane else ir.Cast(vector(operand.lane), value)

    def _array(self, register: Register) -> ir.Value:
        table, element = register.detail
        array = (
            ir.Name(self._context.needs.table(table, element)) if isinstance(table, Table) else ARGS.arrow(table.name)
        )
        return ir.call("TTLGEN_FLAT", array)

    def _defined(self, register: Register) -> Statements:
        operands = [self.value(each, self._timing.row[register]) for each in register.operands]
        if register.op == "put" and self.streams:
            return [
                do(
                    "ttlgen_put",
                    operands[0],
                    self.value(register.refs[1].seen_as(_BYTE), self._timing.row[register]),
                    STREAM,
                )
            ]
        if register.op == "put" or register.op.startswith("v_store"):
            return [do(f"v_store_{suffix(register.lane)}" if register.op == "put" else register.op, *operands)]
        if register.op == "table":
            name = self.values[register] = ir.Name(self._namer.fresh(f"{register.detail[0].name}_vectors"))
            return [
                ir.Let(ir.Type("v_table"), name),
                do("v_load_table", name.address, self._array(register), *operands),
            ]
        if register.op in gathers.OPERATIONS:
            self.values[register], code = gathers.defined(register, operands, self._namer, self._context.needs)
            return code
        if register.op == "lanes":
            return self._by_lanes(register, operands)
        if register.op.startswith("v_splat") and register.refs and register.refs[0].lane.size > register.lane.size:
            operands = [ir.Cast(ir.Type(register.lane), *operands)]
        value = _expression(register, operands)
        is_reused = register in self.reused or register in self._indices or self._uses[register] > 1
        if register.op == f"v_load_{suffix(register.lane)}" and is_reused:
            value = ir.call(f"v_load_once_{suffix(register.lane)}", *operands)
        terms = 1 + sum(self._terms.get(ref.register, 1) for ref in register.refs)
        is_delayed = register.varies and self._timing.delay[register] > 0
        is_wanted = is_delayed or register in self._held or register in self._indexed
        is_worthy = (
            self._uses[register] > 1
            or register.name
            or terms > (3 if register in self._joined else _MAX_TERMS)
            or register in self._hoisted
        )
        if not (is_wanted or (is_worthy and register.refs)):
            self.values[register], self._terms[register] = value, terms
            return []
        name = self.values[register] = ir.Name(self._namer.fresh(register.name or _name_for(register)))
        if not is_delayed:
            return [constant(name, value, vector(register.lane))]
        self.arrays.append((register, name))
        return [ir.Assign(name[R - self._timing.start[register]], value)]

    def _by_lanes(self, register: Register, operands: Sequence[ir.Value]) -> Statements:
        node: Expr = register.detail
        scalars = Scalars(self._context.ranges, self._namer, self._context.needs, {})
        given = zip(node.operands, operands, register.refs, strict=True)
        scalars.compute([node], {leaf: (value[_LANE], ref.lane) for leaf, value, ref in given})
        name = self.values[register] = ir.Name(self._namer.fresh(register.name or "value"))
        scalars.emit(ir.Assign(name[_LANE], scalars.stored(node, node.type)))
        code: Statements = [
            ir.Let(vector(register.lane), name, ir.call(f"v_splat_{suffix(register.lane)}", 0)),
            ir.For(ir.INT, _LANE, 0, lanes(register.lane.size), scalars.statements, hint="V_ROLLED"),
        ]
        if not (register.varies and self._timing.delay[register]):
            return code
        rows = self.values[register] = ir.Name(self._namer.fresh(f"{name.text}_rows"))
        self.arrays.append((register, rows))
        return [*code, ir.Assign(rows[R - self._timing.start[register]], name)]


def _expression(register: Register, operands: Sequence[ir.Value]) -> ir.Value:
    if register.op.startswith("v_"):
        return ir.call(register.op, *operands)
    if register.op == "choose":
        return ir.Select(*operands)
    if len(operands) == 1:
        return ir.Unary("-" if register.op == "neg" else register.op, *operands)
    value = ir.Binary(register.op, operands[0], operands[1])
    return ir.Cast(vector(register.lane), value) if register.op in COMPARISONS else value


def _name_for(register: Register) -> str:
    first = register.refs[0].register if register.refs else register
    if first.op == "address" and register.op.startswith("v_load"):
        return f"{first.detail.view.name}_vector"
    return _NAMES.get(register.op.rpartition("_")[0] or register.op, "test" if register.op in COMPARISONS else "value")
