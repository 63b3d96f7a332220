"""A pass that computes one element at a time. All its stages have line buffers."""

from collections.abc import Callable, Sequence

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant
from ttlgen.language.arithmetic import is_float
from ttlgen.language.graph import Expr, Graph, in_order, varying_along_row
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu.loops import COUNT, Loop, counted, row_name
from ttlgen.lower.cpu.totals import combined
from ttlgen.lower.cpu.uniforms import COLUMN, PASS, ROW, Context, R, Uniforms, X
from ttlgen.lower.scalars import Scalars, arrays_in, running
from ttlgen.plan.passes import Pass, Place, Reduction, View
from ttlgen.plan.windows import WINDOW_X, WINDOW_Y, Fold, rolled

PARTIAL_SUMS = 16  # of floats, which keep the rounding error small
_MAX_COPIES = 8  # of a histogram's bins
_FAR_APART = 128  # bytes from one column to the next, which clang can miscompile for Helium
_X, _Y, _K, _FIRST = map(ir.Name, (WINDOW_X, WINDOW_Y, "k", "first"))


class ScalarLoop(Loop):
    """`space` gives the address space of a view's rows."""

    def __init__(self, step: Pass, graph: Graph, space: Callable[[View], str]) -> None:
        super().__init__(step)
        self.graph, self.space = graph, space

    def reach(self, view: View) -> tuple[int, int]:
        halo = self.inputs[view]
        return view.elements(halo.left), view.elements(halo.right)

    def _body(self, context: Context, namer: Namer, rows: int, streams: bool) -> Statements:
        return after([constant(R, 0, ir.INT)], _Body(self, context, namer).statements())


class _Body:
    def __init__(self, loop: ScalarLoop, context: Context, namer: Namer) -> None:
        self._loop, self._context, self._namer = loop, context, namer
        roots = loop.step.roots  # a prefix sum takes each term once, so it cannot be in a window's loop
        self._roots, self._folds = (roots, []) if loop.step.carries else rolled(loop.graph, roots, context.ranges)
        everything = [*self._roots, *(node for fold in self._folds for node in (fold.start, fold.step))]
        steps = {node for node in in_order(everything) if node.op == "step"}
        varying = varying_along_row(everything, steps)
        fixed = {node for node in in_order(everything) if node not in varying and not node.is_constant}
        outer = [node for node in in_order(everything, fixed) if node in fixed]
        self._uniforms = Uniforms(context, namer, [(node, 0) for node in outer], set(filter(_is_work, outer)))
        self._given = {node: self._uniforms.value(node) for node in outer} | {
            node: ir.Name(node.detail[0]) for node in steps
        }
        self._given |= {node: ir.Cast(ir.Type(node.type), X + COLUMN) for node in varying if node.is_x}
        self._pointers: dict[tuple[View, int], ir.Let] = {}
        self._before, self._finish = Statements(), Statements()

    def statements(self) -> Statements:
        step, folds = self._loop.step, [each for fold in self._folds for each in self._fold(fold)]
        scalars, values = self._scalars(self._roots), iter(self._roots)
        writes = dict(zip(step.writes, values, strict=False))
        counts = [
            (place.view, writes.pop(place)) for place in [*writes] if place.view.tensor and place.view.tensor.size
        ]
        for (view, index), (_, weight) in zip(counts[::2], counts[1::2], strict=True):
            counter = self._row(view, 0)[_own_copy(view) + scalars.stored(index, index.type)]
            scalars.emit(ir.Assign(counter, scalars.stored(weight, view.element), "+"), weight)
        for place, value in writes.items() if len(self._roots) > 1 else ():  # an output may be an input
            scalars.hold(value, f"new_{place.view.name}")
        for place, value in writes.items():
            scalars.assign(self._element(place), place.view.element, value)
        for reduction, term in zip(step.reductions, values, strict=True):
            scalars.emit(self._reduced(reduction, scalars.stored(term, reduction.type)), term)
        for carry in step.carries:
            self._before.append(ir.Let(ir.Type(carry.type), running(carry), ir.Name(carry.name)[0]))
            self._finish.append(ir.Assign(ir.Name(carry.name)[0], running(carry)))
        uniforms, body = self._uniforms.statements, [*folds, *scalars.statements]
        strides = (view.step.numerator * view.pixel * view.element.size for view, _ in self._pointers)
        hint = "TTLGEN_STRIDED" * (max(strides, default=0) >= _FAR_APART)
        along = _in_turns(body) if counts else [ir.For(ir.INDEX, COLUMN, 0, COUNT, body, hint=hint)]
        return [*self._pointers.values(), *uniforms[PASS], *uniforms[ROW], *self._before, *along, *self._finish]

    def _scalars(self, roots: Sequence[Expr], fold: Fold | None = None) -> Scalars:
        nodes = in_order(roots, self._given)
        given = {node: self._given[node] for node in nodes if node in self._given}
        given |= {node: self._element(node.detail, fold) for node in nodes if node.op == "read"}
        scalars = Scalars(self._context.ranges, self._namer, self._context.needs, arrays_in(nodes))
        scalars.compute(roots, {node: (value, node.type) for node, value in given.items()})
        return scalars

    def _element(self, place: Place, fold: Fold | None = None) -> ir.Value:
        (view, dx, dy, channel), loop = place, self._loop
        position = view.step.numerator * COLUMN + dx
        if fold and view in fold.views:
            row = loop.row(fold.views[view], _Y + dy, loop.space(fold.views[view]))
            return row[view.pixel * (position + fold.window.spacing * _X) + channel]
        if view.every > 1:
            position = ir.call("ttlgen_floor", X + position, view.every) - ir.call("ttlgen_floor", X, view.every)
        return self._row(view, dy)[view.pixel * position + channel]

    def _row(self, view: View, dy: int) -> ir.Value:
        if (view, dy) not in self._pointers:
            name = row_name(view, dy, self._namer)
            self._pointers[view, dy] = self._loop.row_pointer(view, name, ir.value(dy), self._loop.space(view))
        return self._pointers[view, dy].name

    def _fold(self, fold: Fold) -> Statements:
        element, total = fold.carried.type, ir.Name(self._namer.fresh(fold.carried.name or "total"))
        start = self._scalars([fold.start])
        start.emit(ir.Let(ir.Type(element), total, start.stored(fold.start, element)), fold.start)
        self._given[fold.carried] = total
        step = self._scalars([fold.step], fold)
        step.assign(total, element, fold.step)
        body = step.statements
        if hole := fold.is_visited:
            body = [ir.If(Uniforms(self._context, self._namer, [(hole, 0)], ()).value(hole), body)]
        axes = [*zip((_X, _Y), fold.window[:2], fold.window.is_reversed, strict=True)]
        for name, count, is_reversed in axes[::-1] if fold.window.is_by_columns else axes:
            body = [counted(name, body, ir.value(count), is_reversed)]
        return [*start.statements, *body]

    def _reduced(self, reduction: Reduction, term: ir.Value) -> ir.Statement:
        total, part = ir.Name(reduction.name)[0], ir.Name(self._namer.fresh(f"{reduction.name}_part"))
        if not is_float(reduction.type) or reduction.operation != "sum":
            self._before.append(ir.Let(ir.Type(reduction.type), part, total))
            self._finish.append(ir.Assign(total, part))
            return ir.Assign(part, combined(self._context.needs, reduction, term, part))
        self._before.append(ir.Let(ir.Type(reduction.type), part, ir.braces(0), (PARTIAL_SUMS,)))
        self._finish.append(ir.For(ir.INT, COLUMN, 1, PARTIAL_SUMS, [ir.Assign(part[0], part[COLUMN], "+")]))
        self._finish.append(ir.Assign(total, part[0], "+"))
        return ir.Assign(part[COLUMN % PARTIAL_SUMS], term, "+")


def _own_copy(bins: View) -> ir.Value:
    """Neighbouring columns count in different copies, or a flat picture would wait for one bin."""
    assert bins.tensor and bins.tensor.size and bins.tensor.running
    copies = bins.tensor.running.copies
    return bins.tensor.size // copies * (_K % copies)


def _in_turns(body: Statements) -> Statements:
    """A compiler unrolls the inner loop, which makes `k` a constant."""
    whole = COUNT - COUNT % _MAX_COPIES

    def some(first: ir.Value, count: ir.Operand) -> ir.Statement:
        return ir.For(ir.INT, _K, 0, count, after([constant(COLUMN, first + _K)], body))

    return [
        ir.For(ir.INDEX, _FIRST, 0, whole, [some(_FIRST, _MAX_COPIES)], _MAX_COPIES),
        some(whole, COUNT % _MAX_COPIES),
    ]


def _is_work(node: Expr) -> bool:
    """Whether it is more than a param, or an element of one."""
    return node.op != "param" and not (node.op == "lookup" and node.operands[0].is_constant)
