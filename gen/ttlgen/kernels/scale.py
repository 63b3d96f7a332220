"""`op: scale`: resamples x and y, and then applies an epilogue to each sample."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ttlgen.compute import arithmetic
from ttlgen.compute.arithmetic import DOUBLE, FLOAT
from ttlgen.compute.dialect import OPENCL, C, Dialect
from ttlgen.compute.graph import Expr, Table, in_order
from ttlgen.compute.namer import Namer
from ttlgen.compute.printer import LIBRARY_CALLS, Needs, Printer, Statement
from ttlgen.compute.ranges import Ranges
from ttlgen.errors import Error
from ttlgen.kernels import interface
from ttlgen.kernels.compute.normalise import normalised
from ttlgen.kernels.move import units
from ttlgen.kernels.move.resized import Resized
from ttlgen.output import Output
from ttlgen.spec import schema, types
from ttlgen.spec.kernel import AXES
from ttlgen.spec.text import Text
from ttlgen.spec.types import ElementType

_STRIP_ELEMENTS = 1536  # of an output row, that a CPU works on at a time
_GPU_TILE_HEIGHT = 128
_THREAD_SAMPLES = 50_000  # about ten microseconds, which repays waking a thread
_TAP_BYTES = 16
_WINDOW_BYTES = {"nearest": 20, "bilinear": 36, "area": 68}
_OWN_NAMES = ("args", "samples", "to", "x", "y", "i")
_SAMPLINGS = {"centre": "at centres", "top_left": "at top left corners", "corners": "with the corners aligned"}


@dataclass(frozen=True)
class Epilogue:
    """The C that turns one column's `samples` into elements of `to`."""

    statements: list[Statement]
    needs: Needs
    arrays: list[tuple[str, ElementType, str]]  # each array parameter's variable, type and member


class ScaleDesign(Resized):
    op = "scale"

    def __init__(self, name: Text, written: schema.Scale) -> None:
        element = types.scalar(written.type)
        _check(written, element)
        self.interpolation, self.sampling = written.interpolation, written.sampling
        self.sample = element if written.interpolation == "nearest" else FLOAT
        summary = f"Resizes src to the size of dst: {written.interpolation}, sampled {_SAMPLINGS[written.sampling]}."
        if written.compute:
            lines = (f"    {line}" for line in written.compute.strip().splitlines())
            summary = "\n".join((f"{summary} Then, for each sample:", "", *lines))
        super().__init__(
            name,
            written,
            units.description(written, summary),
            params=written.params,
            text=written.compute or Text("dst = saturate(src);", written.at("output")),
            sample=self.sample,
            output=written.output,
        )
        is_plain = not written.compute and written.output is None and not arithmetic.is_float(element)
        self._only_rounds = is_plain and written.interpolation == "bilinear"
        self._can_halve = is_plain and self.sample is FLOAT and written.sampling == "centre" and not written.channels
        if self.dst.only_axes is not None:
            raise Error(written.at("output"), "the output of 'scale' has every axis")
        if self.program.rank > 2 or any(map(_looks_around, self.program.nodes)):
            raise Error(
                written.at("compute"), "an epilogue sees one sample at a time: it has no offsets, reductions or z"
            )

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]:
        ranges = Ranges()
        results, columns_per_pixel = normalised(self.program, ranges)
        planes, pixel = (self.src.channels or 1) // self.src.pixel, self.src.pixel
        strip = max(_STRIP_ELEMENTS // (planes * pixel) // 32, 1) * 32
        pitch = strip * pixel + 64
        # At worst, each element has a window of its own.
        windows = (strip * pixel + 2) * _WINDOW_BYTES[self.interpolation]
        scratch = 3 * planes * pitch * self.sample.size + strip * _TAP_BYTES + windows
        samples = planes * pixel // columns_per_pixel  # for each column
        gpu_tile = 32 * (4 if samples == 1 else 2 if samples <= 4 else 1), _GPU_TILE_HEIGHT
        width, height = map(self.signature.size, "xy")
        declared = (*(operand.element for operand in self.interface.operands), *(n.type for n in self.program.nodes))
        context = units.context(self.element) | {
            "design": self,
            "columns_per_pixel": columns_per_pixel,
            "width": width,
            "height": height,
            "columns": f"{columns_per_pixel} * " * (columns_per_pixel > 1) + width,
            "thread_pixels": _THREAD_SAMPLES // (planes * pixel),
            "can_halve": self._can_halve,
            "planes": planes,
            "strip": strip,
            "pitch": pitch,
            "gpu_tile": gpu_tile,
            "limits": arithmetic.limits,
            "uses_double": DOUBLE in (*declared, *(scalar.element for scalar in self.interface.scalars)),
            "scratch_bytes": scratch + 4 * units.CACHE_LINE,
            "local_bytes": {"cpu": 0, "gpu": _TAP_BYTES * sum(gpu_tile)},
            "exact_division": True,
        }
        for target in targets:
            dialect = C if target == "c" else OPENCL
            epilogue = self._epilogue({key[1]: value for key, value in results.items()}, ranges, dialect)
            own = {"epilogue": epilogue, "fill": dialect.literal(self.fill, self.element)}
            yield from interface.outputs(self.interface, "scale", target, context | own)

    def _epilogue(self, results: dict[int, Expr], ranges: Ranges, dialect: Dialect) -> Epilogue:
        namer, needs = Namer({*_OWN_NAMES, *LIBRARY_CALLS}), Needs()
        if self.sample is not self.element and arithmetic.is_packed(self.element):
            needs.helper("unpack", self.element)
        nodes = in_order(results.values())
        lookups = dict.fromkeys(n.detail for n in nodes if n.op == "lookup" and not isinstance(n.detail, Table))
        names = {array: namer.fresh(array.name) for array in lookups}
        given = {node: (code, node.type) for node in nodes if (code := self._given(node))}
        printer = Printer(dialect, ranges, namer, needs, names)
        places = {c: f"to[{c} * args->dst.channel_stride]" if self.dst.planar and c else f"to[{c}]" for c in results}
        if self._only_rounds:
            rounded = f"({dialect.type(self.element)}){needs.helper('bits', FLOAT)}(samples[{{}}] + 0x1.8p23f);"
            note = ("A blend stays in range. The last place of this sum is worth 1, so its low bits are the result.",)
            printer.statements += (Statement(f"{places[c]} = {rounded.format(c)}", note * (c == 0)) for c in results)
        else:
            printer.compute(list(results.values()), given)
            for channel, value in results.items():
                printer.assign(places[channel], self.dst.element, value)
        return Epilogue(printer.statements, needs, [(name, array.element, array.name) for array, name in names.items()])

    def _given(self, node: Expr) -> str | None:
        match node.op:
            case "load":
                return f"samples[{node.detail.channel + node.detail.offset[0]}]"
            case "param":
                return f"args->{node.detail.name}"
            case "position":
                return AXES[node.detail]
            case "size":
                return self.signature.size(AXES[node.detail])
        return None


def _check(written: schema.Scale, element: ElementType) -> None:
    if written.interpolation != "nearest" and element.size > 2 and element is not FLOAT:
        raise Error(
            written.at("type"), f"samples are floats, which cannot hold every {element.name}; only nearest takes it"
        )
    if written.interpolation == "area" and written.sampling != "centre":
        raise Error(written.at("sampling"), "area covers the whole input, so its sampling is always 'centre'")


def _looks_around(node: Expr) -> bool:
    return node.op in ("tap", "reduce") or (node.op == "load" and any(node.detail.offset))
