"""Where kernels are checked and timed: this process's threads, or an OpenCL device."""

import functools
import os
import re
from typing import TYPE_CHECKING, Any, cast

from ttlgen.measure import timing
from ttlgen.measure.timing import Timer
from ttlgen.measure.workload import Workload
from ttlgen.runtime.build import Recipe
from ttlgen.runtime.kernel import Kernel
from ttlgen.runtime.kernels import kernel_for
from ttlgen.spec.schema import Kind, Target

if TYPE_CHECKING:
    from ttlgen.runtime.opencl import OpenClKernel


class Device:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.queue: Any = None
        self.kind: Kind = "c"
        if target == "c":
            asked = re.match(r"\s*[1-9][0-9]*", os.environ.get("OMP_NUM_THREADS", ""))
            self.threads = int(asked[0]) if asked else os.cpu_count() or 1
            self.name = f"C on {self.threads} thread{'s' * (self.threads > 1)}"
        else:
            from ttlgen.runtime.opencl import is_gpu

            self.queue = timing.profiling_queue()
            self.kind = "gpu" if is_gpu(self.queue.device) else "cpu"
            self.threads, self.name = self.queue.device.max_compute_units, self.queue.device.name

    def kernel(self, recipe: Recipe, schedule: Kind | None = None) -> Kernel:
        return kernel_for(recipe, self.target, self.queue, None if schedule is None else schedule == "gpu")

    def placed(self, work: Workload) -> dict[str, Any]:
        """The workload's arguments, with its arrays on this device."""
        if not self.queue:
            return {**work.arrays, **work.scalars}
        from pyopencl.array import to_device

        return {**{name: to_device(self.queue, array) for name, array in work.arrays.items()}, **work.scalars}

    def timer(self, kernel: Kernel, arguments: dict[str, Any], packed: str | None = None) -> Timer:
        arguments = arguments | ({packed: kernel.pack(**{packed: arguments[packed]})} if packed else {})
        if not self.queue:
            return timing.wall_timer(lambda: kernel(**arguments))

        def launch() -> list[Any]:
            kernel(**arguments)
            return cast("OpenClKernel", kernel).last_events

        return timing.event_timer(launch)

    def copy_timer(self, moved: int) -> Timer:
        """Of a copy that reads and writes this many bytes in all. PoCL's own copy would use one thread."""
        size = max(moved // 2, 1)
        return timing.device_copy(size, self.queue) if self.kind == "gpu" else timing.host_copy(size, self.threads)


device_for = functools.cache(Device)
