"""Searches a kernel's schedules on this device, and records the winners."""

import contextlib
import multiprocessing
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import msgspec
from tqdm import tqdm

from ttlgen.errors import Error
from ttlgen.kernels.families import Design
from ttlgen.measure.candidates import candidates
from ttlgen.measure.device import Device, device_for
from ttlgen.measure.results import WORTHWHILE, Results, describe, summary
from ttlgen.measure.selection import Selected
from ttlgen.measure.timing import steady_times
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.measure.workload import checked_extents, workload
from ttlgen.spec import model
from ttlgen.spec.schema import Choices, Target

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
        checked_extents(each.recipe.design, size)  # or every candidate would seem to crash
        yield _tune(
            Job(each.spec.path, each.name, each.target, size), each.recipe.design, files[each.spec.path], seconds
        )
    for results in files.values():
        yield from results.advice()


def _tune(job: Job, design: Design, results: Results, seconds: float) -> str:
    name, kind = job.kernel, device_for(job.target).kind
    best, gain, tried, notes = None, WORTHWHILE, 0, []
    earlier = getattr(results.schedule(name), kind)
    deadline = time.monotonic() + seconds
    waiting = list(dict.fromkeys([*filter(None, [earlier]), *candidates(design, kind)]))
    if not waiting:
        return f"{name} on {kind}: there is no other schedule to try"
    with _Judge(job) as judge, tqdm(waiting, job.kernel, leave=False, disable=None) as progress:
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

    def __init__(self, job: Job) -> None:
        self._job = job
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
            self._running = context.Process(target=_serve, args=(theirs, self._job), daemon=True), ours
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


def _serve(pipe: Connection, job: Job) -> None:
    with contextlib.suppress(KeyboardInterrupt, EOFError):
        for outcome in _outcomes(job, iter(pipe.recv, None)):
            pipe.send(outcome)


def _outcomes(job: Job, requests: Iterator[bytes]) -> Iterator[float | str]:
    results, device = Results(model.load(job.spec, tuned=False)), Device(job.target)
    usual = results.recipe(job.kernel, device.kind, None)
    trials, arguments = list(trials_of(usual.design)), device.placed(workload(usual.design, job.size))
    default = device.timer(device.kernel(usual), arguments)
    for request in requests:
        try:
            kernel = device.kernel(results.recipe(job.kernel, device.kind, msgspec.json.decode(request, type=Choices)))
            if problem := first_problem(kernel, device.target, device.queue, trials):
                raise problem
            before, after = steady_times({0: default, 1: device.timer(kernel, arguments)}, _SECONDS).values()
            yield before / after
        except Error as error:
            yield str(error).partition("error: ")[2]
