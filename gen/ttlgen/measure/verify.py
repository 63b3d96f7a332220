"""Compiles and runs kernels against their references."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import NamedTuple

from ttlgen.errors import Error
from ttlgen.measure.device import device_for
from ttlgen.measure.operators import operator_of
from ttlgen.measure.selection import Selected
from ttlgen.measure.trial import Trial
from ttlgen.measure.workers import Workers, usual_count
from ttlgen.measure.workload import checked_extents
from ttlgen.operators.families import Design
from ttlgen.operators.layout import Placed
from ttlgen.operators.tiled.design import Tiled
from ttlgen.runtime.build import Recipe
from ttlgen.runtime.kernel import Kernel
from ttlgen.spec.schema import Kind, Target


class Job(NamedTuple):
    recipe: Recipe
    runs: list[tuple[Target, Kind | None]]  # each with the schedule that replaces the device's own


class Verdict(NamedTuple):
    name: str
    cases: int
    passed: list[str]  # where
    failures: list[Error]  # the first of each run
    error: Error | None = None  # which kept it from running


def jobs_for(selection: Iterable[Selected], schedules: Sequence[Kind]) -> list[Job]:
    """One for each kernel, so that its targets share the reference's results."""

    def runs(target: Target) -> list[tuple[Target, Kind | None]]:
        return [(target, each) for each in schedules if target == "opencl"] or [(target, None)]

    kernels = itertools.groupby(selection, lambda each: each.recipe)
    return [Job(recipe, [run for each in same for run in runs(each.target)]) for recipe, same in kernels]


def verify_all(jobs: Sequence[Job], processes: int | None) -> Iterator[Verdict]:
    """In the order of the jobs."""
    kinds = {device_for(target).kind for job in jobs for target, _ in job.runs}
    if (processes := min(processes or usual_count(kinds), len(jobs))) <= 1:
        yield from map(_verify, jobs)
        return
    try:
        with Workers(processes) as pool:
            yield from pool.map(_verify, jobs)
    except BrokenExecutor:
        raise Error("ttlgen", "a kernel crashed its process; to find which, add --jobs 1") from None


def _verify(job: Job) -> Verdict:
    verdict = Verdict(str(job.recipe.design.interface.name), 0, [], [])
    try:
        trials = list(trials_of(job.recipe.design))
        for target, schedule in job.runs:
            device = device_for(target)
            where = f"{target}, with the {schedule} schedule," if schedule else target
            if problem := first_problem(device.kernel(job.recipe, schedule), where, device.queue, trials):
                verdict.failures.append(problem)
            else:
                verdict.passed.append(f"{target} ({schedule} schedule)" if schedule else target)
    except Error as error:
        return verdict._replace(error=error)
    return verdict._replace(cases=len(trials))


def first_problem(kernel: Kernel, where: str, queue: object, trials: Iterable[Trial]) -> Error | None:
    try:
        problem = next(filter(None, (trial.run(kernel, queue) for trial in trials)), None)
    except (ValueError, MemoryError) as refusal:
        problem = f"at launch: {refusal}"
    interface = kernel.interface
    return Error(interface.origin, f"'{interface.name}' fails on {where} {problem}") if problem else None


def trials_of(design: Design) -> Iterator[Trial]:
    checked_extents(design)  # refuses a fixed shape that is too large
    trials = operator_of(design).trials(design)
    return (trial for trial in trials if not isinstance(design, Tiled) or _has_room(design, trial))


def _has_room(design: Design, trial: Trial) -> bool:
    """A call may be too large for any tile that fits the kernel's local memory."""
    layout = design.layout({name: Placed(array.shape, array.strides) for name, array in trial.arrays.items()})
    return not design.interface.explain_memory(layout, trial.scalars)
