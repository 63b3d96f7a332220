"""`op: views`: a header with which C programs describe the two sides of a copy."""

from collections.abc import Iterator

from ttlgen.operators.move.units import RANK
from ttlgen.output import Output
from ttlgen.spec import schema
from ttlgen.spec.model import Spec


def outputs(spec: Spec) -> Iterator[Output]:
    for name, kernel in spec.kernels.items():
        if isinstance(kernel, schema.Views):
            yield Output(f"kernels/{name}.h", "move/views.h.j2", name.location, {"rank": RANK})
