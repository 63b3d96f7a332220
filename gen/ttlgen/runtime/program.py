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
from ttlgen.operators.interface import Interface
from ttlgen.plan.launches import MAX_ENTRIES, MAX_LAUNCHES
from ttlgen.runtime.devices import built, rusticl_version
from ttlgen.runtime.events import OUT_OF_ORDER
from ttlgen.runtime.kernel import MAX_LAYOUTS, format_of
from ttlgen.runtime.workspaces import Workspace, Workspaces

# ttlgen_device, ttlgen_buffer, ttlgen_launch, and a ttlgen_pack_plan or what comes before the launches in a ttlgen_plan
_DEVICE, _BUFFER, _LAUNCH = struct.Struct(f"{11 + MAX_ENTRIES}q"), struct.Struct("PQq"), struct.Struct("8q")
_PLAN = struct.Struct("3q")
_HOST_MEMORY = 1  # TTLGEN_HOST_MEMORY


class Launch(NamedTuple):
    entry: Any
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    arguments: Sequence[Any]  # with None for each operand's buffer, and for the workspace


class Plan(NamedTuple):
    status: int
    launches: Sequence[Launch] = ()  # none if there is nothing to do
    workspace_bytes: int = 0


class PackPlan(NamedTuple):
    bytes: int
    packing: int
    items: int


class Program:
    def __init__(self, interface: Interface, rule: ctypes.CDLL, source: str, queue: Any, as_gpu: bool) -> None:
        name, device = interface.name, queue.device
        self._rule = rule[f"{name}_cl_full_plan"]
        self._rule.argtypes = ctypes.c_char_p, ctypes.c_int64, *[ctypes.c_char_p] * 3
        options = _checked_options(interface, rule, device, as_gpu)
        try:
            kernels = built(queue.context, device, source, options).all_kernels()
        except cl.Error as error:
            raise Error(interface.origin, f"OpenCL could not build '{name}': {error}") from None
        self._library, self._packers = rule, [k for k in kernels if k.function_name == f"{name}_pack"]
        kernels = [k for k in kernels if k not in self._packers]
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
        operands_at = [index for index, letter in enumerate(letters) if letter == "P"]
        self._buffers_at = [*operands_at, len(letters + scalars)]  # the last is the workspace's
        dtypes = [np.int64 if letter == "q" else None for letter in letters] + [*map(np.dtype, scalars)]
        for kernel in kernels:  # only the entries for plans of several launches take the workspace, parts and step
            kernel.set_scalar_arg_dtypes([*dtypes, None, np.int64, np.int64][: kernel.num_args])
        self._held: dict[Any, Launch] = {}  # whose arguments each entry has
        self._workspaces = Workspaces()
        self._planned = functools.lru_cache(MAX_LAYOUTS)(self._plan)

    def plan(self, members: list[Any], batches: int, buffers: list[Any]) -> Plan:
        """`members` are those of the launcher's struct, with 0 for each buffer."""
        return self._planned(self._struct.pack(*members), batches, b"".join(map(_described_buffer, buffers)))

    def pack_plan(self, sizes: Sequence[int], own: Sequence[int], buffers: Sequence[Any] = ()) -> tuple[int, PackPlan]:
        """The status too. `own` are the operand's offset and fields, and `buffers` its own and the packed one."""
        members, interface = list(sizes), self._interface
        for operand in interface.operands:
            members += 0, *(own if operand is interface.packed_operand else [0] * (1 + len(operand.fields)))
        args, plan = self._struct.pack(*members, *[0] * len(interface.scalars)), ctypes.create_string_buffer(_PLAN.size)
        described = b"".join(map(_described_buffer, buffers)) or None
        status = self._library[f"{interface.name}_cl_pack_plan"](args, self._device, described, plan)
        return status, PackPlan(*_PLAN.unpack_from(plan))

    def pack(
        self, queue: Any, plan: PackPlan, sizes: Sequence[int], source: Any, own: Sequence[int], to: Any, wait_for: Any
    ) -> list[Any]:
        (entry,) = self._packers
        entry.set_args(*map(np.int64, sizes), source, *map(np.int64, own), to)
        return [cl.enqueue_nd_range_kernel(queue, entry, (plan.items,), None, None, wait_for)]

    def launch(self, queue: Any, plan: Plan, buffers: list[Any], wait_for: list[Any]) -> list[Any]:
        """Returns each launch's event. Calls must not overlap, since an entry holds its arguments."""
        try:
            if len(plan.launches) > 1:
                return self._launch_steps(queue, plan, buffers, wait_for)
            return [self._enqueue(queue, plan.launches[0], buffers, wait_for)]
        except cl.Error as error:
            raise Error(self._interface.origin, f"OpenCL could not launch '{self._interface.name}': {error}") from None

    def _launch_steps(self, queue: Any, plan: Plan, buffers: list[Any], wait_for: list[Any]) -> list[Any]:
        workspace, earlier = self._workspaces.take(queue, plan.workspace_bytes)
        is_unordered = bool(queue.properties & OUT_OF_ORDER)  # even a needless wait takes a GPU microseconds
        events: list[Any] = []
        for launch in plan.launches:
            before = events[-1:] * is_unordered if events else wait_for + earlier * is_unordered
            events.append(self._enqueue(queue, launch, [*buffers, workspace], before))
        self._workspaces.keep(queue, Workspace(workspace, events[-1]))
        return events

    def _enqueue(self, queue: Any, launch: Launch, buffers: list[Any], wait_for: list[Any]) -> Any:
        """A call like the one before sets only the buffers."""
        entry, global_size, local_size, arguments = launch
        if self._held.pop(entry, None) is not launch:
            entry.set_args(*arguments)
        self._held[entry] = launch
        for index, buffer in zip(self._buffers_at, buffers, strict=False):
            entry.set_arg(index, buffer)
        return cl.enqueue_nd_range_kernel(queue, entry, global_size, local_size, None, wait_for)

    def _plan(self, members: bytes, batches: int, buffers: bytes) -> Plan:
        args = ctypes.create_string_buffer(members)
        plan = ctypes.create_string_buffer(_PLAN.size + MAX_LAUNCHES * _LAUNCH.size)
        status = self._rule(args, batches, self._device, buffers, plan)
        count, parts, workspace_bytes = _PLAN.unpack_from(plan)
        if status or not count:
            return Plan(status)
        numbers = list(_LAUNCH.iter_unpack(plan.raw[_PLAN.size :]))[:count]
        arguments = self._arguments(self._struct.unpack_from(args), numbers[0][1])  # the rule may have rewritten them
        launches = [Launch(self._entries[each[0]], each[2:5], each[5:], arguments) for each in numbers]
        if count > 1:
            launches = [each._replace(arguments=[*arguments, None, parts, step]) for step, each in enumerate(launches)]
        return Plan(status, launches, workspace_bytes)

    def _arguments(self, members: Sequence[Any], batches: int) -> list[Any]:
        start = len(self._interface.sizes)
        end = start + len(self._operand_letters)
        fields = list(zip(members[start:end], self._operand_letters, strict=True))
        operands = [None if letter == "P" else member for member, letter in fields]
        if self._interface.has_layout_buffer:
            numbers = np.array([member for member, letter in fields if letter == "q"], np.int64)
            layout = cl.Buffer(self._context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=numbers)
            operands = [layout, *[None] * len(self._interface.operands)]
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
        device.int_ptr,
        "cl_khr_integer_dot_product" in device.extensions and device.version.startswith("OpenCL 3."),
    )


def _described_buffer(buffer: Any) -> bytes:
    if buffer is None:
        return _BUFFER.pack(0, 0, 0)
    parent = buffer.associated_memobject
    whole, origin = (parent, buffer.offset) if parent else (buffer, 0)
    if whole.flags & cl.mem_flags.USE_HOST_PTR:
        return _BUFFER.pack(_HOST_MEMORY, whole.get_host_array(1, np.uint8).ctypes.data + origin, buffer.size)
    return _BUFFER.pack(whole.int_ptr, origin, buffer.size)
