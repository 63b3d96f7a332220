"""The schedules of a kernel on one target, with the choices that its spec or its tuning file makes."""

import copy
from dataclasses import replace
from typing import NamedTuple

from ttlgen.kernels.compute import blocks, rows, tiles
from ttlgen.kernels.compute.blocks import Blocks
from ttlgen.kernels.compute.pipeline import Pipeline
from ttlgen.kernels.compute.rows import Rows
from ttlgen.kernels.compute.tiles import Tiles
from ttlgen.spec.schema import Choices, Schedule, Target


class Schedules(NamedTuple):
    pipeline: Pipeline
    rows: Rows | None = None
    blocks: Blocks | None = None
    tiles: Tiles | None = None
    gpu_tiles: Tiles | None = None


def schedules(pipeline: Pipeline, target: Target) -> Schedules:
    written = pipeline.kernel.written
    given = written.schedule or Schedule()
    cpu, gpu = (choices or Choices() for choices in ((given.c, None) if target == "c" else (given.cpu, given.gpu)))
    if written.scheme == "direct":
        return Schedules(pipeline, rows.schedule(pipeline, cpu), blocks.schedule(pipeline, pipeline.program.fills, gpu))
    on_cpu, on_gpu = (_buffered(pipeline, gpu.scheme or cpu.scheme, choices) for choices in (cpu, gpu))
    return Schedules(on_cpu, tiles=tiles.schedule(on_cpu), gpu_tiles=tiles.schedule(on_gpu, on_gpu=True))


def _buffered(pipeline: Pipeline, scheme: str | None, choices: Choices) -> Pipeline:
    """As if the spec had named this scheme and tile. A chosen tile keeps to the budget that the default had."""
    written = pipeline.kernel.written.changed(scheme=scheme or pipeline.kernel.written.scheme)
    if choices.tile:
        written = written.changed(tile=choices.tile, local_memory=written.local_memory or tiles.DEFAULT_LOCAL_BYTES)
    result = copy.copy(pipeline)
    result.kernel = replace(pipeline.kernel, written=written)
    return result
