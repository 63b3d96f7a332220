"""What the templates of every move are told. Elements travel as unsigned units, so every bit survives."""

from collections.abc import Iterator

from ttlgen.lower.gpu.words import vector_loader
from ttlgen.operators import support
from ttlgen.operators.interface import Interface
from ttlgen.output import Output
from ttlgen.spec import each, schema
from ttlgen.spec.types import SCALARS, ElementType

RANK = 6  # of a copy, and of a view
WARP = 32
_LONGEST_ROW = 1 << 30  # in elements, so that a GPU can work in ints
_THREAD_BYTES = 256 << 10  # about ten microseconds, which repays waking a thread


def unit_of(element: ElementType) -> ElementType:
    return next(unit for unit in SCALARS.values() if unit.kind == "unsigned" and unit.size == element.size)


def per_word(element: ElementType) -> int:
    return max(4 // element.size, 1)


def cpu_choices(written: schema.Function, target: schema.Target) -> schema.Choices:
    return written.choices("c" if target == "c" else "cpu")


def group(choices: schema.Choices, default: int = 256) -> int:
    """The work-items in a GPU's group, as whole warps."""
    return (choices.group or default) // WARP * WARP


def is_plain(interface: Interface, target: schema.Target) -> bool:
    return interface.plain and target == "c"


def shared_headers(interface: Interface, target: schema.Target) -> Iterator[Output]:
    if target == "c" and not interface.plain:
        yield from support.outputs("move", interface.origin)


def context(interface: Interface, element: ElementType, target: schema.Target) -> dict[str, object]:
    return {
        "own": interface.name if target == "c" else "ttlgen",  # how static names start
        "unit": unit_of(element),
        "per_word": per_word(element),
        "vector_loader": vector_loader,
        "per_block": 16 // element.size,
        "global_": "__global " * (target == "opencl"),
        "uses_floats": False,
        "uses_double": element.name == "double",
        "longest_row": _LONGEST_ROW,
        "thread_bytes": _THREAD_BYTES,
        "exact_division": False,
    }


def description(written: schema.Operator, default: str) -> tuple[str, ...]:
    bindings = {str(key): values[0] for key, values in written.each.items()}
    return (*each.filled(written.description or "", bindings).strip().splitlines(), *default.splitlines())
