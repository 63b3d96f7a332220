"""Gives each thing in generated code a name of its own, as near as possible to the user's."""

import re
from collections.abc import Iterable

from ttlgen.spec import names

_WORK_ITEM_FUNCTIONS = {
    f"get_{what}" for what in ("global_id", "global_size", "group_id", "local_id", "local_size", "num_groups")
}


class Namer:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._next_number: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        stem = "_".join(re.findall(r"[A-Za-z0-9]+", wanted))[: names.MAX_LENGTH]
        if (
            not stem[:1].isalpha()
            or names.is_reserved(stem)
            or names.is_reserved(f"{stem}_2")
            or stem in _WORK_ITEM_FUNCTIONS
        ):
            stem = f"my_{stem}".rstrip("_")
        name = stem
        while name in self.taken:
            self._next_number[stem] = self._next_number.get(stem, 1) + 1
            name = f"{stem}_{self._next_number[stem]}"
        self.taken.add(name)
        return name
