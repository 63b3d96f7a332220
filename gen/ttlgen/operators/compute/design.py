"""The design of a `compute` kernel. Its schedules are imported when needed, since a cached load needs none."""

import functools
import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from ttlgen.language.any_channels import along_channels
from ttlgen.language.program import compile_text
from ttlgen.operators.compute.binder import ComputeBinder
from ttlgen.operators.compute.signature import Signature
from ttlgen.operators.layout import Layout, Placed
from ttlgen.output import Output
from ttlgen.plan.pipeline import Pipeline, pipeline_of
from ttlgen.spec import schema
from ttlgen.spec.kernel import resolve
from ttlgen.spec.text import Text

if TYPE_CHECKING:
    from ttlgen.operators.compute.steps import Steps


class ComputeDesign:
    op = "compute"

    def __init__(self, name: Text, written: schema.Compute) -> None:
        self.program = along_channels(compile_text(resolve(name, written)))
        self.signature = Signature(self.program)
        self.interface = self.signature.interface

    @functools.cached_property
    def pipeline(self) -> Pipeline:
        return pipeline_of(self.program)

    @functools.cached_property
    def steps(self) -> "Steps | None":
        from ttlgen.operators.compute.steps import Steps
        from ttlgen.plan.steps import Plan

        return Steps(Plan(self.program), self.signature) if self.program.has_steps else None

    def layout(self, arrays: Mapping[str, Placed]) -> Layout:
        return ComputeBinder(self.program, self.signature)(arrays)

    def options(self, kind: schema.Kind) -> Mapping[str, Sequence[object]]:
        from ttlgen.operators.compute import schedules

        return self.steps.options(kind) if self.steps else schedules.options(self.pipeline, kind)

    def outcome(self, kind: schema.Kind, choices: schema.Choices) -> Hashable:
        from ttlgen.operators.compute import schedules

        return self.steps.outcome(kind, choices) if self.steps else schedules.outcome(self.pipeline, kind, choices)

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]:
        from ttlgen.operators.compute import files, schedules

        if self.steps:
            yield from itertools.chain(*map(self.steps.outputs, targets))
            return
        for target, chosen in schedules.for_each(self.pipeline, targets).items():
            yield from files.outputs(chosen, self.signature, target)
