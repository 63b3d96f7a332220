"""A string that remembers where in a spec it was written."""

from dataclasses import replace
from typing import Self

from ttlgen.errors import Location


class Text(str):
    location: Location
    source: str  # as written, with quotes or a block header and its indentation

    def __new__(cls, value: str, location: Location, source: str | None = None) -> Self:
        text = super().__new__(cls, value)
        text.location = location
        text.source = value if source is None else source
        return text

    def __reduce__(self) -> tuple[type[Self], tuple[str, Location, str]]:
        return type(self), (str(self), self.location, self.source)

    def locate(self, index: int) -> Location:
        """Where the character at this index stands in the file."""
        # YAML folds and strips white space, so follow the other characters through the source.
        at = self.source.find("\n") if self.source[:1] in "|>" else 0 if self.source[:1] in "'\"" else -1
        for character in self[: index + 1]:
            if not character.isspace():
                at = max(at, self.source.find(character, at + 1))
        before = self.source[: max(at, 0)]
        lines = before.count("\n")
        column = len(before) - before.rfind("\n") if lines else self.location.column + len(before)
        return replace(self.location, line=self.location.line + lines, column=column)
