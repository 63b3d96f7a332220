"""What a random kernel means, by the rules in the manual. Nothing here comes from ttlgen."""

import itertools
import operator
from fractions import Fraction

import numpy as np
from random_programs import FLOATS, Update

DTYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "long": "i8"}
DTYPES |= {"ulong": "u8", "half": "f2", "bfloat16": "u2", "float": "f4", "double": "f8"}
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_, "|": operator.or_}
_OPERATORS |= {"^": operator.xor, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPERATORS |= {"==": operator.eq, "!=": operator.ne, "&&": np.logical_and, "||": np.logical_or}
_SPANS = {"row": (0,), "column": (1,), "total": (0, 1, 2)}


def to_memory(values, kind):
    """For values that the type holds exactly."""
    return (values.view("u4") >> 16).astype("u2") if kind == "bfloat16" else values.astype(DTYPES[kind])


def from_memory(stored, kind):
    if kind == "bfloat16":
        return (stored.astype("u4") << 16).view("f4")
    return stored.astype("f4") if kind == "half" else stored


def cast(values, kind):
    """A 16-bit float is held as a float."""
    if kind == "bool":
        return (values != 0).astype("u1")
    if kind == "half":
        return values.astype("f4").astype("f2").astype("f4")
    if kind == "bfloat16":
        wide = values.astype("f4").astype("f8")
        last_place = np.ldexp(1.0, np.maximum(np.frexp(wide)[1], -125) - 8)
        return (np.rint(wide / last_place) * last_place).astype("f4")
    if kind in FLOATS or values.dtype.kind != "f":
        return values.astype(DTYPES[kind])
    limits, wide = np.iinfo(DTYPES[kind]), np.nan_to_num(values.astype("f8"))
    is_high = wide >= float(limits.max)
    return np.where(is_high, limits.max, np.where(is_high, 0, np.maximum(wide, limits.min)).astype(limits.dtype))


def _saturated(values, kind):
    if kind == "bool":
        return np.minimum(_saturated(values, "uchar"), 1)
    if kind in FLOATS:
        return cast(values, kind)
    if values.dtype.kind == "f":
        return cast(np.rint(values), kind)
    wanted, own = np.iinfo(DTYPES[kind]), np.iinfo(values.dtype)
    return np.clip(values, max(wanted.min, own.min), min(wanted.max, own.max)).astype(wanted.dtype)


def _balanced(*operands):
    """C's usual arithmetic conversions."""
    present = {operand.dtype for operand in operands}
    dtype = next((name for name in ("f8", "f4", "u8", "i8", "u4") if np.dtype(name) in present), "i4")
    return [operand.astype(dtype) for operand in operands]


def binary(op, a, b):
    if op in ("<<", ">>"):
        (a,) = _balanced(a)
        count = (b.astype("u8") % (8 * a.itemsize)).astype(a.dtype)
        return a << count if op == "<<" else a >> count
    if op not in ("&&", "||"):
        a, b = _balanced(a, b)
    if op in _OPERATORS:
        result = _OPERATORS[op](a, b)
        return result.astype("i4") if result.dtype == bool else result
    if a.dtype.kind == "f":
        return a / b
    size_a, size_b = (np.abs(operand).astype(f"u{a.itemsize}") for operand in (a, b))
    size = (size_a // size_b if op == "/" else size_a % size_b).astype(a.dtype)  # NumPy's is 0 for a divisor of 0
    return np.where((a < 0) != (b < 0) if op == "/" else a < 0, -size, size)


def _fused(a, b, c):
    """For floats. The sum is first rounded to an odd double, which then rounds as the exact sum would."""
    product = a.astype("f8") * b
    total = product + c
    part = total - product
    error = (product - (total - part)) + (c - part)
    is_moved = (abs(error) > 0) & (total.view("i8") % 2 == 0)
    return np.where(is_moved, np.nextafter(total, error * np.inf), total).astype("f4")


def requantised(value, multiplier, shift):
    value, multiplier, shift = (each.astype("i4").astype("i8") for each in (value, multiplier, shift))
    scaled, divisor = (value * 2 ** np.clip(shift, 0, 31)).astype("i4"), 2 ** np.clip(-shift, 0, 31)
    product = np.minimum((scaled * multiplier + 2**30) // 2**31, 2**31 - 1)
    return (np.sign(product) * ((2 * np.abs(product) + divisor) // (2 * divisor))).astype("i4")


def set_bits(values):
    return np.unpackbits(np.ascontiguousarray(values)[..., None].view("u1"), axis=-1).sum(-1, dtype="i4")


def _function(name, operands):
    if name in ("popcount", "requantise"):
        return (set_bits if name == "popcount" else requantised)(*operands)
    a, *rest = _balanced(*operands)
    if name == "fma":
        return _fused(a, *rest)
    if name in ("min", "max", "clamp"):
        return np.fmin(np.fmax(a, rest[0]), rest[1]) if name == "clamp" else getattr(np, f"f{name}")(a, *rest)
    if name == "abs":
        return np.abs(a)
    a = a if a.dtype.kind == "f" else a.astype("f8")
    if name == "round":
        fraction, whole = np.modf(a)
        return np.where(np.abs(fraction) >= 0.5, whole + np.sign(a), whole)
    result = getattr(np, name)(a)
    return result.astype("i4") if result.dtype == bool else result


def _reduced(name, terms):
    axis = {"row": -1, "column": -2, "total": (-1, -2, -3)}[name.partition("_")[0]]
    if name.endswith("sum"):
        return terms.sum(axis, keepdims=True, dtype=_balanced(terms, np.int64(0))[0].dtype)
    if "arg" in name:
        is_extreme = np.insert(terms == _reduced(name.replace("arg", ""), terms), 0, False, axis=axis)
        return is_extreme.argmax(axis, keepdims=True) - 1
    lowest, highest = (
        (-np.inf, np.inf) if terms.dtype.kind == "f" else (np.iinfo(terms.dtype).min, np.iinfo(terms.dtype).max)
    )
    function, start = (np.fmin, highest) if name.endswith("min") else (np.fmax, lowest)
    return function.reduce(terms, axis, keepdims=True, initial=start)


def bordered(positions, length, border):
    if border == "wrap":
        return positions % length
    if border == "mirror" and length > 1:
        return length - 1 - np.abs(positions % (2 * length - 2) - (length - 1))
    return np.clip(positions, 0, length - 1)


class Evaluation:
    """Arrays have the axes (channel, batch, z, y, x). `at` moves the whole output by (dx, dy, dz)."""

    def __init__(self, kernel, arguments, size, batches):
        self.kernel, self.arguments, self.size, self.batches = kernel, arguments, size, batches
        self.channels = max(tensor.channels or 1 for tensor in kernel.outputs)
        self.known = {}

    def output(self, tensor):
        names = [name for name in self.kernel.body if name.split("[")[0] == tensor.name]
        sizes = [size if axis in tensor.axes else 1 for axis, size in zip("xyz", self.size, strict=True)]
        shape = (tensor.channels or 1) // len(names), self.batches, *sizes[::-1]
        with np.errstate(all="ignore"):
            if tensor.bins:
                return self._histogram(tensor, *self.kernel.body[tensor.name][1][1:])
            return np.concatenate([np.broadcast_to(self._variable(name, (0, 0, 0)), shape) for name in names])

    def _histogram(self, tensor, index, weight):
        shape = tensor.channels or 1, self.batches, *self.size[::-1]
        index, weight = (np.broadcast_to(self._value(each, (0, 0, 0), {}), shape) for each in (index, weight))
        counts = np.zeros((*shape[:2], 1, 1, tensor.bins), DTYPES[tensor.type])
        channel, batch = np.indices(shape)[:2]
        bins = np.clip(*_balanced(index), 0, tensor.bins - 1).astype("i8")
        np.add.at(counts, (channel, batch, 0, 0, bins), cast(weight, tensor.type))
        return counts

    def _variable(self, name, at):
        if (name, at) not in self.known:
            kind, first, updates = self.kernel.body[name]
            value = cast(self._value(first, at, {}), kind)
            for update in updates:
                if not isinstance(update, Update):  # a block of random_loops.py
                    update.run(lambda node, names: self._value(node, at, names), names := {name: value})
                    value = names[name]
                    continue
                test, loops, op, operand, visits = update
                new = value
                for counts in itertools.product(*dict(loops).values()):
                    names = {name: new, **dict(zip(dict(loops), np.array(counts, "i4")[:, None], strict=True))}
                    given = self._value(operand, at, names)
                    new = self._if(visits, at, names, cast(binary(op, new, given) if op else given, kind), new)
                value = self._if(test, at, {}, new, value)
            self.known[name, at] = value
        return self.known[name, at]

    def _if(self, test, at, names, new, old):
        return np.where(self._value(test, at, names) != 0, new, old) if test else new

    def _offset(self, offset, names):
        distances = [each if isinstance(each, int) else self._value(each, None, names).item() for each in offset or ()]
        return (*distances, 0, 0, 0)[:3]

    def _positions(self, axis, at):
        return (np.arange(self.size[axis], dtype="i8") + at[axis]).reshape(-1, *[1] * axis)

    def _fill(self, border):
        return self.arguments["fill"] if border == "fill" else 7 * (border == 7)

    def _load(self, name, channel, offset, at):
        tensor = next(tensor for tensor in self.kernel.inputs if tensor.name == name)
        values = self.arguments[name] if channel is None else self.arguments[name][channel : channel + 1]
        for axis, step in enumerate(map(Fraction, tensor.step[: self.kernel.rank])):
            if "xyz"[axis] in tensor.axes:
                length, border = values.shape[-1 - axis], tensor.border or self.kernel.border
                wanted = self._positions(axis, at) * step.numerator // step.denominator + offset[axis]
                values = values.take(bordered(wanted.ravel(), length, border), axis=-1 - axis)
                if border in ("zero", 7, "fill"):
                    values = np.where((wanted >= 0) & (wanted < length), values, self._fill(border))
        return values

    def _over(self, terms, axes, at, names):
        """The terms at every position along these axes, which start from 0."""
        moved = tuple(0 if axis in axes else distance for axis, distance in enumerate(at))
        (values,) = _balanced(self._value(terms, moved, names))
        return np.broadcast_arrays(values, *(self._positions(axis, at) for axis in axes))[0]

    def _prefix_sums(self, terms, axis, at, names):
        """From position 0 on. Looking further, the last few terms lie beyond the end."""

        def moved(distance):
            values = _balanced(self._value(terms, (*at[:axis], distance, *at[axis + 1 :]), names), np.int64(0))[0]
            return np.moveaxis(np.broadcast_arrays(values, self._positions(axis, at))[0], -1 - axis, -1)

        line = np.concatenate([moved(0), *(moved(distance)[..., -1:] for distance in range(1, at[axis] + 1))], axis=-1)
        sums = np.insert(line.cumsum(axis=-1), 0, 0, axis=-1)
        return np.moveaxis(sums.take(np.maximum(self._positions(axis, at).ravel() + 1, 0), axis=-1), -1, -1 - axis)

    def _gathered(self, op, name, channel, places, at):
        tensor = next(tensor for tensor in self.kernel.inputs if tensor.name == name)
        values = self.arguments[name] if channel is None else self.arguments[name][channel : channel + 1]
        steps = map(Fraction, tensor.step)
        here = [self._positions(axis, at) * step.numerator // step.denominator for axis, step in enumerate(steps)]
        places = [binary("+", *pair) for pair in zip(here, places, strict=False)] if op == "moved" else places
        indices, is_inside, border = [], True, tensor.border or self.kernel.border
        for axis, place in enumerate([*places, *here[len(places) :]]):
            length, wanted = values.shape[-1 - axis], place.astype(object)  # so that nothing overflows
            if "xyz"[axis] in tensor.axes and border in ("zero", 7, "fill"):
                is_inside = is_inside & (wanted >= 0) & (wanted < length)
            indices.insert(0, bordered(wanted, length, border).astype("i8"))
        channels, batches = (np.arange(values.shape[axis]).reshape(-1, *[1] * (4 - axis)) for axis in range(2))
        return np.where(is_inside, values[channels, batches, *indices], self._fill(border))

    def _bilinear(self, name, channel, places, at):
        u, v = (np.fmin(np.fmax(cast(place, "float"), -(2**30)), 2**30) for place in places)
        corners = ([np.floor(u).astype("i8") + i, np.floor(v).astype("i8") + j] for j in (0, 1) for i in (0, 1))
        a, b, c, d = (cast(self._gathered("at", name, channel, corner, at), "float") for corner in corners)
        upper, lower = a + (u - np.floor(u)) * (b - a), c + (u - np.floor(u)) * (d - c)
        return upper + (v - np.floor(v)) * (lower - upper)

    def _value(self, node, at, names):
        """`names` holds the counters of the loops, and the variable that they update."""
        match node:
            case "counter" | "running", name:
                return names[name]
            case "literal", value, kind:
                return np.array([value], DTYPES[kind])
            case "param", name:
                return self.arguments[name]
            case "name", "channel":
                return np.arange(self.channels, dtype="i4").reshape(-1, 1, 1, 1, 1)
            case "name", "x" | "y" | "z" as axis:
                return self._positions("xyz".index(axis), at)
            case "name", name:
                return np.array([self.size[("width", "height", "depth").index(name)]], "i8")
            case "local", name, offset:
                return self._variable(name, tuple(map(operator.add, at, self._offset(offset, names))))
            case "inner", _, definition, offset:
                return self._value(definition, tuple(map(operator.add, at, (*offset, 0))), names)
            case "load", name, channel, offset:
                return self._load(name, channel, self._offset(offset, names), at)
            case "call", "row_prefix_sum" | "column_prefix_sum" as name, terms:
                return self._prefix_sums(terms, int(name.startswith("column")), at, names)
            case "extent", name, size:
                return np.array([self.arguments[name].shape[-1 - ("width", "height", "depth").index(size)]], "i8")
            case "at" | "moved" as op, name, channel, *places:
                return self._gathered(op, name, channel, [self._value(each, at, names) for each in places], at)
            case "linear", name, channel, *places:
                return self._bilinear(name, channel, [self._value(each, at, names) for each in places], at)
            case "call", name, terms if axes := _SPANS.get(name.partition("_")[0]):
                return _reduced(name, self._over(terms, axes, at, names))
        op, detail, operands = *node[:2], [self._value(operand, at, names) for operand in node[2:]]
        match op:
            case "index" | "element":
                kind, table = self.kernel.tables.get(detail, (None, None))
                table = np.array(table, DTYPES[kind]) if table else self.arguments[detail]
                return table[np.clip(*_balanced(*operands), 0, len(table) - 1)]
            case "cast":
                return cast(*operands, detail)
            case "function":
                own = {name: cast(*given) for name, *given in zip("uv", operands, detail.types[1:], strict=True)}
                result = cast(self._value(detail.last, at, own), detail.types[0])
                for test, value in reversed(detail.returns):
                    result = self._if(test, at, own, cast(self._value(value, at, own), detail.types[0]), result)
                return result
            case "saturate":
                return _saturated(*operands, detail)
            case "unary":
                (a,) = _balanced(*operands)
                return (a == 0).astype("i4") if detail == "!" else -a if detail == "-" else ~a
            case "binary":
                return binary(detail, *operands)
            case "select":
                return np.where(operands[0] != 0, *_balanced(*operands[1:]))
        return _function(detail, operands)
