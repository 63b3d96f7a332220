"""Takes a spec that is given as Python values. Each value counts as a file, which is named after its keys."""

import numbers
import os
from collections import abc

from ttlgen.errors import Error, Location
from ttlgen.spec.document import Allowance, Mapping, Node, Sequence
from ttlgen.spec.text import Text


def tree(value: object) -> Node:
    """A part that is a tree already stays as it is."""
    return _node(value, (), Allowance("its shared values"))


def _node(value: object, keys: tuple[str, ...], allowance: Allowance) -> Node:
    if isinstance(value, Node):
        return value
    where = Location(f"<{'.'.join(keys) or 'spec'}>")
    if isinstance(value, str | numbers.Real | os.PathLike | None):
        text = "" if value is None else str(value)
        allowance.take(scalar := Text(text, Location(where.file, text=text)), where, len(keys))
        return scalar
    allowance.take(Sequence(where, []), where, len(keys))  # before its children, which count themselves
    if isinstance(value, list | tuple):
        return Sequence(where, [_node(item, (*keys, str(index)), allowance) for index, item in enumerate(value)])
    if not isinstance(value, abc.Mapping):
        raise Error(where, f"found {value!r:.60}; a spec holds only strings, numbers, lists and mappings")
    if others := [key for key in value if not isinstance(key, str)]:
        raise Error(where, f"found {others[0]!r:.60} for a key; expected a string")
    return Mapping(where, {Text(key, where): _node(part, (*keys, key), allowance) for key, part in value.items()})
