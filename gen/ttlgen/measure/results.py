"""Keeps what tuning finds."""

import msgspec

from ttlgen.emit.files import write_whole
from ttlgen.kernels import families
from ttlgen.runtime.build import Recipe
from ttlgen.spec import model, tuning
from ttlgen.spec.schema import Choices, Kind, Schedule
from ttlgen.spec.text import Text

WORTHWHILE = 1.03  # a smaller gain is noise


class Results:
    """A spec's tuning file. It is written whole after each change, so an interrupt loses nothing."""

    def __init__(self, spec: model.Spec) -> None:
        self._spec = spec
        self.path = spec.tuning or spec.path.with_suffix(".tuning")
        self._digests = {str(name): tuning.digest(written) for name, written in spec.functions.items()}
        self._written = {str(name): written for name, written in spec.functions.items()}
        stored = tuning.read(self.path) if self.path.exists() else {}
        self._entries = {str(name): entry for name, entry in stored.items() if entry.digest == self._digests.get(name)}

    def schedule(self, name: str) -> Schedule:
        return self._entries[name].schedule if name in self._entries else self._written[name].schedule or Schedule()

    def recipe(self, name: str, kind: Kind, choices: Choices | None, alias: str | None = None) -> Recipe:
        """The kernel as it would be if these choices were recorded."""
        written = self._written[name].changed(schedule=self._with(name, kind, choices))
        return Recipe(families.design(Text(alias or name, written.at()), written), written, self._spec.style)

    def advice(self) -> list[str]:
        if self._spec.tuning or not self._entries:
            return []
        return [f"To use the results, add to {self._spec.path}: tuning: {self.path.name}"]

    def record(self, name: str, kind: Kind, choices: Choices | None) -> None:
        self._entries[name] = tuning.Entry(self._digests[name], self._with(name, kind, choices))
        write_whole(self.path, tuning.text_of(self._entries).encode())

    def _with(self, name: str, kind: Kind, choices: Choices | None) -> Schedule:
        return msgspec.structs.replace(self.schedule(name), **{kind: choices})


def describe(choices: Choices) -> str:
    return ", ".join(f"{key} {value}" for key, value in msgspec.structs.asdict(choices).items() if value is not None)


def summary(name: str, kind: Kind, best: Choices | None, gain: float, tried: str) -> str:
    verdict = f"{describe(best)} is {gain:.2f} times as fast as the default" if best else "the default stands"
    return f"{name} on {kind}: {verdict} ({tried} candidates tried)"
