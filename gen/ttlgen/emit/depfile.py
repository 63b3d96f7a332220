"""A dependency file in the form that Make and Ninja read."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ttlgen.emit.files import check_is_ours
from ttlgen.errors import Error

# Make gives these a meaning in a rule, and no way of escaping them suits Ninja too.
_UNSPEAKABLE = re.compile(r"[;=|\\]|\)$")


def depfile(targets: Iterable[Path], inputs: Iterable[Path]) -> bytes:
    names = [_escaped(path) for path in dict.fromkeys(inputs)]
    rule = " ".join(_as_target(_escaped(path)) for path in targets) + ":" + "".join(f" \\\n  {name}" for name in names)
    # An empty rule for each input keeps Make going when that input is later removed.
    # CMake before 3.23 rejects the whole file unless a space follows the colon.
    return os.fsencode(rule + "\n" + "".join(f"\n{_as_target(name)}: \n" for name in names))


def check_destination(path: Path, other_files: Iterable[Path]) -> None:
    """A forgotten argument of --depfile must not cost the user a file."""
    if path.suffix.lower() in (".yaml", ".yml") or path.resolve() in map(Path.resolve, other_files):
        raise Error(path, "the depfile would replace a spec, an input or an output; give it a name of its own")
    check_is_ours(path, rb"\Z|[^\n]*: \\\n  ")  # empty, or a rule as we lay it out


def _escaped(path: Path) -> str:
    name = path.as_posix()
    if not name.isprintable() or _UNSPEAKABLE.search(name):
        raise Error(repr(name), "a depfile cannot hold a path with ; = | \\, a control character or a final )")
    # Make reads a name as a wildcard. Ninja knows no escape for that, so there is one only where it is needed.
    if any(match != name for match in glob.iglob(name)):  # noqa: PTH207
        name = re.sub(r"[*?[]", r"\\\g<0>", name)
    return re.sub(r"[ #]|:(?!/)", r"\\\g<0>", name).replace("$", "$$")


def _as_target(name: str) -> str:
    return name.replace("%", r"\%")  # or else the rule would be a pattern
