"""The types, constants and functions that `compute` text can name."""

import math
import re
import sys
from collections.abc import Mapping
from typing import NamedTuple

from ttlgen.language import across_rows
from ttlgen.language.arithmetic import DOUBLE, FLOAT, INT, LONG, UINT, ULONG, Number, limits
from ttlgen.spec.types import SCALARS, ElementType, is_scalar

TYPEDEFS = {
    **{name: SCALARS[name] for name in ("uchar", "ushort", "uint", "ulong", "half", "bfloat16")},
    **{element.c: element for element in SCALARS.values() if element.kind != "float"},
}

CONSTANTS: dict[str, tuple[Number, ElementType]] = {
    "true": (1, INT),
    "false": (0, INT),
    "INFINITY": (math.inf, FLOAT),
    "NAN": (math.nan, FLOAT),
    "M_PI": (math.pi, DOUBLE),
    "M_PI_F": (math.pi, FLOAT),
    "M_E": (math.e, DOUBLE),
    "M_E_F": (math.e, FLOAT),
    "FLT_MAX": (math.ldexp(2 - 2**-23, 127), FLOAT),
    "FLT_MIN": (2.0**-126, FLOAT),
    "FLT_EPSILON": (2.0**-23, FLOAT),
    "DBL_MAX": (sys.float_info.max, DOUBLE),
    "INT_MIN": (limits(INT)[0], INT),
    "INT_MAX": (limits(INT)[1], INT),
    "UINT_MAX": (limits(UINT)[1], UINT),
}


class Function(NamedTuple):
    arity: int
    ulps: int  # the maximum error on any target, which is OpenCL's bound; 0 if it is exact


MATHS = {
    **dict.fromkeys(("floor", "ceil", "trunc", "rint", "round"), Function(1, 0)),
    **dict.fromkeys(("copysign", "fmod"), Function(2, 0)),
    "fma": Function(3, 0),
    **dict.fromkeys(("sqrt", "rsqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"), Function(1, 3)),
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"), Function(1, 5)),
    **dict.fromkeys(("atan2", "hypot"), Function(2, 6)),
    "erf": Function(1, 16),
    "pow": Function(2, 16),
}
# What generated code calls, and so what no variable may be called.
LIBRARY_CALLS = frozenset(name + suffix for name in (*MATHS, "fabs", "abs") for suffix in ("", "f"))
FLOAT_FORMS = {"fabs": "abs", "fmin": "min", "fmax": "max"}
INTEGER_FUNCTIONS = {"popcount": 1, "requantise": 3}
REDUCTIONS = ("row_max", "row_min", "row_sum", "row_prefix_sum", "row_argmax", "row_argmin")
ARITIES = {
    **dict.fromkeys(("abs", "fabs", "saturate", "isnan", "isinf", "isfinite", *REDUCTIONS), 1),
    **dict.fromkeys(("min", "max", "fmin", "fmax"), 2),
    **dict.fromkeys(across_rows.FUNCTIONS, 1),
    "clamp": 3,
    **INTEGER_FUNCTIONS,
    **{name: function.arity for name, function in MATHS.items()},
}


def type_names(bindings: Mapping[str, str]) -> list[str]:
    """Those that the parser must know, beside C's keywords. `bindings` has the values of `each`."""
    return ["bool", *TYPEDEFS, *(name for name, value in bindings.items() if is_scalar(value) and name.isidentifier())]


def keyword_type(words: list[str]) -> ElementType | None:
    """The type that C's own keywords spell, such as `unsigned short int`."""
    ordered = sorted(words, key=lambda word: (not word.endswith("signed"), word == "int"))
    match = re.fullmatch(r"(signed|unsigned)?(char|short|long|longlong|float|double)?(int)?", "".join(ordered))
    if not match:
        return None
    return SCALARS.get(("u" if match[1] == "unsigned" else "") + (match[2] or "int").replace("longlong", "long"))


def number(text: str) -> tuple[Number, ElementType] | None:
    """The value and type of a literal, by C's rules."""
    text = text.lower()
    if match := re.fullmatch(r"(0x[0-9a-f]{1,32}|0b[01]{1,64}|0[0-7]{0,32}|[1-9][0-9]{0,32})([ul]*)", text):
        digits, suffix = match.groups()
        value = int(digits, 8) if digits[0] == "0" and digits.isdigit() else int(digits, 0)
        for element in (LONG, ULONG) if "l" in suffix else (INT, UINT, LONG, ULONG):
            allowed = ("u" in suffix or digits[0] == "0") if element.kind == "unsigned" else "u" not in suffix
            if allowed and value <= limits(element)[1]:
                return value, element
        return None
    try:
        digits = text.removesuffix("f")
        real = float.fromhex(digits) if text.startswith("0x") else float(digits)
    except (ValueError, OverflowError):
        return None
    return real, DOUBLE if digits == text else FLOAT
