"""The buffers through which the launches of a plan pass their results."""

from typing import Any, NamedTuple

import pyopencl as cl

_COMPLETE = cl.command_execution_status.COMPLETE  # earlier states are greater, and errors less


class Workspace(NamedTuple):
    buffer: Any
    queue: Any
    last: Any  # the event of the last launch that used it


class Workspaces:
    """One for each queue that is busy with a program's plans, so that no queue waits for another."""

    def __init__(self) -> None:
        self._kept: list[Workspace] = []

    def take(self, queue: Any, size: int) -> tuple[Any, list[Any]]:
        """A buffer of at least this size, and the events to wait for before it is written."""
        for kept in sorted(self._kept, key=lambda kept: kept.queue != queue):
            state = kept.last.command_execution_status
            if kept.queue == queue or state <= _COMPLETE:
                self._kept.remove(kept)
                # Where the last launch has failed, earlier ones may still run.
                if kept.buffer.size >= size and state >= _COMPLETE:
                    return kept.buffer, [] if state == _COMPLETE else [kept.last]
                break
        # A power of two, so that growing sizes seldom allocate.
        return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 1 << (size - 1).bit_length()), []

    def keep(self, workspace: Workspace) -> None:
        self._kept.append(workspace)
