"""Checks and times tuning's candidates in other processes, which may crash or hang."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from ttlgen.errors import Error
from ttlgen.measure.device import Device
from ttlgen.measure.results import Results
from ttlgen.measure.timing import Timer, steady_times
from ttlgen.measure.trial import Trial
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.measure.workers import Workers
from ttlgen.measure.workload import workload
from ttlgen.runtime.kernel import Kernel
from ttlgen.spec import model
from ttlgen.spec.schema import Choices, Target

T = TypeVar("T")
_SECONDS = 0.25  # of timing for each candidate
_PATIENCE = 120  # seconds, after which a candidate counts as hung


class Job(NamedTuple):
    spec: Path
    kernel: str
    target: Target
    size: tuple[int, ...]


class Judge:
    """Each method gives a string for a candidate that is out, which says why."""

    def __init__(self, job: Job, processes: int) -> None:
        self._timer = _Process(job, runs_alone=True)
        self._checkers = [_Process(job, runs_alone=False) for _ in range(processes)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._timer, *self._checkers:
            process.stop()

    def check(self, batch: Sequence[Choices]) -> list[str | None]:
        """Builds and verifies them side by side, one in each process."""
        started = [checker.start(_check, choices) for checker, choices in zip(self._checkers, batch, strict=False)]
        return [checker.outcome(each) for checker, each in zip(self._checkers, started, strict=False)]

    def __call__(self, choices: Choices) -> float | str:
        """Its gain over the default."""
        return self._timer.outcome(self._timer.start(_gain, choices))


class _Process:
    """It starts when it is needed, and again after a crash."""

    def __init__(self, job: Job, runs_alone: bool) -> None:
        self._job, self._runs_alone = job, runs_alone
        self._pool: Workers | None = None

    def start(self, function: Callable[[Job, Choices], T], choices: Choices) -> Future[T]:
        self._pool = self._pool or Workers(1, self._runs_alone)
        return self._pool.submit(function, self._job, choices)

    def outcome(self, started: Future[T]) -> T | str:
        try:
            return started.result(_PATIENCE)
        except Error as error:
            return error.message
        except (TimeoutError, BrokenExecutor) as error:
            self.stop()
            return "it hung" if isinstance(error, TimeoutError) else "it crashed"

    def stop(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.kill()


def _check(job: Job, choices: Choices) -> None:
    bench = _bench(job)
    if problem := first_problem(bench.kernel(choices), job.target, bench.device.queue, bench.trials):
        raise problem


def _gain(job: Job, choices: Choices) -> float:
    bench = _bench(job)
    before, after = steady_times({0: bench.default, 1: bench.timer(choices)}, _SECONDS).values()
    return before / after


class _Bench:
    """What a process keeps from one candidate to the next."""

    def __init__(self, job: Job) -> None:
        self._job, self._results, self.device = job, Results(model.load(job.spec, tuned=False)), Device(job.target)
        self._design = self._results.recipe(job.kernel, self.device.kind, None).design

    def kernel(self, choices: Choices | None) -> Kernel:
        return self.device.kernel(self._results.recipe(self._job.kernel, self.device.kind, choices))

    def timer(self, choices: Choices | None) -> Timer:
        return self.device.timer(self.kernel(choices), *self._arguments)

    @functools.cached_property
    def default(self) -> Timer:
        return self.timer(None)

    @functools.cached_property
    def trials(self) -> list[Trial]:
        return list(trials_of(self._design))

    @functools.cached_property
    def _arguments(self) -> tuple[dict[str, Any], str | None]:
        work = workload(self._design, self._job.size)
        return self.device.placed(work), work.extents.packed


_bench = functools.cache(_Bench)
