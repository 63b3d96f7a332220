"""What a `conv` kernel computes."""

from dataclasses import dataclass
from typing import NamedTuple

from ttlgen.errors import Error
from ttlgen.language.program import Program
from ttlgen.lower.epilogue import is_pointwise, refuse_gathers_and_loops
from ttlgen.operators.gemm import terms
from ttlgen.operators.gemm.product import Product, check_names, epilogue_of, output_of
from ttlgen.spec import schema
from ttlgen.spec.text import Text

SIZES = ("width", "height", "channels", "filters")
MAX_SIZE = 1 << 30  # of those, of the pixels in a picture of dst, and of the weights in a filter
_MAX_TAPS = 4096
_OWN_NAMES = (*SIZES, "src", "weights", "dst", "product", "scratch")


class Axis(NamedTuple):
    """How the windows lie along x or y."""

    window: int
    stride: int
    dilation: int
    margins: tuple[int, int] | None  # the padding before and after; None for `same`

    @property
    def reach(self) -> int:
        return (self.window - 1) * self.dilation + 1

    @property
    def padding(self) -> int:
        """On both sides, as far as the number of outputs goes."""
        return sum(self.margins) if self.margins else self.reach - 1

    def outputs(self, size: int) -> int:
        return max((size + self.padding - self.reach) // self.stride + 1, 0)

    def margin(self, size: int) -> int:
        """The padding before."""
        missing = (self.outputs(size) - 1) * self.stride + self.reach - size
        return self.margins[0] if self.margins else max(missing, 0) // 2


@dataclass(frozen=True)
class Layer:
    written: schema.Conv
    product: Product  # of the windows and the filters of one group
    x: Axis
    y: Axis
    groups: int | None  # None for one to each channel
    fixed: dict[str, int]  # any of SIZES

    @property
    def taps(self) -> int:
        return self.x.window * self.y.window

    @property
    def sizes(self) -> dict[str, str]:
        """As C. `group_channels` and `group_filters` are those of one group."""
        width, height, channels, filters = given = [str(self.fixed.get(name, f"args->{name}")) for name in SIZES]

        def outputs(axis: Axis, size: str) -> str:
            if size.isdigit():
                return str(axis.outputs(int(size)))
            is_kept = axis.stride == 1 and axis.padding == axis.reach - 1
            return size if is_kept else f"TTLGEN_WINDOWS({size} + {axis.padding}, {axis.reach}, {axis.stride})"

        def margin(axis: Axis, size: str) -> str:
            if size.isdigit() or axis.margins or axis.stride == 1 or axis.reach == 1:
                return str(axis.margin(int(size) if size.isdigit() else 1))
            return f"TTLGEN_MARGIN({size}, {axis.reach}, {axis.stride})"

        def of_group(size: str) -> str:
            groups = self.groups or 1
            return size if groups == 1 else str(int(size) // groups) if size.isdigit() else f"({size} / {groups})"

        return dict(zip(SIZES, given, strict=True)) | {
            "dst_width": outputs(self.x, width),
            "dst_height": outputs(self.y, height),
            "left_margin": margin(self.x, width),
            "top_margin": margin(self.y, height),
            "group_channels": of_group(channels) if self.groups else "1",
            "group_filters": of_group(filters),
        }

    def problem(self, sizes: dict[str, int]) -> str | None:
        """Why these sizes, which may be only some, do not go together."""
        channels, filters = sizes.get("channels"), sizes.get("filters")
        for name in ("channels", "filters") if self.groups else ():
            if self.groups and sizes.get(name, 0) % self.groups:
                return f"{sizes[name]} {name} do not divide into {self.groups} groups"
        if not self.groups and channels is not None and filters and (not channels or filters % channels):
            return f"a depthwise layer needs as many filters for each channel, but has {filters} for {channels}"
        for name, axis in ("width", self.x), ("height", self.y):
            if sizes.get(name) and not axis.outputs(sizes[name]):
                return f"a window that spans {axis.reach} does not fit a {name} of {sizes[name]} with its padding"
        pixels = self.x.outputs(sizes.get("width", 0)) * self.y.outputs(sizes.get("height", 0))
        if max(*sizes.values(), pixels, self.taps * (channels or 0), 0) > MAX_SIZE:
            return f"a size, the pixels of an output, and the taps times the channels may each be at most {MAX_SIZE}"
        return None


def resolve(name: Text, written: schema.Conv) -> Layer:
    factors = terms.resolve(written, "conv", ("src", "weights"))
    check_names(written, "conv", (*_OWN_NAMES, *factors.zero_points))
    inputs = {key: _along_filters(key, value) for key, value in written.inputs.items()}
    epilogue = epilogue_of(name, written, inputs, factors.accumulator, ("dst", output_of(written, factors)))
    _check_pointwise(epilogue)

    padding = (0,) * 4 if written.padding == "valid" else written.padding
    margins = [None, None] if isinstance(padding, str) else [(padding[i], padding[i + 2]) for i in range(2)]
    x, y = map(Axis, written.window, written.stride, written.dilation, margins)
    if x.window * y.window > _MAX_TAPS:
        raise Error(written.at("window"), f"a window may have at most {_MAX_TAPS} taps")
    fixed = {name: size for name in SIZES if (size := getattr(written.shape, name, None))}
    groups = None if written.groups == "depthwise" or 1 < written.groups == fixed.get("channels") else written.groups
    columns = {"n": max(fixed["filters"] // groups, 1)} if groups and "filters" in fixed else {}
    layer = Layer(written, Product(written, factors, epilogue, columns, schema.RegisterTile()), x, y, groups, fixed)
    if problem := layer.problem(fixed):
        raise Error(written.at("shape"), problem)
    return layer


def _along_filters(name: Text, given: Text | schema.Tensor) -> Text | schema.Tensor:
    """To the epilogue, a pixel is a row, and a filter a column."""
    if isinstance(given, Text):
        return given
    if given.places.keys() - {"", "type", "axes"} or given.axes not in (None, (), ("channel",)):
        raise Error(name.location, "an input of conv's 'compute' may have only a type, and the axes [channel] or []")
    return given.changed(axes=("x",)) if given.axes else given


def _check_pointwise(epilogue: Program) -> None:
    refuse_gathers_and_loops(epilogue)
    if epilogue.mentions_channel:
        message = "conv's 'compute' has no 'channel'; for a value for each filter, use an input with axes: [channel]"
        raise Error(epilogue.kernel.text.location, message)
    if not is_pointwise(epilogue) or any(node.op in ("position", "size", "extent") for node in epilogue.nodes):
        message = "conv's 'compute' sees one element: no offsets, reductions, positions or sizes"
        raise Error(epilogue.kernel.text.location, message)
