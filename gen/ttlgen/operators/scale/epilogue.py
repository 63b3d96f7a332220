"""How a scale's samples become elements of dst: for one column, and for vectors."""

from collections.abc import Sequence

from ttlgen import ir
from ttlgen.language.arithmetic import FLOAT, is_packed
from ttlgen.language.graph import Expr, in_order
from ttlgen.language.ranges import Ranges
from ttlgen.lower.epilogue import Epilogue
from ttlgen.lower.scalars import ARGS, Needs
from ttlgen.operators.move.resized import Resized
from ttlgen.plan.normalise import normalised
from ttlgen.plan.passes import Place, View
from ttlgen.spec.kernel import Tensor

_SAMPLES, _TO = ir.Name("samples"), ir.Name("to")


class ScaleEpilogue:
    """A column is one element where the text treats interleaved channels alike, and otherwise a pixel."""

    def __init__(self, scale: Resized) -> None:
        self._scale, self._program, self._ranges = scale, scale.program, Ranges()
        results, self.columns_per_pixel = normalised(self._program, self._ranges)
        self._results = {channel: value for (_, channel), value in results.items()}
        self._size = [ir.Name(scale.signature.size(axis)) for axis in "xy"]
        self._samples = self._program.kernel.inputs[0]

    def in_scalars(self, only_rounds: bool) -> tuple[list[ir.Statement], Needs]:
        """What turns one column's `samples` into elements of `to`."""
        scale = self._scale
        apart = ARGS.arrow("dst").dot("channel_stride") if scale.dst.planar else ir.value(1)
        results = {_TO[channel * apart]: value for channel, value in self._results.items()}
        roots = [] if only_rounds else list(results.values())
        given = {load: _SAMPLES[channel] for load, channel in _channels_read(roots).items()}
        epilogue = Epilogue(self._program, roots, self._ranges, self._size, given)
        if self._samples.element is not scale.element and is_packed(scale.element):
            epilogue.needs.helper("unpack", scale.element)
        if not only_rounds:
            return epilogue.storing(results), epilogue.needs
        statements: list[ir.Statement] = [ir.Comment("A blend stays in range, so the low bits of this sum round it.")]
        for channel, place in enumerate(results):
            biased = ir.Binary("+", _SAMPLES[channel], ir.Literal(1.5 * 2**23, FLOAT))
            bits = ir.call(epilogue.needs.helper("bits", FLOAT), biased)
            statements.append(ir.Assign(place, ir.Cast(ir.Type(scale.element), bits)))
        return statements, epilogue.needs

    def in_vectors(self, needs: Needs) -> list[ir.Function]:
        """For a pointer to each plane of samples, and then of the result. There is none if channels lie awkwardly."""
        from ttlgen.lower.cpu.epilogue import VectorEpilogue, read  # a cached load needs no lowering
        from ttlgen.lower.cpu.memory import Unfit

        graph, roots = self._program.graph, list(self._results.values())
        samples, results = self._planes("samples", self._samples), self._planes("to", self._scale.dst)
        reads = {load: read(graph, _place(samples, channel)) for load, channel in _channels_read(roots).items()}
        places = (_place(results, channel) for channel in self._results)
        writes = dict(zip(places, graph.replaced(roots, reads), strict=True))
        try:
            return VectorEpilogue(self._program, samples + results, writes, self._ranges, self._size, needs).functions
        except Unfit:
            return []

    def _planes(self, name: str, tensor: Tensor) -> list[View]:
        count, pixel = (tensor.channels or 1) // tensor.pixel, tensor.pixel // self.columns_per_pixel
        return [View(f"{name}{plane if count > 1 else ''}", tensor.element, pixel=pixel) for plane in range(count)]


def _channels_read(roots: Sequence[Expr]) -> dict[Expr, int]:
    """For each load of a sample, its place in the column."""
    return {node: node.detail.channel + node.detail.offset[0] for node in in_order(roots) if node.op == "load"}


def _place(planes: Sequence[View], channel: int) -> Place:
    return Place(planes[channel]) if len(planes) > 1 else Place(planes[0], channel=channel)
