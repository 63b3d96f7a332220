"""The buffers through which the launches of a plan pass their results."""

from typing import Any, NamedTuple

import pyopencl as cl

_COMPLETE = cl.command_execution_status.COMPLETE  # earlier states are greater, and errors less


class Workspace(NamedTuple):
    buffer: Any
    last: Any  # the event of the last launch that used it


class Workspaces:
    """One for each queue that is busy with a program's plans, so that no queue waits for another."""

    def __init__(self) -> None:
        self._kept: dict[Any, Workspace] = {}  # by queue

    def take(self, queue: Any, size: int) -> tuple[Any, list[Any]]:
        """A buffer of at least this size, and the events to wait for before it is written."""
        kept = self._kept.pop(queue, None) or self._take_idle()
        if kept and kept.buffer.size >= size:
            state = kept.last.command_execution_status
            if state >= _COMPLETE:  # where the last launch has failed, earlier ones may still run
                return kept.buffer, [] if state == _COMPLETE else [kept.last]
        # A power of two, so that growing sizes seldom allocate.
        return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 1 << (size - 1).bit_length()), []

    def keep(self, queue: Any, workspace: Workspace) -> None:
        self._kept[queue] = workspace

    def _take_idle(self) -> Workspace | None:
        idle = (queue for queue, kept in self._kept.items() if kept.last.command_execution_status <= _COMPLETE)
        return self._kept.pop(next(idle, None), None)
