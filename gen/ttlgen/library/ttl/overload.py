"""One row of the table of overloads, and the two things made from it: a function, and arms for C's _Generic."""

import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ttlgen.library.ttl.elements import Element

_WIDTH = 120
PLACEHOLDER = Element("##T##", "type")  # a type for the preprocessor to fill in


@dataclass(frozen=True)
class Overload:
    returns: str
    name: str
    variant: str  # C calls the function name_variant
    parameters: str
    body: tuple[str, ...]
    keys: tuple[str, ...] = ()  # the types of argument for which _Generic picks it
    refuses: tuple[tuple[str, str], ...] = ()  # types that must not compile, and why
    group: str = ""  # where several headers add to one name, which of them this is from
    doc: tuple[str, ...] = ()

    @property
    def lines(self) -> list[str]:
        head = f"static inline {declare(self.returns, '__TTL_OVERLOAD')}({self.name}, {self.variant})("
        whole = f"{head}{self.parameters}) {{ {' '.join(self.body)} }}"
        if len(whole) <= _WIDTH:
            return [whole]
        signature = [f"{head}{self.parameters}) {{"]
        if len(signature[0]) > _WIDTH:
            signature = [head, *_fold(f"{self.parameters}) {{", "        ")]
        return [*signature, *(f"    {statement}" for statement in self.body), "}"]


@dataclass(frozen=True)
class Arms:
    """A macro that gives the associations of one name for an element type."""

    name: str
    replaces: bool
    arms: list[tuple[str, str]]


Table = Callable[[Element], Iterable[Overload]]


def arms(table: Table) -> list[Arms]:
    macros: dict[str, Arms] = {}
    for row in table(PLACEHOLDER):
        name = "_".join(filter(None, (row.name, row.group, "arms")))
        macro = macros.setdefault(name, Arms(name, bool(row.group), []))
        macro.arms.extend((key, f"{row.name}_{row.variant}".removesuffix("##")) for key in row.keys)
        macro.arms.extend((key, f'"{reason}"') for key, reason in row.refuses)
    return list(macros.values())


def declare(kind: str, name: str) -> str:
    return kind + name if kind.endswith("*") else f"{kind} {name}"


def _fold(parameters: str, indent: str) -> list[str]:
    """Lines that break only after commas."""
    glued = ", ".join(parameter.replace(" ", "\0") for parameter in parameters.split(", "))
    lines = textwrap.wrap(glued, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_long_words=False)
    return [line.replace("\0", " ") for line in lines]
