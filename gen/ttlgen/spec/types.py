"""Element types, one record each."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from ttlgen.errors import Error, unknown
from ttlgen.spec import names, schema
from ttlgen.spec.text import Text


@dataclass(frozen=True)
class ElementType:
    name: str
    kind: Literal["void", "signed", "unsigned", "float", "vector", "struct"]
    size: int = 0  # bytes; 0 for a struct, whose size is the compiler's to say
    c: str = ""  # how kernels store a scalar in C, the same on every platform
    opencl: str = ""  # and in OpenCL C, with no extension
    numpy: str = ""
    scalar: "ElementType | None" = None  # of a vector
    lanes: int = 1
    fields: tuple[tuple[str, "ElementType"], ...] = ()  # of a struct that we define
    header: str | None = None  # of a struct that the user defines


SCALARS = {
    element.name: element
    for element in (
        ElementType("char", "signed", 1, "int8_t", "char", "int8"),
        ElementType("uchar", "unsigned", 1, "uint8_t", "uchar", "uint8"),
        ElementType("short", "signed", 2, "int16_t", "short", "int16"),
        ElementType("ushort", "unsigned", 2, "uint16_t", "ushort", "uint16"),
        ElementType("int", "signed", 4, "int32_t", "int", "int32"),
        ElementType("uint", "unsigned", 4, "uint32_t", "uint", "uint32"),
        ElementType("long", "signed", 8, "int64_t", "long", "int64"),
        ElementType("ulong", "unsigned", 8, "uint64_t", "ulong", "uint64"),
        ElementType("half", "float", 2, "uint16_t", "ushort", "float16"),
        ElementType("bfloat16", "float", 2, "uint16_t", "ushort", "bfloat16"),
        ElementType("float", "float", 4, "float", "float", "float32"),
        ElementType("double", "float", 8, "double", "double", "float64"),
    )
}
VOID = ElementType("void", "void", 1)

# Other spellings of the scalars: NumPy's and <stdint.h>'s.
_ALIASES = {element.numpy: element for element in SCALARS.values()} | {
    element.c: element for element in SCALARS.values() if element.kind != "float"
}
VECTOR = re.compile(r"(u?(?:char|short|int|long)|half|float|double)(x?)(2|3|4|8|16)")


def spellings() -> list[str]:
    """Every name of a type, but for vectors and structs."""
    return [VOID.name, *(SCALARS | _ALIASES)]


def is_scalar(name: str) -> bool:
    return name.lower() in SCALARS | _ALIASES


def scalar(name: Text) -> ElementType:
    """The scalar type of this name, where no vector is allowed."""
    if element := (SCALARS | _ALIASES).get(name.lower()):
        return element
    raise unknown(name.location, "type", name, SCALARS)


def resolve(entries: tuple[Text | schema.StructType, ...]) -> tuple[ElementType, ...]:
    """The records for a spec's list of types."""
    listed: dict[str, ElementType] = {}
    for entry in entries:
        if isinstance(entry, Text):
            element, location = VOID if entry.lower() == "void" else _named(entry, listed), entry.location
        else:
            element, location = _struct(entry, listed), entry.name.location
        if element.name in listed:
            raise Error(location, f"the type '{element.name}' is listed twice")
        listed[element.name] = element
    return tuple(listed.values())


def _named(name: Text, listed: dict[str, ElementType]) -> ElementType:
    if name in listed and listed[name] is not VOID:
        return listed[name]
    word = name.lower()
    if match := VECTOR.fullmatch(word):
        base, lanes = SCALARS[match[1]], int(match[3])
        if word in _ALIASES:
            raise Error(
                name.location,
                f"'{name}' is ambiguous; write '{_ALIASES[word].name}' for the scalar "
                f"or '{base.name}x{lanes}' for OpenCL's vector of {lanes}",
            )
        size = base.size * (4 if lanes == 3 else lanes)
        return ElementType(f"{base.name}{lanes}", "vector", size, scalar=base, lanes=lanes)
    if word in SCALARS or word in _ALIASES:
        return scalar(name)
    raise unknown(
        name.location, "type", name, ["void", *SCALARS, "a vector such as float4", "{name: N, fields: {...}}"]
    )


def _struct(entry: schema.StructType, listed: dict[str, ElementType]) -> ElementType:
    names.check_identifier(entry.name)
    if bool(entry.fields) == bool(entry.header):
        raise Error(entry.name.location, f"the struct '{entry.name}' needs either 'fields' or 'header'")
    struct = ElementType(entry.name, "struct")
    if entry.header:
        names.check_header(entry.header)
        return replace(struct, header=entry.header)
    for field in entry.fields:
        names.check_identifier(field)
    return replace(struct, fields=tuple((field, _named(kind, listed)) for field, kind in entry.fields.items()))
