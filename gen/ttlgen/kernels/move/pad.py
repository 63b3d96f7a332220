"""`op: pad`: a tensor inside a border."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ttlgen.compute.arithmetic import Number, is_float, is_packed, packed_bits
from ttlgen.kernels import interface
from ttlgen.kernels.move import units
from ttlgen.kernels.move.resized import Resized
from ttlgen.output import Output
from ttlgen.spec import schema
from ttlgen.spec.text import Text
from ttlgen.spec.types import ElementType

MARGINS = ("left", "top", "front")


class PadDesign(Resized):
    op = "pad"

    def __init__(self, name: Text, written: schema.Pad) -> None:
        self.margins = MARGINS[: written.rank]
        corner = ", ".join(self.margins)
        summary = f"Copies src to ({corner}) in dst, and fills the rest with the border. A negative margin crops."
        super().__init__(
            name,
            written,
            units.description(written, summary),
            params={Text(margin, name.location): Text("long", name.location) for margin in self.margins},
            text=Text("dst = src;", name.location),
            rank=written.rank,
        )
        self.interface = replace(self.interface, scalars=tuple(s._replace(default=0) for s in self.interface.scalars))

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]:
        planes = [str(self.src.channels)] * self.src.planar
        context = units.context(self.element) | {
            "design": self,
            "fill_bits": f"{_bits(self.fill, self.element):#x}u",
            "rows": " * ".join(["batches", *planes, *map(self.signature.size, self.signature.axes[:0:-1])]),
            "length": f"{self.src.pixel} * " * (self.src.pixel > 1) + self.signature.size("x"),
            "scratch_bytes": 0,
            "local_bytes": {"cpu": 0, "gpu": 0},
        }
        for target in targets:
            yield from interface.outputs(self.interface, "move/pad", target, context)


def _bits(value: Number, element: ElementType) -> int:
    if is_packed(element):
        return packed_bits(value, element)
    if is_float(element):
        return int.from_bytes(struct.pack(">f" if element.size == 4 else ">d", value))
    return int(value) % (1 << 8 * element.size)
