"""The design of a `compute` kernel whose plan has several steps."""

import functools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ttlgen import ir
from ttlgen.errors import Error
from ttlgen.ir.shorthand import Statements
from ttlgen.lower import steps
from ttlgen.lower.cpu import choices as cpu
from ttlgen.lower.cpu.byte_pairs import BytePairs, byte_pairs
from ttlgen.lower.cpu.driver import Driver
from ttlgen.lower.cpu.schedule import MAX_SCRATCH, Schedule
from ttlgen.lower.gpu import steps as gpu
from ttlgen.lower.gpu.direct import NV_CAPABILITY
from ttlgen.lower.scalars import Needs
from ttlgen.lower.sources import Source, sources
from ttlgen.operators import interface, scratch, support
from ttlgen.operators.compute import files, schedules
from ttlgen.operators.compute.signature import Signature
from ttlgen.output import Output
from ttlgen.plan.box_sums import with_box_sums
from ttlgen.plan.gpu_steps import GpuPlan
from ttlgen.plan.launches import MAX_LAUNCHES
from ttlgen.plan.pipeline import Pipeline, pipeline_of
from ttlgen.plan.steps import Array, Plan, Step
from ttlgen.sizes import CACHE_LINE, rounded_up
from ttlgen.spec.kernel import AXES, Tensor
from ttlgen.spec.schema import Choices, Kind, Target

_NARROW = Choices(strip=32)  # for a GPU without register tiles, and the OpenCL compilers that take no vectors


class Part(NamedTuple):
    """What the templates know of a step."""

    step: Step
    signature: Signature
    needs: Needs
    sources: dict[Tensor, Source]
    cost: int

    @property
    def fields(self) -> dict[str, tuple[str, ...]]:
        """The members of each operand, in the order of the step's struct."""
        return {operand.name: operand.fields for operand in self.signature.interface.operands}


class Code(NamedTuple):
    """All the steps, for one kind of device."""

    schedules: list[Schedule]
    functions: list[Statements]
    run_step: ir.Function
    in_pairs: tuple[Part, BytePairs] | None  # only in C

    @property
    def bytes(self) -> int:
        return max(schedule.bytes for schedule in self.schedules)


class GpuCode(NamedTuple):
    """All the steps, in register tiles."""

    plan: Plan
    steps: list[Part]
    needs: Needs
    launches: list[gpu.Launch]
    entries: gpu.Entries
    run_steps: list[ir.Function]

    @property
    def arrays(self) -> list[Array]:
        return steps.arrays_of(self.plan)

    @property
    def joins(self) -> list[gpu.Join]:
        return [join for launch in self.launches for join in launch.joins.values()]

    @property
    def local_bytes(self) -> int:
        return self.local_bytes_of(range(len(self.launches)))

    def local_bytes_of(self, numbers: Iterable[int]) -> int:
        """Of these steps. All those whose warps rearrange stores lay them out alike."""
        own = [self.launches[number] for number in numbers]
        if any(each.schedule.tile.coalesced for each in own):
            own += (each for each in self.launches if each.schedule.tile.coalesced)
        return rounded_up(max(each.local_bytes for each in own), 16)


class Steps:
    def __init__(self, plan: Plan, signature: Signature) -> None:
        if len(plan.steps) > MAX_LAUNCHES:
            raise Error(
                plan.program.kernel.text.location, f"a kernel may take at most {MAX_LAUNCHES} launches; split it"
            )
        self._plan, self._signature, self._written = plan, signature, plan.program.kernel.written
        self._pipelines = [pipeline_of(step.program) for step in plan.steps]

    def options(self, kind: Kind) -> Mapping[str, Sequence[object]]:
        return {} if kind == "gpu" else {"strip": schedules.options(self._pipelines[0], kind)["strip"]}

    def outcome(self, kind: Kind, choices: Choices) -> Hashable:
        return kind != "gpu" and tuple(each.strip for each in self._schedules(choices, in_vectors=True))

    def launches(self, kind: Kind) -> list[Step]:
        return (self._on_gpu.plan if kind == "gpu" and self._on_gpu else self._plan).steps

    def over_picture(self, kind: Kind) -> list[schedules.Schedules]:
        """Of the steps that go over all of it, with its own axes."""
        if kind == "gpu" and self._on_gpu:
            tiled = (each.schedule for each in self._on_gpu.launches if _is_shown(each.step))
            return [schedules.Schedules(each.tile.pipeline, [], each) for each in tiled]
        in_vectors = kind != "gpu" and not self._written.plain
        chosen = self._schedules(_NARROW if kind == "gpu" else self._written.choices(kind), in_vectors)
        whole = (each for each, step in zip(chosen, self._plan.steps, strict=True) if _is_shown(step))
        return [schedules.Schedules(each.pipeline, [each]) for each in whole]

    def outputs(self, target: Target) -> Iterator[Output]:
        written, origin, needs = self._written, self._signature.interface.origin, Needs(self._plan.program.kernel.name)
        is_opencl = target == "opencl"
        best = self._schedules(written.choices("cpu" if is_opencl else "c"), is_opencl or not written.plain)
        parts = [
            self._part(step, pipeline, needs) for step, pipeline in zip(self._plan.steps, self._pipelines, strict=True)
        ]
        code = self._code(best, parts, is_opencl)
        narrow = self._code(self._schedules(_NARROW, in_vectors=False), parts, is_opencl) if is_opencl else None
        on_gpu = self._on_gpu if is_opencl else None
        context = files.facts(
            self._plan.program, [n for each in self._pipelines for n in each.nodes], self._signature, target
        ) | {
            "steps": parts,
            "arrays": steps.arrays_of(self._plan),
            "gathers_if": steps.gathers_if(self._plan),
            "needs": needs,
            "code": code,
            "narrow_code": narrow,
            "narrow_group": narrow and min(MAX_SCRATCH // max(narrow.bytes, 1), 32),
            "scratch_bytes": code.bytes and code.bytes + CACHE_LINE,
            "gpu": on_gpu,
            "local_bytes": {"cpu": 0, "gpu": on_gpu.local_bytes if on_gpu else 0},
            **({"nv_capability": NV_CAPABILITY} if on_gpu else {}),
        }
        yield from interface.outputs(self._signature.interface, "compute/steps", target, context)
        in_vectors = any(schedule.is_vector for schedule in best)
        if is_opencl:
            yield from files.rule_headers(self._plan.program, self._signature)
        else:
            yield from (support.header(name, origin, {}) for name in ["rows.h", *["vector_rows.h"] * in_vectors])

    @functools.cached_property
    def _on_gpu(self) -> GpuCode | None:
        """None unless every step has a schedule there."""
        plan, needs = GpuPlan(self._plan.program), Needs(self._plan.program.kernel.name)
        parts, launches = list[Part](), list[gpu.Launch]()
        for step in plan.steps:
            parts.append(self._part(step, pipeline := pipeline_of(step.program), needs))
            if not (launch := gpu.launch(step, pipeline, parts[-1].needs)):
                return None
            launches.append(launch)
        if len(launches) > MAX_LAUNCHES or not (launches := gpu.fitted(launches) or []):
            return None
        run_steps = [gpu.run_step(plan, each, part.fields) for each, part in zip(launches, parts, strict=True)]
        code = GpuCode(plan, parts, needs, launches, gpu.Entries(launches), run_steps)
        return code if code.local_bytes <= (self._written.local_memory or code.local_bytes) else None

    def _schedules(self, choices: Choices, in_vectors: bool) -> list[Schedule]:
        return [cpu.direct(with_box_sums(pipeline), choices, in_vectors) for pipeline in self._pipelines]

    def _code(self, best: list[Schedule], parts: list[Part], is_opencl: bool) -> Code:
        """In OpenCL, each step takes a schedule that private memory can hold."""
        chosen = [scratch.variants(each.shrinking(), lambda s: s.bytes, is_opencl)[-1].schedule for each in best]
        functions = [Driver(each, part.needs).share(part.step.totals) for each, part in zip(chosen, parts, strict=True)]
        paired = (
            (part, pairs) for part, each in zip(parts, self._pipelines, strict=True) if (pairs := byte_pairs(each))
        )
        in_pairs = None if is_opencl else next(paired, None)
        run_step = steps.run_step(
            self._plan, chosen, [each.fields for each in parts], in_pairs[0].step if in_pairs else None
        )
        return Code(chosen, functions, run_step, in_pairs)

    @staticmethod
    def _part(step: Step, pipeline: Pipeline, needs: Needs) -> Part:
        """A step that reduces rows runs on empty ones too, and may then gather what nobody uses."""
        own_needs = needs.for_step(step.program.kernel.name)
        gathered = sources(step.program, pipeline.nodes, (), may_be_empty=pipeline.has_rounds)
        return Part(step, Signature(step.program), own_needs, gathered, files.cost(pipeline))


def _is_shown(step: Step) -> bool:
    return step.is_whole and step.axes == AXES
