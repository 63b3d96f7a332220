"""What `ttlgen plan` tells of a kernel, and its text."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

Size = tuple[int, int, int]

_DEVICES = {"c": "in C", "cpu": "on an OpenCL CPU", "gpu": "on a GPU"}


class Buffers(NamedTuple):
    name: str
    role: str  # input, stage or output
    number: int
    bytes: int  # of each


class Flow(NamedTuple):
    """One tensor's traffic."""

    name: str
    is_input: bool
    shape: Size  # of the part that goes with a whole tile, in elements
    halo: tuple[int, ...]  # left, right, top, bottom, front and back
    moved: int
    needed: int


@dataclass(frozen=True)
class Plan:
    name: str
    device: str
    scheme: str
    depth: int
    unit: str  # what this schedule calls a tile
    size: Size
    tile: Size
    flows: list[Flow]
    buffers: list[Buffers]
    passes: list[str]
    gathered: list[str]  # the inputs that are read where they lie, at places that depend on the call
    transfers: int | None = None  # the calls to an engine, where they are known

    @property
    def counts(self) -> list[int]:
        return [-(-size // tile) for size, tile in zip(self.size, self.tile, strict=True)]

    @property
    def local_bytes(self) -> int:
        return sum(buffers.number * buffers.bytes for buffers in self.buffers)

    @property
    def redundant(self) -> float:
        """The share of the traffic that has been moved before."""
        return 1 - sum(flow.needed for flow in self.flows) / max(sum(flow.moved for flow in self.flows), 1)

    @property
    def title(self) -> str:
        scheme = f"a ring of {self.depth}" if self.scheme == "ring" else f"the {self.scheme} scheme"
        return f"{self.name}: {by(self.size)} {_DEVICES[self.device]}, with {scheme}"

    def text(self) -> str:
        rows = [(self.unit.capitalize(), f"{by(self.tile)}, in a grid of {by(self.counts)}")]
        sides = ("left", "right", "top", "bottom", "front", "back")
        for flow in self.flows:
            halo = ", ".join(f"{n} {side}" for n, side in zip(flow.halo, sides, strict=True) if n > 0)
            moved = f"{flow.moved:,} bytes {'read' if flow.is_input else 'written'}"
            rows.append((flow.name, f"{by(flow.shape)}{f', with a halo of {halo}' if halo else ''}; {moved}"))
        rows += [(name, "gathered at run-time positions, which the traffic leaves out") for name in self.gathered]
        rows += [("Buffers", f"{b.number} x {b.bytes:,} bytes for {b.name}") for b in self.buffers]
        rows += [("Local memory", f"{self.local_bytes:,} bytes"), ("Redundant traffic", f"{self.redundant:.1%}")]
        rows += [("Transfers", f"{self.transfers:,}")] if self.transfers else []
        width = max(len(label) for label, _ in rows)
        return "".join([f"{self.title}\n", *(f"  {label:{width}}  {value}\n" for label, value in rows)])


class Launches(NamedTuple):
    """Of a kernel that has several steps."""

    name: str
    device: str
    purposes: dict[str, str]  # by the name of each step

    def text(self) -> str:
        title = f"{self.name}: {len(self.purposes)} launch{'es' * (len(self.purposes) > 1)} {_DEVICES[self.device]}\n"
        width = max(map(len, self.purposes))
        return "".join([title, *(f"  {name:{width}}  {purpose}\n" for name, purpose in self.purposes.items())])


def by(size: Iterable[int]) -> str:
    return " x ".join(map(str, size)).removesuffix(" x 1")
