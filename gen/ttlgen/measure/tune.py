"""Searches a kernel's schedules on this device, and records the winners."""

import multiprocessing
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import msgspec
from tqdm import tqdm

from ttlgen.errors import Error
from ttlgen.measure.candidates import candidates, with_choices
from ttlgen.measure.device import Device, Kind, device_for
from ttlgen.measure.results import WORTHWHILE, Results, describe, summary
from ttlgen.measure.selection import Selected
from ttlgen.measure.timing import steady_times
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.measure.workload import extents, workload
from ttlgen.runtime.build import Recipe
from ttlgen.runtime.kernels import recipes
from ttlgen.spec import model, schema, tuning
from ttlgen.spec.schema import Choices, Schedule, Target

_SECONDS = 0.25  # of timing for each candidate
_PATIENCE = 120  # seconds, after which a candidate counts as hung


class Job(NamedTuple):
    spec: Path
    kernel: str
    target: Target
    size: tuple[int, ...]


def tune_all(selection: list[Selected], size: tuple[int, ...], seconds: float) -> Iterator[str]:
    """Tries each kernel's candidates for about this long, and says what came of it."""
    files = {each.spec.path: Results(each.spec) for each in selection}
    for each in selection:
        if isinstance(each.recipe.written, schema.Compute):
            extents(each.recipe.design, size)  # or every candidate would seem to crash
            job, results = Job(each.spec.path, each.name, each.target, size), files[each.spec.path]
            yield _tune(job, results.applied_to(each.recipe), device_for(each.target).kind, results, seconds)
        else:
            yield f"{each.name} on {each.target}: only compute kernels have schedules to search"
    for results in files.values():
        yield from results.advice()


def _tune(job: Job, recipe: Recipe, kind: Kind, results: Results, seconds: float) -> str:
    name = job.kernel
    best, gain, tried, notes = None, WORTHWHILE, 0, []
    earlier = getattr(results.schedule(name), kind)
    deadline = time.monotonic() + seconds
    waiting = list(dict.fromkeys([*filter(None, [earlier]), *candidates(recipe, kind)]))
    with _Judge(job, results.schedule(name)) as judge, tqdm(waiting, job.kernel, leave=False, disable=None) as progress:
        for choices in progress:
            if tried and time.monotonic() > deadline:
                break
            tried += 1
            # A lucky run must not win, so a leader is timed again.
            if isinstance(outcome := judge(choices), float) and outcome > gain:
                again = judge(choices)
                outcome = min(outcome, again) if isinstance(again, float) else again
            if isinstance(outcome, str):
                notes.append(f"\n  disqualified {describe(choices)}: {outcome}")
            elif outcome > gain:
                best, gain = choices, outcome
                results.record(name, kind, best)
    results.record(name, kind, best)
    return summary(job.kernel, kind, best, gain, f"{tried} of {len(waiting)}") + "".join(notes)


class _Judge:
    """Gives a candidate's gain over the default, or why it is out. It works in another process, which may die."""

    def __init__(self, job: Job, schedule: Schedule) -> None:
        self._arguments = job, msgspec.json.encode(tuning.plain(schedule))
        self._running: tuple[multiprocessing.process.BaseProcess, Connection] | None = None

    def __enter__(self) -> "_Judge":
        return self

    def __exit__(self, *_: object) -> None:
        if self._running:
            self._running[0].kill()
            self._running[0].join()
        self._running = None

    def __call__(self, choices: Choices) -> float | str:
        if not self._running:
            context = multiprocessing.get_context("spawn")  # neither OpenMP nor OpenCL survives a fork
            ours, theirs = context.Pipe()
            self._running = context.Process(target=_serve, args=(theirs, *self._arguments), daemon=True), ours
            self._running[0].start()
            theirs.close()
        pipe = self._running[1]
        try:
            pipe.send(msgspec.json.encode(choices))
            if pipe.poll(_PATIENCE):
                outcome: float | str = pipe.recv()
                return outcome
            problem = "it hung"
        except (EOFError, ConnectionError):
            problem = "it crashed"
        self.__exit__()
        return problem


def _serve(pipe: Connection, job: Job, schedule: bytes) -> None:
    try:
        for outcome in _outcomes(job, msgspec.json.decode(schedule, type=Schedule), iter(pipe.recv, None)):
            pipe.send(outcome)
    except (KeyboardInterrupt, EOFError):
        pass


def _outcomes(job: Job, schedule: Schedule, requests: Iterator[bytes]) -> Iterator[float | str]:
    recipe = next(r for r in recipes(model.load(job.spec, tuned=False)) if r.design.interface.name == job.kernel)
    recipe, device = recipe._replace(written=recipe.written.changed(schedule=schedule)), Device(job.target)
    trials, arguments = list(trials_of(recipe.design)), device.placed(workload(recipe.design, job.size))
    default = device.timer(device.kernel(with_choices(recipe, device.kind, None)), arguments)
    for request in requests:
        try:
            kernel = device.kernel(with_choices(recipe, device.kind, msgspec.json.decode(request, type=Choices)))
            if problem := first_problem(kernel, device.target, device.queue, trials):
                raise problem
            before, after = steady_times({0: default, 1: device.timer(kernel, arguments)}, _SECONDS).values()
            yield before / after
        except Error as error:
            yield str(error).partition("error: ")[2]
