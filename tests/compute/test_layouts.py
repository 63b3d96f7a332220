"""Every operator gives the same values for NumPy arrays of any layout."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ttlgen

SPEC = """
kernels:
  rows:
    inputs: {src: {type: int, channels: 3, planar: true}, g: int}
    outputs: {dst: {type: int, channels: 3, planar: true}}
    compute: dst = src * g;
  volume:
    inputs: {src: {type: int, channels: 2}, g: {type: int, axes: [y, z]}}
    outputs: {dst: {type: int, channels: 2}}
    params: {w: {type: int, size: 6}}
    compute: dst = src * g + w[x + channel];
  product:
    op: gemm
    type: float
    inputs: {each: float, column: {type: float, axes: [x]}, row: {type: float, axes: [y]}}
    compute: c = product + each * column - row;
  moved: {op: copy, type: int}
  padded: {op: pad, type: int, channels: 2, planar: true, border: wrap}
  doubled: {op: scale, type: uchar, channels: 3, interpolation: nearest}
"""


class Arrays:
    """Draws small arrays whose batch axes broadcast together, each in a layout of its own."""

    def __init__(self, seed, dtype):
        self.random, self.dtype = np.random.default_rng(seed), np.dtype(dtype)
        self.batch = self.sizes(self.random.integers(3))

    def sizes(self, count):
        return tuple(self.random.integers(1, 4, count).tolist())

    def input(self, *shape, has_batch=True):
        batch = self.batch[self.random.integers(len(self.batch) + 1) :] if has_batch else ()
        shape = *self._some_ones(batch), *shape
        return np.broadcast_to(self.output(self._some_ones(shape)), shape)

    def output(self, shape):
        """Its axes lie in any order and direction, with gaps, and perhaps off their alignment."""
        random, strides, extent, offset = self.random, [0] * len(shape), self.dtype.itemsize, 0
        for axis in random.permutation(len(shape)) if random.random() < 0.4 else reversed(range(len(shape))):
            step = (extent + (random.random() < 0.03)) * random.choice((1, 1, 1, 1, 1, -1, 2))
            strides[axis], extent = step if shape[axis] > 1 else random.integers(-9, 9), abs(step) * shape[axis]
            offset += max(-step, 0) * (shape[axis] - 1)
        array = np.ndarray(shape, self.dtype, bytearray(extent + 1), offset + (random.random() < 0.1), strides)
        array[...] = random.integers(0, 99, shape)
        return array

    def _some_ones(self, shape):
        return tuple(1 if self.random.random() < 0.2 else size for size in shape)


def rows(arrays):
    (height, width), g_is_row = arrays.sizes(2), arrays.random.random() < 0.5
    if g_is_row:  # one planar row, so all the other axes of g are batches
        src, g = arrays.input(3, width, has_batch=False), arrays.input(width)
        return {"src": src, "g": g}, src * g[..., None, :]
    src, g = arrays.input(3, height, width), arrays.input(height, width)
    return {"src": src, "g": g}, src * g[..., None, :, :]


def volume(arrays):
    depth, height, width = arrays.sizes(3)
    src, g, w = arrays.input(depth, height, width, 2), arrays.input(depth, height), arrays.input(2, 3, has_batch=False)
    return {"src": src, "g": g, "w": w}, src * g[..., None, None] + w.ravel()[np.arange(width)[:, None] + [0, 1]]


def product(arrays):
    m, n, k = arrays.sizes(3)
    a, b, each, column, row = (arrays.input(*shape) for shape in ((m, k), (k, n), (m, n), (n,), (m,)))
    given = {"a": a, "b": b, "each": each, "column": column, "row": row}
    expected = a @ b + each * column[..., None, :] - row[..., None]
    if arrays.random.random() < 0.5:
        c = arrays.output((*arrays.batch, m, n))
        return given | {"c": c, "beta": 2}, expected + 2 * c
    return given, expected


def moved(arrays):
    src = arrays.input(*arrays.sizes(arrays.random.integers(3)))
    return {"src": src}, src


def padded(arrays):
    src = arrays.input(2, *arrays.sizes(2))
    expected = np.pad(src, [(0, 0)] * (src.ndim - 2) + [(2, 0), (1, 1)], "wrap")
    return {"src": src, "left": 1, "top": 2, "dst": arrays.output((*arrays.batch, *expected.shape[-3:]))}, expected


def doubled(arrays):
    src = arrays.input(*arrays.sizes(2), 3)
    expected = src.repeat(2, -2).repeat(2, -3)
    return {"src": src, "dst": arrays.output((*arrays.batch, *expected.shape[-3:]))}, expected


@pytest.mark.parametrize(
    ("draw", "dtype"), [(rows, "i4"), (volume, "i4"), (product, "f4"), (moved, "i4"), (padded, "i4"), (doubled, "u1")]
)
@pytest.mark.slow
def test_any_layout_gives_what_numpy_gives(tmp_path, monkeypatch, target, draw, dtype):
    monkeypatch.setenv("CFLAGS", "-O0")  # only the time to build is at stake
    (tmp_path / "spec.yaml").write_text(SPEC, encoding="utf-8")
    kernel, output = ttlgen.load(tmp_path / "spec.yaml", target)[draw.__name__], "c" if draw is product else "dst"
    for seed in range(200):
        arrays = Arrays(seed, dtype)
        given, expected = draw(arrays)
        if seed % 2:
            given.setdefault(output, arrays.output(expected.shape))
        if output in given:
            expected = np.broadcast_to(expected, given[output].shape)
        for _ in range(1 if "beta" in given else 2):  # a repeated call takes a shortcut
            assert_array_equal(kernel(**given), expected, f"seed {seed}")
