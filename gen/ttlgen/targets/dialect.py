"""How C and OpenCL C spell types and numbers."""

import math
from dataclasses import dataclass, replace

from ttlgen.language import arithmetic
from ttlgen.language.arithmetic import DOUBLE, FLOAT, Number
from ttlgen.spec.types import SCALARS, ElementType


@dataclass(frozen=True)
class Dialect:
    name: str
    index: str  # the type of sizes, strides and positions
    long_forms: tuple[str, str]  # of a long and a ulong literal
    is_plain: bool = False  # ISO C11

    @property
    def is_opencl(self) -> bool:
        return self.name == "opencl"

    def type(self, element: ElementType | str) -> str:
        element = SCALARS[element] if isinstance(element, str) else element
        return element.opencl if self.is_opencl else element.c

    def literal(self, value: Number, element: ElementType) -> str:
        """A constant of the type that `element` promotes to; for a 16-bit float, its bits."""
        if arithmetic.is_packed(element):
            return f"0x{arithmetic.packed_bits(value, element):04X}"
        if arithmetic.is_float(element):
            return _real(value, element)
        element = arithmetic.promoted(element)
        if value == arithmetic.limits(element)[0] and value < 0:  # its magnitude is too large for the type
            return f"({self.literal(value + 1, element)} - 1)"
        form = ("{}", "{}u") if element.size == 4 else self.long_forms
        return "-" * (value < 0) + form[element.kind == "unsigned"].format(abs(value))


def _real(value: float, element: ElementType) -> str:
    if not math.isfinite(value):
        name = "NAN" if math.isnan(value) else "INFINITY"
        return "-" * (value < 0) + "(double)" * (element is DOUBLE) + name
    if element is DOUBLE:
        return repr(float(value))
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return f"{next(short for short in candidates if arithmetic.converted(short, FLOAT) == value)!r}f"


C = Dialect("c", "ptrdiff_t", ("INT64_C({})", "UINT64_C({})"))
PLAIN_C = replace(C, is_plain=True)
OPENCL = Dialect("opencl", "long", ("{}L", "{}UL"))
