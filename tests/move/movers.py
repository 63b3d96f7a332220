"""Builds the kernels that the tests of copy, pad and scale share, and runs them on views inside guarded memory."""

import ctypes
import functools
import math
import mmap
import os
import platform
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import yaml

from toolchain import require_opencl_cpu
from ttlgen import default_queue
from ttlgen.runtime.kernels import kernel_for, recipes
from ttlgen.runtime.opencl import OpenClKernel
from ttlgen.spec import model

TARGETS = ("c", "cpu", "gpu")  # the last two are OpenCL's schedules; a GPU's runs on whatever device there is
_LIBC = ctypes.CDLL(None)

# Builds that choose their vectors as they run, that have vectors of 32 and of 16 bytes, and that have no byte shuffles.
BASELINE, AVX2, NARROW, SSE2 = (
    flags if platform.machine() == "x86_64" else ""
    for flags in (
        "-march=x86-64",
        "-mno-avx512f -DTTLGEN_NO_DISPATCH",
        "-mno-avx -DTTLGEN_NO_DISPATCH",
        "-march=x86-64 -DTTLGEN_NO_DISPATCH",
    )
)


def recipe_of(**keys):
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "spec.yaml")
        spec.write_text(yaml.safe_dump({"kernels": {"mover": keys}}), encoding="utf-8")
        return recipes(model.load(spec))[0]


def queue_for(target):
    if target in ("c", "plain"):
        return None
    if target == "cpu":
        require_opencl_cpu()
    return default_queue()


def kernel(target, flags="", **keys):
    """The target `plain` is C with that key, and held to the standard."""
    if target == "plain":
        flags, keys = f"{flags} -std=c11 -pedantic-errors", keys | {"plain": True}
    return _built(target, flags, yaml.safe_dump(keys))


@functools.cache
def _built(target, flags, text):
    recipe = recipe_of(**yaml.safe_load(text))
    with mock.patch.dict(os.environ, CFLAGS=f"-Wall -Wextra -Werror {flags}"):
        if not queue_for(target):
            return kernel_for(recipe, "c")
        return OpenClKernel(recipe, as_gpu=target == "gpu")


def noise(random, shape, dtype):
    """Any bits at all, in memory of their own, which starts or ends at a page that may not be touched."""
    size, page = math.prod(np.atleast_1d(shape)) * np.dtype(dtype).itemsize, mmap.PAGESIZE
    end = page + size + -size % page
    memory = mmap.mmap(-1, end + page)
    for guard in 0, end:
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory, guard))
        assert _LIBC.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(page), 0) == 0
    result = np.ndarray(shape, dtype, memory, page if random.integers(3) == 0 else end - size)
    result.reshape(-1).view(np.uint8)[...] = random.integers(0, 256, result.nbytes, np.uint8)
    return result


def inset(random, shape, dtype, dense=0):
    """An array of noise with random margins along all but its last `dense` axes."""
    margins = random.integers(0, 3, (len(shape), 2))
    margins[len(shape) - dense :] = 0
    whole = noise(random, np.add(shape, margins.sum(1)), dtype)
    return whole[tuple(slice(before, before + size) for (before, _), size in zip(margins, shape, strict=True))]


def memory_of(view):
    return view.base if isinstance(view.base, np.ndarray) else view


def offset_of(view):
    return view.ctypes.data - memory_of(view).ctypes.data


def call(target, mover, src, dst, **more):
    """Runs the kernel on the views as they lie, and checks that it writes nothing around dst."""
    before = memory_of(dst).copy()
    if queue := queue_for(target):
        from pyopencl import array

        buffers = [array.to_device(queue, memory_of(view)) for view in (src, dst)]
        there = [
            array.Array(queue, view.shape, view.dtype, strides=view.strides, data=buffer.data, offset=offset_of(view))
            for view, buffer in zip((src, dst), buffers, strict=True)
        ]
        mover(src=there[0], dst=there[1], **more)
        memory_of(dst)[...] = buffers[1].get()
    else:
        mover(src=src, dst=dst, **more)
    np.ndarray(dst.shape, dst.dtype, before, offset_of(dst), dst.strides)[...] = dst
    assert before.tobytes() == memory_of(dst).tobytes(), "it wrote outside dst"
    return dst


def assert_same_bits(got, wanted):
    bits = f"u{got.itemsize}"
    np.testing.assert_array_equal(got.view(bits), wanted.view(bits), f"strides {wanted.strides} to {got.strides}")
