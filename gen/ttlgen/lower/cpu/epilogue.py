"""An operator's epilogue in vectors, over a run of columns of one row."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, do, function, pointer
from ttlgen.language.graph import Access, Expr, Graph, in_order
from ttlgen.language.namer import Namer
from ttlgen.language.program import Program
from ttlgen.language.ranges import Ranges
from ttlgen.language.vocabulary import LIBRARY_CALLS
from ttlgen.lower.cpu.legalise import legalised
from ttlgen.lower.cpu.memory import WIDEST_VECTOR, Unfit
from ttlgen.lower.cpu.periods import Periods
from ttlgen.lower.cpu.statements import RegisterCode
from ttlgen.lower.cpu.tensors import Tensors
from ttlgen.lower.cpu.timing import Timing
from ttlgen.lower.cpu.uniforms import COLUMN, ITERATION, ODD_ROW, ROW, Context, R
from ttlgen.lower.cpu.vector_loop import pointer_to
from ttlgen.lower.cpu.vectorise import in_each_shape
from ttlgen.lower.cpu.vectors import Vectors
from ttlgen.lower.epilogue import BATCH, X, Y, row_start
from ttlgen.lower.scalars import ARGS, Needs
from ttlgen.plan.passes import Pass, Place, View
from ttlgen.spec.kernel import AXES

COUNT, NEXT, WHOLE, REST = map(ir.Name, ("count", "next", "whole", "rest"))
_BYTES = ir.Type("v_u8")


def read(graph: Graph, place: Place) -> Expr:
    return graph.node("read", place.view.element, detail=place)


class _Tensors(Tensors):
    """The operator gives the sizes, and no element lies outside them."""

    def __init__(self, program: Program, size: Sequence[ir.Value]) -> None:
        super().__init__(program)
        self.size = lambda axis, tensor=None: (*size, ir.value(1))[AXES.index(axis)]

    def row_value(self, access: Access, y: ir.Value) -> ir.Value:
        return ARGS.arrow(access.tensor.name).dot("data")[row_start(access.tensor, y)]


class Iteration:
    def __init__(self, step: Pass, vectors: Vectors) -> None:
        self.shape = vectors.shape
        self.stores = [store for view in step.outputs for store in vectors.stores(view, step.writes)]
        self.timing = Timing.flat(self.stores)
        if any("strided" in register.op for register in self.timing.order):
            raise Unfit
        self.cost = sum(register.cost for register in self.timing.order) / self.shape.max_columns


class VectorEpilogue:
    """Defines V_NAME(NAME_finish_run)(args, a pointer for each of `views`, batch, y, x, count).

    `writes` has the value of each output, in which `read` gives the operator's result. That may be read up to a
    vector past its end. If an output is read too, `rereads` says when that matters.
    It raises Unfit if the channels lie so that vectors would gain nothing.
    """

    own_names = tuple(name.text for name in (ARGS, BATCH, X, Y, R, COLUMN, ODD_ROW, COUNT, NEXT, WHOLE, REST))

    def __init__(
        self,
        program: Program,
        views: Sequence[View],
        writes: Mapping[Place, Expr],
        ranges: Ranges,
        size: Sequence[ir.Value],
        needs: Needs,
        rereads: ir.Value | None = None,
    ) -> None:
        self._name, self._given, self._rereads = program.kernel.name, views, rereads
        graph, names = program.graph, Namer([*self.own_names, *LIBRARY_CALLS, *(view.name for view in views)])
        extras = {t: View(names.fresh(t.name), t.element, t) for t in program.kernel.inputs[1:] if t.has("x")}
        loads = [node for node in in_order(writes.values()) if node.op == "load" and node.detail.tensor in extras]
        roots = graph.replaced(list(writes.values()), {n: read(graph, Place(extras[n.detail.tensor])) for n in loads})
        periods = Periods(roots, may_be_negative=True, allowed=1)  # none, since a run may start in any column
        self._step = step = Pass("", dict(zip(writes, legalised(graph, roots, ranges, ()), strict=True)))
        self._all_extras = list(extras.values())
        self._extras = [view for view in self._all_extras if view in step.inputs]
        self._views = [*views, *self._extras]
        found = in_each_shape(lambda each: Iteration(step, each), graph, step.roots, ranges, periods, self._views)
        self._iteration = self._best(found)
        self._columns = self._iteration.shape.columns
        taken = [*self.own_names, *LIBRARY_CALLS, *(view.name for view in self._views)]
        self.functions = self._functions(Context(_Tensors(program, size), ranges, needs, taken))

    def _best(self, found: Sequence[Iteration]) -> Iteration:
        return min(found, key=lambda each: each.cost)

    def _functions(self, context: Context) -> list[ir.Function]:
        return [
            self._function("finish_vectors", self._views, self._loop(context)),
            self._function("finish_run", self._given, self._run(Namer(context.taken))),
        ]

    def _whole(self) -> ir.Value:
        """The columns that need no padding."""
        whole = ir.Select(self._rereads, COUNT - COUNT % self._columns, COUNT) if self._rereads else COUNT
        return ir.Select(self._columns > COUNT, ir.value(0), whole)

    def _function(self, name: str, views: Sequence[View], body: Statements) -> ir.Function:
        parameters = [
            ir.Let(pointer(f"{self._name}_args", is_const=True), ARGS),
            *(ir.Let(self._pointer(view), ir.Name(view.name)) for view in views),
            *(ir.Let(ir.INDEX, each) for each in (BATCH, Y, X, COUNT)),
        ]
        return replace(function(f"V_NAME({self._name}_{name})", parameters, body), qualifier="V_INLINE")

    def _pointer(self, view: View) -> ir.Type:
        return pointer(view.element, is_const=view not in self._step.outputs)

    def _loop(self, context: Context) -> Statements:
        """For at least one iteration's columns. The last iteration may overlap the one before."""
        timing, stores = self._iteration.timing, {ref.register for ref in self._iteration.stores}
        code = RegisterCode(context, Namer(context.taken), timing, lambda at, _: pointer_to(at, ir.Name(at.view.name)))
        before = [*code.invariants(), *code.uniforms.statements[ROW]]
        within = [
            constant(COLUMN, ir.call("ttlgen_min", NEXT, COUNT - self._columns)),
            *code.uniforms.statements[ITERATION],
            *code.statements(sorted((each for each in timing.order if each.varies), key=stores.__contains__)),
        ]
        row = [constant(R, 0, ir.INT), constant(ODD_ROW, ir.Cast(ir.INT, ir.Binary("&", Y, ir.value(1))), ir.INT)]
        return after(row, [*before, ir.For(ir.INDEX, NEXT, 0, COUNT, within, self._columns, "V_ROLLED")])

    def _run(self, namer: Namer) -> Statements:
        """Columns that cannot overlap others go through padded copies."""
        loop, code = f"V_NAME({self._name}_finish_vectors)", Statements()
        for view in self._extras:
            assert view.tensor
            start = ir.call("TTLGEN_FLAT", ARGS.arrow(view.tensor.name).dot("data") + (row_start(view.tensor, Y) + X))
            code.append(constant(ir.Name(view.name), start, self._pointer(view)))
        code.append(constant(WHOLE, self._whole()))
        code.append(ir.If(WHOLE > 0, [do(loop, ARGS, *(ir.Name(v.name) for v in self._views), BATCH, Y, X, WHOLE)]))
        copies = [self._padded(view, namer) for view in self._views]
        rest: Statements = [
            constant(REST, COUNT - WHOLE),
            *(statement for before, _, _ in copies for statement in before),
            do(loop, ARGS, *(place for _, place, _ in copies), BATCH, Y, X + WHOLE, self._columns),
            *(statement for _, _, behind in copies for statement in behind),
        ]
        return [*code, ir.If(WHOLE < COUNT, rest)]

    def _padded(self, view: View, namer: Namer) -> tuple[Statements, ir.Value, Statements]:
        """What comes before an iteration on the rest of a view, its pointer, and what comes after."""
        start, size = ir.Name(view.name) + view.cell * WHOLE, view.cell * view.element.size
        is_read, is_written = view in self._step.inputs, view in self._step.outputs
        fits_register = size * self._iteration.shape.max_columns <= WIDEST_VECTOR
        if not is_written and (not is_read or (fits_register and view in self._given)):
            return [], start, []
        copy, length = ir.Name(namer.fresh(f"{view.name}_rest")), size * REST
        load: ir.Statement
        place: ir.Value
        if fits_register:
            empty, place = ir.Let(_BYTES, copy, ir.call("v_splat_u8", 0)), ir.Cast(self._pointer(view), copy.address)
            load, store = (
                ir.Assign(copy, ir.call("v_load_part", start, length)),
                do("v_store_part", start, copy, length),
            )
        else:
            empty, place = ir.Let(ir.Type(view.element), copy, ir.braces(0), (view.cell * self._columns,)), copy
            load, store = do("v_copy", copy, start, length), do("v_copy", start, copy, length)
        load = ir.If(self._rereads, [load]) if is_written and self._rereads else load
        return [empty, *[load] * is_read], place, [store] * is_written
