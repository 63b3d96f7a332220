"""Searches a kernel's schedules on this device, and records the winners."""

import functools
import time
from collections.abc import Iterator

from msgspec.structs import astuple

from ttlgen.measure.candidates import candidates
from ttlgen.measure.device import device_for
from ttlgen.measure.judge import Job, Judge
from ttlgen.measure.results import WORTHWHILE, Results, describe, summary
from ttlgen.measure.selection import Selected
from ttlgen.measure.workers import usual_count
from ttlgen.measure.workload import checked_extents
from ttlgen.progress import progress
from ttlgen.runtime.build import build
from ttlgen.spec.schema import Choices


def tune_all(selection: list[Selected], size: tuple[int, ...], seconds: float) -> Iterator[str]:
    """Times each kernel's candidates for about this long, and says what came of it."""
    files = {each.spec.path: Results(each.spec) for each in selection}
    for each in selection:
        yield _tune(each, size, files[each.spec.path], seconds)
    for results in files.values():
        yield from results.advice()


def _tune(each: Selected, size: tuple[int, ...], results: Results, seconds: float) -> str:
    name, design, kind = each.name, each.recipe.design, device_for(each.target).kind
    checked_extents(design, size)
    earlier = getattr(results.schedule(name), kind)
    waiting = list(dict.fromkeys([*filter(None, [earlier]), *candidates(design, kind)]))
    if not waiting:
        return f"{name} on {kind}: there is no other schedule to try"
    build(results.recipe(name, kind, None), each.target)  # if the default fails to build, no candidate is to blame
    problems: dict[Choices, str | None] = {}  # of those that have been built and verified
    best, gain, notes = None, WORTHWHILE, []
    total, processes = len(waiting), usual_count([kind])
    with Judge(Job(each.spec.path, name, each.target, size), processes) as judge, progress(name, total) as bar:
        while waiting:
            if waiting[0] not in problems:
                batch = [choices for choices in waiting if choices not in problems][:processes]
                problems |= zip(batch, judge.check(batch), strict=True)
            choices, start = waiting.pop(0), time.monotonic()
            outcome = problems[choices] or _confirmed_gain(judge, choices, gain)
            if isinstance(outcome, str):
                notes.append(f"\n  disqualified {describe(choices)}: {outcome}")
            elif outcome > gain:
                best, gain = choices, outcome
                results.record(name, kind, best)
                waiting.sort(key=functools.partial(_distance, best))  # climb on from here
            bar.advance()
            seconds -= time.monotonic() - start
            if seconds < 0:
                break
    results.record(name, kind, best)
    return summary(name, kind, best, gain, f"{total - len(waiting)} of {total}") + "".join(notes)


def _confirmed_gain(judge: Judge, choices: Choices, to_beat: float) -> float | str:
    """Or why the candidate is out. A lucky run must not win, so a leader is timed again."""
    first = judge(choices)
    if isinstance(first, str) or first <= to_beat:
        return first
    second = judge(choices)
    return second if isinstance(second, str) else min(first, second)


def _distance(one: Choices, other: Choices) -> int:
    return sum(a != b for a, b in zip(astuple(one), astuple(other), strict=True))
