"""Checks and times a `compute` kernel."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ttlgen.language.loops import counts_in
from ttlgen.language.program import Program
from ttlgen.measure import values
from ttlgen.measure.extents import Extents, Size, shapes_of
from ttlgen.measure.reference import Reference, is_sum
from ttlgen.measure.trial import Expected, Guarded, RandomParameters, Trial
from ttlgen.measure.values import Array
from ttlgen.operators.compute.binder import ComputeBinder
from ttlgen.operators.compute.design import ComputeDesign
from ttlgen.spec.kernel import AXES, Tensor

_ALL_AXES = "bzyxc"


class Case(NamedTuple):
    size: tuple[int, int, int]
    batches: int = 1
    gap: int = 0  # elements after each row and plane; -1 pads rows to a multiple of 16 instead
    start: int = 0
    extreme: bool = False


# Awkward for vectors, strips, bands, tiles and work-groups alike.
CASES = (
    Case((1, 1, 1)),
    Case((0, 3, 2)),
    Case((3, 2, 2), batches=3, gap=1, start=1),
    Case((1, 37, 1), extreme=True),
    Case((7, 45, 2), batches=2, gap=1),
    Case((64, 16, 3)),
    Case((67, 21, 2), batches=2, gap=3, start=5, extreme=True),
    Case((37, 270, 1), gap=-1),
    Case((1100, 9, 1), gap=2, start=3),
    Case((17011, 2, 1), gap=-1),
)
_SPLIT_ROW = Case((500_009, 1, 1))  # which a GPU reduces in several launches
_WIDEST_LOOP = 2000  # columns, where a loop may count them


def extents(design: ComputeDesign, size: Size) -> Extents:
    size = Size(*size.rotated()) if design.signature.is_rotated else size
    kernel, sizes = design.program.kernel, size.along(design.signature.axes) | design.signature.fixed
    has_sums = any(map(is_sum, design.program.nodes))
    shapes = shapes_of(kernel.tensors, kernel.parameters, sizes)
    for tensor in design.program.gathered:  # which may have a z axis of their own
        shapes |= shapes_of([tensor], (), size.along(AXES if "z" in design.program.axes_of(tensor) else "") | sizes)
    return Extents(design.signature.as_written(tuple(sizes.values())), shapes, has_sums=has_sums)


def trials(design: ComputeDesign, cases: tuple[Case, ...] = CASES, seed: int = 0) -> Iterator[Trial]:
    generator = np.random.default_rng(seed)
    has_row_output = not all(output.has("x") and not output.size for output in design.program.kernel.outputs)
    is_split = cases is CASES and any(node.op in ("reduce", "scan") for node in design.program.nodes)
    is_quadratic = any(node.op in ("size", "extent") for node in counts_in(design.program.nodes))
    for case in (*cases, *[_SPLIT_ROW] * is_split):
        if is_quadratic and cases is CASES and case.size[0] > _WIDEST_LOOP:
            continue
        sizes = dict(zip(design.signature.axes, case.size, strict=False)) | design.signature.fixed
        if sizes["x"] or not (has_row_output or design.program.gathered):  # a gather refuses an empty input
            yield _trial(design, case._replace(size=(sizes["x"], sizes["y"], sizes.get("z", 1))), generator)


def _trial(design: ComputeDesign, case: Case, generator: np.random.Generator) -> Trial:
    kernel, binder = design.program.kernel, ComputeBinder(design.program, design.signature)
    arguments: dict[str, Any] = {}
    arrays = {}

    def as_given(tensor: Tensor, array: Array) -> Array:
        """From the reference's axes to the kernel's."""
        order = [_ALL_AXES.index(axis) for axis in "b" + binder.axes_of(tensor)]
        full = np.broadcast_to(
            array[..., :1, :] if not tensor.has("x") else array, _shape(design.program, tensor, case)
        )
        return np.moveaxis(full, order, range(len(order))).reshape([full.shape[axis] for axis in order])

    for tensor in kernel.tensors:
        arguments[tensor.name] = values.random(
            generator, _shape(design.program, tensor, case), tensor.element, extreme=case.extreme
        )
        content = values.stored(as_given(tensor, arguments[tensor.name]), tensor.element)
        row = (content.shape[binder.axes_of(tensor).index("x") + 1] if tensor.has("x") else 1) * tensor.pixel
        gap = -row % 16 if case.gap < 0 else case.gap
        gaps = [
            0 if (axis == "c" and not tensor.planar) or (case.gap < 0 and axis != "x") else gap
            for axis in "b" + binder.axes_of(tensor)
        ]
        gaps[-1] *= not tensor.has_any_channels
        arrays[str(tensor.name)] = Guarded(generator, content, tuple(gaps), case.start)
    bounds = {node.detail for node in counts_in(design.program.nodes) if node.op in ("param", "lookup")}
    given = RandomParameters(generator, kernel.parameters, case.start, extreme=case.extreme, small=bounds)

    expected, domain = {}, _domain(design, case)
    if domain[0]:
        outcomes = Reference(design.program, arguments | given.arguments, domain).outcomes(generator)
        for output in kernel.outputs:
            kept, flushed = ([as_given(output, run[output]) for run in runs] for runs in outcomes)
            expected[str(output.name)] = Expected.around(output.element, kept, flushed)
    size = " x ".join(map(str, design.signature.as_written(domain)[: design.program.rank]))
    return Trial(
        f"at {size}" + f" in {case.batches} batches" * (case.batches > 1),
        arrays | given.arrays,
        given.scalars,
        expected,
    )


def _domain(design: ComputeDesign, case: Case) -> tuple[int, int, int]:
    """Where no array has the output's size, a call takes it from the first input with a size of its own, or as 1."""
    program, sizes = design.program, list(case.size)
    for number, axis in enumerate(design.signature.axes):
        having = [tensor for tensor in program.kernel.tensors if tensor.has(axis) and not tensor.size]
        if axis not in design.signature.fixed and all(program.has_own_size(tensor, axis) for tensor in having):
            guesses = (_shape(program, t, case)[_ALL_AXES.index(axis)] / t.step[number] for t in having)
            sizes[number] = math.ceil(next(guesses, 1))
    return sizes[0], sizes[1], sizes[2]


def _shape(program: Program, tensor: Tensor, case: Case) -> tuple[int, ...]:
    """In odd cases a stepped input is short by a little, so that its own border shows."""
    sizes = [
        1 if not tensor.has(axis) else size if step == 1 else max(math.ceil(size * step) - case.start % 2, 1)
        for axis, size, step in zip(AXES, case.size, tensor.step, strict=True)
    ]
    if tensor in program.gathered:  # unlike the output, and small enough for random indices to pass its end
        own = case.size[0] % 41 + 1, case.size[1] % 11 + 1, case.start + 1
        sizes = [n if program.has_own_size(tensor, a) else size for a, n, size in zip(AXES, own, sizes, strict=True)]
    sizes[0] = tensor.size or sizes[0]
    return case.batches, *reversed(sizes), tensor.channels or 1
