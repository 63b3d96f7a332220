"""The schedules of a kernel, with the choices that its spec or its tuning file makes, and those that tuning tries."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from ttlgen.errors import TooLittleMemory
from ttlgen.lower import tiles
from ttlgen.lower.cpu import choices as cpu
from ttlgen.lower.cpu.schedule import Schedule
from ttlgen.lower.gpu import box_sums, direct, tiling
from ttlgen.lower.tiles import Tiles
from ttlgen.plan.box_sums import with_box_sums
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec.schema import Choices, Kind, Target

_KINDS: dict[Target, tuple[Kind, ...]] = {"c": ("c",), "opencl": ("cpu", "gpu")}
_OPENCL_EDGE = 256  # columns; a compiler that keeps address spaces apart takes all its inputs from copies


class Schedules(NamedTuple):
    pipeline: Pipeline
    cpu: Sequence[Schedule]  # the best, and then a scalar one for the OpenCL compilers or the Cortex-M that need it
    gpu: direct.Schedule | None = None
    narrow: Schedule | None = None  # for a GPU, when a kernel is too large for register tiles
    tiles: Tiles | None = None
    gpu_tiles: Tiles | None = None

    @property
    def bytes(self) -> int:
        """Of the scratch memory in C, which serves any of the schedules."""
        return self.tiles.bytes if self.tiles else max(each.bytes for each in self.cpu)


def schedules(pipeline: Pipeline, target: Target) -> Schedules:
    written, is_opencl = pipeline.kernel.written, target == "opencl"
    on_cpu, on_gpu = written.choices("cpu" if is_opencl else "c"), written.choices("gpu")
    if written.scheme == "direct":
        gpu = direct.schedule(pipeline, on_gpu) if is_opencl else None
        pipeline = with_box_sums(pipeline)
        narrow = cpu.direct(pipeline, Choices(strip=32), in_vectors=False) if is_opencl and not gpu else None
        return Schedules(pipeline, _direct(pipeline, on_cpu, is_opencl), gpu, narrow)
    if is_opencl:  # one file has one scheme
        on_cpu, on_gpu = (choices.changed(scheme=on_gpu.scheme or on_cpu.scheme) for choices in (on_cpu, on_gpu))
    tiled = tiles.schedule(pipeline, on_cpu, "cpu" if is_opencl else "c")
    return Schedules(
        pipeline, tiled.cpu, None, None, tiled, tiles.schedule(pipeline, on_gpu, "gpu") if is_opencl else None
    )


def for_each(pipeline: Pipeline, targets: Iterable[Target]) -> dict[Target, Schedules]:
    """If there is too little memory, the error says how much would do for every device."""
    targets = list(targets)
    try:
        return {target: schedules(pipeline, target) for target in targets}
    except TooLittleMemory as first:
        errors = [first]
    for kind in (kind for target in targets for kind in _KINDS[target]):
        try:
            outcome(pipeline, kind, pipeline.kernel.written.choices(kind))
        except TooLittleMemory as error:
            errors.append(error)
    raise max(errors, key=lambda error: error.needed)


def _direct(pipeline: Pipeline, choices: Choices, is_opencl: bool) -> list[Schedule]:
    best = cpu.direct(pipeline, choices, in_vectors=is_opencl or not pipeline.kernel.written.plain)
    if not is_opencl:
        return [best, *cpu.for_small_sets(pipeline, best)]
    other = cpu.direct(pipeline, choices, in_vectors=False, scalar_edge=_OPENCL_EDGE)
    return [best, other] if best.is_vector else [other]


def options(pipeline: Pipeline, kind: Kind) -> dict[str, Sequence[object]]:
    written = pipeline.kernel.written
    if written.scheme != "direct":
        # An OpenCL file has the GPU's scheme, and a ring's depth or a given tile is the user's decision.
        schemes = ("double", "simplex", "duplex") if kind != "cpu" and isinstance(written.scheme, str) else ()
        sizes = itertools.product((256, 128, 512, 64, 1024, 2048), (16, 8, 32, 4, 64))
        return {"scheme": schemes, "tile": () if written.tile else [(w * pipeline.period, h) for w, h in sizes]}
    if kind != "gpu":
        strips = 1024, 4096, 512, 2048, 16384, 256
        return {"strip": strips} if pipeline.has_rounds else {"word": (1, 2, 4), "strip": strips, "band": (32, 1024)}
    depth = {"chunks": (2, 4, 8, 16)} if pipeline.has_rounds else {"rows": (8, 2, 4, 16)}
    return {"columns": (8, 16, 4, 32), **depth, "group": (256, 64, 128)}


def outcome(pipeline: Pipeline, kind: Kind, choices: Choices) -> Hashable:
    if pipeline.kernel.written.scheme != "direct":
        tiled = tiles.schedule(pipeline, choices, kind)
        return tiled.buffering, tiled.size
    if kind == "gpu":
        slid = box_sums.sliding(pipeline)
        tile = tiling.for_box_sums(slid.pipeline, choices) if slid else tiling.choose(pipeline, choices)
        return tile and (tile.columns, tile.height, tile.chunks, tile.group)
    best = _direct(with_box_sums(pipeline), choices, is_opencl=kind == "cpu")[0]
    return tuple(loop.max_columns for loop in best.loops.values()), best.rows, best.strip, best.band
