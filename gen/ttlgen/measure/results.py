"""Keeps what tuning finds."""

import msgspec

from ttlgen.emit.files import locked, write_whole
from ttlgen.runtime.build import Recipe, recipe_of
from ttlgen.spec import model, tuning
from ttlgen.spec.schema import Choices, Kind, Schedule
from ttlgen.spec.text import Text

WORTHWHILE = 1.03  # a smaller gain is noise


class Results:
    """A spec's tuning file. Each change is written at once, so an interrupt loses nothing."""

    def __init__(self, spec: model.Spec) -> None:
        self._spec = spec
        self.path = spec.tuning or spec.path.with_suffix(".tuning")
        self._kernels = {str(name): (name, written) for name, written in spec.functions.items()}
        self._file = tuning.File(self.path, spec.path)

    def schedule(self, name: str) -> Schedule:
        key, written = self._kernels[name]
        return self._file.schedule(key, written) or written.schedule or Schedule()

    def recipe(self, name: str, kind: Kind, choices: Choices | None, alias: str | None = None) -> Recipe:
        """The kernel as it would be if these choices were recorded."""
        written = self._kernels[name][1].changed(schedule=self._with(name, kind, choices))
        return recipe_of(Text(alias or name, written.at()), written, self._spec.style)

    def advice(self) -> list[str]:
        if self._spec.tuning or not self.path.exists():
            return []
        return [f"To use the results, add to {self._spec.path}: tuning: {self.path.name}"]

    def record(self, name: str, kind: Kind, choices: Choices | None) -> None:
        path = self.path.resolve()  # specs may share the file through links
        with locked(path):
            self._file = tuning.File(path, self._spec.path)  # another run may have written since
            write_whole(path, self._file.text_with(*self._kernels[name], self._with(name, kind, choices)).encode())
            self._file = tuning.File(path, self._spec.path)

    def _with(self, name: str, kind: Kind, choices: Choices | None) -> Schedule:
        return msgspec.structs.replace(self.schedule(name), **{kind: choices})


def describe(choices: Choices) -> str:
    return ", ".join(f"{key} {value}" for key, value in msgspec.structs.asdict(choices).items() if value is not None)


def summary(name: str, kind: Kind, best: Choices | None, gain: float, tried: str) -> str:
    verdict = f"{describe(best)} is {gain:.2f} times as fast as the default" if best else "the default stands"
    return f"{name} on {kind}: {verdict} ({tried} candidates tried)"
