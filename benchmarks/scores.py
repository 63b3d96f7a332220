"""What every benchmark takes and reports, and how it prints it."""

import argparse
import functools
import json
import os
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import pyopencl as cl

import workers
from tables import print_table
from ttlgen.runtime.devices import default_queue
from ttlgen.runtime.opencl import is_gpu
from workers import Case

warnings.filterwarnings("ignore", category=cl.CompilerWarning)  # NVIDIA's compiler leaves a notice for every kernel


class Score(NamedTuple):
    family: str  # one of `results.FAMILIES`
    work: str  # the same in every build, so that it names a row of the scoreboard
    seconds: float
    share: float | None  # of the limit: the speed of a copy of as many bytes, or the peak of arithmetic
    peers: dict[str, float]  # their seconds, in the same run
    shape: str = ""  # only for work that is repeated at other shapes than its usual one


def parser(description: str) -> argparse.ArgumentParser:
    """With the options that the scoreboard gives to every benchmark."""
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--target", choices=("c", "opencl"), default="c")
    result.add_argument("--only", default="", help="a pattern for the work to time")
    result.add_argument("--family", nargs="+", help="time only the work of these families")
    result.add_argument("--json", action="store_true", help="print a record on each line, instead of a table")
    return result


def is_chosen(options: argparse.Namespace, family: str, work: str) -> bool:
    return family in (options.family or [family]) and bool(re.search(options.only, work))


def queue_and_threads(options: argparse.Namespace) -> tuple[cl.CommandQueue | None, int]:
    """Peers on a CPU get as many threads as ttlgen has."""
    if options.target == "c":
        return None, int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count())
    queue = default_queue()
    return queue, min(queue.device.max_compute_units, os.cpu_count())


def on_gpu(queue: cl.CommandQueue | None) -> bool:
    return queue is not None and is_gpu(queue.device)


def each(
    score: Callable[[argparse.Namespace, Case], Score], cases: Sequence[Case], options: argparse.Namespace
) -> Iterator[Score]:
    """A case that fails does not stop the others. For a GPU, all of the host's cores compile."""
    queue, threads = queue_and_threads(options)
    failures = 0
    for result in workers.each(functools.partial(_tried, score, options), cases, threads if on_gpu(queue) else 1):
        failures += result is None
        if result:
            yield result
    if failures:
        raise SystemExit(f"{failures} of {len(cases)} cases failed")


def _tried(score: Callable[[argparse.Namespace, Case], Score], options: argparse.Namespace, case: Case) -> Score | None:
    try:
        return score(options, case)
    except (Exception, SystemExit):
        print(f"{case} failed:\n{traceback.format_exc(-4)}", file=sys.stderr)
        return None


def report(scores: Iterable[Score], options: argparse.Namespace) -> None:
    if options.json:
        for score in scores:
            print(json.dumps(score._asdict()), flush=True)
        return
    queue, threads = queue_and_threads(options)
    print(queue.device.name if queue else f"C, {threads} thread(s)", end="\n\n")
    print_table(("Work", "Microseconds", "Share of the limit", "Each peer's time over ours"), map(_cells, scores))


def _cells(score: Score) -> tuple[str, ...]:
    peers = ", ".join(
        f"{peer} {score.peers[peer] / score.seconds:.2f}" for peer in sorted(score.peers, key=score.peers.get)
    )
    share = "" if score.share is None else f"{score.share:.0%}"
    return ", ".join(filter(None, (score.work, score.shape))), f"{1e6 * score.seconds:.1f}", share, peers
