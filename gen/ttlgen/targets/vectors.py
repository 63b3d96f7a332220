"""The table of vector operations. docs/vectors.md says what each means."""

import functools
from dataclasses import dataclass

from ttlgen.targets.dialect import Dialect

_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long"}
_FLOATS = {32: "float", 64: "double"}


@dataclass(frozen=True)
class Lane:
    """The type of a vector's elements. It prints as the suffix of their names, such as u8."""

    kind: str  # u, i or f
    bits: int
    dialect: Dialect

    def __str__(self) -> str:
        return f"{self.kind}{self.bits}"

    @property
    def size(self) -> int:
        return self.bits // 8

    @functools.cached_property
    def scalar(self) -> str:
        return self.dialect.type(
            _FLOATS[self.bits] if self.kind == "f" else "u" * (self.kind == "u") + _INTEGERS[self.bits]
        )

    @functools.cached_property
    def signed(self) -> "Lane":
        return Lane("i", self.bits, self.dialect)

    @functools.cached_property
    def unsigned(self) -> "Lane":
        return Lane("u", self.bits, self.dialect)

    @functools.cached_property
    def wide(self) -> "Lane":
        return Lane("i", self.bits * 2, self.dialect)

    @functools.cached_property
    def narrow(self) -> "Lane":
        return Lane("u", self.bits // 2, self.dialect)


@dataclass(frozen=True)
class Operation:
    name: str
    macro: str  # what writes its body, in an instruction set's file
    lanes: tuple[Lane, ...]  # the macro's arguments
    signature: str


_UNSIGNED, _SIGNED, _REAL = "u8 u16 u32 u64", "i8 i16 i32 i64", "f32 f64"
_ALL, _SHORT, _WIDE = f"{_UNSIGNED} {_SIGNED} {_REAL}", "u8 i8 u16 i16", "i16 i32 i64"
_WIDENINGS = "u8,i16 i8,i16 u8,i32 i8,i32 u16,i32 i16,i32 u8,i64 i8,i64 u16,i64 i16,i64 u32,i64 i32,i64"
_NARROWINGS = "i16,u8 i32,u8 i32,u16 i64,u8 i64,u16 i64,u32"
_CONVERSIONS = "i32,f32 u32,f32 i64,f64 u64,f64 f32,i32 f32,u32 f64,i64 f64,u64"
_UNARY, _BINARY = "v_{0} v_{op}_{0}(v_{0} v)", "v_{0} v_{op}_{0}(v_{0} a, v_{0} b)"

# The macros, the lanes that they take, and the signature. An operation may call only those before it.
_TABLE = (
    ("load", _ALL, "v_{0} v_load_{0}(const void *p)"),
    ("store", _ALL, "void v_store_{0}(void *p, v_{0} v)"),
    ("splat", _ALL, "v_{0} v_splat_{0}({0.scalar} x)"),
    ("iota", _ALL, "v_{0} v_iota_{0}(void)"),
    ("select", _ALL, "v_{0} v_select_{0}(v_{0.signed} mask, v_{0} a, v_{0} b)"),
    ("min max", _ALL, _BINARY),
    ("abs", f"{_SIGNED} {_REAL}", _UNARY),
    # Memory
    ("load_as", _WIDENINGS, "v_{1} v_load_{0}_as_{1}(const void *p)"),
    ("store_as", _NARROWINGS, "void v_store_{0}_as_{1}(void *p, v_{0} v)"),
    ("store_clamped", "u8 i8", "void v_store_clamped_{0}(void *p, v_i32 v)"),
    ("load_strided", _ALL, "v_{0} v_load_strided_{0}(const void *p, {index} stride)"),
    ("store_strided", _ALL, "void v_store_strided_{0}(void *p, {index} stride, v_{0} v)"),
    ("gather", "u32 i32 f32 u64 i64 f64", "v_{0} v_gather_{0}(const void *p, v_{0.signed} index)"),
    ("gather_as", _SHORT, "v_i32 v_gather_{0}_as_i32(const void *p, v_i32 index)"),
    ("copy", "", "void v_copy(void *to, const void *from, {index} bytes)"),
    ("load_once", _ALL, "v_{0} v_load_once_{0}(const void *p)"),
    ("load_between", "", "v_u8 v_load_between(const void *p, v_u8 left, v_u8 right, int before, int after)"),
    ("load_part", "", "v_u8 v_load_part(const void *p, {index} bytes)"),
    ("store_part", "", "void v_store_part(void *p, v_u8 v, {index} bytes)"),
    ("stream", _ALL, "void v_stream_{0}(void *p, v_{0} v)"),
    ("end_stream", "", "void v_end_stream(void)"),
    ("prefetch prefetch_write", "", "void v_{op}(const void *p)"),
    # Moving lanes
    ("permute", _UNSIGNED, "v_{0} v_permute_{0}(v_{0} v, v_{0} index)"),
    ("permute2", _UNSIGNED, "v_{0} v_permute2_{0}(v_{0} a, v_{0} b, v_{0} index)"),
    ("unzip2 zip2", _ALL, "v_{0} v_{op}_{0}(v_{0} a, v_{0} b, int j)"),
    ("unzip3 zip3", _ALL, "v_{0} v_{op}_{0}(v_{0} a, v_{0} b, v_{0} c, int j)"),
    ("load3", _ALL, "v_{0} v_load3_{0}(const void *p, int j)"),
    ("load_channel", "u8 u16 u32", "v_{0} v_load_channel_{0}(const void *p, int count, int j, v_{0} a, v_{0} b)"),
    ("store3", _ALL, "void v_store3_{0}(void *p, v_{0} a, v_{0} b, v_{0} c)"),
    ("store_triples", "", "void v_store_triples(void *p, v_u32 a, v_u32 b, v_u32 c)"),
    ("load_table", "", "void v_load_table(v_table *table, const void *p, int count)"),
    ("lookup", "u8", "v_u8 v_lookup_u8(const v_table *table, v_u8 index, int count)"),
    # Segments of 16 bytes, and windows
    ("load_segments", "", "v_u8 v_load_segments(const void *p, const {index} *offsets)"),
    ("gather_words", "", "void v_gather_words(v_u32 *words, int count, const void *p, v_i32 offsets)"),
    ("store_segment", "", "void v_store_segment(void *p, v_u8 v, int k)"),
    ("zip_segments", _UNSIGNED, "v_{0} v_zip_segments_{0}(v_{0} a, v_{0} b, int j)"),
    ("transpose_segments", "u8 u16 u32 u64", "void v_transpose_segments_{0}(v_{0} *rows)"),
    ("transpose", "u32 u64", "void v_transpose_{0}(v_{0} *rows)"),
    ("window_bytes", "", "int v_window_bytes(int size)"),
    ("pick", "", "v_u8 v_pick(v_u8 v, v_u8 order, int size, unsigned kept)"),
    ("pick2", "", "v_u8 v_pick2(v_u8 low, v_u8 high, v_u8 order, int size, unsigned kept)"),
    # Integers
    ("even odd", f"{_SHORT} u32 i32", "v_{0.wide} v_{op}_{0}(v_{0} v)"),
    ("quarter", "u8", "v_i32 v_quarter_u8(v_u8 v, int j)"),
    ("narrow_exact narrow narrow_high", _WIDE, "v_{0.narrow} v_{op}_{0}(v_{0} even, v_{0} odd)"),
    ("saturate", _SHORT, "v_{0} v_saturate_{0}(v_{0.wide} even, v_{0.wide} odd)"),
    ("pack", "u8 u16", "v_{0} v_pack_{0}(const v_i32 *v)"),
    ("saturate4", "u8", "v_u8 v_saturate4_u8(v_i32 a, v_i32 b, v_i32 c, v_i32 d)"),
    ("add_sat sub_sat", _SHORT, _BINARY),
    ("absdiff average", "u8 u16", _BINARY),
    ("mulhi", "u16 i16", _BINARY),
    ("pair", "i16", "v_i16 v_pair_i16(int a, int b)"),
    ("dot_bytes", "", "v_i16 v_dot_u8(v_u8 v, int a, int b)"),
    ("dot", "i16", "v_i32 v_dot_i16(v_i16 v, v_i16 w)"),
    ("dot_add", "i16", "v_i32 v_dot_add_i16(v_i32 sum, v_i16 v, v_i16 w)"),
    ("dot_add_bytes", "u8 i8", "v_i32 v_dot_add_{0}(v_i32 sum, v_{0} v, v_{0} w)"),
    ("dot_add_mixed", "", "v_i32 v_dot_add_u8_i8(v_i32 sum, v_u8 v, v_i8 w)"),
    ("matrix_add", "u8 i8", "v_i32 v_matrix_add_{0}(v_i32 sum, v_{0} v, v_{0} w)"),
    ("weigh", "i16", "v_i32 v_weigh_i16(v_i32 sum, v_i16 v, int even, int odd)"),
    ("sum_bytes", "", "v_i64 v_sum_bytes(v_u8 v)"),
    ("popcount", _UNSIGNED, _UNARY),
    ("multiply_q31", "i32", _BINARY),
    # Floats
    ("fmin fmax copysign", _REAL, _BINARY),
    ("sqrt rint floor ceil trunc round", _REAL, _UNARY),
    ("fma mad", _REAL, "v_{0} v_{op}_{0}(v_{0} a, v_{0} b, v_{0} c)"),
    ("convert", _CONVERSIONS, "v_{1} v_{1}_from_{0}(v_{0} v)"),
    ("round_below trunc_below", "", "v_i32 v_{op}_f32(v_f32 v, float top)"),
    ("even_floats", "", "v_f64 v_even_f32(v_f32 v)"),
    ("odd_floats", "", "v_f64 v_odd_f32(v_f32 v)"),
    ("narrow_doubles", "", "v_f32 v_narrow_f64(v_f64 even, v_f64 odd)"),
    ("from_f16", "", "v_f32 v_from_f16(v_u32 v)"),
    ("to_f16 to_bf16", "", "v_u32 v_{op}(v_f32 v)"),
    ("load_f16", "", "v_f32 v_load_f16(const void *p)"),
    ("store_f16", "", "void v_store_f16(void *p, v_f32 v)"),
    ("exp log tanh", "", "v_f32 v_{op}_f32(v_f32 v)"),
    # Across lanes
    ("reduce_sum reduce_max", "u32 u64 f32 f64", "{0.scalar} v_{op}_{0}(v_{0} v)"),
    ("slide", "u32 u64 f32 f64", "v_{0} v_slide_{0}(v_{0} v, int count)"),
    ("last prefix_sum", "u32 u64 f32 f64", _UNARY),
    ("signs", "i32", "int v_signs_i32(v_i32 v)"),
    ("scales_down", "i32", "int v_scales_down_i32(v_i32 multiplier, v_i32 shift)"),
    ("scale_down requantise", "i32", "v_i32 v_{op}_i32(v_i32 v, v_i32 multiplier, v_i32 shift)"),
    ("reduce8_sum reduce8_min reduce8_max", _ALL, "void v_{op}_{0}(void *p, const v_{0} *v)"),
)


@functools.cache
def vector_lanes(dialect: Dialect) -> dict[str, Lane]:
    return {name: Lane(name[0], int(name[1:]), dialect) for name in _ALL.split()}


@functools.cache
def vector_operations(dialect: Dialect) -> list[Operation]:
    operations, by_name = [], vector_lanes(dialect)
    for macros, choices, pattern in _TABLE:
        for macro in macros.split():
            for choice in choices.split(" "):
                lanes = tuple(by_name[name] for name in choice.split(",") if name)
                signature = pattern.format(*lanes, op=macro, index=dialect.index)
                operations.append(Operation(signature.partition("(")[0].split()[-1], macro, lanes, signature))
    return operations
