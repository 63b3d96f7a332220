"""Which code designs each kind of kernel."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from ttlgen.kernels.interface import Interface
from ttlgen.output import Output
from ttlgen.spec import names, schema
from ttlgen.spec.text import Text


class Design(Protocol):
    """A kernel that has a C function and an OpenCL launcher."""

    @property
    def interface(self) -> Interface: ...

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]: ...


def design(name: Text, written: schema.Kernel) -> Design | None:
    """None for a kernel that is only a file. Each family is imported when needed, so that commands start fast."""
    if isinstance(written, schema.AclCopy | schema.Views):
        return None
    names.check_function_name(name)
    match written:
        case schema.Compute():
            from ttlgen.kernels.compute.design import ComputeDesign

            return ComputeDesign(name, written)
        case schema.Gemm():
            from ttlgen.kernels.gemm.design import GemmDesign

            return GemmDesign(name, written)
        case schema.Copy():
            from ttlgen.kernels.move.copy import CopyDesign

            return CopyDesign(name, written)
        case schema.Pad():
            from ttlgen.kernels.move.pad import PadDesign

            return PadDesign(name, written)
        case schema.Scale():
            from ttlgen.kernels.scale import ScaleDesign

            return ScaleDesign(name, written)
