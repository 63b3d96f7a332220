"""An operator's epilogue in vectors, over several rows. What is the same down a column is computed once."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, do, function, pointer
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu.epilogue import COUNT, NEXT, REST, WHOLE, Iteration, VectorEpilogue
from ttlgen.lower.cpu.memory import Address, clamp_as_stored
from ttlgen.lower.cpu.registers import Register
from ttlgen.lower.cpu.statements import RegisterCode
from ttlgen.lower.cpu.timing import Timing
from ttlgen.lower.cpu.uniforms import COLUMN, ITERATION, ODD_ROW, ROW, Context, R
from ttlgen.lower.cpu.vector_loop import pointer_to
from ttlgen.lower.epilogue import BATCH, X, Y
from ttlgen.lower.scalars import ARGS
from ttlgen.plan.passes import View

_ROWS, _TOP, _HEIGHT, _DONE = map(ir.Name, ("rows", "top", "height", "done"))
_PADDED_ROWS = 16  # are copied together, so that loads need not wait for narrower stores


class BlockEpilogue(VectorEpilogue):
    """Defines V_NAME(NAME_finish_block)(args, ..., batch, y, x, rows, count).

    It takes a pointer for each of `views`, and then for each of the program's own inputs that has the axis x.
    One that changes from row to row is followed by its pitch.
    """

    own_names = (*VectorEpilogue.own_names, _ROWS.text, _TOP.text, _HEIGHT.text, _DONE.text)

    def _best(self, found: Sequence[Iteration]) -> Iteration:
        """The widest lanes, since sums lie in order, and a row may be as short as one vector of them."""
        best = max(found, key=lambda each: each.shape.lane)
        for store in best.stores:
            clamp_as_stored(store.register)
        best.timing = Timing.flat(best.stores)
        return best

    def _functions(self, context: Context) -> list[ir.Function]:
        namer = Namer([*context.taken, *(view.name for view in self._all_extras)])
        self._passed = [*self._given, *self._all_extras]
        self._pitches = {
            view: ir.Name(namer.fresh(f"{view.name}_pitch"))
            for view in self._passed
            if view in self._given or (view.tensor and view.tensor.has("y"))
        }
        self._context = context = context._replace(
            taken=[*context.taken, *(name.text for name in self._pitches.values())]
        )
        return [
            self._of_block("finish_columns", self._views, self._down_columns(context), "V_FUNCTION"),
            self._of_block("finish_block", self._passed, self._block(namer), "V_INLINE"),
        ]

    @property
    def vector_cost(self) -> float:
        """The operations that finish one vector of sums. Infinite if an iteration takes more or less than that,
        or more than a vector of another tensor."""
        shape, widest = self._iteration.shape, max(view.element.size for view in self._pitches)
        fits = shape.lane == self._given[0].element.size == widest
        return self._iteration.cost * shape.max_columns if fits else math.inf

    def for_vectors(self) -> list[ir.Function]:
        """V_NAME(NAME_finish_vectors) takes no pitches and no rows. It requantises in the shorter way, and so is right
        only for columns of which V_NAME(NAME_suits_vectors) says so. That takes just the inputs that have no rows."""
        by_row, order = self._by_row(), self._iteration.timing.order
        scales = [each for each in order if each.op == "v_requantise_i32"]
        scales = [each for each in scales if not any(ref.register in by_row for ref in each.refs[1:])]
        for each in scales:
            each.op = "v_scale_down_i32"
        return [self._suits(scales), self._function("finish_vectors", self._passed, self._loop(self._context))]

    def _suits(self, scales: Sequence[Register]) -> ir.Function:
        timing = Timing.flat([ref for each in scales for ref in each.refs[1:]])
        namer = Namer(self._context.taken)
        code = RegisterCode(self._context, namer, timing, lambda at, _: pointer_to(at, ir.Name(at.view.name)))
        body = [*code.invariants(), *code.statements([each for each in timing.order if each.varies])]
        tests = [ir.call("v_scales_down_i32", *map(code.value, each.refs[1:])) for each in scales]
        body = after([constant(COLUMN, 0)], [*body, ir.Jump("return", ir.all_of(*tests) if tests else ir.value(1))])
        views = [view for view in self._passed if view not in self._pitches]
        return replace(self._function("suits_vectors", views, body), result=ir.INT)

    def _by_row(self) -> set[Register]:
        """The registers that may change from row to row."""
        found: set[Register] = set()
        for each in self._iteration.timing.order:
            is_source = each.detail.view in self._pitches if each.op == "address" else each.op == "scalar"
            if each.varies and (is_source or any(ref.register in found for ref in each.refs)):
                found.add(each)
        return found

    def _of_block(self, name: str, views: Sequence[View], body: Statements, qualifier: str) -> ir.Function:
        parameters = [ir.Let(pointer(f"{self._name}_args", is_const=True), ARGS)]
        for view in views:
            parameters.append(ir.Let(self._pointer(view), ir.Name(view.name)))
            parameters += [ir.Let(ir.INDEX, self._pitches[view])] if view in self._pitches else []
        parameters += [ir.Let(ir.INDEX, each) for each in (BATCH, Y, X, _ROWS, COUNT)]
        return replace(function(f"V_NAME({self._name}_{name})", parameters, body), qualifier=qualifier)

    def _row(self, view: View, row: ir.Value) -> ir.Value:
        return ir.Name(view.name) + row * self._pitches[view] if view in self._pitches else ir.Name(view.name)

    def _down_columns(self, context: Context) -> Statements:
        """For at least one iteration's columns. The last iteration may overlap the one before."""
        timing, stores = self._iteration.timing, {ref.register for ref in self._iteration.stores}
        by_row = self._by_row()

        def address(at: Address, _: int) -> ir.Value:
            return pointer_to(at, self._row(at.view, R))

        held = {ref.register for each in by_row for ref in each.refs if ref.register.varies} - by_row
        code = RegisterCode(context, Namer(context.taken), timing, address, held)
        before = code.invariants()
        shared = code.statements([each for each in timing.order if each.varies and each not in by_row])
        row = [
            *code.uniforms.statements[ROW],
            *code.uniforms.statements[ITERATION],
            *code.statements(sorted((each for each in timing.order if each in by_row), key=stores.__contains__)),
        ]
        column = [
            constant(COLUMN, ir.call("ttlgen_min", NEXT, COUNT - self._columns)),
            *shared,
            ir.For(ir.INDEX, R, 0, _ROWS, row, hint="V_ROLLED"),
        ]
        parity = constant(ODD_ROW, ir.Cast(ir.INT, ir.Binary("&", Y, ir.value(1))), ir.INT)
        return after([parity], [*before, ir.For(ir.INDEX, NEXT, 0, COUNT, column, self._columns, "V_ROLLED")])

    def _block(self, namer: Namer) -> Statements:
        """Columns that cannot overlap others go through padded copies, unless they may run on into the next rows."""
        loop = f"V_NAME({self._name}_finish_columns)"
        own = {view: [each for each in (ir.Name(view.name), self._pitches.get(view)) if each] for view in self._views}
        copies = {view: self._padded_rows(view, namer) for view in self._views}
        by_row = {view: copy for view, copy in copies.items() if view in self._pitches}

        def call(places: Iterable[Sequence[ir.Value]], *rest: ir.Operand) -> ir.Statement:
            return do(loop, ARGS, *(each for place in places for each in place), BATCH, *rest)

        tensors = (view for view in by_row if view is not self._given[0])
        runs_on = ir.all_of(
            WHOLE.equals(0),
            *(self._pitches[view].equals(COUNT) for view in tensors),
            *([ir.Unary("!", self._rereads)] if self._rereads else []),
        )
        in_place = (own[view] if view in by_row else copies[view][1] for view in self._views)
        chunk: Statements = [
            constant(_HEIGHT, ir.call("ttlgen_min", _ROWS - _TOP, _PADDED_ROWS)),
            *(statement for before, _, _ in by_row.values() for statement in before),
            call((place for _, place, _ in copies.values()), Y + _TOP, X + WHOLE, _HEIGHT, self._columns),
            *(statement for _, _, behind in by_row.values() for statement in behind),
        ]
        spare = _ROWS + 1 - ir.call("ttlgen_ceil", self._columns, REST)
        rest: Statements = [
            constant(REST, COUNT - WHOLE),
            *(statement for view, (before, _, _) in copies.items() if view not in by_row for statement in before),
            constant(_DONE, ir.Select(runs_on, ir.call("ttlgen_max", spare, 0), ir.value(0))),
            ir.If(_DONE > 0, [call(in_place, Y, X, _DONE, self._columns)]),
            ir.For(ir.INDEX, _TOP, _DONE, _ROWS, chunk, _PADDED_ROWS),
        ]
        return [
            constant(WHOLE, self._whole()),
            ir.If(WHOLE > 0, [call(own.values(), Y, X, _ROWS, WHOLE)]),
            ir.If(WHOLE < COUNT, rest),
        ]

    def _padded_rows(self, view: View, namer: Namer) -> tuple[Statements, list[ir.Value], Statements]:
        """What comes before an iteration on the rest of a view, its arguments, and what comes after."""
        has_rows, is_read, is_written = view in self._pitches, view in self._step.inputs, view in self._step.outputs
        if view in self._given and not is_written:
            return [], [self._row(view, _TOP) + WHOLE, self._pitches[view]], []
        copy, length = ir.Name(namer.fresh(f"{view.name}_rest")), view.element.size * REST
        size = self._columns * _PADDED_ROWS if has_rows else self._columns
        padded, own = copy + R * self._columns * has_rows, self._row(view, _TOP + R) + WHOLE

        def each_row(to: ir.Value, source: ir.Value) -> ir.Statement:
            move = do("v_copy", to, source, length)
            return ir.For(ir.INDEX, R, 0, _HEIGHT, [move], hint="V_ROLLED") if has_rows else move

        load = ir.If(self._rereads, [each_row(padded, own)]) if is_written and self._rereads else each_row(padded, own)
        empty = ir.Let(ir.Type(view.element), copy, ir.braces(0) if is_read else None, (size,))
        return [empty, *[load] * is_read], [copy, *[self._columns] * has_rows], [each_row(own, padded)] * is_written
