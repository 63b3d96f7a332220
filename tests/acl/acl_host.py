"""Launches the copy kernels as the Arm Compute Library's host does, and compares every byte with NumPy's result.

Run as a script, for Oclgrind, it goes through all the scenarios.
"""

from pathlib import Path

import numpy as np
import pyopencl as cl

import ttlgen

SOURCE = (Path(__file__).parents[2] / "out/acl/copy_tensor.cl").read_text()
SIZES = {"uchar": 1, "char": 1, "ushort": 2, "short": 2, "half": 2, "uint": 4, "int": 4, "float": 4}
SIZES |= {"ulong": 8, "long": 8, "double": 8}


def build(context, **macros):
    options = ["-cl-std=CL1.2", "-Werror", *(f"-D{name}={value}" for name, value in macros.items())]
    return cl.Program(context, SOURCE).build(options)


class Tensor:
    """Random bits, with slack after rows and planes, in a buffer that ends at the last element."""

    def __init__(self, size, shape, offset, slack, seed):
        planes, rows, width = shape
        pitch = (width + slack) * size
        strides = (rows * pitch + slack * size, pitch, size)
        self.offset = offset * size
        length = self.offset + (planes - 1) * strides[0] + (rows - 1) * pitch + width * size
        self.memory = np.random.default_rng(seed).integers(256, size=length, dtype=np.uint8)
        self.array = np.ndarray(shape, f"u{size}", self.memory, self.offset, strides)

    def arguments(self, context, step):
        buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=self.memory)
        z, y, x = self.array.strides
        return [buffer, *map(np.uint32, (x, step * x, y, y, z, z, self.offset))]


class Host:
    def __init__(self, queue, type, **macros):
        self.queue, self.type, self.macros = queue, type, macros
        self.size = SIZES[type]
        self.lanes = 16 // self.size

    def kernel(self, name, **macros):
        return cl.Kernel(build(self.queue.context, DATA_TYPE=self.type, **self.macros, **macros), name)

    def check(self, kernel, shape, items, step, expect, out_shape=None, offsets=(0, 0), first_item=0):
        # With these slacks, successive rows and planes run through the pairs of alignments.
        source = Tensor(self.size, shape, offsets[0], 1 - shape[2] % 2, seed=1)
        out_shape = out_shape or shape
        target = Tensor(self.size, out_shape, offsets[1], 2 + out_shape[2] % 2, seed=2)
        inputs, outputs = (tensor.arguments(self.queue.context, step) for tensor in (source, target))
        # One local size, since PoCL compiles again for each.
        kernel(self.queue, (items, *shape[1::-1]), (1, 1, 1), *inputs, *outputs, global_offset=(first_item, 0, 0))
        result = np.empty_like(target.memory)
        cl.enqueue_copy(self.queue, result, outputs[0])
        expect(target.array, source.array)
        np.testing.assert_array_equal(result, target.memory)


def whole_tensor(host):
    kernel = host.kernel("copy_tensor", VEC_SIZE=host.lanes)
    for items in 1, 2, 3:
        host.check(kernel, (16, 16, items * host.lanes), items, host.lanes, np.copyto)
    for offsets in np.ndindex(5, 5):  # a row at the very end of its buffer, where reading too far shows
        host.check(kernel, (1, 1, 40 * host.lanes), 40, host.lanes, np.copyto, offsets=offsets)

    # The library's host uses neither gaps between work-items nor a global offset, but the arguments allow them.
    for step, first_item in (host.lanes + 1, 0), (host.lanes, 1):
        xs = [item * step + lane for item in range(first_item, first_item + 3) for lane in range(host.lanes)]

        def expect(target, source, xs=xs):
            target[..., xs] = source[..., xs]

        host.check(kernel, (2, 3, xs[-1] + 1), 3, step, expect, first_item=first_item)


def window(host):
    width = 4 * host.lanes - 1
    kernel = host.kernel("copy_tensor", VEC_SIZE=host.lanes, LAST_ACCESSED_X=width - host.lanes)
    host.check(kernel, (16, 16, width), 4, host.lanes, np.copyto)
    for offsets in np.ndindex(4, 4):  # with spare work-items, as when the global size is rounded up
        host.check(kernel, (1, 1, width), 8, host.lanes, np.copyto, offsets=offsets)


def narrow_window(host):
    # LAST_ACCESSED_X means nothing without VEC_SIZE.
    host.check(host.kernel("copy_tensor", LAST_ACCESSED_X=0), (2, 3, 3), 3, 1, np.copyto, offsets=(1, 2))


def three_lanes(host):
    host.check(host.kernel("copy_tensor", VEC_SIZE=3, LAST_ACCESSED_X=8), (2, 3, 11), 4, 3, np.copyto)


def _padded(host, padding, **macros):
    """The padding is listed as the host lists it, from x to the batches."""
    shape = (2 if "DEPTH" in macros else 1, 3, 4, 3 * host.lanes)
    macros |= {f"PAD{axis}{side}": padding[axis][side] for axis in range(4) for side in range(2)}
    kernel = host.kernel("copy_pad_tensor", VEC_SIZE=host.lanes, **macros)
    inside = np.pad(np.ones(shape, bool), padding[::-1])
    inside = inside.reshape(-1, *inside.shape[2:])

    def expect(target, source):
        target[inside] = source.ravel()

    host.check(kernel, (shape[0] * shape[1], *shape[2:]), 3, host.lanes, expect, inside.shape)


def padded_planes(host):
    _padded(host, [(3, 2), (1, 2), (2, 1), (0, 0)], LAST_ACCESSED_X=0)  # which this kernel ignores


def padded_planes_in_batches(host):
    _padded(host, [(0, 1), (0, 0), (1, 2), (0, 0)], DEPTH=3)


def padded_batches(host):
    _padded(host, [(1, 0), (2, 0), (2, 1), (2, 1)], DEPTH=3)


# Each is a scenario, a type, and whether to realign rows, as GPUs do by default.
CASES = [
    *((whole_tensor, type, 1) for type in ("uchar", "half", "float", "long")),
    *((window, type, 1) for type in ("char", "short", "int")),
    (whole_tensor, "uchar", 0),
    (window, "ushort", 0),
    (narrow_window, "ulong", 1),
    (three_lanes, "uint", 0),
    (padded_planes, "uchar", 1),
    (padded_planes_in_batches, "float", 0),
    (padded_batches, "half", 0),
]

if __name__ == "__main__":
    queue = ttlgen.default_queue()
    for scenario, type, realign in CASES:
        scenario(Host(queue, type, REALIGN_ROWS=realign))
    print(queue.device.name)
