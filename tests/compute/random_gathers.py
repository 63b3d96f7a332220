"""Random kernels that read their inputs at run-time positions. Nothing here comes from ttlgen."""

from dataclasses import replace

from hypothesis import strategies as st
from random_programs import BORDERS, FLOATS, SCHEMES, Tensor, any_of, chance, expressions, value_in

_NEVER = "binary", "<", ("name", "x"), ("literal", -(2**31) + 1, "int")  # a 0 that is no constant


def _plus(a, b):
    return "binary", "+", a, ("literal", b, "int") if isinstance(b, int) else b


@st.composite
def _distance(draw, scope, depth):
    """A buffered scheme needs a bound. Many are the same along a row, or small, since those have paths of their own."""
    forms = "b" if scope.is_buffered else "bbuuw"
    match draw(any_of(*forms)):
        case "u":
            return "cast", draw(any_of("int", "int", "long", "char", "uint")), _uniform(draw, scope)
        case "w":
            return draw(value_in(scope, depth - 1, True))
    limits = (("literal", draw(any_of(*each)), "int") for each in ((-2, 0, -9), (3, 1, 20)))
    return "call", "clamp", ("cast", "int", draw(value_in(scope, depth - 1, True))), *limits


def _uniform(draw, scope):
    spread = "binary", "-", ("binary", "%", ("name", "y"), ("literal", 7, "int")), ("literal", 3, "int")
    return draw(any_of(spread, spread, *[("param", "p")] * ("p" in scope.params)))


@st.composite
def _index(draw, scope, axis, depth):
    position = ("name", "xyz"[axis]) if axis < scope.rank else ("name", "y")
    match draw(any_of(*"ppirw")):
        case "p":
            return _plus(position, draw(_distance(scope, depth)))
        case "i":
            return position
        case "r":
            scaled = "binary", "*", ("name", "x"), ("literal", draw(any_of(1, 2, 7)), "int")
            return "binary", "%", scaled, ("extent", "g", ("width", "height", "depth")[axis])
    return draw(value_in(scope, depth - 1, True))


@st.composite
def _gather(draw, scope, depth, integer):
    tied = [tensor for tensor in scope.inputs if not scope.is_buffered or tensor.step == (1, 1, 1)]
    form = draw(any_of(*"o" * bool(tied), *"aall" * bool(scope.sources), "."))
    if form == ".":
        return draw(value_in(scope, 0, integer))
    tensor = draw(any_of(*(tied if form == "o" else scope.sources)))

    def channel():
        return draw(any_of(*range(tensor.channels))) if tensor.channels and not scope.is_per_channel else None

    if form == "l":
        scale = "literal", draw(any_of(0.1, 0.875, 1.0, 1e9)), "float"
        tame = [("binary", "*", draw(_index(scope, axis, depth)), scale) for axis in range(2)]
        node = "linear", tensor.name, channel(), *(draw(st.just(each) | value_in(scope, depth - 1)) for each in tame)
    else:
        axes = range(draw(st.integers(1, scope.rank if form == "o" else tensor.own)))
        places = [
            _plus(draw(_distance(scope, depth)), _NEVER) if form == "o" else draw(_index(scope, a, depth)) for a in axes
        ]
        node = (op := "moved" if form == "o" else "at"), tensor.name, channel(), *places
        for _ in range(draw(any_of(0, 1, 3))):
            near = (_plus(place, draw(any_of(0, 1, 1, -1, 2, 9))) for place in places)
            node = "binary", draw(any_of(*"+-")), node, (op, tensor.name, channel(), *near)
    return ("cast", "int", node) if integer and (form == "l" or tensor.type in FLOATS) else node


@st.composite
def _source(draw, scope):
    """An input with a size of its own."""
    channels = scope.channels if draw(chance(60)) else None
    tensor = Tensor("g", draw(any_of(*scope.types)), channels, bool(channels) and draw(chance(30)))
    axes = draw(any_of(*["xyz"] * 6, "x", "y", "xy"))
    return replace(tensor, axes=axes, border=draw(any_of(None, *BORDERS)), own=draw(any_of(2, 2, 3)))


def gathers(programs=8, schemes=SCHEMES):
    return expressions(programs, schemes, _source, _gather)
