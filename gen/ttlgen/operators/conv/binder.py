"""Reads the sizes and strides of a `conv` kernel off its arrays."""

import functools
from collections.abc import Mapping

from ttlgen.operators.conv.layer import SIZES, Layer
from ttlgen.operators.interface import Interface, Operand
from ttlgen.operators.layout import (
    Binding,
    Fields,
    Layout,
    Placed,
    Shape,
    batch_shape,
    dense,
    layout_of,
    parameter_bindings,
)


class ConvBinder:
    def __init__(self, layer: Layer, interface: Interface) -> None:
        self.layer, self.interface = layer, interface
        self._operands = {str(operand.name): operand for operand in interface.operands}

    def __call__(self, arrays: Mapping[str, Placed]) -> Layout:
        src, weights = arrays["src"].shape, arrays["weights"].shape
        if len(src) < 3:
            raise ValueError(f"'src' has shape {src}; expected (..., height, width, channels)")
        sizes = dict(zip(("height", "width", "channels"), src[-3:], strict=True))
        of_weights = self._sizes_of(weights)
        if of_weights.get("channels", src[-1]) != src[-1]:
            raise ValueError(
                f"'src' has shape {src}, but 'weights' {weights} are for {of_weights['channels']} channels"
            )
        sizes |= of_weights
        self._check(sizes, f"'src' has shape {src} and 'weights' {weights}")

        own = self.own_shapes(sizes)
        given = {name: arrays[name].shape for name in own if name in arrays}
        leading = {name: shape[: max(len(shape) - len(own[name]), 0)] for name, shape in given.items()}
        for name, shape in given.items():
            if (*leading[name], *own[name]) != shape:
                expected = ", ".join(map(str, ("...", *own[name])))
                raise ValueError(
                    f"'{name}' has shape {shape}; with 'src' {src} and 'weights' {weights}, expected ({expected})"
                )
        batch = batch_shape(leading, ["dst"])
        bindings = {
            name: Binding(
                (*batch, *shape), operand.element.size, functools.partial(_fields, operand, batch, len(shape))
            )
            for name, shape in own.items()
            if (operand := self._operands[name])
        }
        bindings |= self._weights(weights) | parameter_bindings(self.layer.product.epilogue.kernel.parameters)
        return layout_of((sizes[name] for name in self.interface.sizes), batch, bindings, arrays)

    def for_packing(self, weights: Placed) -> Layout:
        sizes = self._sizes_of(weights.shape)
        self._check(sizes, f"'weights' has shape {weights.shape}")
        numbers = (sizes.get(name, 0) for name in self.interface.sizes)
        return layout_of(numbers, (), self._weights(weights.shape), {"weights": weights})

    def own_shapes(self, sizes: Mapping[str, int]) -> dict[str, Shape]:
        """The last axes of each tensor that may have batches."""
        layer, (width, height, channels, filters) = self.layer, (sizes[name] for name in SIZES)
        pixels = layer.y.outputs(height), layer.x.outputs(width)
        extras = {str(each.name): pixels * each.has("y") + (filters,) * each.has("x") for each in layer.product.extras}
        return {"src": (height, width, channels), "dst": (*pixels, filters), **extras}

    def _sizes_of(self, weights: Shape) -> dict[str, int]:
        layer, groups = self.layer, self.layer.groups
        if len(weights) != 4 or weights[1:3] != (layer.y.window, layer.x.window) or not (groups or weights[3] == 1):
            depth = "1" if not groups else "channels" + f" / {groups}" * (groups > 1)
            expected = f"(filters, {layer.y.window}, {layer.x.window}, {depth})"
            raise ValueError(f"'weights' has shape {weights}; expected {expected}")
        return {"filters": weights[0]} | ({"channels": weights[3] * groups} if groups else {})

    def _check(self, sizes: dict[str, int], shapes: str) -> None:
        for name, size in self.layer.fixed.items():
            if sizes.get(name, size) != size:
                raise ValueError(f"{shapes}, but the kernel's shape fixes {name} = {size}")
        if problem := self.layer.problem(sizes):
            raise ValueError(f"{shapes}: {problem}")

    def _weights(self, shape: Shape) -> dict[str, Binding]:
        size = self._operands["weights"].element.size
        return {"weights": Binding(shape, size, lambda array: (0,) if _is_dense(array, len(shape), size) else None)}


def _is_dense(array: Placed, axes: int, size: int) -> bool:
    """Along so many of its last axes."""
    first = len(array.shape) - axes
    return 0 in array.shape or array.steps[first:] == dense(array.shape, size).steps[first:]


def _fields(operand: Operand, batch: Shape, rank: int, array: Placed) -> Fields:
    if 0 in array.shape or 0 in batch:
        return (0,) * len(operand.fields)
    size, batch_stride = operand.element.size, array.batch_stride(batch, rank)
    if batch_stride is None or not _is_dense(array, min(rank, 2), size):
        return None
    strides = (*array.steps[-3:-2] * (rank == 3), batch_stride)
    return None if any(stride % size for stride in strides) else tuple(stride // size for stride in strides)
