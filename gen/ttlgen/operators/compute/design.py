"""The design of a `compute` kernel. Its schedules are imported when needed, since a cached load needs none."""

import functools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from ttlgen.language.program import compile_text
from ttlgen.language.ranges import Ranges
from ttlgen.operators.compute.binder import ComputeBinder
from ttlgen.operators.compute.signature import Signature
from ttlgen.operators.layout import Layout, Placed
from ttlgen.output import Output
from ttlgen.plan.costs import stages
from ttlgen.plan.normalise import normalised
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec import schema
from ttlgen.spec.kernel import resolve
from ttlgen.spec.text import Text


class ComputeDesign:
    op = "compute"

    def __init__(self, name: Text, written: schema.Compute) -> None:
        self.program = compile_text(resolve(name, written))
        self.signature = Signature(self.program)
        self.interface = self.signature.interface

    @functools.cached_property
    def pipeline(self) -> Pipeline:
        """With a line buffer for every stage."""
        results, columns_per_pixel = normalised(self.program, Ranges())
        pipeline = Pipeline(self.program, results, columns_per_pixel, stages(list(results.values())))
        pipeline.check_reach()
        return pipeline

    def layout(self, arrays: Mapping[str, Placed]) -> Layout:
        return ComputeBinder(self.program, self.signature)(arrays)

    def options(self, kind: schema.Kind) -> Mapping[str, Sequence[object]]:
        from ttlgen.operators.compute import schedules

        return schedules.options(self.pipeline, kind)

    def outcome(self, kind: schema.Kind, choices: schema.Choices) -> Hashable:
        from ttlgen.operators.compute import schedules

        return schedules.outcome(self.pipeline, kind, choices)

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]:
        from ttlgen.operators.compute import files, schedules

        for target, chosen in schedules.for_each(self.pipeline, targets).items():
            yield from files.outputs(chosen, self.signature, target)
