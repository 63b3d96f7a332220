"""Searches a kernel's schedules on this device, and records the winners."""

import contextlib
import functools
import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import astuple
from tqdm import tqdm

from ttlgen.errors import Error
from ttlgen.measure.candidates import candidates
from ttlgen.measure.device import device_for
from ttlgen.measure.judge import Job, Judge
from ttlgen.measure.results import WORTHWHILE, Results, describe, summary
from ttlgen.measure.selection import Selected
from ttlgen.measure.workload import checked_extents
from ttlgen.runtime.build import Recipe, build
from ttlgen.spec.schema import Choices, Target


def tune_all(selection: list[Selected], size: tuple[int, ...], seconds: float) -> Iterator[str]:
    """Tries each kernel's candidates for about this long, and says what came of it."""
    files = {each.spec.path: Results(each.spec) for each in selection}
    for each in selection:
        yield _tune(each, size, files[each.spec.path], seconds)
    for results in files.values():
        yield from results.advice()


def _tune(each: Selected, size: tuple[int, ...], results: Results, seconds: float) -> str:
    name, design, kind = each.name, each.recipe.design, device_for(each.target).kind
    deadline = time.monotonic() + seconds
    checked_extents(design, size)
    earlier = getattr(results.schedule(name), kind)
    waiting = list(dict.fromkeys([*filter(None, [earlier]), *candidates(design, kind)]))
    if not waiting:
        return f"{name} on {kind}: there is no other schedule to try"
    build(results.recipe(name, kind, None), each.target)  # if the default fails to build, no candidate is to blame
    built: set[Choices] = set()
    best, gain, total, notes = None, WORTHWHILE, len(waiting), []
    job = Job(each.spec.path, name, each.target, size)
    with Judge(job) as judge, tqdm(desc=name, total=total, leave=False, disable=None) as progress:
        while waiting:
            if waiting[0] not in built:
                batch = [choices for choices in waiting if choices not in built][: os.cpu_count()]
                _build_together((results.recipe(name, kind, choices) for choices in batch), each.target)
                built.update(batch)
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


def _build_together(recipes: Iterable[Recipe], target: Target) -> None:
    """Fills the cache on every core, while nothing is being timed. Any error comes again when the judge builds."""
    with contextlib.suppress(Error), ThreadPoolExecutor() as pool:
        for recipe in recipes:
            pool.submit(build, recipe, target)


def _distance(one: Choices, other: Choices) -> int:
    return sum(a != b for a, b in zip(astuple(one), astuple(other), strict=True))
