"""The order of launches on several queues. A user event holds one launch back while later ones get their chance."""

import numpy as np
import pyopencl as cl
import pytest
from pyopencl.array import to_device

import ttlgen

OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
COMPLETE = cl.command_execution_status.COMPLETE


@pytest.fixture(scope="module")
def plus_one(kernel):
    return kernel("dst = src + 1;", "opencl")


@pytest.fixture(params=["two queues", "out of order"])
def queues(request):
    context = ttlgen.default_queue().context
    if request.param == "two queues":
        return cl.CommandQueue(context), cl.CommandQueue(context)
    if not context.devices[0].queue_properties & OUT_OF_ORDER:
        pytest.skip("the device has no out-of-order queues")
    return (cl.CommandQueue(context, properties=OUT_OF_ORDER),) * 2


@pytest.fixture
def gate(queues):
    event = cl.UserEvent(queues[0].context)
    yield event
    if event.command_execution_status != COMPLETE:
        event.set_status(COMPLETE)


def filled(queue, *values):
    return [to_device(queue, np.full((2, 8), value, np.uint8)) for value in values]


@pytest.mark.parametrize("readers", [0, 20])
def test_a_writer_waits_for_earlier_readers(plus_one, queues, gate, readers):
    first, second = queues
    (middle, out), (late, free) = filled(first, 10, 0), filled(second, 50, 0)
    out.add_event(gate)
    plus_one(src=middle[:], dst=out)
    for _ in range(readers):
        plus_one(src=middle.with_queue(second), dst=free)
    plus_one(src=late, dst=middle)
    plus_one(src=late.with_queue(cl.CommandQueue(first.context))).finish()  # time for the writer to run too early
    gate.set_status(COMPLETE)
    assert (out.get() == 11).all()
    assert (middle.get() == 51).all()


def test_readers_do_not_wait_for_each_other(plus_one, queues, gate):
    src, held = filled(queues[0], 10, 0)
    held.add_event(gate)
    plus_one(src=src, dst=held)
    result = plus_one(src=src.with_queue(cl.CommandQueue(src.context)))  # an out-of-order queue may still keep order
    result.finish()
    assert held.events[0] in src.events
    assert held.events[0].command_execution_status != COMPLETE
    gate.set_status(COMPLETE)
    assert (result.get() == 11).all()


def test_a_reader_waits_for_a_launch_that_read_and_wrote_one_array(plus_one, queues, gate):
    (both,) = filled(queues[0], 10)
    both.add_event(gate)
    plus_one(src=both[:1], dst=both[1:])
    (written,) = both.events
    result = plus_one(src=both.with_queue(queues[1]))
    assert both.events[0] is written
    gate.set_status(COMPLETE)
    assert result.get()[:, 0].tolist() == [11, 12]


def test_events_stay_few_and_calls_do_not_block(plus_one, queues, gate):
    (src,) = filled(queues[0], 10)
    src.add_event(gate)
    results = []
    for call in range(300):
        results.append(plus_one(src=src.with_queue(queues[call % 2])))
        assert len(src.events) <= 8
    gate.set_status(COMPLETE)
    assert all((result.get() == 11).all() for result in results)
