"""Orders launches on any queues, through the `events` of their arrays.

A launch joins the events of its inputs too, so that the next writer waits for it. Another reader need not wait.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import pyopencl as cl

_MAX_EVENTS = 8  # of one array; with more than 12, pyopencl's own calls would block
_MAX_READS = 256  # an older one counts as a write, which is safe


class _Read(NamedTuple):
    event: Any  # held, so that its id stays its own
    queue: Any


_reads: dict[int, _Read] = {}  # by the id of the event, oldest first
_lock = threading.Lock()


def launch_in_order(queue: Any, arrays: list[Any], outputs: list[Any], enqueue: Callable[[list[Any]], Any]) -> None:
    """`enqueue` takes the events to wait for, and returns its own. Nothing blocks."""
    written = {id(array.events): array.events for array in outputs}  # views of one array share a list
    read = {id(array.events): array.events for array in arrays if id(array.events) not in written}
    with _lock:
        # A full list is treated as written, which leaves it one event.
        written |= {key: read.pop(key) for key in list(read) if len(read[key]) >= _MAX_EVENTS}
        wait_for = [event for events in written.values() for event in events]
        wait_for += [event for events in read.values() for event in events if id(event) not in _reads]
        for other in {event.command_queue for event in wait_for} - {queue, None}:
            other.flush()  # or it might never start
        done = enqueue(wait_for)
        for events in written.values():
            _replace(events, [done])
        for events in read.values():
            _add_read(events, done, queue)
    if any(array.queue != queue for array in arrays):
        queue.flush()


def _add_read(events: list[Any], done: Any, queue: Any) -> None:
    """On an in-order queue, it stands for that queue's earlier reads."""
    is_in_order = not queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    kept = [each for each in events if not (is_in_order and id(each) in _reads and _reads[id(each)].queue == queue)]
    event = cl.Event.from_int_ptr(done.int_ptr)  # a second handle, since to the outputs `done` is a write
    _replace(events, [*kept, event])
    _reads[id(event)] = _Read(event, queue)
    if len(_reads) > _MAX_READS:
        del _reads[next(iter(_reads))]


def _replace(events: list[Any], new: list[Any]) -> None:
    for key in {*map(id, events)} - {*map(id, new)}:
        _reads.pop(key, None)
    events[:] = new
