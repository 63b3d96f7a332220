"""Reads the sizes and strides of a `gemm` kernel off its arrays."""

import functools
from collections.abc import Mapping

from ttlgen.operators.gemm.product import Product
from ttlgen.operators.interface import Interface, Operand
from ttlgen.operators.layout import Binding, Fields, Layout, Placed, Shape, batch_shape, layout_of, parameter_bindings


class GemmBinder:
    def __init__(self, product: Product, interface: Interface) -> None:
        self.product, self.interface = product, interface
        # The sizes of each array's last axes. Any axes in front of them are batches.
        self.axes = {"a": "mk", "b": "kn", "c": "mn"} | {
            str(tensor.name): "m" * tensor.has("y") + "n" * tensor.has("x") for tensor in self.product.extras
        }

    def __call__(self, arrays: Mapping[str, Placed]) -> Layout:
        given = {name: arrays[name].shape for name in self.axes if name in arrays}
        sizes = self._sizes(given)
        batch = batch_shape({name: shape[: len(shape) - len(self.axes[name])] for name, shape in given.items()}, ["c"])
        bindings = {}
        for operand in self.interface.operands:
            if (name := str(operand.name)) in self.axes:
                shape = *batch, *(sizes[axis] for axis in self.axes[name])
                bindings[name] = Binding(shape, operand.element.size, functools.partial(self._fields, operand, batch))
        bindings |= parameter_bindings(self.product.epilogue.kernel.parameters)
        return layout_of((sizes[name] for name in self.interface.sizes), batch, bindings, arrays)

    def for_packing(self, b: Placed) -> Layout:
        if len(b.shape) != 2:
            raise ValueError(f"'b' has shape {b.shape}; only one matrix can be packed")
        sizes, operand = self._sizes({"b": b.shape}), self.interface.operands[1]
        binding = Binding(b.shape, operand.element.size, functools.partial(self._fields, operand, ()))
        return layout_of((sizes.get(name, 0) for name in self.interface.sizes), (), {"b": binding}, {"b": b})

    def _sizes(self, shapes: dict[str, Shape]) -> dict[str, int]:
        sizes = dict(self.product.fixed)
        for name, shape in shapes.items():
            axes = self.axes[name]
            own = dict(zip(reversed(axes), reversed(shape), strict=False))
            if len(own) < len(axes) or any(sizes.get(axis, size) != size for axis, size in own.items()):
                expected = ", ".join(f"{axis} = {sizes[axis]}" if axis in sizes else axis for axis in axes)
                raise ValueError(f"'{name}' has shape {shape}; expected (..., {expected})")
            sizes |= own
        return sizes

    def _fields(self, operand: Operand, batch: Shape, array: Placed) -> Fields:
        if 0 in array.shape or 0 in batch:
            return (0,) * len(operand.fields)
        size, axes = operand.element.size, self.axes[operand.name]
        split = len(array.shape) - len(axes)
        batch_stride = array.batch_stride(batch, len(axes))
        strides = [stride if length > 1 else size for length, stride in zip(*array, strict=True)][split:]
        has_adjacent_columns = axes.endswith("n") and "column_stride" not in operand.fields
        if batch_stride is None or (has_adjacent_columns and strides.pop() != size):
            return None
        strides += batch_stride, *[0] * ("packing" in operand.fields)
        return None if any(stride % size for stride in strides) else tuple(stride // size for stride in strides)
