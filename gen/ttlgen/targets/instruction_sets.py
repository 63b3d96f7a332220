"""The instruction sets that have vectors. Each has a file in templates/support/vectors/."""

from dataclasses import dataclass


@dataclass(frozen=True)
class InstructionSet:
    name: str
    bytes: int  # in a register
    registers: int
    condition: str = ""  # for the preprocessor: whether the compiler's flags allow it
    header: str = ""  # of its intrinsics
    inherits: tuple[str, ...] = ("generic",)  # the files that have the operations which its own lacks
    is_dispatched: bool = False  # whether a portable x86-64 build holds a copy for it
    streams: bool = False  # whether it can store around the cache
    byte_dots: str = ""  # for the preprocessor: whether it sums four products of bytes in one instruction
    pair_dots: bool = False  # whether it sums two products of 16 bits in one
    is_variant: bool = False  # whether generic.h holds its own operations too, which saves a header of the others


def _x86(name: str, size: int, registers: int, features: str, byte_dots: str = "") -> InstructionSet:
    condition = " && ".join(["V_HAS_X86_HEADERS", *(f"defined(__{feature}__)" for feature in features.split())])
    header = "immintrin.h" if size > 16 else "emmintrin.h"
    return InstructionSet(
        name, size, registers, condition, header, ("x86", "generic"), size > 16, True, byte_dots, True
    )


_DOTPROD = "defined(__ARM_FEATURE_DOTPROD)"
_HVX = "defined(__HVX__) && __HVX_LENGTH__ == 128 && __HVX_ARCH__ >= 65"
_DSP = "defined(__ARM_FEATURE_SIMD32) && defined(__ARMEL__) && __ARM_ARCH_PROFILE == 'M'"
_MVE = "defined(__ARM_FEATURE_MVE) && defined(__ARMEL__)"

# A build takes the first that its flags allow.
INSTRUCTION_SETS = (
    _x86("avx512", 64, 32, "AVX512BW AVX512DQ AVX512VL", "defined(V_DISPATCHES) || defined(__AVX512VNNI__)"),
    _x86("avx2", 32, 16, "AVX2 FMA F16C", "defined(__AVXVNNI__)"),
    _x86("sse2", 16, 16, "SSE2"),
    InstructionSet("neon", 16, 32, "defined(__AARCH64EL__) && defined(__ARM_NEON)", "arm_neon.h", byte_dots=_DOTPROD),
    InstructionSet("hvx", 64, 32, _HVX, "hvx_hexagon_protos.h", byte_dots="1"),
    InstructionSet("rvv", 32, 16, "defined(__riscv_v) && defined(__clang__)"),
    InstructionSet("helium", 16, 8, _MVE, "arm_mve.h", is_variant=True),
    InstructionSet("dsp", 16, 3, _DSP, "arm_acle.h", pair_dots=True, is_variant=True),
    InstructionSet("generic", 16, 16, inherits=()),
)
