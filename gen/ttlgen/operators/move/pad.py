"""`op: pad`: a tensor inside a border."""

import struct
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ttlgen.language.arithmetic import Number, is_float, is_packed, packed_bits
from ttlgen.operators import interface
from ttlgen.operators.move import units
from ttlgen.operators.move.resized import Resized
from ttlgen.output import Output
from ttlgen.spec import schema
from ttlgen.spec.text import Text
from ttlgen.spec.types import ElementType


class Axis(NamedTuple):
    """The names that go with it in the generated code."""

    position: str
    margin: str
    size: str
    stride: str


_OUTER_AXES = (Axis("y", "top", "height", "row_stride"), Axis("z", "front", "depth", "plane_stride"))
_POINT_BATCHES = 8  # that share the cost of finding an element
_MARGINS = ("left", *(axis.margin for axis in _OUTER_AXES))


class PadDesign(Resized):
    op = "pad"

    def __init__(self, name: Text, written: schema.Pad) -> None:
        self.margins = _MARGINS[: written.rank]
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
        margins = tuple(scalar._replace(default=0) for scalar in self.interface.scalars)
        self.interface = replace(self.interface, scalars=margins, entries=("cpu", "gpu", "points"))

    def options(self, kind: schema.Kind) -> Mapping[str, Sequence[object]]:
        return {"group": (128, 512, 64)} if kind == "gpu" else {}

    def outcome(self, kind: schema.Kind, choices: schema.Choices) -> Hashable:
        return units.group(choices) if kind == "gpu" else None

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]:
        planes = [str(self.src.channels)] * self.src.planar + ["args->depth"] * ("front" in self.margins)
        context = {
            "design": self,
            "pixel": self.src.pixel,
            "is_constant": self.border.mode == "constant",
            "fill_bits": f"{fill_bits(self.fill, self.element):#x}u",
            "outer_axes": _OUTER_AXES[: len(self.margins) - 1],
            "planes": " * ".join(planes) or "1",
            "rows": " * ".join(["batches", *planes, "args->height"]),
            "group": units.group(self.written.choices("gpu")),
            "point_batches": _POINT_BATCHES,
            "short_row": 128 // units.per_word(self.element),
            "scratch_bytes": 0,
            "local_bytes": {"cpu": 0, "gpu": 0},
        }
        for target in targets:
            yield from interface.outputs(
                self.interface, "move/pad", target, units.context(self.interface, self.element, target) | context
            )
            yield from units.shared_headers(self.interface, target)


def fill_bits(value: Number, element: ElementType) -> int:
    if is_packed(element):
        return packed_bits(value, element)
    if is_float(element):
        return int.from_bytes(struct.pack(">f" if element.size == 4 else ">d", value))
    return int(value) % (1 << 8 * element.size)
