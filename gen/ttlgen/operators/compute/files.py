"""Puts together the files of a `compute` kernel."""

import dataclasses
import functools
from collections.abc import Iterator

from ttlgen.language import arithmetic
from ttlgen.language.program import Program
from ttlgen.lower import tiles
from ttlgen.lower.gpu import buffered, direct
from ttlgen.lower.scalars import Needs
from ttlgen.operators import interface
from ttlgen.operators.compute import rows, schedules
from ttlgen.operators.compute.bodies import Bodies
from ttlgen.operators.compute.signature import STRIDES, Signature
from ttlgen.operators.compute.strip_code import StripCode
from ttlgen.operators.scratch import local_sizes
from ttlgen.output import Output
from ttlgen.plan.pipeline import Pipeline, is_costly
from ttlgen.spec import schema
from ttlgen.targets.dialect import OPENCL, C

_THREAD_WORK = 400_000  # in the unit of _cost: about ten microseconds, which repays waking a thread


def outputs(pipeline: Pipeline, signature: Signature, target: schema.Target) -> Iterator[Output]:
    chosen = schedules.schedules(pipeline, target)
    context = _context(pipeline.program, signature, chosen) | _printed(signature, chosen, target)
    yield from interface.outputs(signature.interface, "compute", target, context)


def _printed(signature: Signature, chosen: schedules.Schedules, target: schema.Target) -> dict[str, object]:
    """The passes of each pipeline that the file has a schedule for."""
    dialect, needs = OPENCL if target == "opencl" else C, Needs(signature.interface.name)
    on_cpu = [each.pipeline for each in chosen.rows]
    is_general = not on_cpu or (target == "opencl" and not chosen.gpu)
    pipelines = dict.fromkeys([chosen.pipeline, *on_cpu] if is_general else on_cpu[::-1])
    printed = {pipeline: Bodies(pipeline, signature, dialect, needs) for pipeline in pipelines}
    strips = functools.partial(StripCode, signature=signature, printed=printed, is_opencl=dialect.is_opencl)
    return {"printed": printed, "bodies": next(iter(printed.values())), "strip_code": strips}


def _context(program: Program, signature: Signature, chosen: schedules.Schedules) -> dict[str, object]:
    pipeline, on_cpu, on_gpu, tiled, gpu_tiled = chosen
    kernel, is_direct = pipeline.kernel, tiled is None
    scratch = tiled.bytes if tiled else max(each.bytes for each in on_cpu)
    loaded = {node.detail.tensor for node in pipeline.nodes if node.op == "load"}
    has_float_division = any(node.op == "/" and node.type is arithmetic.FLOAT for node in pipeline.nodes)
    factor = pipeline.columns_per_pixel
    return {
        "kernel": kernel,
        "signature": signature,
        "pipeline": pipeline,
        "cpu_rows": on_cpu,
        "holds_outputs": is_direct and on_cpu[0].piece > 0,
        "narrow_rows": _narrow_rows(pipeline) if is_direct and not on_gpu else None,
        "gpu": on_gpu,
        "tiles": tiled,
        "gpu_tiles": gpu_tiled,
        "gpu_tile": gpu_tiled and _gpu_tile(gpu_tiled),
        **({"nv_capability": tiles.CP_ASYNC_CAPABILITY, "engine": kernel.written.engine} if tiled else {}),
        **({"nv_capability": direct.NV_CAPABILITY} if on_gpu else {}),
        "sweeps": rows.sweeps(pipeline),
        "tensors_used": {*loaded, *kernel.outputs},
        "bordered": pipeline.bordered_axes,
        "fills": program.fills,
        "strides": STRIDES,
        "limits": arithmetic.limits,
        "columns": f"{factor} * " * (factor > 1) + signature.size("x"),
        "can_merge_rows": is_direct and _can_merge_rows(program, pipeline),
        "cost": _cost(pipeline),
        "thread_work": _THREAD_WORK,
        "scratch_bytes": scratch and scratch + rows.CACHE_LINE,
        "local_scratch": local_sizes(variant for each in on_cpu for variant in each.variants(is_opencl=True)),
        "local_bytes": {
            "cpu": scratch if tiled else 0,
            "gpu": gpu_tiled.bytes if gpu_tiled else on_gpu.tile.local_bytes if on_gpu else 0,
        },
        "exact_division": has_float_division and not all(arithmetic.is_float(t.element) for t in kernel.outputs),
    }


def _gpu_tile(tiled: tiles.Tiles) -> buffered.Schedule | None:
    planes = [(stream.tensor, stream.plane) for stream in tiled.streams]
    return buffered.schedule(tiled.local_tile, planes) if tiled.local_tile else None


def _narrow_rows(pipeline: Pipeline) -> rows.Rows:
    """For a GPU, when a kernel is too large for register tiles."""
    return dataclasses.replace(rows.schedule(pipeline, schema.Choices(strip=32)), short=None)


def _can_merge_rows(program: Program, pipeline: Pipeline) -> bool:
    kernel = program.kernel
    is_placed = any(n.op in ("position", "size") or (n.op == "load" and any(n.detail.offset)) for n in pipeline.nodes)
    is_plain = all(tensor.only_axes is None and not tensor.is_stepped for tensor in kernel.tensors)
    is_pointwise = not (is_placed or any(pipeline.reach) or pipeline.is_swept)
    return is_pointwise and is_plain and program.rank == 2 and not kernel.written.shape


def _cost(pipeline: Pipeline) -> int:
    """Roughly the work for one output position: the bytes moved, and the bytes that pass through an operation."""
    moved = sum(line.element.size * line.cell for line in pipeline.lines)
    operations = [node for node in pipeline.nodes if node.operands and node.op != "tap"]
    computed = sum(pipeline.ranges.narrowest(node).size * (10 if is_costly(node) else 1) for node in operations)
    return max(moved + computed // 4, 1) * pipeline.columns_per_pixel
