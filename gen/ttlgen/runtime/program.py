"""A kernel's OpenCL source, built for one device, and launched as its generated rule says."""

import ctypes
import functools
import struct
import threading
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from ttlgen.errors import Error
from ttlgen.kernels.interface import Interface
from ttlgen.runtime.kernel import MOST_LAYOUTS, format_of

# ttlgen_device, ttlgen_buffer and ttlgen_launch
_DEVICE, _BUFFER, _LAUNCH = struct.Struct("6q"), struct.Struct("Pqq"), struct.Struct("8q")


class Launch(NamedTuple):
    status: int
    entry: Any = None  # None if there is nothing to do
    global_size: Sequence[int] = ()
    local_size: Sequence[int] = ()
    arguments: Sequence[Any] = ()  # without the buffers


class Program:
    def __init__(self, interface: Interface, rule: ctypes.CDLL, source: str, queue: Any, as_gpu: bool) -> None:
        name, device = interface.name, queue.device
        options, local_bytes, self._rule = (rule[f"{name}_cl_{part}"] for part in ("options", "local_bytes", "plan"))
        options.restype, local_bytes.restype = ctypes.c_char_p, ctypes.c_int64
        self._rule.argtypes = ctypes.c_char_p, ctypes.c_int64, *[ctypes.c_char_p] * 3
        described = _described_device(device, as_gpu, largest_group=1)
        if (needed := local_bytes(described)) > device.local_mem_size:
            raise MemoryError(
                f"{name} needs {needed} bytes of local memory, and {device.name} has {device.local_mem_size}"
            )
        kernels = _built(interface, source, options(described).decode(), queue).all_kernels()
        limits = [kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device) for kernel in kernels]
        self._device = _described_device(device, as_gpu, min(*limits, *device.max_work_item_sizes[:2]))
        self._entries = {interface.entries.index(k.function_name.removeprefix(f"{name}_")): k for k in kernels}

        # A kernel's arguments are the members of the launcher's struct, with the number of batches after the sizes.
        sizes = "q" * len(interface.sizes)
        others = "".join("Pq" + "q" * len(operand.fields) for operand in interface.operands)
        others += "".join(map(format_of, interface.scalars))
        self._struct, self._batches_at = struct.Struct(f"{sizes}{others}0q"), len(sizes)
        self._buffers_at = [index for index, letter in enumerate(f"{sizes}q{others}") if letter == "P"]
        for kernel in kernels:
            kernel.set_scalar_arg_dtypes(
                [None if letter == "P" else np.dtype(letter) for letter in f"{sizes}q{others}"]
            )
        self._planned = functools.lru_cache(MOST_LAYOUTS)(self._plan)
        self._lock = threading.Lock()  # a kernel object holds its arguments

    def plan(self, members: list[Any], batches: int, buffers: list[Any]) -> Launch:
        """`members` are those of the launcher's struct, with 0 for each buffer."""
        return self._planned(self._struct.pack(*members), batches, b"".join(map(_described_buffer, buffers)))

    def launch(self, queue: Any, launch: Launch, buffers: list[Any], wait_for: list[Any]) -> Any:
        arguments = list(launch.arguments)
        for index, buffer in zip(self._buffers_at, buffers, strict=True):
            arguments[index] = buffer
        with self._lock:
            return launch.entry(queue, launch.global_size, launch.local_size, *arguments, wait_for=wait_for)

    def _plan(self, members: bytes, batches: int, buffers: bytes) -> Launch:
        args, launch = ctypes.create_string_buffer(members), ctypes.create_string_buffer(_LAUNCH.size)
        status = self._rule(args, batches, self._device, buffers, launch)
        entry, batches, *sizes = _LAUNCH.unpack(launch)
        if status or not sizes[0]:
            return Launch(status)
        arguments = list(self._struct.unpack_from(args))  # the rule may have rewritten them
        arguments.insert(self._batches_at, batches)
        return Launch(status, self._entries[entry], tuple(sizes[:3]), tuple(sizes[3:]), arguments)


def _built(interface: Interface, source: str, options: str, queue: Any) -> Any:
    try:
        with warnings.catch_warnings():  # NVIDIA's compiler leaves a harmless notice in the log of every kernel
            warnings.filterwarnings("ignore", "Non-empty compiler output", cl.CompilerWarning)
            return cl.Program(queue.context, source).build(options, [queue.device])
    except cl.Error as error:
        raise Error(interface.origin, f"OpenCL could not build '{interface.name}': {error}") from None


def _described_device(device: Any, as_gpu: bool, largest_group: int) -> bytes:
    is_exact = bool(device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT)
    is_nv = "cl_nv_device_attribute_query" in device.extensions
    capability = 10 * device.compute_capability_major_nv + device.compute_capability_minor_nv if is_nv else 0
    return _DEVICE.pack(as_gpu, is_exact, device.max_compute_units, device.local_mem_size, largest_group, capability)


def _described_buffer(buffer: Any) -> bytes:
    if buffer is None:
        return _BUFFER.pack(0, 0, 0)
    if parent := buffer.associated_memobject:
        return _BUFFER.pack(parent.int_ptr, buffer.offset, buffer.size)
    return _BUFFER.pack(buffer.int_ptr, 0, buffer.size)
