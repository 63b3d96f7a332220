"""Locals that are read at an offset: in loops, branches and functions, and after assignments."""

import builds
import numpy as np
import pytest
from numpy.testing import assert_array_equal

TEXT = """
int sum = src;
for (int k = 1; k < 8; k *= 2) sum += sum(k,0);
if (src & 1) {
  int parts[2] = {sum, src};
  if (src & 2) parts[1] = 3 * sum;
  sum = parts[1](0,1) - down(sum);
}
dst = sum(-1,0);
"""


@pytest.mark.parametrize("how", ["gcc", pytest.param("gpu", marks=pytest.mark.slow)])
def test_a_local_means_its_present_value(write_spec, how):
    functions = "int down(int v) { return v(0,-1); }"
    spec = write_spec(TEXT, outputs={"dst": "int"}, border="wrap", functions=functions)
    src = np.random.default_rng(0).integers(0, 256, (11, 150), np.uint8)
    eight = sum(np.roll(src.astype(int), -k, 1) for k in range(8))
    odd = np.roll(np.where(src & 2, 3 * eight, src), -1, 0) - np.roll(eight, 1, 0)
    assert_array_equal(builds.build(spec, "subject", how)(src=src), np.roll(np.where(src & 1, odd, eight), 1, 1))
