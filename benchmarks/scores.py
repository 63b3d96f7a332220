"""What every benchmark reports, and how it prints it."""

import argparse
import json
import os
from collections.abc import Iterable
from typing import NamedTuple

import pyopencl as cl

from timing import describe_device, print_table, profiling_queue
from ttlgen.runtime.opencl import is_gpu


class Score(NamedTuple):
    family: str  # TTL, stencils, maps, reductions, moves, scale or GEMM
    work: str  # the same on every interface, so that it names a row of the scoreboard
    seconds: float
    share: float | None  # of the limit: the speed of a copy of as many bytes, or the peak of arithmetic
    peers: dict[str, float]  # their seconds, in the same run
    shape: str = ""  # only for work that is repeated at other shapes than its usual one

    @property
    def title(self) -> str:
        return f"{self.work}, {self.shape}" if self.shape else self.work

    @property
    def fastest_peer(self) -> str | None:
        return min(self.peers, key=self.peers.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        return min(self.peers.values()) / self.seconds if self.peers else None


def parser(description: str) -> argparse.ArgumentParser:
    """With the options that the scoreboard gives to every benchmark."""
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--target", choices=("c", "opencl"), default="c")
    result.add_argument("--only", default="", help="a pattern for the work to time")
    result.add_argument("--json", action="store_true", help="print a record on each line, instead of a table")
    return result


def queue_and_threads(options: argparse.Namespace) -> tuple[cl.CommandQueue | None, int]:
    """Peers on a CPU get as many threads as ttlgen has."""
    if options.target == "c":
        return None, int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count())
    queue = profiling_queue()
    return queue, min(queue.device.max_compute_units, os.cpu_count())


def on_gpu(queue: cl.CommandQueue | None) -> bool:
    return queue is not None and is_gpu(queue.device)


def report(scores: Iterable[Score], options: argparse.Namespace) -> None:
    if options.json:
        for score in scores:
            print(json.dumps(score._asdict()), flush=True)
        return
    queue, threads = queue_and_threads(options)
    print(describe_device(queue) if queue else f"C, {threads} thread(s)", end="\n\n")
    print_table(("Work", "Microseconds", "Share of the limit", "Each peer's time over ours"), map(_cells, scores))


def _cells(score: Score) -> tuple[str, ...]:
    peers = ", ".join(
        f"{peer} {score.peers[peer] / score.seconds:.2f}" for peer in sorted(score.peers, key=score.peers.get)
    )
    share = "" if score.share is None else f"{score.share:.0%}"
    return score.title, f"{1e6 * score.seconds:.1f}", share, peers
