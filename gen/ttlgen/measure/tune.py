"""Searches a kernel's schedules on this device, and records the winners."""

import functools
import time
from collections.abc import Iterator

from msgspec.structs import astuple
from tqdm import tqdm

from ttlgen.measure.candidates import candidates
from ttlgen.measure.device import device_for
from ttlgen.measure.judge import Job, Judge
from ttlgen.measure.results import WORTHWHILE, Results, describe, summary
from ttlgen.measure.selection import Selected
from ttlgen.measure.workload import checked_extents
from ttlgen.spec.schema import Choices


def tune_all(selection: list[Selected], size: tuple[int, ...], seconds: float) -> Iterator[str]:
    """Tries each kernel's candidates for about this long, and says what came of it."""
    files = {each.spec.path: Results(each.spec) for each in selection}
    for each in selection:
        yield _tune(each, size, files[each.spec.path], seconds)
    for results in files.values():
        yield from results.advice()


def _tune(each: Selected, size: tuple[int, ...], results: Results, seconds: float) -> str:
    name, design, device = each.name, each.recipe.design, device_for(each.target)
    kind, deadline = device.kind, time.monotonic() + seconds
    checked_extents(design, size)
    earlier = getattr(results.schedule(name), kind)
    waiting = list(dict.fromkeys([*filter(None, [earlier]), *candidates(design, kind)]))
    if not waiting:
        return f"{name} on {kind}: there is no other schedule to try"
    device.kernel(results.recipe(name, kind, None))  # if the default fails to build, no candidate is to blame
    best, gain, total, notes = None, WORTHWHILE, len(waiting), []
    job = Job(each.spec.path, name, each.target, size)
    with Judge(job) as judge, tqdm(desc=name, total=total, leave=False, disable=None) as progress:
        while waiting:
            choices = waiting.pop(0)
            # A lucky run must not win, so a leader is timed again.
            if isinstance(outcome := judge(choices), float) and outcome > gain:
                again = judge(choices)
                outcome = min(outcome, again) if isinstance(again, float) else again
            if isinstance(outcome, str):
                notes.append(f"\n  disqualified {describe(choices)}: {outcome}")
            elif outcome > gain:
                best, gain = choices, outcome
                results.record(name, kind, best)
                waiting.sort(key=functools.partial(_distance, best))  # climb on from here
            progress.update()
            if time.monotonic() > deadline:
                break
    results.record(name, kind, best)
    return summary(name, kind, best, gain, f"{total - len(waiting)} of {total}") + "".join(notes)


def _distance(one: Choices, other: Choices) -> int:
    return sum(a != b for a, b in zip(astuple(one), astuple(other), strict=True))
