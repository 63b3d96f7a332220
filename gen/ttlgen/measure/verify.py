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
from ttlgen.measure.workload import extents
from ttlgen.runtime.kernel import Kernel
from ttlgen.runtime.kernels import kernel_for, recipes
from ttlgen.spec.model import Spec
from ttlgen.spec.schema import Target


def verify_all(specs: Iterable[Spec], only: Target | None = None) -> Iterator[Error]:
    """The first failure of each kernel on each target."""
    for spec, recipe in [(owner, recipe) for owner in specs for recipe in recipes(owner)]:
        trials = list(trials_of(recipe.design))
        for target in spec.targets:
            if only not in (None, target):
                continue
            if problem := first_problem(kernel_for(recipe, target), target, _queue(target), trials):
                yield problem


def first_problem(kernel: Kernel, target: Target, queue: object, trials: Iterable[Trial]) -> Error | None:
    try:
        problem = next(filter(None, (trial.run(kernel, queue) for trial in trials)), None)
    except (ValueError, MemoryError) as refusal:
        problem = f"at launch: {refusal}"
    interface = kernel.interface
    return Error(interface.origin, f"'{interface.name}' fails on {target} {problem}") if problem else None


def trials_of(design: Design) -> Iterator[Trial]:
    extents(design)  # refuses a fixed shape that is too large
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
