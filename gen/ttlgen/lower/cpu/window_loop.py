"""A pass in vectors with rolled loops over large windows. Each load serves every row of a register tile."""

import itertools
from collections.abc import Sequence

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant
from ttlgen.language.graph import Expr
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu.loops import COUNT, ROWS, Loop, counted
from ttlgen.lower.cpu.memory import Address
from ttlgen.lower.cpu.registers import Ref, Register, flattened, needed_for, vector
from ttlgen.lower.cpu.statements import RegisterCode
from ttlgen.lower.cpu.timing import Timing
from ttlgen.lower.cpu.uniforms import COLUMN, ITERATION, ROW, Context, R, Uniforms
from ttlgen.lower.cpu.vector_loop import pointer_to
from ttlgen.lower.cpu.vectors import Vectors
from ttlgen.plan.passes import Pass, Place, View
from ttlgen.plan.windows import WINDOW_X, WINDOW_Y, Fold, Window
from ttlgen.targets.instruction_sets import INSTRUCTION_SETS

_FIRST, _VECTOR, _INPUT_ROW, _X, _Y = map(ir.Name, ("first", "vector", "row", WINDOW_X, WINDOW_Y))
_PART, _K, _ROWS_OF_PART = map(ir.Name, ("part", "k", "rows_of_part"))
_ROWS, _MAX_VECTORS = 6, 4  # of a register tile, where there are 32 registers
_LONG_STEP = 8  # operations; a longer step keeps the processor busy with a smaller tile


def _vectors_for_registers(max_vectors: int) -> ir.Value:
    """All of them with 32 registers, and at least one with the fewest."""
    registers, each = ir.Name("V_REGISTERS"), 32 // max_vectors
    if max_vectors == 1:
        return ir.value(1)
    is_enough = all(target.registers >= each for target in INSTRUCTION_SETS)
    return registers // each if is_enough else ir.Select(registers < each, ir.value(1), registers // each)


class WindowLoop(Loop):
    """`writes` are the pass's, in terms of the folds."""

    def __init__(self, step: Pass, writes: dict[Place, Expr], folds: Sequence[Fold], vectors: Vectors) -> None:
        super().__init__(step)
        self.shape, self._memory, self._folds = vectors.shape, vectors.memory, folds
        self._sums: dict[Fold, list[Ref]] = {}
        self._starts: dict[Fold, list[Ref]] = {}
        self._steps: dict[Fold, list[Ref]] = {}
        for fold in folds:
            lane = vectors.lane(fold.carried)
            columns = range(self.shape.stride(lane.size))
            sums = self._sums[fold] = [
                vectors.registers.make("variable", lane, detail=(fold, c), varies=True) for c in columns
            ]
            vectors.given[fold.carried] = sums
            for found, node in (self._starts, fold.start), (self._steps, fold.step):
                found[fold] = flattened([vectors.value(node, lane.size, column).seen_as(lane) for column in columns])
        self._stores = flattened([store for view in step.outputs for store in vectors.stores(view, writes)])
        own = [each for fold in folds for each in needed_for(self._steps[fold]) if not each.is_leaf]
        width, is_long = sum(map(len, self._sums.values())), len(own) > _LONG_STEP * sum(map(len, self._sums.values()))
        max_vectors = 1 if is_long else max(_MAX_VECTORS // width, 1)
        self._vectors = _vectors_for_registers(max_vectors)
        self.columns, self.max_columns = self.shape.columns * self._vectors, self.shape.max_columns * max_vectors
        self.max_rows = min(2 if is_long else _ROWS, *(fold.window.height for fold in folds))
        self.cost = (sum(each.cost for each in own) + max(width - _MAX_VECTORS, 0)) / self.shape.max_columns

    def reach(self, view: View) -> tuple[int, int]:
        reaches = [(0, 0), self._memory.reaches.get(view, (0, 0))]
        for fold in self._folds:
            for moving in (moving for moving, shown in fold.views.items() if shown is view):
                before, beyond = self._memory.reaches.get(moving, (0, 0))
                reaches.append((before, beyond + (fold.window.width - 1) * fold.window.spacing * view.pixel))
        before, beyond = map(max, zip(*reaches, strict=True))
        return before, beyond

    def _body(self, context: Context, namer: Namer, rows: int, streams: bool) -> Statements:
        section = _Sections(self, context, namer, rows, self._vectors)
        body: Statements = []
        for window, same in itertools.groupby(self._folds, lambda fold: fold.window):
            for folds in _independent(list(same), self._steps, self._starts):
                sums = [ref for fold in folds for ref in self._sums[fold]]
                for ref in sums:
                    name = ir.Name(namer.fresh(ref.register.detail[0].carried.name or "sums"))
                    section.variables[ref.register] = name[R][_VECTOR]
                    body.append(ir.Let(vector(ref.lane), name, sizes=(rows, self._vectors)))
                body += section.assignments(sums, [ref for fold in folds for ref in self._starts[fold]])
                visit = section.visit(folds, sums, [ref for fold in folds for ref in self._steps[fold]])
                body += _loops(window, rows, visit)
        body += section.stores(self._stores)
        return [*section.invariants, ir.For(ir.INDEX, _FIRST, 0, COUNT, body, self.columns, "V_ROLLED")]


def _loops(window: Window, rows: int, visit: Statements) -> Statements:
    """Most rows of the input serve all the rows of the tile, and are one part. Each of the others is a part too."""
    middle, is_reversed = rows - 1, window.is_reversed[1]
    first = ir.Select(middle >= _PART, _PART, _PART + window.height - rows)
    count = ir.Select(_PART.equals(middle), ir.value(window.height - middle), ir.value(1))
    across = ir.value(window.width), window.is_reversed[0], "V_ROLLED"
    body: Statements = visit if window.is_by_columns else [counted(_X, visit, *across)]
    rows_of_part = counted(
        _K, [constant(_INPUT_ROW, first + _K, ir.INT), *body], _ROWS_OF_PART, is_reversed, "V_ROLLED"
    )
    body = [constant(_ROWS_OF_PART, count, ir.INT), rows_of_part]
    body = [counted(_PART, body, ir.value(2 * rows - 1), is_reversed, "V_UNROLL")]
    return [counted(_X, body, *across)] if window.is_by_columns else body


def _independent(folds: list[Fold], *parts: dict[Fold, list[Ref]]) -> list[list[Fold]]:
    """Folds share a loop unless one needs the result of another."""
    groups: list[list[Fold]] = [[]]
    for fold in folds:
        needed = {each.detail[0] for part in parts for each in needed_for(part[fold]) if each.op == "variable"}
        groups += [[]] * (not needed.isdisjoint(groups[-1]))
        groups[-1] = [*groups[-1], fold]
    return groups


class _Sections:
    """Code for each register of the tile."""

    def __init__(self, loop: WindowLoop, context: Context, namer: Namer, rows: int, vectors: ir.Value) -> None:
        self._loop, self._context, self._namer, self._rows, self._vectors = loop, context, namer, rows, vectors
        self.variables: dict[Register, ir.Value] = {}
        self.invariants: Statements = []
        self._moving: dict[View, tuple[View, Window]] = {}

    def assignments(self, targets: list[Ref], values: list[Ref]) -> Statements:
        code = self._code(values)
        return [self._down(self._across(self._assigned(code, needed_for(values), targets, values)))]

    def stores(self, stores: list[Ref]) -> Statements:
        code = self._code(stores, held={ref.register for store in stores for ref in store.register.refs})
        last = {ref.register for ref in stores}
        body = self._computed(code, sorted(needed_for(stores), key=last.__contains__))
        return [self._down([ir.If(R < ROWS, self._across(body))])]

    def visit(self, folds: list[Fold], sums: list[Ref], steps: list[Ref]) -> Statements:
        """One place of the input."""
        window, order = folds[0].window, needed_for(steps)
        self._moving = {moving: (view, window) for fold in folds for moving, view in fold.views.items()}
        shared: dict[Register, None] = {}  # what does not depend on the output's row
        for register in order:
            is_moving = register.op == "address" and register.detail.view in self._moving
            varying = [ref.register for ref in register.refs if ref.register.varies]
            shared |= {register: None} if is_moving or (varying and all(each in shared for each in varying)) else {}
        code, own = self._code(steps), [each for each in order if each not in shared]
        code.reused = shared
        loads, arrays = code.statements([*shared]), Statements()
        for register in dict.fromkeys(ref.register for each in own for ref in each.refs if ref.register in shared):
            name = ir.Name(self._namer.fresh("loaded"))
            arrays.append(ir.Let(vector(register.lane), name, sizes=(self._vectors,)))
            loads.append(ir.Assign(name[_VECTOR], code.values[register]))
            code.values[register] = name[_VECTOR]
        tests = [_Y >= 0, window.height > _Y]
        if hole := folds[0].is_visited:
            tests.append(Uniforms(self._context, self._namer, [(hole, 0)], ()).value(hole))
        update = self._across(self._assigned(code, own, sums, steps))
        return [
            *arrays,
            *self._across(loads),
            self._down([constant(_Y, _INPUT_ROW - R, ir.INT), ir.If(ir.all_of(*tests), update)]),
        ]

    def _code(self, roots: list[Ref], held: set[Register] | None = None) -> RegisterCode:
        code = RegisterCode(
            self._context,
            self._namer,
            Timing.flat(roots),
            self._address,
            held or {r.register for r in roots if len(roots) > 1},
        )
        code.values |= self.variables
        self.invariants += code.invariants()
        return code

    def _computed(self, code: RegisterCode, registers: list[Register]) -> Statements:
        scalars = code.uniforms.statements
        return [*scalars[ROW], *scalars[ITERATION], *code.statements([each for each in registers if each.varies])]

    def _assigned(
        self, code: RegisterCode, registers: list[Register], targets: list[Ref], values: list[Ref]
    ) -> Statements:
        body = self._computed(code, registers)
        return [
            *body,
            *(ir.Assign(code.value(target), code.value(value)) for target, value in zip(targets, values, strict=True)),
        ]

    def _address(self, address: Address, row: int) -> ir.Value:
        """A tile's rows beyond the last repeat it, and are not stored."""
        if address.view in self._moving:
            view, (_, height, spacing, *_) = self._moving[address.view]
            row_read = ir.call("ttlgen_min", _INPUT_ROW, ROWS + height - 2)
            return pointer_to(address, self._loop.row(view, row_read + row) + spacing * view.pixel * _X)
        is_input = address.view in self._loop.inputs
        return pointer_to(
            address, self._loop.row(address.view, (ir.call("ttlgen_min", R, ROWS - 1) if is_input else R) + row)
        )

    def _down(self, body: Statements) -> ir.Statement:
        return ir.For(ir.INT, R, 0, self._rows, body, hint="V_UNROLL")

    def _across(self, body: Statements) -> Statements:
        body = after([constant(COLUMN, _FIRST + _VECTOR * self._loop.shape.columns)], body)
        return [ir.For(ir.INT, _VECTOR, 0, self._vectors, body, hint="V_UNROLL")]
