"""The inline functions that scalar code calls, which templates/support/scalars.j2 defines."""

from collections.abc import Iterator
from typing import NamedTuple

from ttlgen.language.arithmetic import DOUBLE, FLOAT, INT, UINT, ULONG, is_float, is_packed, limits, promoted
from ttlgen.spec.types import SCALARS, ElementType


class Helper(NamedTuple):
    operation: str
    type: ElementType
    source: ElementType | None = None

    @property
    def name(self) -> str:
        return f"ttlgen_{self.operation}_{self.type.name}" + (f"_from_{self.source.name}" if self.source else "")

    @property
    def header(self) -> str:
        """The support header that defines it for C."""
        return "floats.h" if is_float(self.source or self.type) else "scalars.h"

    @property
    def limits(self) -> tuple[int, int]:
        return limits(self.type)


def every_helper() -> Iterator[Helper]:
    """Those that C can need. Each comes after those that it calls."""
    integers = [element for element in SCALARS.values() if not is_float(element)]
    for operation in ("min", "max", "sum", "abs"):
        yield from (Helper(operation, element) for element in integers)
    for operation in ("divide", "remainder"):
        yield from (Helper(operation, element) for element in integers if promoted(element) is element)
    yield from (Helper("popcount", UINT), Helper("popcount", ULONG), Helper("requantise", INT))
    for real in (FLOAT, DOUBLE):
        yield from (Helper(operation, real) for operation in ("bits", "min", "max", "fmin", "fmax", "sum"))
        yield from (Helper("truncate", element, real) for element in integers)
        yield from (Helper("saturate", element, real) for element in integers if element.size < INT.size)
    for operation in ("pack", "unpack"):
        yield from (Helper(operation, element) for element in SCALARS.values() if is_packed(element))
    yield from (Helper(operation, FLOAT) for operation in ("exp", "log", "tanh"))
