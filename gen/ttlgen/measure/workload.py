"""The arguments with which a kernel is timed at a given size."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttlgen.errors import Error
from ttlgen.kernels.compute.design import ComputeDesign
from ttlgen.kernels.families import Design
from ttlgen.kernels.gemm.design import GemmDesign
from ttlgen.kernels.move.copy import CopyDesign
from ttlgen.kernels.move.resized import Resized
from ttlgen.kernels.scale import ScaleDesign
from ttlgen.measure import values
from ttlgen.measure.values import Array
from ttlgen.runtime.layout import Shape
from ttlgen.spec.kernel import AXES, Parameter, Tensor

_PATTERN = 65521  # random elements, which are then repeated
_DEPTH = 16
MAX_ELEMENTS = 1 << 32  # of one array


@dataclass(frozen=True)
class Workload:
    size: tuple[int, ...]  # as it is run, which a fixed shape overrides
    arrays: dict[str, Array]
    scalars: dict[str, float]
    operations: int  # multiplications and additions, where they are the measure of speed
    has_sums: bool  # whether two schedules may add floats in different orders

    @property
    def bytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())


def extents(design: Design, size: tuple[int, ...] = (1,)) -> tuple[dict[str, int], dict[str, Shape], int]:
    """The size as it is run, the shape of each array and the operations. Arrays that are too large are refused."""
    width, height, *rest = *size, *(1,) * (len(size) < 2)
    sizes, operations = {"x": width, "y": height}, 0
    if isinstance(design, ComputeDesign):
        sizes = {axis: (sizes | {"z": rest[0] if rest else _DEPTH})[axis] for axis in design.signature.axes}
        sizes |= design.signature.fixed
        shapes = _shapes(design.program.kernel.tensors, design.program.kernel.parameters, sizes)
    elif isinstance(design, GemmDesign):
        product = design.product
        m, n, k = ({"m": height, "n": width, "k": rest[0] if rest else width} | product.fixed).values()
        shapes = _shapes(product.extras, product.epilogue.kernel.parameters, {"x": n, "y": m})
        shapes |= {"a": (m, k), "b": (k, n), "c": (m, n)}
        sizes, operations = {"x": n, "y": m, "z": k}, 2 * m * n * k
    elif isinstance(design, Resized):
        sizes = {axis: sizes.get(axis, rest[0] if rest else _DEPTH) for axis in design.signature.axes}
        # A scale shrinks to two thirds, and a pad adds one element on every side.
        source = {axis: n * 3 // 2 if isinstance(design, ScaleDesign) else max(n - 2, 1) for axis, n in sizes.items()}
        shapes = _shapes((design.dst,), design.program.kernel.parameters, sizes)
        shapes["src"] = _shape(design.src, source)
    else:
        shapes = dict.fromkeys(("src", "dst"), (*rest, height, width))
        sizes |= {"z": rest[0]} if rest else {}
    for name, shape in shapes.items():
        if (count := math.prod(shape)) > MAX_ELEMENTS:
            problem = (
                f"'{name}' would have {count} elements; to be checked or timed, it may have at most {MAX_ELEMENTS}"
            )
            raise Error(design.interface.origin, problem)
    return sizes, shapes, operations


def workload(design: Design, size: tuple[int, ...]) -> Workload:
    """`size` is the output's width, height and depth. For a product they are n, m and k."""
    sizes, shapes, operations = extents(design, size)
    generator, interface = np.random.default_rng(0), design.interface
    arrays = {}
    for operand in interface.operands:
        pattern = values.random(generator, (_PATTERN,), operand.element, extreme=False)
        arrays[str(operand.name)] = np.resize(values.stored(pattern, operand.element), shapes[operand.name])
    scalars = {str(scalar.name): 0 if scalar.name == "beta" and operations else 1.0 for scalar in interface.scalars}
    whole = {str(s.name): int(scalars[s.name]) for s in interface.scalars if s.element.kind != "float"}
    if isinstance(design, CopyDesign):  # a plain copy has nothing to tune
        arrays["src"] = np.asfortranarray(arrays["src"])
    nodes = design.program.nodes if isinstance(design, ComputeDesign) else ()
    has_sums = bool(operations) or any(node.op == "reduce" and node.detail == "sum" for node in nodes)
    return Workload(tuple(sizes.values()), arrays, scalars | whole, operations, has_sums)


def _shapes(tensors: tuple[Tensor, ...], parameters: tuple[Parameter, ...], sizes: dict[str, int]) -> dict[str, Any]:
    shapes: dict[str, Shape] = {parameter.name: (parameter.size,) for parameter in parameters if parameter.size}
    for tensor in tensors:
        steps = dict(zip(AXES, tensor.step, strict=True))
        shapes[tensor.name] = _shape(tensor, {axis: math.ceil(size * steps[axis]) for axis, size in sizes.items()})
    return shapes


def _shape(tensor: Tensor, sizes: dict[str, int]) -> Shape:
    spatial = tuple(sizes[axis] for axis in reversed(AXES) if axis in sizes and tensor.has(axis))
    channels = (tensor.channels,) if tensor.channels else ()
    return (*channels, *spatial) if tensor.planar else (*spatial, *channels)
