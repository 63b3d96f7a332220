"""Gives each thing in generated code a name of its own, as near as possible to the user's."""

import re
from collections.abc import Iterable

from ttlgen.spec import names


class Namer:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._next_number: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        stem = "_".join(re.findall(r"[A-Za-z0-9]+", wanted))[: names.MAX_LENGTH]
        if not stem[:1].isalpha() or names.is_reserved(stem) or names.is_reserved(f"{stem}_2"):
            stem = f"my_{stem}".rstrip("_")
        name = stem
        while name in self.taken:
            self._next_number[stem] = self._next_number.get(stem, 1) + 1
            name = f"{stem}_{self._next_number[stem]}"
        self.taken.add(name)
        return name
