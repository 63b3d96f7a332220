"""Expands `each`: one kernel in a spec stands for one kernel for each combination of values."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import replace

from ttlgen.errors import Error
from ttlgen.spec import names
from ttlgen.spec.document import Allowance, Mapping, Node, Sequence
from ttlgen.spec.schema import MAX_ENTRIES
from ttlgen.spec.text import Text


def expand(document: Node) -> Node:
    """The document with its kernels expanded. In each, `each` keeps just that kernel's values."""
    found = _entry(document, "kernels")
    if not isinstance(document, Mapping) or found is None:
        return document
    key, written = found
    kernels: dict[Text, Node] = {}
    allowance = Allowance("'each'")
    for pattern, body in written.entries.items():
        for name, kernel in _instances(pattern, body, MAX_ENTRIES - len(kernels)):
            allowance.take(kernel, name.location)
            if len(name) > names.MAX_LENGTH:
                names.check_identifier(name)
            if name in kernels:
                raise Error(
                    name.location, f"two kernels are called '{name}'; a name needs every {{NAME}} of its 'each'"
                )
            kernels[name] = kernel
    return replace(document, entries=document.entries | {key: replace(written, entries=kernels)})


def _entry(node: Node, wanted: str) -> tuple[Text, Mapping] | None:
    entries = node.entries.items() if isinstance(node, Mapping) else ()
    return next(((key, value) for key, value in entries if key.lower() == wanted and isinstance(value, Mapping)), None)


def _instances(pattern: Text, body: Node, room: int) -> Iterator[tuple[Text, Node]]:
    key, each = _entry(body, "each") or (pattern, Mapping(pattern.location, {}))
    choices = [_choices(values) for values in each.entries.values()]
    if math.prod(map(len, choices)) > room:
        raise Error(key.location, f"a spec may yield at most {MAX_ENTRIES} kernels")
    if not choices or not isinstance(body, Mapping):
        yield pattern, body
        return
    for values in itertools.product(*choices):
        bindings: dict[str, Text] = dict(zip(each.entries, values, strict=True))
        entries = {field: _substituted(value, bindings) for field, value in body.entries.items() if field != key}
        entries[key] = replace(each, entries={name: Sequence(key.location, [bindings[name]]) for name in each.entries})
        yield Text(filled(pattern, bindings), pattern.location), replace(body, entries=entries)


def _choices(values: Node) -> list[Text]:
    items = values.items if isinstance(values, Sequence) else []
    texts = [item for item in items if isinstance(item, Text)]
    if not texts or len(texts) < len(items):
        raise Error(values.location, "expected a list of names or numbers, such as [half, float]")
    if len(longest := max(texts, key=len)) > names.MAX_LENGTH:
        raise Error(longest.location, f"a value of 'each' may have at most {names.MAX_LENGTH} characters")
    return texts


def _substituted(node: Node, bindings: dict[str, Text]) -> Node:
    if isinstance(node, Sequence):
        return replace(node, items=[_substituted(item, bindings) for item in node.items])
    if isinstance(node, Mapping):
        return replace(node, entries={key: _substituted(value, bindings) for key, value in node.entries.items()})
    return bindings.get(node, node)


def filled(text: str, bindings: dict[str, Text]) -> str:
    """The text with each {NAME} replaced by its value."""
    return re.sub(r"\{([^{}]*)\}", lambda match: bindings.get(match[1], match[0]), text)
