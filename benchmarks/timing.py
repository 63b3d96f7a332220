"""How the contenders of a row are timed: all by the host's clock, in turns, with nothing else running."""

import math
import time
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar
from unittest import mock

import pyopencl as cl

import workers
from ttlgen.measure.timing import Timer, host_copy
from ttlgen.runtime.opencl import is_gpu
from ttlgen.runtime.program import Program

Name = TypeVar("Name", bound=Hashable)
Run = Callable[[], object]

BATCH, TURN, ROW = 0.002, 0.008, 1.0  # seconds
ROUNDS = 5


def back_to_back(run: Run, wait: Run = lambda: None) -> Timer:
    """The time for each of many calls, with one wait at their end. They become as many as fill a batch."""
    count = 1

    def timer() -> float:
        nonlocal count
        start = time.perf_counter()
        for _ in range(count):
            run()
        wait()
        each = (time.perf_counter() - start) / count
        count = max(count, math.ceil(BATCH / each))
        return each

    return timer


def timer_on(queue: cl.CommandQueue | None, run: Run) -> Timer:
    """Of a call in C, or of one that goes to this queue. A CPU's peers return when done, so there each call waits."""
    if queue is None:
        return back_to_back(run)
    if is_gpu(queue.device):
        return back_to_back(_bare_launch(run), queue.finish)
    return back_to_back(lambda: (run(), queue.finish()))


def _bare_launch(run: Run) -> Run:
    """If it calls one of ttlgen's kernels: just setting the arguments and enqueuing, as PyTorch runs without guards."""
    with mock.patch.object(Program, "launch", autospec=True, side_effect=Program.launch) as spy:
        run()
    if not spy.called:
        return run
    [((program, queue, plan, buffers, _), _)] = spy.call_args_list
    return lambda: program.launch(queue, plan, buffers, [])


def copy_timer(size: int, queue: cl.CommandQueue | None, threads: int) -> Timer:
    """Of a plain copy. On a CPU it is NumPy's, since OpenCL's would use one thread."""
    if queue is None or not is_gpu(queue.device):
        return host_copy(size, threads)
    source, target = (cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size) for _ in range(2))
    return timer_on(queue, lambda: cl.enqueue_copy(queue, target, source))


def race(timers: Mapping[Name, Timer]) -> dict[Name, float]:
    """Each contender's least time. They take turns, so that a slow spell of the machine hits them all."""
    workers.run_alone()
    _wait_for_idle_threads()
    best, deadline = dict.fromkeys(timers, math.inf), time.perf_counter() + ROW
    for done in range(ROUNDS):
        if done < 2 or time.perf_counter() < deadline:
            best = {name: min(best[name], _turn(timer)) for name, timer in timers.items()}
    return best


def _turn(timer: Timer) -> float:
    """The first run wakes threads and fills caches, so another follows, unless it was too long for that to matter."""
    start, helped = time.perf_counter(), _time_of_other_threads()
    times = [timer()]
    while time.perf_counter() - start < (TURN if len(times) > 1 else 5 * TURN):
        times.append(timer())
    if _time_of_other_threads() - helped > TURN / 10:
        _wait_for_idle_threads()
    return min(times)


def _wait_for_idle_threads() -> None:
    """A library's threads spin for a while after its last call, which would slow the next contender."""
    for _ in range(200):
        before = _time_of_other_threads()
        time.sleep(0.01)  # a running thread's time may be counted only at each tick of the scheduler
        if _time_of_other_threads() - before < 0.001:
            return
    raise SystemExit("some threads never stop spinning; is OMP_WAIT_POLICY set?")


def _time_of_other_threads() -> float:
    return time.process_time() - time.thread_time()
