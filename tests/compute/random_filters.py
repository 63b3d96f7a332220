"""A Hypothesis strategy for kernels of the kinds that people write, which are the kinds that ttlgen rewrites.

Random expressions almost never form a window, a median or a rounded average. Here each output is a chain of such
filters, often with one detail changed, so that a rewrite meets both its pattern and near misses of it.
"""

import functools
import itertools
import math
from typing import NamedTuple

from hypothesis import strategies as st
from random_programs import BORDERS, FLOATS, INTEGERS, SCHEMES, Kernel, Tensor, Update, any_of, chance, options_for

_TYPES = (*["uchar"] * 8, *["float"] * 4, "char", "short", "short", "ushort", "ushort", "int", "uint", "half", "double")
_SMALL = (3, 3), (1, 3), (3, 1), (2, 2), (5, 5), (3, 5), (4, 3), (7, 1), (1, 7)
_LARGE = (7, 7), (9, 5), (5, 9), (8, 6), (41, 1), (1, 41), (3, 15), (19, 2), (11, 11), (13, 11), (9, 17), (21, 21)
_WEIGHTS = [tuple(math.comb(n, k) for k in range(n + 1)) for n in (2, 2, 1, 3, 4, 4, 6, 8)]
_WEIGHTS += [(1,) * n for n in (1, 2, 3, 3, 5, 7)]
_WEIGHTS += [(-1, 0, 1), (1, 0, -1), (3, 10, 3), (1, -2, 1), (-1, -2, 0, 2, 1), (-1, 9, 9, -1), (1, -5, 20, 20, -5, 1)]
_FACTORS = 1, 0, 2, -1, 3, 5, 16, 64, 127, 128, -128, 255, 300, 32767, -40000
_LIMITS = (0, 255), (-128, 127), (0, 65535), (-32768, 32767), (16, 235), (1, 255), (0, 254), (0, 256), (-1, 255)
_MAX_TAPS = 1500  # that one element of a chain may read, since the evaluation shares little between them


class _Source(NamedTuple):
    """An input or a stage."""

    name: str
    type: str
    taps: int = 1

    def at(self, dx=0, dy=0):
        return ("local", self.name, (dx, dy)) if self.name[0] == "s" else ("load", self.name, None, (dx, dy))


def _number(value):
    return "literal", value, "float" if isinstance(value, float) else "int"


def _op(op, *operands):
    """An operator or a function, applied from left to right."""
    nodes = (each if isinstance(each, tuple) else _number(each) for each in operands)
    return functools.reduce(lambda a, b: ("call" if op.isalpha() else "binary", op, a, b), nodes)


class _Chains:
    """Each filter takes a source and returns an expression. It may define stages on the way."""

    def __init__(self, draw, inputs, may_reduce):
        self.draw, self.may_reduce = draw, may_reduce
        self.sources = [_Source(tensor.name, tensor.type) for tensor in inputs]
        self.params, self.tables, self.body = {}, {}, {}
        self.taps = 1  # of the filter that is being drawn
        usual = self.pattern, self.window, self.separable, self.network
        self.favourite = self.pick(*usual, *usual, self.pattern, self.blend, self.division, self.reduction)

    def pick(self, *alternatives):
        return alternatives[self.draw(any_of(*range(len(alternatives))))]

    def sometimes(self, percent):
        return self.draw(chance(percent))

    def stage(self, kind, first, updates=()):
        name = f"s{len(self.body)}"
        self.body[name] = kind, first, tuple(updates)
        return _Source(name, kind, self.taps)

    def param(self, kind, size=None):
        name = f"p{len(self.params)}"
        self.params[name] = kind, size
        return name

    def partner(self, source):
        """A second operand, which is an integer if the source is."""
        other = self.pick(*(each for each in self.sources[::-1] if source.type in FLOATS or each.type in INTEGERS))
        self.taps = max(self.taps, other.taps)
        return other.at(*self.pick((1, 0), (0, 1), (-1, 0), (1, 1))) if other == source else other.at()

    def chain(self):
        source = self.pick(*self.sources) if self.sometimes(30) else self.sources[0]
        for _ in range(self.pick(1, 1, 1, 2, 2, 3)):
            filters = [self.division] if source.type in FLOATS else [self.pattern, self.blend]
            filters += [self.separable, self.window, self.network] * (9 * source.taps <= _MAX_TAPS)
            filters += [self.reduction] * self.may_reduce
            filters += [self.favourite] * 12 * (self.favourite in filters)
            self.taps = source.taps
            value = self.pick(*filters)(source)
            kind = self.pick(*[source.type] * 14, "int", *_TYPES[6::2])
            source = self.stage(kind, (self.pick("saturate", "cast"), kind, value))
            self.sources.append(source)
        return source

    def _size(self, sizes):
        size = self.pick(*(each for each in sizes if math.prod(each) * self.taps <= _MAX_TAPS))
        self.taps *= math.prod(size)
        return size

    def _scaled(self, value, total, is_float):
        """Brings a sum back to about the range of its terms."""
        total = max(total, 2)
        shift = (total - 1).bit_length()
        forms = [value, _op("*", value, 1 / total), _op("/", value, total), ("call", "abs", value)]
        if not is_float:
            forms += [_op(">>", _op("+", value, 1 << shift - 1), shift)] * 3
            forms += [_op(">>", value, self.pick(shift, 8, 16)), _op("/", _op("+", value, total // 2), total)]
        return self.pick(*forms)

    def window(self, source):
        """One or two nests of loops that fold into one variable."""
        wide = ("float", "float", "double") if source.type in FLOATS else ("int", "int", "int", "long", "float")
        kind = self.pick(*wide, source.type, *("ushort", "uchar") * (source.type in INTEGERS))
        name, taps, updates = f"s{len(self.body)}", [], []
        for _ in range(self.pick(1, 1, 1, 2)):
            self.taps = source.taps
            updates.append(self._nest(source, ("running", name), kind))
            taps.append(self.taps)
        self.taps = sum(taps)
        total = self.stage(kind, source.at() if self.sometimes(40) else _number(self.pick(0, 0, 100)), updates)
        value = "local", total.name, None
        return self._scaled(value, taps[0] // source.taps, kind in FLOATS) if updates[0].op else value

    def _nest(self, source, running, kind):
        width, height = self._size((*_SMALL, *_LARGE, *_LARGE))
        i, j, loops = ("counter", "i"), ("counter", "j"), []
        for counter, count in ("j", height), ("i", width):
            first = self.pick(*[-(count // 2)] * 4, 0, 1 - count)
            loops.append((counter, range(first, first + count)[:: self.pick(1, 1, 1, -1)]))
        top, left = (min(steps) for _, steps in loops)
        value = source.at(_op("*", i, 2) if width < 20 and self.sometimes(10) else i, j)
        index = _op("+", _op("*", _op("-", j, top), width), _op("-", i, left))
        holes = (
            _op("||", i, j),
            _op("<=", _op("+", _op("*", i, i), _op("*", j, j)), max(width, height) ** 2 // 4),
            _op("&", _op("+", i, j), 1),
            _op("!=", index, self.pick(0, 5, width * height - 1)),
            _op(">", value, source.at()),
        )
        visits = self.pick(*holes) if self.sometimes(34) else None
        match self.pick("sum", "sum", "min", "max", "weighted", "weighted", "fma", "distance", "count"):
            case "sum":
                op, term = self.pick(*"+++-"), value
            case "min" | "max" as function:
                op, term = "", _op(function, *(running, value)[:: self.pick(1, -1)])
            case "distance":
                op, term = "+", ("call", "abs", _op("-", value, self.partner(source)))
            case "count":
                op, term = "+", _op(">", value, source.at())
            case "fma" if kind == "float":
                factors = self._weight(index, width * height, True), value
                op, term = "", ("call", "fma", *(("cast", "float", each) for each in factors), running)
            case _:
                op, term = "+", _op("*", self._weight(index, width * height, kind in FLOATS), value)
        return Update(None, tuple(loops[:: self.pick(1, 1, -1)]), op, term, visits)

    def _weight(self, index, count, is_float):
        kind = "float" if is_float else self.pick("int", "short", "char", "uchar")
        match self.pick("table", "table", "param", "index"):
            case "table":
                name, period = f"t{len(self.tables)}", [self.pick(*_FACTORS[:9]) for _ in range(7)]
                values = (value / 8 if is_float else value % 128 if kind == "uchar" else value for value in period)
                self.tables[name] = kind, list(itertools.islice(itertools.cycle(values), count))
                return "element", name, index
            case "param":
                return "element", self.param(kind, count), index
        return index

    def _weights(self):
        if self.sometimes(20):
            return tuple(self.pick(*_FACTORS) for _ in range(self.pick(3, 2, 4, 5)))
        return self.pick(*(each for each in _WEIGHTS if len(each) ** 2 * self.taps <= _MAX_TAPS))

    def separable(self, source):
        """A sum, a minimum or a maximum, in two stages or written out."""
        op, across, down = self.pick("+", "+", "+", "+", "min", "max"), self._weights(), self._weights()
        self.taps *= len(across) * len(down)
        row = {(dx - len(across) // 2, 0): weight for dx, weight in enumerate(across)}
        column = {(0, dy - len(down) // 2): weight for dy, weight in enumerate(down)}

        def combined(source, weights):
            terms = [(source.at(*at), weight) for at, weight in weights.items() if weight] or [(source.at(), 1)]
            return _op(op, *(_op("*", weight, tap) if op == "+" and weight != 1 else tap for tap, weight in terms))

        if self.sometimes(50):
            weights = {(dx, dy): a * b for (_, dy), b in column.items() for (dx, _), a in row.items()}
            if self.sometimes(30):
                weights[self.pick(*weights)] = self.pick(*_FACTORS)
            value = combined(source, weights)
        else:
            first, second = (row, column)[:: self.pick(1, -1)]
            kinds = ("float",) if source.type in FLOATS else ("int", "int", "int", "short", "ushort", "uchar", "long")
            source = self.stage(self.pick(*kinds, source.type), combined(source, first))
            value = combined(source, second)
        total = sum(map(abs, across)) * sum(map(abs, down))
        return self._scaled(value, min(total, 1 << 30), source.type in FLOATS) if op == "+" else value

    def network(self, source):
        """The median of 3 x 3 from sorted lines, or any comparisons between some neighbours."""
        self.taps *= 9
        kind = self.pick(*[source.type] * 8, "float" if source.type in FLOATS else "int", "uchar")
        mistake, count = self.pick(*[None] * 24, *range(16)), itertools.count()

        def either(op, *operands):
            return _op({"min": "max", "max": "min"}[op] if next(count) == mistake else op, *operands)

        def median(a, b, c):
            return either("max", either("min", a, b), either("min", either("max", a, b), c))

        if self.sometimes(30):
            places = self.draw(st.permutations(list(itertools.product((0, -1, 1), repeat=2))))
            wires = [source.at(*place) for place in places[: self.pick(3, 5, 9)]]
            for _ in range(2 * len(wires)):
                a, b = self.pick(*itertools.combinations(range(len(wires)), 2))
                wires[a], wires[b] = [self.stage(kind, _op(op, wires[a], wires[b])).at() for op in ("min", "max")]
            return wires[len(wires) // 2]
        order = self.pick(1, 1, -1)
        line = [source.at(*(0, d)[::order]) for d in (-1, 0, 1)]
        stages = [self.stage(kind, each) for each in (either("min", *line), median(*line), either("max", *line))]
        low, middle, high = ([stage.at(*(d, 0)[::order]) for d in (-1, 0, 1)] for stage in stages)
        return median(either("max", *low), median(*middle), either("min", *high))

    def pattern(self, source):
        """Integer arithmetic that instruction sets have one operation for."""
        a, b = source.at(), self.partner(source)
        match self.pick("saturate", "saturate", "average", "distance", "product", "quotient", "mix"):
            case "saturate":
                value = _op(self.pick(*"+-"), a, _number(self.pick(*_FACTORS)) if self.sometimes(20) else b)
                low, high = self.pick(*_LIMITS[:4], *_LIMITS)
                limited = _op("max", value, low), _op("min", value, high), _op("min", _op("max", value, low), high)
                return self.pick(value, value, value, *limited)
            case "average":
                op, amount = self.pick((">>", 1), (">>", 1), ("/", 2), (">>", 2))
                return _op(op, _op("+", a, b, self.pick(1, 1, 1, 0, 2)), amount)
            case "distance":
                return self.pick(("call", "abs", _op("-", a, b)), _op("-", _op("max", a, b), _op("min", a, b)))
            case "product":
                product = _op("*", a, self.pick(b, b, _number(self.pick(*_FACTORS))))
                return _op(">>", _op("+", product, self.pick(0, 0, 128, 16384)), self.pick(8, 16, 7, 15, 17, 31, 33))
            case "quotient":
                return _op(self.pick(*"//%"), self.pick(a, _op("*", a, b)), self.pick(255, 3, 7, 9, 10, 256, 1000, -3))
        share = self.pick(self.partner(source), ("param", self.param("uchar")), _number(77))
        value = _op("+", _op("*", a, share), _op("*", b, _op("-", self.pick(255, 256), share)), self.pick(127, 128, 0))
        return self.pick(_op("/", value, 255), _op(">>", value, 8))

    def blend(self, source):
        a, b = source.at(), self.partner(source)
        given, alpha = ("param", self.param("float")), self.partner(source)
        limited = "call", "clamp", given, _number(0.0), _number(1.0)
        share = self.pick(given, given, limited, _number(0.3), _op("/", alpha, 255.0), _op("*", alpha, 1 / 255))
        return self.pick(
            _op("+", _op("*", a, share), _op("*", b, _op("-", 1, share))),
            _op("+", a, _op("*", share, _op("-", b, a))),
            _op("+", _op("*", share, a), _op("*", ("param", self.param("float")), b), self.pick(0.5, 0.0, -3.0)),
            _op("/", _op("-", a, b), given),
        )

    def division(self, source):
        divisor = self.pick(*[("param", self.param(self.pick("float", "float", "double", "int")))] * 3, _number(3.0))
        quotient = _op("/", self.pick(source.at(), _op("-", source.at(), self.partner(source))), divisor)
        return self.pick(quotient, _op("+", ("call", "rint", quotient), ("param", self.param("int"))))

    def reduction(self, source):
        """Floats are summed only where they hold small integers, so that any order gives one answer."""
        value = source.at()
        lowest, highest = ("call", "row_min", value), ("call", "row_max", value)
        forms = [highest, _op("-", value, lowest), _op("/", _op("-", value, lowest), _op("+", highest, 0.5))]
        forms += [("call", "row_sum", _op("==", value, highest)), ("call", "row_argmin", value)]
        terms = [value, _op("*", value, self.partner(source))] if source.type in INTEGERS else []
        for term in (*terms, ("cast", "float", ("cast", "char", value))):
            total = "call", "row_sum", term
            forms += [total, _op("-", value, _op("/", total, ("name", "width")))]
            running = "call", "row_prefix_sum", term
            forms += [running, _op("-", ("call", "row_max", running), running)]
        return self.pick(*forms)


@st.composite
def filters(draw, programs=8, schemes=SCHEMES):
    """Kernels with a chain of filters for each output. A chain is long, so it counts as two programs."""
    scheme = draw(any_of(*["direct"] * 30 * ("direct" in schemes), *schemes))
    kind, channels = draw(any_of(*_TYPES)), draw(any_of(*[None] * 9, 3, 4, 2))
    step = draw(any_of(*[(1, 1, 1)] * 9, (2, 2, 1)))
    inputs = [Tensor("a", kind, channels, step=step)]
    if draw(chance(40)):
        inputs.append(Tensor("b", draw(any_of(kind, kind, kind, "uchar")), draw(any_of(channels, channels, None))))
    chains, outputs = _Chains(draw, inputs, may_reduce=scheme == "direct"), []
    for index in range(draw(st.integers(1, -(-programs // 2)))):
        result = chains.chain()
        output, value = Tensor(f"o{index}", result.type, channels), result.at()
        if scheme == "direct" and not channels and (index or step[0] == 1) and draw(chance(6)):
            output, value = Tensor(output.name, result.type, axes="y"), ("call", "row_max", value)
        outputs.append(output)
        chains.body[output.name] = output.type, value, ()
    parts = chains.params, chains.tables, chains.body, draw(any_of(*BORDERS)), draw(options_for(2, inputs, scheme))
    return Kernel(2, tuple(inputs), tuple(outputs), *parts, taps=sum(source.taps for source in chains.sources))
