"""What a kernel's callers see. The C struct, the OpenCL arguments and the Python call all follow from it."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from ttlgen.errors import Location
from ttlgen.operators import support
from ttlgen.operators.layout import Layout
from ttlgen.output import Output
from ttlgen.plan.launches import STEP_ARGUMENT_BYTES
from ttlgen.spec.schema import Target
from ttlgen.spec.types import ElementType
from ttlgen.targets.dialect import OPENCL, PLAIN_C, C

MAX_PLAIN_STACK = 4096  # the bytes of scratch memory that a plain kernel may take from the stack
_ARGUMENT_BYTES = 1024  # what every OpenCL device of the full profile takes
_LAUNCHER_SYMBOLS = (
    "args options refusal local_bytes entry plan full_plan build from_program launch launch_batch release"
)
_PACKING_SYMBOLS = "_pack", "_packed_bytes", "_cl_pack", "_cl_packed_bytes", "_cl_pack_plan"
_PARSED_WITH = dict.fromkeys(("TTLGEN_GPU", "_OPENMP", "cl_khr_fp64", "__STDC_HOSTED__"), "1")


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
    may_alias: tuple[str, ...] = ()  # for an output: the inputs that it may replace in place


class Scalar(NamedTuple):
    name: str
    element: ElementType
    default: int | None = None  # in Python


class Packing(NamedTuple):
    """Of a constant input that may be laid out beforehand. Its last field is `packing`, which says what that suits."""

    operand: str
    factor: tuple[str, ...]  # the members of a ttlgen_factor, as C
    order: str  # whatever else in the spec decides where an element goes
    max_unit: int  # every processor pads the columns to a divisor of this
    lane_bytes: int

    @property
    def digest(self) -> int:
        return zlib.crc32(f"{support.VERSION} {self.order}".encode())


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
    plain: bool = False  # whether the C function is ISO C11
    is_buffered: bool = False  # whether TTL moves its tiles
    engine_context: str = ""  # the name of the C struct's member for its engine's context, if that takes one
    may_fail: bool = False  # whether its engine can
    has_small_stack: bool = False  # whether the spec limits its local memory, and so its stack too
    has_workspace: bool = False  # whether the C function's scratch memory depends on the sizes
    # Why a call with this layout and these scalars is beyond the limits, if there is more to say than its shapes.
    explain_size: Callable[[Layout, Mapping[str, int | float]], str | None] = lambda layout, scalars: None
    explain_memory: Callable[[Layout, Mapping[str, int | float]], str | None] = lambda layout, scalars: None
    packing: Packing | None = None
    refuses_sizes: tuple[str, ...] = ()  # conditions in C, tested in turn before the operands' dimensions

    @property
    def members(self) -> set[str]:
        return {*self.sizes, *(each.name for each in self.operands), *(each.name for each in self.scalars)}

    @property
    def packed_operand(self) -> Operand | None:
        return next((each for each in self.operands if self.packing and each.name == self.packing.operand), None)

    def alias_bits(self, operand: Operand) -> int:
        return sum(1 << index for index, other in enumerate(self.operands) if other.name in operand.may_alias)

    @property
    def has_layout_buffer(self) -> bool:
        """Whether the operands' offsets and fields are too many for OpenCL arguments, and so travel in a buffer."""
        return self._argument_bytes(self._layout_numbers) > _ARGUMENT_BYTES

    @property
    def argument_bytes(self) -> int:
        """Of each OpenCL kernel that does the work in one launch."""
        return self._argument_bytes(1 if self.has_layout_buffer else self._layout_numbers)

    @property
    def step_argument_bytes(self) -> int:
        """Of each that is one of several launches."""
        return self.argument_bytes + STEP_ARGUMENT_BYTES

    @property
    def _layout_numbers(self) -> int:
        return sum(1 + len(operand.fields) for operand in self.operands)

    def _argument_bytes(self, for_layout: int) -> int:
        """The sizes, the number of batches and the buffers take 8 bytes each, and a scalar at most that."""
        return 8 * (len(self.sizes) + 1 + len(self.operands) + for_layout + len(self.scalars))

    @property
    def symbols(self) -> tuple[str, ...]:
        """What the kernel's files declare."""
        launcher = (f"_cl_{part}" for part in _LAUNCHER_SYMBOLS.split())
        optional = *["_scratch_bytes"] * self.has_workspace, *_PACKING_SYMBOLS * bool(self.packing)
        return tuple(self.name + end for end in ("", "_batch", "_args", "_cl", *optional, *launcher))


def outputs(interface: Interface, family: str, target: Target, context: Mapping[str, object]) -> Iterator[Output]:
    """A kernel's files for one target. The family's folder of templates holds its C, its OpenCL and its launch rule."""

    def output(suffix: str, template: str, embeds: str | None = None, **more: object) -> Output:
        dialect = PLAIN_C if interface.plain and target == "c" else C
        common = {"interface": interface, "name": interface.name, "dialect": dialect, "version": support.VERSION}
        everything = {**common, "plain": dialect.is_plain, "tiled": None, **context, **more}
        path = f"kernels/{interface.name}{suffix}"
        return Output(path, template, interface.origin, everything, interface.symbols, embeds, _PARSED_WITH)

    if interface.packing:
        yield from support.outputs("packing", interface.origin)
    if target == "c":
        stack = 0 if interface.has_small_stack else MAX_PLAIN_STACK
        libraries = *["m"] * bool(context["uses_floats"]), *["OpenMP"] * (not interface.plain)
        yield output(".h", "kernel/function.h.j2", max_plain_stack=stack)
        yield replace(output(".c", f"{family}/kernel.c.j2", max_plain_stack=stack), libraries=libraries)
        yield from support.outputs("plain" if interface.plain else "c", interface.origin)
        if interface.is_buffered:
            yield from support.outputs("buffered plain" if interface.plain else "buffered c", interface.origin)
    else:
        yield (source := output(".cl", f"{family}/kernel.cl.j2", dialect=OPENCL))
        yield output("_cl.h", "kernel/launcher.h.j2")
        libraries = ("m",) * bool(context.get("loop_check") and context["uses_floats"])
        yield replace(output("_cl.c", f"{family}/launcher.c.j2", embeds=source.path), libraries=libraries)
        yield from support.outputs("launcher", interface.origin)
