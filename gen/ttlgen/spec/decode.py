"""Turns a YAML tree into the types of the schema, with an error at the first value that does not fit."""

import contextlib
import functools
import re
from typing import Any, TypeVar

from msgspec import inspect as info

from ttlgen.errors import Error, Guard, unknown
from ttlgen.spec.document import Mapping, Node, Sequence, is_blank
from ttlgen.spec.section import Section
from ttlgen.spec.text import Text

S = TypeVar("S", bound=Section)

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = re.compile(r"[-+]?(\d{1,20}|0x[0-9a-f]{1,16})", re.IGNORECASE | re.ASCII)
_type_info = functools.cache(info.type_info)


def decode(node: Node, section: type[S], guard: Guard = contextlib.nullcontext) -> S:
    """The guard goes around each named entry of the section's own keys, such as a kernel."""
    result: S = _value(node, _type_info(section), guard)
    return result


def integer(text: str) -> int | None:
    """A decimal or hexadecimal number. A leading zero does not mean octal."""
    return int(text, 16 if "x" in text.lower() else 10) if _INTEGER.fullmatch(text) else None


def _value(node: Node, expected: info.Type, guard: Guard = contextlib.nullcontext) -> Any:
    options = _options(expected)
    fitting = [option for option in options if _fits(node, option)]
    if not fitting:
        wanted = " or ".join(dict.fromkeys(map(_wanted, options)))
        hint = "; put a plain space after ':'" if isinstance(node, Text) and re.match(r"\w+:[^ ]", node) else ""
        raise Error(node.location, f"found {_found(node)}; expected {wanted}{hint}")
    if is_blank(node):  # as when every entry is commented out
        node = Sequence(node.location, []) if isinstance(fitting[0], info.VarTupleType) else Mapping(node.location, {})
    match node, fitting[0]:
        case Mapping() as mapping, info.StructType():
            return _section(mapping, _tagged(mapping, fitting), guard)
        case Mapping(entries=entries), info.DictType(value_type=value_type, max_length=most):
            _check_range(node, "the number of entries", len(entries), None, most)
            values = {}
            for key, value in entries.items():
                with guard():
                    values[key] = _value(value, value_type)
            return values
        case Sequence() as sequence, info.VarTupleType() as kind:
            _check_range(node, "the number of items", len(sequence.items), kind.min_length, kind.max_length)
            return tuple(_value(item, kind.item_type) for item in sequence.items)
        case Text() as text, info.LiteralType(values=values):
            if text.lower() not in values:
                raise unknown(node.location, "value", text, map(str, values))
            return text.lower()
        case Text() as text, info.IntType() as bounds:
            return _check_range(node, "this", integer(text) or 0, bounds.ge, bounds.le)
        case Text() as text, info.StrType(max_length=most):
            _check_range(node, "the number of characters", len(text), None, most)
        case Text() as text, info.BoolType():
            return _BOOLEANS[text.lower()]
    return node


def _options(expected: info.Type) -> list[info.Type]:
    match expected:
        case info.Metadata(type=inner):
            return _options(inner)
        case info.UnionType(types=types):
            return [option for member in types for option in _options(member)]
        case info.NoneType():  # only ever a default
            return []
    return [expected]


def _fits(node: Node, option: info.Type) -> bool:
    match option:
        case info.StructType() | info.DictType():
            return isinstance(node, Mapping) or is_blank(node)
        case info.VarTupleType():
            return isinstance(node, Sequence) or is_blank(node)
        case info.IntType():
            return isinstance(node, Text) and integer(node) is not None
        case info.BoolType():
            return isinstance(node, Text) and node.lower() in _BOOLEANS
    return isinstance(node, Text) and node != "" and not is_blank(node)


def _found(node: Node) -> str:
    if isinstance(node, Text):
        return "nothing" if is_blank(node) else repr(node[:40])
    return "a list" if isinstance(node, Sequence) else "a mapping"


def _wanted(option: info.Type) -> str:
    match option:
        case info.StructType() if keys := _keys(option):
            return f"a mapping with the keys {', '.join(keys)}"
        case info.StructType() | info.DictType():
            return "a mapping"
        case info.VarTupleType():
            return "a list, such as [a, b]"
        case info.IntType():
            return "a whole number"
        case info.BoolType():
            return "true or false"
        case info.LiteralType(values=values):
            return f"one of {', '.join(map(str, values))}"
    return "text"


def _check_range(node: Node, what: str, value: int, least: int | None, most: int | None) -> int:
    if least is not None and value < least:
        raise Error(node.location, f"{what} is {value}; it must be at least {least}")
    if most is not None and value > most:
        raise Error(node.location, f"{what} is {value}; it must be at most {most}")
    return value


def _keys(kind: info.StructType) -> list[str]:
    return [*filter(None, [kind.tag_field]), *(field.name for field in kind.fields)]


def _tagged(node: Mapping, options: list[info.Type]) -> info.StructType:
    """The section that the mapping's tag names. The first is the default."""
    sections = {str(option.tag): option for option in options if isinstance(option, info.StructType)}
    default = next(iter(sections.values()))
    tags = [value for key, value in node.entries.items() if key.lower() == default.tag_field]
    return sections[_value(tags[0], info.LiteralType(tuple(sections)))] if tags else default


def _section(node: Mapping, kind: info.StructType, guard: Guard) -> Any:
    fields = {field.name: field for field in kind.fields}
    allowed = _keys(kind)
    values, places = {}, {"": node.location}
    for key, value in node.entries.items():
        name = key.lower()
        if name not in allowed and is_blank(value) and not key.isidentifier() and ":" not in key:
            raise Error(key.location, f"found {key[:40]!r} for a key; within braces, quote text that holds a comma")
        if name not in allowed:
            raise unknown(key.location, "key", key, allowed)
        if name in places:
            raise Error(key.location, f"duplicate key {key!r}; the first is on line {places[name].line}")
        places[name] = value.location
        if name in fields:
            values[name] = _value(value, fields[name].type, guard)
    if missing := [name for name, field in fields.items() if field.required and name not in values]:
        raise Error(node.location, f"missing key '{missing[0]}'")
    section = kind.cls(**values)
    vars(section)["places"] = places
    return section
