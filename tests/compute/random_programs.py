"""Random `compute` kernels, as trees of tuples and as specs. Nothing here comes from ttlgen."""

import random
from dataclasses import dataclass, field, replace
from fractions import Fraction

INTEGERS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
FLOATS = ("half", "bfloat16", "float", "double")
_TYPES = (*INTEGERS, *FLOATS, "uchar", "uchar", "uchar", "short", "int", "float", "float")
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


@dataclass(frozen=True)
class Kernel:
    """`body` maps each local and output element to a type, a first value, and updates (test, count, op, value)."""

    rank: int
    inputs: tuple
    outputs: tuple
    params: dict  # name: (type, size or None)
    tables: dict  # name: (type, values)
    body: dict
    border: str | int
    options: dict = field(default_factory=dict)


class _Writer:
    def __init__(self, seed):
        self.random = r = random.Random(seed)
        self.rank, self.is_swept = r.choice((2, 2, 2, 3)), r.random() < 0.2
        self.reach, self.channels = r.choice((0, 1, 1, 2, 2, 3, 5)), r.choice((None, None, None, 2, 3, 4))
        self.is_per_channel = self.channels and r.random() < 0.5
        self.is_plain = r.random() < 0.35
        self.types = r.choice((_TYPES, _TYPES, ("uchar", "char", "short", "ushort", "int")))
        self.inputs = tuple(self.tensor(name, is_input=True) for name in "abc"[: r.randint(1, 3)])
        self.params = {"p": (r.choice(self.types), None), "lut": (r.choice(self.types), r.choice((1, 5, 256)))}
        self.tables = {"taps": (r.choice(("uchar", "char", "int")), [r.randint(0, 127) for _ in range(6)])}
        self.body, self.is_in_loop = {}, False

    def tensor(self, name, is_input):
        r, kind = self.random, self.random.choice(self.types)
        if self.is_plain:
            return Tensor(name, kind, self.channels if self.is_per_channel else None)
        channels = self.channels if (self.is_per_channel and not is_input) or r.random() < 0.4 else None
        tensor = Tensor(name, kind, channels, bool(channels) and r.random() < 0.3)
        if is_input and r.random() < 0.2:
            return replace(tensor, axes="".join(axis for axis in "xyz"[: self.rank] if r.random() < 0.5))
        if is_input and r.random() < 0.3:
            steps = [r.choice((1, 2, 2, 3, Fraction(1, 2), Fraction(1, 2), Fraction(1, 3))) for _ in range(self.rank)]
            return replace(tensor, step=(*steps, 1)[:3])
        return tensor

    def offset(self):
        r = self.random
        dx, dy, dz = (r.randint(-self.reach, self.reach) * (r.random() < odds) for odds in (0.6, 0.5, 0.2))
        return ("k" if self.is_in_loop and self.reach else dx, dy, max(min(dz, 1), -1))[: self.rank]

    def leaf(self, integer):
        r, roll = self.random, self.random.random()
        names = [name for name, (kind, *_) in self.body.items() if name[0] == "s" and not (integer and kind in FLOATS)]
        if roll < 0.3 and names:
            name = r.choice(names)
            return "local", name, None if self.body[name][2] or r.random() < 0.3 else self.offset()
        if roll < 0.7:
            tensor = r.choice(self.inputs)
            is_indexed = tensor.channels and not (self.is_per_channel and (self.is_plain or r.random() < 0.8))
            node = "load", tensor.name, r.randrange(tensor.channels) if is_indexed else None, self.offset()
            return self.whole(node, tensor.type, integer)
        if roll < 0.75:
            return self.whole(("param", "p"), self.params["p"][0], integer)
        if roll < 0.8 and not self.is_plain:
            names = [*"xyz"[: self.rank], *("width", "height", "depth")[: self.rank]]
            return "name", r.choice(names + ["channel"] * 2 * bool(self.is_per_channel))
        return "literal", *r.choice(_INTEGER_LITERALS if integer or r.random() < 0.7 else _FLOAT_LITERALS)

    def whole(self, node, kind, integer):
        if integer and kind in FLOATS:
            return self.random.choice(("cast", "saturate")), self.random.choice(INTEGERS), node
        return node

    def value(self, depth, integer=False):
        """Only what has one right answer: no float sums of rows, and no sign of a zero that min or max chose."""
        r = self.random
        if depth <= 0 or r.random() < 0.1:
            return self.leaf(integer)

        def operands(count, integer=integer):
            return [self.value(depth - 1 - (r.random() < 0.3), integer) for _ in range(count)]

        match r.choice("++++++//&&<<?mmcc-rrf[" + "RRR" * self.is_swept):
            case "+":
                return "binary", r.choice("+-*+"), *operands(2)
            case "/":
                divisor = self.value(depth - 2, integer)
                divisor = divisor if integer else ("binary", "+", divisor, ("literal", 0, "int"))
                return "binary", r.choice("/%" if integer else "/"), *operands(1), divisor
            case "&":
                return "binary", r.choice(("&", "|", "^", "<<", ">>", ">>", "%")), *operands(2, True)
            case "<":
                return "binary", r.choice(_COMPARISONS), *operands(2, False)
            case "?":
                return "select", None, *operands(1, False), *operands(2)
            case "m":
                name, count = r.choice((("min", 2), ("max", 2), ("clamp", 3), ("abs", 1)))
                return "call", name, *operands(count)
            case "c":
                kind = r.choice(INTEGERS if integer else _TYPES)
                return r.choice(("cast", "saturate")), kind, *operands(1, False)
            case "-":
                op = r.choice("-~!")
                return "unary", op, *operands(1, integer or op == "~")
            case "r":
                name = r.choice(("floor", "ceil", "trunc", "rint", "round", "sqrt", "fabs"))
                return self.whole(("call", name, *operands(1, False)), "float", integer)
            case "f":
                return "call", r.choice(("isnan", "isinf", "isfinite")), *operands(1, False)
            case "[":
                name, (kind, _) = r.choice([("lut", self.params["lut"]), *self.tables.items()])
                return self.whole(("index", name, *operands(1, True)), kind, integer)
        return self.reduction(depth, integer)

    def reduction(self, depth, integer=False):
        name = self.random.choice(("row_min", "row_max", "row_sum"))
        return "call", name, self.value(depth - 1, integer or name == "row_sum")

    def define(self, name, kind, depth):
        r, first, updates = self.random, self.value(depth), []
        while r.random() < 0.2:
            test, count = self.value(1) if r.random() < 0.6 else None, r.choice((None, None, 2, 3))
            self.is_in_loop = bool(count)
            op = r.choice(("", "+", "-", "*") + ("^", ">>", "/") * (kind in INTEGERS))
            updates.append((test, count, op, self.value(2, op in ("^", ">>", "/"))))
            self.is_in_loop = False
        self.body[name] = kind, ("saturate", kind, first) if r.random() < 0.25 else first, tuple(updates)

    def kernel(self, programs):
        r, outputs = self.random, []
        for index in range(r.randint(0, 4)):
            self.define(f"s{index}", r.choice((*self.types, "int", "int", "int", "bool")), 2)
        while programs > 0:
            tensor = self.tensor(f"o{len(outputs)}", is_input=False)
            if self.is_swept and not tensor.channels and r.random() < 0.2:
                tensor = replace(tensor, axes="yz"[: self.rank - 1])
                self.body[tensor.name] = tensor.type, self.reduction(3), ()
            else:
                for name in element_names(tensor, self.is_per_channel):
                    self.define(name, tensor.type, r.randint(1, 4))
            outputs.append(tensor)
            programs -= len(element_names(tensor, self.is_per_channel))
        border = r.choice(("zero", "clamp", "mirror", "wrap", 7))
        return Kernel(
            self.rank, self.inputs, tuple(outputs), self.params, self.tables, self.body, border, self.options()
        )

    def options(self):
        r, options = self.random, {}
        if not self.is_swept and r.random() < 0.45:
            options["scheme"] = r.choice(("double", "simplex", "duplex", "{ring: 3}"))
            if r.random() < 0.6:
                unit = 6 if any(tensor.step[0] < 1 for tensor in self.inputs) else 1
                options["tile"] = [unit * r.choice((1, 2, 5, 8, 16)), r.randint(1, 6), r.randint(1, 2)][: self.rank]
        elif r.random() < 0.5:
            options["local_memory"] = r.choice((6000, 20000))
        if r.random() < 0.12:
            options["shape"] = [r.choice((1, 5, 32, 67)), r.randint(1, 9), r.randint(1, 3)][: r.randint(1, self.rank)]
        return options


def random_kernel(seed, programs=8):
    """A kernel that assigns at least so many outputs or channels, each by a program of its own."""
    return _Writer(seed).kernel(programs)


def element_names(tensor, is_per_channel):
    return (
        [tensor.name]
        if is_per_channel or not tensor.channels
        else [f"{tensor.name}[{c}]" for c in range(tensor.channels)]
    )


def printed(node):
    match node:
        case "literal", value, kind:
            return f"({value!r}{ {'uint': 'u', 'long': 'L', 'ulong': 'UL', 'float': 'f'}.get(kind, '') })"
        case "name" | "param", name:
            return name
        case "local", name, offset:
            return name + (f"({', '.join(map(str, offset))})" if offset else "")
        case "load", name, channel, offset:
            return printed(("local", name, any(offset) and offset)) + ("" if channel is None else f"[{channel}]")
        case "index", name, index:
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
        case "call", name, *operands:
            return f"{name}({', '.join(map(printed, operands))})"


def _statements(kernel):
    for name, (kind, values) in kernel.tables.items():
        yield f"const {kind} {name}[] = {{{', '.join(map(str, values))}}};"
    if kernel.rank == 3:
        yield "long has_depth = z;"
    for name, (kind, first, updates) in kernel.body.items():
        yield f"{kind} " * (name[0] == "s") + f"{name} = {printed(first)};"
        for test, count, op, value in updates:
            loop = f"for (int k = -1; k < {count - 1}; k++) " if count else ""
            yield (f"if ({printed(test)}) " if test else "") + f"{loop}{name} {op}= {printed(value)};"


def _declared(tensor, rank):
    extras = f", channels: {tensor.channels}" * bool(tensor.channels) + ", planar: true" * tensor.planar
    extras += f", axes: [{', '.join(tensor.axes)}]" * (tensor.axes != "xyz")
    extras += f", step: [{', '.join(map(str, tensor.step[:rank]))}]" * (tensor.step != (1, 1, 1))
    return f"{tensor.name}: " + (f"{{type: {tensor.type}{extras}}}" if extras else tensor.type)


def spec_of(kernel):
    params = (
        f"{n}: {{type: {kind}, size: {size}}}" if size else f"{n}: {kind}" for n, (kind, size) in kernel.params.items()
    )
    keys = {
        "inputs": f"{{{', '.join(_declared(tensor, kernel.rank) for tensor in kernel.inputs)}}}",
        "outputs": f"{{{', '.join(_declared(tensor, kernel.rank) for tensor in kernel.outputs)}}}",
        "params": f"{{{', '.join(params)}}}",
        "border": kernel.border if isinstance(kernel.border, str) else f"{{constant: {kernel.border}}}",
        **kernel.options,
        "compute": "\n      ".join(["|", *_statements(kernel)]),
    }
    return "kernels:\n  subject:\n" + "".join(f"    {key}: {value}\n" for key, value in keys.items())


def _simpler_values(node):
    if node[0] in ("literal", "name", "param", "local", "load"):
        return
    yield from node[2:]
    for index in range(2, len(node)):
        yield from ((*node[:index], simpler, *node[index + 1 :]) for simpler in _simpler_values(node[index]))


def simpler_kernels(kernel):
    """Kernels that are one step smaller, the largest steps first. Some are not valid."""
    half = len(kernel.outputs) // 2
    for outputs in (kernel.outputs[:half], kernel.outputs[half:]) if half else ():
        kept = {tensor.name for tensor in outputs}
        body = {name: entry for name, entry in kernel.body.items() if name[0] == "s" or name.split("[")[0] in kept}
        yield replace(kernel, outputs=outputs, body=body)
    for name in kernel.body:
        rest = {other: entry for other, entry in kernel.body.items() if other != name}
        if name[0] == "s" and f"'{name}'" not in repr(rest):
            yield replace(kernel, body=rest)
    if kernel.options:
        yield replace(kernel, options={})
    for name, (kind, first, updates) in reversed(kernel.body.items()):
        entries = [(kind, first, ())] * bool(updates) + [(kind, value, updates) for value in _simpler_values(first)]
        yield from (replace(kernel, body=kernel.body | {name: entry}) for entry in entries)
