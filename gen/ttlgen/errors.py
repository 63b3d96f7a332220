"""Errors that users see, in the form that compilers print."""

import contextlib
import difflib
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

_lines = functools.lru_cache(1)(re.compile(r"\r\n|[\n\r\x85\u2028\u2029]").split)  # as YAML counts them
_MAX_ERRORS = 100  # since each may have cost as much time as a limit allows
_SHOWN = 100  # the characters of a long line

Guard = Callable[[], contextlib.AbstractContextManager[None]]
"""Goes around the work on one kernel or spec. It may keep an error for later, so that the others still get a turn."""


@dataclass(frozen=True)
class Location:
    """A place in a file. Lines and columns count from 1."""

    file: str
    line: int = 1
    column: int = 1
    text: str = field(default="", repr=False, compare=False)  # of the whole file

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The line, and a caret under the column. It is empty for a blank line."""
        line = "".join(_lines(self.text)[self.line - 1 : self.line]).rstrip()
        start = max(min(self.column - _SHOWN // 2, len(line) - _SHOWN), 0)
        shown = "".join(each if each.isprintable() else " " for each in line[start : start + _SHOWN])
        return f"\n{self.line:5} | {shown}\n      | {'^':>{self.column - start}}" if line else ""


class Error(Exception):
    """Bad input: where it is, and what is wrong with it."""

    def __init__(self, where: object, message: str) -> None:
        super().__init__(f"{where}: error: {message}{where.excerpt() if isinstance(where, Location) else ''}")
        self.where, self.message = where, message

    def __reduce__(self) -> tuple[type["Error"], tuple[object, str]]:
        """A process pool hangs on an exception that it cannot unpickle."""
        return Error, (self.where, self.message)


class TooLittleMemory(Error):
    def __init__(self, where: object, what: str, needed: int, limit: int) -> None:
        super().__init__(where, f"{what} {needed} bytes of local memory, but may have only {limit}")
        self.needed = needed


@contextlib.contextmanager
def every_error(earlier: Iterable[Error] = ()) -> Iterator[Guard]:
    """Gives a guard that keeps errors. At the end they are raised together, in the order of their lines."""
    kept = list(earlier)

    def together() -> ExceptionGroup[Error]:
        distinct = {str(error): error for error in kept}  # the kernels of one `each` share their mistakes
        return ExceptionGroup("bad input", sorted(distinct.values(), key=_position))

    @contextlib.contextmanager
    def guard() -> Iterator[None]:
        try:
            yield
        except Error as error:
            kept.append(error)
            if len(kept) >= _MAX_ERRORS:
                raise together() from None

    with guard():
        yield guard
    if kept:
        raise together()


def _position(error: Error) -> tuple[str, int]:
    return (error.where.file, error.where.line) if isinstance(error.where, Location) else (str(error.where), 0)


def unknown(where: Location, kind: str, found: str, allowed: Iterable[str], summary: str = "") -> Error:
    """The error for a word that is none of those allowed. A summary stands in for a long list."""
    found, choices = found[:100], list(allowed)
    closest = difflib.get_close_matches(found, choices, n=1)
    hint = f" (did you mean '{closest[0]}'?)" if closest else ""
    return Error(where, f"unknown {kind} {found!r}{hint}; allowed: {summary or ', '.join(choices) or 'none'}")
