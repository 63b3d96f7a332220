/* What each vector operation means, in scalar C that shares nothing with the templates. It runs the same cases as
 * they do, for any width. Build it with -fwrapv. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef float f32;
typedef double f64;

typedef union {
    u8 u8[64];
    i8 i8[64];
    u16 u16[32];
    i16 i16[32];
    u32 u32[16];
    i32 i32[16];
    f32 f32[16];
    u64 u64[8];
    i64 i64[8];
    f64 f64[8];
} vec, v_u8, v_u16, v_u32, v_u64, v_i8, v_i16, v_i32, v_i64, v_f32, v_f64;

static int V_BYTES, window_bytes;

#define V_FUNCTION static
#define LANES(T) (V_BYTES / (int)sizeof(T))
#define FOR_LANES(T) for (int i = 0; i < LANES(T); i++)
/* A function's body, which returns the vector whose lane i has this value. */
#define GIVES(T, ...) { vec result; FOR_LANES(T) result.T[i] = (T)(__VA_ARGS__); return result; }
/* Lane i of the even and odd lanes, interleaved. */
#define JOINED(T) (i % 2 ? odd : even).T[i / 2]

static i64 clamp(i64 x, i64 low, i64 high) { return x < low ? low : x > high ? high : x; }

/* Every type T, with the signed type I of its size */

#define ANY(T, I) \
    vec v_load_##T(const void *p) { vec v; memcpy(&v, p, (size_t)V_BYTES); return v; } \
    vec v_load_once_##T(const void *p) { return v_load_##T(p); } \
    void v_store_##T(void *p, vec v) { memcpy(p, &v, (size_t)V_BYTES); } \
    void v_stream_##T(void *p, vec v) { v_store_##T(p, v); } \
    vec v_load_strided_##T(const void *p, int stride) GIVES(T, ((const T *)p)[i * stride]) \
    void v_store_strided_##T(void *p, int stride, vec v) { FOR_LANES(T) ((T *)p)[i * stride] = v.T[i]; } \
    vec v_splat_##T(T x) GIVES(T, x) \
    vec v_iota_##T(void) GIVES(T, i) \
    vec v_select_##T(vec mask, vec a, vec b) GIVES(T, mask.I[i] ? a.T[i] : b.T[i]) \
    vec v_min_##T(vec a, vec b) GIVES(T, a.T[i] < b.T[i] ? a.T[i] : b.T[i]) \
    vec v_max_##T(vec a, vec b) GIVES(T, a.T[i] > b.T[i] ? a.T[i] : b.T[i]) \
    static vec unzip_##T(const vec *v, int n, int j) GIVES(T, v[(n * i + j) / LANES(T)].T[(n * i + j) % LANES(T)]) \
    static vec zip_##T(const vec *v, int n, int j) GIVES(T, v[(j * LANES(T) + i) % n].T[(j * LANES(T) + i) / n]) \
    vec v_unzip2_##T(vec a, vec b, int j) { return unzip_##T((vec[]){a, b}, 2, j); } \
    vec v_unzip3_##T(vec a, vec b, vec c, int j) { return unzip_##T((vec[]){a, b, c}, 3, j); } \
    vec v_zip2_##T(vec a, vec b, int j) { return zip_##T((vec[]){a, b}, 2, j); } \
    vec v_zip3_##T(vec a, vec b, vec c, int j) { return zip_##T((vec[]){a, b, c}, 3, j); } \
    vec v_load3_##T(const void *p, int j) GIVES(T, ((const T *)p)[3 * i + j]) \
    vec v_load_channel_##T(const void *p, int count, int j, vec a, vec b) \
        GIVES(T, ((void)a, (void)b, ((const T *)p)[count * i + j])) \
    void v_store3_##T(void *p, vec a, vec b, vec c) \
    { \
        T *to = p; \
        FOR_LANES(T) *to++ = a.T[i], *to++ = b.T[i], *to++ = c.T[i]; \
    } \
    vec v_slide_##T(vec v, int count) GIVES(T, i < count ? 0 : v.T[i - count]) \
    vec v_last_##T(vec v) GIVES(T, v.T[LANES(T) - 1]) \
    vec v_prefix_sum_##T(vec v) { FOR_LANES(T) if (i) v.T[i] += v.T[i - 1]; return v; } \
    T v_reduce_sum_##T(vec v) { T sum = 0; FOR_LANES(T) sum += v.T[i]; return sum; } \
    T v_reduce_min_##T(vec v) { T x = v.T[0]; FOR_LANES(T) if (v.T[i] < x || isnan((f64)x)) x = v.T[i]; return x; } \
    T v_reduce_max_##T(vec v) { T x = v.T[0]; FOR_LANES(T) if (v.T[i] > x || isnan((f64)x)) x = v.T[i]; return x; } \
    void v_reduce8_sum_##T(void *p, const vec *v) { for (int k = 0; k < 8; k++) ((T *)p)[k] = v_reduce_sum_##T(v[k]); } \
    void v_reduce8_min_##T(void *p, const vec *v) { for (int k = 0; k < 8; k++) ((T *)p)[k] = v_reduce_min_##T(v[k]); } \
    void v_reduce8_max_##T(void *p, const vec *v) { for (int k = 0; k < 8; k++) ((T *)p)[k] = v_reduce_max_##T(v[k]); }
ANY(u8, i8) ANY(u16, i16) ANY(u32, i32) ANY(u64, i64)
ANY(i8, i8) ANY(i16, i16) ANY(i32, i32) ANY(i64, i64) ANY(f32, i32) ANY(f64, i64)

/* Memory */

vec v_load_between(const void *p, vec left, vec right, int before, int after)
{
    return (void)left, (void)right, (void)before, (void)after, v_load_u8(p);
}

#define LOAD_AS(S, T) vec v_load_##S##_as_##T(const void *p) GIVES(T, ((const S *)p)[i])
LOAD_AS(u8, i16) LOAD_AS(u8, i32) LOAD_AS(u8, i64) LOAD_AS(u16, i32) LOAD_AS(u16, i64) LOAD_AS(u32, i64)
LOAD_AS(i8, i16) LOAD_AS(i8, i32) LOAD_AS(i8, i64) LOAD_AS(i16, i32) LOAD_AS(i16, i64) LOAD_AS(i32, i64)

#define STORE_AS(T, S) void v_store_##T##_as_##S(void *p, vec v) { FOR_LANES(T) ((S *)p)[i] = (S)v.T[i]; }
STORE_AS(i16, u8) STORE_AS(i32, u8) STORE_AS(i32, u16) STORE_AS(i64, u8) STORE_AS(i64, u16) STORE_AS(i64, u32)

#define GATHER(T, I) vec v_gather_##T(const void *p, vec index) GIVES(T, ((const T *)p)[index.I[i]])
GATHER(u32, i32) GATHER(i32, i32) GATHER(f32, i32) GATHER(u64, i64) GATHER(i64, i64) GATHER(f64, i64)

#define GATHER_AS(S) vec v_gather_##S##_as_i32(const void *p, vec index) GIVES(i32, ((const S *)p)[index.i32[i]])
GATHER_AS(u8) GATHER_AS(i8) GATHER_AS(u16) GATHER_AS(i16)

void v_gather_words(vec *words, int count, const u8 *p, vec offsets)
{
    for (int n = 0; n < count; n++) FOR_LANES(u32) memcpy(&words[n].u32[i], p + offsets.i32[i] + 4 * n, 4);
}

void v_store_triples(u8 *p, vec a, vec b, vec c)
{
    FOR_LANES(u32) p[3 * i] = (u8)a.u32[i], p[3 * i + 1] = (u8)b.u32[i], p[3 * i + 2] = (u8)c.u32[i];
}

int v_signs_i32(vec v)
{
    int signs = 0;
    FOR_LANES(i32) signs |= (v.i32[i] < 0) << i;
    return signs;
}

void v_copy(void *to, const void *from, int bytes) { memcpy(to, from, (size_t)bytes); }
vec v_load_part(const u8 *p, int bytes) GIVES(u8, i < bytes ? p[i] : 0)
void v_store_part(void *p, vec v, int bytes) { memcpy(p, &v, (size_t)bytes); }
vec v_load_segments(const u8 *p, const ptrdiff_t *offsets) GIVES(u8, p[offsets[i / 16] + i % 16])
void v_store_segment(void *p, vec v, int k) { memcpy(p, v.u8 + 16 * k, 16); }
void v_end_stream(void) {}
void v_prefetch(const void *p) { (void)p; }
void v_prefetch_write(const void *p) { (void)p; }

/* Moving lanes */

#define UNSIGNED(T) \
    vec v_permute_##T(vec v, vec index) GIVES(T, v.T[index.T[i] % LANES(T)]) \
    vec v_permute2_##T(vec a, vec b, vec index) GIVES(T, (index.T[i] / LANES(T) % 2 ? b : a).T[index.T[i] % LANES(T)]) \
    void v_transpose_segments_##T(vec *rows) \
    { \
        enum { SIDE = 16 / sizeof(T) }; \
        vec old[SIDE]; \
        memcpy(old, rows, sizeof old); \
        for (int r = 0; r < SIDE; r++) FOR_LANES(T) rows[r].T[i] = old[i % SIDE].T[i / SIDE * SIDE + r]; \
    } \
    vec v_zip_segments_##T(vec a, vec b, int j) \
    { \
        const int n = 16 / sizeof(T); \
        GIVES(T, (i % 2 ? b : a).T[i / n * n + (j * n + i % n) / 2]) \
    }
UNSIGNED(u8) UNSIGNED(u16) UNSIGNED(u32) UNSIGNED(u64)

#define TRANSPOSE(T) \
    void v_transpose_##T(vec *rows) \
    { \
        vec given[16]; \
        FOR_LANES(T) given[i] = rows[i]; \
        FOR_LANES(T) for (int k = 0; k < LANES(T); k++) rows[i].T[k] = given[k].T[i]; \
    }
TRANSPOSE(u32) TRANSPOSE(u64)

typedef struct { u8 bytes[256]; } v_table;
void v_load_table(v_table *table, const void *p, int count) { memcpy(table->bytes, p, (size_t)count); }
vec v_lookup_u8(const v_table *table, vec index, int count) GIVES(u8, table->bytes[index.u8[i] % count])

int v_window_bytes(int size) { return (void)size, window_bytes; }

vec v_pick2(vec low, vec high, vec order, int size, unsigned kept)
{
    vec result;
    FOR_LANES(u8) {
        const int at = i / v_window_bytes(size) * v_window_bytes(size) + order.u8[i];
        result.u8[i] = kept >> i % 4 * 8 & 1 ? (at < V_BYTES ? low : high).u8[at % V_BYTES] : 0;
    }
    return result;
}

vec v_pick(vec v, vec order, int size, unsigned kept) { return v_pick2(v, v, order, size, kept); }

/* Integers. W is the signed type of twice the size, and N the unsigned one of half. */

#define ABS(T) vec v_abs_##T(vec v) GIVES(T, v.T[i] < 0 ? -v.T[i] : v.T[i])
ABS(i8) ABS(i16) ABS(i32) ABS(i64)

#define WIDEN(T, W) \
    vec v_even_##T(vec v) GIVES(W, v.T[2 * i]) \
    vec v_odd_##T(vec v) GIVES(W, v.T[2 * i + 1])
WIDEN(u8, i16) WIDEN(i8, i16) WIDEN(u16, i32) WIDEN(i16, i32) WIDEN(u32, i64) WIDEN(i32, i64) WIDEN(f32, f64)

#define NARROW(T, N) \
    vec v_narrow_##T(vec even, vec odd) GIVES(N, JOINED(T)) \
    vec v_narrow_exact_##T(vec even, vec odd) GIVES(N, JOINED(T)) \
    vec v_narrow_high_##T(vec even, vec odd) GIVES(N, JOINED(T) >> 8 * sizeof(N))
NARROW(i16, u8) NARROW(i32, u16) NARROW(i64, u32)

#define SATURATING(T, W, low, high) \
    vec v_saturate_##T(vec even, vec odd) GIVES(T, clamp(JOINED(W), low, high)) \
    vec v_add_sat_##T(vec a, vec b) GIVES(T, clamp(a.T[i] + b.T[i], low, high)) \
    vec v_sub_sat_##T(vec a, vec b) GIVES(T, clamp(a.T[i] - b.T[i], low, high))
SATURATING(u8, i16, 0, 255) SATURATING(i8, i16, -128, 127)
SATURATING(u16, i32, 0, 65535) SATURATING(i16, i32, -32768, 32767)

#define SHORT_UNSIGNED(T) \
    vec v_pack_##T(const vec *v) GIVES(T, v[i / LANES(i32)].i32[i % LANES(i32)]) \
    vec v_absdiff_##T(vec a, vec b) GIVES(T, a.T[i] > b.T[i] ? a.T[i] - b.T[i] : b.T[i] - a.T[i]) \
    vec v_average_##T(vec a, vec b) GIVES(T, (a.T[i] + b.T[i] + 1) / 2)
SHORT_UNSIGNED(u8) SHORT_UNSIGNED(u16)

vec v_saturate4_u8(vec a, vec b, vec c, vec d) GIVES(u8, clamp((vec[]){a, b, c, d}[i % 4].i32[i / 4], 0, 255))
vec v_mulhi_u16(vec a, vec b) GIVES(u16, (i64)a.u16[i] * b.u16[i] >> 16)
vec v_mulhi_i16(vec a, vec b) GIVES(i16, a.i16[i] * b.i16[i] >> 16)
vec v_pair_i16(int a, int b) GIVES(i16, i % 2 ? b : a)
vec v_dot_u8(vec v, int a, int b) GIVES(i16, a * v.u8[2 * i] + b * v.u8[2 * i + 1])
vec v_weigh_i16(vec sum, vec v, int a, int b) GIVES(i32, sum.i32[i] + a * v.i16[2 * i] + b * v.i16[2 * i + 1])

#define DOT_ADD(name, S, T) \
    vec name(vec sum, vec v, vec w) \
    { \
        FOR_LANES(S) sum.i32[i * sizeof(S) / 4] += v.S[i] * w.T[i]; \
        return sum; \
    }
DOT_ADD(v_dot_add_i16, i16, i16) DOT_ADD(v_dot_add_u8, u8, u8) DOT_ADD(v_dot_add_i8, i8, i8)
DOT_ADD(v_dot_add_u8_i8, u8, i8)
vec v_dot_i16(vec v, vec w) { return v_dot_add_i16(v_splat_i32(0), v, w); }

vec v_quarter_u8(vec v, int j) GIVES(i32, v.u8[4 * i + j])
vec v_sum_bytes(vec v)
{
    vec sums = v_splat_i64(0);
    FOR_LANES(u8) sums.i64[i / 8] += v.u8[i];
    return sums;
}

static int set_bits(u64 x) { return x ? (int)(x & 1) + set_bits(x >> 1) : 0; }
#define POPCOUNT(T) vec v_popcount_##T(vec v) GIVES(T, set_bits(v.T[i]))
POPCOUNT(u8) POPCOUNT(u16) POPCOUNT(u32) POPCOUNT(u64)
vec v_multiply_q31_i32(vec a, vec b) GIVES(i32, clamp(((i64)a.i32[i] * b.i32[i] + (1 << 30)) >> 31, INT32_MIN, INT32_MAX))
#define MATRIX_ADD(S) \
    vec v_matrix_add_##S(vec sum, vec v, vec w) \
    { \
        FOR_LANES(u32) for (int k = 0; k < 8; k++) sum.u32[i] += (u32)(v.S[i / 2 * 8 + k] * w.S[i / 4 * 16 + i % 2 * 8 + k]); \
        return sum; \
    }
MATRIX_ADD(u8) MATRIX_ADD(i8)
static i64 requantised(i64 v, i64 multiplier, i64 shift)
{
    const i64 raised = (int32_t)((uint32_t)v << clamp(shift, 0, 31)), unit = (i64)1 << clamp(-shift, 0, 31);
    const i64 product = clamp((raised * multiplier + (1 << 30)) >> 31, INT32_MIN, INT32_MAX);
    return (product + (product < 0 ? -unit : unit) / 2) / unit;
}
vec v_requantise_i32(vec v, vec m, vec shift) GIVES(i32, requantised(v.i32[i], m.i32[i], shift.i32[i]))
vec v_scale_down_i32(vec v, vec m, vec shift) { return v_requantise_i32(v, m, shift); }
int v_scales_down_i32(vec m, vec shift)
{
    FOR_LANES(i32) {
        if (shift.i32[i] >= 0 || shift.i32[i] < -31) return 0;
        if (m.i32[i] < 0 || m.i32[i] + ((i64)1 << -shift.i32[i]) / 2 > INT32_MAX) return 0;
    }
    return 1;
}
void v_store_clamped_u8(void *p, vec v) { FOR_LANES(i32) ((u8 *)p)[i] = (u8)clamp(v.i32[i], 0, 255); }
void v_store_clamped_i8(void *p, vec v) { FOR_LANES(i32) ((i8 *)p)[i] = (i8)clamp(v.i32[i], -128, 127); }

/* Floats. A function of doubles, rounded once, is right for floats too. */

#define LIBM(T, name, function) vec v_##name##_##T(vec v) GIVES(T, function(v.T[i]))
#define FLOAT(T, fused) \
    LIBM(T, abs, fabs) LIBM(T, sqrt, sqrt) LIBM(T, rint, rint) LIBM(T, round, round) \
    LIBM(T, floor, floor) LIBM(T, ceil, ceil) LIBM(T, trunc, trunc) \
    vec v_fmin_##T(vec a, vec b) GIVES(T, a.T[i] < b.T[i] || isnan(b.T[i]) ? a.T[i] : b.T[i]) \
    vec v_fmax_##T(vec a, vec b) GIVES(T, a.T[i] > b.T[i] || isnan(b.T[i]) ? a.T[i] : b.T[i]) \
    vec v_copysign_##T(vec a, vec b) GIVES(T, copysign(a.T[i], b.T[i])) \
    vec v_fma_##T(vec a, vec b, vec c) GIVES(T, fused(a.T[i], b.T[i], c.T[i])) \
    vec v_mad_##T(vec a, vec b, vec c) GIVES(T, a.T[i] * b.T[i] + c.T[i])
FLOAT(f32, fmaf) FLOAT(f64, fma)
LIBM(f32, exp, exp) LIBM(f32, log, log) LIBM(f32, tanh, tanh)

#define CONVERT(T, F) \
    vec v_##F##_from_##T(vec v) GIVES(F, v.T[i]) \
    vec v_##T##_from_##F(vec v) GIVES(T, v.F[i])
CONVERT(i32, f32) CONVERT(u32, f32) CONVERT(i64, f64) CONVERT(u64, f64)

vec v_narrow_f64(vec even, vec odd) GIVES(f32, JOINED(f64))
vec v_round_below_f32(vec v, float top) GIVES(i32, v.f32[i] > -0x1p22 ? rint(fmin(v.f32[i], top)) : -0x1p22)
vec v_trunc_below_f32(vec v, float top) GIVES(i32, v.f32[i] > -0x1p22 ? trunc(fmin(v.f32[i], top)) : -0x1p22)

static f64 from_half(u32 bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const f64 sign = bits >> 15 ? -1 : 1;
    if (exponent == 31) return fraction ? NAN : sign * INFINITY;
    return sign * (exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24));
}

static u32 to_half(f64 x)
{
    const u32 sign = signbit(x) ? 0x8000 : 0;
    if (isnan(x)) return sign | 0x7E00;
    if (fabs(x) >= 65520) return sign | 0x7C00;
    const int exponent = fabs(x) < 0x1p-14 ? -14 : ilogb(x);
    return sign | (u32)((exponent + 14) * 1024 + rint(ldexp(fabs(x), 10 - exponent)));
}

vec v_from_f16(vec v) GIVES(f32, from_half(v.u32[i]))
vec v_to_f16(vec v) GIVES(u32, to_half(v.f32[i]))
vec v_load_f16(const void *p) GIVES(f32, from_half(((const u16 *)p)[i]))
void v_store_f16(void *p, vec v) { FOR_LANES(f32) ((u16 *)p)[i] = (u16)to_half(v.f32[i]); }
vec v_to_bf16(vec v) GIVES(u32, isnan(v.f32[i]) ? v.u32[i] >> 16 | 0x40 : rint(v.u32[i] / 65536.0))

#include "cases.h"

void run_all(trial *trials, int count, int width)
{
    V_BYTES = width;
    for (trial *t = trials; t < trials + count; t++) {
        window_bytes = t->argument;
        run(t, t->from, t->to);
    }
}
