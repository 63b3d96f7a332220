"""What a kernel's schedule means for a tensor of some size: its tiles, its buffers and the bytes that it moves."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ttlgen.errors import Error, Guard
from ttlgen.lower import tiles
from ttlgen.lower.tiles import Reach, Size, Stream
from ttlgen.measure import extents, tiled_plan
from ttlgen.measure.plan_records import Buffers, Flow, Launches, Plan
from ttlgen.operators import families
from ttlgen.operators.compute.design import ComputeDesign
from ttlgen.operators.compute.schedules import Schedules, schedules
from ttlgen.operators.tiled.design import Tiled
from ttlgen.spec import schema
from ttlgen.spec.model import Spec

MAX_SIDE = 1 << 20
WHICH_HAVE_PLANS = (
    "a kernel with an `op` has a plan only in C, and with a `local_memory`, an `engine` or --local-memory"
)
_ARRAYS = {
    "edges": "the ends of",
    "joined": "short rows of",
    "transposed": "short rows of",
    "buffers": "rows of",
    "running": "the running row",
}


def plans(
    specs: Iterable[Spec],
    names: list[str] | None,
    size: tuple[int, ...],
    budget: int | None,
    device: schema.Kind,
    guard: Guard,
) -> list[list[Launches | Plan]]:
    """For each kernel of these names, or for all that have a plan. A budget replaces their tile and local memory."""
    if max(size) > MAX_SIDE or (budget is not None and budget < 1):
        raise Error("ttlgen", f"a size may be at most {MAX_SIDE} along each axis, and a budget must be at least 1")
    found = []
    for name, written in (item for spec in specs for item in spec.functions.items() if not names or item[0] in names):
        is_tiled = device == "c" and bool(budget or written.local_memory or written.engine)
        with guard():
            if is_tiled or isinstance(written, schema.Compute):
                free = {"tile": None} if isinstance(written, schema.Compute) else {}
                given = written.changed(local_memory=budget, schedule=None, **free) if budget else written
                found.append(_parts(name, families.design(name, given), size, device))
            elif names:
                raise Error(name.location, WHICH_HAVE_PLANS)
    return found


def _parts(name: str, design: families.Design, size: tuple[int, ...], device: schema.Kind) -> list[Launches | Plan]:
    if isinstance(design, Tiled) and device == "c":
        plan = tiled_plan.plan_of(design, size)
        is_rotated = isinstance(design, ComputeDesign) and design.signature.is_rotated
        return [_with_channels_last(plan) if is_rotated else plan]
    assert isinstance(design, ComputeDesign)
    if not design.steps:
        return [_plan(schedules(design.pipeline, "c" if device == "c" else "opencl"), size, device)]
    purposes = {str(step.program.kernel.name): step.purpose for step in design.steps.launches(device)}
    whole = (_plan(each, size, device) for each in design.steps.over_picture(device))
    return [Launches(name, device, purposes), *whole]


def _plan(chosen: Schedules, asked: tuple[int, ...], device: str) -> Plan:
    pipeline, name, written = chosen.pipeline, chosen.pipeline.kernel.name, chosen.pipeline.kernel.written
    fixed, is_rotated = written.shape or (), pipeline.kernel.has_any_channels
    asked = extents.Size(*asked).rotated() if is_rotated else asked
    width, height, depth, *_ = *fixed, *(*asked, 1, 1)[len(fixed) :], 1, 1
    if max(width, height, depth) > MAX_SIDE:
        raise Error(written.at("shape"), f"to have a plan, a shape may be at most {MAX_SIDE} along each axis")
    factor = pipeline.columns_per_pixel
    size = (width * factor, height, depth)
    tiled = chosen.gpu_tiles if device == "gpu" else chosen.tiles
    if tiled:
        unit, tile, streams, buffers = "tile", tiled.size_for(size[0]), tiled.streams, list(_tile_buffers(tiled))
    else:
        unit, tile, buffers = _direct(chosen, device, size)
        streams = tiles.streams(pipeline.inputs, 1) + tiles.streams(pipeline.outputs, 1)
    plan = Plan(
        name=name,
        device=device,
        scheme=tiled.scheme if tiled else "direct",
        depth=tiled.depth if tiled else 1,
        unit=unit,
        size=(width, height, depth),
        tile=(min(-(-tile[0] // factor), width), min(tile[1], height), min(tile[2], depth)),
        flows=[_flow(stream, stream.tensor in pipeline.kernel.inputs, size, tile) for stream in streams],
        buffers=buffers,
        passes=[step.name for step in pipeline.passes],
        gathered=[*{n.detail.tensor.name: None for n in pipeline.nodes if n.op == "gather" and not n.detail.is_held}],
    )
    return _with_channels_last(plan) if is_rotated else plan


def _with_channels_last(plan: Plan) -> Plan:
    def turned(size: Size) -> Size:
        return size[1], size[2], size[0]

    flows = [flow._replace(shape=turned(flow.shape), halo=(*flow.halo[2:], *flow.halo[:2])) for flow in plan.flows]
    return replace(plan, size=turned(plan.size), tile=turned(plan.tile), flows=flows)


def _tile_buffers(tiled: tiles.Tiles) -> Iterator[Buffers]:
    for channel in tiled.channels:
        if channel.kind == "duplex":
            sides = zip((channel.imported, channel.exported), ("input", "output"), channel.bytes, strict=True)
            yield from (Buffers(stream.name, role, 1, size) for stream, role, size in sides if stream)
        else:
            yield Buffers(channel.name, "input" if channel.imported else "output", len(channel.bytes), channel.bytes[0])
    yield from (Buffers(name, "stage", 1, size) for name, size in tiled.stage_bytes.items())


def _direct(chosen: Schedules, device: str, size: Size) -> tuple[str, Size, list[Buffers]]:
    pipeline = chosen.pipeline
    if device == "gpu" and chosen.gpu:
        tile, local_bytes = chosen.gpu.tile, chosen.gpu.local_bytes
        name = (
            "row totals" if pipeline.has_rounds else "stores being rearranged" if tile.coalesced else "totals or bins"
        )
        shared = [Buffers(name, "stage", 1, local_bytes)] * bool(local_bytes)
        shape = (size[0], 1, 1) if pipeline.has_rounds else (tile.columns, tile.height, 1)
        return "row" if pipeline.has_rounds else "register tile", shape, shared
    rows = chosen.cpu[0]
    buffers = [
        Buffers(f"{_ARRAYS[group]} {array.view.name}", "stage", array.rows, array.bytes // array.rows)
        for group, arrays in rows.arrays.items()
        for array in arrays
    ]
    return ("row", (size[0], 1, 1), buffers) if pipeline.has_rounds else ("strip", (rows.strip, rows.band, 1), buffers)


def _flow(stream: Stream, is_input: bool, size: Size, tile: Size) -> Flow:
    moved, needed = zip(*map(_along, stream.reaches, size, tile), strict=True)
    halo = tuple(side for reach in stream.reaches for side in ((reach.before, reach.after) if reach else (0, 0)))
    width, height, depth = stream.shape((min(tile[0], size[0]), min(tile[1], size[1]), min(tile[2], size[2])))
    element = stream.tensor.element.size
    totals = element * math.prod(moved), element * math.prod(needed)
    return Flow(stream.name, is_input, (width, height, depth), halo, *totals)


def _along(reach: Reach | None, size: int, tile: int) -> tuple[int, int]:
    """Along one axis, the elements inside the tensor that all the tiles take, and how many different ones they are."""
    if not reach:
        return -(-size // tile), 1
    moved, needed, seen, length = 0, 0, 0, -(-size // reach.over) * reach.times
    for start in range(0, size, tile):
        first, end = reach.run(start, min(start + tile, size))
        first, end = max(first, 0), min(end, length)
        moved, needed, seen = moved + max(end - first, 0), needed + max(end - max(first, seen), 0), max(end, seen)
    return moved, needed
