"""Which code designs each kind of kernel."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from ttlgen.operators.interface import Interface
from ttlgen.operators.layout import Layout, Placed
from ttlgen.output import Output
from ttlgen.spec import names, schema
from ttlgen.spec.text import Text


class Design(Protocol):
    """A kernel that has a C function and an OpenCL launcher."""

    op: str  # as in a spec. The module of this name in measure/operators/ checks and times the kernel.

    @property
    def interface(self) -> Interface: ...

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]: ...

    def layout(self, arrays: Mapping[str, Placed]) -> Layout:
        """The arguments for a call with these arrays. Raises ValueError if their shapes do not go together."""

    def options(self, kind: schema.Kind) -> Mapping[str, Sequence[object]]:
        """The keys of `Choices` that are worth tuning on this kind of device, each with its values, likeliest first."""

    def outcome(self, kind: schema.Kind, choices: schema.Choices) -> Hashable:
        """What these choices come to: equal for choices that give the same code, and an Error if they cannot fit."""


class PackingDesign(Design, Protocol):
    """One whose interface has a `packing`."""

    def layout_for_packing(self, array: Placed) -> Layout:
        """The sizes that follow from that operand alone, with 0 for the others, and its fields."""


def design(name: Text, written: schema.Function) -> Design:
    """Each family is imported when needed, so that commands start fast."""
    names.check_function_name(name)
    if not isinstance(written, schema.Compute) and (written.local_memory or written.engine):
        return _tiled(name, written)
    match written:
        case schema.Compute():
            from ttlgen.operators.compute.design import ComputeDesign

            if written.engine and written.scheme == "double":
                direct = ComputeDesign(name, written.changed(scheme="direct", tile=None))
                if direct.program.has_steps or direct.pipeline.has_rounds:
                    return _tiled(name, written)
            return ComputeDesign(name, written)
        case schema.Gemm():
            from ttlgen.operators.gemm.design import GemmDesign

            return GemmDesign(name, written)
        case schema.Conv():
            from ttlgen.operators.conv.design import ConvDesign

            return ConvDesign(name, written)
        case schema.Copy():
            from ttlgen.operators.move.copy import CopyDesign

            return CopyDesign(name, written)
        case schema.Pad():
            from ttlgen.operators.move.pad import PadDesign

            return PadDesign(name, written)
        case schema.Scale():
            from ttlgen.operators.scale.convolution import ConvolutionDesign, convolves
            from ttlgen.operators.scale.design import ScaleDesign

            return (ConvolutionDesign if convolves(written) else ScaleDesign)(name, written)
    raise NotImplementedError(written)


def _tiled(name: Text, written: schema.Function) -> Design:
    from ttlgen.operators.scale.convolution import convolves
    from ttlgen.operators.tiled import compute, conv, copy, gemm, resized

    if isinstance(written, schema.Scale):
        return (resized.TiledConvolution if convolves(written) else resized.TiledScale)(name, written)
    kinds: dict[type, Callable[[Text, Any], Design]] = {
        schema.Compute: compute.TiledCompute,
        schema.Conv: conv.TiledConv,
        schema.Gemm: gemm.TiledGemm,
        schema.Copy: copy.TiledCopy,
        schema.Pad: resized.TiledPad,
    }
    return kinds[type(written)](name, written)
