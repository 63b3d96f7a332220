"""C's scalar types and arithmetic, with every undefined case defined."""

import math
import operator
import struct
from collections.abc import Callable
from typing import Any

from ttlgen.spec.types import SCALARS, ElementType

Number = int | float

UCHAR, INT, UINT, LONG, ULONG = (SCALARS[name] for name in ("uchar", "int", "uint", "long", "ulong"))
HALF, FLOAT, DOUBLE = (SCALARS[name] for name in ("half", "float", "double"))

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
# The low bits of these results depend only on the low bits of the operands.
MODULAR: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
_ROUNDINGS: dict[str, Callable[[float], int]] = {
    "rint": round,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
}


def is_float(element: ElementType) -> bool:
    return element.kind == "float"


def is_packed(element: ElementType) -> bool:
    """Whether this is a 16-bit float: stored as bits, and computed as a float."""
    return is_float(element) and element.size == 2


def limits(element: ElementType) -> tuple[int, int]:
    bits = 8 * element.size
    return (0, (1 << bits) - 1) if element.kind == "unsigned" else (-(1 << bits - 1), (1 << bits - 1) - 1)


def promoted(element: ElementType) -> ElementType:
    if element.size >= INT.size:
        return element
    return FLOAT if is_float(element) else INT


def common(*elements: ElementType) -> ElementType:
    """The usual arithmetic conversions."""
    return max(map(promoted, elements), key=lambda e: (is_float(e), e.size, e.kind == "unsigned"))


def unsigned(element: ElementType) -> ElementType:
    return SCALARS["u" + element.name.removeprefix("u")]


def converted(value: Number, element: ElementType) -> Number:
    """A cast: integers wrap, and floats truncate and clamp."""
    if is_float(element):
        return _rounded(value, element)
    low, high = limits(element)
    if isinstance(value, float):
        return 0 if math.isnan(value) else int(min(max(value, low), high))
    return (value - low) % (high - low + 1) + low


def _rounded(value: Number, element: ElementType) -> float:
    if element is DOUBLE:
        return float(value)
    if isinstance(value, int) and (extra := value.bit_length() - 53) > 0:
        value = (value >> extra | bool(value % (1 << extra))) << extra  # round to odd, so as not to round twice
    try:
        single: float = struct.unpack("<f", struct.pack("<f", value))[0]
        if element is FLOAT or not math.isfinite(single):
            return single
        if element.name == "half":
            return float(struct.unpack("<e", struct.pack("<e", single))[0])
    except OverflowError:
        return math.copysign(math.inf, value)
    bits = int.from_bytes(struct.pack("<f", single), "little")
    return float(struct.unpack("<f", ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).to_bytes(4, "little"))[0])


def stored_bytes(value: Number, element: ElementType) -> bytes:
    """How a value of this type lies in little-endian memory."""
    if not is_float(element):
        return int(value).to_bytes(element.size, "little", signed=element.kind == "signed")
    return struct.pack({"half": "<e", "double": "<d"}.get(element.name, "<f"), value)[-element.size :]


def packed_bits(value: Number, element: ElementType) -> int:
    return int.from_bytes(stored_bytes(converted(value, element), element), "little")


def quotient(a: int, b: int) -> int:
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def requantised(value: int, multiplier: int, shift: int) -> int:
    left, right = min(max(shift, 0), 31), min(max(-shift, 0), 31)
    product = min((int(converted(value << left, INT)) * multiplier + (1 << 30)) >> 31, limits(INT)[1])
    return (product + (1 << right >> 1) - (product < 0 < right)) >> right


def folded(op: str, element: ElementType, values: list[Any]) -> Number | None:
    """The result of an operation on constants, or None if it is left to run time."""
    integer = not is_float(element)
    match op, values:
        case "cast", [a]:
            result = a
        case "neg", [a]:
            result = -a
        case "~", [a]:
            result = ~a
        case "abs", [a]:
            result = abs(a)
        case "popcount", [a]:
            result = a.bit_count()
        case "requantise", [a, b, shift]:
            result = requantised(a, b, shift)
        case "min" | "max", [a, b] if integer or a < b or b < a:
            result = min(a, b) if op == "min" else max(a, b)
        case "copysign", [a, b] if not math.isnan(b):
            result = math.copysign(a, b)
        case _, [a] if op in _ROUNDINGS:  # NVIDIA's compiler gets some of these wrong, once they are saturated
            result = math.copysign(_ROUNDINGS[op](a), a) if math.isfinite(a) else a
        case _, [a, b] if op in COMPARISONS or op in MODULAR:
            result = (COMPARISONS | MODULAR)[op](a, b)
        case "&&" | "||", [a, b]:
            result = a & b if op == "&&" else a | b
        case "/", [a, b] if integer or b:
            result = quotient(a, b) if integer else a / b
        case "%", [a, b]:
            result = a - b * quotient(a, b) if b else 0
        case "<<" | ">>", [a, b]:
            count = b % (8 * element.size)
            result = a << count if op == "<<" else a >> count
        case _:
            return None
    return converted(result, element)


def identity(operation: str, element: ElementType) -> Number:
    """What a max, min or sum of nothing gives."""
    minimum, maximum = (-math.inf, math.inf) if is_float(element) else limits(element)
    return {"sum": 0, "max": minimum, "min": maximum}[operation]
