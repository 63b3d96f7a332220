"""Checks and times a `conv` kernel."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ttlgen.measure import values
from ttlgen.measure.extents import Extents, Size, shapes_of
from ttlgen.measure.operators.gemm import factor, zero_points
from ttlgen.measure.reference import Reference
from ttlgen.measure.trial import Expected, Guarded, RandomParameters, Trial
from ttlgen.measure.values import Array
from ttlgen.operators.conv.binder import ConvBinder
from ttlgen.operators.conv.design import ConvDesign
from ttlgen.operators.conv.layer import Axis, Layer
from ttlgen.operators.layout import Shape
from ttlgen.spec.types import ElementType

_CHANNELS = 16  # to time, unless a size gives them
_MAX_WORK, _MAX_TERMS = 1 << 27, 1 << 15  # of a trial. With more terms, a sum of floats would round.


class Case(NamedTuple):
    width: int  # of dst, as is the height
    height: int
    channels: int  # of one group, as are the filters; a depthwise layer has so many groups, each with one filter
    filters: int
    multiplier: int = 1  # or with so many
    batches: int = 1
    gap: int = 0  # elements after each row
    is_packed: bool = False


# Awkward for vectors, tiles, blocks and work-groups alike.
CASES = (
    Case(1, 1, 1, 1),
    Case(3, 2, 2, 0),
    Case(2, 3, 0, 5, is_packed=True),
    Case(5, 4, 3, 7, multiplier=2, batches=3, gap=1),
    Case(45, 7, 3, 32, is_packed=True),
    Case(39, 9, 8, 24, batches=2, gap=4),
    Case(7, 7, 32, 64, batches=2, is_packed=True),
    Case(13, 5, 21, 83, multiplier=3, gap=3, is_packed=True),
    Case(300, 1, 20, 17),
    Case(3, 2, 2101, 35),
    Case(9, 11, 555, 70, is_packed=True),
    Case(37, 35, 52, 19, gap=2, is_packed=True),
)


def extents(design: ConvDesign, size: Size) -> Extents:
    layer = design.layer
    groups = layer.groups or 1
    channels = layer.fixed.get("channels") or (layer.fixed.get("filters") if not layer.groups else None)
    channels = channels or -(-(size.depth or _CHANNELS) // groups) * groups
    width, height = _inputs(layer.x, size.width), _inputs(layer.y, size.height)
    sizes = {"width": width, "height": height, "channels": channels, "filters": channels} | layer.fixed
    shapes = _shapes(design, sizes) | shapes_of((), layer.product.epilogue.kernel.parameters, {})
    (rows, columns, filters), weights = shapes["dst"], shapes["weights"]
    operations = 2 * rows * columns * filters * layer.taps * weights[-1]
    return Extents((columns, rows, filters), shapes, operations, has_sums=True, packed="weights")


def trials(design: ConvDesign, cases: tuple[Case, ...] = CASES, seed: int = 0) -> Iterator[Trial]:
    generator = np.random.default_rng(seed)
    for case in cases:
        yield _trial(design, case, _sizes(design.layer, case, generator), generator)


def _inputs(axis: Axis, outputs: int, spare: int = 0) -> int:
    """A size that gives so many outputs, or else the nearest."""
    return max((outputs - 1) * axis.stride + axis.reach - axis.padding + spare % axis.stride, 1)


def _sizes(layer: Layer, case: Case, generator: np.random.Generator) -> dict[str, int]:
    groups, fixed = layer.groups or 1, layer.fixed
    if layer.groups:
        depth = min(case.channels, _MAX_TERMS // layer.taps, max(4096 // groups, 1))
        channels, filters = groups * depth, groups * min(case.filters, max(1024 // groups, 1))
    elif "filters" in fixed:
        filters = fixed["filters"]
        channels = filters if filters % case.multiplier else filters // case.multiplier
    else:
        channels = fixed.get("channels", case.channels)
        filters = channels * case.multiplier * (case.filters > 0)
    sizes = {"channels": channels, "filters": filters} | fixed
    work = layer.taps * sizes["filters"] * (sizes["channels"] // groups if layer.groups else 8)
    work += sizes["channels"] * layer.x.stride * layer.y.stride * 32
    width = min(case.width, max(_MAX_WORK // (work + 1), 1))
    height = min(case.height, max(_MAX_WORK // (work + 1) // width, 1))
    spare = generator.integers(0, 1024, 2).tolist()
    return {"width": _inputs(layer.x, width, spare[0]), "height": _inputs(layer.y, height, spare[1])} | sizes


def _shapes(design: ConvDesign, sizes: dict[str, int]) -> dict[str, Shape]:
    layer = design.layer
    depth = sizes["channels"] // layer.groups if layer.groups else 1
    weights = sizes["filters"], layer.y.window, layer.x.window, depth
    return ConvBinder(layer, design.interface).own_shapes(sizes) | {"weights": weights}


def _trial(design: ConvDesign, case: Case, sizes: dict[str, int], generator: np.random.Generator) -> Trial:
    product, shapes = design.layer.product, _shapes(design, sizes)
    kernel, arrays = product.epilogue.kernel, dict[str, Guarded]()

    def give(name: str, content: Array, element: ElementType) -> None:
        dense_axes = 3 if name == "weights" else 1 if len(shapes[name]) == 3 else 0
        gaps = (*[case.gap] * (content.ndim - dense_axes), *[0] * dense_axes)
        arrays[name] = Guarded(generator, values.stored(content, element), gaps, case.gap)

    src = factor(generator, (case.batches, *shapes["src"]), product.terms.a)
    weights = factor(generator, shapes["weights"], product.terms.b)
    zeros = zero_points(generator, product.terms)
    src_zero, weights_zero = zeros.values() or (0, 0)
    give("src", src, product.terms.a)
    give("weights", weights, product.terms.b)
    give("dst", values.random(generator, (case.batches, *shapes["dst"]), product.output, extreme=True), product.output)
    sums = _convolved(design.layer, src - src_zero, weights - weights_zero)
    sums = sums if product.accumulator.kind == "float" else sums.astype(np.int64)
    (rows, columns, filters), batches = shapes["dst"], case.batches
    arguments = {"product": sums.astype(product.accumulator.numpy).reshape(batches, 1, rows * columns, filters, 1)}
    for tensor in product.extras:
        content = values.random(generator, (batches, *shapes[tensor.name]), tensor.element, extreme=False)
        give(tensor.name, content, tensor.element)
        shape = batches, 1, (rows * columns) ** tensor.has("y"), filters ** tensor.has("x"), 1
        arguments[tensor.name] = content.reshape(shape)
    given = RandomParameters(generator, kernel.parameters, case.gap)

    expected = {}
    if sums.size:
        outcomes = Reference(product.epilogue, arguments | given.arguments, (filters, rows * columns, 1))
        kept, flushed = (
            [np.broadcast_to(run[kernel.outputs[0]], arguments["product"].shape).reshape(sums.shape) for run in runs]
            for runs in outcomes.outcomes(generator)
        )
        expected["dst"] = Expected.around(product.output, kept, flushed)
    title = f"with src of {src.shape} and {'packed ' * case.is_packed}weights of {weights.shape}"
    return Trial(title, arrays | given.arrays, zeros | given.scalars, expected, "weights" if case.is_packed else None)


def _convolved(layer: Layer, src: Array, weights: Array) -> Array:
    (batches, height, width, channels), (filters, *_, depth), x, y = src.shape, weights.shape, layer.x, layer.y
    rows, columns, groups = y.outputs(height), x.outputs(width), layer.groups or channels
    sums = np.zeros((batches, rows, columns, filters))
    if not (sums.size and depth):
        return sums
    padded = np.pad(src, ((0, 0), (y.margin(height), y.padding), (x.margin(width), x.padding), (0, 0)))
    for i, j in itertools.product(range(y.window), range(x.window)):
        under = padded[:, i * y.dilation :: y.stride, j * x.dilation :: x.stride][:, :rows, :columns]
        inputs, taps = under.reshape(-1, groups, depth), weights[:, i, j].reshape(groups, -1, depth)
        sums += (inputs.transpose(1, 0, 2) @ taps.transpose(0, 2, 1)).transpose(1, 0, 2).reshape(sums.shape)
    return sums
