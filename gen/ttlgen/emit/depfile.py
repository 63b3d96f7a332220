"""A dependency file in the form that Make and Ninja read."""

import re
from collections.abc import Iterable
from pathlib import Path

from ttlgen.errors import Error


def depfile(targets: Iterable[Path], inputs: Iterable[Path]) -> str:
    names = [_escaped(path) for path in dict.fromkeys(inputs)]
    rule = " ".join(map(_escaped, targets)) + ":" + "".join(f" \\\n  {name}" for name in names)
    # An empty rule for each input keeps Make going when that input is later removed.
    return rule + "\n" + "".join(f"\n{name}:\n" for name in names)


def _escaped(path: Path) -> str:
    name = path.as_posix()
    if not name.isprintable():
        raise Error(repr(name), "a depfile cannot hold this path")
    return re.sub(r"[ #]|:(?!/)", r"\\\g<0>", name).replace("$", "$$")
