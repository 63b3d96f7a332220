"""The schema's declarations as a JSON Schema, for editors. It follows the rules by which `decode` reads a spec."""

import inspect
from typing import Any, TypeAlias

from msgspec import inspect as info

from ttlgen.spec import include, schema, types

Json: TypeAlias = dict[str, Any]

_VARIABLE = {"type": "string", "pattern": r"^[A-Za-z_]\w*$", "description": "A variable of `each`."}
_KEYS_OF_TYPES = ("types", "type", "output", "inputs", "outputs", "params")  # where text is the name of a type


def json_schema() -> Json:
    definitions: Json = {
        "Type": {
            "description": "An element type.",
            "anyOf": [{"enum": types.spellings()}, {"type": "string", "pattern": f"^{types.VECTOR.pattern}$"}],
        },
        "Include": {
            "description": "The name of a shipped spec, or a path from this file.",
            "anyOf": [
                {"enum": list(include.shipped_specs())},
                {"type": "string", "pattern": rf"\.({'|'.join(suffix[1:] for suffix in include.SUFFIXES)})$"},
            ],
        },
    }
    root = info.type_info(schema.Document)
    assert isinstance(root, info.StructType)
    body = _Writer(definitions, variables=False).section(root) | {"type": "object"}
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "ttlgen", **body, "definitions": definitions}


class _Writer:
    def __init__(self, definitions: Json, *, variables: bool) -> None:
        self.definitions = definitions
        self.variables = variables  # whether this is inside a kernel that has `each`

    def value(self, kind: info.Type, key: str) -> Json:
        match kind:
            case info.Metadata(type=inner, extra_json_schema=extra):
                described = self.value(inner, key)  # this draft ignores whatever stands beside a reference
                return ({"allOf": [described]} if "$ref" in described else described) | (extra or {})
            case info.UnionType(types=members):
                tagged = [member for member in members if isinstance(member, info.StructType) and member.tag]
                if tagged:
                    return self.by_tag(tagged, key)
                options = [self.value(member, key) for member in members if not isinstance(member, info.NoneType)]
                return options[0] if len(options) == 1 else {"anyOf": options}
            case info.StructType():
                name = kind.cls.__name__ + "WithVariables" * self.variables
                self.definitions[name] = self.section(kind)
                return _reference(name)
            case info.DictType():
                return {"type": ["object", "null"], "additionalProperties": self.value(kind.value_type, key)}
            case info.VarTupleType():
                limits = _given(minItems=kind.min_length, maxItems=kind.max_length)
                items = self.value(kind.item_type, key)
                return {"type": "array" if kind.min_length else ["array", "null"], "items": items, **limits}
        scalar = _scalar(kind, key)
        return {"anyOf": [scalar, _VARIABLE]} if self.variables else scalar

    def section(self, kind: info.StructType) -> Json:
        description = inspect.getdoc(kind.cls)
        properties = {field.name: self.value(field.type, field.name) for field in kind.fields}
        required = [field.name for field in kind.fields if field.required]
        return {
            "description": description,
            "type": "object" if required else ["object", "null"],
            "properties": ({kind.tag_field: {"description": description}} if kind.tag_field else {}) | properties,
            "required": required,
            "additionalProperties": False,
        }

    def by_tag(self, sections: list[info.StructType], key: str) -> Json:
        """Conditions rather than alternatives, so that an editor names the faulty key. The first is the default."""
        tag = str(sections[0].tag_field)

        def choice(writer: _Writer) -> Json:
            tags = [{"const": section.tag, "description": inspect.getdoc(section.cls)} for section in sections]
            cases = [
                {
                    "if": {"properties": {tag: {"const": section.tag}}, "required": [tag] if index else []},
                    "then": writer.value(section, key),
                }
                for index, section in enumerate(sections)
            ]
            return {"properties": {tag: {"anyOf": tags + [_VARIABLE] * writer.variables}}, "allOf": cases}

        loose = _Writer(self.definitions, variables=True)
        return {"type": "object", "if": {"required": ["each"]}, "then": choice(loose), "else": choice(self)}


def _scalar(kind: info.Type, key: str) -> Json:
    match kind:
        case info.LiteralType():
            return {"enum": list(kind.values)}
        case info.IntType():
            return {"type": "integer", **_given(minimum=kind.ge, maximum=kind.le)}
        case info.BoolType():
            return {"type": "boolean"}
    if key == "include":
        return _reference("Include")
    return _reference("Type") if key in _KEYS_OF_TYPES else {"type": ["string", "number", "boolean"], "minLength": 1}


def _reference(name: str) -> Json:
    return {"$ref": f"#/definitions/{name}"}


def _given(**limits: int | None) -> Json:
    return {name: limit for name, limit in limits.items() if limit is not None}
