"""Checks and times a `gemm` kernel."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ttlgen.measure import values
from ttlgen.measure.extents import Extents, Size, shapes_of
from ttlgen.measure.reference import Reference
from ttlgen.measure.trial import Expected, Guarded, RandomParameters, Trial
from ttlgen.measure.values import Array
from ttlgen.operators.gemm.design import GemmDesign
from ttlgen.operators.gemm.product import SIZES, Product
from ttlgen.operators.gemm.terms import Terms
from ttlgen.spec.types import ElementType


class Case(NamedTuple):
    size: tuple[int, int, int]  # m, n and k
    alpha: int = 1
    beta: int = 0
    batches: int = 1
    transposed: str = ""
    gap: int = 0  # elements after each row
    is_packed: bool = False


_MAX_FACTOR_ELEMENTS = 1 << 20

# Awkward for vectors, tiles, blocks and work-groups alike.
CASES = (
    Case((1, 1, 1)),
    Case((0, 3, 2)),
    Case((5, 7, 0), beta=2),
    Case((3, 5, 2), alpha=2, beta=3, batches=3, transposed="b", gap=1),
    Case((9, 21, 40), alpha=0, beta=2, batches=2),
    Case((16, 64, 32)),
    Case((37, 29, 67), alpha=3, beta=1, batches=2, transposed="a", gap=3),
    Case((13, 275, 1031), beta=2, transposed="ab"),
    Case((2, 150, 67), beta=1, gap=1),
    Case((131, 3, 70), alpha=2, batches=2),
    Case((127, 61, 270), gap=2),
    Case((1, 2, 60001), alpha=2, beta=1, gap=1),  # a GPU splits k in these two
    Case((30, 61, 4099), transposed="a"),
    Case((1045, 530, 19), alpha=2, beta=1),
    Case((3, 5, 0), beta=1, is_packed=True),
    Case((1, 83, 37), gap=1, is_packed=True),
    Case((23, 300, 1101), alpha=2, beta=1, batches=2, transposed="b", is_packed=True),
)


class Transposed(Guarded):
    """Stored with its last two axes exchanged."""

    def __init__(self, generator: np.random.Generator, content: Array, gaps: tuple[int, ...], start: int) -> None:
        super().__init__(generator, content.swapaxes(-1, -2), gaps, start)
        self.shape, self.strides = content.shape, (*self.strides[:-2], self.strides[-1], self.strides[-2])


def extents(design: GemmDesign, size: Size) -> Extents:
    product = design.product
    m, n, k = ({"m": size.height, "n": size.width, "k": size.depth or size.width} | product.fixed).values()
    shapes = shapes_of(product.extras, product.epilogue.kernel.parameters, {"x": n, "y": m})
    return Extents((n, m, k), shapes | {"a": (m, k), "b": (k, n), "c": (m, n)}, 2 * m * n * k, has_sums=True)


def trials(design: GemmDesign, cases: tuple[Case, ...] = CASES, seed: int = 0) -> Iterator[Trial]:
    generator, product = np.random.default_rng(seed), design.product
    for case in cases:
        m, n, k = (dict(zip(SIZES, case.size, strict=True)) | product.fixed).values()
        if "k" not in product.fixed:  # a long k is too much for a large fixed m or n
            k = min(k, max(_MAX_FACTOR_ELEMENTS // (m + n), 1031))
        yield _trial(product, case._replace(size=(m, n, k), beta=case.beta * product.has_beta), generator)


def _trial(product: Product, case: Case, generator: np.random.Generator) -> Trial:
    (m, n, k), kernel = case.size, product.epilogue.kernel
    arrays: dict[str, Guarded] = {}
    scalars: dict[str, Any] = {"alpha": case.alpha} | ({"beta": case.beta} if product.has_beta else {})

    def give(name: str, content: Array, element: ElementType) -> None:
        kind = Transposed if name in set(case.transposed) else Guarded
        arrays[name] = kind(generator, values.stored(content, element), (case.gap,) * content.ndim, case.gap)

    a = factor(generator, (case.batches, m, k), product.terms.a)
    b = factor(generator, (*[case.batches] * (not case.is_packed), k, n), product.terms.b)
    scalars |= (zeros := zero_points(generator, product.terms))
    a_zero, b_zero = zeros.values() or (0, 0)
    if not case.alpha and product.element.kind == "float":
        a[..., ::2, 0], b[..., -1, ::3] = np.nan, np.inf
    c = values.random(generator, (case.batches, m, n), product.output, extreme=not case.beta)
    for name, content, element in ("a", a, product.terms.a), ("b", b, product.terms.b), ("c", c, product.output):
        give(name, content, element)
    kind, sums = product.merged.numpy, (a - a_zero) @ (b - b_zero) if case.alpha else np.zeros(c.shape)
    if product.accumulator.kind != "float":
        sums = sums.astype(np.int64).astype(product.accumulator.numpy)
    total = case.alpha * sums.astype(kind)
    arguments = {"product": (total + case.beta * c.astype(kind) if case.beta else total)[:, None, :, :, None]}

    for tensor in product.extras:
        shape = [size for axis, size in (("y", m), ("x", n)) if tensor.has(axis)]
        content = values.random(generator, (case.batches, *shape), tensor.element, extreme=False)
        give(tensor.name, content, tensor.element)
        arguments[tensor.name] = content.reshape(case.batches, 1, m ** tensor.has("y"), n ** tensor.has("x"), 1)
    given = RandomParameters(generator, kernel.parameters, case.gap)

    expected = {}
    if m and n:
        outcomes = Reference(product.epilogue, arguments | given.arguments, (n, m, 1)).outcomes(generator)
        kept, flushed = (
            [np.broadcast_to(run[kernel.outputs[0]][:, 0, ..., 0], c.shape) for run in runs] for runs in outcomes
        )
        expected["c"] = Expected.around(product.output, kept, flushed)
    title = f"at m = {m}, n = {n}, k = {k}" + f" in {case.batches} batches" * (case.batches > 1)
    title += " with b packed" * case.is_packed
    return Trial(title, arrays | given.arrays, scalars | given.scalars, expected, "b" if case.is_packed else None)


def zero_points(generator: np.random.Generator, terms: Terms) -> dict[str, int]:
    return {name: values.random(generator, (1,), element, extreme=True).item() for name, element, _ in terms.scalars}


def factor(generator: np.random.Generator, shape: tuple[int, ...], element: ElementType) -> Array:
    """Values whose products have one sum in any order, so that no tolerance can hide a lost term."""
    if element.kind != "float":
        return values.random(generator, shape, element, extreme=True).astype(np.float64)
    return generator.integers(-16, 16, shape, endpoint=True) / 8
