"""With `channels: any`, a row is one pixel. It is so short that a call of the pass takes all the rows that it can."""

import functools

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant
from ttlgen.lower.cpu.rounds import GROUP
from ttlgen.lower.cpu.schedule import Schedule
from ttlgen.lower.cpu.uniforms import Y

_END, _TALLEST = ir.Name("inner_end"), ir.Name("tallest")
_SHORT = 24  # iterations, as in ttlgen_is_short. The start of a longer row may be copied, to align the rest.


def suits(schedule: Schedule) -> bool:
    loop = schedule.strided_loop
    is_narrow = loop and not any(any(loop.reach(view)) for view in loop.views)
    return bool(schedule.pipeline.kernel.has_any_channels and schedule.is_roomy and is_narrow)


def groups(schedule: Schedule, columns: ir.Value) -> tuple[Statements, ir.Statement]:
    """What a region starts with, and what then sets the size of the group at y.

    Only copies limit a group. Rows need none if they are whole iterations, and read no row of the border.
    """
    (loop,), begin, ends = schedule.loops.values(), 0, list[ir.Value]()
    for view, halo in loop.inputs.items():
        if view.tensor and view.has_rows and view.reads_other_rows:
            step, height = view.tensor.step[1].numerator, ir.Name(view.name).dot("height")
            begin = max(begin, halo.top - view.y_offset // step)
            ends.append(ir.call("ttlgen_floor", height + (step - 1 - view.y_offset), step) - halo.bottom)
    is_whole = ir.all_of((columns % loop.columns).equals(0), columns < _SHORT * loop.columns)
    tallest = ir.Select(is_whole, ir.value(schedule.band), ir.value(schedule.group))
    start: Statements = [constant(_TALLEST, tallest, ir.INT), ir.Let(ir.INT, GROUP)]
    if not ends:
        return start, ir.Assign(GROUP, _TALLEST)
    start.append(constant(_END, functools.reduce(functools.partial(ir.call, "ttlgen_min"), ends)))
    inner = ir.Select(Y < _END, ir.call("ttlgen_min", _END - Y, _TALLEST), ir.value(schedule.rows))
    size = ir.Select(ir.value(begin) > Y, ir.call("ttlgen_min", begin - Y, schedule.rows), inner) if begin else inner
    return start, ir.Assign(GROUP, ir.Cast(ir.INT, size))
