"""Draws a plan as an SVG picture."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from ttlgen.emit.render import Renderer
from ttlgen.measure.plan_records import Plan, by

_ROUNDS = 6
_STEP = 0.3  # the part of a round that is drawn for transfers that the program waits for
_GRID = (400, 225)
_MOST_LANES = 16


class Bar(NamedTuple):
    """What a lane does from one time to another, counted in rounds."""

    lane: str
    kind: str
    label: str
    start: float
    end: float


def svg(plan: Plan) -> str:
    rounds = min(_ROUNDS, plan.size[1] if plan.scheme == "direct" else math.prod(plan.counts))
    bars = [bar for turn in range(rounds) for bar in _bars(plan, turn)]
    lanes = list(dict.fromkeys(bar.lane for bar in bars))
    lanes = (lanes if plan.scheme == "direct" else sorted(lanes))[:_MOST_LANES]
    scale = min(room / size for room, size in zip(_GRID, plan.size, strict=False))
    extent = [max(size * scale, 40) for size in plan.size[:2]]
    source = max(plan.flows, key=lambda flow: (flow.is_input, sum(flow.halo)))
    totals = [buffers.number * buffers.bytes / plan.local_bytes for buffers in plan.buffers]
    template = Renderer().environment.get_template("plan/plan.svg.j2")
    return template.render(
        plan=plan,
        by=by,
        extent=extent,
        cell=[length * tile / size for length, tile, size in zip(extent, plan.tile, plan.size, strict=False)],
        chosen=[(count - 1) // 2 for count in plan.counts[:2]],
        source=source,
        shares=list(zip(plan.buffers, itertools.accumulate(totals, initial=0), totals, strict=False)),
        bars=[bar for bar in bars if bar.lane in lanes],
        lanes=lanes,
        span=(min(bar.start for bar in bars), min(max(bar.end for bar in bars), rounds + 1)) if bars else (0, 1),
    )


def _bars(plan: Plan, turn: int) -> Iterator[Bar]:
    if plan.scheme == "direct":
        for number, name in enumerate(plan.passes):
            start, end = (turn + edge / len(plan.passes) for edge in (number, number + 1))
            yield Bar(name, "compute", f"row {turn}", start, end)
        return
    depth, wait = plan.depth, _STEP if plan.scheme in ("simplex", "duplex") else 0
    source, sink = f"input {turn % depth + 1}", f"output {(turn + 1) % depth + 1}"
    arriving: tuple[float, float] = max(turn + 1 - depth, -1), turn
    if plan.scheme == "simplex":
        source, sink, arriving = f"buffer {turn % 3 + 1}", f"buffer {(turn + 2) % 3 + 1}", (turn - 1 + wait, turn)
    elif plan.scheme == "duplex":
        source, sink, arriving = "input", "output", (turn, turn + wait)
    if any(flow.is_input for flow in plan.flows):
        yield Bar(source, "import", f"import {turn}", *arriving)
        yield Bar(source, "compute", f"read {turn}", turn + wait, turn + 1)
    yield Bar(sink, "compute", f"write {turn}", turn + wait, turn + 1)
    yield Bar(sink, "export", f"export {turn}", turn + 1, turn + 1 + (wait or depth - 1))
