"""Runs a kernel on an OpenCL device, with NumPy's or pyopencl's arrays."""

import functools
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array, to_device

from ttlgen.operators.layout import Layout
from ttlgen.runtime.build import Recipe, build
from ttlgen.runtime.devices import check_not_forked, context_of, default_queue
from ttlgen.runtime.events import launch_in_order
from ttlgen.runtime.kernel import Kernel
from ttlgen.runtime.program import Program


def is_gpu(device: Any) -> bool:
    """Whether the device gets the schedule for GPUs."""
    return bool(device.type & cl.device_type.GPU and device.endian_little)


class OpenClKernel(Kernel):
    """`as_gpu` overrides the choice of schedule, so that a GPU's can be checked on a CPU."""

    def __init__(self, recipe: Recipe, queue: Any = None, as_gpu: bool | None = None) -> None:
        super().__init__(recipe.design)
        self._queue, self._context, self._as_gpu = queue, queue and context_of(queue), as_gpu
        self._rule, folder = build(recipe, "opencl")
        self._source = (folder / f"{self.interface.name}.cl").read_text(encoding="utf-8")
        self._programs: dict[tuple[Any, Any], Program] = {}
        self.last_events: list[Any] = []  # of the launches that the last call made, for timing

    def _run(self, arrays: list[Any], layout: Layout, scalars: list[Any]) -> None:
        check_not_forked()
        resident = [array for array in arrays if isinstance(array, Array)]
        queue = next((array.queue for array in resident if array.queue), None) or self._queue or default_queue()
        if len(resident) == len(arrays):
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
            fields, (offset, spare_bytes) = layout.fields[name], divmod(array.offset, array.dtype.itemsize)
            if array.context != context:
                raise ValueError(f"'{name}' belongs to another OpenCL context than the queue")
            if fields is None or spare_bytes:
                raise ValueError(f"'{name}' has strides {array.strides}, but the kernel needs dense, aligned rows")
            if isinstance(array.base_data, cl.SVMPointer):
                raise ValueError(f"'{name}' is in shared virtual memory; the kernel takes buffers")
            members += 0, offset, *fields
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
        program = Program(self.interface, self._rule, self._source, queue, as_gpu)
        return self._programs.setdefault((queue.context, queue.device), program)
