"""What each kind of CPU offers a product. The compiler's own macros choose among them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ttlgen.language.arithmetic import is_float
from ttlgen.operators.gemm.product import Product
from ttlgen.targets.dialect import Dialect

_NARROWEST_VECTOR = 16  # bytes


class Profile(NamedTuple):
    condition: str  # for the preprocessor; the last profile has none
    header: str
    vector_bytes: int
    registers: int
    multiply_add: str = "((sums) + (a) * (b))"
    group: int = 1  # the elements that one lane multiplies and sums at once
    mixes_signs: bool = False  # the instruction multiplies unsigned bytes by signed ones


def profiles(product: Product, dialect: Dialect) -> list[Profile]:
    """The best first, without those whose vectors are longer than a fixed row needs."""
    row_bytes = product.fixed.get("n", math.inf) * product.accumulator.size
    found: dict[str, Profile] = {}
    for profile in (_opencl if dialect.is_opencl else _floats if is_float(product.element) else _bytes)(product):
        if profile.vector_bytes < 2 * row_bytes or profile.vector_bytes == _NARROWEST_VECTOR:
            found.setdefault(profile.condition, profile)
    return list(found.values())


def _floats(product: Product) -> Iterator[Profile]:
    bits = 8 * product.accumulator.size
    fused = f"_fmadd_p{'s' if bits == 32 else 'd'}(a, b, sums)"
    yield Profile("defined(__AVX512F__)", "immintrin.h", 64, 32, "_mm512" + fused)
    yield Profile("defined(__FMA__) || TTLGEN_DISPATCH", "immintrin.h", 32, 16, "_mm256" + fused)
    yield Profile("defined(__FMA__) || TTLGEN_DISPATCH", "immintrin.h", 16, 16, "_mm" + fused)
    yield from _scalable(f"svmla_f{bits}_x(svptrue_b{bits}(), sums, a, b)", group=1)
    yield Profile("defined(__aarch64__)", "arm_neon.h", 16, 32, f"vfmaq_f{bits}(sums, a, b)")
    yield Profile("", "", 16, 16)


def _bytes(product: Product) -> Iterator[Profile]:
    is_signed = product.element.kind == "signed"
    unsigned, signed = "ab" if is_signed else "ba"
    for macro, size, registers, name in ("AVX512VNNI", 64, 32, "512_dpbusd"), ("AVXVNNI", 32, 16, "256_dpbusd_avx"):
        kind = f"(__m{8 * size}i)"
        call = f"_mm{name}_epi32({kind}(sums), {kind}({unsigned}), {kind}({signed}))"
        yield Profile(f"defined(__{macro}__)", "immintrin.h", size, registers, f"(ttlgen_vector){call}", 4, True)
    # Bytes widen to 16 bits, since x86's own product of byte pairs saturates.
    for macro, size, registers, name in ("AVX512BW", 64, 32, "512"), ("AVX2", 32, 16, "256"), ("SSE2", 16, 16, ""):
        kind = f"(__m{8 * size}i)"
        call = f"((sums) + (ttlgen_vector)_mm{name}_madd_epi16({kind}(a), {kind}(b)))"
        condition = f"defined(__{macro}__)" + " || TTLGEN_DISPATCH" * (macro == "AVX2")
        yield Profile(condition, "immintrin.h" if name else "emmintrin.h", size, registers, call, 2)
    operands = f"{'s' if is_signed else 'u'}32((ttlgen_sums)(sums), (ttlgen_bytes)(a), (ttlgen_bytes)(b))"
    yield from _scalable(f"(ttlgen_vector)(ttlgen_sums)svdot_{operands}", group=4)
    yield Profile("defined(__ARM_FEATURE_DOTPROD)", "arm_neon.h", 16, 32, f"(ttlgen_vector)vdotq_{operands}", 4)
    yield Profile("", "", 16, 16)


def _scalable(multiply_add: str, group: int) -> Iterator[Profile]:
    """SVE, where -msve-vector-bits gives a length that is more than NEON's."""
    for size in 64, 32:
        condition = f"defined(__ARM_FEATURE_SVE_BITS) && __ARM_FEATURE_SVE_BITS == {8 * size}"
        yield Profile(condition, "arm_sve.h", size, 32, multiply_add, group)


def _opencl(product: Product) -> Iterator[Profile]:
    if is_float(product.element):
        yield Profile("defined(__AVX512F__)", "", 64, 32)
        yield Profile("defined(__AVX__)", "", 32, 16)
    else:
        pairs = "((sums) + as_uint8(__builtin_ia32_pmaddwd256(as_short16(a), as_short16(b))))"
        condition = "defined(__AVX2__) && TTLGEN_HAS_BUILTIN(__builtin_ia32_pmaddwd256)"
        yield Profile(condition, "", 32, 16, pairs, group=2)
    yield Profile("defined(__aarch64__)", "", 16, 32)
    yield Profile("", "", 16, 16)
