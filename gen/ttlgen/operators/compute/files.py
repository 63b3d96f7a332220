"""Puts together the files of a `compute` kernel."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ttlgen.ir.shorthand import Statements
from ttlgen.language.arithmetic import DOUBLE, FLOAT, is_float
from ttlgen.language.gathers import MAX_SIZE
from ttlgen.language.graph import Expr, inside_loops
from ttlgen.language.loops import MAX_COUNT, USUAL_COUNT
from ttlgen.language.program import Program
from ttlgen.lower import sources, tiles
from ttlgen.lower.cpu import choices
from ttlgen.lower.cpu.driver import Driver
from ttlgen.lower.cpu.schedule import MAX_SCRATCH, Schedule
from ttlgen.lower.gpu import buffered, direct
from ttlgen.lower.loop_limits import loop_check
from ttlgen.lower.scalars import Needs, fill_of
from ttlgen.operators import interface, scratch, support
from ttlgen.operators.compute import schedules
from ttlgen.operators.compute.signature import Signature
from ttlgen.output import Output
from ttlgen.plan import costs
from ttlgen.plan.loop_limits import limits
from ttlgen.plan.pipeline import Pipeline
from ttlgen.sizes import CACHE_LINE
from ttlgen.spec import schema

_THREAD_WORK = 400_000  # in the unit of `cost`: about ten microseconds, which repays waking a thread


class CpuCode(NamedTuple):
    schedule: Schedule
    functions: Statements
    variants: list[scratch.Variant]  # the same code, with other strips

    @property
    def group(self) -> int:
        """The work-items of a GPU's group. Each has its own rows, and together they must fit private memory."""
        return min(MAX_SCRATCH // max(self.schedule.bytes, 1), 32)


def outputs(chosen: schedules.Schedules, signature: Signature, target: schema.Target) -> Iterator[Output]:
    context = (
        facts(chosen.pipeline.program, chosen.pipeline.nodes, signature, target)
        | _rows(chosen.pipeline, signature)
        | _schedules(chosen, target)
    )
    yield from interface.outputs(signature.interface, "compute", target, context)
    if target == "c":
        headers = ["rows.h", *["vector_rows.h"] * chosen.cpu[0].is_vector]
        yield from (support.header(name, signature.interface.origin, {}) for name in headers)
    else:
        yield from rule_headers(chosen.pipeline.program, signature)


def rule_headers(program: Program, signature: Signature) -> Iterator[Output]:
    for name in "compute_rule.h", *["scalars.h", "floats.h"] * bool(limits(program)):
        yield support.header(name, signature.interface.origin, {})


def facts(program: Program, nodes: Sequence[Expr], signature: Signature, target: schema.Target) -> dict[str, object]:
    kernel = program.kernel
    types = [each.element for each in (*kernel.arguments.values(), *kernel.outputs)] + [node.type for node in nodes]
    has_float_division = any(node.op == "/" and node.type is FLOAT for node in nodes)
    return {
        "kernel": kernel,
        "signature": signature,
        "uses_floats": any(map(is_float, types)),
        "uses_double": DOUBLE in types,
        "fills": program.fills,
        "fill_of": functools.partial(fill_of, program),
        "gathered": program.gathered,
        "max_gathered_size": MAX_SIZE,
        "loop_check": loop_check(program, kernel.name + "_cl" * (target == "opencl")),
        "max_count": MAX_COUNT,
        "thread_work": _THREAD_WORK,
        "exact_division": has_float_division and not all(is_float(tensor.element) for tensor in kernel.outputs),
    }


def _rows(pipeline: Pipeline, signature: Signature) -> dict[str, object]:
    factor = pipeline.columns_per_pixel
    return {
        "pipeline": pipeline,
        "columns": f"{factor} * " * (factor > 1) + signature.size("x"),
        "can_merge_rows": _can_merge_rows(pipeline),
        "cost": cost(pipeline),
    }


def _schedules(chosen: schedules.Schedules, target: schema.Target) -> dict[str, object]:
    pipeline, on_cpu, on_gpu, narrow, tiled, gpu_tiled = chosen
    needs = Needs(pipeline.kernel.name)

    def code(schedule: Schedule, may_be_local: bool) -> CpuCode:
        variants = scratch.variants(schedule.shrinking(), lambda each: each.bytes, target == "opencl" and not tiled)
        variants = variants if may_be_local else variants[-1:]
        driver = Driver(variants[0].schedule, needs)
        return CpuCode(variants[0].schedule, driver.tile(tiled.planes) if tiled else driver.share(), variants)

    codes = [code(schedule, schedule is on_cpu[0]) for schedule in on_cpu]
    memory = chosen.bytes if tiled or target == "c" else on_cpu[0].bytes
    return {
        "needs": needs,
        "sources": sources.sources(pipeline.program, pipeline.nodes, tiled.planes if tiled else ()),
        "cpu_codes": codes,
        "small_sets": choices.small_sets(pipeline),
        "narrow_code": narrow and code(narrow, may_be_local=False),
        "gpu": on_gpu,
        "tiles": tiled,
        "gpu_tiles": gpu_tiled,
        "gpu_tile": gpu_tiled and gpu_tiled.local_tile and buffered.schedule(gpu_tiled.local_tile, gpu_tiled.planes),
        **({"nv_capability": tiles.CP_ASYNC_CAPABILITY, "engine": pipeline.kernel.written.engine} if tiled else {}),
        **({"nv_capability": direct.NV_CAPABILITY} if on_gpu else {}),
        "scratch_bytes": memory and memory + CACHE_LINE,
        "buffers_on_stack": not memory and codes[0].schedule.size > 0,
        "local_scratch": scratch.local_sizes(codes[0].variants),
        "local_bytes": {
            "cpu": memory if tiled else 0,
            "gpu": gpu_tiled.bytes if gpu_tiled else on_gpu.tile.local_bytes if on_gpu else 0,
        },
    }


def _can_merge_rows(pipeline: Pipeline) -> bool:
    kernel = pipeline.kernel
    is_placed = any(n.op in ("position", "size") or (n.op == "load" and any(n.detail.offset)) for n in pipeline.nodes)
    is_plain = all(tensor.only_axes is None and not tensor.is_stepped for tensor in kernel.tensors)
    is_pointwise = not (is_placed or any(pipeline.reach) or pipeline.has_rounds)
    is_picture = pipeline.program.rank == 2 or kernel.has_any_channels
    is_free = is_picture and not kernel.written.shape and kernel.written.scheme == "direct"
    return is_pointwise and is_plain and is_free and not pipeline.program.gathered


def cost(pipeline: Pipeline) -> int:
    """Roughly the work for one output position: the bytes moved, and the bytes that pass through an operation."""
    moved = sum(view.element.size * view.cell for view in (*pipeline.inputs, *pipeline.buffers, *pipeline.outputs))
    repeats = {node: USUAL_COUNT ** depths.bit_count() for node, depths in inside_loops(pipeline.nodes).items()}
    computed = sum(costs.cost(node, pipeline.ranges) * repeats.get(node, 1) for node in pipeline.nodes if node.operands)
    return max(moved + computed // 4, 1) * pipeline.columns_per_pixel
