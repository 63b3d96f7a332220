"""The scoreboard's CSV, which has a line for each build, kernel and peer, and the figures that follow from it."""

import csv
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

CSV = Path(__file__).resolve().parent.parent / "docs/performance/scores.csv"

FAMILIES = {
    "stencils": "Stencils",
    "maps": "Maps",
    "reductions": "Reductions",
    "shapes": "Those three at awkward shapes",
    "vision": "Vision",
    "moves": "Copies, transposes and pads",
    "scale": "Scaling",
    "GEMM": "Matrix products",
    "conv": "Convolutions",
    "TTL": "TTL, against plain row copies",
    "ACL": "ACL copy, against `vloadn`",
    "compile": "Time to compile",
}
CONTESTED = tuple(FAMILIES)[:9]  # those whose peers are other people's libraries


class Line(NamedTuple):
    """As text. Work that has no peer has one line, whose peer is empty."""

    build: str
    family: str
    work: str
    microseconds: str
    share_of_limit: str
    peer: str
    peer_microseconds: str
    peer_version: str
    machine: str

    @property
    def case(self) -> tuple[str, str, str]:
        return self.build, self.family, self.work

    @property
    def ratio(self) -> float:
        """Above 1, ttlgen is faster."""
        return float(self.peer_microseconds) / float(self.microseconds)


def read(file: Path) -> list[Line]:
    with file.open(newline="", encoding="utf-8") as text:
        return [Line(**fields) for fields in csv.DictReader(text)]


def write(lines: Iterable[Line], file: Path) -> None:
    """In an order that does not depend on when each was measured."""
    with file.open("w", newline="", encoding="utf-8") as text:
        ordered = sorted(lines, key=lambda line: (line.case, line.peer))
        csv.writer(text, lineterminator="\n").writerows([Line._fields, *ordered])


def with_cases(old: list[Line], new: list[Line]) -> list[Line]:
    """A case is replaced whole, since its times compare only within one run."""
    cases = {line.case for line in new}
    return [line for line in old if line.case not in cases] + new


def with_build(old: list[Line], new: list[Line], build: str) -> list[Line]:
    return [line for line in old if line.build != build] + [line for line in new if line.build == build]


def against_fastest(lines: Iterable[Line]) -> list[Line]:
    """For each case with a peer, the line of its fastest. The worst cases come first."""
    fastest: dict[tuple[str, str, str], Line] = {}
    for line in sorted((line for line in lines if line.peer), key=lambda line: line.ratio):
        fastest.setdefault(line.case, line)
    return list(fastest.values())


def mean_ratio(lines: Iterable[Line]) -> float:
    return statistics.geometric_mean(line.ratio for line in against_fastest(lines))


def contested(lines: Iterable[Line]) -> list[Line]:
    return against_fastest(line for line in lines if line.family in CONTESTED)


def losses(lines: Iterable[Line], below: float = 1) -> list[Line]:
    return [line for line in contested(lines) if round(line.ratio, 2) < below]


def losing_share(lines: list[Line], below: float = 1) -> float:
    return len(losses(lines, below)) / len(contested(lines))
