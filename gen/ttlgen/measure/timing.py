"""Timers, and the plain copy that speeds are compared with."""

import math
import time
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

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


def event_timer(enqueue: Callable[[], list[Any]]) -> Timer:
    """Times commands by the device's clock, from the first's start to the last's end, on a `profiling_queue`."""

    def timer() -> float:
        events = enqueue()
        events[-1].wait()
        return float(events[-1].profile.end - events[0].profile.start) * 1e-9

    return timer


def best_times(timers: Mapping[Name, Timer], rounds: int = 9) -> dict[Name, float]:
    """Each contender's least time. They take turns, so that a slow spell of the machine hits them all."""
    best = dict.fromkeys(timers, math.inf)
    for _ in range(rounds):
        for name, timer in timers.items():
            best[name] = min(best[name], timer())
    return best


def steady_times(timers: Mapping[Name, Timer], seconds: float) -> dict[Name, float]:
    """The same, for about this long. Each runs twice in a row, to find its cache and threads as steady use would."""
    once = sum(timer() for timer in timers.values())
    twice = {name: _twice(timer) for name, timer in timers.items()}
    return best_times(twice, rounds=min(max(int(seconds / (2 * once + 1e-5)), 2), 500))


def _twice(timer: Timer) -> Timer:
    return lambda: min(timer(), timer())


def profiling_queue() -> Any:
    """A queue on the device that PYOPENCL_CTX selects, or else on the first."""
    import pyopencl as cl

    from ttlgen.runtime.devices import default_queue

    return cl.CommandQueue(default_queue().context, properties=cl.command_queue_properties.PROFILING_ENABLE)


def host_copy(size: int, threads: int) -> Timer:
    source, target = np.ones(size, np.uint8), np.ones(size, np.uint8)
    if threads == 1 or size < 1 << 22:
        return wall_timer(lambda: np.copyto(target, source))
    pool, parts = ThreadPoolExecutor(threads), [np.array_split(array, threads) for array in (target, source)]
    return wall_timer(lambda: list(pool.map(np.copyto, *parts)))


def device_copy(size: int, queue: Any) -> Timer:
    import pyopencl as cl

    source, target = (cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size) for _ in range(2))
    return event_timer(lambda: [cl.enqueue_copy(queue, target, source)])
