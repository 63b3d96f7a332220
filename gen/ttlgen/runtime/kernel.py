"""Calls a compiled kernel with arrays and numbers, given by name."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, cast

import numpy as np

from ttlgen.language import arithmetic
from ttlgen.operators.families import Design, PackingDesign
from ttlgen.operators.interface import Operand, Scalar
from ttlgen.operators.layout import Layout, Placed, dense
from ttlgen.runtime import documentation
from ttlgen.runtime.arrays import as_array, as_number, check_type, dtype_of
from ttlgen.runtime.packed import Packed
from ttlgen.spec.schema import Target

MAX_LAYOUTS = 256


class Status(IntEnum):
    """What generated functions return."""

    OK, POINTER, SIZE, OVERLAP, MEMORY, BOUNDS, DEVICE, PACKING = range(8)


def format_of(scalar: Scalar) -> str:
    """The letter by which both `struct` and NumPy know how it is stored."""
    return "H" if arithmetic.is_packed(scalar.element) else dtype_of(scalar.element).char


class Kernel(ABC):
    """Returns its output, or a tuple of them. Those that are left out of the call are allocated."""

    target: Target = "c"
    source: str  # the generated .c or .cl file

    def __init__(self, design: Design) -> None:
        self.interface = interface = design.interface
        self.__name__, self.__doc__ = str(interface.name), documentation.docstring(interface)
        self.__signature__ = documentation.signature(interface)
        self._design = design
        self._names = [str(operand.name) for operand in interface.operands]
        self._outputs = [index for index, operand in enumerate(interface.operands) if operand.is_output]
        self._updated = {index: by for index, operand in enumerate(interface.operands) if (by := operand.is_read_if)}
        self._allowed = {*self._names, *(scalar.name for scalar in interface.scalars)}
        self._layouts: dict[object, Layout] = {}
        self._dtypes = [dtype_of(operand.element) for operand in interface.operands]

    def __repr__(self) -> str:
        return f"<ttlgen kernel {documentation.summary(self.interface)} on {self.target}>"

    @abstractmethod
    def _run(self, arrays: list[Any], layout: Layout, scalars: list[Any]) -> None:
        """Runs the kernel, and puts any outputs that it allocates into the list."""

    def _pack(self, operand: Operand, array: Any, layout: Layout) -> tuple[Any, int]:
        """The packed memory, and its `packing`."""
        raise NotImplementedError

    def pack(self, /, *positional: Any, **given: Any) -> Packed:
        """Lays out a constant factor once. Pass the result in its place."""
        if not (operand := self.interface.packed_operand):
            raise TypeError(f"{self.interface.name} has nothing to pack; only gemm and conv do")
        array = as_array(operand, given.get(operand.name))
        if positional or len(given) != 1 or array is None or isinstance(array, Packed):
            raise TypeError(f"{self.interface.name} packs one array: pack({operand.name}=...)")
        check_type(operand, array.dtype)
        if isinstance(array, np.ndarray):
            array = np.require(array, requirements=("C", "A"))
        layout = cast(PackingDesign, self._design).layout_for_packing(Placed(array.shape, array.strides))
        strides = dense(array.shape, operand.element.size).strides
        return Packed(dtype_of(operand.element), array.shape, strides, *self._pack(operand, array, layout))

    def __call__(self, /, *positional: Any, **given: Any) -> Any:
        if positional:
            usage = documentation.usage(self.interface)
            raise TypeError(f"{self.interface.name} takes no positional arguments; name them, as in {usage}")
        if not given.keys() <= self._allowed:
            extra = next(name for name in given if name not in self._allowed)
            raise TypeError(
                f"{self.interface.name} has no argument '{extra}'; it has {', '.join(sorted(self._allowed))}"
            )
        arrays = [as_array(operand, given.get(operand.name)) for operand in self.interface.operands]
        if viewed := {name: a for name, a in zip(self._names, arrays, strict=True) if a is not given.get(name)}:
            return self._with_views(given, viewed)
        scalars = self._scalars(given)
        for index, scalar in self._updated.items():
            if arrays[index] is None and given.get(scalar):
                raise TypeError(f"'{scalar}' is not 0, so {self.interface.name} needs '{self._names[index]}'")
        layout = self._layout(arrays)
        for operand, array in zip(self.interface.operands, arrays, strict=True):
            if isinstance(array, Packed):
                if operand is not self.interface.packed_operand:
                    raise TypeError(f"{self.interface.name} cannot take '{operand.name}' packed")
                layout = layout.with_packing(operand.name, array.packing)
        self._run(arrays, layout, scalars)
        return arrays[self._outputs[0]] if len(self._outputs) == 1 else tuple(arrays[i] for i in self._outputs)

    def _with_views(self, given: dict[str, Any], viewed: dict[str, Any]) -> Any:
        """Starts again, which lets a subclass take its quick way. It returns the caller's own outputs."""
        results, names = self(**given | viewed), [self._names[index] for index in self._outputs]
        if len(names) == 1:
            return given[names[0]] if names[0] in viewed else results
        return tuple(given[name] if name in viewed else result for name, result in zip(names, results, strict=True))

    def _scalars(self, given: dict[str, Any]) -> list[int | float]:
        return [number(scalar, given.get(scalar.name, scalar.default)) for scalar in self.interface.scalars]

    def _layout(self, arrays: list[Any]) -> Layout:
        key = tuple([None if array is None else (array.dtype, array.shape, array.strides) for array in arrays])
        if layout := self._layouts.get(key):
            return layout
        placed = {}
        for operand, array in zip(self.interface.operands, arrays, strict=True):
            if array is not None:
                check_type(operand, array.dtype)
                placed[operand.name] = Placed(array.shape, array.strides)
            elif not operand.is_output:
                raise TypeError(f"{self.interface.name} needs the argument '{operand.name}'")
        if len(self._layouts) >= MAX_LAYOUTS:
            self._layouts.clear()
        self._layouts[key] = layout = self._design.layout(placed)
        return layout

    def _refusal(self, status: int, layout: Layout, scalars: Sequence[Any] = ()) -> Exception:
        named = {str(scalar.name): value for scalar, value in zip(self.interface.scalars, scalars, strict=False)}
        if status == Status.MEMORY:
            reason = self.interface.explain_memory(layout, named)
            return MemoryError(self.interface.name + (f": {reason}" if reason else " could not get its scratch memory"))
        if status == Status.SIZE and (reason := self.interface.explain_size(layout, named)):
            return ValueError(f"{self.interface.name}: {reason}")
        if status == Status.PACKING and (packing := self.interface.packing):
            found = f"'{packing.operand}' was packed for another kind of kernel, or another device"
            return ValueError(f"{self.interface.name}: {found}; pack it with this one")
        problem = {
            Status.OVERLAP: "an output overlaps itself or another tensor",
            Status.SIZE: "a size or stride is out of range, or an input is empty while the output is not",
        }.get(Status(status), "an array is not aligned for its type, or lies outside its buffer")
        shapes = ", ".join(f"'{name}' is {shape}" for name, shape in layout.shapes.items())
        return ValueError(f"{self.interface.name}: {problem}; {shapes}")

    def _check_writable(self, arrays: list[Any]) -> None:
        """For NumPy outputs that will be filled from copies, out of sight of the kernel's own checks."""
        outputs = [(self._names[i], arrays[i]) for i in self._outputs if isinstance(arrays[i], np.ndarray)]
        for index, (name, array) in enumerate(outputs):
            if not array.flags.writeable:
                raise ValueError(f"the output '{name}' is read-only")
            if _overlaps_itself(array):
                raise ValueError(f"the output '{name}' overlaps itself")
            for other_name, other in outputs[:index]:
                if np.shares_memory(array, other):
                    raise ValueError(f"the outputs '{other_name}' and '{name}' overlap")


def _overlaps_itself(array: Any) -> bool:
    covered = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < covered:
            return bool(array.size)
        covered += stride * (size - 1)
    return False


def number(scalar: Scalar, value: Any) -> int | float:
    """The value as it is stored."""
    name, element, _ = scalar
    value = as_number(value)
    if arithmetic.is_float(element) and isinstance(value, (float, int, numbers.Real)):
        try:
            real = float(value)
        except OverflowError:
            raise ValueError(f"'{name}' is beyond the range of a double") from None
        stored = arithmetic.packed_bits if element.size == 2 else arithmetic.converted
        return stored(real, element)  # as in C, one that is too large becomes infinite
    if not isinstance(value, int):
        found = "it is missing" if value is None else f"found {value!r}"
        raise TypeError(f"'{name}' must be a number of type {element.name}; {found}")
    low, high = arithmetic.limits(element)
    if not low <= value <= high:
        raise ValueError(f"'{name}' is {value}, but a {element.name} is from {low} to {high}")
    return int(value)
