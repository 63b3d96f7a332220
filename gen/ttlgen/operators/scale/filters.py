"""What sets one interpolation apart from another. A filter is separable: its taps lie along x, and then along y."""

from typing import NamedTuple


class Quotient(NamedTuple):
    numerator: str
    denominator: str


class Filter(NamedTuple):
    taps: int | None  # along an axis; None if they grow with the ratio
    weights: int  # that a CPU stores for each element of a row
    rows: int  # that a CPU holds while it blends them
    # By sampling, for position i of m, taken from n. Rounded down, it is the nearest input, or the first one past it.
    positions: dict[str, Quotient]


FILTERS = {
    "nearest": Filter(
        taps=1,
        weights=0,
        rows=2,
        positions={
            "centre": Quotient("(2 * i + 1) * n", "2 * m"),
            "top_left": Quotient("i * n", "m"),
            "corners": Quotient("2 * i * n + m", "2 * m"),
        },
    ),
    "bilinear": Filter(
        taps=2,
        weights=1,
        rows=3,
        positions={
            "centre": Quotient("(2 * i + 1) * n + m", "2 * m"),
            "top_left": Quotient("i * n + m", "m"),
            "corners": Quotient("i * n + m", "m"),
        },
    ),
    "area": Filter(taps=None, weights=3, rows=4, positions={}),
}
