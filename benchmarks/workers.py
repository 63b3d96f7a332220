"""Prepares several rows at once, since compiling is slow, and yet times each with the machine to itself.

Workers share a lock on a file while they prepare. One that is ready asks to hold it alone, and so waits for the rest.
"""

import fcntl
import functools
import multiprocessing
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import IO, TypeVar

Case = TypeVar("Case")
Result = TypeVar("Result")

_lock: IO[str] | None = None


def each(function: Callable[[Case], Result], cases: Sequence[Case], count: int) -> Iterator[Result]:
    """Like `map`, in up to `count` processes."""
    if min(count, len(cases)) < 2:
        yield from map(function, cases)
        return
    spawn = multiprocessing.get_context("spawn")  # a GPU's driver does not survive a fork
    with tempfile.NamedTemporaryFile() as lock, ProcessPoolExecutor(count, spawn) as pool:
        for start in range(0, len(cases), count):  # in waves, or else a new case would keep the ready ones waiting
            yield from pool.map(functools.partial(_locked, lock.name, function), cases[start : start + count])


def run_alone() -> None:
    """From now until the end of this case, no other worker runs."""
    if _lock:
        fcntl.flock(_lock, fcntl.LOCK_EX)


def _locked(path: str, function: Callable[[Case], Result], case: Case) -> Result:
    global _lock
    with Path(path).open() as _lock:
        fcntl.flock(_lock, fcntl.LOCK_SH)
        return function(case)
