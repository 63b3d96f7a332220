"""Reductions along a row, in vectors. A pass adds the result for its columns to each row's total."""

import math

from ttlgen import ir
from ttlgen.ir.shorthand import Statements
from ttlgen.language.arithmetic import INT, LONG, ULONG, Number, is_float, limits
from ttlgen.language.graph import Expr
from ttlgen.language.namer import Namer
from ttlgen.language.ranges import Range
from ttlgen.lower.cpu.loops import COUNT
from ttlgen.lower.cpu.memory import Unfit
from ttlgen.lower.cpu.registers import integer, suffix, vector
from ttlgen.lower.cpu.statements import RegisterCode
from ttlgen.lower.cpu.uniforms import COLUMN, R
from ttlgen.lower.cpu.vectors import Vectors
from ttlgen.lower.scalars import Needs
from ttlgen.plan.passes import Reduction
from ttlgen.spec.types import ElementType

MOST_COLUMNS = 16384  # of one call of a pass, so that its integers do not overflow
MOST_ITERATIONS = 256  # so that its floats keep their precision


def identity(operation: str, element: ElementType) -> Number:
    least, most = (-math.inf, math.inf) if is_float(element) else limits(element)
    return {"sum": 0, "max": least, "min": most}[operation]


def combined(needs: Needs, reduction: Reduction, value: ir.Value, total: ir.Value) -> ir.Value:
    return ir.call(needs.helper(reduction.operation, reduction.type), value, total)


class Total:
    def __init__(self, vectors: Vectors, reduction: Reduction, term: Expr) -> None:
        self._reduction, self._shape = reduction, vectors.shape
        self._lane = self._sums = vectors.lane(term)
        if reduction.operation == "sum" and not is_float(term.type):
            self._lane, self._sums = _lanes_of_sum(vectors, reduction, term)
        size = self._lane.size
        if size == 1 and vectors.shape.most_columns > 256:
            raise Unfit
        self.terms = [
            vectors.value(term, size, column).seen_as(self._lane) for column in range(vectors.shape.stride(size))
        ]

    def statements(self, code: RegisterCode, namer: Namer, needs: Needs) -> tuple[Statements, Statements, Statements]:
        """For before the loop, in it and after it. Floats take turns at two sums, so as not to wait for one."""
        name, operation, lane = self._reduction.name, self._reduction.operation, self._lane
        sums = [ir.Name(namer.fresh(f"{name}_lanes")) for _ in range(1 + is_float(lane))]
        before: Statements = [ir.Let(vector(self._sums), each, self._identity(self._sums)) for each in sums]
        terms = [ir.Name(namer.fresh("term")) for _ in self.terms]
        within: Statements = [
            ir.Let(vector(lane), term, code.value(ref)) for term, ref in zip(terms, self.terms, strict=True)
        ]
        masked = [ir.Assign(term, self._inside(term, column)) for column, term in enumerate(terms)]
        rest = COUNT - COLUMN
        within.append(ir.If(ir.call("TTLGEN_RARELY", rest < self._shape.columns), masked))
        value: ir.Value = sums[0]
        for term in terms:
            value = self._added(term, value)
        if len(sums) > 1:
            latest = ir.Name(namer.fresh("latest"))
            within += [
                ir.Let(vector(lane).const, latest, value),
                ir.Assign(sums[0], sums[1]),
                ir.Assign(sums[1], latest),
            ]
        else:
            within.append(ir.Assign(sums[0], value))
        whole = ir.call(f"v_reduce_{operation}_{suffix(self._sums)}", self._added(*sums) if len(sums) > 1 else sums[0])
        total = ir.Name(name)[R]
        whole = whole if self._sums is self._reduction.type else ir.Cast(ir.Type(self._reduction.type), whole)
        return before, within, [ir.Assign(total, combined(needs, self._reduction, whole, total))]

    def _identity(self, lane: ElementType) -> ir.Value:
        return ir.call(f"v_splat_{suffix(lane)}", ir.Literal(identity(self._reduction.operation, lane), lane))

    def _inside(self, term: ir.Value, column: int) -> ir.Value:
        lane, counted = self._lane, integer(self._lane.size, self._lane.size > 1)
        columns = self._shape.stride(lane.size) * ir.call(f"v_iota_{suffix(counted)}") + column
        test = columns < ir.call(f"v_splat_{suffix(counted)}", ir.Cast(ir.Type(counted), COUNT - COLUMN))
        mask = ir.Cast(vector(integer(lane.size, True)), test)
        return ir.call(f"v_select_{suffix(lane)}", mask, term, self._identity(lane))

    def _added(self, term: ir.Value, total: ir.Value) -> ir.Value:
        if self._reduction.operation != "sum":
            return ir.call(f"v_{self._reduction.operation}_{suffix(self._lane)}", term, total)
        if self._lane.size == 2:
            return ir.call("v_dot_add_i16", total, term, ir.call("v_pair_i16", 1, 1))
        return ir.Binary("+", total, ir.call("v_sum_bytes", term) if self._lane.size == 1 else term)


def _lanes_of_sum(vectors: Vectors, reduction: Reduction, term: Expr) -> tuple[ElementType, ElementType]:
    """Of the terms, and of their sums."""
    spread = vectors.range(term)
    for lane, sums in (integer(1, False), LONG), (integer(2, True), INT):
        if lane.size >= vectors.shape.lane and spread.fits(lane):
            return lane, sums
    if vectors.shape.lane <= INT.size and Range.around(MOST_COLUMNS * bound for bound in spread).fits(INT):
        return INT, INT
    wrapping = integer(reduction.type.size, False) if vectors.shape.lane <= INT.size else ULONG
    return wrapping, wrapping
