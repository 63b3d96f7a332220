"""Positions and offsets beyond 32 bits, in little memory."""

import mmap

import numpy as np
import pyopencl as cl
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

import ttlgen

LARGE = 2**32 + 77


def sparse(size):
    """Zeros, which take memory only where they are written."""
    no_reserve = 0x4000
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | no_reserve), np.uint8)


@pytest.mark.parametrize("scheme", ["direct", "double"])
def test_rows_and_batches_far_apart(kernel, scheme):
    strides = 3 * LARGE, 2**31 + 5, 1
    src, dst = (as_strided(sparse(6 * LARGE), (2, 4, 99), strides) for _ in range(2))
    src[...] = np.random.default_rng(0).integers(0, 100, src.shape)
    kernel("dst = src + src(1,-1);", scheme=scheme, border="wrap")(src=src, dst=dst)
    assert_array_equal(dst, src + np.roll(src, (1, -1), (1, 2)))


def test_a_row_of_more_than_2_to_the_32_elements(kernel):
    function = kernel("last = row_max(x);", inputs={}, outputs={"last": {"type": "long", "axes": ["y"]}}, shape=[LARGE])
    assert function(last=np.zeros(1, np.int64)) == LARGE - 1


def test_more_than_2_to_the_32_elements_in_all(kernel):
    outputs = {"dst": {"type": "int", "axes": ["y"]}}
    row = np.arange(2**14).astype(np.uint8)
    got = kernel("dst = row_max(src) + y;", outputs=outputs)(src=np.broadcast_to(row, (2**18 + 1, 2**14)))
    assert_array_equal(got, 255 + np.arange(2**18 + 1))


def test_offsets_beyond_2_gib_on_a_device(kernel):
    queue = ttlgen.default_queue()
    stride = min(LARGE, queue.device.max_mem_alloc_size - 64)
    if stride < 2**31:
        pytest.skip("the device has no buffers of more than 2 GiB")
    function, buffer = kernel("dst = src(0,1);", "opencl"), cl.Buffer(queue.context, 0, stride + 3)
    for offset, row in (0, b"abc"), (stride, b"def"):
        cl.enqueue_copy(queue, buffer, row, dst_offset=offset)
    src = cl.array.Array(queue, (2, 3), np.uint8, strides=(stride, 1), data=buffer)
    assert function(src=src).get().tobytes() == b"def\0\0\0"
