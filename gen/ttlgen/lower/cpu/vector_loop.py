"""A pass in vectors. If it reads other rows, each iteration goes down several, so that they share their work."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant, do
from ttlgen.language.graph import in_order
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu.extremes import Search
from ttlgen.lower.cpu.fission import Fission
from ttlgen.lower.cpu.loops import ADDRESS, COUNT, ROWS, Loop, next_rows_of, next_stride_of, row_name, stride_of
from ttlgen.lower.cpu.memory import WIDEST_VECTOR, Address, Unfit, clamp_as_stored
from ttlgen.lower.cpu.registers import Ref, Register, flattened, lanes, needed_for, vector
from ttlgen.lower.cpu.scans import Scan
from ttlgen.lower.cpu.statements import RegisterCode
from ttlgen.lower.cpu.timing import Timing
from ttlgen.lower.cpu.totals import FOLDED_ROWS, MAX_ITERATIONS, REST, RUN_ITERATIONS, Total, has_long_float_sums
from ttlgen.lower.cpu.uniforms import COLUMN, ITERATION, ROW, Context, R, changes_with_row
from ttlgen.lower.cpu.vectors import Vectors
from ttlgen.plan.passes import Pass, View

_NEXT = ir.Name("first")
_FAR_AHEAD = 2048  # bytes, for a pass that only reads
_SMALL_BODY = 8  # operations, beside which counting the iterations matters
_TALLEST = 56  # rows that are unrolled before the first result
_MAX_KEPT = 512  # vectors that wait for later rows
_SPARE_REGISTERS = 20  # for those, before they spill
_ROWS_FOR_SIZE = (40, 8), (90, 6), (220, 4), (440, 2)  # the most operations in a row, for unrolling so many


def pointer_to(address: Address, row: ir.Value, is_moved: bool = False) -> ir.Value:
    """`is_moved` if the row's pointer is at the iteration's column already."""
    view, elements, vectors = address
    return row + (view.cell * (not is_moved) * (COLUMN // view.every) + vectors * lanes(view.element.size) + elements)


def _work_on_columns(registers: Sequence[Register]) -> int:
    """The cost of what is the same in every row, which the compiler shares between unrolled rows."""
    by_row: set[Register] = set()
    for register in registers:
        is_own = register.op == "address" or (register.op == "scalar" and changes_with_row(register.detail))
        by_row |= {register} if is_own or any(ref.register in by_row for ref in register.refs) else set()
    return sum(register.cost for register in registers if register not in by_row)


def _without_rows(step: Pass, roots: Sequence[Ref]) -> set[Register]:
    """The loads of views that have no y axis, and what follows from those alone."""
    found: set[Register] = set()
    for register in needed_for(roots):
        sources = {ref.register for ref in register.refs if ref.register.varies}
        is_view = register.op == "address" and not step.moves_down(register.detail.view)
        found |= {register} if is_view or (sources and sources <= found) else set()
    return found


class VectorLoop(Loop):
    def __init__(self, step: Pass, vectors: Vectors) -> None:
        super().__init__(step)
        self.shape, self._memory = vectors.shape, vectors.memory
        self.columns, self.max_columns = self.shape.columns, self.shape.max_columns
        self._scans = [Scan(vectors, node) for node in in_order(step.roots) if node.op == "scan"]
        self._stores = [store for view in step.outputs for store in vectors.stores(view, step.writes)]
        for store in self._stores:
            clamp_as_stored(store.register)
        self._totals = [(Search if r.extreme else Total)(vectors, r, term) for r, term in step.reductions.items()]
        # A row has only its own totals and patches, so it shares nothing.
        by_rows = bool(self._totals or self._scans or self.totals or step.goes_in_order) or vectors.gathers.are_present
        if not by_rows:
            self._memory.share_loads(self._stores)
        is_flat = vectors.gathers.are_present or (by_rows and any(halo.rows for halo in self.inputs.values()))
        if is_flat:
            copies = iter(flattened([*self._stores, *self._terms]))
            for refs in self._stores, *(total.terms for total in self._totals), *(scan.refs for scan in self._scans):
                refs[:] = [next(copies) for _ in refs]
        roots = [*self._stores, *self._terms]
        timing = Timing.flat(roots) if is_flat else Timing.shared(roots, self.inputs)
        # A compiler loads weights again for each row, since for all it knows a store has changed them.
        if timing.lead_in and (fixed := _without_rows(step, roots)):
            timing = min(Timing.shared(roots, self.inputs, fixed), timing, key=lambda each: each.kept)
        self._timing = timing
        if timing.lead_in > _TALLEST or timing.kept > _MAX_KEPT:
            raise Unfit
        size = sum(register.varies and not register.is_leaf for register in timing.order)
        work = sum(register.cost for register in timing.order) + max(timing.kept - _SPARE_REGISTERS, 0)
        self.cost = work / self.max_columns
        self._hint = "V_TWICE" if self._totals and work <= _SMALL_BODY else "V_ROLLED"
        self.has_runs = work <= _SMALL_BODY and not vectors.gathers.are_present and has_long_float_sums(step)
        self.is_unrolled = timing.lead_in > 0 or (not by_rows and 4 * _work_on_columns(timing.order) > work)
        # For bytes, gcc adds the index to each pointer apart, which on Helium nearly doubles a short loop.
        is_short_map = work <= _SMALL_BODY and not (by_rows or self.is_unrolled)
        self._moves_pointers = is_short_map and all(v.tensor and v.element.size == v.every == 1 for v in self.views)
        self.max_rows = next((rows for limit, rows in _ROWS_FOR_SIZE if size <= limit), 1) * self.is_unrolled
        self.can_stream = all(ref.register.op == "put" for ref in self._stores) and all(v.tensor for v in step.outputs)
        self.can_stream &= not step.goes_in_order

    @property
    def _terms(self) -> list[Ref]:
        """What is kept from one iteration for the next."""
        terms = [term for total in self._totals for term in total.terms]
        return [*terms, *(ref for scan in self._scans for ref in scan.refs)]

    def is_strided(self, view: View) -> bool:
        """Loading a pointer in each iteration would halve the rate at which some processors load vectors."""
        is_regular = view.tensor.step[1].denominator == 1 if view.tensor else not view.history
        is_pooled = view.tensor is not None and view.tensor.is_rotated and not view.halo.rows  # so seldom outside
        return is_regular and (self.is_unrolled or is_pooled or not view.reads_other_rows)

    def reach(self, view: View) -> tuple[int, int]:
        before, after = self._memory.reaches.get(view, (0, 0))
        return max(before, 0), max(after, 0)

    def _body(self, context: Context, namer: Namer, rows: int, streams: bool) -> Statements:
        timing, pointers, waiting = self._timing, dict[tuple[View, int], ir.Value](), Statements()
        cursors, moves = Statements(), Statements()

        def address(place: Address, row: int) -> ir.Value:
            view = place.view
            if timing.fixed and not self.step.moves_down(view) and self.is_strided(view):
                return pointer_to(place, self.row(view, R))  # a variable would only be spilled
            if (view, row) not in pointers:
                pointers[view, row] = pointer = declared(view, row)
                is_first = not any(each is view for each, dy in pointers if dy != row)
                is_far_apart = view.tensor and not view.tensor.is_rotated  # rows of channels follow each other
                if self.is_unrolled and is_far_apart and view in self.inputs and is_first:
                    waiting.append(self._prefetch(view, pointer))
            is_moved = self._moves_pointers or (self.is_unrolled and self.is_strided(view))
            return pointer_to(place, pointers[view, row], is_moved)

        def declared(view: View, row: int) -> ir.Value:
            name = row_name(view, row, namer)
            if self._moves_pointers:
                pointer = self.row(view, R + row)
                waiting.append(ir.Let(pointer.type, name, pointer))
                moves.append(ir.Assign(name, view.cell * self.columns, "+"))
                return name
            if not (self.is_unrolled and self.is_strided(view)):
                waiting.append(self.row_pointer(view, name, R + row))
                return name
            pointer = self.row(view, ir.value(row + start))
            cursors.append(ir.Let(pointer.type, name, pointer + view.cell * (COLUMN // view.every)))
            if self.step.moves_down(view):
                below = ir.Cast(pointer.type, ir.Cast(ADDRESS, name) + stride_of(view))
                moves.append(ir.If(start < R, [ir.Assign(name, below)]))
            return name

        # An output may be an input, so every load comes before the first store.
        stored = {ref.register for store in self._stores for ref in store.register.refs if len(self._stores) > 1}
        held = stored | {ref.register for ref in self._terms if self._stores or self._scans}
        by_row = [each for each in timing.order if each not in timing.fixed]
        held |= {ref.register for each in by_row for ref in each.refs if ref.register in timing.fixed}
        code = RegisterCode(context, namer, timing, address, held)
        for scan in self._scans:
            scan.name_carry(code, namer)
        code.streams = streams
        invariants, stores = code.invariants(), {ref.register for ref in self._stores}
        registers = sorted((each for each in by_row if each.varies), key=lambda r: (timing.start[r], r in stores))
        if not self.is_unrolled:
            return [*invariants, *self._row_by_row(context, namer, code, registers, waiting, moves)]
        start, body = 0, [*code.uniforms.statements[ROW], *code.uniforms.statements[ITERATION]]
        for_all_rows = code.statements([each for each in timing.order if each in timing.fixed])
        for start, group in itertools.groupby(
            (each for each in registers if not each.is_leaf), timing.start.__getitem__
        ):
            statements = code.statements(list(group))
            body += [ir.If(start > R, [ir.Jump("continue")])] * (bool(statements) and start > -timing.lead_in)
            body += [*moves, *waiting, *statements]
            waiting.clear()
            moves.clear()
        arrays = [ir.Let(vector(each.lane), name, sizes=(rows - timing.start[each],)) for each, name in code.arrays]
        column = constant(COLUMN, ir.call("ttlgen_min", _NEXT, COUNT - self.columns))  # the last may overlap
        down = ir.For(ir.INT, R, -timing.lead_in, ROWS, body, hint="V_UNROLL")
        iteration = [column, *cursors, *for_all_rows, *arrays, down]
        return [*invariants, ir.For(ir.INDEX, _NEXT, 0, COUNT, iteration, self.columns, "V_ROLLED")]

    def _row_by_row(
        self,
        context: Context,
        namer: Namer,
        code: RegisterCode,
        registers: list[Register],
        pointers: Statements,
        moves: Statements,
    ) -> Statements:
        fission, within = Fission(registers, self._terms), [*self._prefetches()]
        if fission.pays:
            others = (view for view in self.inputs if view.has_rows and view not in self.looks_ahead)
            within += [self._prefetch(view, self.row(view, R) + _FAR_AHEAD // view.element.size) for view in others]
            within += fission.split(code, namer, context.needs)
        else:
            within += [*code.uniforms.statements[ITERATION], *code.statements(registers)]
        parts = [total.code(code, namer, context.needs, _NEXT, self.has_runs) for total in self._totals]
        parts += [scan.code(code, namer) for scan in self._scans]
        within += [*(each for part in parts for each in part.iteration), *moves]
        plain = ir.For(ir.INDEX, COLUMN, 0, COUNT, within, self.columns, self._hint)

        def each_row(*along: ir.Statement) -> ir.Statement:
            row = [
                *pointers,
                *code.uniforms.statements[ROW],
                *(each for part in parts for each in part.before_row),
                *along,
                *(each for part in parts for each in part.after_row),
            ]
            if not self._totals:
                return ir.For(ir.INT, R, 0, ROWS, row)
            return ir.For(ir.INT, R, _NEXT, ir.call("ttlgen_min", _NEXT + FOLDED_ROWS, ROWS), row)

        down = each_row(fission.loop(self.columns, within) if fission.pays else plain)
        if self.has_runs:  # only in long rows, since the end of each loop costs a little
            runs = self._in_runs(plain, [each for part in parts for each in part.after_run], namer)
            down = ir.If(MAX_ITERATIONS * self.columns < COUNT, [each_row(*runs)], [down])
        rest = constant(REST, ir.Cast(ir.INT, (COUNT - 1) % self.columns + 1), ir.INT)
        if not self._totals:
            return [*[rest] * bool(parts), down]
        rows = [
            *(each for part in parts for each in part.before_rows),
            down,
            *(each for part in parts for each in part.after_rows),
        ]
        return [rest, ir.For(ir.INT, _NEXT, 0, ROWS, rows, FOLDED_ROWS)]

    def _in_runs(self, along: ir.For, after_run: Statements, namer: Namer) -> Statements:
        start, length = ir.Name(namer.fresh("run")), RUN_ITERATIONS * self.columns
        run = [replace(along, start=start, stop=start + length), *after_run, ir.Assign(start, length, "+")]
        return [ir.Let(ir.INDEX, start, 0), ir.While(start + length < COUNT, run), replace(along, start=start)]

    def _prefetches(self) -> Iterator[ir.Statement]:
        for view, is_next in self.looks_ahead.items():
            row = ir.Cast(ir.Type(view.element, True).pointer, next_rows_of(view) + R * next_stride_of(view))
            is_read_now = view in self.inputs and not is_next
            yield self._prefetch(view, row + _FAR_AHEAD // view.element.size * is_read_now)

    def _prefetch(self, view: View, row: ir.Value) -> ir.Statement:
        """A processor follows only so many rows by itself."""
        lines = -(-view.elements(self.max_columns) * view.element.size // WIDEST_VECTOR)
        return do(
            "ttlgen_look_ahead", pointer_to(Address(view, 0), row, self.is_unrolled and self.is_strided(view)), lines
        )
