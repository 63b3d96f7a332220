"""Checks and times tuning's candidates in another process, which may crash or hang."""

import contextlib
import multiprocessing
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from ttlgen.errors import Error
from ttlgen.measure.device import Device
from ttlgen.measure.results import Results
from ttlgen.measure.timing import steady_times
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.measure.workload import workload
from ttlgen.spec import model
from ttlgen.spec.schema import Choices, Target

_SECONDS = 0.25  # of timing for each candidate
_PATIENCE = 120  # seconds, after which a candidate counts as hung


class Job(NamedTuple):
    spec: Path
    kernel: str
    target: Target
    size: tuple[int, ...]


class Judge:
    """Gives a candidate's gain over the default, or why it is out."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._running: tuple[multiprocessing.process.BaseProcess, Connection] | None = None

    def __enter__(self) -> Self:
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
    trials, work = list(trials_of(usual.design)), workload(usual.design, job.size)
    arguments = device.placed(work), work.extents.packed
    default = device.timer(device.kernel(usual), *arguments)
    for request in requests:
        try:
            kernel = device.kernel(results.recipe(job.kernel, device.kind, msgspec.json.decode(request, type=Choices)))
            if problem := first_problem(kernel, device.target, device.queue, trials):
                raise problem
            before, after = steady_times({0: default, 1: device.timer(kernel, *arguments)}, _SECONDS).values()
            yield before / after
        except Error as error:
            yield error.message
