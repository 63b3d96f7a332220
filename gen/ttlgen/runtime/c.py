"""Runs a kernel's C function on NumPy arrays."""

import ctypes
import functools
import operator
import struct
from abc import abstractmethod
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ttlgen.language.arithmetic import is_packed
from ttlgen.operators.interface import Operand, Scalar
from ttlgen.operators.layout import Layout
from ttlgen.runtime.build import Recipe, build
from ttlgen.runtime.kernel import Kernel, Status, format_of, number
from ttlgen.runtime.packed import Packed
from ttlgen.runtime.shortcut import Shortcut, Slot


class HostKernel(Kernel):
    """Allocates outputs, and copies the arrays that a C function refuses."""

    @abstractmethod
    def _call(self, arrays: list[Any], layout: Layout, scalars: list[Any]) -> int:
        """The function's status."""

    def _run(self, arrays: list[Any], layout: Layout, scalars: list[Any]) -> None:
        for index in self._outputs:
            if arrays[index] is None:
                arrays[index] = np.empty(layout.shapes[self._names[index]], self._dtypes[index])
        for name, array in zip(self._names, arrays, strict=True):
            if isinstance(array, Packed) and not isinstance(array.memory, np.ndarray):
                raise self._refusal(Status.PACKING, layout)
            if not isinstance(array, np.ndarray | Packed):
                raise TypeError(f"'{name}' is on an OpenCL device; the c target takes arrays on the host")
        if (
            not layout.is_usable
            or not all(arrays[i].flags.writeable for i in self._outputs)
            or self._call(arrays, layout, scalars)
        ):
            self._run_on_copies(arrays, layout, scalars)

    def _run_on_copies(self, arrays: list[Any], layout: Layout, scalars: list[Any]) -> None:
        """For arrays that the function refuses as they lie: transposed, unaligned or overlapping ones."""
        self._check_writable(arrays)
        copies = [
            array if isinstance(array, Packed) else np.empty(layout.shapes[name], array.dtype)
            for name, array in zip(self._names, arrays, strict=True)
        ]
        for index, (copy, array) in enumerate(zip(copies, arrays, strict=True)):
            if isinstance(copy, np.ndarray) and (index not in self._outputs or index in self._updated):
                copy[...] = array
        if status := self._call(copies, layout.with_dense(self._names), scalars):
            raise self._refusal(status, layout, scalars)
        for index in self._outputs:
            arrays[index][...] = copies[index]


class CKernel(HostKernel):
    __call__ = property(operator.attrgetter("_shortcut.call"))  # a method would cost more than all the rest of a call

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe.design)
        interface = self.interface
        symbol = "ttlgen_with_heap" if interface.plain else f"{interface.name}_batch"
        self._recipe, (self._library, folder) = recipe, build(recipe, "c")
        self.source = (folder / f"{interface.name}.c").read_text(encoding="utf-8")
        self._function = self._library[symbol]
        self._function.argtypes = ctypes.c_char_p, ctypes.c_ssize_t
        members = {str(operand.name): "P" + "n" * len(operand.fields) for operand in interface.operands}
        members |= {scalar.name: format_of(scalar) for scalar in interface.scalars}
        formats, self._offsets = "n" * len(interface.sizes), {}
        for name, member in members.items():
            self._offsets[name] = struct.calcsize(f"{formats}0{member[0]}")
            formats += member
        formats += "PN"  # the scratch memory and its size
        if interface.engine_context:
            formats += "x" * struct.calcsize("P")  # a null pointer
        self._struct = struct.Struct(formats)
        self._scalar_slots = {s.name: Slot(self._offsets[s.name], _packer(s)) for s in interface.scalars}
        self._shortcut = Shortcut(self._function, self._call_and_remember, [self._names[i] for i in self._outputs])

    def __reduce__(self) -> tuple[object, ...]:
        return CKernel, (self._recipe,)

    def _call(self, arrays: list[Any], layout: Layout, scalars: list[Any]) -> int:
        args = self._args(list(map(_address, arrays)), layout, scalars)
        return int(self._function(args, layout.batches))

    def _pack(self, operand: Operand, array: Any, layout: Layout) -> tuple[Any, int]:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"'{operand.name}' is on an OpenCL device; the c target takes arrays on the host")
        args = ctypes.create_string_buffer(self._struct.size)
        member, offset = _member(operand), self._offsets[operand.name]
        struct.pack_into("n" * len(layout.sizes), args, 0, *layout.sizes)
        member.pack_into(args, offset, array.ctypes.data, *layout.fields[operand.name] or ())
        packed_bytes = self._library[f"{self.interface.name}_packed_bytes"]
        packed_bytes.restype = ctypes.c_size_t
        memory = np.zeros(max(packed_bytes(args), 1), np.uint8)
        pack = self._library[f"{self.interface.name}_pack"]
        pack.argtypes = ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t
        if status := pack(args, memory.ctypes.data, memory.size):
            raise self._refusal(status, layout)
        start, *_, packing = member.unpack_from(args, offset)
        return memory[start - memory.ctypes.data :], packing

    def _args(self, pointers: list[int], layout: Layout, scalars: list[Any]) -> bytes:
        values = list(layout.sizes)
        for name, pointer in zip(self._names, pointers, strict=True):
            values += pointer, *(layout.fields[name] or ())
        return self._struct.pack(*values, *scalars, 0, 0)

    def _call_and_remember(self, /, *positional: Any, **given: Any) -> Any:
        outputs = super().__call__(*positional, **given)
        if self._shortcut.knows(given):
            return outputs
        arrays = [given.get(name) for name in self._names]
        if any(arrays[index] is None and scalar in given for index, scalar in self._updated.items()):
            return outputs  # that scalar's value has to be checked each time
        if (
            all(isinstance(a, np.ndarray | Packed | None) for a in arrays)
            and (layout := self._layout(arrays)).is_usable
        ):
            slots = dict(self._scalar_slots)
            for name, array, dtype in zip(self._names, arrays, self._dtypes, strict=True):
                allocate = functools.partial(np.empty, layout.shapes[name], dtype) if array is None else None
                slots[name] = Slot(self._offsets[name], allocate)
            if (operand := self.interface.packed_operand) and isinstance(given[operand.name], Packed):
                slots[operand.name] = Slot(self._offsets[operand.name], _packed_member(operand))
            args = self._args([0] * len(arrays), layout, self._scalars(given))
            self._shortcut.remember(given, args, layout.batches, slots)
        return outputs


def _address(array: Any) -> int:
    return int((array.memory if isinstance(array, Packed) else array).ctypes.data)


def _member(operand: Operand) -> struct.Struct:
    return struct.Struct("P" + "n" * len(operand.fields))


def _packed_member(operand: Operand) -> Callable[[Packed], bytes]:
    """The C function itself checks that it suits the call."""
    member, zeros, known = _member(operand), [0] * (len(operand.fields) - 1), WeakKeyDictionary[Packed, bytes]()
    return lambda packed: (
        known.get(packed) or known.setdefault(packed, member.pack(_address(packed), *zeros, packed.packing))
    )


def _packer(scalar: Scalar) -> Callable[[Any], bytes]:
    """For a value whose type has been checked. `struct` checks the range of an integer."""
    pack = struct.Struct(format_of(scalar)).pack
    if is_packed(scalar.element):
        return lambda value: pack(number(scalar, value))
    return pack
