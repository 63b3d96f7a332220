"""The tuning file: the choices that `ttlgen tune` found fastest, each tied to the kernel that it was found for."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import yaml

from ttlgen.errors import Error
from ttlgen.spec import document, schema
from ttlgen.spec.decode import decode
from ttlgen.spec.section import Section
from ttlgen.spec.text import Text


class Entry(Section, frozen=True, kw_only=True):
    spec: schema.Text | None = None  # type: ignore[name-defined]  # the one that was tuned; version 1 does not say
    digest: schema.Text  # type: ignore[name-defined]
    schedule: schema.Schedule


class Tuning(Section, frozen=True):
    version: Annotated[int, msgspec.Meta(ge=1, le=2)]
    kernels: dict[schema.Text, Entry | tuple[Entry, ...]] = {}  # type: ignore[name-defined]  # noqa: RUF012


def digest(kernel: schema.Operator) -> str:
    """Of the keys that the spec gives, so that a key added in a later release changes nothing."""
    given = {key: getattr(kernel, key) for key in kernel.places if key not in ("", "op", "description")}
    return hashlib.sha256(msgspec.json.encode(plain(given), order="sorted")).hexdigest()[:16]


class File:
    """A tuning file, as one spec sees it. Specs may share one, so a name has an entry for each spec that tuned it."""

    def __init__(self, path: Path, spec: Path) -> None:
        self._folder, self._spec = path.resolve().parent, spec.resolve()
        stored = decode(document.read(path), Tuning).kernels if path.exists() else {}
        self.entries = {name: found if isinstance(found, tuple) else (found,) for name, found in stored.items()}

    def owner(self, entry: Entry) -> Path | None:
        """The spec that it was tuned for, unless that is unknown or gone."""
        return path.resolve() if entry.spec and (path := self._folder / entry.spec).is_file() else None

    def schedule(self, name: Text, kernel: schema.Operator) -> schema.Schedule | None:
        """What was found for this very kernel: through this spec, or else through another."""
        wanted = digest(kernel)
        fitting = [entry for entry in self.entries.get(name, ()) if entry.digest == wanted]
        return min(fitting, key=lambda entry: self.owner(entry) != self._spec).schedule if fitting else None

    def text_with(self, name: Text, kernel: schema.Operator, schedule: schema.Schedule) -> str:
        """With this in place of the spec's entry of that name, or of one for the same kernel that has no owner."""
        spec = Path(os.path.relpath(self._spec, self._folder)).as_posix()
        new = Entry(spec=spec, digest=digest(kernel), schedule=schedule)
        others = [
            entry
            for entry in self.entries.get(name, ())
            if (owner := self.owner(entry)) != self._spec and (owner or entry.digest != new.digest)
        ]
        entries = self.entries | {name: tuple(sorted([*others, new], key=lambda entry: entry.spec or ""))}
        kernels = {key: found[0] if len(found) == 1 else found for key, found in sorted(entries.items())}
        body = yaml.safe_dump({"version": 2, "kernels": plain(kernels)}, sort_keys=False, default_flow_style=None)
        return "# Written by `ttlgen tune`. Commit it beside its spec.\n" + body


def applied(
    path: Text, kernels: dict[Text, schema.Kernel], specs: Sequence[Path]
) -> tuple[dict[Text, schema.Kernel], list[str]]:
    """The kernels of a spec and its includes with their tuned schedules, and a warning for each stale entry."""
    if not Path(path).is_file():
        raise Error(path.location, f"there is no tuning file {path!r}; `ttlgen tune` writes it")
    file, own = File(Path(path), specs[0]), [spec.resolve() for spec in specs]
    tuned, warnings = dict(kernels), []
    for name, entries in file.entries.items():
        owners = set(map(file.owner, entries))
        if name not in kernels:
            if own[0] in owners:
                warnings.append(f"{name.location}: warning: '{name}' has left {specs[0].name}; delete its entry")
        elif (schedule := file.schedule(name, kernels[name])) is not None:
            tuned[name] = kernels[name].changed(schedule=schedule)
        elif owners & {None, *own}:
            warnings.append(
                f"{name.location}: warning: '{name}' has changed, so this is not used; run `ttlgen tune` again"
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
