"""The calls that test each vector operation. An array has a row for each trial, and a column for each lane.

An operation that takes only vectors, and any values in them, needs nothing here. scalar.c gives the right answers.
"""

import functools
import re
from dataclasses import dataclass

import numpy as np

from ttlgen.targets.vectors import vector_operations

TRIALS, ROOM = 30, 320
TRIAL = np.dtype(
    [
        *((name, "i4") for name in ("number", "from_bytes", "to_bytes", "gap", "argument", "is_skipped")),
        ("unused", "i4", 10),
        ("vectors", "u1", (4, 64)),
        ("to", "u1", ROOM),
        ("from", "u1", ROOM),
    ]
)
U8, I32, U32, F16, F32 = map(np.dtype, ("u1", "i4", "u4", "f2", "f4"))
_EDGES = [0, 0.25, 0.5, 0.49999997, 0.49999999999999994, 0.625, 1, 1.5, 2.5, 254.5, 255.5, 88.7, 89, 103.9, 200]
_EDGES += [65504, 65519.99, 65520, 2**-14, 2**-24, 2**-25, 1.5 * 2**-24, 1 + 2**-8, 1 + 2**-11, 1e-40, 1e-310, 3.4e38]
_EDGES += [2**22, 2**23 - 0.5, 2**23 + 1, 2**31, 2**52 - 0.5, 2**52 + 1, np.inf, np.nan]


@dataclass
class Case:
    """A call, whose vectors are a, b, c and d. It may read at `from`, and it or its result is written at `to`.

    Its text is the same at every width, so scalar.c is compiled once.
    """

    arguments: str
    vectors: tuple[np.ndarray, ...] = ()
    memory: np.ndarray | None = None
    written: tuple[np.dtype, int] | None = None  # the type and count of the elements at `to`, if not the result's
    setup: str = ""
    call: str = ""
    result: str = ""
    macro: str = ""
    condition: str = ""  # where it is false, the instruction set has no such call
    argument: np.ndarray | int = 0  # t->argument in each trial
    lengths: np.ndarray | None = None  # of both memories in each trial, if not whole
    ulps: int = 0

    @property
    def lanes(self):
        return [f"{vector.dtype.kind}{vector.itemsize * 8}" for vector in self.vectors]

    @property
    def trials(self):
        return max((len(each) for each in (*self.vectors, self.memory) if each is not None), default=1)


@functools.cache
def cases_for(dialect, width):
    maker, found = _Maker(width), []
    with np.errstate(all="ignore"):
        for operation in vector_operations(dialect):
            made = maker.of(operation)
            for case in [made] if isinstance(made, Case) else made:
                case.call = case.call or f"{operation.name}({case.arguments})"
                case.macro, case.result = operation.macro, case.result or operation.signature.split()[0]
                case.written = case.written or maker.written(case.result, operation)
                found.append(case)
    return found


def _type(lane):
    return np.dtype(f"{lane[0]}{int(lane[1:]) // 8}")


def _signed(t):
    return np.dtype(f"i{t.itemsize}")


class _Maker:
    """A method has the name of an operation's macro, and takes the types of its lanes."""

    def __init__(self, width):
        self.width, self.random = width, np.random.default_rng(width)
        self.operation = None

    def of(self, operation):
        self.operation = operation
        if method := getattr(self, operation.macro, None):
            return method(*(_type(str(lane)) for lane in operation.lanes))
        return self.any_vectors()

    def written(self, result, operation):
        if result == "void":
            return U8, 1
        if result.startswith("v_"):
            return _type(result[2:]), self.count(_type(result[2:]))
        return _type(str(operation.lanes[0])), 1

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

    def any_vectors(self, trials=4 * TRIALS):
        lanes = re.findall(r"\bv_([uif]\d+) \w+[,)]", self.operation.signature)
        return Case(", ".join("abcd"[: len(lanes)]), tuple(self.values(_type(lane), trials=trials) for lane in lanes))

    # Memory

    def load(self, t):
        return self.load_as(t, t)

    load_once = load

    def store(self, t):
        return self.store_as(t, t)

    stream = store

    def load_as(self, s, t):
        return Case("from", memory=self.values(s, self.count(t)))

    def store_clamped(self, s):
        return self.store_as(I32, s)

    def requantise(self, t):
        """A shorter way needs every lane's multiplier to be positive, and its shift negative."""
        v, multiplier, shift = (self.values(t, trials=3 * TRIALS) for _ in range(3))
        multiplier[TRIALS:] &= 2**31 - 1
        multiplier[2 * TRIALS :] >>= 1
        shift[TRIALS:] = -1 - shift[TRIALS:] % 33
        return Case("a, b, c", (v, multiplier, shift))

    def scales_down(self, t):
        return Case("a, b", self.requantise(t).vectors[1:])

    def scale_down(self, t):
        v, multiplier, shift = self.vectors(t, 3)
        shift = -1 - shift % 31
        return Case("a, b, c", (v, np.minimum(multiplier & 2**31 - 1, 2**31 - 1 - (1 << ~shift)), shift))

    def store_as(self, t, s):
        return Case("to, a", self.vectors(t, 1), written=(s, self.count(t)))

    def load_strided(self, t):
        return Case(f"from + t->from_bytes - {t.itemsize}, -3", memory=self.values(t, 3 * self.count(t) - 2))

    def store_strided(self, t):
        return Case("to, 2, a", self.vectors(t, 1), written=(t, 2 * self.count(t) - 1))

    def gather(self, s, index=None):
        return Case(f"from + {2 * s.itemsize}, a", (self.indices(index or _signed(s), 7) - 2,), self.values(s, 7))

    def gather_as(self, s):
        return self.gather(s, I32)

    def gather_words(self):
        for count in 1, 2, 3:
            setup = f"v_u32 words[{count}]; v_gather_words(words, {count}, from + 2, a);"
            given = (self.indices(I32, 7) - 2,), self.values(U8, 6 + 4 * count)
            yield from (Case("", *given, setup=setup, call=f"(v_u8)words[{n}]", result="v_u8") for n in range(count))

    def store_triples(self):
        return Case("to, a, b, c", self.vectors(U32, 3), written=(U8, 3 * self.count(U32)))

    def copy(self):
        lengths = np.arange(ROOM).repeat(3)
        return Case("to, from, t->to_bytes", (), self.values(U8, ROOM, len(lengths)), (U8, ROOM), lengths=lengths)

    def load_between(self):
        for before, after in (1, 1), (3, 1), (2, 7), (15, 1), (1, 15):
            arguments = f"from + {before}, v_load_u8(from), v_load_u8(from + {before + after}), {before}, {after}"
            yield Case(arguments, memory=self.values(U8, self.width + before + after, 3))

    def load_part(self):
        lengths = {str(length): length for length in (0, 1, 3, 4, 7, 16)}
        lengths |= {"V_BYTES / 2": self.width // 2, "V_BYTES - 2": self.width - 2, "V_BYTES": self.width}
        return [Case(f"from, {text}", memory=self.values(U8, length or 1, 3)) for text, length in lengths.items()]

    def store_part(self):
        lengths = np.arange(self.width + 1).repeat(3)
        return Case("to, a, t->to_bytes", self.vectors(U8, 1, len(lengths)), written=(U8, self.width), lengths=lengths)

    def load3(self, t):
        return Case(f"from, {t.itemsize % 3}", memory=self.values(t, 3 * self.count(t), trials=3))

    def load_channel(self, t):
        for count, j in (2, 1), (4, 2):
            memory = self.values(t, count * self.count(t), trials=3)
            halves = np.hsplit(np.ascontiguousarray(memory[:, j % (count // 2) :: count // 2]), 2)
            yield Case(f"from, {count}, {j}, a, b", tuple(map(np.ascontiguousarray, halves)), memory)

    def store3(self, t):
        return Case("to, a, b, c", self.vectors(t, 3, trials=3), written=(t, 3 * self.count(t)))

    def load_segments(self):
        memory = self.values(U8, max([21, 0, 34, 3][: self.width // 16]) + 16)
        return Case("from, offsets", memory=memory, setup="const __typeof__(to - to) offsets[] = {21, 0, 34, 3};")

    def store_segment(self):
        return [Case(f"to, a, {k} % (V_BYTES / 16)", self.vectors(U8, 1, 3), written=(U8, 16)) for k in range(4)]

    def load_f16(self):
        return Case("from", memory=self.values(F16, self.count(F32), 4 * TRIALS))

    def store_f16(self):
        return Case("to, a", self.vectors(F32, 1, 8 * TRIALS), written=(F16, self.count(F32)))

    def prefetch(self):
        return Case("0")

    prefetch_write = prefetch

    # Lanes

    def splat(self, t):
        setup = f"{self.operation.lanes[0].scalar} x; __builtin_memcpy(&x, from, sizeof x);"
        return Case("x", memory=self.values(t, 1), setup=setup)

    def select(self, t):
        return Case("a, b, c", (-self.indices(_signed(t), 2), *self.vectors(t, 2)))

    def zip2(self, t, count=2):
        return [Case(", ".join([*"abc"[:count], str(j)]), self.vectors(t, count, trials=3)) for j in range(count)]

    def zip3(self, t):
        return self.zip2(t, 3)

    unzip2, unzip3, zip_segments = zip2, zip3, zip2

    def transpose(self, t, side=None):
        """The rows overlap in memory, 17 bytes apart, so all their lanes differ. A trial returns one new row."""
        lane, rows = f"u{8 * t.itemsize}", np.arange(side or self.count(t)).repeat(3)
        setup = f"v_{lane} rows[16]; for (int r = 0; r < {side or f'V_BYTES / {t.itemsize}'}; r++)"
        setup += f" rows[r] = v_load_{lane}(from + 17 * r); {self.operation.name}(rows);"
        memory, written = self.values(U8, ROOM, len(rows)), (U8, self.width)
        return Case("", (), memory, written, setup, call="rows[t->argument]", result=f"v_{lane}", argument=rows)

    def transpose_segments(self, t):
        return self.transpose(t, 16 // t.itemsize)

    def load_table(self):
        return []  # the lookups use it

    def lookup(self, t):
        for count in 1, 16, 17, 33, 64, 65, 128, 129, 200, 256:
            setup = f"v_table table; v_load_table(&table, from, {count});"
            yield Case(f"&table, a, {count}", (self.indices(t, count),), self.values(t, count), setup=setup)

    def window_bytes(self):
        return []  # the picks use it

    def pick(self, sources=1):
        """A case for each size of window, of which an instruction set runs its own."""
        for size, kept in (1, 0xFF), (1, 0xFF000000), (2, 0xFFFF), (1, 0xFFFFFFFF), (4, 0xFFFFFFFF), (8, 0xFFFFFFFF):
            is_kept = np.resize([kept >> 8 * k & 1 for k in range(4)], self.width)
            for window in (self.width, 16)[: 3 - sources]:
                elements = self.indices(U8, sources * window // size)[:, ::size]
                order = elements.repeat(size, 1) * size + np.arange(self.width) % size
                vectors = (*self.vectors(U8, sources), np.where(is_kept, order, order | 128).astype(U8))
                arguments = f"{', '.join('abc'[: sources + 1])}, {size}, {kept}u"
                yield Case(arguments, vectors, condition=f"v_window_bytes({size}) == t->argument", argument=window)

    def pick2(self):
        return self.pick(2)

    def reduce_sum(self, t):
        return Case("a", (self.indices(t, 1000) if t.kind == "f" else self.values(t),))  # any order gives these sums

    prefix_sum = reduce_sum

    def slide(self, t):
        return [Case(f"a, {count}", self.vectors(t, 1, trials=3)) for count in (0, 1, 2)]

    def reduce_max(self, t):
        return Case("a", (self.values(t) + t.type(0),))  # without -0, which ties with 0, and with only quiet NaNs

    def reduce8_sum(self, t):
        """The rows overlap in memory, and have no NaN."""
        lane, count = self.operation.lanes[0], self.count(t) + 21
        setup = f"v_{lane} v[8]; for (int k = 0; k < 8; k++) v[k] = v_load_{lane}(from + {3 * t.itemsize} * k);"
        memory = self.random.integers(-999, 999, (TRIALS, count)).astype(t) if t.kind == "f" else self.values(t, count)
        return Case("to, v", (), memory, (t, 8), setup)

    reduce8_min = reduce8_max = reduce8_sum

    # Integers

    def quarter(self, t):
        return [Case(f"a, {j}", self.vectors(t, 1, trials=3)) for j in range(4)]

    def narrow_exact(self, t):
        even, odd = self.vectors(t, 2)
        return Case("a, b", (even & 2 ** (4 * t.itemsize) - 1, odd))

    def saturate4(self, _):
        return Case("a, b, c, d", tuple(self.values(I32) >> shift for shift in (0, 22, 15, 23)))

    def pack(self, t):
        vectors = tuple(self.indices(I32, 256**t.itemsize) for _ in range(4))
        return Case("v", vectors, setup="const v_i32 v[] = {a, b, c, d};")

    def pair(self, _):
        return Case("-32768, 77")

    def weigh(self, t):
        return [
            Case(f"a, b, {each}", (self.values(I32), self.values(t))) for each in ("3, 0", "0, -32768", "32767, -5")
        ]

    def dot_bytes(self):
        weights = "1, 1", "-3, -3", "127, -128", "-128, 127", "5, 0", "0, -1", "1, 2"
        return [Case(f"a, {each}", self.vectors(U8, 1)) for each in weights]

    def dot(self, _):
        case = self.any_vectors()
        case.vectors[-1][0] = case.vectors[-2][0] = -32768  # the one sum of products that overflows
        return case

    dot_add = dot

    # Floats

    def fma(self, t):
        """The result is the rounding error of the product, which only a fused operation can give."""
        a, b = (self.random.normal(size=(4, self.count(t))).astype(t) for _ in range(2))
        return Case("a, b, c", (a, b, -(a * b)))

    def mad(self, t):
        return Case("a, b, c", tuple(self.indices(t, 1000) for _ in range(3)))  # exact, whether it is fused or not

    def exp(self, ulps=3):
        """The tolerances are those of docs/arithmetic.md."""
        a = self.values(F32, trials=20 * TRIALS)
        usual = a[::2]  # registers with no extreme value may take a shorter path
        usual[:] = self.random.exponential(2, usual.shape) * self.random.choice([-9, 1], (len(usual), 1))
        return Case("a", (a,), ulps=ulps)

    log = exp

    def tanh(self):
        return self.exp(ulps=5)

    def convert(self, s, t):
        a = self.values(s, trials=4 * TRIALS)
        if s.kind == "f":
            a = (abs(a) if t.kind == "u" else a) * self.random.choice([1, 1.5, np.iinfo(t).max / 9], a.shape).astype(s)
            a = np.where(abs(a) < s.type(np.iinfo(t).max), a, 0)
        return Case("a", (a,))

    def round_below(self):
        call = f"v_max_i32({self.operation.name}(a, 255.0f), v_splat_i32({-(2**22)}))"
        return Case("", self.vectors(F32, 1, 4 * TRIALS), call=call)

    trunc_below = round_below

    def from_f16(self):
        return Case("a", (self.load_f16().memory.view("u2").astype(U32),))

    def to_f16(self):
        a = self.values(F32, trials=8 * TRIALS)
        return Case("a", (np.where(a == a, a, np.nan),))  # payloads may differ
