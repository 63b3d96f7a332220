"""Reads a spec and those that it includes, and merges them into one document."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from ttlgen import shipped
from ttlgen.errors import Error, Guard, unknown
from ttlgen.spec import document, each, functions
from ttlgen.spec.decode import decode
from ttlgen.spec.schema import MAX_ENTRIES, Document
from ttlgen.spec.text import Text

MAX_FILES = 100
SUFFIXES = (".yaml", ".yml", ".json")
_GROWING_LISTS = ("include", "types", "schemes")  # any other list is a setting, like `targets`


def read(tree: document.Node, path: Path, guard: Guard) -> tuple[Document, tuple[Path, ...]]:
    """The merged document, and the files that it came from, this one first."""
    reader = _Reader(guard)
    return reader.read(tree, path, ()), tuple(reader.files)


def shipped_specs() -> dict[str, Path]:
    files = sorted(shipped.SPECS.rglob("*.yaml"))
    return {file.relative_to(shipped.SPECS).with_suffix("").as_posix(): file for file in files}


class _Reader:
    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self.files: list[Path] = []
        self.finished: dict[Path, Document] = {}
        self.counts: Counter[str] = Counter()

    def read(self, tree: document.Node, path: Path, includers: tuple[Path, ...]) -> Document:
        self.files.append(path)
        written = decode(each.expand(tree), Document, self.guard)
        for key in ("kernels", "iterators", *_GROWING_LISTS):
            self.counts[key] += len(getattr(written, key))
            if self.counts[key] > MAX_ENTRIES:
                raise Error(written.at(key), f"a spec and its includes may list at most {MAX_ENTRIES} in '{key}'")
        for key in ("templates", "tuning"):
            if relative := getattr(written, key):
                written = written.changed(**{key: Text(str(path.parent / relative), relative.location)})
        parts = [self.included(name, (*includers, path)) for name in written.include]
        shared = functions.of_file(written.functions, (part.shared for part in parts))
        merged = _merged(written, parts) if parts else written
        for section in (merged, *written.kernels.values()):
            vars(section)["shared"] = shared
        return merged

    def included(self, name: Text, includers: tuple[Path, ...]) -> Document:
        path = _find(name, includers[-1].parent)
        real = path.resolve()
        if real in (chain := [file.resolve() for file in includers]):
            cycle = " -> ".join(map(str, [*includers[chain.index(real) :], path]))
            raise Error(name.location, f"these specs include each other: {cycle}")
        if real not in self.finished:
            if len(self.files) == MAX_FILES:
                raise Error(name.location, f"a spec may be made of at most {MAX_FILES} files")
            self.finished[real] = self.read(document.read(path), path, includers)
        return self.finished[real]


def _find(name: Text, folder: Path) -> Path:
    if name.lower().endswith(SUFFIXES):
        if not (folder / name).is_file():
            raise Error(name.location, f"there is no file {str(folder / name)!r} to include")
        return folder / name
    if name not in (specs := shipped_specs()):
        raise unknown(name.location, "shipped spec", name, [*specs, "or a path that ends in .yaml"])
    return specs[name]


def _merged(own: Document, included: Sequence[Document]) -> Document:
    values: dict[str, Any] = {}
    places = dict(own.places)
    for key in own.__struct_fields__:
        if key == "functions" or not (givers := [part for part in (*included, own) if key in part.places]):
            continue
        last = givers[-1]
        places[key] = last.at(key)
        if isinstance(getattr(own, key), dict):
            values[key] = _all_entries([getattr(part, key) for part in givers])
        elif key in _GROWING_LISTS:
            values[key] = ()
            for part in givers:
                values[key] += tuple(item for item in getattr(part, key) if item not in values[key])
        else:
            values[key] = getattr(last, key)
            if last is not own and (other := next((p for p in givers if getattr(p, key) != values[key]), None)):
                raise Error(own.at("include"), f"{other.at(key)} and {last.at(key)} differ in '{key}'; set it here")
    return _with(own, values, places)


def _all_entries(mappings: list[dict[Text, Any]]) -> dict[Text, Any]:
    names: dict[Text, Text] = {}
    for name in (name for mapping in mappings for name in mapping):
        if (first := names.setdefault(name, name)) is not name:  # a file that is reached twice is read once
            raise Error(name.location, f"'{name}' is already defined at {first.location}")
    return {name: value for mapping in mappings for name, value in mapping.items()}


def _with(written: Document, values: dict[str, Any], places: object) -> Document:
    changed = msgspec.structs.replace(written, **values)
    vars(changed)["places"] = places
    return changed
