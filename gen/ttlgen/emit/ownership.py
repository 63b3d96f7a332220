"""Which manifests in an output folder are those of this command's earlier runs, and which have lost their specs.

A manifest knows specs by their last names, so that its bytes are the same everywhere. Two specs can share a name, so
their paths go into an extended attribute of the manifest, which stays on this machine.
"""

import contextlib
import math
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from ttlgen.emit.manifest import Manifest, names
from ttlgen.spec.model import specs_in

_ATTRIBUTE = "user.ttlgen.specs"
_MAX_FOLDERS = 10_000  # to search for a spec


def mark(record: Path, arguments: Iterable[Path]) -> None:
    """Note where the specs lie, as seen from the manifest, so that the project can move as a whole."""
    if sys.platform == "linux":
        paths = {os.path.relpath(argument.resolve(), record.parent.resolve()) for argument in arguments}
        with contextlib.suppress(OSError):  # not every file system has such attributes
            os.setxattr(record, _ATTRIBUTE, b"\0".join(map(os.fsencode, sorted(paths))))


class Ownership:
    """What the manifests in an output folder are to the command with these specs, whose own will be `new`."""

    def __init__(self, folder: Path, recorded: Mapping[Path, Manifest], specs: list[Path], new: Manifest) -> None:
        self._folder, self._recorded, self._new = folder, recorded, new
        self._places = {spec.resolve() for spec in specs}
        scores = self._scores()
        best = {
            record: max(score for rival, score in scores.items() if recorded[rival].specs == recorded[record].specs)
            for record in scores
        }
        claimed = [record for record in scores if 0 < scores[record] == best[record]]
        lost = [record for record in recorded if record not in claimed and self._has_lost_its_specs(record)]
        # A lost spec may only be out of sight, so its files go only if this command has plainly taken its place.
        inherited = [record for record in lost if self._is_covered(record) or (not claimed and self._clashes(record))]
        self.claimed = claimed + inherited
        self.orphaned = [record for record in lost if record not in inherited]
        self.doubtful = [record for record in scores if not best[record] and record not in lost]

    def _names(self, places: Iterable[Path]) -> set[str]:
        return {name for place in places for name in names(place, self._folder)}

    def _scores(self) -> dict[Path, float]:
        """How surely each manifest that names one of our specs is ours."""
        own_names, outputs = self._names(self._places), self._new.files.keys()
        scores: dict[Path, float] = {}
        for record, old in self._recorded.items():
            if own_names.intersection(old.specs):
                places = {place for place in _marked(record) if place.exists() and self._names([place]) & own_names}
                if places & self._places or not old.files:
                    scores[record] = math.inf
                elif not places:  # a fresh checkout, or the spec has moved: go by the outputs in common
                    scores[record] = len(old.files.keys() & outputs) / len(old.files.keys() | outputs)
        return scores

    def _is_covered(self, record: Path) -> bool:
        return self._recorded[record].files.keys() <= self._new.files.keys()

    def _clashes(self, record: Path) -> bool:
        """Whether we give one of its files another text, as two commands that share a folder cannot."""
        return any(self._new.files.get(path, digest) != digest for path, digest in self._recorded[record].files.items())

    def _has_lost_its_specs(self, record: Path) -> bool:
        marked = _marked(record)
        if any(map(_is_spec, marked)):
            return False
        if {place.parent for place in marked} & {place.parent for place in self._places}:
            return True  # they lay beside ours
        wanted, output = set(self._recorded[record].specs), self._folder.resolve()
        for count, (parent, folders, files) in enumerate(os.walk(self._project())):
            if count == _MAX_FOLDERS:
                return bool(marked)
            found = [Path(parent, name) for name in wanted.intersection([*folders, *files])]
            if wanted.intersection(names(Path(parent), output) if output.is_relative_to(parent) else ()):
                found.append(Path(parent))
            if any(path.resolve() not in self._places and _is_spec(path) for path in found):
                return False
            folders[:] = [name for name in folders if name != ".git"]
        return True

    def _project(self) -> Path:
        """The checkout, or else the current folder, or else the nearest one, that holds the output and our specs."""
        output = self._folder.resolve()
        above = [up for up in (output, *output.parents) if all(place.is_relative_to(up) for place in self._places)]
        if checkouts := [up for up in above if (up / ".git").exists()]:
            return checkouts[0]
        return above[0] if above and Path.cwd() not in above else Path.cwd()


def _is_spec(path: Path) -> bool:
    try:
        return path.is_file() or bool(specs_in(path))
    except OSError:
        return False


def _marked(record: Path) -> list[Path]:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            paths = os.fsdecode(os.getxattr(record, _ATTRIBUTE)).split("\0")
            return [(record.parent / path).resolve() for path in paths]
    return []
