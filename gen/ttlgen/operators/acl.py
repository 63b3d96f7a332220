"""The copy kernels of the Arm Compute Library."""

from collections.abc import Iterator

from ttlgen.output import Output
from ttlgen.spec import schema
from ttlgen.spec.model import Spec
from ttlgen.spec.types import SCALARS

# The host's build options that leave no part of the file out.
_EVERY_OPTION = {"DATA_TYPE": "uchar", "VEC_SIZE": "16", "REALIGN_ROWS": "1"} | dict.fromkeys(
    ("LAST_ACCESSED_X", "DEPTH", "PAD00", "PAD10", "PAD20", "PAD21", "PAD30"), "1"
)


def outputs(spec: Spec) -> Iterator[Output]:
    unsigned = {element.size: element.name for element in SCALARS.values() if element.kind == "unsigned"}
    words = {element.name: unsigned[element.size] for element in SCALARS.values()}
    for name, kernel in spec.kernels.items():
        if isinstance(kernel, schema.AclCopy):
            yield Output(
                f"acl/{name}.cl", "acl/copy_tensor.cl.j2", name.location, {"words": words}, defines=_EVERY_OPTION
            )
