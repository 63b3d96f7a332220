"""Errors that users see, in the form that compilers print."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Location:
    """A place in a file. Lines and columns count from 1."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Error(Exception):
    """Bad input: where it is, and what is wrong with it."""

    def __init__(self, where: object, message: str) -> None:
        super().__init__(f"{where}: error: {message}")
        self._where, self.message = str(where), message

    def __reduce__(self) -> tuple[type["Error"], tuple[str, str]]:
        """A process pool hangs on an exception that it cannot unpickle."""
        return Error, (self._where, self.message)


class TooLittleMemory(Error):
    def __init__(self, where: object, what: str, needed: int, limit: int) -> None:
        super().__init__(where, f"{what} {needed} bytes of local memory, but may have only {limit}")
        self.needed = needed


def unknown(where: Location, kind: str, found: str, allowed: Iterable[str], summary: str = "") -> Error:
    """The error for a word that is none of those allowed. A summary stands in for a long list."""
    found, choices = found[:100], list(allowed)
    closest = difflib.get_close_matches(found, choices, n=1)
    hint = f" (did you mean '{closest[0]}'?)" if closest else ""
    return Error(where, f"unknown {kind} {found!r}{hint}; allowed: {summary or ', '.join(choices) or 'none'}")
