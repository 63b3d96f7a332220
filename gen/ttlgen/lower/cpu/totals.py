"""Reductions along a row, in vectors. A pass adds the result for its columns to each row's total."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant, do
from ttlgen.language.arithmetic import INT, LONG, ULONG, identity, is_float
from ttlgen.language.graph import Expr
from ttlgen.language.namer import Namer
from ttlgen.language.ranges import Range
from ttlgen.language.sums import bare
from ttlgen.lower.cpu.memory import WIDEST_VECTOR, Shape, Unfit
from ttlgen.lower.cpu.registers import integer, suffix, vector
from ttlgen.lower.cpu.statements import RegisterCode
from ttlgen.lower.cpu.uniforms import R
from ttlgen.lower.cpu.vectors import Vectors
from ttlgen.lower.scalars import Needs
from ttlgen.plan.passes import Pass, Reduction
from ttlgen.spec.types import ElementType

MAX_COLUMNS = 16384  # of one call of a pass, so that its integers do not overflow
MAX_ITERATIONS = 256  # so that its floats keep their precision
RUN_ITERATIONS = 64  # after which the float sums of a long call start again, which keeps their precision too
_SHORT = integer(2, True)
FOLDED_ROWS = 8  # whose lanes are joined together; a pass touches that many totals, however few rows it has
REST = ir.Name("rest")  # the columns of the last iteration


def has_long_float_sums(step: Pass) -> bool:
    return any(each.is_for_total and each.operation == "sum" and is_float(each.type) for each in step.reductions)


def max_iterations(step: Pass, max_columns: int, has_runs: bool) -> int:
    """Of one call. For a total, lanes of integers are joined in 64 bits, so each can take `MAX_COLUMNS` terms."""
    usual = min(MAX_ITERATIONS, MAX_COLUMNS // max_columns)
    is_precise = has_runs or not has_long_float_sums(step)
    is_long = is_precise and all(each.is_for_total and not each.extreme for each in step.reductions)
    return usual * (WIDEST_VECTOR // INT.size) if is_long else usual


def combined(needs: Needs, reduction: Reduction, value: ir.Value, total: ir.Value) -> ir.Value:
    return ir.call(needs.helper(reduction.operation, reduction.type), value, total)


class TotalCode(NamedTuple):
    before_rows: Sequence[ir.Statement]
    before_row: Sequence[ir.Statement]
    iteration: Sequence[ir.Statement]
    after_row: Sequence[ir.Statement]
    after_rows: Sequence[ir.Statement]
    after_run: Sequence[ir.Statement] = ()


def for_rows(*body: ir.Statement) -> ir.Statement:
    return ir.For(ir.INT, R, 0, FOLDED_ROWS, body)


def splat(value: ir.Value | float, lane: ElementType) -> ir.Value:
    return ir.call(f"v_splat_{suffix(lane)}", value if isinstance(value, ir.Value) else ir.Literal(value, lane))


def before_rest(shape: Shape, lane: ElementType, column: int, term: ir.Value, skipped: ir.Value) -> ir.Value:
    """A register of the last iteration, with `skipped` in its spare lanes."""
    counted = integer(lane.size, lane.size > 1)
    columns = shape.stride(lane.size) * ir.call(f"v_iota_{suffix(counted)}") + column
    mask = ir.Cast(vector(integer(lane.size, True)), columns < splat(ir.Cast(ir.Type(counted), REST), counted))
    return ir.call(f"v_select_{suffix(lane)}", mask, term, skipped)


class Total:
    def __init__(self, vectors: Vectors, reduction: Reduction, term: Expr) -> None:
        self._reduction, self._shape = reduction, vectors.shape
        self._lane = self._sums = vectors.lane(term)
        if reduction.operation == "sum" and not is_float(term.type):
            self._lane, self._sums = _lanes_of_sum(vectors, reduction, term)
        is_int_sum = self._sums is self._lane is INT and reduction.operation == "sum"
        factors = _short_factors(vectors, term) if is_int_sum else []
        self._lane, self._is_product = (_SHORT, True) if factors else (self._lane, False)
        size = self._lane.size
        if size == 1 and vectors.shape.max_columns > 255:
            raise Unfit
        columns = range(vectors.shape.stride(size))
        self.terms = [vectors.value(each, size, c).seen_as(self._lane) for each in factors or [term] for c in columns]

    def code(self, code: RegisterCode, namer: Namer, needs: Needs, first: ir.Value, has_runs: bool) -> TotalCode:
        """For the rows from `first` on. Each term waits for the next iteration, so that the last can be masked.

        Floats take turns at two sums, so as not to wait for one.
        """
        name, lane, sums_type = self._reduction.name, self._lane, vector(self._sums)
        rows, results = (ir.Name(namer.fresh(f"{name}_{part}")) for part in ("of_rows", "found"))
        sums = [ir.Name(namer.fresh(f"{name}_lanes")) for _ in range(1 + is_float(lane))]
        terms = [ir.Name(namer.fresh("term")) for _ in self.terms]
        starts = [ir.Let(sums_type, each, self._identity(self._sums)) for each in sums]
        starts += [ir.Let(vector(lane), term, self._identity(lane)) for term in terms]
        iteration: Statements = [ir.Assign(sums[0], self._added(terms, sums[0]))]
        if len(sums) > 1:
            latest = constant(ir.Name(namer.fresh("latest")), self._added(terms, sums[0]), sums_type)
            iteration = [latest, ir.Assign(sums[0], sums[1]), ir.Assign(sums[1], latest.name)]
        iteration += [ir.Assign(term, code.value(ref)) for term, ref in zip(terms, self.terms, strict=True)]
        first_terms, skipped = enumerate(terms[: self._shape.stride(lane.size)]), self._identity(lane)
        masked = [ir.Assign(term, before_rest(self._shape, lane, c, term, skipped)) for c, term in first_terms]
        after_run: Statements = []
        if has_runs and self._reduction.operation == "sum" and is_float(lane):
            earlier = ir.Name(namer.fresh(f"{name}_of_runs"))
            starts.append(ir.Let(sums_type, earlier, self._identity(lane)))
            after_run = [ir.Assign(earlier, self._added(sums[1:], sums[0]), "+")]
            after_run += (ir.Assign(each, self._identity(lane)) for each in sums)
            sums.append(earlier)
        of_row, joined, finish = self._added([*sums[1:], *terms], sums[0]), self._sums, Statements(masked)
        if self._reduction.is_for_total and self._reduction.operation == "sum" and joined is INT:
            finish.append(ir.Assign(sums[0], of_row))
            even, odd = (ir.call(f"v_{half}_i32", sums[0]) for half in ("even", "odd"))
            of_row, joined = ir.Binary("+", even, odd), LONG
        found: ir.Value = results[R]
        total, element = ir.Name(name)[first + R], ir.Type(self._reduction.type)
        if joined is not self._reduction.type:
            found = ir.Cast(element, found)
        return TotalCode(
            [ir.Let(vector(joined), rows, sizes=(FOLDED_ROWS,)), for_rows(ir.Assign(rows[R], self._identity(joined)))],
            starts,
            iteration,
            [*finish, ir.Assign(rows[R - first], of_row)],
            [
                ir.Let(ir.Type(joined), results, sizes=(FOLDED_ROWS,)),
                do(f"v_reduce8_{self._reduction.operation}_{suffix(joined)}", results, rows),
                for_rows(ir.Assign(total, combined(needs, self._reduction, found, total))),
            ],
            after_run,
        )

    def _identity(self, lane: ElementType) -> ir.Value:
        return splat(identity(self._reduction.operation, lane), lane)

    def _added(self, terms: Sequence[ir.Value], total: ir.Value) -> ir.Value:
        if self._is_product:
            # The total comes last, so that the next iteration waits only for an addition.
            first, *rest = zip(terms, terms[len(terms) // 2 :], strict=False)
            dots = functools.reduce(
                lambda dots, pair: ir.call("v_dot_add_i16", dots, *pair), rest, ir.call("v_dot_i16", *first)
            )
            return ir.Binary("+", dots, total)
        return functools.reduce(self._plus, terms, total)

    def _plus(self, total: ir.Value, term: ir.Value) -> ir.Value:
        if self._reduction.operation != "sum":
            return ir.call(f"v_{self._reduction.operation}_{suffix(self._lane)}", term, total)
        if self._lane.size == 2:
            return ir.call("v_dot_add_i16", total, term, ir.call("v_pair_i16", 1, 1))
        return ir.Binary("+", total, ir.call("v_sum_bytes", term) if self._lane.size == 1 else term)


def _short_factors(vectors: Vectors, term: Expr) -> Sequence[Expr]:
    """Of a product whose sum one instruction can take from them."""
    term = bare(term, vectors.ranges)
    is_product = term.op == "*" and not vectors.ranges.wraps(term) and vectors.shape.lane <= _SHORT.size
    return term.operands if is_product and all(vectors.range(each).fits(_SHORT) for each in term.operands) else []


def _lanes_of_sum(vectors: Vectors, reduction: Reduction, term: Expr) -> tuple[ElementType, ElementType]:
    """Of the terms, and of their sums."""
    spread = vectors.range(term)
    for lane, sums in (integer(1, False), LONG), (_SHORT, INT):
        if lane.size >= vectors.shape.lane and spread.fits(lane):
            return lane, sums
    if vectors.shape.lane <= INT.size and Range.around(MAX_COLUMNS * bound for bound in spread).fits(INT):
        return INT, INT
    wrapping = integer(reduction.type.size, False) if vectors.shape.lane <= INT.size else ULONG
    return wrapping, wrapping
