"""A pass in vectors. If it reads other rows, each iteration goes down several, so that they share their work."""

import itertools

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, do
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu.loops import COUNT, ROWS, Loop, row_name
from ttlgen.lower.cpu.memory import WIDEST_VECTOR, Address, Unfit
from ttlgen.lower.cpu.registers import Register, lanes, vector
from ttlgen.lower.cpu.statements import RegisterCode
from ttlgen.lower.cpu.timing import Timing
from ttlgen.lower.cpu.totals import Total
from ttlgen.lower.cpu.uniforms import COLUMN, ITERATION, ROW, Context, R
from ttlgen.lower.cpu.vectors import Vectors
from ttlgen.plan.passes import Pass, View

_TALLEST = 56  # rows that are unrolled before the first result
_MOST_KEPT = 512  # vectors that wait for later rows
_SPARE_REGISTERS = 20  # for those, before they spill
_ROWS_FOR_SIZE = (90, 6), (220, 4), (440, 2)  # the most operations in a row, for unrolling so many


def pointer_to(address: Address, row: ir.Value) -> ir.Value:
    view, elements, vectors = address
    return row + (view.cell * (COLUMN // view.every) + vectors * lanes(view.element.size) + elements)


class VectorLoop(Loop):
    def __init__(self, step: Pass, vectors: Vectors) -> None:
        super().__init__(step)
        self.shape, self._memory = vectors.shape, vectors.memory
        self.columns, self.most_columns = self.shape.columns, self.shape.most_columns
        self._stores = [store for view in step.outputs for store in vectors.stores(view, step.writes)]
        self._totals = [Total(vectors, reduction, term) for reduction, term in step.reductions.items()]
        self._terms = [term for total in self._totals for term in total.terms]
        self._timing = timing = Timing.shared([*self._stores, *self._terms], self.inputs)
        kept = sum(delay for register, delay in timing.delay.items() if register.varies)
        if timing.lead_in > _TALLEST or kept > _MOST_KEPT:
            raise Unfit
        size = sum(register.varies and not register.is_leaf for register in timing.order)
        work = sum(register.cost for register in timing.order) + max(kept - _SPARE_REGISTERS, 0)
        self.cost = work / self.most_columns
        self.most_rows = next((rows for limit, rows in _ROWS_FOR_SIZE if size <= limit), 1) if timing.lead_in else 0
        self.can_stream = all(ref.register.op == "put" for ref in self._stores) and all(v.tensor for v in step.outputs)

    def reach(self, view: View) -> tuple[int, int]:
        before, after = self._memory.reaches.get(view, (0, 0))
        return max(before, 0), max(after, 0)

    def _body(self, context: Context, namer: Namer, rows: int, streams: bool) -> Statements:
        timing, pointers, waiting = self._timing, dict[tuple[View, int], ir.Name](), Statements()

        def address(place: Address, row: int) -> ir.Value:
            view = place.view
            if (view, row) not in pointers:
                name = pointers[view, row] = row_name(view, row, namer)
                waiting.append(self.row_pointer(view, name, R + row))
                if self.most_rows and view.tensor and not any(each is view for each, dy in pointers if dy != row):
                    waiting.extend(self._prefetch(view, name, streams))
            return pointer_to(place, pointers[view, row])

        # An output may be an input, so every load comes before the first store.
        stored = {ref.register for store in self._stores for ref in store.register.refs if len(self._stores) > 1}
        code = RegisterCode(
            context, namer, timing, address, stored | {ref.register for ref in self._terms if self._stores}
        )
        code.streams = streams
        invariants, stores = code.invariants(), {ref.register for ref in self._stores}
        registers = sorted((each for each in timing.order if each.varies), key=lambda r: (timing.start[r], r in stores))
        if not self.most_rows:
            return [*invariants, ir.For(ir.INT, R, 0, ROWS, self._along_row(context, namer, code, registers, waiting))]
        body: Statements = [
            ir.If(R >= ROWS, [ir.Jump("break")]),
            *code.uniforms.statements[ROW],
            *code.uniforms.statements[ITERATION],
        ]
        for start, group in itertools.groupby(
            (each for each in registers if not each.is_leaf), timing.start.__getitem__
        ):
            statements = code.statements(list(group))
            body += [ir.If(start > R, [ir.Jump("continue")])] * (bool(statements) and start > -timing.lead_in)
            body += [*waiting, *statements]
            waiting.clear()
        arrays = [ir.Let(vector(each.lane), name, sizes=(rows - timing.start[each],)) for each, name in code.arrays]
        down = ir.For(ir.INT, R, -timing.lead_in, rows, body, hint="V_UNROLL")
        return [*invariants, ir.For(ir.INDEX, COLUMN, 0, COUNT, [*arrays, down], self.columns, "V_ROLLED")]

    def _along_row(
        self, context: Context, namer: Namer, code: RegisterCode, registers: list[Register], pointers: Statements
    ) -> Statements:
        within = [*code.uniforms.statements[ITERATION], *code.statements(registers)]
        before, finish = [*code.uniforms.statements[ROW]], Statements()
        for total in self._totals:
            for part, more in zip((before, within, finish), total.statements(code, namer, context.needs), strict=True):
                part += more
        return [*pointers, *before, ir.For(ir.INDEX, COLUMN, 0, COUNT, within, self.columns, "V_ROLLED"), *finish]

    def _prefetch(self, view: View, row: ir.Value, streams: bool) -> Statements:
        """A processor follows only so many rows by itself."""
        lines = -(-view.elements(self.most_columns) * view.element.size // WIDEST_VECTOR)
        statement = do("v_look_ahead", pointer_to(Address(view, 0), row), lines)
        return [
            ir.If(ir.Unary("!", ir.Name("stream")), [statement]) if streams and view not in self.inputs else statement
        ]
