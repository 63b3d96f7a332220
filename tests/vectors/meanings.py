"""What each vector operation means, in NumPy. An array has a row for each trial, and a column for each lane."""

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from ttlgen.targets.vectors import vector_operations

TRIALS, ROOM = 30, 320
TRIAL = np.dtype(
    [
        *((name, "i4") for name in ("number", "from_bytes", "to_bytes", "gap")),
        ("unused", "i4", 12),
        ("vectors", "u1", (3, 64)),
        ("to", "u1", ROOM),
        ("from", "u1", ROOM),
    ]
)
UNTOUCHED = 0xA5
ULPS = {"exp": 3, "log": 3, "tanh": 5}  # as docs/kernels.md allows
_EDGES = [0, 0.25, 0.5, 0.49999997, 0.49999999999999994, 0.625, 1, 1.5, 2.5, 254.5, 255.5, 88.7, 89, 103.9, 200]
_EDGES += [65504, 65519.99, 65520, 2**-14, 2**-24, 2**-25, 1.5 * 2**-24, 1 + 2**-8, 1 + 2**-11, 1e-40, 1e-310, 3.4e38]
_EDGES += [2**22, 2**23 - 0.5, 2**23 + 1, 2**31, 2**52 - 0.5, 2**52 + 1, np.inf, np.nan]


@dataclass
class Case:
    """A call, whose vectors are a, b and c. It may read at `from`; `wanted` is its result, or what it puts at `to`."""

    arguments: str
    wanted: np.ndarray
    vectors: tuple[np.ndarray, ...] = ()
    memory: np.ndarray | None = None
    setup: str = ""
    call: str = ""
    result: str = ""
    macro: str = ""
    lengths: np.ndarray | None = field(default=None)  # of both memories in each trial, if not whole

    @property
    def lanes(self):
        return [f"{vector.dtype.kind}{vector.itemsize * 8}" for vector in self.vectors]


def cases(dialect, width):
    meanings, found = _Meanings(width), []
    with np.errstate(all="ignore"):
        for operation in vector_operations(dialect):
            types = [np.dtype(f"{lane.kind}{lane.size}") for lane in operation.lanes]
            made = meanings.of(operation.macro, *types)
            for case in [made] if isinstance(made, Case) else made:
                case.call = case.call or f"{operation.name}({case.arguments})"
                case.macro, case.result = operation.macro, case.result or operation.signature.split()[0]
                found.append(case)
    return found


def _resized(t, factor, kind):
    return np.dtype(f"{kind}{int(t.itemsize * factor)}")


def _interleaved(*arrays):
    return np.stack(arrays, -1).reshape(len(arrays[0]), -1)


def _clamped(values, t):
    return values.clip(np.iinfo(t).min, np.iinfo(t).max)


def _rounded_away(v):
    return np.where(abs(v - np.trunc(v)) >= 0.5, np.trunc(v) + np.sign(v), np.trunc(v))


def _smaller(a, b):
    return np.where(a < b, a, b)


def _larger(a, b):
    return np.where(a > b, a, b)


# Those that work lane by lane, and have one type throughout.
_UNARY = {
    **{name: getattr(np, name) for name in ("abs", "sqrt", "rint", "floor", "ceil", "trunc")},
    "round": _rounded_away,
}
_BINARY = {
    "min": _smaller,
    "max": _larger,
    "fmin": lambda a, b: np.where(b == b, _smaller(a, b), a),
    "fmax": lambda a, b: np.where(b == b, _larger(a, b), a),
    "copysign": np.copysign,
    "add_sat": lambda a, b: _clamped(a.astype(int) + b, a.dtype),
    "sub_sat": lambda a, b: _clamped(a.astype(int) - b, a.dtype),
    "absdiff": lambda a, b: abs(a.astype(int) - b),
    "average": lambda a, b: (a.astype(int) + b + 1) // 2,
    "mulhi": lambda a, b: a.astype(int) * b >> 16,
}
U8, I16, I32, U32, F32, F64 = map(np.dtype, ("u1", "i2", "i4", "u4", "f4", "f8"))


class _Meanings:
    def __init__(self, width):
        self.width, self.random = width, np.random.default_rng(width)

    def of(self, macro, *types):
        if function := _UNARY.get(macro) or _BINARY.get(macro):
            vectors = self.vectors(*types, 1 if macro in _UNARY else 2, trials=4 * TRIALS)
            return Case(", ".join("ab"[: len(vectors)]), function(*vectors).astype(*types), vectors)
        if macro in ULPS:
            a = self.values(F32, trials=20 * TRIALS)
            usual = a[::2]  # registers with no extreme value may take a shorter path
            usual[:] = self.random.exponential(2, usual.shape) * self.random.choice([-9, 1], (len(usual), 1))
            return Case("a", getattr(np, macro)(a.astype(F64)).astype(F32), (a,))
        return getattr(self, macro)(*types)

    def count(self, t):
        return self.width // t.itemsize

    def values(self, t, count=None, trials=TRIALS):
        """Any bits, edge values and small ones, in equal parts."""
        shape = trials, count or self.count(t)
        bits = np.frombuffer(self.random.bytes(shape[0] * shape[1] * t.itemsize), t).reshape(shape)
        if t.kind == "f":
            edges, small = self.random.choice(_EDGES, shape), self.random.exponential(4, shape)
            edges, small = (each * self.random.choice([-1, 1], shape) for each in (edges, small))
        else:
            powers = np.array([1 << bit for bit in (0, 7, 8, 15, 16, 31, 32, 63)], "u8")
            edges = self.random.choice([*powers, *(powers - 1), *~powers, *-powers], shape)
            small = self.random.integers(-300, 300, shape)
        return np.choose(self.random.integers(3, size=shape), [bits, edges.astype(t), small.astype(t)])

    def vectors(self, t, count, trials=TRIALS):
        return tuple(self.values(t, trials=trials) for _ in range(count))

    def indices(self, t, limit):
        return self.random.integers(limit, size=(TRIALS, self.count(t))).astype(t)

    def load(self, t):
        return self.load_as(t, t)

    load_once = load

    def store(self, t):
        return self.store_as(t, t)

    stream = store

    def splat(self, t):
        a = self.values(t)
        return Case("a[1]", a[:, [1] * self.count(t)], (a,))

    def iota(self, t):
        return Case("", np.arange(self.count(t), dtype=t)[None])

    def select(self, t):
        mask, (a, b) = -self.indices(_resized(t, 1, "i"), 2), self.vectors(t, 2)
        return Case("a, b, c", np.where(mask, a, b), (mask, a, b))

    def load_as(self, s, t):
        memory = self.values(s, self.count(t))
        return Case("from", memory.astype(t), memory=memory)

    def store_as(self, t, s):
        a = self.values(t)
        return Case("to, a", a.astype(s), (a,))

    def load_strided(self, t):
        memory = self.values(t, 3 * self.count(t) - 2)
        return Case(f"from + t->from_bytes - {t.itemsize}, -3", memory[:, ::-3], memory=memory)

    def store_strided(self, t):
        a, wanted = self.values(t), np.full((TRIALS, 2 * self.width - t.itemsize), UNTOUCHED, U8).view(t)
        wanted[:, ::2] = a
        return Case("to, 2, a", wanted, (a,))

    def gather(self, s, t=None):
        t = s if t is None else t
        memory, index = self.values(s, 7), self.indices(_resized(t, 1, "i"), 7)
        wanted = np.take_along_axis(memory, index, 1).astype(t)
        return Case(f"from + {2 * s.itemsize}, a", wanted, (index - 2,), memory)

    def gather_as(self, s):
        return self.gather(s, I32)

    def copy(self):
        lengths = np.arange(ROOM).repeat(3)
        memory = self.values(U8, ROOM, len(lengths))
        wanted = np.where(np.arange(ROOM) < lengths[:, None], memory, UNTOUCHED)
        return Case("to, from, t->to_bytes", wanted, memory=memory, lengths=lengths)

    def load_part(self):
        for length in 0, 1, 3, 4, 7, 16, self.width // 2, self.width - 2, self.width:
            memory = self.values(U8, length or 1, trials=3)
            yield Case(f"from, {length}", np.pad(memory[:, :length], ((0, 0), (0, self.width - length))), memory=memory)

    def store_part(self):
        lengths = np.arange(self.width + 1).repeat(3)
        a = self.values(U8, trials=len(lengths))
        wanted = np.where(np.arange(self.width) < lengths[:, None], a, UNTOUCHED)
        return Case("to, a, t->to_bytes", wanted, (a,), lengths=lengths)

    def end_stream(self):
        return Case("", np.full((1, 1), UNTOUCHED, U8))

    def prefetch(self):
        return Case("0", np.full((1, 1), UNTOUCHED, U8))

    prefetch_write = prefetch

    def permute(self, t, sources=1):
        *vectors, index = self.vectors(t, sources + 1)
        wanted = np.take_along_axis(np.hstack(vectors), (index % (sources * self.count(t))).astype(int), 1)
        return Case(", ".join("abc"[: sources + 1]), wanted, (*vectors, index))

    def permute2(self, t):
        return self.permute(t, 2)

    def _moves(self, t, count, moved):
        vectors = self.vectors(t, count, trials=3)
        for j in range(count):
            yield Case(", ".join([*"abc"[:count], str(j)]), moved(vectors, j), vectors)

    def unzip2(self, t, count=2):
        return self._moves(t, count, lambda vectors, j: np.hstack(vectors)[:, j::count])

    def zip2(self, t, count=2):
        return self._moves(t, count, lambda vectors, j: np.hsplit(_interleaved(*vectors), count)[j])

    def unzip3(self, t):
        return self.unzip2(t, 3)

    def zip3(self, t):
        return self.zip2(t, 3)

    def load3(self, t):
        memory = self.values(t, 3 * self.count(t), trials=3)
        return Case(f"from, {t.itemsize % 3}", memory[:, t.itemsize % 3 :: 3], memory=memory)

    def store3(self, t):
        vectors = self.vectors(t, 3, trials=3)
        return Case("to, a, b, c", _interleaved(*vectors), vectors)

    def transpose(self, t):
        """Row r is a + r * b, and the result weighs each new row differently."""
        (a, b), count, name = self.vectors(t, 2, trials=3), self.count(t), f"u{8 * t.itemsize}"
        weights = np.arange(count, dtype=t)
        square, each_row = a[:, None] + weights[:, None] * b[:, None], f"for (unsigned r = 0; r < {count}; r++)"
        setup = f"v_{name} rows[{count}], sum = a - a; {each_row} rows[r] = a + r * b; v_transpose_{name}(rows);"
        setup += f"\n{each_row} sum += (2 * r + 1) * rows[r];"
        return Case("", square @ (2 * weights + 1), (a, b), setup=setup, call="sum", result=f"v_{name}")

    def load_table(self):
        return []  # the lookups use it

    def lookup(self, t):
        for count in 1, 16, 17, 33, 64, 65, 128, 129, 200, 256:
            memory, index = self.values(t, count), self.indices(t, count)
            setup = f"v_table table; v_load_table(&table, from, {count});"
            yield Case(f"&table, a, {count}", np.take_along_axis(memory, index, 1), (index,), memory, setup)

    def load_segments(self):
        offsets = [21, 0, 34, 3][: self.width // 16]
        memory = self.values(U8, max(offsets) + 16)
        setup = f"const __typeof__(to - to) offsets[] = {{{str(offsets)[1:-1]}}};"
        return Case("from, offsets", np.hstack([memory[:, at : at + 16] for at in offsets]), (), memory, setup)

    def store_segment(self):
        a = self.values(U8, trials=3)
        return [Case(f"to, a, {k}", a[:, 16 * k : 16 * k + 16], (a,)) for k in range(self.width // 16)]

    def zip_segments(self, t):
        def zipped(vectors, j):
            return np.stack(vectors, -1).reshape(3, self.width // 16, 2, -1)[:, :, j].reshape(3, -1)

        return self._moves(t, 2, zipped)

    def window_bytes(self):
        return []  # the picks use it

    def pick(self, sources=1):
        """A case for each size of window. The one that is not this set's just loads what is wanted."""
        for size, kept in (1, 0xFF), (1, 0xFF000000), (2, 0xFFFF), (1, 0xFFFFFFFF), (4, 0xFFFFFFFF), (8, 0xFFFFFFFF):
            vectors, is_kept = self.vectors(U8, sources), np.resize([kept >> 8 * k & 1 for k in range(4)], self.width)
            for is_whole in (True, False)[: 3 - sources]:
                reach = sources * self.width if is_whole else 16
                order = self.indices(U8, reach // size)[:, ::size].repeat(size, 1) * size + np.arange(self.width) % size
                starts = 0 if is_whole else np.arange(self.width) & -16
                wanted = (np.take_along_axis(np.hstack(vectors), starts + order, 1) * is_kept).astype(U8)
                given = (*vectors, np.where(is_kept, order, order | 128).astype(U8))
                call = f"v_pick{'2' * (sources - 1)}({', '.join('abc'[: sources + 1])}, {size}, {kept}u)"
                applies = f"v_window_bytes({size}) {'== V_BYTES' if is_whole else '== 16'}"
                yield Case("", wanted, given, wanted, call=f"{applies} ? {call} : v_load_u8(from)")

    def pick2(self):
        return self.pick(2)

    def even(self, t, first=0):
        a = self.values(t)
        return Case("a", a[:, first::2].astype(_resized(t, 2, "f" if t.kind == "f" else "i")), (a,))

    def odd(self, t):
        return self.even(t, 1)

    def _joined(self, wide, narrow, each=lambda v: v, mask=None):
        a, b = self.vectors(wide, 2)
        a = a if mask is None else a & mask
        return Case("a, b", each(_interleaved(a, b)).astype(narrow), (a, b))

    def narrow(self, t):
        return self._joined(t, _resized(t, 0.5, "u"))

    def narrow_exact(self, t):
        return self._joined(t, _resized(t, 0.5, "u"), mask=2 ** (4 * t.itemsize) - 1)

    def narrow_high(self, t):
        return self._joined(t, _resized(t, 0.5, "u"), lambda v: v >> 4 * t.itemsize)

    def saturate(self, t):
        return self._joined(_resized(t, 2, "i"), t, lambda v: _clamped(v, t))

    def saturate4(self, t):
        a, b, c = (self.values(I32) >> shift for shift in (0, 22, 15))
        wanted = np.stack([a, b, c, a ^ b], axis=-1).clip(0, 255).astype(t).reshape(len(a), -1)
        return Case("a, b, c, a ^ b", wanted, (a, b, c))

    def pack(self, t):
        a, b, c = (self.indices(I32, 256**t.itemsize) for _ in range(3))
        wanted = np.hstack([a, b, c, a ^ b][: 4 // t.itemsize]).astype(t)
        return Case("v", wanted, (a, b, c), setup="const v_i32 v[] = {a, b, c, a ^ b};")

    def pair(self, t):
        return Case("-32768, 77", np.array([[-32768, 77] * (self.count(t) // 2)], t))

    def weigh(self, t):
        total, v = self.values(I32), self.values(t)
        total = np.resize(total, (len(v), total.shape[1]))
        for even, odd in (3, 0), (0, -32768), (32767, -5):
            wanted = total + v[:, ::2].astype(np.int64) * even + v[:, 1::2].astype(np.int64) * odd
            yield Case(f"a, b, {even}, {odd}", wanted.astype(I32), (total, v))

    def dot_bytes(self):
        a = self.values(U8)
        for even, odd in (1, 1), (-3, -3), (127, -128), (-128, 127), (5, 0), (0, -1), (1, 2):
            wanted = a[:, ::2].astype(int) * even + a[:, 1::2].astype(int) * odd
            yield Case(f"a, {even}, {odd}", wanted.astype(I16), (a,))

    def dot(self, t):
        a, b = self.vectors(t, 2)
        a[0] = b[0] = -32768
        return Case("a, b", (a.astype(int) * b).reshape(TRIALS, -1, 2).sum(2).astype(I32), (a, b))

    def dot_add(self, t):
        total, products = self.values(I32), self.dot(t)
        return Case("a, b, c", total + products.wanted, (total, *products.vectors))

    def dot_add_bytes(self, s, t=None):
        total, a, b = self.values(I32), self.values(s), self.values(s if t is None else t)
        products = (a.astype(int) * b).reshape(TRIALS, -1, 4).sum(2)
        return Case("a, b, c", (total + products).astype(I32), (total, a, b))

    def dot_add_mixed(self):
        return self.dot_add_bytes(U8, np.dtype("i1"))

    def sum_bytes(self):
        a = self.values(U8)
        return Case("a", a.reshape(TRIALS, -1, 8).sum(2, "i8"), (a,))

    def fma(self, t):
        """The result is the rounding error of the product, which only a fused operation can give."""
        a, b = (self.random.normal(size=(4, self.count(t))).astype(t) for _ in range(2))
        exact = np.vectorize(lambda *each: float(Fraction(each[0]) * Fraction(each[1]) - Fraction(each[2])))
        return Case("a, b, c", exact(*(v.astype(F64) for v in (a, b, a * b))).astype(t), (a, b, -(a * b)))

    def mad(self, t):
        a, b, c = (self.indices(t, 1000) for _ in range(3))
        return Case("a, b, c", a * b + c, (a, b, c))

    def convert(self, s, t):
        a = self.values(s, trials=4 * TRIALS)
        if s.kind == "f":
            a = (abs(a) if t.kind == "u" else a) * self.random.choice([1, 1.5, np.iinfo(t).max / 9], a.shape).astype(s)
            a = np.where(abs(a) < s.type(np.iinfo(t).max), a, 0)
        return Case("a", a.astype(t), (a,))

    def round_below(self, name="round", whole=np.rint):
        a, lowest = self.values(F32, trials=4 * TRIALS), -(2**22)
        wanted = whole(np.where(a > lowest, np.minimum(a, 255), lowest)).astype(I32)
        return Case("", wanted, (a,), call=f"v_max_i32(v_{name}_below_f32(a, 255.0f), v_splat_i32({lowest}))")

    def trunc_below(self):
        return self.round_below("trunc", np.trunc)

    def even_floats(self):
        return self.even(F32)

    def odd_floats(self):
        return self.odd(F32)

    def narrow_doubles(self):
        return self._joined(F64, F32)

    def load_f16(self):
        memory = self.values(np.dtype("f2"), self.count(F32), 4 * TRIALS)
        return Case("from", memory.astype(F32), memory=memory)

    def from_f16(self):
        loaded = self.load_f16()
        return Case("a", loaded.wanted, (loaded.memory.view("u2").astype(U32),))

    def store_f16(self):
        a = self.values(F32, trials=8 * TRIALS)
        return Case("to, a", a.astype("f2"), (a,))

    def to_f16(self):
        (a,) = self.store_f16().vectors
        a = np.where(a == a, a, np.nan)  # payloads may differ
        return Case("a", a.astype("f2").view("u2").astype(U32), (a,))

    def to_bf16(self):
        a = self.values(F32, trials=4 * TRIALS)
        kept, dropped = a.view(U32) >> 16, a.view(U32) & 0xFFFF
        is_up = (dropped > 0x8000) | ((dropped == 0x8000) & (kept % 2 == 1))
        return Case("a", np.where(a == a, kept + is_up, kept | 0x40), (a,))

    def reduce_sum(self, t):
        a = self.indices(t, 1000) if t.kind == "f" else self.values(t)  # any order gives these sums
        return Case("a", a.sum(1, t, keepdims=True), (a,))

    def reduce_min(self, t, function=np.fmin):
        a = self.values(t) + t.type(0)  # without -0, which ties with 0, and with only quiet NaNs
        return Case("a", function.reduce(a, 1, keepdims=True), (a,))

    def reduce_max(self, t):
        return self.reduce_min(t, np.fmax)
