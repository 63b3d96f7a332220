"""Which manifests in an output folder are those of this command's earlier runs.

A manifest knows specs by their last names, so that its bytes are the same everywhere. Two specs can share a name, so
their paths go into an extended attribute of the manifest, which stays on this machine.
"""

import contextlib
import math
import os
import sys
from collections.abc import Iterable, Mapping, Set
from pathlib import Path

from ttlgen.emit.manifest import Manifest, names

_ATTRIBUTE = "user.ttlgen.specs"


def mark(record: Path, arguments: Iterable[Path]) -> None:
    """Note where the specs lie, as seen from the manifest, so that the project can move as a whole."""
    if sys.platform == "linux":
        paths = {os.path.relpath(argument.resolve(), record.parent.resolve()) for argument in arguments}
        with contextlib.suppress(OSError):  # not every file system has such attributes
            os.setxattr(record, _ATTRIBUTE, b"\0".join(map(os.fsencode, sorted(paths))))


def claims(recorded: Mapping[Path, Manifest], specs: list[Path], outputs: Set[str]) -> tuple[list[Path], list[Path]]:
    """The manifests to take over, and those of the same names about which nothing can be told."""
    own_names, own_places = names(specs), {spec.resolve() for spec in specs}
    scores: dict[Path, float] = {}
    for record, old in recorded.items():
        if own_names.intersection(old.specs):
            places = {place for place in _marked(record) if place.exists() and names([place]) <= own_names}
            if places & own_places or not old.files:
                scores[record] = math.inf
            elif not places:  # a fresh checkout, or the spec has moved: go by the outputs in common
                scores[record] = len(old.files.keys() & outputs) / len(old.files.keys() | outputs)
    best = {
        record: max(score for rival, score in scores.items() if recorded[rival].specs == recorded[record].specs)
        for record in scores
    }
    return [record for record in scores if 0 < scores[record] == best[record]], [r for r in scores if not best[r]]


def _marked(record: Path) -> list[Path]:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            paths = os.fsdecode(os.getxattr(record, _ATTRIBUTE)).split("\0")
            return [(record.parent / path).resolve() for path in paths]
    return []
