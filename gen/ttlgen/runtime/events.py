"""Orders launches on any queues, through the `events` of their arrays.

A launch joins the events of its inputs too, so that the next writer waits for it. Another reader need not wait.
"""

import threading
from collections.abc import Callable
from typing import Any

import pyopencl as cl

_MAX_EVENTS = 8  # of one array; with more than 12, pyopencl's own calls would block
_MAX_READS = 256  # an older one counts as a write, which is safe
OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE

# The events that are reads, oldest first, with their queues. The key is the id of the event, which the value holds.
_reads: dict[int, tuple[Any, Any]] = {}
_lock = threading.Lock()

Events = list[Any]


def launch_in_order(queue: Any, arrays: list[Any], outputs: list[Any], enqueue: Callable[[Events], Events]) -> Events:
    """`enqueue` takes the events to wait for, and returns its own, in order. Threads take turns. Nothing blocks."""
    written = {id(array.events) for array in outputs}
    lists = {id(array.events): array.events for array in arrays}  # views of one array share a list
    is_in_order = not queue.properties & OUT_OF_ORDER
    with _lock:
        wait_for, updates = [], []
        for key, events in lists.items():
            is_read = key not in written and len(events) < _MAX_EVENTS  # a write leaves a full list one event
            kept = []
            for event in events:
                read = _reads.get(id(event))
                if not (read and is_read):
                    wait_for.append(event)
                # An in-order queue's newest read stands for its earlier ones.
                if is_read and not (read and is_in_order and read[1] == queue):
                    kept.append(event)
                elif read:
                    del _reads[id(event)]
            updates.append((events, kept, is_read))
        for event in wait_for:
            if (other := event.command_queue) and other != queue:
                other.flush()  # or it might never start
        launched = enqueue(wait_for)
        done = launched[-1]
        for events, kept, is_read in updates:
            events[:] = *kept, _as_read(done, queue) if is_read else done
    for array in arrays:
        if array.queue is not queue:
            queue.flush()  # so that the array's own queue can wait for this one
            break
    return launched


def _as_read(done: Any, queue: Any) -> Any:
    event = cl.Event.from_int_ptr(done.int_ptr)  # a second handle, since to the outputs `done` is a write
    _reads[id(event)] = event, queue
    if len(_reads) > _MAX_READS:
        del _reads[next(iter(_reads))]
    return event
