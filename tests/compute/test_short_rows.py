"""A short row's last vector may run on into the next row. Results must not depend on how the rows lie."""

import itertools

import numpy as np
import pytest
from builds import build, fenced
from numpy.testing import assert_allclose, assert_array_equal

WIDTHS, HEIGHT = (1, 3, 8, 9, 17, 63, 250, 300, 390), 75
GAIN = {"type": "float", "axes": ["x"]}


def laid_out(values, gap):
    """In memory that ends with the last row, and has `gap` marked elements after each of the others."""
    height, width = values.shape
    memory = fenced(4 * (height * (width + gap) - gap), at_end=True).view(np.float32)
    memory[:] = -7
    rows = np.lib.stride_tricks.as_strided(memory, values.shape, (4 * (width + gap), 4))
    rows[:] = values
    return rows, memory


@pytest.mark.parametrize("how", ["gcc", "sse2"])
def test_dense_and_padded_rows_in_any_mixture(write_spec, how):
    text = "dst = (src - row_max(src)) / sqrt(row_sum(src * src)) + gain(1, 0);"
    spec = write_spec(text, inputs={"src": "float", "gain": GAIN}, outputs={"dst": "float"}, border="clamp")
    kernel, random = build(spec, "subject", how), np.random.default_rng(0)
    for width, src_gap, dst_gap in itertools.product(WIDTHS, (0, 5), (0, 3, None)):
        values, gain = random.random((HEIGHT, width), np.float32) + 1, random.random(width, np.float32)
        src, memory = laid_out(values, src_gap)
        dst, memory = (src, memory) if dst_gap is None else laid_out(values * 0, dst_gap)
        kernel(src=src, gain=gain, dst=dst)
        scaled = (values - values.max(1, keepdims=True)) / np.linalg.norm(values, axis=1, keepdims=True)
        assert_allclose(dst, scaled + np.append(gain[1:], gain[-1]), atol=1e-6)
        assert np.count_nonzero(memory == -7) == memory.size - dst.size


def test_two_outputs_of_which_one_is_dense(write_spec):
    text = "low = src - row_min(src); high = row_max(src) - src;"
    spec = write_spec(text, inputs={"src": "float"}, outputs={"low": "float", "high": "float"})
    kernel, random = build(spec, "subject", "gcc"), np.random.default_rng(0)
    for width, gaps in itertools.product(WIDTHS, ((0, 3), (3, 0))):
        src = random.random((HEIGHT, width), np.float32)
        low, high = (laid_out(src * 0, gap)[0] for gap in gaps)
        kernel(src=src, low=low, high=high)
        assert_array_equal(low, src - src.min(1, keepdims=True))
        assert_array_equal(high, src.max(1, keepdims=True) - src)
