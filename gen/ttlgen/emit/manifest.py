"""The record of what a command wrote into an output folder, so that only our own files are ever removed."""

import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Literal

import msgspec

from ttlgen.errors import Error
from ttlgen.output import SUPPORT_FOLDER

FOLDER = ".ttlgen"


class Manifest(msgspec.Struct, frozen=True):
    """Each command has a manifest of its own, so that several can share a folder, even in parallel."""

    version: Literal[1]
    specs: list[str]  # the command's arguments, without their folders
    files: dict[str, str]  # path: digest

    @classmethod
    def of(cls, folder: Path, arguments: Iterable[Path], contents: Mapping[str, bytes]) -> "Manifest":
        specs = sorted({names(argument, folder)[0] for argument in arguments})
        return cls(1, specs, {path: digest(contents[path]) for path in sorted(contents)})

    @property
    def own_files(self) -> set[str]:
        """Without the support headers, which say nothing of whose it is."""
        return {path for path in self.files if not path.startswith(SUPPORT_FOLDER)}

    def paths(self, folder: Path) -> Iterator[Path]:
        """Where it may be kept. The later places are for other specs of the same name."""
        stem = self.specs[0] if self.specs[0].strip("./") else "project"
        yield folder / FOLDER / f"{stem}.json"
        for number in itertools.count(2):
            yield folder / FOLDER / f"{stem}.{number}.json"

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def names(spec: Path, folder: Path) -> list[str]:
    """What a manifest in this output folder may call a spec, or a folder of them. We write the first."""
    spec, folder = spec.resolve(), folder.resolve()
    last = os.fsencode(spec.name).decode(errors="backslashreplace")
    if folder.is_relative_to(spec):  # as with `generate .`, where each clone may have another name
        return [Path(os.path.relpath(spec, folder)).as_posix(), last]
    return [last]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def read_all(folder: Path) -> dict[Path, Manifest]:
    return {path: _read(path) for path in sorted((folder / FOLDER).glob("*.json"))}


def _read(path: Path) -> Manifest:
    try:
        manifest = msgspec.json.decode(path.read_bytes(), type=Manifest)
    except msgspec.DecodeError as error:
        raise Error(path, f"cannot read this manifest ({error}); delete it and generate again") from None
    for file in manifest.files:
        if any(kind(file).anchor or ".." in kind(file).parts for kind in (PurePosixPath, PureWindowsPath)):
            raise Error(path, f"this manifest names {file!r}, outside its folder; delete it and generate again")
    return manifest
