"""Processes that generate, compile and check kernels side by side."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Container
from concurrent.futures import ProcessPoolExecutor

from ttlgen import progress
from ttlgen.spec.schema import Kind

_ON_A_GPU = 4


def usual_count(kinds: Container[Kind]) -> int:
    """One for each core that this process may use, but few on a GPU, since each takes some of its memory."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _ON_A_GPU) if "gpu" in kinds else cores


class Workers(ProcessPoolExecutor):
    """They are spawned, since neither OpenMP nor OpenCL survives a fork."""

    def __init__(self, count: int, runs_alone: bool = False) -> None:
        super().__init__(count, multiprocessing.get_context("spawn"), _start, (runs_alone,))

    def __exit__(self, *_: object) -> None:
        self.kill()

    def kill(self) -> None:
        """Whatever they are doing."""
        for process in list(self._processes.values()):
            process.kill()
        self.shutdown(cancel_futures=True)


def _start(runs_alone: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    progress.in_use.acquire()  # the parent shows it
    if not runs_alone:
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # spinning threads would slow the other workers


def _end_with_parent() -> None:
    """If that is killed, a worker would otherwise wait for more work for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
