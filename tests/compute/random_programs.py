"""Hypothesis strategies for `compute` kernels, as trees of tuples and as specs. Nothing here comes from ttlgen.

The first alternative of every choice is the simplest, and each part that may be absent is a strategy of its own.
That is what lets Hypothesis drop a part, or put an operand in the place of its operation.
"""

import functools
import zlib
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

from hypothesis import assume
from hypothesis import strategies as st

INTEGERS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
FLOATS = ("half", "bfloat16", "float", "double")
SCHEMES = ("direct", "double", "simplex", "duplex", "ring")
BORDERS = ("zero", "clamp", "mirror", "wrap", 7)
_TYPES = ("uchar", "uchar", "uchar", "int", "short", "float", "float", *INTEGERS, *FLOATS)
_SMALL_TYPES = ("uchar", "int", "char", "short", "ushort")
_BYTES = ("uchar", "uchar", "char")
_HALVES = ("half", "half", "half", "float", "uchar")
_STEPS = (1, 2, 2, 3, Fraction(1, 2), Fraction(1, 2), Fraction(1, 3))
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=", "&&", "||")
_INTEGER_LITERALS = [(n, "int") for n in (0, 1, 2, 3, 4, 5, 7, 8, 9, 16, 31, 32, 127, 128, 255, 256, -1, -2, -128)] * 2
_INTEGER_LITERALS += [(n, "int") for n in (32767, 65535, 65536, -32768, 2**31 - 1, 1 - 2**31)]
_INTEGER_LITERALS += [(n, "uint") for n in (0, 1, 3, 2**31, 2**32 - 1)] + [(n, "ulong") for n in (1, 2**63, 2**64 - 1)]
_INTEGER_LITERALS += [(n, "long") for n in (-1, 2, 63, 2**32, 2**63 - 1)]
_FLOAT_LITERALS = [(v, "float") for v in (0.0, 1.0, 0.5, -0.5, 0.1, 3.0, -2.5, 255.5, 1e10, 1e-3)] * 2
_FLOAT_LITERALS += [(v, "double") for v in (1.0, 0.1, -1e19)]


@dataclass(frozen=True)
class Tensor:
    name: str
    type: str
    channels: int | None = None
    planar: bool = False
    axes: str = "xyz"
    step: tuple = (1, 1, 1)
    border: str | int | None = None  # or else the kernel's; "fill" is the param of that name
    is_any: bool = False  # whether the spec leaves the number of its channels to run time
    own: int = 0  # how many of its first axes have a size of their own
    bins: int | None = None  # of a histogram


class Update(NamedTuple):
    """if (test) for (loops) if (visits) variable op= value;"""

    test: tuple | None
    loops: tuple  # from the outermost: a counter's name, and its range
    op: str
    value: tuple
    visits: tuple | None = None


class Function(NamedTuple):
    """Of two parameters, `u` and `v`. It returns the value of the first test that holds, or else the last."""

    types: tuple  # of the result, and of the parameters
    returns: tuple  # tests and values
    last: tuple

    @property
    def name(self):
        return f"f{zlib.crc32(repr(self).encode()):x}"

    def printed(self):
        early = "".join(f"if ({printed(test)}) return {printed(value)}; " for test, value in self.returns)
        return (
            "{} {name}({} u, {} v) ".format(*self.types, name=self.name) + f"{{ {early}return {printed(self.last)}; }}"
        )


@dataclass(frozen=True)
class Kernel:
    """`body` maps each local and output element to a type, a first value, and updates."""

    rank: int
    inputs: tuple
    outputs: tuple
    params: dict  # name: (type, size or None)
    tables: dict  # name: (type, values)
    body: dict
    border: str | int
    options: dict
    taps: int = 1  # about how many elements the evaluation reads for each that it gives

    @property
    def programs(self):
        return sum(name[0] == "o" for name in self.body)


@dataclass
class _Scope:
    """The character of a kernel, and what its expressions can name so far."""

    rank: int
    reach: int
    types: tuple
    channels: int | None
    is_per_channel: bool
    is_plain: bool  # its tensors all have one form
    is_placed: bool  # it may read positions and sizes
    has_steps: bool = field(default=False, kw_only=True)  # whether it looks beyond a row
    has_reductions: bool
    has_any_channels: bool = False
    is_in_loop: bool = False
    is_buffered: bool = False
    gather: object = None  # a strategy for reads at run-time positions
    loop: object = None  # a strategy for a block that updates a variable in a run-time loop
    sources: list = field(default_factory=list)  # the inputs that only those read
    inputs: list = field(default_factory=list)
    params: dict = field(default_factory=dict)
    tables: dict = field(default_factory=dict)
    body: dict = field(default_factory=dict)


@functools.cache
def any_of(*alternatives):
    return st.sampled_from(alternatives)


def chance(percent):
    return any_of(*[False] * (50 - percent // 2), *[True] * (percent // 2))


@st.composite
def _maybe(draw, percent, strategy):
    return draw(strategy) if draw(chance(percent)) else None


@st.composite
def _tensor(draw, scope, name, is_input):
    kind, axes = draw(any_of(*scope.types)), "xyz"[: scope.rank]
    is_any = scope.has_any_channels
    if scope.is_plain:
        return Tensor(name, kind, scope.channels if scope.is_per_channel else None, is_any=is_any)
    has_channels, is_planar, form = draw(chance(40)), draw(chance(30)), draw(any_of(*"......ssaa"))
    channels = scope.channels if has_channels or (scope.is_per_channel and not is_input) else None
    tensor = Tensor(name, kind, channels, bool(channels) and is_planar and not is_any, is_any=is_any)
    if form == "a" and is_input:
        return replace(tensor, axes="".join(axis for axis in axes if draw(st.booleans())))
    if form == "a" and scope.has_reductions and (is_any or not channels):
        return replace(tensor, axes=axes[1:])
    if form == "s" and is_input:
        return replace(tensor, step=(*(draw(any_of(*_STEPS)) for _ in axes), 1)[:3])
    return tensor


@st.composite
def _offset(draw, scope):
    distances = sorted(range(-scope.reach, scope.reach + 1), key=abs)
    dx, dy = (draw(any_of(*[0] * len(distances), *distances, *distances[1:])) for _ in "xy")
    dz = draw(any_of(*[0] * 10, 1, -1))
    return (("counter", "k") if scope.is_in_loop and scope.reach else dx, dy, dz)[: scope.rank]


def _whole(draw, node, kind, integer):
    return (draw(any_of("cast", "saturate")), draw(any_of(*INTEGERS)), node) if integer and kind in FLOATS else node


def _leaf(draw, scope, integer):
    stages = [name for name, (kind, *_) in scope.body.items() if name[0] == "s" and not (integer and kind in FLOATS)]
    match draw(any_of(*["literal"] * 4, *["load"] * 8, *["local"] * 6, "param", "name", "parity")):
        case "local" if stages:
            name = draw(any_of(*stages))
            return "local", name, draw(_maybe(70, _offset(scope)))
        case "load" | "local":
            tensor = draw(any_of(*scope.inputs))
            is_own = scope.is_per_channel and (scope.is_plain or scope.has_any_channels or not draw(chance(20)))
            channel = draw(any_of(*range(tensor.channels))) if tensor.channels and not is_own else None
            return _whole(draw, ("load", tensor.name, channel, draw(_offset(scope))), tensor.type, integer)
        case "param" if "p" in scope.params:
            return _whole(draw, ("param", "p"), scope.params["p"][0], integer)
        case "parity" if scope.is_placed:
            return "binary", "&", ("name", draw(any_of(*"xxy"))), ("literal", draw(any_of(1, 1, 2, 3)), "int")
        case "name" if scope.is_placed:
            names = *"xyz"[: scope.rank], *("width", "height", "depth")[: scope.rank]
            return "name", draw(any_of(*names, *["channel"] * 2 * scope.is_per_channel))
    return "literal", *draw(st.sampled_from(_INTEGER_LITERALS + ([] if integer else _FLOAT_LITERALS)))


@st.composite
def _function(draw, results):
    def joined(*operators):
        sides = any_of(("running", "u"), ("running", "v"), ("literal", 3, "int"))
        return "binary", draw(any_of(*operators)), draw(sides), draw(sides)

    types = draw(any_of(*results)), draw(any_of(*_TYPES)), draw(any_of(*_TYPES))
    returns = tuple((joined("<", "==", "&&"), joined(*"+-*")) for _ in range(draw(any_of(0, 1, 2))))
    return Function(types, returns, joined(*"+-*"))


def _functions_in(node):
    if isinstance(node, Function):
        yield node
    elif isinstance(node, tuple):
        yield from (function for part in node for function in _functions_in(part))


@st.composite
def _value(draw, scope, depth, integer=False):
    """Only what has one right answer: no float sums of rows, and no sign of a zero that min or max chose."""

    def operands(count, integer=integer):
        return [draw(_value(scope, depth - 1, integer)) for _ in range(count)]

    arrays = {name: kind for name, (kind, size) in (scope.params | scope.tables).items() if size}
    form = draw(any_of(*".......++++++//&&<<?mmcc-rrf[qF", *"RRRSS" * scope.has_reductions))
    if scope.gather and depth > 0 and draw(chance(30)):
        return draw(scope.gather(scope, depth, integer))
    match form if depth > 0 else ".":
        case "+":
            return "binary", draw(any_of(*"+-*+")), *operands(2)
        case "/" if integer:
            return "binary", draw(any_of(*"/%")), *operands(2)
        case "/":
            return "binary", "/", *operands(1), ("binary", "+", *operands(1), ("literal", 0, "int"))
        case "&":
            return "binary", draw(any_of("&", "|", "^", "<<", ">>", ">>", "%")), *operands(2, True)
        case "<":
            return "binary", draw(any_of(*_COMPARISONS)), *operands(2, False)
        case "?":
            return "select", None, *operands(1, False), *operands(2)
        case "m":
            name, count = draw(any_of(("abs", 1), ("min", 2), ("max", 2), ("clamp", 3)))
            return "call", name, *operands(count)
        case "c":
            return (
                draw(any_of("cast", "saturate")),
                draw(any_of(*(INTEGERS if integer else _TYPES))),
                *operands(1, False),
            )
        case "-":
            op = draw(any_of(*"-~!"))
            return "unary", op, *operands(1, integer or op == "~")
        case "r":
            name = draw(any_of("floor", "ceil", "trunc", "rint", "round", "sqrt", "fabs"))
            return _whole(draw, ("call", name, *operands(1, False)), "float", integer)
        case "F":
            function = draw(_function(INTEGERS if integer else _TYPES))
            return "function", function, *operands(2, False)
        case "q":
            name, count = draw(any_of(("popcount", 1), ("requantise", 3)))
            given = operands(count, True)
            # A count depends on the type, which C promotes in places where this tree does not.
            return "call", name, ("cast", draw(any_of(*INTEGERS)), given[0]), *given[1:]
        case "f":
            return "call", draw(any_of("isnan", "isinf", "isfinite")), *operands(1, False)
        case "[" if arrays:
            name = draw(any_of(*arrays))
            return _whole(draw, ("index", name, *operands(1, True)), arrays[name], integer)
        case "S":
            return "call", f"{draw(any_of('row', *['column'] * scope.has_steps))}_prefix_sum", *operands(1, True)
        case "R":
            return draw(_reduction(scope, depth, integer))
    return _leaf(draw, scope, integer)


value_in = _value


@st.composite
def _reduction(draw, scope, depth, integer=False, spans=None):
    span = draw(any_of(*spans or ("row", *("column", "total") * scope.has_steps)))
    kind = draw(any_of("min", "max", "sum", "sum", *("argmin", "argmax") * (span != "total")))
    return "call", f"{span}_{kind}", draw(_value(scope, depth - 1, (integer and "arg" not in kind) or kind == "sum"))


@st.composite
def _summary(draw, scope, name):
    """An output that lacks y, or a histogram."""
    kind, form = draw(any_of(*scope.types)), draw(any_of("column", "total", "histogram"))
    channels = scope.channels if scope.is_per_channel else None
    if form == "histogram" and not scope.has_any_channels:
        tensor = Tensor(
            name, kind if kind in INTEGERS else "uint", channels, axes="x", bins=draw(any_of(1, 7, 256, 5000))
        )
        return tensor, {name: (tensor.type, ("count", *(draw(_value(scope, 2, True)) for _ in range(2))), ())}
    axes, span = ("xz"[: scope.rank - 1], form) if form == "column" else ("", "total")
    tensor = Tensor(name, kind, channels, axes=axes, is_any=scope.has_any_channels)
    return tensor, {name: (kind, draw(_reduction(scope, 3, spans=[span])), ())}


@st.composite
def _update(draw, scope, kind):
    test, count = draw(_maybe(60, _value(scope, 1))), draw(any_of(None, None, 2, 3))
    op = draw(any_of("", "+", "-", "*", *("^", ">>", "/") * (kind in INTEGERS)))
    value = draw(_value(replace(scope, is_in_loop=bool(count)), 2, op in ("^", ">>", "/")))
    return Update(test, (("k", range(-1, count - 1)),) if count else (), op, value)


@st.composite
def _definition(draw, scope, name, kind, depth):
    is_saturated = draw(chance(24))
    updates = [draw(_maybe(percent, _update(scope, kind))) for percent in (18, 6)]
    updates += [draw(_maybe(84 if name[0] == "o" else 24, scope.loop(scope, name, kind)))] if scope.loop else []
    first = draw(_value(scope, min(depth, 1) if scope.loop else depth))
    return kind, ("saturate", kind, first) if is_saturated else first, tuple(filter(None, updates))


@st.composite
def _stage(draw, scope, name):
    return draw(_definition(scope, name, draw(any_of("int", "int", "int", *scope.types, "bool")), 2))


@st.composite
def _output(draw, scope, name):
    tensor = draw(_tensor(scope, name, is_input=False))
    if "x" not in tensor.axes:
        return tensor, {name: (tensor.type, draw(_reduction(scope, 3, spans=["row"])), ())}
    is_whole = scope.is_per_channel or not tensor.channels
    names = [name] if is_whole else [f"{name}[{channel}]" for channel in range(tensor.channels)]
    return tensor, {name: draw(_definition(scope, name, tensor.type, draw(any_of(4, 3, 3, 2, 1)))) for name in names}


@st.composite
def options_for(draw, rank, inputs, scheme):
    unit = 6 if any(tensor.step[0] < 1 for tensor in inputs) else 1
    tiles = st.tuples(any_of(*(unit * n for n in (1, 2, 5, 8, 16))), st.integers(1, 6), st.integers(1, 2))
    shapes = st.tuples(any_of(1, 5, 32, 67), any_of(*range(1, 10), 33, 40), st.integers(1, 3), st.integers(1, rank))
    tile, budget, shape = draw(_maybe(60, tiles)), draw(any_of(None, None, 20000, 6000)), draw(_maybe(12, shapes))
    options = {"shape": list(shape[: shape[3]])} if shape else {}
    if scheme == "direct":
        if choices := draw(any_of(None, "word: 2", "word: 4", "word: 2, strip: 32", "word: 4, strip: 32, band: 32")):
            options["schedule"] = f"{{c: {{{choices}}}, cpu: {{{choices}}}}}"
        return options | ({"local_memory": budget} if budget else {})
    if scheme == "engine":
        engine = "{header: unused.h, start: dma_start, wait: dma_wait}"
        return options | {"engine": engine, "local_memory": draw(any_of(16000, 24000, 40000))}
    options["scheme"] = "{ring: 3}" if scheme == "ring" else scheme
    return options | ({"tile": list(tile[:rank])} if tile else {})


@st.composite
def expressions(draw, programs=8, schemes=SCHEMES, source=None, gather=None, loop=None):
    """Kernels that assign up to about so many outputs or channels, each by a program of its own."""
    scheme = draw(any_of(*["direct"] * 6 * ("direct" in schemes), *schemes))
    channels = draw(any_of(None, None, None, 2, 3, 4))
    scope = _Scope(
        rank=draw(any_of(2, 2, 2, 3)),
        reach=draw(any_of(0, 1, 1, 2, 2, 3, 5)),
        types=draw(any_of(_TYPES, _TYPES, _SMALL_TYPES, _SMALL_TYPES, _BYTES, _BYTES, _HALVES)),
        channels=channels,
        is_per_channel=draw(st.booleans()) and bool(channels),
        is_plain=draw(chance(36)),
        is_placed=draw(chance(40)),
        has_reductions=(draw(chance(30)) and scheme == "direct") or scheme == "engine",
    )
    if draw(chance(12)):
        scope = replace(scope, rank=2, channels=draw(any_of(3, 16, 21)), is_per_channel=True)
        scope.has_any_channels = True
    scope.has_steps = scope.has_reductions and draw(chance(90 if scheme == "engine" else 50))
    border, types = draw(any_of(*BORDERS)), any_of(*scope.types)
    others = [draw(_maybe(50, _tensor(scope, name, is_input=True))) for name in "bc"]
    scope.inputs = [draw(_tensor(scope, "a", is_input=True)), *filter(None, others)]
    options = draw(options_for(scope.rank, scope.inputs, scheme))
    options = {key: value for key, value in options.items() if key != "shape" or not scope.has_any_channels}
    scope.gather, scope.loop, scope.is_buffered = gather, loop, scheme != "direct"
    scope.sources = [draw(source(scope))] if source and scheme == "direct" else []
    if scope.has_any_channels:
        scope.sources = [replace(each, planar=False, is_any=True, own=2) for each in scope.sources]
    taps = st.lists(st.integers(0, 99), min_size=6, max_size=6)
    for group, name, strategy in (
        (scope.params, "p", st.tuples(types, st.none())),
        (scope.params, "lut", st.tuples(types, any_of(1, 5, 256))),
        (scope.tables, "taps", st.tuples(any_of("uchar", "char", "int"), taps)),
        *((scope.body, f"s{index}", _stage(scope, f"s{index}")) for index in range(4)),
    ):
        if entry := draw(_maybe(50 if group is scope.body else 90, strategy)):
            group[name] = entry
    if own := draw(_maybe(30, any_of(*BORDERS, "fill", "fill"))):
        scope.inputs[-1] = replace(scope.inputs[-1], border=own)
        scope.params |= {"fill": (scope.inputs[-1].type, None)} if own == "fill" else {}
    count = programs if scope.is_plain or scope.is_per_channel or not channels else (programs + 1) // 2
    count = draw(any_of(count, count, 1, 2))  # a CPU takes narrow lanes only where a column's outputs are small
    outputs = list(filter(None, [draw(_maybe(98, _output(scope, f"o{index}"))) for index in range(count)]))
    assume(outputs)
    # A call finds the width in some array.
    assume(any("x" in t.axes and t.step[0] == 1 for t in (*scope.inputs, *(tensor for tensor, _ in outputs))))
    outputs += filter(None, [draw(_maybe(60, _summary(scope, f"o_{k}"))) for k in range(2 * scope.has_steps)])
    body = scope.body | {name: entry for _, entries in outputs for name, entry in entries.items()}
    assume(scheme != "engine" or len(outputs) > count)  # or it might be an ordinary buffered kernel
    tensors = tuple(tensor for tensor, _ in outputs)
    inputs = *scope.inputs, *scope.sources
    return Kernel(scope.rank, inputs, tensors, scope.params, scope.tables, body, border, options)


def printed(node):
    match node:
        case "literal", value, kind:
            return f"({value!r}{ {'uint': 'u', 'long': 'L', 'ulong': 'UL', 'float': 'f'}.get(kind, '') })"
        case int():
            return str(node)
        case "name" | "param" | "counter" | "running", name:
            return name
        case "local", name, offset:
            return name + (f"({', '.join(map(printed, offset))})" if offset and any(offset) else "")
        case "inner", name, _, offset:
            return printed(("local", name, offset))
        case "load", name, channel, offset:
            return printed(("local", name, offset)) + ("" if channel is None else f"[{channel}]")
        case "at" | "linear" | "moved" as op, name, channel, *places:
            call = f"{name}{f'.{op}' * (op != 'moved')}({', '.join(map(printed, places))})"
            return call + ("" if channel is None else f"[{channel}]")
        case "extent", name, size:
            return f"{name}.{size}"
        case "index", name, index:  # with a 0 that is no constant, as only a run-time index may lie outside
            return f"{name}[{printed(index)} + (x < INT_MIN)]"
        case "element", name, index:
            return f"{name}[{printed(index)}]"
        case "cast", kind, value:
            return f"({kind}){printed(value)}"
        case "saturate", kind, value:
            return f"({kind})saturate({printed(value)})"
        case "unary", op, value:
            return f"({op}{printed(value)})"
        case "binary", op, left, right:
            return f"({printed(left)} {op} {printed(right)})"
        case "select", _, *operands:
            return "({} ? {} : {})".format(*map(printed, operands))
        case "function", function, *operands:
            return printed(("call", function.name, *operands))
        case "call", name, *operands:
            return f"{name}({', '.join(map(printed, operands))})"


def _statements(kernel):
    for name, (kind, values) in kernel.tables.items():
        yield f"const {kind} {name}[] = {{{', '.join(map(str, values))}}};"
    if kernel.rank == 3:
        yield "long has_depth = z;"
    for tensor in (tensor for tensor in kernel.inputs if tensor.own):
        yield f"long has_own_size = {tensor.name}.{'depth' if tensor.own == 3 else 'height'};"
    for name, (kind, first, updates) in kernel.body.items():
        if first[0] == "count":
            yield f"{printed(('index', name, first[1]))} += {printed(first[2])};"
            continue
        yield f"{kind} " * (name[0] == "s") + f"{name} = {printed(first)};"
        for update in updates:
            if not isinstance(update, Update):
                yield update.printed()
                continue
            test, loops, op, value, visits = update
            outer, inner = (f"if ({printed(each)}) " if each else "" for each in (test, visits))
            nest = "".join(f"for (int {k} = {r.start}; {k} != {r.stop}; {k} += {r.step}) " for k, r in loops)
            yield f"{outer}{nest}{inner}{name} {op}= {printed(value)};"


def _border(border):
    return f"{{constant: {border}}}" if border in (7, "fill") else border


def _declared(tensor, rank):
    extras = f", channels: {'any' if tensor.is_any else tensor.channels}" * bool(tensor.channels)
    extras += ", planar: true" * tensor.planar
    extras += (
        f", size: {tensor.bins}" if tensor.bins else f", axes: [{', '.join(tensor.axes)}]" * (tensor.axes != "xyz")
    )
    extras += f", step: [{', '.join(map(str, tensor.step[:rank]))}]" * (tensor.step != (1, 1, 1))
    extras += f", border: {_border(tensor.border)}" * bool(tensor.border)
    return f"{tensor.name}: " + (f"{{type: {tensor.type}{extras}}}" if extras else tensor.type)


def spec_of(kernel):
    params = (
        f"{n}: {{type: {kind}, size: {size}}}" if size else f"{n}: {kind}" for n, (kind, size) in kernel.params.items()
    )
    functions = dict.fromkeys(function.printed() for function in _functions_in(tuple(kernel.body.values())))
    keys = {
        "inputs": f"{{{', '.join(_declared(tensor, kernel.rank) for tensor in kernel.inputs)}}}",
        "outputs": f"{{{', '.join(_declared(tensor, kernel.rank) for tensor in kernel.outputs)}}}",
        "params": f"{{{', '.join(params)}}}",
        "border": _border(kernel.border),
        **kernel.options,
        **({"functions": "\n      ".join(["|", *functions])} if functions else {}),
        "compute": "\n      ".join(["|", *_statements(kernel)]),
    }
    return "kernels:\n  subject:\n" + "".join(f"    {key}: {value}\n" for key, value in keys.items())
