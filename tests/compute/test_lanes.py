"""`word` asks for lanes of a size. No size may change a result."""

import builds
import numpy as np
import pytest

from toolchain import require, require_opencl_cpu

SPEC = """
kernels:
  subject:
    inputs:
      a: char
      pairs: {{type: uchar, channels: 2, step: [1/2, 1]}}
      wide: {{type: short, step: [2, 1]}}
    outputs:
      colour: {{type: char, channels: 3}}
      planes: {{type: uchar, channels: 2, planar: true}}
      real: float
    border: wrap
    schedule: {{c: {{word: {word}, strip: 32}}, cpu: {{word: {word}, strip: 32}}}}
    compute: |
      char column = a(0,-1) + 3 * a(0,1);
      colour[0] = column(-3,0) - column(1,0);
      colour[1] = saturate(wide(1,0) >> 7);
      colour[2] = x & 1 ? a : y & 1 ? 5 : x;
      planes[0] = pairs[0] + a(5,0);
      planes[1] = pairs[1] ^ wide;
      real = a * 0.5f;
"""


@pytest.mark.parametrize("how", ["gcc", "clang-ubsan", "opencl"])
@pytest.mark.parametrize("word", [2, 4])
@pytest.mark.slow
def test_lanes_change_no_result(tmp_path, word, how):
    if how == "opencl":
        require_opencl_cpu()
    else:
        require(builds.COMPILERS[how][0])
    (tmp_path / "spec.yaml").write_text(SPEC.format(word=word))
    kernel = builds.build(tmp_path / "spec.yaml", "subject", how)
    random = np.random.default_rng(word)
    for width in (1, 2, 3, 5, 32, 67, 130):
        a = random.integers(-128, 128, (4, width), np.int8)
        pairs = random.integers(0, 256, (4, (width + 1) // 2, 2), np.uint8)
        wide = random.integers(-(2**15), 2**15, (4, 2 * width), np.int16)
        colour, planes, real = kernel(a=a, pairs=pairs, wide=wide)

        y, x = np.indices(a.shape)
        column, doubled = np.roll(a, 1, 0) + 3 * np.roll(a, -1, 0), pairs.repeat(2, 1)[:, :width]
        assert np.array_equal(colour[..., 0], np.roll(column, 3, 1) - np.roll(column, -1, 1))
        assert np.array_equal(colour[..., 1], (wide[:, 1::2] >> 7).clip(-128, 127))
        assert np.array_equal(colour[..., 2], np.where(x & 1, a, np.where(y & 1, 5, x)).astype(np.int8))
        assert np.array_equal(planes[0], (doubled[..., 0] + np.roll(a, -5, 1)).astype(np.uint8))
        assert np.array_equal(planes[1], (doubled[..., 1] ^ wide[:, ::2]).astype(np.uint8))
        assert np.array_equal(real, a / 2)
