"""The language's arithmetic, at run time and on constants."""

import math
import re

import builds
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import special

from toolchain import require

INPUTS = {
    "int": {"zero": 0, "one": 1, "seven": 7, "most": 2**31 - 1, "least": -(2**31)},
    "float": {"tenth": 0.1, "real": 1.0, "big": 1e30, "nothing": 0.0},
}
INTEGERS = {
    "most + one": -(2**31),
    "least - one": 2**31 - 1,
    "most * seven": 2**31 - 7,
    "-least": -(2**31),
    "abs(least)": -(2**31),
    "abs(one) - 2 > 0": 0,
    "most + one > most": 0,
    "(long)most * most * 4": -17179869180,
    "(ushort)-one * (ushort)-one": -131071,
    "seven / zero": 0,
    "seven % zero": 0,
    "least / -one": -(2**31),
    "least % -one": 0,
    "-seven / 2": -3,
    "-seven % 2": -1,
    "-seven / 2u": 2**31 - 4,
    "one << (26 + seven)": 2,
    "one << -one": -(2**31),
    "1L << (57 + seven)": 1,
    "-seven << one": -14,
    "-seven >> one": -4,
    "(uint)least >> 63": 1,
    "(uchar)one << 8": 256,
    "-one < 1u": 0,
    "-1L * one < 1u": 1,
    "(char)(200 * one)": -56,
    "(bool)(256 * one)": 1,
    "(bool)tenth": 1,
    "(bool)saturate(-seven)": 0,
    "min(seven, one) || seven / zero": 1,
    "!seven + !zero + (seven && 2) + (zero || tenth)": 3,
    "~seven": -8,
    "~(seven == 7)": -2,
    "((seven | 8) != 0) + 2 * ((seven & 6) == 1) + 4 * ((-seven | 1) == -7L) + 8 * ((seven & 6) == 6)": 13,
    "010 + 0x10 + 0b10 * one": 26,
    "0xFFFFFFFF + one": 0,
    "4294967295 + one": 2**32,
    "table[x - 99] + table[one] + table[x + most]": 321,
    "grid[x + seven][-one - x]": 3,
    "(int)(-2.9f * real)": -2,
    "(int)big": 2**31 - 1,
    "(int)-big": -(2**31),
    "(uint)big": 2**32 - 1,
    "(long)big": 2**63 - 1,
    "(ulong)-real": 0,
    "(uchar)(300 * real)": 255,
    "(int)(nothing / nothing)": 0,
    "(uchar)saturate(2.5f * real)": 2,
    "(uchar)saturate(3.5f * real)": 4,
    "(uchar)saturate(round(2.5f * real))": 3,
    "(char)saturate(-128.6 * real)": -128,
    "(short)saturate(nothing / nothing)": 0,
    "(int)saturate(real / nothing)": 2**31 - 1,
    "(uchar)saturate(-seven)": 0,
    "(int)saturate((uint)least)": 2**31 - 1,
    "(ulong)saturate(least)": 0,
    "clamp(seven, 9, 3)": 3,
    "min(-one, 1u)": 1,
    "isnan(nothing * INFINITY) + 2 * isinf(big * big) + 4 * isfinite(big)": 7,
}
REALS = {
    "tenth * 10 - real": 0,
    "fma(tenth, 10.0f, -real)": 2.0**-26,
    "tenth * 10.0 - real": 2.0**-26,
    "round(0.49999997f * real)": 0,
    "round(-2.5f * real)": -3,
    "round(8388609 * real)": 8388609,
    "rint(-2.5f * real)": -2,
    "floor(-tenth) + 10 * ceil(tenth) + trunc(-real - tenth)": 8,
    "fmod(-7.5f * real, 2.0f)": -1.5,
    "copysign(real, -nothing)": -1,
    "min(NAN * real, tenth * 20)": 2,
    "max(real, nothing / nothing)": 1,
    "real / -nothing": -math.inf,
    "nothing * INFINITY": math.nan,
    "seven / 2": 3,
    "sqrt(seven + 9)": 4,
    "(float)(16777216 + one)": 16777216,
    "(half)(2049 * real)": 2048,
    "(half)(65520 * real)": math.inf,
    "(half)2048 + (half)real": 2049,
    "(bfloat16)(259 * real)": 260,
    "0x1.8p1f * real": 3,
}
FUNCTIONS = {
    **{
        name: (getattr(np, name), 3)
        for name in ("sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p")
    },
    **{name: (getattr(np, name), 5) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: (getattr(np, f"arc{name[1:]}"), 5) for name in ("asin", "acos", "atan")},
    "rsqrt": (lambda v: 1 / np.sqrt(v), 6),
    "erf": (special.erf, 16),
    "atan2": (lambda v: np.arctan2(v, 1.5), 6),
    "hypot": (lambda v: np.hypot(v, 1.5), 6),
    "pow": (lambda v: v**1.5, 16),
}


def ulps(got, exact):
    with np.errstate(all="ignore"):
        nearest = exact.astype(np.float32)
        is_same = (got == nearest) | (np.isnan(got) & np.isnan(exact))
        return np.where(is_same, 0, np.abs(got - exact) / np.spacing(np.abs(nearest))).max()


@pytest.mark.parametrize(
    ("how", "is_folded"), [("gcc-ubsan", False), ("clang", False), ("opencl", False), ("gcc", True)]
)
@pytest.mark.slow
def test_defined_results(write_spec, how, is_folded):
    require(builds.COMPILERS.get(how, ["gcc"])[0])
    lines = ["const int table[] = {1, 20, 300}, grid[2][2] = {{1, 2}, {3, 4}};"]
    for kind, values in INPUTS.items():
        lines += [f"{kind} {n} = {v if is_folded else f'{kind}s[{c}]'};" for c, (n, v) in enumerate(values.items())]
    lines += [f"integers[{c}] = {text};" for c, text in enumerate(INTEGERS)]
    lines += [f"reals[{c}] = {text};" for c, text in enumerate(REALS)]
    spec = write_spec(
        "\n".join(lines),
        inputs={f"{kind}s": {"type": kind, "channels": len(values), "planar": True} for kind, values in INPUTS.items()},
        outputs={
            "integers": {"type": "long", "channels": len(INTEGERS), "planar": True},
            "reals": {"type": "double", "channels": len(REALS), "planar": True},
        },
    )
    given = {f"{kind}s": np.repeat([*values.values()], 67).astype(f"{kind}32") for kind, values in INPUTS.items()}
    results = builds.build(spec, "subject", how)(**{name: array.reshape(-1, 67) for name, array in given.items()})
    for result, expected in zip(results, (INTEGERS, REALS), strict=True):
        for row, (text, value) in zip(result, expected.items(), strict=True):
            assert_array_equal(row, value, text)


def test_statements(kernel):
    text = """
        int sum = 0, fibonacci[6] = {0, 1};
        for (int i = 2; i < 6; ++i) fibonacci[i] = fibonacci[i - 1] + fibonacci[i - 2];
        for (int i = 0, j = 5; i < j; i++, j--) sum += fibonacci[j];  /* 5 + 3 + 2 */
        unsigned char wraps = 250;
        wraps += src;
        { int sum = 99; sum--; }
        int width = 1000;
        if (src > 9) dst = width; else if (src) { dst = sum; dst <<= 4; } else dst = -1;
        dst += wraps;
    """
    assert kernel(text, outputs={"dst": "int"})(src=[0, 1, 6, 10]).tolist() == [249, 411, 160, 1004]


def test_a_constant_condition_skips_an_index_outside_its_array(kernel):
    text = """
        int sums[4];
        dst = 0;
        for (int i = 0; i < 4; i++) {
            sums[i] = (i ? sums[i - 1] : 0) + (i >= 3 ? 1000 : w[i] * src[i]);
            if (i < 3) dst += w[i];
            dst += (src[0] && i < 3 && w[i] > 1) + (i == 3 || w[i] > 2);
        }
        dst += 100 * sums[3] + (0 ? (float)w[9] : 1) / 2 * 2;
    """
    keys = {"inputs": {"src": {"type": "int", "channels": 3}}, "params": {"w": {"type": "int", "size": 3}}}
    got = kernel(text, outputs={"dst": "int"}, **keys)(src=[[4, 5, 6]], w=[1, 2, 3])
    assert got.tolist() == [6 + 2 + 2 + 103200 + 1]


@pytest.mark.parametrize(("how", "strip"), [("gcc-ubsan", None), ("gcc", 1 << 20), ("gpu", None)])
@pytest.mark.slow
def test_integer_sums_of_rows_are_exact(write_spec, how, strip):
    sums = {
        "row_sum(src)": lambda v: v.sum(1),
        "row_sum(-src)": lambda v: -v.sum(1),
        "row_sum(src * 32767)": lambda v: v.sum(1) * 32767,
        "row_sum(src * 65537u) - 4294967296": lambda v: v.sum(1) * 65537 - 2**32,
        "row_sum((ulong)src) / width": lambda v: v.sum(1) // v.shape[1],
        "(int)row_sum(src + 1)": lambda v: (v + 1).sum(1).astype(np.int32),
    }
    spec = write_spec(
        "".join(f"dst[{c}] = {text};" for c, text in enumerate(sums)),
        inputs={"src": "ushort"},
        outputs={"dst": {"type": "long", "channels": len(sums), "axes": ["y"]}},
        schedule={"c": {"strip": strip}} if strip else {},
    )
    kernel = builds.build(spec, "subject", how)
    for shape in (40, 5), (2, 1000), (2, 40_000), (2, 1_100_003):
        src = np.random.default_rng(0).integers(0, 65536, shape, np.uint16)
        src[0] = 65535
        assert_array_equal(kernel(src=src).T, [exact(src.astype(np.int64)) for exact in sums.values()])


def test_maths_functions_keep_their_tolerances(kernel, target):
    calls = (re.sub(r"^((atan2|hypot|pow).*)\)", r"\1, 1.5f)", f"{name}(src)") for name in FUNCTIONS)
    text = "".join(f"dst[{c}] = {call};" for c, call in enumerate(calls))
    outputs = {"dst": {"type": "float", "channels": len(FUNCTIONS), "planar": True}}
    values = np.float32([*np.linspace(-9, 9, 4001), 0, np.inf, -np.inf, np.nan])
    results = kernel(text, target, inputs={"src": "float"}, outputs=outputs)(src=values)
    for result, (name, (function, most)) in zip(results, FUNCTIONS.items(), strict=True):
        with np.errstate(all="ignore"):
            assert ulps(result, function(values.astype(float))) <= most, name


@pytest.fixture(params=["c", "c without fma", "opencl"])
def float_kernel(request, kernel, monkeypatch):
    if "fma" in request.param:
        monkeypatch.setenv("CFLAGS", "-U__FMA__ -U__ARM_FEATURE_FMA")
    return lambda text, **keys: kernel(text, request.param.split()[0], inputs={"src": "float"}, **keys)


def test_our_exp_and_log_over_the_whole_range(float_kernel):
    spread = np.arange(0, 2**32, 2039).astype(np.uint32).view(np.float32)
    ends = np.float32([1, 88.72284, -87.33655, -103.97208, 2.0**-126]).view(np.int32)[:, None] + np.arange(-999, 999)
    values = np.concatenate(
        [spread, ends.astype(np.int32).view(np.float32).ravel(), np.float32([np.inf, -np.inf, -0.0])]
    )
    e, ln = float_kernel("e = exp(src); ln = log(src);", outputs={"e": "float", "ln": "float"})(src=values)
    with np.errstate(all="ignore"):
        assert ulps(e, np.exp(values.astype(float))) <= 3
        assert ulps(ln, np.log(values.astype(float))) <= 3


def test_every_16_bit_float_and_every_rounding_boundary(kernel, target):
    function = kernel(
        "from_half = h; from_bfloat = b; to_half = near_half; to_bfloat = near_bfloat;",
        target,
        inputs={"h": "half", "b": "bfloat16", "near_half": "float", "near_bfloat": "float"},
        outputs={"from_half": "float", "from_bfloat": "float", "to_half": "half", "to_bfloat": "bfloat16"},
    )
    bits = np.arange(2**16, dtype=np.uint32).repeat(6).reshape(-1, 6)
    halves, bfloats = bits.astype(np.uint16).view(np.float16), (bits << 16).view(np.float32)
    with np.errstate(all="ignore"):
        middles = (
            halves.astype(np.float32) + np.nextafter(halves, 2 * halves + np.copysign(1, halves), dtype="f2")
        ) / 2
        near_half = np.where([0, 0, 0, 1, 1, 1], middles, halves).astype(np.float32).view(np.uint32)
        near_half = (near_half + np.int32([-1, 0, 1] * 2).view(np.uint32)).view(np.float32)
        near_half[0] = 65519.996, 65520, -65520, 1e30, 1e-30, 2.0**-25
        near_bfloat = (bits << 16 | np.uint32([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])).view(np.float32)
        got = function(h=halves, b=bits.astype(np.uint16), near_half=near_half, near_bfloat=near_bfloat)
        assert_array_equal(got[0], halves.astype(np.float32))
        assert_array_equal(got[1].view(np.uint32), bfloats.view(np.uint32))
        assert_array_equal(got[2], near_half.astype(np.float16))
    goes_up = np.where([0, 0, 0, 1, 0, 0], bits & 1, np.uint32([0, 0, 0, 0, 1, 1]))
    expected = np.where(np.isnan(near_bfloat), np.nan, (bits + goes_up << 16).view(np.float32))
    assert_array_equal((got[3].astype(np.uint32) << 16).view(np.float32), expected)


@pytest.mark.parametrize(("kind", "lowest"), [("uchar", 0), ("char", -128), ("ushort", 0), ("int", -(2**31))])
@pytest.mark.slow
def test_saturating_constants_that_only_the_compiler_folds(kernel, target, kind, lowest):
    texts = "-sqrt(2.0f)", "-sqrt(90000.0f)", "sqrt(6.26f)", "-exp2(1.0f)", "fmod(-7.75f, 4.0f)", "-pow(2.0f, 40.0f)"
    compute = "".join(f"dst[{channel}] = saturate({text});" for channel, text in enumerate(texts))
    got = kernel(compute, target, outputs={"dst": {"type": kind, "channels": len(texts)}})(src=[0] * 70)
    assert got.tolist() == [[max(value, lowest) for value in (-1, -300, 3, -2, -4, -(2**40))]] * 70
