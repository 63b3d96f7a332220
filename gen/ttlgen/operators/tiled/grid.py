"""The tile that a call takes. templates/support/grid.h.j2 chooses it at run time, and this foretells the choice."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ttlgen.operators.tiled.job import Job, Side, Stream
from ttlgen.sizes import ROW_COST, TRANSFER_COST, rounded_up

__all__ = ["ALIGNMENT", "MAX_AXES", "MAX_SHIFT", "ROW_COST", "TRANSFER_COST", "Grid", "folded"]

MAX_AXES = 7
ALIGNMENT = 16  # of each buffer
MAX_SHIFT = 3  # a tile last grows by about an eighth


class Grid:
    """A job whose records hold numbers, with a tile."""

    def __init__(self, job: Job) -> None:
        self.axes: dict[str, Any] = {axis.name: axis for axis in job.axes}
        self.streams: list[Any] = [self._prepared(stream) for stream in job.streams]
        self.tile: dict[str, int] = {name: axis.tile for name, axis in self.axes.items()}

    def _prepared(self, stream: Any) -> Stream:
        """With its sides in the order of a buffer."""
        sides = [side._replace(stride=abs(side.stride) * (side.size > 1)) for side in stream.sides]
        steps = dict(stream.steps)
        if stream.is_strided:
            sides = [Side() if side.size and not side.stride else side for side in sides]
            if min(side.stride for side in sides) > 1:
                last = sides.pop()
                self.axes[last.axis], steps[last.axis] = self.axes[last.axis]._replace(unit=0), last.stride
                sides.append(Side())
            sides.sort(key=lambda side: side.stride if side.stride > 1 else not side.stride)
        prepared: Stream = replace(stream, sides=tuple(sides), steps=steps)
        return prepared

    @property
    def counts(self) -> dict[str, int]:
        return {name: max(-(-axis.size // self.tile[name]), 1) for name, axis in self.axes.items()}

    def changes(self, stream: Stream) -> list[str]:
        """The first axis along which its part changes, and all after it."""
        followed = {side.axis for side in stream.sides} | {axis for axis, step in stream.steps.items() if step}
        followed |= {"sweep"} if stream.idle else set()
        first = next((n for n, (axis, count) in enumerate(self.counts.items()) if axis in followed and count > 1), None)
        return [] if first is None else list(self.axes)[first:]

    def shape(self, stream: Any) -> list[int]:
        """Of its largest part, in positions."""

        def longest(side: Any) -> int:
            if not side.axis:
                return int(side.size)
            count = -(-(side.times * (self.tile[side.axis] - 1) + side.high - side.low) // side.over) + 1
            return int(count if stream.border else min(count, side.size))

        return [longest(side) for side in stream.sides]

    def buffer_bytes(self, stream: Stream) -> int:
        return rounded_up(math.prod(self.shape(stream)) * stream.pixel * stream.element.size, ALIGNMENT)

    def buffers(self, stream: Stream) -> int:
        return 2 if stream.role != "kept" and self.changes(stream) else 1

    @property
    def bytes(self) -> int:
        return sum(self.buffers(stream) * self.buffer_bytes(stream) for stream in self.streams)

    @property
    def cost(self) -> int:
        counts = self.counts
        cost: int = math.prod(counts.values()) * sum(axis.setup * self.tile[name] for name, axis in self.axes.items())
        for stream in self.streams:
            cost += math.prod(counts.values()) * stream.rework * self.buffer_bytes(stream)
            if stream.role != "kept" and (size := self.buffer_bytes(stream)):
                rows, planes = folded(stream, self.shape(stream), self.shape(stream))
                loads = math.prod(counts[axis] for axis in self.changes(stream))
                cost += loads * (size + (ROW_COST * rows + TRANSFER_COST) * planes)
        return cost

    def grow(self, room: int) -> None:
        for shift in range(1, MAX_SHIFT + 1):
            while self._grow_once(room, shift):
                pass

    def _grow_once(self, room: int, shift: int) -> bool:
        before = best = self.tile
        least = self.cost
        for name, parts in self.counts.items():
            if parts > 1 and (axis := self.axes[name]).unit:
                longer = -(-axis.size // (parts - max(parts >> shift, 1)))
                longer = longer if longer < axis.unit else min(rounded_up(longer, axis.unit), axis.size)
                self.tile = before | {name: longer}
                if self.bytes <= room and (cost := self.cost) < least:
                    best, least = self.tile, cost
        self.tile = best
        return best is not before


def folded(stream: Any, box: Sequence[int], held: Sequence[int]) -> tuple[int, int]:
    """The rows and planes in which a box moves, within a part of the shape `held`. Each plane is a transfer."""
    (width, height, depth), (_, row, plane) = box, (side.stride for side in stream.sides)
    if height == 1 or (held[0] == width and row == width * stream.pixel):
        return depth, 1
    return (height * depth, 1) if held[1] == height and plane == row * height else (height, depth)
