"""Keeps what tuning finds."""

import msgspec

from ttlgen.emit.write import write_whole
from ttlgen.measure.device import Kind
from ttlgen.runtime.build import Recipe
from ttlgen.spec import model, tuning
from ttlgen.spec.schema import Choices, Schedule

WORTHWHILE = 1.03  # a smaller gain is noise


class Results:
    """A spec's tuning file. It is written whole after each change, so an interrupt loses nothing."""

    def __init__(self, spec: model.Spec) -> None:
        self._spec = spec
        self.path = spec.tuning or spec.path.with_suffix(".tuning")
        self._digests = {str(name): tuning.digest(written) for name, written in spec.kernels.items()}
        self._given = {str(name): getattr(written, "schedule", None) for name, written in spec.kernels.items()}
        stored = tuning.read(self.path) if self.path.exists() else {}
        self._entries = {str(name): entry for name, entry in stored.items() if entry.digest == self._digests.get(name)}

    def schedule(self, name: str) -> Schedule:
        return self._entries[name].schedule if name in self._entries else self._given[name] or Schedule()

    def applied_to(self, recipe: Recipe) -> Recipe:
        return recipe._replace(written=recipe.written.changed(schedule=self.schedule(recipe.design.interface.name)))

    def advice(self) -> list[str]:
        line = f"tuning: {self.path.name}"
        return (
            [] if self._spec.tuning or not self._entries else [f"To use the results, add to {self._spec.path}: {line}"]
        )

    def record(self, name: str, kind: Kind, choices: Choices | None) -> None:
        schedule = msgspec.structs.replace(self.schedule(name), **{kind: choices})
        self._entries[name] = tuning.Entry(self._digests[name], schedule)
        write_whole(self.path, tuning.text_of(self._entries).encode())


def describe(choices: Choices) -> str:
    return ", ".join(f"{key} {value}" for key, value in msgspec.structs.asdict(choices).items() if value)


def summary(name: str, kind: Kind, best: Choices | None, gain: float, tried: str) -> str:
    verdict = f"{describe(best)} is {gain:.2f} times as fast as the default" if best else "the default stands"
    return f"{name} on {kind}: {verdict} ({tried} candidates tried)"
