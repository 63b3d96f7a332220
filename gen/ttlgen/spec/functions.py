"""The `functions` of specs and kernels, and which of them each kernel may use."""

from collections.abc import Iterable
from dataclasses import dataclass

from ttlgen.spec.text import Text


@dataclass(frozen=True, eq=False)
class Functions:
    """The `functions` of one file."""

    text: Text
    included: tuple["Functions", ...]  # those of every file that it includes, however indirectly


def of_file(text: Text | None, included: Iterable[tuple[Functions, ...]]) -> tuple[Functions, ...]:
    """What a file's kernels may use. An included spec means the same, whatever includes it."""
    found = tuple(dict.fromkeys(each for part in included for each in part))
    return (*found, Functions(text, found)) if text else found
