"""The tuning file: the choices that `ttlgen tune` found fastest, each tied to the kernel that it was found for."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
import yaml

from ttlgen.errors import Error
from ttlgen.spec import document, schema
from ttlgen.spec.decode import decode
from ttlgen.spec.section import Section
from ttlgen.spec.text import Text


class Entry(Section, frozen=True):
    digest: schema.Text  # type: ignore[name-defined]
    schedule: schema.Schedule


class Tuning(Section, frozen=True):
    version: Annotated[int, msgspec.Meta(ge=1, le=1)]
    kernels: dict[schema.Text, Entry] = {}  # type: ignore[name-defined]  # noqa: RUF012


def digest(kernel: schema.Operator) -> str:
    """Of the keys that the spec gives, so that a key added in a later release changes nothing."""
    given = {key: getattr(kernel, key) for key in kernel.places if key not in ("", "op", "description")}
    return hashlib.sha256(msgspec.json.encode(plain(given), order="sorted")).hexdigest()[:16]


def read(path: Path) -> dict[Text, Entry]:
    return decode(document.read(path), Tuning).kernels


def text_of(entries: Mapping[str, Entry]) -> str:
    body = yaml.safe_dump(
        {"version": 1, "kernels": plain(dict(sorted(entries.items())))}, sort_keys=False, default_flow_style=None
    )
    return "# Written by `ttlgen tune`. Commit it beside its spec.\n" + body


def applied(file: Text, kernels: dict[Text, schema.Kernel]) -> tuple[dict[Text, schema.Kernel], list[str]]:
    """The kernels with their tuned schedules, and a warning for each entry that no longer fits its kernel."""
    if not Path(file).is_file():
        raise Error(file.location, f"there is no tuning file {file!r}; `ttlgen tune` writes it")
    tuned, warnings = dict(kernels), []
    for name, entry in read(Path(file)).items():
        if name in kernels and entry.digest == digest(kernels[name]):
            tuned[name] = kernels[name].changed(schedule=entry.schedule)
        else:
            change = "has changed" if name in kernels else "has left the spec"
            warnings.append(
                f"{name.location}: warning: '{name}' {change}, so this is not used; run `ttlgen tune` again"
            )
    return tuned, warnings


def plain(value: object) -> object:
    """As built-in values, without the keys that are at their defaults."""
    if isinstance(value, Section):
        keys = vars(value).get("places") or value.__struct_fields__
        value = {
            key: part for key in value.__struct_fields__ if key in keys and (part := getattr(value, key)) is not None
        }
    if isinstance(value, dict):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return list(map(plain, value))
    return str(value) if isinstance(value, str) else value
