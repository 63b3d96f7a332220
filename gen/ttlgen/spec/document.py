"""Reads YAML into a tree of text with positions.

Scalars stay text until the schema says what they are, so `on`, `010` and `1e-3` mean what they look like.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from ttlgen.errors import Error, Location
from ttlgen.spec.text import Text

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 100_000
MAX_CHARACTERS = 4 << 20

_ODD_SPACE = re.compile(r"[\xa0\u2000-\u200b\u202f\u3000]")  # as pasted from a web page


@dataclass(frozen=True)
class Sequence:
    location: Location
    items: list["Node"]


@dataclass(frozen=True)
class Mapping:
    location: Location
    entries: dict[Text, "Node"]


Node: TypeAlias = Text | Sequence | Mapping


class Allowance:
    """Counts what a spec holds. An alias or an `each` repeats a part, and each repeat costs time later on."""

    def __init__(self, expanded: str) -> None:
        self.expanded = expanded
        self.values = self.characters = 0

    def take(self, node: Node, location: Location, depth: int = 0) -> None:
        self.values += 1
        self.characters += len(node) if isinstance(node, Text) else 0
        if depth > MAX_DEPTH:
            raise Error(location, f"a spec may nest at most {MAX_DEPTH} deep")
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            most = f"{MAX_VALUES} values" if self.values > MAX_VALUES else f"{MAX_CHARACTERS} characters"
            raise Error(location, f"a spec may hold at most {most}, with {self.expanded} expanded")
        if not isinstance(node, Text):
            for part in node.items if isinstance(node, Sequence) else (*node.entries, *node.entries.values()):
                self.take(part, location, depth + 1)


def is_blank(node: Node) -> bool:
    return isinstance(node, Text) and node.source.lower() in ("", "~", "null")


def read(path: Path) -> Node:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise Error(Location(str(path)), f"a spec may have at most {MAX_BYTES} bytes")
    try:
        text = data.decode().lstrip("\N{BYTE ORDER MARK}")
    except UnicodeDecodeError as error:
        where = _location_after(str(path), data[: error.start])
        raise Error(where, "this is not UTF-8 text; save the spec as UTF-8") from None
    return _Reader(str(path), text).document()


def _location_after(file: str, before: bytes) -> Location:
    lines = (before + b".").splitlines()
    return Location(file, len(lines), len(lines[-1].decode("utf-8-sig", "replace")))


class _Reader:
    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.text = text
        self.events: Iterator[Any] = yaml.parse(text, yaml.CBaseLoader)
        self.anchors: dict[str, Node] = {}
        self.allowance = Allowance("its aliases")

    def document(self) -> Node:
        try:
            roots = [self.node(next(self.events), 0) for e in self.events if isinstance(e, yaml.DocumentStartEvent)]
        except yaml.MarkedYAMLError as error:
            raise self.syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            where = _location_after(self.file, self.text.encode()[: error.position])
            raise Error(where, f"found {chr(error.character)!r}; {error.reason}") from None
        roots = [root for root in roots if not is_blank(root)]
        if not roots:
            raise Error(Location(self.file), "the spec is empty")
        if len(roots) > 1:
            raise Error(roots[1].location, "a spec is one YAML document; remove the '---' before this")
        return roots[0]

    def location(self, mark: Any) -> Location:
        return Location(self.file, mark.line + 1, mark.column + 1, self.text)

    def source(self, event: Any) -> str:
        return self.text[event.start_mark.index : event.end_mark.index]

    def syntax_error(self, error: Any) -> Error:
        problem, index = error.problem, error.problem_mark.index
        if (character := self.text[index : index + 1]) == "\t":
            problem = "YAML does not allow a tab here; indent with spaces"
        elif space := _ODD_SPACE.search("".join(self.text[:index].split("\n")[-2:]) + character):
            problem += f"; a {unicodedata.name(space[0]).lower()} comes before this, and YAML needs a plain space"
        elif "cannot start any token" in problem:
            problem = f"YAML does not allow {character!r} here; remove it, or put the text in quotes"
        elif "mapping values" in problem:
            problem += "; check the indentation, and put text that holds ': ' in quotes or in a '|' block"
        elif error.context_mark and error.context_mark.index != index:  # an open bracket or quote, or a block
            start = self.location(error.context_mark)
            problem += f" {error.context} that starts at line {start.line}, column {start.column}"
        return Error(self.location(error.problem_mark), problem)

    def node(self, event: Any, depth: int) -> Node:
        location = self.location(event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise Error(location, f"no complete value before this has the anchor '&{event.anchor}'")
            self.allowance.take(self.anchors[event.anchor], location, depth)
            return self.anchors[event.anchor]
        if event.tag:
            raise Error(
                location, "a spec may not have YAML tags; remove it, or put text that starts with '!' in quotes"
            )
        is_scalar = isinstance(event, yaml.ScalarEvent)
        node: Node = Text(event.value, location, self.source(event)) if is_scalar else Sequence(location, [])
        self.allowance.take(node, location, depth)  # before its children, which count themselves
        if isinstance(event, yaml.SequenceStartEvent):
            node = Sequence(location, self.children(depth))
        elif not is_scalar:
            node = Mapping(location, _entries(self.children(depth)))
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def children(self, depth: int) -> list[Node]:
        nodes = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            nodes.append(self.node(event, depth + 1))
        return nodes


def _entries(keys_and_values: list[Node]) -> dict[Text, Node]:
    entries: dict[Text, Node] = {}
    merged: list[Node] = []
    for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
        if not isinstance(key, Text):
            raise Error(key.location, "a key must be a name; quote it if it starts with '{' or '['")
        if key.source == "<<":
            merged += value.items if isinstance(value, Sequence) else [value]
        elif key in entries:
            first = next(other for other in entries if other == key)
            raise Error(key.location, f"duplicate key {key!r}; the first is on line {first.location.line}")
        else:
            entries[key] = value
    for source in merged:
        if not isinstance(source, Mapping):
            raise Error(source.location, "'<<' merges a mapping or a list of mappings")
        entries |= {key: value for key, value in source.entries.items() if key not in entries}
    return entries
