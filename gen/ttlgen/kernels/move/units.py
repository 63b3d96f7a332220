"""What the templates of every move are told. Elements travel as unsigned units, so every bit survives."""

from ttlgen.spec import each, schema
from ttlgen.spec.types import SCALARS, ElementType

RANK = 6  # of a copy, and of a view
CACHE_LINE = 64
_LONGEST_ROW = 1 << 30  # in elements, so that a GPU can work in ints
_THREAD_BYTES = 256 << 10  # about ten microseconds, which repays waking a thread


def unit_of(element: ElementType) -> ElementType:
    return next(unit for unit in SCALARS.values() if unit.kind == "unsigned" and unit.size == element.size)


def context(element: ElementType) -> dict[str, object]:
    return {
        "unit": unit_of(element),
        "per_word": max(4 // element.size, 1),
        "uses_double": element.name == "double",
        "longest_row": _LONGEST_ROW,
        "thread_bytes": _THREAD_BYTES,
        "exact_division": False,
    }


def description(written: schema.Operator, default: str) -> tuple[str, ...]:
    bindings = {str(key): values[0] for key, values in written.each.items()}
    return (*each.filled(written.description or "", bindings).strip().splitlines(), *default.splitlines())
