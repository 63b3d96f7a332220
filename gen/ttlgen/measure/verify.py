"""Compiles and runs every kernel of some specs against its reference."""

from collections.abc import Iterable, Iterator

from ttlgen.errors import Error
from ttlgen.kernels.compute.design import ComputeDesign
from ttlgen.kernels.families import Design
from ttlgen.kernels.gemm.design import GemmDesign
from ttlgen.kernels.move.copy import CopyDesign
from ttlgen.kernels.move.pad import PadDesign
from ttlgen.kernels.scale import ScaleDesign
from ttlgen.measure import compute, gemm, move, scale
from ttlgen.measure.trial import Trial
from ttlgen.runtime.kernels import kernel_for, recipes
from ttlgen.spec.model import Spec
from ttlgen.spec.schema import Target


def verify_all(specs: Iterable[Spec], only: Target | None = None) -> Iterator[Error]:
    """The first failure of each kernel on each target."""
    for spec, recipe in [(owner, recipe) for owner in specs for recipe in recipes(owner)]:
        interface, trials = recipe.design.interface, list(trials_of(recipe.design))
        for target in spec.targets:
            if only not in (None, target):
                continue
            kernel, queue = kernel_for(recipe, target), _queue(target)
            try:
                problem = next(filter(None, (trial.run(kernel, queue) for trial in trials)), None)
            except (ValueError, MemoryError) as refusal:
                problem = f"at launch: {refusal}"
            if problem:
                yield Error(interface.origin, f"'{interface.name}' fails on {target} {problem}")


def trials_of(design: Design) -> Iterator[Trial]:
    if isinstance(design, GemmDesign):
        return gemm.trials(design)
    if isinstance(design, CopyDesign):
        return move.copy_trials(design)
    if isinstance(design, PadDesign):
        return move.pad_trials(design)
    if isinstance(design, ScaleDesign):
        return scale.trials(design)
    assert isinstance(design, ComputeDesign)
    return compute.trials(design)


def _queue(target: Target) -> object:
    if target == "c":
        return None
    from ttlgen.runtime.opencl import default_queue

    return default_queue()
