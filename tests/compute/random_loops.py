"""Random kernels whose loops have bounds that are known only at run time. Nothing here comes from ttlgen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from evaluation import binary, cast
from hypothesis import strategies as st
from random_programs import FLOATS, SCHEMES, any_of, chance, expressions, printed, value_in


class Assignment(NamedTuple):
    """if (test) name = value;"""

    name: str
    kind: str
    value: tuple
    test: tuple | None = None
    declares: bool = False

    def printed(self):
        start = f"{self.kind} " if self.declares else f"if ({printed(self.test)}) " if self.test else ""
        return f"{start}{self.name} = {printed(self.value)};"

    def run(self, value_of, names):
        new = cast(value_of(self.value, names), self.kind)
        names[self.name] = np.where(value_of(self.test, names) != 0, new, names[self.name]) if self.test else new


class For(NamedTuple):
    start: Assignment
    test: tuple
    step: int
    body: "Block"

    def printed(self):
        advance = f"{self.start.name} {'+-'[self.step < 0]}= {abs(self.step)}"
        return f"for ({self.start.printed()} {printed(self.test)}; {advance}) {self.body.printed()}"

    def run(self, value_of, names):
        self.start.run(value_of, names)
        while value_of(self.test, names).item():
            self.body.run(value_of, names)
            names[self.start.name] = cast(binary("+", names[self.start.name], np.int32([self.step])), self.start.kind)


class Block(NamedTuple):
    statements: tuple

    def printed(self):
        return f"{{ {' '.join(statement.printed() for statement in self.statements)} }}"

    def run(self, value_of, names):
        for statement in self.statements:
            statement.run(value_of, names)


def _number(value):
    return "literal", value, "int"


def _seeing(scope, counters, others):
    """With more leaves: the counters, reads at their offsets, and others with their types."""

    @st.composite
    def leaf(draw, _, __, integer):
        tensors = [tensor for tensor in scope.inputs if not scope.is_buffered or tensor.step == (1, 1, 1)]
        form = draw(any_of(*"k", *"oo" * bool(others), *"rrr" * bool(tensors)))
        node, kind = ("counter", draw(any_of(*counters))), "int"
        if form == "o":
            node, kind = draw(any_of(*others))
            node = (*node, (draw(any_of(0, 1, -1, 2)), draw(any_of(0, 1, -1)))) if node[0] == "inner" else node
        elif form == "r":
            tensor = draw(any_of(*tensors))
            channel = draw(any_of(*range(tensor.channels))) if tensor.channels and not scope.is_per_channel else None
            dx, dy = ("binary", "+", node, _number(draw(any_of(0, 0, 1, -3)))), ("counter", draw(any_of(*counters)))
            offsets = draw(any_of((dx, dy), (dx, _number(0)), (dx, _number(1)), (_number(-1), dx)))
            node, kind = ("moved", tensor.name, channel, *offsets), tensor.type
        return ("cast", "int", node) if integer and kind in FLOATS else node

    return replace(scope, gather=leaf, has_reductions=False), leaf


@st.composite
def _for(draw, scope, counters, variables):
    counter = "ijk"[len(counters)]
    small = [("binary", "&", ("cast", "int", each), _number(3)) for each in (("param", "n"), ("name", "width"))]
    small = small[: 1 if scope.is_buffered else 2]
    end = draw(any_of(*small, *(("counter", outer) for outer in counters)))
    start = draw(any_of(_number(0), _number(-1), ("unary", "-", small[0])))
    step, counts_in = draw(any_of(1, 1, 1, 2, -1, -3)), draw(any_of("int", "int", "int", "long", "char"))
    start, end = (start, end) if step > 0 else (end, start)
    test = "binary", draw(any_of("<", "<=") if step > 0 else any_of(">", ">=")), ("counter", counter), end
    counters = *counters, counter

    def value(others, depth):
        seeing, leaf = _seeing(scope, counters, others)
        return "binary", draw(any_of(*"+-+*")), draw(leaf(None, None, False)), draw(value_in(seeing, depth))

    own = Assignment(f"of_{counter}", draw(any_of("int", *scope.types)), value((), 1), declares=True)
    others = [(("inner", own.name, ("cast", own.kind, own.value)), own.kind)] * 2
    others += [(("running", name), kind) for name, kind in variables.items()]
    body = [own]
    for name, kind in variables.items():
        if len(counters) < 2 and draw(chance(24)):
            body.append(draw(_for(scope, counters, variables)))
        if draw(chance(84)):
            new = draw(any_of(value(others, 1), *[("binary", "+", ("running", name), value(others, 0))] * 2))
            new = ("running", draw(any_of(*variables))) if draw(chance(10)) else new
            body.append(
                Assignment(name, kind, new, ("binary", "<", new, ("running", name)) if draw(chance(30)) else None)
            )
    return For(Assignment(counter, counts_in, start, declares=True), test, step, Block(tuple(body)))


@st.composite
def _loop(draw, scope, name, kind):
    """It updates the variable and a second one, which it then adds to the first."""
    other = Assignment("other", draw(any_of(*scope.types)), draw(value_in(scope, 0)), declares=True)
    loop = draw(_for(scope, (), {name: kind, other.name: other.kind}))
    last = Assignment(name, kind, ("binary", "+", ("running", name), ("running", other.name)))
    return Block((other, loop, last) if draw(chance(60)) else (other, loop))


@st.composite
def _box_term(draw, scope, offsets):
    """It depends on the counters only through the place that they give."""

    def read():
        tensor = draw(any_of(*scope.inputs))
        channel = draw(any_of(*range(tensor.channels))) if tensor.channels and not scope.is_per_channel else None
        moved = (("binary", "+", each, _number(draw(any_of(0, 0, 1, -2)))) for each in offsets)
        node = "moved", tensor.name, channel, *moved
        return ("cast", "int", node) if tensor.type in FLOATS else node

    place = "binary", "+", ("name", "xy"[axis := draw(any_of(0, 1))]), offsets[axis]
    other = draw(any_of(None, read(), read(), place, ("param", "n"), _number(3)))
    return ("binary", draw(any_of(*"+-*^<")), read(), other) if other else read()


@st.composite
def _box(draw, scope, name, kind):
    """A sum over a rectangle or a line, in the ways that people write one."""
    counters = draw(any_of("ij", "ji", "ij", "ji", "i", "j"))
    offsets = [("counter", each) if each in counters else _number(0) for each in "ij"]
    offsets = [("unary", "-", each) if draw(chance(24)) else each for each in offsets]
    inner = Assignment("part", draw(any_of("int", "int", "ushort", "long")), _number(0), declares=True)
    has_part = len(counters) == 2 and draw(chance(50))

    def adding(total, kind, term, axis):
        place = "binary", "+", ("name", "xy"[axis]), offsets[axis]
        test = draw(any_of(None, None, ("binary", draw(any_of(">=", "<")), place, _number(2))))
        return Assignment(total, kind, ("binary", draw(any_of(*"++-")), ("running", total), term), test)

    def over(counter, *body):
        reach = "binary", "&", ("cast", "int", ("param", "n")), _number(3 if len(counters) == 2 else 31)
        ends = draw(any_of((("unary", "-", reach), reach), (_number(1), reach), (("unary", "-", reach), _number(-1))))
        step = draw(any_of(1, 1, -1))
        (start, end), op = ends[::step], draw(any_of("<", "<=") if step > 0 else any_of(">", ">="))
        first = Assignment(counter, draw(any_of("int", "long")), start, declares=True)
        return For(first, ("binary", op, ("counter", counter), end), step, Block(body))

    total = (inner.name, inner.kind) if has_part else (name, kind)
    loop = over(counters[-1], adding(*total, draw(_box_term(scope, offsets)), "ij".index(counters[-1])))
    if has_part:
        return Block(
            (over(counters[0], inner, loop, adding(name, kind, ("running", "part"), "ij".index(counters[0]))),)
        )
    return Block((over(counters[0], loop) if len(counters) == 2 else loop,))


@st.composite
def loops(draw, programs=8, schemes=SCHEMES):
    kernel = draw(expressions(min(programs, 2), schemes, loop=draw(any_of(_loop, _box))))
    return replace(kernel, params=kernel.params | {"n": (draw(any_of("int", "uchar", "long")), None)}, taps=200)
