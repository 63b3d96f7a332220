"""Where OpenCL on a CPU keeps a thread's scratch memory.

Private memory is the thread's stack, which may be small, and local memory may be small too. So a file has a few
schedules, and a device builds the first that it has room for.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

STACK_BYTES = 48 << 10
_SMALL_CACHE = 256 << 10  # PoCL offers a second-level cache's worth of local memory, and few are smaller

Schedule = TypeVar("Schedule")


class Variant(NamedTuple):
    schedule: Any
    local_bytes: int = 0  # 0 for private memory


def variants(shrinking: Iterable[Schedule], size: Callable[[Schedule], int], is_opencl: bool) -> list[Variant]:
    """`shrinking` gives the best schedule, and then ever smaller ones. The last variant needs no local memory.

    C has a heap, so it takes just the best.
    """
    found: list[Variant] = []
    for schedule in shrinking:
        if not is_opencl or size(schedule) <= STACK_BYTES:
            break
        if not found or _cache_for(size(schedule)) < _cache_for(found[-1].local_bytes):
            found.append(Variant(schedule, size(schedule)))
    return [*found, Variant(schedule)]


def local_sizes(among: Iterable[Variant]) -> list[int]:
    """For the launch rule, with the largest first."""
    return sorted({variant.local_bytes for variant in among} - {0}, reverse=True)


def _cache_for(size: int) -> int:
    return max(1 << (size - 1).bit_length(), _SMALL_CACHE)
