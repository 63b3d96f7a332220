"""Runs a kernel's C function on NumPy arrays."""

import ctypes
from typing import Any

import numpy as np

from ttlgen.runtime.build import Recipe, build
from ttlgen.runtime.kernel import Kernel, Status, dtype_of
from ttlgen.runtime.layout import Layout

# NumPy's ABI puts the data pointer right after the object's header. Asking NumPy for it would double a call's overhead.
_DATA_OFFSET = object.__basicsize__
_pointer_at = ctypes.c_void_p.from_address
_REFUSED = int(Status.POINTER)


class CKernel(Kernel):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe.design, index_format="n", offset_format="", tail_format="PN")
        self._function = build(recipe, "c").library[f"{self.interface.name}_batch"]
        self._function.argtypes = ctypes.c_char_p, ctypes.c_ssize_t
        self._dtypes = [dtype_of(operand.element) for operand in self.interface.operands]

    def _run(self, arrays: list[Any], layout: Layout, scalars: list[Any]) -> None:
        for index in self._outputs:
            if arrays[index] is None:
                arrays[index] = np.empty(layout.shapes[self._names[index]], self._dtypes[index])
        if self._call(arrays, layout, scalars):
            self._run_on_copies(arrays, layout, scalars)

    def _call(self, arrays: list[Any], layout: Layout, scalars: list[Any]) -> int:
        values = list(layout.sizes)
        for index, (name, array) in enumerate(zip(self._names, arrays, strict=True)):
            if not isinstance(array, np.ndarray):
                raise TypeError(f"'{name}' is a {type(array).__name__}; the c target takes NumPy arrays")
            fields = layout.fields[name]
            if fields is None or (index in self._outputs and not array.flags.writeable):
                return _REFUSED
            values.append(_pointer_at(id(array) + _DATA_OFFSET).value or 0)
            values += fields
        status: int = self._function(self._struct.pack(*values, *scalars, 0, 0), layout.batches)
        return status

    def _run_on_copies(self, arrays: list[Any], layout: Layout, scalars: list[Any]) -> None:
        """For arrays that the function refuses as they lie: transposed, unaligned or overlapping ones."""
        self._check_writable(arrays)
        copies = [np.empty(layout.shapes[name], array.dtype) for name, array in zip(self._names, arrays, strict=True)]
        for index, (copy, array) in enumerate(zip(copies, arrays, strict=True)):
            if index not in self._outputs or index in self._updated:
                copy[...] = array
        if status := self._call(copies, self._layout(copies), scalars):
            raise self._refusal(status, layout)
        for index in self._outputs:
            arrays[index][...] = copies[index]
