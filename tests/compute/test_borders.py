"""A border for each input, and a constant one that is given at run time."""

import builds
import numpy as np
import pytest
from numpy.testing import assert_array_equal

SLOW = ("gpu", "direct"), ("gpu", "double"), ("cpu", "direct"), ("gcc", "simplex")
INPUTS = {
    "a": "char",
    "b": {"type": "uchar", "border": "mirror"},
    "c": {"type": "half", "border": {"constant": "near"}},
    "d": {"type": "double", "border": {"constant": "far"}},
    "e": {"type": "short", "axes": ["y"], "border": "wrap"},
}


@pytest.mark.parametrize(
    ("how", "scheme"), [("gcc", "direct"), *(pytest.param(*s, marks=pytest.mark.slow) for s in SLOW)]
)
def test_each_input_has_its_own_border(write_spec, how, scheme):
    text = "dst = d(1,1) + c(-1,-1) + a(2,-1) + 3 * b(-2,1) + e(0,2);"
    params = {"fill": "char", "near": "half", "far": "double"}
    keys = {"inputs": INPUTS, "outputs": {"dst": "double"}, "params": params, "border": {"constant": "fill"}}
    kernel, random = builds.build(write_spec(text, scheme=scheme, **keys), "subject", how), np.random.default_rng(0)
    for (height, width), fill in ((1, 1), -3), ((9, 5), 100), ((6, 203), -128):
        a, b, c, d = (random.integers(0, 100, (height, width)).astype(kind) for kind in ("i1", "u1", "f2", "f8"))
        e = random.integers(0, 100, height, np.int16)

        def moved(array, dx, dy, mode="constant", **keys):
            return np.roll(np.pad(array.astype(float), 2, mode, **keys), (-dy, -dx), (0, 1))[2:-2, 2:-2]

        expected = moved(d, 1, 1, constant_values=fill / 3) + moved(c, -1, -1, constant_values=fill / 4)
        expected = expected + moved(a, 2, -1, constant_values=fill) + 3 * moved(b, -2, 1, "reflect")
        got = kernel(a=a, b=b, c=c, d=d, e=e, fill=fill, near=fill / 4, far=fill / 3)
        assert_array_equal(got, expected + np.roll(e, -2)[:, None])
