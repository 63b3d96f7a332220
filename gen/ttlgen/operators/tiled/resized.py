"""A `pad` and a `scale` in tiles of dst. TTL fills in the border of src."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ttlgen.operators.move.pad import PadDesign, fill_bits
from ttlgen.operators.move.resized import Resized
from ttlgen.operators.scale.convolution import ConvolutionDesign
from ttlgen.operators.scale.design import ScaleDesign
from ttlgen.operators.tiled.copy import moving
from ttlgen.operators.tiled.design import Stage, Tiled, Work, places
from ttlgen.operators.tiled.job import Axis, Given, Job, Number, Side, Stream, choice, in_c, widened
from ttlgen.spec import schema
from ttlgen.spec.kernel import AXES, SIZES, Tensor

_STRIDES = "row_stride", "plane_stride"
_TAPS_COST = 64  # of finding a column's taps
_STRIPS = 4096, 2048, 1024, 512, 384, 256, 192, 128, 96, 64, 48, 32, 16
_PLAIN_COLUMNS = 4  # whose taps are on the stack


def _stream(design: Resized, tensor: Tensor, given: Given, sides: Sequence[Side], has_border: bool = False) -> Stream:
    """Gives the sides their strides. Planes are a third side, or else an axis of the grid."""
    strides = (1, *(given(f"{tensor.name}.{name}") for name in _STRIDES[: len(sides) - 1]))
    placed = [side._replace(stride=stride) for side, stride in zip(sides, strides, strict=True)]
    steps = {"batch": given(f"{tensor.name}.batch_stride")}
    if tensor.planar and isinstance(design, PadDesign):
        steps["channel"] = given(f"{tensor.name}.channel_stride")
    elif tensor.planar:
        placed.append(Side(tensor.channels or 1, given(f"{tensor.name}.channel_stride")))
    x, y, z, *_ = *placed, Side()
    role = "imported" if tensor is design.src else "exported"
    stream = Stream(tensor.name, role, tensor.element, (x, y, z), steps, tensor.pixel)  # type: ignore[arg-type]
    if not has_border:
        return stream
    bits = fill_bits(design.fill, design.element) if design.border.mode == "constant" else None
    return replace(stream, border="zero" if bits == 0 else design.border.mode, fill=bits or 0)


def _sizes(design: Resized, given: Given) -> dict[str, Number]:
    return {axis: given(member) for axis, member in design.signature.members.items()}


class TiledPad(Tiled, PadDesign):
    def _works(self) -> Iterator[Work]:
        yield Work(0, self._job, lambda job: [moving(self.interface, job.streams[0])])

    def _job(self, given: Given) -> Job:
        sizes = _sizes(self, given)
        read = [
            Side(given(f"src.{size}"), axis=axis, low=0 - given(margin), high=0 - given(margin))
            for axis, size, margin in zip(AXES, SIZES, self.margins, strict=False)
        ]
        made = [Side(size, axis=axis) for axis, size in sizes.items()]
        planes = [Axis("channel", self.src.channels or 1, unit=0)] * self.src.planar
        axes = *(Axis(axis, size) for axis, size in sizes.items()), *planes, Axis("batch", given("batches"), unit=0)
        return Job(axes, (_stream(self, self.src, given, read, has_border=True), _stream(self, self.dst, given, made)))


class _TiledScale(Tiled):
    def _works(self) -> Iterator[Work]:
        assert isinstance(self, ScaleDesign) and isinstance(self.written, schema.Scale)
        kind = ConvolutionDesign if isinstance(self, ConvolutionDesign) else ScaleDesign
        inner = kind(*self._of_stage("tile", "xy", border="clamp"))
        job = functools.partial(_scale_job, self)
        if self.written.plain:
            yield Work(0, job, functools.partial(_scale_stages, inner, {"plain_columns": _PLAIN_COLUMNS}))
            return
        for strip in _STRIPS:
            changes = inner.with_strip(strip)
            yield Work(inner.scratch_bytes(strip), job, functools.partial(_scale_stages, inner, changes))


class TiledScale(_TiledScale, ScaleDesign):
    pass


class TiledConvolution(_TiledScale, ConvolutionDesign):
    pass


def _scale_job(design: ScaleDesign, given: Given) -> Job:
    sizes = _sizes(design, given)
    read = [_taps(design, axis, sizes[axis], given(f"src.{size}")) for axis, size in zip("xy", SIZES, strict=False)]
    made = [Side(size, axis=axis) for axis, size in sizes.items()]
    has_border = not design.antialias and design.interpolation not in ("nearest", "area")
    axes = Axis("x", sizes["x"], 16, _TAPS_COST), Axis("y", sizes["y"]), Axis("batch", given("batches"), unit=0)
    return Job(axes, (_stream(design, design.src, given, read, has_border), _stream(design, design.dst, given, made)))


def _taps(design: ScaleDesign, axis: str, outputs: Number, inputs: Number) -> Side:
    """From the first tap of a position to its last, as the templates find them."""
    m, n = widened(outputs), widened(inputs)
    if design.interpolation == "area":
        return Side(inputs, 0, axis, n, m, 0, n - 1)
    if design.sampling == "corners":
        m, n = choice(m > 1, m - 1, m), choice(m > 1, n - 1, n)
    # Position i of dst lies at (times * i + offset) / over in src.
    times, offset, over = (2 * n, n - m, 2 * m) if design.sampling == "centre" else (n, 0, m)
    if design.interpolation == "nearest":
        if design.sampling != "top_left":  # it rounds to the nearest
            times, offset, over = 2 * n, n if design.sampling == "centre" else m, 2 * m
        return Side(inputs, 0, axis, times, over, offset, offset)
    lobes = design.lobes if isinstance(design, ConvolutionDesign) else 1
    if not design.antialias:
        return Side(inputs, 0, axis, times, over, offset - (lobes - 1) * over, offset + lobes * over)
    radius = lobes * choice(n > m, times, over)
    return Side(inputs, 0, axis, times, over, offset - radius + over, offset + radius - 1)


def _scale_stages(inner: ScaleDesign, changes: Mapping[str, object], job: Job) -> list[Stage]:
    sizes = inner.signature.members
    members: dict[str, Number] = {sizes[axis]: job.length(axis) for axis in "xy"}
    members |= {f"src.{size}": job.held("src", "count", side) for side, size in enumerate(SIZES[:2])}
    for tensor in inner.src, inner.dst:
        members[f"{tensor.name}.data"] = job.held(tensor.name, "data")
        for side, stride in enumerate(("row_stride", "channel_stride")[: 1 + tensor.planar], 1):
            members[f"{tensor.name}.{stride}"] = job.held(tensor.name, "strides", side)
    members |= places(job, {"x": "x", "y": "y"}, (in_c(sizes[axis]) for axis in "xy"))
    for side, (axis, size) in enumerate(zip("xy", SIZES, strict=False)):
        members |= {f"ttlgen_src_{axis}": job.held("src", "first", side), f"ttlgen_src_{size}": in_c(f"src.{size}")}
    return [Stage.of(inner, "The scale of one tile, whose src includes the border.", members, **changes)]
