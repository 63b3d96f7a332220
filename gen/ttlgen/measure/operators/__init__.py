"""A module for each operator, named after it, with the trials that check a kernel and the arrays that time it."""

import importlib
from collections.abc import Iterator
from typing import Any, Protocol, cast

from ttlgen.measure.extents import Extents, Size
from ttlgen.measure.trial import Trial
from ttlgen.operators.families import Design


class Operator(Protocol):
    """Each function takes a design of the operator's own class."""

    def trials(self, design: Any) -> Iterator[Trial]: ...

    def extents(self, design: Any, size: Size) -> Extents: ...


def operator_of(design: Design) -> Operator:
    return cast(Operator, importlib.import_module(f"{__name__}.{design.op}"))
