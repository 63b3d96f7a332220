"""The list of files that some specs ask for. Writing, checking and listing all start from it."""

from collections.abc import Iterable, Iterator

from ttlgen.errors import Error
from ttlgen.kernels import acl, families
from ttlgen.kernels.move import views
from ttlgen.library import iterator, ttl
from ttlgen.output import Output
from ttlgen.spec.model import Spec


def plan(specs: Iterable[Spec]) -> list[Output]:
    outputs: dict[str, Output] = {}
    owners: dict[str, Output] = {}
    for spec in specs:
        for output in _outputs(spec):
            # Some file systems ignore letter case.
            first = outputs.setdefault(output.path.lower(), output)
            if first is not output:
                raise Error(output.origin, f"this yields {output.path}, and {first.origin} yields {first.path}")
            for symbol in output.symbols:
                if (owner := owners.setdefault(symbol, output)).origin is not output.origin:
                    raise Error(output.origin, f"this declares '{symbol}', and so does {owner.origin}")
    return list(outputs.values())


def _outputs(spec: Spec) -> Iterator[Output]:
    yield from ttl.outputs(spec)
    yield from iterator.outputs(spec)
    yield from acl.outputs(spec)
    yield from views.outputs(spec)
    for name, written in spec.kernels.items():
        if design := families.design(name, written):
            yield from design.outputs(spec.targets)
