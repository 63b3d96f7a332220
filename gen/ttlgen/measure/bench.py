"""Times kernels, once they have been checked."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ttlgen.errors import Error
from ttlgen.measure.device import Device, device_for
from ttlgen.measure.selection import Selected
from ttlgen.measure.timing import steady_times
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.measure.workload import workload
from ttlgen.runtime.build import Recipe

_SECONDS = 0.3  # for each kernel and size
HEADING = f"{'kernel':28} {'size':>16} {'time':>13} {'GB/s':>8} {'of copy':>8} {'GFLOP/s':>9}  device"


class Measurement(NamedTuple):
    kernel: str
    target: str
    device: str
    size: tuple[int, ...]
    seconds: float
    gigabytes_per_second: float  # read and written
    share_of_copy: float
    gigaflops: float | None

    def __str__(self) -> str:
        size, flops = "x".join(map(str, self.size)), f"{self.gigaflops:.1f}" if self.gigaflops else "-"
        speed = f"{1e6 * self.seconds:10.1f} us {self.gigabytes_per_second:8.1f} {self.share_of_copy:8.0%} {flops:>9}"
        return f"{self.kernel:28} {size:>16} {speed}  {self.device}"


def bench_all(selection: Iterable[Selected], sizes: Sequence[Sequence[int]]) -> Iterator[Measurement | Error]:
    for _, recipe, target in selection:
        yield from _bench(recipe, device_for(target), sizes)


def _bench(recipe: Recipe, device: Device, sizes: Iterable[Sequence[int]]) -> Iterator[Measurement | Error]:
    """A wrong kernel gives an error, and no time."""
    name, kernel = recipe.design.interface.name, device.kernel(recipe)
    if failure := first_problem(kernel, device.target, device.queue, trials_of(recipe.design)):
        yield failure
        return
    for size in sizes:
        work = workload(recipe.design, tuple(size))
        timer = device.timer(kernel, device.placed(work), work.extents.packed)
        timers = {"kernel": timer, "copy": device.copy_timer(work.bytes)}
        seconds, copy = steady_times(timers, _SECONDS).values()
        rates = work.bytes / seconds / 1e9, copy / seconds, work.extents.operations / seconds / 1e9 or None
        yield Measurement(str(name), device.target, device.name, work.extents.size, seconds, *rates)
