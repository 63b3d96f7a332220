"""Compiles and runs kernels against their references."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from ttlgen.errors import Error
from ttlgen.measure.device import device_for
from ttlgen.measure.operators import operator_of
from ttlgen.measure.selection import Selected
from ttlgen.measure.trial import Trial
from ttlgen.measure.workload import checked_extents
from ttlgen.operators.families import Design
from ttlgen.operators.layout import Placed
from ttlgen.runtime.kernel import Kernel
from ttlgen.spec.schema import Kind


def verify_all(selection: Iterable[Selected], schedules: Sequence[Kind] = ()) -> Iterator[Error]:
    """The first failure of each kernel on each target. On OpenCL, `schedules` replace the device's own."""
    for design, on_each_target in itertools.groupby(selection, lambda each: each.recipe.design):
        trials = list(trials_of(design))
        for _, recipe, target in on_each_target:
            device = device_for(target)
            chosen: Sequence[Kind | None] = schedules if schedules and target == "opencl" else [None]
            for schedule in chosen:
                where = f"{target}, with the {schedule} schedule," if schedule else target
                if problem := first_problem(device.kernel(recipe, schedule), where, device.queue, trials):
                    yield problem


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
    return (trial for trial in trials if not design.interface.is_buffered or _has_room(design, trial))


def _has_room(design: Design, trial: Trial) -> bool:
    """A call may be too large for any tile that fits the kernel's local memory."""
    layout = design.layout({name: Placed(array.shape, array.strides) for name, array in trial.arrays.items()})
    return not design.interface.explain_memory(layout, trial.scalars)
