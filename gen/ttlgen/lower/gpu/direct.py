"""The direct scheme on a GPU, which `compute/gpu/direct.j2` prints."""

from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from ttlgen.ir.shorthand import Statements
from ttlgen.language.arithmetic import LONG
from ttlgen.lower.gpu import bands, box_sums, stencils, summaries, tiling
from ttlgen.lower.gpu.columns import Columns
from ttlgen.lower.gpu.loads import Input
from ttlgen.lower.gpu.reductions import Carry, Reductions, Total
from ttlgen.lower.gpu.stores import Output
from ttlgen.lower.gpu.tiling import RegisterTile
from ttlgen.lower.scalars import Needs
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec.schema import Choices

NV_CAPABILITY = 90  # has instructions for packing, and for the minimum and maximum of pairs


class Schedule(NamedTuple):
    tile: RegisterTile
    needs: Needs
    totals: list[Total]
    carries: list[Carry]
    functions: Statements  # the last is what each work-item runs
    local_bytes: int


def schedule(
    pipeline: Pipeline, choices: Choices, needs: Needs | None = None, is_long_lived: bool = False
) -> Schedule | None:
    """None if the kernel is too large to unroll into registers, or counts something that needs whole rows."""
    has_bins = any(output.size for output in pipeline.kernel.outputs)
    pipeline, terms = summaries.with_terms(pipeline) if has_bins else (pipeline, {})
    pipeline, sums = box_sums.sliding(pipeline) or (pipeline, {})
    tile = (tiling.for_box_sums if sums else tiling.choose)(pipeline, choices)
    if (has_bins and pipeline.has_rounds) or not tile:
        return None
    loops_anyway = pipeline.has_bands or sums
    tile = replace(tile, is_long_lived=is_long_lived and not loops_anyway)
    columns = Columns(pipeline, tile.tensors, LONG, tile.type_of, needs)
    inputs = [Input(tile, view) for view in pipeline.inputs]
    outputs = [Output(tile, view) for view in pipeline.outputs]
    moves = [*chain(*map(Input.definitions, inputs), *map(Output.definitions, outputs))]
    totals, carries, local_bytes = list[Total](), list[Carry](), tile.local_bytes
    if has_bins:
        summary = summaries.Summaries(tile, columns, terms)
        totals, local_bytes, work_item = summary.totals, summary.local_bytes, summary.work_item(inputs)
    elif sums:
        work_item = box_sums.work_item(tile, columns, inputs, outputs, sums)
    elif pipeline.has_rounds:
        reductions = Reductions(tile, columns, inputs, outputs)
        totals, work_item = [*reductions.totals.values()], reductions.work_item()
        carries = [*map(reductions.carry, tile.carries)]
    else:
        work_item = (bands.work_item if tile.running else stencils.work_item)(tile, columns, inputs, outputs)
    return Schedule(tile, columns.needs, totals, carries, [*tile.tensors.functions(), *moves, *work_item], local_bytes)
