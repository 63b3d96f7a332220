"""The variables of `compute` text while it is unrolled."""

import itertools
from collections import ChainMap
from dataclasses import dataclass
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
    is_top_level: bool = False
    is_reassigned: bool = False
    is_stage: bool = False

    @cached_property
    def places(self) -> list["Place"]:
        return [(self, index) for index in itertools.product(*map(range, self.shape))]


Place = tuple[Variable, tuple[int, ...]]
Names = ChainMap[str, Variable]
# None: assigned on some paths only.
Values = ChainMap[Place, Expr | None]
