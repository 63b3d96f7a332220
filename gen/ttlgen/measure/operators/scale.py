"""Checks and times a scale. Samples are worked out in double precision, and may be out by a float's rounding."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ttlgen.kernels.scale import ScaleDesign
from ttlgen.measure import values
from ttlgen.measure.extents import Extents, Size
from ttlgen.measure.reference import Reference
from ttlgen.measure.resized import as_given, guarded, resized_extents, taken
from ttlgen.measure.trial import Expected, RandomParameters, Trial
from ttlgen.measure.values import Array

_TOLERANCE = 1e-6  # of the largest input
# The heights and widths of the source and of the result, and the gap after each row.
_CASES = (
    ((1, 1), (1, 1), 0),
    ((1, 2), (5, 41), 1),
    ((3, 5), (2, 0), 0),
    ((14, 96), (46, 64), 0),
    ((6, 202), (3, 101), 1),
    ((75, 301), (37, 131), 3),
    ((40, 1000), (3, 77), 1),
    ((9, 700), (1, 1), 0),
    ((5, 1500), (7, 2301), 2),
)


def extents(design: ScaleDesign, size: Size) -> Extents:
    """It shrinks to two thirds."""
    return resized_extents(design, size, lambda length: length * 3 // 2)


def trials(design: ScaleDesign, seed: int = 0) -> Iterator[Trial]:
    generator = np.random.default_rng(seed)
    for source_size, size, gap in _CASES:
        shape = 2, *source_size, design.src.channels or 1
        source = values.random(generator, shape, design.element, extreme=design.element.kind != "float")
        blank = np.zeros((2, *size, design.dst.channels or 1))
        arrays = {"src": guarded(generator, source, design.src, gap), "dst": guarded(generator, blank, design.dst, gap)}
        given = RandomParameters(generator, design.program.kernel.parameters, gap)
        expected = {"dst": _expected(design, source, size, given.arguments, generator)} if all(size) else {}
        yield Trial(f"from {source_size} to {size}", arrays | given.arrays, given.scalars, expected)


def _expected(
    design: ScaleDesign, source: Array, size: tuple[int, int], arguments: dict[str, Any], noise: np.random.Generator
) -> Expected:
    samples = _resampled(design, _resampled(design, source, 1, size[0]), 2, size[1])
    outcomes = [samples]
    if design.interpolation != "nearest":
        error = _TOLERANCE * max(np.abs(source.astype(float)).max(), abs(design.fill))
        signs: tuple[Any, ...] = (
            -1,
            0,
            1,
            *(noise.choice((-1, 1), samples.shape) for _ in range(2 * samples.shape[-1])),
        )
        outcomes = [(samples + sign * error).astype(np.float32) for sign in signs]
    kept: list[Array] = []
    flushed: list[Array] = []
    for outcome in outcomes:
        reference = Reference(design.program, arguments | {"src": outcome[:, np.newaxis]}, (size[1], size[0], 1))
        for found, runs in zip((kept, flushed), reference.outcomes(noise, noisy_runs=4), strict=True):
            for result in (outputs[design.dst][:, 0] for outputs in runs):
                found.append(as_given(np.broadcast_to(result, (*samples.shape[:3], result.shape[-1])), design.dst))
    return Expected.around(design.dst.element, kept, flushed)


def _resampled(design: ScaleDesign, array: Array, axis: int, m: int) -> Array:
    n, i = array.shape[axis], np.arange(m)
    if design.interpolation == "area":
        edges, cells = np.arange(m + 1) * n / m, np.arange(n)[:, np.newaxis]
        overlaps = np.maximum(np.minimum(cells + 1, edges[1:]) - np.maximum(cells, edges[:-1]), 0)
        return np.moveaxis(np.tensordot(array, overlaps * m / n, (axis, 0)), -1, axis)
    if design.interpolation == "nearest":
        corners = (2 * i * (n - 1) + m - 1) // max(2 * m - 2, 1)
        indices = {"centre": (2 * i + 1) * n // (2 * m), "top_left": i * n // m, "corners": corners}
        nearest: Array = array.take(indices[design.sampling], axis)
        return nearest
    positions = {"centre": (i + 0.5) * n / m - 0.5, "top_left": i * n / m, "corners": i * (n - 1) / max(m - 1, 1)}
    weights, first = np.modf(positions[design.sampling] + 1)
    a, b = (taken(array.astype(float), first.astype(int) + k, axis, design.border, design.fill) for k in (-1, 0))
    blended: Array = a + np.expand_dims(weights, tuple(range(1, array.ndim - axis))) * (b - a)
    return blended
