"""Timing helpers that the benchmarks share."""

import math
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import pyopencl as cl

Name = TypeVar("Name", bound=Hashable)
Timer = Callable[[], float]
"""Runs one contender once, and returns the seconds that it took."""


def wall_timer(run: Callable[[], object]) -> Timer:
    """Times a call by the host's clock."""

    def timer() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return timer


def event_timer(enqueue: Callable[[], cl.Event]) -> Timer:
    """Times a command by the device's clock. It must go to a `profiling_queue`."""

    def timer() -> float:
        event = enqueue()
        event.wait()
        return (event.profile.end - event.profile.start) * 1e-9

    return timer


def best_times(timers: Mapping[Name, Timer], rounds: int = 9) -> dict[Name, float]:
    """Each contender's least time. They take turns, so that a slow spell of the machine hits them all."""
    best = dict.fromkeys(timers, math.inf)
    for _ in range(rounds):
        for name, timer in timers.items():
            best[name] = min(best[name], timer())
    return best


def profiling_queue() -> cl.CommandQueue:
    """A queue on the device that PYOPENCL_CTX selects, or else on the first."""
    context = cl.create_some_context(interactive=False)
    return cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)


def describe_device(queue: cl.CommandQueue) -> str:
    device = queue.device
    return f"{device.name}, {device.max_compute_units} compute units, driver {device.driver_version}"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, ready for docs/performance/. Each row appears as soon as it is measured."""
    print("| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
