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
from ttlgen.operators.scale.convolution import ConvolutionDesign
from ttlgen.operators.scale.design import ScaleDesign

_TOLERANCE = 1e-6  # of the largest input
_BYTE_TOLERANCE = 0.05  # where weights along y are integers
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
_HUGE = 2e38  # two of which overflow a float; a convolution takes half as much, since it may overshoot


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
    for source_size, size in _LONG_SUMS if design.interpolation == "area" or design.antialias else ():
        flat = np.full((1, *source_size, channels), 0.7 if is_float else np.iinfo(element.numpy).max - 2)
        yield values.rounded(flat, element), size, 0
    for source_size, size in _EXTREMES if is_float else ():
        source = values.random(generator, (2, *source_size, channels), element, extreme=False)
        special = generator.choice(np.array((np.nan, np.inf, -np.inf), source.dtype), source.shape)
        yield np.where(generator.random(source.shape) < 0.04, special, source), size, 1
        if not design.has_epilogue and element.name != "half":  # an epilogue would magnify the tolerance
            huge = _HUGE / 2 if isinstance(design, ConvolutionDesign) else _HUGE
            yield values.rounded(np.copysign(huge, source), element), size, 1


def _expected(
    design: ScaleDesign, source: Array, size: tuple[int, int], arguments: dict[str, Any], noise: np.random.Generator
) -> Expected:
    samples = _resampled(design, _resampled(design, source, 1, size[0]), 2, size[1])
    outcomes = [samples]
    if design.interpolation != "nearest":
        error = _TOLERANCE * _largest_finite(np.append(source, np.float64(design.fill)))
        if isinstance(design, ConvolutionDesign) and design.in_integers:
            error = _BYTE_TOLERANCE
        # Each channel also errs alone, since an epilogue may subtract one from another.
        alone = np.eye(samples.shape[-1]) if design.has_epilogue and design.src.channels else ()
        signs: tuple[Any, ...] = (-1, 0, 1, *alone, *np.negative(alone))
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
    ratio = (n - 1) / (m - 1) if design.sampling == "corners" and m > 1 else n / m
    unit = round(denominator * ratio) if design.antialias and ratio > 1 else denominator
    lobes = design.lobes if isinstance(design, ConvolutionDesign) else 1
    reach = min(-(-lobes * unit // denominator), n + lobes)
    taps = (numerators // denominator)[:, np.newaxis] + np.arange(1 - reach, reach + 1)
    weights = _filter(design, np.abs(taps * denominator - numerators[:, np.newaxis]) / unit)
    if design.antialias:
        weights *= (taps >= 0) & (taps < n)
    weights = np.expand_dims(weights / weights.sum(1, keepdims=True), tuple(range(2, array.ndim - axis + 1)))
    terms = weights * taken(array.astype(float), taps, axis, design.border, design.fill)
    sums: Array = terms.sum(axis + 1, where=weights != 0)
    return sums


def _filter(design: ScaleDesign, t: Array) -> Array:
    if design.interpolation == "lanczos":
        lanczos: Array = np.where((t < 3) & ((t == 0) | (t % 1 != 0)), np.sinc(t) * np.sinc(t / 3), 0)
        return lanczos
    if design.interpolation == "bicubic":
        a = -0.5 if design.antialias else -0.75
        inner, outer = (a + 2) * t**3 - (a + 3) * t**2 + 1, a * (t**3 - 5 * t**2 + 8 * t - 4)
        cubic: Array = np.select([t < 1, t < 2], [inner, outer])
        return cubic
    triangle: Array = np.maximum(1 - t, 0)
    return triangle
