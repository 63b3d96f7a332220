"""Runs a kernel on an OpenCL device, with NumPy's or pyopencl's arrays."""

import functools
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array, to_device

from ttlgen.operators.interface import Operand
from ttlgen.operators.layout import Layout
from ttlgen.runtime.arrays import dtype_of
from ttlgen.runtime.build import Recipe, build
from ttlgen.runtime.devices import check_not_forked, context_of, default_queue
from ttlgen.runtime.events import launch_in_order
from ttlgen.runtime.kernel import Kernel, Status
from ttlgen.runtime.packed import Packed
from ttlgen.runtime.program import Program


def is_gpu(device: Any) -> bool:
    """Whether the device gets the schedule for GPUs."""
    return bool(device.type & cl.device_type.GPU and device.endian_little)


class OpenClKernel(Kernel):
    """`as_gpu` overrides the choice of schedule, so that a GPU's can be checked on a CPU."""

    target = "opencl"

    def __init__(self, recipe: Recipe, queue: Any = None, as_gpu: bool | None = None) -> None:
        super().__init__(recipe.design)
        self._queue, self._context, self._as_gpu = queue, queue and context_of(queue), as_gpu
        self._recipe, (self._rule, folder) = recipe, build(recipe, "opencl")
        self.source = (folder / f"{self.interface.name}.cl").read_text(encoding="utf-8")
        self._programs: dict[tuple[Any, Any], Program] = {}
        self.last_events: list[Any] = []  # of the launches that the last call made, for timing

    def __reduce__(self) -> tuple[object, ...]:
        """A queue cannot travel, so the copy takes the default one."""
        return OpenClKernel, (self._recipe, None, self._as_gpu)

    def _run(self, arrays: list[Any], layout: Layout, scalars: list[Any]) -> None:
        check_not_forked()
        resident = [array for array in arrays if isinstance(array, Array)]  # which decide where an output goes
        for index, array in enumerate(arrays):
            if isinstance(array, Packed):
                if not isinstance(array.memory, Array):
                    raise self._refusal(Status.PACKING, layout)
                arrays[index] = array.memory
        queue = self._queue_for(resident)
        if all(isinstance(array, Array) for array in arrays):
            return self._launch(queue, arrays, layout, scalars)
        self._check_writable(arrays)
        on_device = [self._on_device(index, array, layout, queue) for index, array in enumerate(arrays)]
        copied = (name for name, array in zip(self._names, arrays, strict=True) if not isinstance(array, Array))
        self._launch(queue, on_device, layout.with_dense(copied), scalars)
        for index in self._outputs:
            if arrays[index] is None:
                arrays[index] = on_device[index] if resident else on_device[index].get()
            elif arrays[index] is not on_device[index]:
                arrays[index][...] = on_device[index].get().view(arrays[index].dtype)

    def _queue_for(self, resident: list[Any]) -> Any:
        return next((array.queue for array in resident if array.queue), None) or self._queue or default_queue()

    def _pack(self, operand: Operand, array: Any, layout: Layout) -> tuple[Any, int]:
        check_not_forked()
        queue, dtype = self._queue_for([array] * isinstance(array, Array)), dtype_of(operand.element)
        source = array if isinstance(array, Array) else to_device(queue, array.view(dtype))
        own = _members(operand.name, source, layout, queue.context)
        program = self._programs.get((queue.context, queue.device)) or self._build(queue)
        status, plan = program.pack_plan(layout.sizes, own)
        memory = Array(queue, -(-plan.bytes // dtype.itemsize), dtype)
        if status := status or program.pack_plan(layout.sizes, own, [source.base_data, memory.base_data])[0]:
            raise self._refusal(status, layout)
        enqueue = functools.partial(program.pack, queue, plan, layout.sizes, source.base_data, own, memory.base_data)
        launch_in_order(queue, [source, memory], [memory], enqueue)
        return memory, plan.packing

    def _on_device(self, index: int, array: Any, layout: Layout, queue: Any) -> Any:
        name, dtype = self._names[index], self._dtypes[index]
        if isinstance(array, Array):
            return array
        if index in self._outputs and (array is None or index not in self._updated):
            return Array(queue, layout.shapes[name], dtype)
        return to_device(queue, np.require(np.broadcast_to(array, layout.shapes[name]), requirements="C").view(dtype))

    def _launch(self, queue: Any, arrays: list[Any], layout: Layout, scalars: list[Any]) -> None:
        context, members, buffers = queue.context, list(layout.sizes), []
        for name, array in zip(self._names, arrays, strict=True):
            members += 0, *_members(name, array, layout, context)
            buffers.append(array.base_data)
        program = self._programs.get((context, queue.device)) or self._build(queue)
        plan = program.plan(members + scalars, layout.batches, buffers)
        if plan.status:
            raise self._refusal(plan.status, layout, scalars)
        if plan.launches:
            outputs = [arrays[index] for index in self._outputs]
            enqueue = functools.partial(program.launch, queue, plan, buffers)
            self.last_events = launch_in_order(queue, arrays, outputs, enqueue)

    def _build(self, queue: Any) -> Program:
        as_gpu = is_gpu(queue.device) if self._as_gpu is None else self._as_gpu
        program = Program(self.interface, self._rule, self.source, queue, as_gpu)
        return self._programs.setdefault((queue.context, queue.device), program)


def _members(name: str, array: Any, layout: Layout, context: Any) -> tuple[int, ...]:
    """An operand's offset and fields."""
    fields, (offset, spare_bytes) = layout.fields[name], divmod(array.offset, array.dtype.itemsize)
    if array.context != context:
        raise ValueError(f"'{name}' belongs to another OpenCL context than the queue")
    if fields is None or spare_bytes:
        raise ValueError(f"'{name}' has strides {array.strides}, but the kernel needs dense, aligned rows")
    if isinstance(array.base_data, cl.SVMPointer):
        raise ValueError(f"'{name}' is in shared virtual memory; the kernel takes buffers")
    return offset, *fields
