"""`row_argmin` and `row_argmax` in vectors. Each lane keeps its extreme so far, and the column where it found that."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant, do
from ttlgen.language.arithmetic import identity, is_float
from ttlgen.language.extremes import NOWHERE
from ttlgen.language.graph import Expr
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu.registers import integer, suffix, vector
from ttlgen.lower.cpu.statements import RegisterCode
from ttlgen.lower.cpu.totals import FOLDED_ROWS, TotalCode, before_rest, for_rows, splat
from ttlgen.lower.cpu.uniforms import R, X
from ttlgen.lower.cpu.vectors import Vectors
from ttlgen.lower.scalars import Needs
from ttlgen.plan.passes import Reduction

_NOT_FOUND = 0x7FFF  # beyond any column of one call
_COLUMN_SIZE = 2


class _State(NamedTuple):
    """The variables that follow one of an iteration's registers."""

    best: ir.Name
    where: ir.Name
    only_nan: ir.Name  # a mask. Until it clears, `where` follows the columns, so that it finds an infinity too.


class Search:
    """It takes the place of a Total, and like that lets each term wait for the next iteration."""

    def __init__(self, vectors: Vectors, reduction: Reduction, term: Expr) -> None:
        assert reduction.extreme
        self._reduction, self._extreme, self._shape = reduction, reduction.extreme, vectors.shape
        self._lane = lane = vectors.lane(term, min_size=_COLUMN_SIZE)
        self._whole, self._beats = integer(lane.size, True), ">" if reduction.extreme.operation == "max" else "<"
        self._worst = splat(identity(reduction.extreme.operation, lane), lane)
        self._not_found = splat(_NOT_FOUND, self._whole)
        self.terms = [vectors.value(term, lane.size, c).seen_as(lane) for c in range(self._shape.stride(lane.size))]

    def code(self, code: RegisterCode, namer: Namer, needs: Needs, first: ir.Value, has_runs: bool) -> TotalCode:
        """Floats take turns at two states, so as not to wait for one."""
        lane, lanes, wholes = self._lane, vector(self._lane), vector(self._whole)
        column, bests, wheres = (ir.Name(namer.fresh(name)) for name in ("term_columns", "row_best", "row_where"))
        step, iota = splat(self._shape.columns, self._whole), ir.call(f"v_iota_{suffix(self._whole)}")
        skipped = splat(math.nan, lane) if is_float(lane) else self._worst
        starts: Statements = [ir.Let(wholes, column, len(self.terms) * iota - step)]
        initial = (lanes, self._worst), (wholes, column + step), (wholes, splat(-1, self._whole))
        states, iteration, last = dict[_State, int](), Statements(), Statements()
        for number, ref in enumerate(self.terms):
            term, turns = ir.Name(namer.fresh("term")), range(1 + (is_float(lane) and len(self.terms) == 1))
            own = [_State(*(ir.Name(namer.fresh(name)) for name in _State._fields)) for _ in turns]
            states |= dict.fromkeys(own, number)
            starts.append(ir.Let(lanes, term, skipped))
            updates = self._updates(own[0], term, column)
            iteration += updates
            for names, (type_, value) in zip(zip(*own, strict=True), initial[: len(updates)], strict=False):
                starts += [ir.Let(type_, name, value) for name in names]
                iteration += _exchanged(names, type_, namer)
            iteration.append(ir.Assign(term, code.value(ref)))
            last += [ir.Assign(term, before_rest(self._shape, lane, number, term, skipped)), *updates]
        return TotalCode(
            [
                ir.Let(lanes, bests, sizes=(FOLDED_ROWS,)),
                ir.Let(wholes, wheres, sizes=(FOLDED_ROWS,)),
                for_rows(ir.Assign(bests[R], self._worst), ir.Assign(wheres[R], self._not_found)),
            ],
            starts,
            [*iteration, ir.Assign(column, column + step)],
            [*last, *self._joined(states, bests[R - first], wheres[R - first])],
            self._across_lanes(bests, wheres, namer, first),
        )

    def _updates(self, state: _State, term: ir.Value, column: ir.Value) -> Statements:
        """Integers have no `only_nan`. If none beats the worst value, the first is as good as any."""
        moves = self._mask(self._beats, term, state.best)
        moves = ir.Binary("|", moves, state.only_nan) if is_float(self._lane) else moves
        still_nan = ir.Binary("&", state.only_nan, self._mask("!=", term, term))
        return [
            ir.Assign(state.where, self._select(moves, column, state.where)),
            ir.Assign(state.best, self._better(term, state.best)),
            *[ir.Assign(state.only_nan, still_nan)] * is_float(self._lane),
        ]

    def _joined(self, states: Mapping[_State, int], best: ir.Value, where: ir.Value) -> Statements:
        """A row's states, as one. Each comes with the number of its register."""
        bests, candidates = list[ir.Value](state.best for state in states), []
        for state, number in states.items():
            found = state.where + number
            found = self._select(state.only_nan, self._not_found, found) if is_float(self._lane) else found
            candidates.append(self._if_equal(state.best, best, found) if len(states) > 1 else found)
        earlier = functools.partial(ir.call, f"v_min_{suffix(self._whole)}")
        return [
            ir.Assign(best, functools.reduce(self._better, bests)),
            ir.Assign(where, functools.reduce(earlier, candidates)),
        ]

    def _across_lanes(self, bests: ir.Value, wheres: ir.Value, namer: Namer, first: ir.Value) -> Statements:
        """Then a row's result replaces that of its earlier spans, if it is better."""
        values, columns, value = (ir.Name(namer.fresh(f"found_{name}")) for name in ("values", "columns", "value"))
        total, extreme = (ir.Name(each.name)[first + R] for each in (self._reduction, self._extreme))
        is_first = total.equals(ir.Literal(NOWHERE, self._reduction.type))
        is_better = ir.all_of(columns[R] < _NOT_FOUND, ir.any_of(is_first, ir.Binary(self._beats, value, extreme)))
        position, element = ir.Cast(ir.Type(self._reduction.type), X + columns[R]), ir.Type(self._extreme.type)
        return [
            ir.Let(ir.Type(self._lane), values, sizes=(FOLDED_ROWS,)),
            ir.Let(ir.Type(self._whole), columns, sizes=(FOLDED_ROWS,)),
            do(f"v_reduce8_{self._extreme.operation}_{suffix(self._lane)}", values, bests),
            for_rows(ir.Assign(wheres[R], self._if_equal(bests[R], splat(values[R], self._lane), wheres[R]))),
            do(f"v_reduce8_min_{suffix(self._whole)}", columns, wheres),
            for_rows(
                constant(
                    value, values[R] if self._lane is self._extreme.type else ir.Cast(element, values[R]), element
                ),
                ir.If(is_better, [ir.Assign(total, position), ir.Assign(extreme, value)]),
            ),
        ]

    def _better(self, term: ir.Value, best: ir.Value) -> ir.Value:
        return ir.call(f"v_{self._extreme.operation}_{suffix(self._lane)}", term, best)

    def _mask(self, op: str, a: ir.Value, b: ir.Value) -> ir.Value:
        return ir.Cast(vector(self._whole), ir.Binary(op, a, b))

    def _select(self, mask: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
        return ir.call(f"v_select_{suffix(self._whole)}", mask, a, b)

    def _if_equal(self, a: ir.Value, b: ir.Value, where: ir.Value) -> ir.Value:
        return self._select(self._mask("==", a, b), where, self._not_found)


def _exchanged(names: Sequence[ir.Name], type_: ir.Type, namer: Namer) -> Statements:
    if len(names) == 1:
        return []
    latest = constant(ir.Name(namer.fresh(f"latest_{names[0].text}")), names[0], type_)
    return [latest, ir.Assign(names[0], names[1]), ir.Assign(names[1], latest.name)]
