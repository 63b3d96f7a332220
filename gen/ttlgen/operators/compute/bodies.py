"""Prints each pass as a function that computes one column of one row."""

from dataclasses import dataclass
from typing import NamedTuple

from ttlgen import ir
from ttlgen.c_text import times
from ttlgen.ir.printer import printed
from ttlgen.language.arithmetic import DOUBLE, FLOAT, INT, is_float, is_packed, limits
from ttlgen.language.graph import Expr, in_order
from ttlgen.language.namer import Namer
from ttlgen.language.ranges import Range
from ttlgen.lower.scalars import Needs, Scalars
from ttlgen.operators.compute.rows import widest_strip
from ttlgen.operators.compute.signature import SIZES, Signature
from ttlgen.plan.lines import Element, Line, Pass, row_name
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec.kernel import AXES, Parameter
from ttlgen.spec.types import ElementType
from ttlgen.targets.dialect import C, Dialect

_I = ir.Name("i")
_LONG_CHAIN = 14
_ODD_ROW = "ttlgen_odd_row"
_GIVEN = ("param", "position", "size", "load", "reduce")


class Row(NamedTuple):
    """A pointer argument."""

    name: str
    line: Line
    dy: int
    is_written: bool


class Value(NamedTuple):
    """Any other argument."""

    name: str
    type: str  # C, ready to be followed by the name
    source: str  # C, in the templates' variables; the name itself if they have it already


class Reduction(NamedTuple):
    name: str
    element: ElementType
    combine: str  # the helper that joins two values
    start: str
    narrow: "Reduction | None" = None

    @property
    def partial(self) -> "Reduction":
        """What a pass adds to: the total of at most one strip."""
        return self.narrow or self


@dataclass(frozen=True)
class Body:
    step: Pass
    function: str
    rows: tuple[Row, ...]
    values: tuple[Value, ...]
    reductions: tuple[Reduction, ...]
    statements: tuple[ir.Statement, ...]

    @property
    def uses_column(self) -> bool:
        return any(not row.line.tensor or row.line.tensor.has("x") for row in self.rows) or any(
            value.source == "x" for value in self.values
        )

    @property
    def length(self) -> int:
        return len(printed(self.statements, C))

    @property
    def uses_row(self) -> bool:
        return any(value.source in ("row", "row & 1") or " row," in value.source for value in self.values)

    @property
    def alternates(self) -> bool:
        """Whether even and odd rows differ."""
        return any(value.name == _ODD_ROW for value in self.values)

    def arguments(self, start: str | None = None, is_odd: bool | None = None) -> list[str]:
        """The rows and values of a call. A loop may count its turns from `start`, or know which rows it has."""
        moves = {row.name: row.line.cell for row in self.rows if not row.is_written}
        moves |= {value.name: self.step.every for value in self.values if value.source == "x"}
        code = {name: f"{name} + {times(start, scale)}" for name, scale in moves.items()} if start else {}
        code |= {} if is_odd is None else {_ODD_ROW: str(int(is_odd))}
        names = [*(row.name for row in self.rows), *(value.name for value in self.values)]
        return [code.get(name, name) for name in names]


class Bodies:
    def __init__(self, pipeline: Pipeline, signature: Signature, dialect: Dialect, needs: Needs) -> None:
        self._pipeline, self._signature, self._dialect = pipeline, signature, dialect
        self._namer = Namer(pipeline.namer.taken)
        self.needs = needs
        self.reductions = {node: self._reduction(node) for node in pipeline.reductions}
        self.reduced = {reduction.name for reduction in self.reductions.values()}
        self._arrays: dict[object, str] = {p: self._namer.fresh(p.name) for p in pipeline.kernel.parameters if p.size}
        self.conversions = {feed: self._conversion("unpack", feed) for feed in pipeline.feeds}
        self.conversions |= {sink: self._conversion("pack", sink) for sink in pipeline.sinks}
        self.passes = [self._body(step) for step in pipeline.passes]
        self.row_pass = self._body(pipeline.row_pass) if pipeline.row_pass else None
        interface = signature.interface
        declared = [*(operand.element for operand in interface.operands), *(s.element for s in interface.scalars)]
        types = *declared, *(node.type for node in pipeline.nodes)
        self.uses_floats, self.uses_double = any(map(is_float, types)), DOUBLE in types

    @property
    def has_long_chain(self) -> bool:
        """Whether some pass would spend its time waiting for one float operation after another."""
        for step in self._pipeline.passes:
            lengths: dict[Expr, int] = {}
            for node in in_order(step.roots, {*step.reads, *self._pipeline.reductions}):
                own = _LONG_CHAIN if node.op in ("exp", "log", "tanh") else is_float(node.type) and bool(node.operands)
                lengths[node] = own + max((lengths.get(operand, 0) for operand in node.operands), default=0)
            if max(lengths.values()) >= _LONG_CHAIN:
                return True
        return False

    def of(self, step: Pass) -> Body:
        return next(body for body in self.passes if body.step is step)

    def _conversion(self, operation: str, line: Line) -> str:
        """How an element is converted between a line and its tensor, as a format."""
        is_converted = line.element is FLOAT and is_packed(line.stored)
        return self.needs.helper(operation, line.stored) + "(%s)" if is_converted else "%s"

    def _reduction(self, node: Expr) -> Reduction:
        element = node.type
        least, most = (-float("inf"), float("inf")) if is_float(element) else limits(element)
        combine, start = {"sum": ("sum", 0), "max": ("max", least), "min": ("min", most)}[node.detail]
        name = self._namer.fresh(node.name or f"row_{node.detail}")
        narrow = Reduction(name, INT, self.needs.helper("sum", INT), "0") if self._strip_fits_int(node) else None
        return Reduction(
            name, element, self.needs.helper(combine, element), self._dialect.literal(start, element), narrow
        )

    def _strip_fits_int(self, node: Expr) -> bool:
        if node.detail != "sum" or is_float(node.type) or node.type.size <= INT.size:
            return False
        (term,), count = node.operands, widest_strip(self._pipeline)
        return Range.around(count * bound for bound in self._pipeline.ranges[term]).fits(INT)

    def _body(self, step: Pass) -> Body:
        namer = Namer(self._namer.taken)
        rows: dict[tuple[Line, int], Row] = {}

        def code_of(element: Element, is_written: bool = False) -> ir.Value:
            line, dx, dy, part = element
            if (line, dy) not in rows:
                rows[line, dy] = Row(namer.fresh(row_name(line.name, dy)) if dy else line.name, line, dy, is_written)
            scale = line.cell * step.every // line.every if line.tensor is None or line.tensor.has("x") else 0
            return ir.Name(rows[line, dy].name)[scale * _I + (dx // line.every * line.cell + part)]

        given = {node: (code_of(element), element.line.element) for node, element in step.reads.items()}
        leaves = {*given, *(node for node in self._pipeline.nodes if node.op in _GIVEN or _is_row_parity(node))}
        values: dict[object, Value] = {}
        for node in in_order(step.roots, leaves):
            if node in leaves and node not in given:
                values[node] = value = self._value(node, namer)
                given[node] = ir.Name(value.name) + step.every * node.is_x * _I, node.type
            elif node not in given and _is_x_as_float(node) and node.operands[0] in values:  # and is not a stage
                given[node] = ir.call(self.needs.helper("position", FLOAT), ir.Name("x"), step.every * _I), FLOAT
            elif node.op == "lookup" and node not in given and isinstance(node.detail, Parameter):
                pointer = f"const {'__global ' * self._dialect.is_opencl}{self._dialect.type(node.type)} *"
                values[node.detail] = Value(self._arrays[node.detail], pointer, f"args->{node.detail.name}")

        printer = Scalars(
            self._pipeline.ranges, namer, self.needs, {p: ir.Name(name) for p, name in self._arrays.items()}
        )
        printer.compute(step.roots, given)
        # A load after a store must be repeated, as the two might overlap, and can stop clang from vectorising.
        for element, value_written in step.writes if len(step.writes) > 1 else ():
            printer.hold(value_written, f"new_{element.line.name}")
        for element, value_written in step.writes:
            is_word = element.line.tensor and value_written.type is not element.line.element
            target = code_of(element, is_written=True)
            if is_word:
                store = self.needs.helper("store", element.line.element, value_written.type)
                word = printer.stored(value_written, value_written.type)
                printer.emit(ir.Do(ir.call(store, target.address, word)), value_written)
            else:
                printer.assign(target, element.line.element, value_written)
        for node in step.reductions:
            name, element_type, combine, *_ = self.reductions[node].partial
            (term,) = node.operands
            total = ir.Unary("*", ir.Name(name))
            printer.emit(ir.Assign(total, ir.call(combine, printer.stored(term, element_type), total)), term)
        return Body(
            step,
            f"ttlgen_compute_{self.needs.function_names.fresh(step.name + self._pipeline.form.suffix)}",
            tuple(sorted(rows.values(), key=lambda row: (row.is_written, row.line.name, row.dy))),
            tuple(values.values()),
            tuple(self.reductions[node] for node in step.reductions),
            tuple(printer.statements),
        )

    def _value(self, node: Expr, namer: Namer) -> Value:
        kind = f"const {self._dialect.type(node.type)} "
        match node.op:
            case "param":
                return Value(namer.fresh(node.detail.name), kind, f"args->{node.detail.name}")
            case "position":
                name = ("x", "row", "z")[node.detail]
                return Value(name, kind, name)
            case "&":
                return Value(_ODD_ROW, kind, "row & 1")
            case "size":
                axis = AXES[node.detail]
                return Value(namer.fresh(f"output_{SIZES[axis]}"), kind, self._signature.size(axis))
            case "reduce":
                return Value(self.reductions[node].name, kind, self.reductions[node].name)
        tensor, channel, (_, dy, dz) = node.detail
        source = f"ttlgen_value_of_{tensor.name}(args, batch, z, row, {channel}, {dz}, {dy})"
        return Value(namer.fresh(tensor.name), kind, source)


def _is_x_as_float(node: Expr) -> bool:
    return node.op == "cast" and node.type is FLOAT and node.operands[0].is_x


def _is_row_parity(node: Expr) -> bool:
    return node.op == "&" and [(each.op, each.detail) for each in node.operands] == [("position", 1), ("const", 1)]
