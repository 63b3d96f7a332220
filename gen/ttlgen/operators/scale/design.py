"""Checks a scale, and tells its templates what they need."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ttlgen.errors import Error
from ttlgen.language import arithmetic
from ttlgen.language.arithmetic import DOUBLE, FLOAT
from ttlgen.lower.epilogue import is_pointwise, refuse_any_channels, refuse_gathers_and_loops
from ttlgen.operators import interface, scratch
from ttlgen.operators.move import units
from ttlgen.operators.move.resized import Resized
from ttlgen.operators.scale import gpu
from ttlgen.operators.scale.epilogue import ScaleEpilogue
from ttlgen.operators.scale.filters import FILTERS
from ttlgen.output import Output
from ttlgen.sizes import CACHE_LINE
from ttlgen.spec import schema, types
from ttlgen.spec.text import Text
from ttlgen.spec.types import ElementType
from ttlgen.targets.dialect import OPENCL, C, Dialect

_STRIP, _STRIP_ELEMENTS = 4096, 12288  # of an output row, that a CPU works on at a time; whole rows are fastest
_MAX_STRIP_ELEMENTS = 16384  # since an OpenCL CPU keeps them in local memory
_THREAD_SAMPLES = 50_000  # about ten microseconds, which repays waking a thread
_TAP_BYTES = 16
_FLOAT_TERMS = 32  # that a plain sum adds within about a millionth
_SHORT_ROW = 256  # bytes, up to which a CPU may pad a copy of a source row
_SAMPLINGS = {"centre": "at centres", "top_left": "at top left corners", "corners": "with the corners aligned"}


class ScaleDesign(Resized):
    op = "scale"
    _folder = "scale"  # of its templates

    def __init__(self, name: Text, written: schema.Scale) -> None:
        element = types.scalar(written.type)
        _check(written, element)
        self.interpolation, self.sampling, self.antialias = written.interpolation, written.sampling, written.antialias
        self.sample = element if written.interpolation == "nearest" else FLOAT
        method = written.interpolation + " with anti-aliasing" * written.antialias
        summary = f"Resizes src to the size of dst: {method}, sampled {_SAMPLINGS[written.sampling]}."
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
        self.has_epilogue = bool(written.compute)
        self._only_converts = self._has_own_store = not written.compute and written.output is None
        is_integer_resize = self._only_converts and not arithmetic.is_float(element)
        self._only_rounds = is_integer_resize and written.interpolation == "bilinear"
        self._can_halve = (
            is_integer_resize and self.sample is FLOAT and written.sampling == "centre" and not written.channels
        )
        if self.dst.only_axes is not None:
            raise Error(written.at("output"), "the output of 'scale' has every axis")
        refuse_gathers_and_loops(self.program)
        refuse_any_channels(self.program)
        if not is_pointwise(self.program):
            raise Error(
                written.at("compute"), "an epilogue sees one sample at a time: it has no offsets, reductions or z"
            )
        self._channels, self._epilogue = self.src.channels or 1, ScaleEpilogue(self)
        self._columns_per_pixel = self._epilogue.columns_per_pixel
        self.interface = replace(self.interface, entries=("cpu", "gpu", "points", *("halve",) * self._can_halve))

    def options(self, kind: schema.Kind) -> Mapping[str, Sequence[object]]:
        if kind == "gpu":
            return {"columns": (8, 4, 2, 1), "rows": (8, 32), "group": (256, 64)}
        strip = self._strip(schema.Choices())
        return {"strip": (max(strip // 2, 32), max(strip // 4, 32), 2 * strip)}

    def outcome(self, kind: schema.Kind, choices: schema.Choices) -> Hashable:
        return self._gpu_tile(choices) if kind == "gpu" else self._strip(choices)

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]:
        for target in targets:
            dialect = C if target == "c" else OPENCL
            context = units.context(self.interface, self.element, target) | self._on_any_device(dialect)
            context |= self._of_filter()
            statements, needs = self._epilogue.in_scalars(self._only_rounds)
            context |= self._on_cpu(target) | {"epilogue": statements, "needs": needs}
            if not (self._has_own_store or units.is_plain(self.interface, target)):
                context["vector_epilogue"] = self._epilogue.in_vectors(needs)
            if target == "opencl":
                context |= self._on_gpu(self.written.choices("gpu"))
            yield from interface.outputs(self.interface, self._folder, target, context)
            yield from units.shared_headers(self.interface, target)

    def _on_any_device(self, dialect: Dialect) -> dict[str, object]:
        declared = (*(operand.element for operand in self.interface.operands), *(n.type for n in self.program.nodes))
        return {
            "design": self,
            "folder": self._folder,
            "kind": self.interpolation,
            "element": self.element,
            "fill": dialect.literal(self.fill, self.element),
            "can_halve": self._can_halve,
            "has_floats": arithmetic.is_float(self.element),
            "width": self.signature.size("x"),
            "height": self.signature.size("y"),
            "pixel": self.src.pixel,
            "planes": self._channels // self.src.pixel,
            "columns_per_pixel": self._columns_per_pixel,
            "column_step": self.dst.pixel // self._columns_per_pixel,
            "samples": self._channels // self._columns_per_pixel,
            "uses_floats": True,
            "uses_double": DOUBLE in (*declared, *(scalar.element for scalar in self.interface.scalars)),
            "exact_division": True,
        }

    def _of_filter(self) -> dict[str, object]:
        is_float = arithmetic.is_float(self.element)
        return {
            "filter": FILTERS[self.interpolation],
            "position": FILTERS[self.interpolation].positions.get(self.sampling),
            "reads_fill": self.interpolation == "bilinear" and self.border.mode == "constant",
            "reads_all": self.interpolation == "area",
            "rechecks": is_float and self.interpolation != "nearest",
            "in_integers": False,
            "mixes": self.interpolation != "nearest",
            "row_terms": _FLOAT_TERMS,
            "column_terms": _FLOAT_TERMS if is_float else 2**24 >> 8 * self.element.size,  # exact in a float
            "short_row": _SHORT_ROW,
            "plain_columns": 64,
        }

    def _on_cpu(self, target: schema.Target) -> dict[str, object]:
        strip = self._strip(units.cpu_choices(self.written, target))
        variants = self._variants([strip >> halvings for halvings in range(strip.bit_length())], target == "opencl")
        return {
            "variants": variants,
            "local_scratch": scratch.local_sizes(variants),
            "only_converts": self._only_converts,
            "thread_pixels": _THREAD_SAMPLES // self._channels,
            "scratch_bytes": 0 if units.is_plain(self.interface, target) else self.scratch_bytes(strip),
        }

    def with_strip(self, strip: int) -> dict[str, object]:
        """The variables that give C's templates this strip."""
        return {"variants": self._variants([strip], is_opencl=False), "scratch_bytes": self.scratch_bytes(strip)}

    def _variants(self, strips: Sequence[int], is_opencl: bool) -> list[scratch.Variant]:
        return scratch.variants(strips, self.scratch_bytes, is_opencl)

    def scratch_bytes(self, strip: int) -> int:
        pixel, needs = self.src.pixel, FILTERS[self.interpolation]
        rows = needs.rows * self._channels // pixel * (strip * pixel + 64) * self.sample.size
        windows = (strip * pixel + 16) * (4 + 16 * (1 + needs.weights))  # at worst, each element has its own
        return rows + strip * _TAP_BYTES + windows + 2 * _SHORT_ROW + 4 * CACHE_LINE

    def _on_gpu(self, choices: schema.Choices) -> dict[str, object]:
        tile = self._gpu_tile(choices)
        return {
            "gpu_tile": tile,
            "point_batches": gpu.POINT_BATCHES,
            "local_bytes": {"cpu": 0, "gpu": _TAP_BYTES * (tile.width + tile.height)},
        }

    def _strip(self, choices: schema.Choices) -> int:
        wanted = choices.strip or min(_STRIP, _STRIP_ELEMENTS // self._channels)
        columns = min(wanted, _MAX_STRIP_ELEMENTS // self._channels)
        return max(columns // 32, 1) * 32

    def _gpu_tile(self, choices: schema.Choices) -> gpu.Tile:
        return gpu.tile(choices, self._channels // self._columns_per_pixel, self.has_epilogue)


def _check(written: schema.Scale, element: ElementType) -> None:
    if written.interpolation != "nearest" and element.size > 2 and element is not FLOAT:
        raise Error(
            written.at("type"), f"samples are floats, which cannot hold every {element.name}; only nearest takes it"
        )
    if written.interpolation == "area" and written.sampling != "centre":
        raise Error(written.at("sampling"), "area covers the whole input, so its sampling is always 'centre'")
    if written.antialias and written.interpolation in ("nearest", "area"):
        raise Error(
            written.at("antialias"),
            "'antialias' is for bilinear, bicubic and lanczos; for the mean of what each output covers, "
            "write 'interpolation: area' without it",
        )
    if written.antialias and (written.border != "clamp" or "border" in written.places):
        raise Error(written.at("border"), "with 'antialias' the filter is cut at the edge of src; leave 'border' out")
