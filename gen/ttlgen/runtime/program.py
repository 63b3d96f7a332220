"""A kernel's OpenCL source, built for one device, and launched as its generated rule says."""

import ctypes
import functools
import os
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from ttlgen.errors import Error
from ttlgen.operators.interface import MAX_ENTRIES, Interface
from ttlgen.runtime.devices import built, rusticl_version
from ttlgen.runtime.kernel import MOST_LAYOUTS, format_of

# ttlgen_device, ttlgen_buffer and ttlgen_launch
_DEVICE, _BUFFER, _LAUNCH = struct.Struct(f"{9 + MAX_ENTRIES}q"), struct.Struct("PQq"), struct.Struct("8q")
_HOST_MEMORY = 1  # TTLGEN_HOST_MEMORY


class Launch(NamedTuple):
    status: int
    entry: Any = None  # None if there is nothing to do
    global_size: Sequence[int] = ()
    local_size: Sequence[int] = ()
    arguments: Sequence[Any] = ()  # with 0 for each operand's buffer


class Program:
    def __init__(self, interface: Interface, rule: ctypes.CDLL, source: str, queue: Any, as_gpu: bool) -> None:
        name, device = interface.name, queue.device
        self._rule = rule[f"{name}_cl_plan"]
        self._rule.argtypes = ctypes.c_char_p, ctypes.c_int64, *[ctypes.c_char_p] * 3
        options = _checked_options(interface, rule, device, as_gpu)
        try:
            kernels = built(queue.context, device, source, options).all_kernels()
        except cl.Error as error:
            raise Error(interface.origin, f"OpenCL could not build '{name}': {error}") from None
        self._entries = {interface.entries.index(k.function_name.removeprefix(f"{name}_")): k for k in kernels}
        self._device, self._context = _described_device(device, as_gpu, self._entries), queue.context

        # A kernel's arguments are the members of the launcher's struct, with the number of batches after the sizes.
        sizes, scalars = "q" * len(interface.sizes), "".join(map(format_of, interface.scalars))
        operands = "".join("Pq" + "q" * len(operand.fields) for operand in interface.operands)
        self._struct, self._interface = struct.Struct(f"{sizes}{operands}{scalars}0q"), interface
        self._operand_letters = operands
        if interface.has_layout_buffer:
            operands = "B" + operands.replace("q", "")  # that buffer, and then the operands'
        letters = f"{sizes}q{operands}"
        self._buffers_at = [index for index, letter in enumerate(letters) if letter == "P"]
        for kernel in kernels:
            dtypes = [np.int64 if letter == "q" else None for letter in letters] + [*map(np.dtype, scalars)]
            kernel.set_scalar_arg_dtypes(dtypes)
        self._planned = functools.lru_cache(MOST_LAYOUTS)(self._plan)

    def plan(self, members: list[Any], batches: int, buffers: list[Any]) -> Launch:
        """`members` are those of the launcher's struct, with 0 for each buffer."""
        return self._planned(self._struct.pack(*members), batches, b"".join(map(_described_buffer, buffers)))

    def launch(self, queue: Any, launch: Launch, buffers: list[Any], wait_for: list[Any]) -> Any:
        """Calls must not overlap, since an entry holds its arguments."""
        arguments = list(launch.arguments)
        for index, buffer in zip(self._buffers_at, buffers, strict=True):
            arguments[index] = buffer
        try:
            return launch.entry(queue, launch.global_size, launch.local_size, *arguments, wait_for=wait_for)
        except cl.Error as error:
            raise Error(self._interface.origin, f"OpenCL could not launch '{self._interface.name}': {error}") from None

    def _plan(self, members: bytes, batches: int, buffers: bytes) -> Launch:
        args, launch = ctypes.create_string_buffer(members), ctypes.create_string_buffer(_LAUNCH.size)
        status = self._rule(args, batches, self._device, buffers, launch)
        entry, batches, *sizes = _LAUNCH.unpack(launch)
        if status or not sizes[0]:
            return Launch(status)
        arguments = self._arguments(self._struct.unpack_from(args), batches)  # the rule may have rewritten them
        return Launch(status, self._entries[entry], tuple(sizes[:3]), tuple(sizes[3:]), arguments)

    def _arguments(self, members: Sequence[Any], batches: int) -> list[Any]:
        start = len(self._interface.sizes)
        end = start + len(self._operand_letters)
        operands = members[start:end]
        if self._interface.has_layout_buffer:
            numbers = [member for member, letter in zip(operands, self._operand_letters, strict=True) if letter == "q"]
            flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
            layout = cl.Buffer(self._context, flags, hostbuf=np.array(numbers, np.int64))
            operands = [layout, *[0] * len(self._buffers_at)]
        return [*members[:start], batches, *operands, *members[end:]]


def _checked_options(interface: Interface, rule: ctypes.CDLL, device: Any, as_gpu: bool) -> str:
    """The options to build with, if the device can run the kernel."""
    name, described = interface.name, _described_device(device, as_gpu, {})
    options, refusal, local_bytes = (rule[f"{name}_cl_{part}"] for part in ("options", "refusal", "local_bytes"))
    options.restype, refusal.restype, local_bytes.restype = ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int64
    ours: bytes = options(described)
    if reason := refusal(described, ours + b" " + os.fsencode(os.environ.get("PYOPENCL_BUILD_OPTIONS", ""))):
        raise Error(interface.origin, f"'{name}' cannot run on {device.name}: {reason.decode()}")
    if (needed := local_bytes(described)) > device.local_mem_size:
        raise MemoryError(f"{name} needs {needed} bytes of local memory, and {device.name} has {device.local_mem_size}")
    return ours.decode()


def _described_device(device: Any, as_gpu: bool, entries: Mapping[int, Any]) -> bytes:
    is_exact = bool(device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT)
    is_nv = "cl_nv_device_attribute_query" in device.extensions
    entry_groups = [0] * MAX_ENTRIES
    for index, kernel in entries.items():
        entry_groups[index] = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
    return _DEVICE.pack(
        as_gpu,
        is_exact,
        device.max_compute_units,
        device.local_mem_size,
        min(device.max_work_item_sizes[:2]),
        10 * device.compute_capability_major_nv + device.compute_capability_minor_nv if is_nv else 0,
        device.profile == "EMBEDDED_PROFILE" and "cles_khr_int64" not in device.extensions,
        device.max_parameter_size,
        rusticl_version(device),
        *entry_groups,
    )


def _described_buffer(buffer: Any) -> bytes:
    if buffer is None:
        return _BUFFER.pack(0, 0, 0)
    parent = buffer.associated_memobject
    whole, origin = (parent, buffer.offset) if parent else (buffer, 0)
    if whole.flags & cl.mem_flags.USE_HOST_PTR:
        return _BUFFER.pack(_HOST_MEMORY, whole.get_host_array(1, np.uint8).ctypes.data + origin, buffer.size)
    return _BUFFER.pack(whole.int_ptr, origin, buffer.size)
