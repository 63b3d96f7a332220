"""What a kernel's callers see. The C struct, the OpenCL arguments and the Python call all follow from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ttlgen.compute.dialect import OPENCL, C
from ttlgen.errors import Location
from ttlgen.output import Output
from ttlgen.spec.schema import Target
from ttlgen.spec.types import ElementType


class Dimension(NamedTuple):
    """As C expressions, in which `args` is the struct and `batches` the number of batches."""

    size: str
    stride: str


@dataclass(frozen=True)
class Operand:
    """Memory that a kernel reads or writes."""

    name: str
    element: ElementType
    is_output: bool
    fields: tuple[str, ...]  # its own sizes and strides; in C, an operand with none is a bare pointer
    dimensions: tuple[Dimension, ...]
    note: str
    is_read_if: str | None = None  # for an output: the scalar that, unless it is 0, makes its old values count


class Scalar(NamedTuple):
    name: str
    element: ElementType
    default: int | None = None  # in Python


@dataclass(frozen=True)
class Interface:
    name: str
    origin: Location
    description: tuple[str, ...]  # lines for the function's comment
    sizes: tuple[str, ...]
    operands: tuple[Operand, ...]
    scalars: tuple[Scalar, ...]
    scratch: str  # the name of the C struct's member for scratch memory
    entries: tuple[str, ...] = ("cpu", "gpu", "gpu_aligned")  # the OpenCL kernels: a CPU's first, and a GPU's second

    @property
    def symbols(self) -> tuple[str, ...]:
        """What the kernel's files declare."""
        launcher = (
            "args",
            "options",
            "local_bytes",
            "plan",
            "build",
            "from_program",
            "launch",
            "launch_batch",
            "release",
        )
        return tuple(self.name + end for end in ("", "_batch", "_args", "_cl", *(f"_cl_{part}" for part in launcher)))


def outputs(interface: Interface, family: str, target: Target, context: Mapping[str, object]) -> Iterator[Output]:
    """A kernel's files for one target. The family's folder of templates holds its C, its OpenCL and its launch rule."""

    def output(suffix: str, template: str, embeds: str | None = None, **more: object) -> Output:
        everything = {"interface": interface, "name": interface.name, "dialect": C, **context, **more}
        path, defines = f"kernels/{interface.name}{suffix}", {"TTLGEN_GPU": "1", "_OPENMP": "1", "cl_khr_fp64": "1"}
        return Output(path, template, interface.origin, everything, interface.symbols, embeds, defines)

    if target == "c":
        yield output(".h", "kernel/function.h.j2")
        yield output(".c", f"{family}/kernel.c.j2")
    else:
        yield (source := output(".cl", f"{family}/kernel.cl.j2", dialect=OPENCL))
        yield output("_cl.h", "kernel/launcher.h.j2")
        yield output("_cl.c", f"{family}/launcher.c.j2", embeds=source.path)
