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
def test_a_split_row(write_spec):
    tensors = {"inputs": {"src": "short"}, "outputs": {"dst": {"type": "int", "axes": ["y"]}}}
    spec = write_spec("dst = row_argmin(src);", **tensors, schedule=split_rows.SCHEDULE)
    split_rows.check(spec, 3, (Case((16001, 2, 1), start=1, extreme=True), Case((8192, 2, 1))))
