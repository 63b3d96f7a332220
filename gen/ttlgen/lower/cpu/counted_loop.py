"""A pass in vectors that has loops with run-time counts. Each iteration of those updates a whole register tile.

The code is a nest of *sections*. Each goes down the tile's rows, and then assigns variables or stores the outputs.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, pointer
from ttlgen.language.arithmetic import INT
from ttlgen.language.graph import Expr, in_order, labelled, varying_along_row
from ttlgen.language.loops import USUAL_COUNT, Nests, Parts
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu.loops import ADDRESS, COUNT, ROWS, Loop, stride_of
from ttlgen.lower.cpu.memory import Address, Unfit
from ttlgen.lower.cpu.registers import Operand, Ref, Register, flattened, vector
from ttlgen.lower.cpu.shifted_views import MAX_ROWS, ShiftedView, Window
from ttlgen.lower.cpu.statements import RegisterCode
from ttlgen.lower.cpu.timing import Timing
from ttlgen.lower.cpu.uniforms import COLUMN, ITERATION, PASS, ROW, Context, R, Uniforms
from ttlgen.lower.cpu.vector_loop import pointer_to
from ttlgen.lower.cpu.vectors import Vectors
from ttlgen.plan.passes import Pass, View
from ttlgen.plan.pipeline import Pipeline

_FIRST = ir.Name("first")
_MAX_VARIABLES = 256  # registers of one row
_MAX_KEPT = 64  # vectors that wait for later rows
_ROWS_FOR_SIZE = (160, 8), (320, 4), (640, 2)  # the most operations in a row, for unrolling so many


@dataclass(eq=False)
class Counted:
    """A loop whose iteration is a `step`, and whose variables are `carried`. Those stand for its results too."""

    step: Expr
    count: Expr
    variables: list[Expr]
    starts: list[Expr]
    nexts: list[Expr]
    inner: list["Counted"]  # which run before the next values are computed


class Nest:
    """A pass with its loops taken out of the expressions, unless they are the same in every lane."""

    def __init__(self, pipeline: Pipeline, step: Pass) -> None:
        self._pipeline = pipeline
        values, self.loops = self._taken_out(list(step.writes.values()))
        self.writes = dict(zip(step.writes, values, strict=True))

    @property
    def all_loops(self) -> list[Counted]:
        return in_order(self.loops, operands=lambda loop: loop.inner)

    @property
    def roots(self) -> list[Expr]:
        return [*self.writes.values(), *(each for loop in self.all_loops for each in (*loop.starts, *loop.nexts))]

    def replace_roots(self, roots: Sequence[Expr]) -> None:
        given = iter(roots)
        self.writes = {place: next(given) for place in self.writes}
        for loop in self.all_loops:
            loop.starts, loop.nexts = ([next(given) for _ in loop.variables] for _ in range(2))

    def _taken_out(self, roots: list[Expr]) -> tuple[list[Expr], list[Counted]]:
        graph, ranges, loops = self._pipeline.graph, self._pipeline.ranges, list[Counted]()
        while True:
            nests, varying = Nests(roots), varying_along_row(roots)
            found = [node for node in in_order(roots, operands=nests.operands) if node.op == "loop" and node in varying]
            if not found:
                return roots, loops
            parts = Parts.of(found[0])
            name = self._pipeline.namer.fresh("iteration")
            step = ranges.assume(graph.node("step", INT, detail=(name,)), ranges[parts.iteration])
            own = {
                old: labelled(graph.node("carried", old.type, detail=(name, old)), old.name) for old in parts.variables
            }
            nexts, inner = self._taken_out(nests.nexts_with(graph, parts, {parts.iteration: step, **own}))
            loops.append(Counted(step, parts.count, list(own.values()), parts.starts, nexts, inner))
            results = {node: own[parts.variables[node.detail]] for node in found if Parts.of(node) == parts}
            roots = graph.replaced(roots, results)


class CountedLoop(Loop):
    is_unrolled = True

    def __init__(self, step: Pass, nest: Nest, shifted: Sequence[ShiftedView], vectors: Vectors) -> None:
        super().__init__(step)
        self.shape, self.memory, self.nest = vectors.shape, vectors.memory, nest
        self.columns, self.max_columns = self.shape.columns, self.shape.max_columns
        self.shifted, self._vectors = {each.view: each for each in shifted}, vectors
        self.halos = Pass("", reductions=dict(enumerate(nest.roots))).inputs  # type: ignore[arg-type]
        self.variables = {each: self._variable(each) for loop in nest.all_loops for each in loop.variables}
        if sum(map(len, self.variables.values())) > _MAX_VARIABLES:
            raise Unfit
        vectors.given |= self.variables
        self.starts = {loop: self._assignments(loop.variables, loop.starts) for loop in nest.all_loops}
        self.nexts = {loop: self._assignments(loop.variables, loop.nexts) for loop in nest.all_loops}
        self.stores = self._timed([store for view in step.outputs for store in vectors.stores(view, nest.writes)])
        timings = self.stores, *self.starts.values(), *self.nexts.values()
        size = sum(register.varies and not register.is_leaf for timing in timings for register in timing.order)
        size *= 4 if vectors.gathers.are_present else 1
        self.max_rows = next((rows for limit, rows in _ROWS_FOR_SIZE if size <= limit), 1)
        if max(timing.lead_in for timing in timings) >= self.max_rows == MAX_ROWS // 2:
            self.max_rows = MAX_ROWS  # or half the work would be for the rows above the tile
        self.cost = self._cost(nest.loops, self.stores) / self.max_columns

    def is_strided(self, view: View) -> bool:
        return view.tensor.step[1].denominator == 1 if view.tensor else not view.history

    def reach(self, view: View) -> tuple[int, int]:
        before, beyond = self.memory.reaches.get(view, (0, 0))
        return max(before, 0), max(beyond, 0)

    def _variable(self, node: Expr) -> list[Ref]:
        lane, make = self._vectors.lane(node), self._vectors.registers.make
        return [make("variable", lane, detail=(node, c), varies=True) for c in range(self.shape.stride(lane.size))]

    def _assignments(self, variables: Sequence[Expr], values: Sequence[Expr]) -> Timing:
        roots, make = [], self._vectors.registers.make
        for variable, node in zip(variables, values, strict=True):
            for column, target in enumerate(self.variables[variable]):
                value = self._vectors.value(node, target.lane.size, column).seen_as(target.lane)
                if value != target:  # another variable is copied, since it may be assigned first
                    roots.append(
                        make(
                            "assign",
                            target.lane,
                            target,
                            make("+", value.lane, value) if value.register.is_leaf else value,
                        )
                    )
        return self._timed(roots)

    def _timed(self, roots: list[Ref]) -> Timing:
        timing = Timing.shared(roots, self.halos)
        is_flat = self._vectors.gathers.are_present or timing.kept > _MAX_KEPT
        return Timing.flat(flattened(roots)) if is_flat else timing

    def _cost(self, loops: Sequence[Counted], last: Timing) -> int:
        repeated = sum(self._cost(loop.inner, self.nexts[loop]) for loop in loops)
        return USUAL_COUNT * repeated + sum(register.cost for register in last.order)

    def _body(self, context: Context, namer: Namer, rows: int, streams: bool) -> Statements:
        sections = _Sections(self, context, namer, rows)
        column = constant(COLUMN, ir.call("ttlgen_min", _FIRST, COUNT - self.columns))  # the last may overlap
        body = after([column], sections.of(self.nest.loops, self.stores))
        return [*sections.invariants, ir.For(ir.INDEX, _FIRST, 0, COUNT, body, self.columns, "V_ROLLED")]


class _Sections:
    def __init__(self, loop: CountedLoop, context: Context, namer: Namer, rows: int) -> None:
        self._loop, self._context, self._namer, self._rows = loop, context, namer, rows
        self._arrays: dict[Register, ir.Name] = {}  # of the variables, with an element for each row
        self.invariants: Statements = []
        timings = loop.stores, *loop.starts.values(), *loop.nexts.values()
        users = (user for timing in timings for user in timing.order)
        self._read = {ref.register for user in users for ref in user.refs[user.op == "assign" :]}

    def of(self, loops: Sequence[Counted], last: Timing) -> Statements:
        return [*(statement for loop in loops for statement in self._counted(loop)), *self._section(last)]

    def _counted(self, loop: Counted) -> Iterator[ir.Statement]:
        for variable in loop.variables:
            for ref in self._loop.variables[variable]:
                name = self._arrays[ref.register] = ir.Name(self._namer.fresh(variable.name or "running"))
                yield ir.Let(vector(ref.lane), name, sizes=(self._rows,))
                yield from [ir.Do(ir.Cast(ir.VOID, name))] * (ref.register not in self._read)
        yield from self._section(self._loop.starts[loop])
        count = Uniforms(self._context, self._namer, [(loop.count, 0)], {loop.count})
        self.invariants += count.statements[PASS]
        yield from count.statements[ITERATION]
        body = self.of(loop.inner, self._loop.nexts[loop])
        yield ir.For(ir.INT, ir.Name(loop.step.detail[0]), 0, count.value(loop.count), body, hint="V_ROLLED")

    def _section(self, timing: Timing) -> Statements:
        loop, windows, cursors, moves = self._loop, dict[View, Window](), dict[tuple[View, int], ir.Let](), Statements()

        def address(place: Address, row: int) -> ir.Value:
            """One pointer goes down the rows, or gcc would find every address before the loop, and spill them."""
            if (view := place.view) not in loop.shifted and not loop.is_strided(view):
                return pointer_to(place, loop.row(view, R + row))
            if (view, row) not in cursors:
                if view in loop.shifted and view not in windows:
                    given = loop.halos[view], loop.memory, (loop.columns, self._rows), self._context, self._namer
                    windows[view] = Window(loop.shifted[view], *given)
                    self.invariants += windows[view].invariants
                if view in windows:
                    first, stride = windows[view].row(row + start), windows[view].pitch
                else:
                    first, stride = pointer_to(Address(view, 0), loop.row(view, ir.value(row + start))), stride_of(view)
                type_ = pointer(view.element, is_const=view not in loop.step.outputs)
                name = ir.Name(self._namer.fresh(f"{view.name}_row"))
                cursors[view, row] = ir.Let(type_, name, first)
                moves.append(ir.If(start < R, [ir.Assign(name, ir.Cast(type_, ir.Cast(ADDRESS, name) + stride))]))
            return pointer_to(place, cursors[view, row].name, is_moved=True)

        used = {ref.register for user in timing.order for ref in user.refs}
        last = {register for register in timing.order if register not in used}
        held = {ref.register for register in last for ref in register.refs if len(last) > 1}
        code = _Code(self._arrays, self._context, self._namer, timing, address, held)
        self.invariants += code.invariants()
        registers = [each for each in timing.order if each.varies and not each.is_leaf]
        body = [*code.uniforms.statements[ROW], *code.uniforms.statements[ITERATION]]
        for start, group in itertools.groupby(
            sorted(registers, key=lambda each: (timing.start[each], each in last)), timing.start.__getitem__
        ):
            statements = code.statements(list(group))
            body += [ir.If(start > R, [ir.Jump("continue")])] * (bool(statements) and start > -timing.lead_in)
            body += [*moves, *statements]
            moves.clear()
        arrays = [ir.Let(vector(r.lane), name, sizes=(self._rows - timing.start[r],)) for r, name in code.arrays]
        down = ir.For(ir.INT, R, -timing.lead_in, ROWS, body, hint="V_UNROLL")
        opened = (each for window in windows.values() for each in window.statements)
        return [*opened, *cursors.values(), *arrays, *[down] * bool(body)]


class _Code(RegisterCode):
    """It knows the variables, and a register `assign` whose operands are a variable and its new value."""

    def __init__(
        self,
        variables: dict[Register, ir.Name],
        context: Context,
        namer: Namer,
        timing: Timing,
        address: Callable[[Address, int], ir.Value],
        held: set[Register],
    ) -> None:
        super().__init__(context, namer, timing, address, held)
        self._variables = variables
        # This takes each operand twice, and gcc would load it twice, across a cache line.
        self.reused = {ref.register for user in timing.order if user.op.startswith("v_absdiff") for ref in user.refs}

    def value(self, operand: Operand, row: int = 0) -> ir.Value:
        if not isinstance(operand, Ref) or operand.register.op != "variable":
            return super().value(operand, row)
        value = self._variables[operand.register][R + (row + operand.dy)]
        return value if operand.lane is operand.register.lane else ir.Cast(vector(operand.lane), value)

    def _defined(self, register: Register) -> Statements:
        if register.op != "assign":
            return super()._defined(register)
        target, value = map(self.value, register.refs)
        return [ir.Assign(target, value)]
