"""Runs a kernel's OpenCL source through pyopencl, with the sizes that its generated launch rule gives."""

import ctypes
import functools
import struct
import threading
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from pyopencl.array import Array, to_device

from ttlgen.compute.arithmetic import is_packed
from ttlgen.errors import Error
from ttlgen.runtime.build import Recipe, build
from ttlgen.runtime.kernel import Kernel, dtype_of, format_of
from ttlgen.runtime.layout import Layout

_DEVICE, _BUFFER, _LAUNCH = struct.Struct("6q"), struct.Struct("Pqq"), struct.Struct("8q")


class Program(NamedTuple):
    entries: dict[int, Any]
    device: bytes  # as the launch rule takes it


@functools.cache
def default_queue() -> Any:
    try:
        return cl.CommandQueue(cl.create_some_context(interactive=False))
    except (cl.Error, RuntimeError) as error:
        raise Error("ttlgen", f"there is no OpenCL device to use ({error}); PYOPENCL_CTX chooses one") from None


def is_gpu(device: Any) -> bool:
    """Whether the device gets the schedule for GPUs."""
    return bool(device.type & cl.device_type.GPU and device.endian_little)


class OpenClKernel(Kernel):
    """`as_gpu` overrides the choice of schedule, so that a GPU's can be checked on a CPU."""

    def __init__(self, recipe: Recipe, queue: Any = None, as_gpu: bool | None = None) -> None:
        super().__init__(recipe.design)
        operands = "".join("Pq" + "q" * len(operand.fields) for operand in self.interface.operands)
        scalars = "".join(map(format_of, self.interface.scalars))
        self._struct = struct.Struct(f"{len(self.interface.sizes)}q{operands}{scalars}0q")
        name, (library, folder) = self.interface.name, build(recipe, "opencl")
        self._queue, self._as_gpu = queue, as_gpu
        self._source = (folder / f"{name}.cl").read_text(encoding="utf-8")
        self._options, self._plan = library[f"{name}_cl_options"], library[f"{name}_cl_plan"]
        self._local_bytes = library[f"{name}_cl_local_bytes"]
        self._options.restype, self._local_bytes.restype = ctypes.c_char_p, ctypes.c_int64
        self._plan.argtypes = ctypes.c_char_p, ctypes.c_int64, *[ctypes.c_char_p] * 3
        self._programs: dict[tuple[Any, Any], Program] = {}
        self._lock = threading.Lock()  # a kernel object holds its arguments

    def _run(self, arrays: list[Any], layout: Layout, scalars: list[Any]) -> None:
        resident = [array for array in arrays if isinstance(array, Array)]
        queue = next((array.queue for array in resident if array.queue), None) or self._queue or default_queue()
        self._check_writable(arrays)
        on_device = [self._on_device(index, array, layout, queue) for index, array in enumerate(arrays)]
        self._launch(queue, on_device, self._layout(on_device), scalars)
        for index in self._outputs:
            if arrays[index] is None:
                arrays[index] = on_device[index] if resident else on_device[index].get()
            elif arrays[index] is not on_device[index]:
                arrays[index][...] = on_device[index].get().view(arrays[index].dtype)

    def _on_device(self, index: int, array: Any, layout: Layout, queue: Any) -> Any:
        name, dtype = self._names[index], dtype_of(self.interface.operands[index].element)
        if isinstance(array, Array):
            if array.context != queue.context:
                raise ValueError(f"'{name}' belongs to another OpenCL context than the queue")
            if layout.fields[name] is None or array.offset % dtype.itemsize:
                raise ValueError(f"'{name}' has strides {array.strides}, but the kernel needs dense, aligned rows")
            return array
        if index in self._outputs and (array is None or index not in self._updated):
            return Array(queue, layout.shapes[name], dtype)
        shape = layout.shapes[name] if layout.fields[name] is None else array.shape
        return to_device(queue, np.require(np.broadcast_to(array, shape), requirements="C").view(dtype))

    def _launch(self, queue: Any, arrays: list[Any], layout: Layout, scalars: list[Any]) -> None:
        values, buffers = list(layout.sizes), b""
        for name, array in zip(self._names, arrays, strict=True):
            values += 0, array.offset // array.dtype.itemsize, *(layout.fields[name] or ())
            buffers += _described(name, array.base_data)
        args = ctypes.create_string_buffer(self._struct.pack(*values, *scalars))
        launch = ctypes.create_string_buffer(_LAUNCH.size)
        with self._lock:
            program = self._program(queue)
            if status := self._plan(args, layout.batches, program.device, buffers, launch):
                raise self._refusal(status, layout)
            entry, batches, *sizes = _LAUNCH.unpack(launch)
            if not sizes[0]:
                return
            planned, at = list(self._struct.unpack_from(args)), len(layout.sizes)
            for operand, array in zip(self.interface.operands, arrays, strict=True):
                planned[at], at = array.base_data, at + 2 + len(operand.fields)
            planned.insert(len(layout.sizes), batches)
            earlier = [event for array in arrays for event in array.events]
            done = program.entries[entry](queue, sizes[:3], sizes[3:], *planned, wait_for=earlier)
        for index in self._outputs:
            arrays[index].add_event(done)

    def _program(self, queue: Any) -> Program:
        key = queue.context, queue.device
        if key not in self._programs:
            self._programs[key] = self._compile(*key)
        return self._programs[key]

    def _compile(self, context: Any, device: Any) -> Program:
        as_gpu = is_gpu(device) if self._as_gpu is None else self._as_gpu
        is_exact = bool(device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT)
        facts = as_gpu, is_exact, device.max_compute_units, device.local_mem_size
        is_nv = "cl_nv_device_attribute_query" in device.extensions
        capability = 10 * device.compute_capability_major_nv + device.compute_capability_minor_nv if is_nv else 0
        described = _DEVICE.pack(*facts, 1, capability)
        if (needed := self._local_bytes(described)) > device.local_mem_size:
            has = f"{device.name} has {device.local_mem_size}"
            raise MemoryError(f"{self.interface.name} needs {needed} bytes of local memory, and {has}")
        try:
            program = cl.Program(context, self._source).build(self._options(described).decode(), [device])
        except cl.Error as error:
            raise Error(self.interface.origin, f"OpenCL could not build '{self.interface.name}': {error}") from None
        built = {
            kernel.function_name.removeprefix(f"{self.interface.name}_"): kernel for kernel in program.all_kernels()
        }
        for kernel in built.values():
            kernel.set_scalar_arg_dtypes(self._argument_types())
        limits = [k.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device) for k in built.values()]
        entries = {self.interface.entries.index(entry): kernel for entry, kernel in built.items()}
        return Program(entries, _DEVICE.pack(*facts, min(*limits, *device.max_work_item_sizes[:2]), capability))

    def _argument_types(self) -> list[Any]:
        types: list[Any] = [np.int64] * (len(self.interface.sizes) + 1)
        for operand in self.interface.operands:
            types += None, *[np.int64] * (1 + len(operand.fields))
        return types + [np.uint16 if is_packed(s.element) else dtype_of(s.element) for s in self.interface.scalars]


def _described(name: str, buffer: Any) -> bytes:
    if buffer is None:
        return _BUFFER.pack(0, 0, 0)
    if isinstance(buffer, cl.SVMPointer):
        raise ValueError(f"'{name}' is in shared virtual memory; the kernel takes buffers")
    return _BUFFER.pack((buffer.associated_memobject or buffer).int_ptr, buffer.offset, buffer.size)
