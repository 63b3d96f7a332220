"""The buffered schemes: the tile that fits in local memory, and the part of each tensor that goes with it."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ttlgen import ir
from ttlgen.errors import Error, TooLittleMemory
from ttlgen.lower.cpu import choices as cpu
from ttlgen.lower.cpu.schedule import Schedule
from ttlgen.lower.gpu.buffered import LocalTile
from ttlgen.lower.gpu.words import ACCESS_BYTES
from ttlgen.plan.passes import View
from ttlgen.plan.pipeline import Pipeline
from ttlgen.sizes import CACHE_LINE, DEFAULT_LOCAL_BYTES, MAX_LOCAL_BYTES, ROW_COST, TRANSFER_COST, rounded_up
from ttlgen.spec import schema
from ttlgen.spec.kernel import AXES, Tensor

CP_ASYNC_CAPABILITY = 80  # NVIDIA's GPUs have it from 8.0 on
_WIDEST_ON_GPU = 256
_GPU_ROW_COST = 32
_NARROWEST, _TALLEST = 16, 4096  # of the tiles that a narrow picture takes

Size = tuple[int, int, int]


class Reach(NamedTuple):
    """Along one axis, a run of output positions needs the input from floor(first / over) * times on.

    Where `over` is 1, `before` and `after` count input elements. Otherwise they count output positions.
    """

    times: int
    over: int
    before: int
    after: int

    def run(self, first: int, end: int) -> tuple[int, int]:
        """The first input element and the end, for these output positions."""
        if self.over == 1:
            return self.times * first - self.before, self.times * end + self.after
        return (first - self.before) // self.over * self.times, ((end + self.after - 1) // self.over + 1) * self.times

    def longest_run(self, positions: int) -> int:
        if self.over == 1:
            return self.times * positions + self.before + self.after
        return self.times * ((positions + self.before + self.after + self.over - 2) // self.over + 1)


@dataclass(frozen=True, eq=False)
class Stream:
    """A tensor, or one plane of it, as TTL moves it."""

    name: str
    tensor: Tensor
    plane: int
    reaches: tuple[Reach | None, ...]  # None along an axis that it lacks
    alignment: int  # of its rows in a buffer, in bytes

    def shape(self, tile: Size) -> list[int]:
        return [reach.longest_run(size) if reach else 1 for reach, size in zip(self.reaches, tile, strict=True)]

    def bytes(self, tile: Size) -> int:
        width, height, depth = self.shape(tile)
        return rounded_up(rounded_up(width * self.tensor.element.size, self.alignment) * height * depth, ACCESS_BYTES)


class Channel(NamedTuple):
    """One of TTL's schemes, with its input, its output and the size of each buffer."""

    kind: str  # as the functions of TTL's core are named
    imported: Stream | None
    exported: Stream | None
    bytes: tuple[int, ...]

    @property
    def name(self) -> str:
        return " and ".join(stream.name for stream in (self.imported, self.exported) if stream)

    @property
    def starts(self) -> list[int]:
        return [0, *itertools.accumulate(self.bytes[:-1])]


@dataclass(frozen=True)
class Tiles:
    pipeline: Pipeline
    inputs: list[Stream]
    outputs: list[Stream]
    size: Size
    buffering: schema.Scheme
    cpu: Sequence[Schedule]  # the best, and then a scalar one for the OpenCL compilers or the Cortex-M that need it
    has_engine: bool
    may_grow: bool  # whether a narrow picture's tiles are taller
    group: ClassVar[int] = 128  # work-items, on a GPU

    @property
    def on_gpu(self) -> bool:
        return not self.cpu

    @property
    def local_tile(self) -> LocalTile | None:
        return LocalTile(self.pipeline, *self.size[:2], self.alignment) if self.on_gpu else None

    @property
    def scheme(self) -> str:
        return str(self.buffering)

    @property
    def is_paired(self) -> bool:
        """Whether one of TTL's schemes serves an input and an output together."""
        return self.scheme in ("simplex", "duplex")

    @property
    def depth(self) -> int:
        """The buffers in each of TTL's schemes."""
        scheme = self.buffering
        return scheme.ring if isinstance(scheme, schema.Ring) else 3 if scheme == "simplex" else 2

    @property
    def alignment(self) -> int:
        return self.outputs[0].alignment

    @property
    def streams(self) -> list[Stream]:
        return [*self.inputs, *self.outputs]

    @property
    def channels(self) -> list[Channel]:
        if self.is_paired:
            return [self._channel(self.scheme, *pair) for pair in itertools.zip_longest(self.inputs, self.outputs)]
        imports = [self._channel(f"import_{self.scheme}", imported, None) for imported in self.inputs]
        return imports + [self._channel(f"export_{self.scheme}", None, exported) for exported in self.outputs]

    def _channel(self, kind: str, imported: Stream | None, exported: Stream | None) -> Channel:
        sizes = tuple(stream.bytes(self.size) if stream else 0 for stream in (imported, exported))
        return Channel(kind, imported, exported, sizes if kind == "duplex" else (max(sizes),) * self.depth)

    @property
    def bytes(self) -> int:
        return sum(sum(channel.bytes) for channel in self.channels) + sum(self.stage_bytes.values())

    @property
    def traffic(self) -> float:
        """What moving one output element costs, in bytes."""
        shapes = [(stream.shape(self.size), stream.tensor.element.size) for stream in self.streams]
        row_cost = _GPU_ROW_COST if self.on_gpu else ROW_COST
        transfer_cost = TRANSFER_COST * self.has_engine
        return sum(((w * size + row_cost) * h + transfer_cost) * d for (w, h, d), size in shapes) / math.prod(self.size)

    @property
    def narrower(self) -> dict[int, int]:
        """For pictures of at most each width, from the narrowest: the tallest tile that the same buffers hold."""
        found, (width, height, _) = dict[int, int](), self.size
        while self.may_grow and (width := width // 2) >= _NARROWEST:
            if (taller := self._tallest(width)) > height:
                found[width] = height = taller
        return dict(reversed(found.items()))

    def _tallest(self, width: int) -> int:
        def overflows(height: int) -> bool:
            return any(each.bytes((width, height, self.size[2])) > each.bytes(self.size) for each in self.streams)

        return bisect.bisect(range(1, _TALLEST + 1), False, key=overflows)

    def size_for(self, columns: int) -> Size:
        height = next((height for width, height in self.narrower.items() if columns <= width), self.size[1])
        return self.size[0], height, self.size[2]

    @property
    def stage_bytes(self) -> dict[str, int]:
        if self.local_tile:
            return {stage.name: size for stage, size in self.local_tile.stage_bytes.items()}
        size = max(each.bytes for each in self.cpu)
        return {"rows": rounded_up(size, ACCESS_BYTES)} if size else {}

    @property
    def planes(self) -> list[tuple[Tensor, int]]:
        return [(stream.tensor, stream.plane) for stream in self.streams]

    def limited_sizes(self, extent: Callable[[str, Tensor | None], ir.Value]) -> list[ir.Value]:
        """Every size that TTL has to hold. `extent` gives that of a tensor, or of the output, along an axis."""
        sizes = []
        for tensor in (stream.tensor for stream in self.streams):
            for axis, step in zip(AXES[: self.pipeline.program.rank], tensor.step, strict=False):
                pixel = tensor.pixel if axis == "x" else 1
                sizes += [(pixel, extent(axis, tensor)), (pixel * step.numerator, extent(axis, None))]
        return [factor * ir.Cast(ir.Type("int64_t"), size) for factor, size in dict.fromkeys(sizes)]


def schedule(pipeline: Pipeline, choices: schema.Choices, kind: schema.Kind) -> Tiles:
    """The tile whose bytes and transfers cost least, among those that fit."""
    written = pipeline.kernel.written
    if choices.tile:  # it keeps to the budget that the default had
        written = written.changed(tile=choices.tile, local_memory=written.local_memory or DEFAULT_LOCAL_BYTES)
    if pipeline.has_rounds:
        found = "row reductions, prefix sums and outputs with no x axis"
        raise Error(written.at("scheme"), f"{found} need the direct scheme, or else an engine and the double scheme")
    budget = min(written.local_memory or (MAX_LOCAL_BYTES if written.tile else DEFAULT_LOCAL_BYTES), MAX_LOCAL_BYTES)
    for candidates in _attempts(pipeline, written, choices, kind):
        if fitting := [tiles for tiles in candidates if tiles.bytes + CACHE_LINE <= budget]:
            return min(fitting, key=lambda tiles: tiles.traffic)
    smallest = min(candidates, key=lambda tiles: tiles.bytes)
    if written.local_memory or written.tile:
        which = "this tile" if written.tile else "even the smallest tile"
        where = written.at("local_memory" if written.local_memory else "tile")
        raise TooLittleMemory(where, f"{which} needs", smallest.bytes + CACHE_LINE, budget)
    return smallest


def _attempts(
    pipeline: Pipeline, written: schema.Compute, choices: schema.Choices, kind: schema.Kind
) -> Iterator[list[Tiles]]:
    """A GPU moves whole aligned words much faster, and a CPU wants vectors, so the tiles that have those come first."""
    scheme, on_gpu = choices.scheme or written.scheme, kind == "gpu"
    assert scheme != "direct"
    has_engine = kind == "c" and written.engine is not None
    may_grow = kind == "c" and not written.tile and pipeline.program.rank > 1
    sizes = _sizes(pipeline, written, on_gpu, has_engine)

    def of_each_size(alignment: int, *on_cpu: Schedule) -> list[Tiles]:
        inputs, outputs = streams(pipeline.held + pipeline.inputs, alignment), streams(pipeline.outputs, alignment)
        period = on_cpu[0].pipeline.period if on_cpu else 1
        allowed = [size for size in sizes if size[0] % period == 0]
        strips = {width: [each.with_strip(width) for each in on_cpu] for width in {size[0] for size in allowed}}
        return [
            Tiles(pipeline, inputs, outputs, size, scheme, strips[size[0]], has_engine, may_grow) for size in allowed
        ]

    if on_gpu:
        yield from map(of_each_size, (ACCESS_BYTES, 1))
        return
    scalar, given_width = cpu.scalar(pipeline), sizes[0][0] if written.tile else 0
    if not (kind == "c" and written.plain) and (vector := cpu.vector(pipeline, choices.word, given_width)):
        if kind == "cpu" or (vector.bytes and cpu.small_sets(pipeline)):
            yield of_each_size(1, vector, scalar)
        if kind == "c":
            yield of_each_size(1, vector)
    yield of_each_size(1, scalar)


def _sizes(pipeline: Pipeline, written: schema.Compute, on_gpu: bool, has_engine: bool) -> list[Size]:
    unit = pipeline.period * pipeline.columns_per_pixel
    if written.tile:
        width, height, depth, *_ = *written.tile, 1, 1
        if width % pipeline.period:
            raise Error(
                written.at("tile"), f"with these steps, the tile's width must be a multiple of {pipeline.period}"
            )
        return [(width * pipeline.columns_per_pixel, height, depth)]
    depths = (1, 2, 4, 8) if any(view.z_offset for view in pipeline.held + pipeline.inputs) else (1,)
    heights: Sequence[int] = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
    if not pipeline.reach.rows and not pipeline.held and not has_engine:
        # of those that move as much, the first is taken; a GPU has work-items to keep busy
        heights = (8, 16, 4, 2, 1) if on_gpu else (1, 2, 4, 8, 16)
    widths = [unit << power for power in range(13) if not on_gpu or unit << power < 2 * max(_WIDEST_ON_GPU, unit)]
    return list(itertools.product(widths, heights, depths))


def streams(views: list[View], alignment: int) -> list[Stream]:
    groups: dict[tuple[Tensor, int], list[View]] = {}
    for view in views:
        assert view.tensor
        groups.setdefault((view.tensor, view.plane), []).append(view)
    return [
        Stream(group[0].name, tensor, plane, _reaches(tensor, group, alignment), alignment)
        for (tensor, plane), group in groups.items()
    ]


def _reaches(tensor: Tensor, views: list[View], alignment: int) -> tuple[Reach | None, ...]:
    cell, every = views[0].cell, views[0].every
    left, right = max(view.halo.left for view in views), max(view.halo.right for view in views)
    rows = tensor.step[1].numerator
    spans = {
        "y": [view.y_offset + rows * dy for view in views for dy in (-view.halo.top, view.halo.bottom)],
        "z": [view.z_offset for view in views],
    }
    others = (
        Reach(step.numerator, step.denominator, -min(span), max(span) + 1 - step.numerator)
        if tensor.has(axis)
        else None
        for (axis, span), step in zip(spans.items(), tensor.step[1:], strict=True)
    )
    if every == 1:
        left, right = (rounded_up(cell * side, max(alignment // tensor.element.size, 1)) for side in (left, right))
    return Reach(cell, every, left, right), *others
