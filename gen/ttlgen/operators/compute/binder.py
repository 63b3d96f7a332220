"""Reads the sizes and strides of a `compute` kernel off its arrays."""

import functools
import math
from collections.abc import Mapping

from ttlgen.language.program import Program
from ttlgen.operators.compute.signature import Signature
from ttlgen.operators.layout import Binding, Fields, Layout, Placed, Shape, batch_shape, layout_of, parameter_bindings
from ttlgen.spec.kernel import AXES, Tensor


class ComputeBinder:
    def __init__(self, program: Program, signature: Signature) -> None:
        self.program, self.signature, self.kernel = program, signature, program.kernel

    def axes_of(self, tensor: Tensor, has_rows: bool = True) -> str:
        """The array's last axes, with c for its channels. Any axes in front of them are batches."""
        has_rows = has_rows or self.program.has_own_size(tensor, "y")
        spatial = self.signature.axes_of(tensor)[::-1].replace("" if has_rows else "y", "")
        return "c" + spatial if tensor.planar else spatial + "c" * bool(tensor.channels)

    def __call__(self, arrays: Mapping[str, Placed]) -> Layout:
        given = {tensor: arrays[tensor.name] for tensor in self.kernel.tensors if tensor.name in arrays}
        # A kernel that knows only x takes single rows too.
        has_rows = self.program.mentioned_rank > 1 or all(
            len(a.shape) >= len(self.axes_of(t)) for t, a in given.items()
        )
        axes = {tensor: self.axes_of(tensor, has_rows) for tensor in self.kernel.tensors}
        own_sizes = {tensor: self._sizes_of(tensor, axes[tensor], array.shape) for tensor, array in given.items()}
        sizes = self._output_sizes(own_sizes, has_rows)
        leading = {str(t.name): a.shape[: len(a.shape) - len(axes[t])] for t, a in given.items()}
        batch = batch_shape(leading, (output.name for output in self.kernel.outputs))
        bindings = {}
        for tensor in self.kernel.tensors:
            own = own_sizes.get(tensor) or sizes | {"c": tensor.channels or 1} | (
                {"x": tensor.size} if tensor.size else {}
            )
            shape = *batch, *(own[axis] for axis in axes[tensor])
            fields_of = functools.partial(self._fields, tensor, axes[tensor], batch)
            bindings[str(tensor.name)] = Binding(shape, tensor.element.size, fields_of)
        bindings |= parameter_bindings(self.kernel.parameters)
        return layout_of((sizes[axis] for axis in self.signature.members), batch, bindings, arrays)

    def _sizes_of(self, tensor: Tensor, axes: str, shape: Shape) -> dict[str, int]:
        sizes = dict(zip(reversed(axes), reversed(shape), strict=False))
        if len(sizes) < len(axes) or sizes.get("c") != tensor.channels or (tensor.size and sizes["x"] != tensor.size):
            names = tensor.size_names | {"c": tensor.channels, "x": tensor.size or tensor.size_names["x"]}
            expected = ", ".join(str(names[axis]) for axis in axes)
            raise ValueError(f"'{tensor.name}' has shape {shape}; expected (..., {expected})")
        return sizes

    def _output_sizes(self, own_sizes: dict[Tensor, dict[str, int]], has_rows: bool) -> dict[str, int]:
        sizes = self.signature.fixed | ({} if has_rows else {"y": 1})
        sources = dict.fromkeys(sizes, "the spec's shape")
        guesses: dict[str, int] = {}
        for tensor, own in (item for item in own_sizes.items() if not item[0].size):
            for axis, step in zip(AXES, tensor.step, strict=True):
                if axis in own and self.program.has_own_size(tensor, axis):
                    guesses.setdefault(axis, math.ceil(own[axis] / step))
                elif axis in own and sizes.setdefault(axis, own[axis]) != own[axis]:
                    found = f"'{tensor.name}' has {tensor.size_names[axis]} {own[axis]}"
                    raise ValueError(f"{found}, but {sources[axis]} has {sizes[axis]}")
                elif axis in own:
                    sources.setdefault(axis, f"'{tensor.name}'")
        pictures = [tensor for tensor in self.kernel.tensors if not tensor.size]
        sizes = {axis: 1 for axis in AXES if not any(tensor.has(axis) for tensor in pictures)} | guesses | sizes
        if unknown := [self.signature.size_names[axis] for axis in self.signature.axes if axis not in sizes]:
            raise ValueError(f"no input gives the {unknown[0]}, so pass the output '{self.kernel.outputs[0].name}'")
        return sizes

    def _fields(self, tensor: Tensor, axes: str, batch: Shape, array: Placed) -> Fields:
        size, split = tensor.element.size, len(array.shape) - len(axes)
        sizes = dict(zip(axes, array.shape[split:], strict=True))
        strides = dict(zip(axes, array.steps[split:], strict=True))
        batch_stride = array.batch_stride(batch, len(axes))
        fixed = {"x": tensor.pixel * size} | ({} if tensor.planar else {"c": size})
        fixed |= {"y": sizes.get("x", 1) * fixed["x"]} if tensor.is_rotated else {}
        if 0 in array.shape or 0 in batch:
            strides, batch_stride = {}, 0
        elif any(sizes.get(axis, 1) > 1 and strides[axis] != stride for axis, stride in fixed.items()):
            return None
        if batch_stride is None or any(stride % size for stride in (batch_stride, *strides.values())):
            return None
        values = {name: sizes.get(axis, 1) for axis, name in tensor.size_names.items()} | {
            "batch_stride": batch_stride // size
        }
        values |= {
            name: strides.get(axis, 0) // size
            for axis, name in (self.signature.strides | {"c": "channel_stride"}).items()
        }
        operand = next(operand for operand in self.signature.interface.operands if operand.name == tensor.name)
        return tuple(values[field] for field in operand.fields)
