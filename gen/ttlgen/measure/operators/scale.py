"""Checks and times a scale. Samples are worked out in double precision, and may be out by a float's rounding."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ttlgen.measure import values
from ttlgen.measure.extents import Extents, Size
from ttlgen.measure.reference import Reference
from ttlgen.measure.resized import as_given, guarded, resized_extents, taken
from ttlgen.measure.trial import Expected, RandomParameters, Trial
from ttlgen.measure.values import Array
from ttlgen.operators.scale.design import ScaleDesign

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
_LONG_SUMS = ((3000, 2), (1, 3)), ((1, 5000), (1, 1))
_EXTREMES = ((6, 70), (6, 70)), ((15, 120), (5, 40)), ((2, 9), (6, 27))  # with taps of weight 0
_HUGE = 2e38  # two of which overflow a float


def extents(design: ScaleDesign, size: Size) -> Extents:
    """It shrinks to two thirds."""
    return resized_extents(design, size, lambda length: length * 3 // 2)


def trials(design: ScaleDesign, seed: int = 0) -> Iterator[Trial]:
    generator = np.random.default_rng(seed)
    for source, size, gap in _cases(design, generator):
        blank = np.zeros((len(source), *size, design.dst.channels or 1))
        arrays = {"src": guarded(generator, source, design.src, gap), "dst": guarded(generator, blank, design.dst, gap)}
        given = RandomParameters(generator, design.program.kernel.parameters, gap)
        with np.errstate(invalid="ignore"):
            expected = {"dst": _expected(design, source, size, given.arguments, generator)} if all(size) else {}
        yield Trial(f"from {source.shape[1:3]} to {size}", arrays | given.arrays, given.scalars, expected)


def _cases(design: ScaleDesign, generator: np.random.Generator) -> Iterator[tuple[Array, tuple[int, int], int]]:
    """Each source, with the size of its result and the gap after each row."""
    element, channels, is_float = design.element, design.src.channels or 1, design.element.kind == "float"
    for source_size, size, gap in _CASES:
        yield values.random(generator, (2, *source_size, channels), element, extreme=not is_float), size, gap
    for source_size, size in _LONG_SUMS if design.interpolation == "area" else ():
        flat = np.full((1, *source_size, channels), 0.7 if is_float else np.iinfo(element.numpy).max - 2)
        yield values.rounded(flat, element), size, 0
    for source_size, size in _EXTREMES if is_float else ():
        source = values.random(generator, (2, *source_size, channels), element, extreme=False)
        special = generator.choice(np.array((np.nan, np.inf, -np.inf), source.dtype), source.shape)
        yield np.where(generator.random(source.shape) < 0.04, special, source), size, 1
        if not design.has_epilogue and element.name != "half":  # an epilogue would magnify the tolerance
            yield values.rounded(np.copysign(_HUGE, source), element), size, 1


def _expected(
    design: ScaleDesign, source: Array, size: tuple[int, int], arguments: dict[str, Any], noise: np.random.Generator
) -> Expected:
    samples = _resampled(design, _resampled(design, source, 1, size[0]), 2, size[1])
    outcomes = [samples]
    if design.interpolation != "nearest":
        error = _TOLERANCE * _largest_finite(np.append(source, np.float64(design.fill)))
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


def _largest_finite(array: Array) -> float:
    return float(np.abs(array.astype(float)).max(initial=0, where=np.isfinite(array)))


def _resampled(design: ScaleDesign, array: Array, axis: int, m: int) -> Array:
    n, i = array.shape[axis], np.arange(m)
    if design.interpolation == "area":
        cells = np.arange(n)[:, np.newaxis] * m
        overlaps = np.maximum(np.minimum(cells + m, (i + 1) * n) - np.maximum(cells, i * n), 0) / n
        means = np.tensordot(np.where(np.isfinite(array), array, 0), overlaps, (axis, 0))
        for special, is_there in (np.nan, np.isnan), (np.inf, np.isposinf), (-np.inf, np.isneginf):
            if (places := is_there(array)).any():
                means += np.where(np.tensordot(places, overlaps, (axis, 0)), special, 0)
        return np.moveaxis(means, -1, axis)
    if design.interpolation == "nearest":
        corners = (2 * i * (n - 1) + m - 1) // max(2 * m - 2, 1)
        indices = {"centre": (2 * i + 1) * n // (2 * m), "top_left": i * n // m, "corners": corners}
        nearest: Array = array.take(indices[design.sampling], axis)
        return nearest
    fractions = {
        "centre": ((2 * i + 1) * n - m, 2 * m),
        "top_left": (i * n, m),
        "corners": (i * (n - 1), max(m - 1, 1)),
    }
    numerators, denominator = fractions[design.sampling]
    first, rest = np.divmod(numerators, denominator)
    a, b = (taken(array.astype(float), first + k, axis, design.border, design.fill) for k in (0, 1))
    weights = np.expand_dims(rest / denominator, tuple(range(1, array.ndim - axis)))
    return np.where(weights == 0, a, (1 - weights) * a + weights * b)
