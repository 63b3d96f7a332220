"""Runs the body of a `for` once, on symbols, when its bounds are known only at run time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pycparser import c_ast

from ttlgen.errors import Location
from ttlgen.language import across_rows, operators
from ttlgen.language.arithmetic import INT, LONG, ULONG, common, is_float, limits
from ttlgen.language.graph import Expr, Graph, Offset, in_order, labelled
from ttlgen.language.loops import MAX_COUNT, Nests, Parts, WrittenLoop
from ttlgen.language.ranges import Ranges
from ttlgen.language.scope import Place

if TYPE_CHECKING:
    from ttlgen.language.expressions import Expressions
    from ttlgen.language.statements import Statements

MAX_DEPTH = 8
_FORM = "a loop with run-time bounds has the form 'for (int i = START; i < END; i += 2)'"
_EXCHANGED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_STEPS = {"++": 1, "p++": 1, "--": -1, "p--": -1, "+=": 1, "-=": -1}
_ACROSS_ELEMENTS = ("reduce", "scan", *across_rows.OPS)
_READS = ("load", "gather", "tap", *_ACROSS_ELEMENTS)


def run(statements: Statements, node: Any) -> None:
    """From where the loop's condition is first found not to be constant."""
    text, graph, header = statements.text, statements.graph, _Header(statements.text, node)
    assigned = dict.fromkeys(text.names[name] for name in _assigned(node.stmt, set()) if name in text.names)
    if header.counter[0] in assigned:
        raise text.error(node, f"this loop has run-time bounds, so its body cannot assign '{header.counter[0].name}'")
    if text.depth == MAX_DEPTH:
        raise text.error(node, f"loops with run-time bounds may nest at most {MAX_DEPTH} deep")
    iteration, before = graph.node("iteration", INT, header.count, detail=text.depth), text.values
    text.loops.append(header.written(text.source.locate(node), iteration))
    starts = {place: start for variable in assigned for place in variable.places if (start := before.get(place))}
    variables = {
        place: labelled(graph.node("running", start.type, start, iteration, detail=number), place[0].name)
        for number, (place, start) in enumerate(starts.items())
    }
    text.values = before.new_child({**variables, header.counter: header.counter_at(iteration)})
    header.check_fixed()
    returned, counted = statements.returns and len(statements.returns.found), len(text.counts)
    text.depth += 1
    statements.branch(node.stmt)
    text.depth -= 1
    if returned != (statements.returns and len(statements.returns.found)):
        raise text.error(node, "a loop with run-time bounds cannot return; assign a local, and return that after it")
    if counted != len(text.counts):
        raise text.error(node, "a loop with run-time bounds cannot add to a histogram; sum in a local, and add that")
    after, text.values = text.values.maps[0], before
    before.update(dict.fromkeys(after))  # it may not run at all
    results = _results(text, node, iteration, {each: after[place] or each for place, each in variables.items()})
    before.update({place: results[each] for place, each in variables.items()})
    before[header.counter] = header.counter_at(header.count)


def _results(text: Expressions, node: Any, iteration: Expr, nexts: dict[Expr, Expr]) -> dict[Expr, Expr]:
    """The last value of each variable."""
    graph, nests = text.graph, Nests([iteration, *nexts, *nexts.values()])
    if any(each.op in _ACROSS_ELEMENTS for each in nests.inside):
        problem = "a reduction or prefix sum cannot take a value that changes in a loop with run-time bounds"
        raise text.error(node, f"{problem}; apply it to the loop's result")
    results = {variable: variable.operands[0] for variable, value in nexts.items() if value is variable}
    changed = {variable: value for variable, value in nexts.items() if variable not in results}
    values = nests.nexts_with(graph, Parts(iteration, tuple(nexts), tuple(changed.values())), results)
    operands = [each for pair in zip(changed, values, strict=True) for each in pair]
    for number, variable in enumerate(changed):
        last = graph.node("loop", variable.type, iteration, *operands, detail=number)
        results[variable] = labelled(last, variable.name)
    return results


class _Header:
    def __init__(self, text: Expressions, node: Any) -> None:
        self._text, self._graph = text, text.graph
        self._next, (name, self._step) = node.next, self._advance(node)
        self.counter: Place = text.place(name)
        self._start = text.read(name, self.counter)
        op, self._bound = self._comparison(node.cond, name.name)
        self._end = text.value(self._bound)
        if (self._step > 0) != (op in ("<", "<=")):
            raise text.error(node.cond, f"'{name.name}' moves away from this bound, so the loop would never end")
        for where, value in (self._bound, self._end), (node, self._start):
            self._check_bound(where, value)
        compared = common(self._start.type, self._end.type)
        start, end = (self._graph.cast(each, compared) for each in (self._start, self._end))
        self._ends = (start, end) if self._step > 0 else (end, start)
        count, self._is_too_long = self._count(is_inclusive="=" in op)
        self.count = labelled(count, f"{name.name}_count")

    def counter_at(self, iteration: Expr) -> Expr:
        graph, element = self._graph, common(self._start.type)
        moved = operators.binary(graph, "*", graph.cast(iteration, element), graph.constant(abs(self._step)))
        value = operators.binary(graph, "+" if self._step > 0 else "-", self._start, moved)
        return labelled(graph.cast(value, self._start.type), self.counter[0].name)

    def written(self, location: Location, iteration: Expr) -> WrittenLoop:
        counter = self.counter_at(iteration)
        return WrittenLoop(location, self.counter[0].name, self.count, self._is_too_long, counter, *self._ends)

    def check_fixed(self) -> None:
        """Once the loop's variables stand for any iteration's."""
        if self._text.value(self._bound) is not self._end:
            raise self._text.error(self._bound, "a run-time bound cannot change while its loop runs")
        if isinstance(self._next, c_ast.Assignment) and not self._text.value(self._next.rvalue).is_constant:
            problem = "with a run-time bound, the step cannot change while its loop runs"
            raise self._text.error(self._next.rvalue, problem)

    def _advance(self, loop: Any) -> tuple[Any, int]:
        text, node = self._text, loop.next
        name = getattr(node, "lvalue", None) or getattr(node, "expr", None)
        if getattr(node, "op", None) not in _STEPS or not isinstance(name, c_ast.ID):
            raise text.error(node or loop, f"{_FORM}, or with ++, -- or -=")
        size = text.integer(node.rvalue, "the step of a loop") if isinstance(node, c_ast.Assignment) else 1
        if not 0 < abs(size) <= limits(INT)[1]:
            raise text.error(node, "the step of a loop must fit an int, and cannot be 0")
        if (variable := text.names.get(name.name)) and (variable.is_const or variable.is_bool):
            raise text.error(node, f"'{name.name}' is {'const' if variable.is_const else 'bool'}, so it cannot count")
        return name, _STEPS[node.op] * size

    def _comparison(self, node: Any, counter: str) -> tuple[str, Any]:
        if isinstance(node, c_ast.BinaryOp) and node.op in _EXCHANGED:
            for op, left, right in (node.op, node.left, node.right), (_EXCHANGED[node.op], node.right, node.left):
                if isinstance(left, c_ast.ID) and left.name == counter:
                    return op, right
        raise self._text.error(node, f"{_FORM}, or with <=, > or >=")

    def _check_bound(self, node: Any, value: Expr) -> None:
        if is_float(value.type):
            raise self._text.error(node, "a loop with run-time bounds counts in integers; cast its bounds to int")
        if any(each.op in (*_READS, "position", "channel") for each in in_order([value])) or _reads_running(value):
            allowed = "a loop's bounds may come from constants, params, sizes and the counters of loops around it"
            raise self._text.error(node, f"{allowed}; loop to the largest bound, and put an 'if' inside")

    def _count(self, is_inclusive: bool) -> tuple[Expr, Expr]:
        """And whether it is over the limit."""
        graph, size, (low, high) = self._graph, abs(self._step), self._ends
        wide = LONG if all(Ranges()[each].is_like_position for each in (low, high)) else ULONG
        gap = operators.binary(graph, "-", graph.cast(high, wide), graph.cast(low, wide))
        is_too_long = operators.binary(graph, ">", gap, graph.constant(size * MAX_COUNT - is_inclusive, wide))
        if wide is ULONG:
            is_ordered = operators.binary(graph, "<=", low, high)
            is_too_long = operators.binary(graph, "&&", is_ordered, is_too_long)
            gap = operators.select(graph, is_ordered, graph.cast(gap, LONG), graph.constant(-1))
        rounded = operators.binary(graph, "+", gap, graph.constant(size - 1 + is_inclusive))
        count = operators.binary(graph, "/", rounded, graph.constant(size))
        count = operators.call(graph, "max", [count, graph.constant(0)])
        if any(is_float(each.type) for each in in_order([count])):  # a device may round otherwise than its host
            count = operators.call(graph, "min", [count, graph.constant(MAX_COUNT)])
        return graph.cast(count, INT), is_too_long


def _assigned(node: Any, hidden: set[str]) -> Iterator[str]:
    """The names from outside that a statement assigns. It adds those that it declares to `hidden`."""
    hidden = set(hidden) if isinstance(node, c_ast.Compound | c_ast.For) else hidden
    if isinstance(node, c_ast.Decl):
        hidden.add(node.name)
    elif isinstance(node, c_ast.Assignment | c_ast.UnaryOp):
        target = node.lvalue if isinstance(node, c_ast.Assignment) else node.expr
        while isinstance(target, c_ast.ArrayRef):
            target = target.name
        yield from [target.name] if isinstance(target, c_ast.ID) and target.name not in hidden else ()
    elif isinstance(node, c_ast.If):
        yield from (name for side in (node.iftrue, node.iffalse) for name in _assigned(side, hidden))
    elif isinstance(node, c_ast.For):
        yield from (name for part in (node.init, node.next, node.stmt) for name in _assigned(part, hidden))
    elif isinstance(node, c_ast.Compound | c_ast.DeclList | c_ast.ExprList):
        yield from (name for part in node for name in _assigned(part, hidden))


def _reads_running(value: Expr) -> bool:
    """Whether it needs what an earlier iteration left, in a loop that has not ended."""
    return any(node.op == "running" for node in in_order([value], operands=Nests([value]).operands))


def at_offset(text: Expressions, node: Any, value: Expr, offset: Offset) -> Expr:
    """For a local inside a loop. No line buffer can hold what changes in it, so that is computed again."""
    graph, nodes, inside = text.graph, in_order([value]), Nests([value]).inside
    if _reads_running(value):
        problem = f"'{node.name}' depends on earlier iterations of a loop with run-time bounds"
        raise text.error(node, f"{problem}, so it can be read at an offset only after that loop")
    reading: set[Expr] = set()
    for each in nodes:
        reading |= {each} if each.op in _READS or not reading.isdisjoint(each.operands) else set()
    stages = reading - inside.keys()
    leaves = [each for each in in_order([value], stages) if each in stages or each.op == "position"]
    return graph.replaced([value], {each: _moved(graph, each, offset) for each in leaves})[0]


def _moved(graph: Graph, node: Expr, offset: Offset) -> Expr:
    if node.op != "position":
        return graph.node("tap", node.type, node, detail=offset)
    return operators.binary(graph, "+", node, graph.constant(offset[node.detail])) if offset[node.detail] else node
