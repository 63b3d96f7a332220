"""The plan of an operator that works on tiles."""

import itertools
import math
from collections import Counter
from typing import Any, cast

from ttlgen.errors import Error
from ttlgen.measure.extents import Size
from ttlgen.measure.operators import operator_of
from ttlgen.measure.plan_records import Buffers, Flow, Plan
from ttlgen.operators.families import Design
from ttlgen.operators.layout import Placed, dense
from ttlgen.operators.tiled.design import Tiled
from ttlgen.operators.tiled.grid import Grid, folded

_ROLES = {"imported": "input", "exported": "output", "kept": "stage"}
_AXES = {"conv": ("x", "y", "filter"), "gemm": ("n", "m", "k"), "copy": ("axis 0", "axis 1", "axis 2")}


def plan_of(design: Tiled, size: tuple[int, ...]) -> Plan:
    """For the arrays with which `bench` times it, and the defaults of its scalars."""
    ordinary, interface = cast(Design, design), design.interface
    extents = operator_of(ordinary).extents(ordinary, Size(*size))
    arrays = {}
    for operand in interface.operands:
        shape, order = extents.shapes[operand.name], -1 if operand.name == extents.transposed else 1
        arrays[str(operand.name)] = Placed(shape, dense(shape[::order], operand.element.size).strides[::order])
    layout = ordinary.layout(arrays)
    if problem := interface.explain_memory(layout, {}):
        raise Error(interface.origin, f"at this size, {problem}")
    grid = design.grid(layout, {})
    grid.grow(design.room)

    def along_axes(numbers: dict[str, int]) -> tuple[int, int, int]:
        x, y, z = (numbers.get(axis, 1) for axis in _AXES.get(ordinary.op, "xyz"))
        return x, y, z

    sizes = {name: axis.size for name, axis in grid.axes.items()}
    if ordinary.op == "compute":  # its tiles are whole rows
        sizes["x"] = extents.size[0]
    used = [stream for stream in grid.streams if grid.buffer_bytes(stream)]
    buffers = [
        Buffers(each.name.removeprefix("ttlgen_"), _ROLES[each.role], grid.buffers(each), grid.buffer_bytes(each))
        for each in used
    ]
    moved = [stream for stream in used if stream.role != "kept"]
    return Plan(
        name=interface.name,
        device="c",
        scheme="double",
        depth=2,
        unit="tile",
        size=along_axes(sizes),
        tile=along_axes(sizes | grid.tile),
        flows=[_flow(grid, stream) for stream in moved],
        buffers=[*buffers, Buffers("the work and the driver", "stage", 1, design.other_bytes(design.work))],
        passes=[],
        gathered=[],
        transfers=sum(_transfers(grid, stream) for stream in moved),
    )


def _parts(grid: Grid, stream: Any, side: Any) -> list[tuple[range, range]]:
    """Along a side, for each tile: the positions that its buffer holds, and those of them that are inside."""
    if not side.axis:
        return [(range(side.size), range(side.size))]
    size, tile, found = grid.axes[side.axis].size, grid.tile[side.axis], []
    for start in range(0, size, tile):
        last = min(start + tile, size) - 1
        held = range((side.times * start + side.low) // side.over, (side.times * last + side.high) // side.over + 1)
        inside = range(max(held.start, 0), min(held.stop, side.size))
        found.append((held if stream.border else inside, inside))
    return found


def _repeats(grid: Grid, stream: Any) -> int:
    """How often a box of its sides moves."""
    own = {side.axis for side in stream.sides}
    changes = (axis for axis in grid.changes(stream) if axis not in own)
    return math.prod(grid.counts[axis] - len(stream.idle) * (axis == "sweep") for axis in changes)


def _flow(grid: Grid, stream: Any) -> Flow:
    insides = [[inside for _, inside in _parts(grid, stream, side)] for side in stream.sides]
    unit = stream.pixel * stream.element.size
    moved = unit * _repeats(grid, stream) * math.prod(sum(map(len, side)) for side in insides)
    items = math.prod(grid.counts[axis] for axis, step in stream.steps.items() if step)
    needed = unit * items * math.prod(map(_covered, insides))
    lengths = (
        n for n, side in zip(grid.shape(stream), stream.sides, strict=True) if side.axis or not stream.is_strided
    )
    width, height, depth, *_ = *lengths, 1, 1, 1
    shape = width * stream.pixel, height, depth
    return Flow(stream.name, stream.role == "imported", shape, (0,) * 6, moved, needed)


def _covered(runs: list[range]) -> int:
    """These start in order, and end in order."""
    ends = [0, *(run.stop for run in runs)]
    return sum(len(range(max(run.start, seen), run.stop)) for run, seen in zip(runs, ends, strict=False))


def _transfers(grid: Grid, stream: Any) -> int:
    sides = (Counter((len(inside), len(held)) for held, inside in _parts(grid, stream, side)) for side in stream.sides)
    total = 0
    for kind in itertools.product(*(side.items() for side in sides)):
        lengths, counts = zip(*kind, strict=True)
        box, held = zip(*lengths, strict=True)
        total += math.prod(counts) * folded(stream, box, held)[1] * all(box)
    return total * _repeats(grid, stream)
