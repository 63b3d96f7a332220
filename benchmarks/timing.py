"""What the benchmarks share: ttlgen's own timers, and tables."""

from collections.abc import Iterable, Iterator, Sequence

import pyopencl as cl

from ttlgen.measure.timing import Timer, best_times, event_timer, profiling_queue, wall_timer

__all__ = ["Timer", "best_times", "describe_device", "event_timer", "print_table", "profiling_queue", "wall_timer"]


def describe_device(queue: cl.CommandQueue) -> str:
    device = queue.device
    return f"{device.name}, {device.max_compute_units} compute units, driver {device.driver_version}"


def table_lines(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield "| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|"
    for row in rows:
        yield "| " + " | ".join(map(str, row)) + " |"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, ready for docs/performance/. Each row appears as soon as it is measured."""
    for line in table_lines(headings, rows):
        print(line, flush=True)
