"""How the TTL headers spell each element type."""

import graphlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ttlgen.spec.types import ElementType

_NARROW = ("half", "bfloat16")


@dataclass(frozen=True)
class Element:
    name: str  # as it appears in TTL_int_<name>_tensor_t
    c: str  # the same on every target
    condition: str = ""  # for #if, where some devices lack the type
    fields: tuple[str, ...] = ()
    header: str | None = None

    @property
    def narrow(self) -> bool:
        """Whether programs read and write it as a float."""
        return self.name in _NARROW

    @property
    def stands_in(self) -> bool:
        """Whether it may stand for a type of <stdint.h> that C tells apart from it."""
        return self.name in ("char", "int", "uint")


@dataclass(frozen=True)
class Vector:
    """A vector type as a struct, for C, and for OpenCL too unless it is native there."""

    name: str
    lane: str
    room: int
    native: bool


def element(of: ElementType) -> Element:
    needs_double = any(part.name == "double" for part in _parts(of))
    fields = tuple(_field(name, kind) for name, kind in of.fields)
    return Element(of.name, _spelling(of), "__TTL_HAS_DOUBLE" if needs_double else "", fields, of.header)


def vectors(types: Iterable[ElementType]) -> list[Vector]:
    """The vectors among these types and their fields."""
    found = (
        Vector(_spelling(part), _stored(part.scalar), part.size // part.scalar.size, part.scalar.name not in _NARROW)
        for kind in types
        for part in _parts(kind)
        if part.scalar
    )
    return list(dict.fromkeys(found))


def parts_in_order(types: Iterable[ElementType]) -> list[ElementType]:
    """These types and all that they are made of, each after its own parts."""
    known = {part.name: part for kind in types for part in _parts(kind)}
    needs = {name: [inner.name for inner in _inner(part)] for name, part in known.items()}
    return [known[name] for name in graphlib.TopologicalSorter(needs).static_order()]


def _inner(of: ElementType) -> list[ElementType]:
    return [of.scalar] if of.scalar else [kind for _, kind in of.fields]


def _parts(of: ElementType) -> Iterator[ElementType]:
    """A type, and the lanes and fields that it is made of."""
    seen: set[str] = set()
    pending = [of]
    while pending:
        part = pending.pop()
        if part.name not in seen:
            seen.add(part.name)
            yield part
            pending += _inner(part)


def _spelling(of: ElementType) -> str:
    if of.kind == "struct":
        return f"__TTL_{of.name}_element_t"
    is_foreign = (of.scalar or of).name in _NARROW or of.name in ("long", "ulong")  # C's long may have 32 bits
    return f"TTL_{of.name}_t" if is_foreign else of.name


def _stored(of: ElementType) -> str:
    """A lane or a field, which has the same bytes on every target. OpenCL has no half variables, so those are bits."""
    return {"char": "signed char", "long": "__TTL_long_t", "ulong": "__TTL_ulong_t"}.get(of.name) or of.opencl


def _field(name: str, of: ElementType) -> str:
    declaration = f"{_spelling(of) if of.kind in ('struct', 'vector') else _stored(of)} {name}"
    if of.kind == "vector" or of.size == 8:  # as in OpenCL; 32-bit x86 would align either to 4 bytes
        return f"{declaration} __attribute__((aligned({of.size})))"
    return declaration
