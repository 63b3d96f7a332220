"""The design of a `compute` kernel whose plan has several steps."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements
from ttlgen.lower import steps
from ttlgen.lower.cpu import choices as cpu
from ttlgen.lower.cpu.driver import Driver
from ttlgen.lower.cpu.schedule import MAX_SCRATCH, Schedule
from ttlgen.lower.scalars import Needs
from ttlgen.lower.sources import Source, sources
from ttlgen.operators import interface, scratch, support
from ttlgen.operators.compute import files, schedules
from ttlgen.operators.compute.signature import Signature
from ttlgen.output import Output
from ttlgen.plan.pipeline import Pipeline, pipeline_of
from ttlgen.plan.steps import Plan, Step
from ttlgen.sizes import CACHE_LINE
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.schema import Choices, Kind, Target

_NARROW = Choices(strip=32)  # for a GPU, and for the OpenCL compilers that take no vectors


class Part(NamedTuple):
    """What the templates know of a step."""

    step: Step
    signature: Signature
    needs: Needs
    sources: dict[Tensor, Source]
    cost: int


class Code(NamedTuple):
    """All the steps, for one kind of device."""

    schedules: list[Schedule]
    functions: list[Statements]
    run_step: ir.Function

    @property
    def bytes(self) -> int:
        return max(schedule.bytes for schedule in self.schedules)


class Steps:
    def __init__(self, plan: Plan, signature: Signature) -> None:
        self._plan, self._signature, self._written = plan, signature, plan.program.kernel.written
        self._pipelines = [pipeline_of(step.program) for step in plan.steps]

    def options(self, kind: Kind) -> Mapping[str, Sequence[object]]:
        return {} if kind == "gpu" else {"strip": schedules.options(self._pipelines[0], kind)["strip"]}

    def outcome(self, kind: Kind, choices: Choices) -> Hashable:
        return kind != "gpu" and tuple(each.strip for each in self._schedules(choices, in_vectors=True))

    def over_picture(self, kind: Kind) -> list[schedules.Schedules]:
        """Of the steps that go over all of it. The others only join a few rows."""
        in_vectors = kind != "gpu" and not self._written.plain
        chosen = self._schedules(_NARROW if kind == "gpu" else self._written.choices(kind), in_vectors)
        whole = (each for each, step in zip(chosen, self._plan.steps, strict=True) if step.size == self._plan.size)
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
        context = files.facts(
            self._plan.program, [n for each in self._pipelines for n in each.nodes], self._signature
        ) | {
            "steps": parts,
            "arrays": steps.arrays_of(self._plan),
            "needs": needs,
            "code": code,
            "narrow_code": narrow,
            "narrow_group": narrow and min(MAX_SCRATCH // max(narrow.bytes, 1), 32),
            "scratch_bytes": code.bytes and code.bytes + CACHE_LINE,
            "local_bytes": {"cpu": 0, "gpu": 0},
        }
        yield from interface.outputs(self._signature.interface, "compute/steps", target, context)
        in_vectors = any(schedule.is_vector for schedule in best)
        for name in ["compute_rule.h"] if is_opencl else ["rows.h", *["vector_rows.h"] * in_vectors]:
            yield support.header(name, origin, {})

    def _schedules(self, choices: Choices, in_vectors: bool) -> list[Schedule]:
        return [cpu.direct(pipeline, choices, in_vectors) for pipeline in self._pipelines]

    def _code(self, best: list[Schedule], parts: list[Part], is_opencl: bool) -> Code:
        """In OpenCL, each step takes a schedule that private memory can hold."""
        chosen = [scratch.variants(each.shrinking(), lambda s: s.bytes, is_opencl)[-1].schedule for each in best]
        fields = [{operand.name: operand.fields for operand in part.signature.interface.operands} for part in parts]
        functions = [Driver(schedule, part.needs).share() for schedule, part in zip(chosen, parts, strict=True)]
        return Code(chosen, functions, steps.run_step(self._plan, chosen, fields))

    @staticmethod
    def _part(step: Step, pipeline: Pipeline, needs: Needs) -> Part:
        own_needs, gathered = needs.for_step(step.program.kernel.name), sources(step.program, pipeline.nodes, ())
        return Part(step, Signature(step.program), own_needs, gathered, files.cost(pipeline))
