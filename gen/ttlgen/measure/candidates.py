"""The schedules that tuning tries for a kernel."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ttlgen.errors import Error
from ttlgen.kernels.compute.design import ComputeDesign
from ttlgen.kernels.compute.pipeline import Pipeline
from ttlgen.kernels.compute.schedules import Schedules, schedules
from ttlgen.measure.device import Kind
from ttlgen.runtime.build import Recipe
from ttlgen.spec import schema
from ttlgen.spec.schema import Choices, Schedule


def with_choices(recipe: Recipe, kind: Kind, choices: Choices | None) -> Recipe:
    """The recipe with other choices for one kind of device."""
    written = _written(recipe, kind, choices)
    assert isinstance(recipe.design, ComputeDesign)
    return recipe._replace(design=ComputeDesign(recipe.design.program.kernel.name, written), written=written)


def candidates(recipe: Recipe, kind: Kind) -> Iterator[Choices]:
    """Those that fit and that differ from all before, the default among them. Single changes come first."""
    if not isinstance(recipe.design, ComputeDesign):
        return
    pipeline = Pipeline(recipe.design.program)
    options = _options(pipeline, kind)
    combinations = itertools.product(*((None, *values) for values in options.values()))
    seen: set[object] = set()
    for values in sorted(combinations, key=lambda values: -values.count(None)):
        choices = Choices(**dict(zip(options, values, strict=True)))
        pipeline.kernel = replace(pipeline.kernel, written=_written(recipe, kind, choices))
        try:
            outcome = _outcome(schedules(pipeline, "c" if kind == "c" else "opencl"), kind)
        except Error:
            continue
        if outcome not in seen and seen:
            yield choices
        seen.add(outcome)


def _written(recipe: Recipe, kind: Kind, choices: Choices | None) -> schema.Compute:
    assert isinstance(recipe.written, schema.Compute)
    return recipe.written.changed(schedule=(recipe.written.schedule or Schedule()).changed(**{kind: choices}))


def _outcome(chosen: Schedules, kind: Kind) -> object:
    """What the choices come to."""
    if tiles := chosen.gpu_tiles if kind == "gpu" else chosen.tiles:
        return tiles.pipeline.kernel.written.scheme, tiles.size
    if kind == "gpu":
        return chosen.blocks and (chosen.blocks.columns, chosen.blocks.rows, chosen.blocks.chunks, chosen.blocks.group)
    return chosen.rows and (chosen.rows.strip, chosen.rows.band)


def _options(pipeline: Pipeline, kind: Kind) -> dict[str, Any]:
    written = pipeline.kernel.written
    if written.scheme != "direct":
        # One OpenCL file has one scheme, and a ring's depth or a given tile is the user's decision.
        schemes = ("double", "simplex", "duplex") if kind != "cpu" and isinstance(written.scheme, str) else ()
        tiles = itertools.product((256, 128, 512, 64, 1024, 2048), (16, 8, 32, 4, 64))
        return {"scheme": schemes, "tile": () if written.tile else [(w * pipeline.period, h) for w, h in tiles]}
    if kind != "gpu":
        return {"strip": (1024, 4096, 512, 2048, 16384, 256), "band": () if pipeline.is_swept else (32, 1024)}
    depth = {"chunks": (2, 4, 8, 16)} if pipeline.is_swept else {"rows": (8, 2, 4, 16)}
    return {"columns": (8, 16, 4, 32), **depth, "group": (256, 64, 128)}
