"""`row_argmin` and `row_argmax`, against NumPy."""

import builds
import numpy as np
import pytest
import split_rows
from numpy.testing import assert_array_equal

from toolchain import ROOT
from ttlgen.measure.operators.compute import Case

SHAPES = (1, 1), (70, 5), (9, 37), (3, 256), (11, 1021), (9, 70001)


@pytest.mark.parametrize("how", ["gcc", *(pytest.param(how, marks=pytest.mark.slow) for how in ("cpu", "gpu"))])
def test_shipped_argmax_takes_the_first_and_skips_nan(how):
    argmax, random = builds.build(ROOT / "specs/kernels/argmax.yaml", "argmax", how), np.random.default_rng(0)
    for shape in SHAPES:
        src = random.integers(shape[1] // 3 + 1, size=shape).astype(np.float32)  # so that maxima tie
        src[:, 1::3] = np.nan
        assert_array_equal(argmax(src=src), np.nanargmax(src, 1))
    odd = np.float32([[np.nan] * 3, [np.nan, -np.inf, -np.inf], [-1, -0.0, 0.0], [0, 1, np.inf]])
    assert_array_equal(argmax(src=odd), [-1, 1, 1, 2])
    assert_array_equal(argmax(src=odd[:, :0]), [-1] * 4)
    late = np.where(np.arange(9000) < np.c_[[0, 17, 40, 4500, 9000]], np.nan, -np.inf).astype(np.float32)
    assert_array_equal(argmax(src=late), [0, 17, 40, 4500, -1])


@pytest.mark.parametrize("how", ["gcc", "plain"])
def test_bytes_with_channels_and_other_forms(write_spec, how):
    text = "long low = row_argmin(src); dst = x - low(5,1) + row_argmax(row_prefix_sum(src - 128));"
    tensors = {"inputs": {"src": {"type": "uchar", "channels": 2}}, "outputs": {"dst": {"type": "int", "channels": 2}}}
    kernel = builds.build(write_spec(text, **tensors, border="wrap", plain=how == "plain"), "subject", how)
    for height, width in SHAPES:
        random = np.random.default_rng(0)
        src = random.integers(1, 256, (height, width, 2), np.uint8)
        src[np.arange(height), random.integers(width, size=height)] = 0
        found = (src.astype(int) - 128).cumsum(1).argmax(1) - np.roll(src.argmin(1), -1, 0)
        assert_array_equal(kernel(src=src), np.arange(width)[:, None] + found[:, None])


@pytest.mark.slow
@pytest.mark.parametrize("how", ["clang-ubsan", "sse2"])
def test_each_width_of_lane(write_spec, how):
    """Half of the rows have only the value that a search starts from."""
    types = {"char": np.int8, "ushort": np.uint16, "ulong": np.uint64, "half": np.float16, "double": np.float64}
    inputs, outputs = {f"a_{t}": t for t in types}, {f"i_{t}": {"type": "long", "axes": ["y"]} for t in types}
    text = "".join(f"i_{t} = row_argmin(a_{t});" for t in types)
    kernel, random = (
        builds.build(write_spec(text, inputs=inputs, outputs=outputs), "subject", how),
        np.random.default_rng(0),
    )
    for shape in SHAPES:
        arrays = [random.integers(120, size=shape).astype(dtype) for dtype in types.values()]
        for array in arrays:
            array[1::2] = np.inf if array.dtype.kind == "f" else np.iinfo(array.dtype).max
        assert_array_equal(kernel(**dict(zip(inputs, arrays, strict=True))), [array.argmin(1) for array in arrays])


@pytest.mark.slow
def test_a_total_of_positions_in_long_rows(kernel):
    src = np.zeros((2, 70001), np.uint8)
    src[0, 69000] = src[1, 40000] = 1
    assert kernel("dst = total_max(row_argmax(src));", outputs={"dst": {"type": "long", "axes": []}})(src=src) == 69000


@pytest.mark.slow
def test_a_split_row(write_spec):
    tensors = {"inputs": {"src": "short"}, "outputs": {"dst": {"type": "int", "axes": ["y"]}}}
    spec = write_spec("dst = row_argmin(src);", **tensors, schedule=split_rows.SCHEDULE)
    split_rows.check(spec, 3, (Case((16001, 2, 1), start=1, extreme=True), Case((8192, 2, 1))))
