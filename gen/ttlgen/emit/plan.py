"""The list of files that some specs ask for. Writing, checking and listing all start from it."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ttlgen.errors import Error, Guard, Location
from ttlgen.library import iterator
from ttlgen.operators import acl, families
from ttlgen.operators.move import views
from ttlgen.output import Output
from ttlgen.spec.model import Spec


def plan(specs: Iterable[Spec], guard: Guard = contextlib.nullcontext) -> list[Output]:
    """A file that two specs have from one include is listed twice; rendering sees that they agree on it."""
    planned: list[Output] = []
    outputs: dict[str, Output] = {}
    owners: dict[str, Output] = {}
    support: dict[tuple[str, Path | None], Output] = {}
    for spec in specs:
        for output in _outputs(spec, guard):
            if output.is_support:
                support.setdefault((output.path, spec.style.templates), replace(output, style=spec.style))
                continue
            planned.append(replace(output, style=spec.style))
            # Some file systems ignore letter case.
            first = outputs.setdefault(output.path.lower(), output)
            if first is not output:
                if first.path == output.path and _is_read_twice(first.origin, output.origin):
                    continue
                raise Error(output.origin, f"this yields {output.path}, and {first.origin} yields {first.path}")
            for symbol in output.symbols:
                if (owner := owners.setdefault(symbol, output)).origin is not output.origin:
                    raise Error(output.origin, f"this declares '{symbol}', and so does {owner.origin}")
    return [*planned, *support.values()]


def _is_read_twice(one: Location, other: Location) -> bool:
    return (one.line, one.column) == (other.line, other.column) and Path(one.file).samefile(other.file)


def _outputs(spec: Spec, guard: Guard) -> Iterator[Output]:
    if spec.ttl:
        from ttlgen.library import ttl  # which a spec of kernels need not wait for

        yield from ttl.outputs(spec)
    yield from iterator.outputs(spec)
    yield from acl.outputs(spec)
    yield from views.outputs(spec)
    for name, written in spec.functions.items():
        with guard():
            yield from families.design(name, written).outputs(spec.targets)
