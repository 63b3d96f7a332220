"""The record of what a command wrote into an output folder, so that only our own files are ever removed."""

import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Literal

import msgspec

from ttlgen.errors import Error

FOLDER = ".ttlgen"


class Manifest(msgspec.Struct, frozen=True):
    """Each command has a manifest of its own, so that several can share a folder, even in parallel."""

    version: Literal[1]
    specs: list[str]  # the command's arguments, without their folders
    files: dict[str, str]  # path: digest

    @classmethod
    def of(cls, arguments: Iterable[Path], contents: Mapping[str, bytes]) -> "Manifest":
        return cls(1, sorted(names(arguments)), {path: digest(contents[path]) for path in sorted(contents)})

    def paths(self, folder: Path) -> Iterator[Path]:
        """Where it may be kept. The later places are for other specs of the same name."""
        yield folder / FOLDER / f"{self.specs[0]}.json"
        for number in itertools.count(2):
            yield folder / FOLDER / f"{self.specs[0]}.{number}.json"

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def names(paths: Iterable[Path]) -> set[str]:
    """How a manifest knows specs and their folders: by the last name alone, which is the same on every machine."""
    return {os.fsencode(path.resolve().name).decode(errors="backslashreplace") for path in paths}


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
