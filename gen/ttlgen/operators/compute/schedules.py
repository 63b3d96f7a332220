"""The schedules of a kernel, with the choices that its spec or its tuning file makes, and those that tuning tries."""

import itertools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ttlgen.lower import tiles
from ttlgen.lower.gpu import direct, tiling
from ttlgen.lower.tiles import Tiles
from ttlgen.operators.compute import rows
from ttlgen.operators.compute.rows import Rows
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec.schema import Choices, Kind, Target


class Schedules(NamedTuple):
    pipeline: Pipeline
    rows: Sequence[Rows] = ()
    gpu: direct.Schedule | None = None
    tiles: Tiles | None = None
    gpu_tiles: Tiles | None = None


def schedules(pipeline: Pipeline, target: Target) -> Schedules:
    written = pipeline.kernel.written
    cpu, gpu = written.choices("c" if target == "c" else "cpu"), written.choices("gpu")
    has_gpu = target == "opencl"
    if written.scheme == "direct":
        on_gpu = direct.schedule(pipeline.program, gpu) if has_gpu else None
        return Schedules(pipeline, rows.schedules(pipeline, cpu), on_gpu)
    if not has_gpu:
        return Schedules(pipeline, tiles=tiles.schedule(pipeline, cpu))
    cpu, gpu = (choices.changed(scheme=gpu.scheme or cpu.scheme) for choices in (cpu, gpu))  # one file, one scheme
    return Schedules(pipeline, (), None, tiles.schedule(pipeline, cpu), tiles.schedule(pipeline, gpu, on_gpu=True))


def options(pipeline: Pipeline, kind: Kind) -> dict[str, Sequence[object]]:
    written = pipeline.kernel.written
    if written.scheme != "direct":
        # An OpenCL file has the GPU's scheme, and a ring's depth or a given tile is the user's decision.
        schemes = ("double", "simplex", "duplex") if kind != "cpu" and isinstance(written.scheme, str) else ()
        sizes = itertools.product((256, 128, 512, 64, 1024, 2048), (16, 8, 32, 4, 64))
        return {"scheme": schemes, "tile": () if written.tile else [(w * pipeline.period, h) for w, h in sizes]}
    if kind != "gpu":
        strips = 1024, 4096, 512, 2048, 16384, 256
        return {"strip": strips} if pipeline.is_swept else {"word": (1, 2, 4), "strip": strips, "band": (32, 1024)}
    depth = {"chunks": (2, 4, 8, 16)} if pipeline.is_swept else {"rows": (8, 2, 4, 16)}
    return {"columns": (8, 16, 4, 32), **depth, "group": (256, 64, 128)}


def outcome(pipeline: Pipeline, kind: Kind, choices: Choices) -> Hashable:
    if pipeline.kernel.written.scheme != "direct":
        tiled = tiles.schedule(pipeline, choices, on_gpu=kind == "gpu")
        return tiled.buffering, tiled.size
    if kind == "gpu":
        tile = tiling.choose(pipeline.program, choices)
        return tile and (tile.columns, tile.rows, tile.chunks, tile.group)
    return tuple((each.pipeline.lanes, each.strip, each.band) for each in rows.schedules(pipeline, choices))
