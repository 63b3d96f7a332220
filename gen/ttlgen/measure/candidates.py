"""The choices that tuning tries for a kernel."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from ttlgen.errors import Error
from ttlgen.operators.families import Design
from ttlgen.spec.schema import Choices, Kind


def candidates(design: Design, kind: Kind) -> Iterator[Choices]:
    """Those that fit, and that differ from the default and from each other. Single changes come first."""
    options = design.options(kind)
    combinations: Iterator[Any] = itertools.product(*((None, *values) for values in options.values()))
    seen = {design.outcome(kind, Choices())}
    for values in sorted(combinations, key=lambda values: -values.count(None)):
        choices = Choices(**dict(zip(options, values, strict=True)))
        with contextlib.suppress(Error):
            if (outcome := design.outcome(kind, choices)) not in seen:
                seen.add(outcome)
                yield choices
