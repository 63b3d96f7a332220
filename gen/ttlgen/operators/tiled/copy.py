"""A `copy` in boxes of its first three axes. Each side moves in its own order, and the processor rearranges the box."""

from collections.abc import Iterator
from dataclasses import replace

from ttlgen.operators.interface import Interface
from ttlgen.operators.move.copy import CopyDesign
from ttlgen.operators.move.units import RANK
from ttlgen.operators.tiled.design import Stage, Tiled, Work
from ttlgen.operators.tiled.job import Axis, Given, Job, Side, Stream

_NAMES = (*(f"axis {number}" for number in range(RANK)), "batch")


class TiledCopy(Tiled, CopyDesign):
    def _works(self) -> Iterator[Work]:
        yield Work(0, self._job, lambda job: [moving(self.interface, job.streams[0])])

    def _job(self, given: Given) -> Job:
        sizes = [*map(given, self.interface.sizes), given("batches")]
        streams = []
        for operand in self.interface.operands:
            strides = [given(f"{operand.name}.{field}") for field in operand.fields]
            x, y, z, *_ = map(Side, sizes, strides, _NAMES)
            steps = dict(zip(_NAMES[3:], strides[3:], strict=True))
            stream = Stream(operand.name, "imported", self.element, (x, y, z), steps, is_strided=True)
            streams.append(replace(stream, role="exported") if operand.is_output else stream)
        axes = (Axis(name, size, unit=int(name in _NAMES[:3])) for name, size in zip(_NAMES, sizes, strict=True))
        return Job(tuple(axes), tuple(streams))


def moving(interface: Interface, src: Stream) -> Stage:
    name = f"{interface.name}_tile"
    context = {"name": name, "size": src.element.size, "pixel": src.pixel, "is_strided": src.is_strided}
    context["has_scalar_body"] = interface.plain or not src.is_strided
    return Stage("Copies one tile.", replace(interface, name=name, operands=()), "tiled/move.j2", context)
