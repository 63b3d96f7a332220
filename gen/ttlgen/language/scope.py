"""The variables of `compute` text while it is unrolled."""

import itertools
from collections import ChainMap
from dataclasses import dataclass, field
from functools import cached_property

from ttlgen.language.graph import Expr
from ttlgen.spec.types import ElementType


@dataclass(eq=False)
class Variable:
    """A local, or an output; an output's channels are its elements."""

    name: str
    element: ElementType
    shape: tuple[int, ...] = ()
    is_const: bool = False
    is_bool: bool = False

    @cached_property
    def places(self) -> list["Place"]:
        return [(self, index) for index in itertools.product(*map(range, self.shape))]


@dataclass
class Returns:
    """What a function that is being inlined has returned so far."""

    element: ElementType
    is_bool: bool
    found: list[tuple[Expr, Expr]] = field(default_factory=list)  # a test and a value; the first test that holds wins
    tests: list[Expr] = field(default_factory=list)  # that lead to the present statement
    are_complete: bool = False  # every path to the present statement has returned


Place = tuple[Variable, tuple[int, ...]]
Names = ChainMap[str, Variable]
# None: assigned on some paths only.
Values = ChainMap[Place, Expr | None]
