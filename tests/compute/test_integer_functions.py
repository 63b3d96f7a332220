"""`popcount` and `requantise`."""

import itertools

import builds
import numpy as np
import pytest
from evaluation import DTYPES, requantised, set_bits
from numpy.testing import assert_array_equal

import ttlgen

BUILDS = ["gcc", "plain", pytest.param("cpu", marks=pytest.mark.slow), pytest.param("gpu", marks=pytest.mark.slow)]
ENDS = [0, 1, -1, 3, -3, 6, -6, 2**30, -(2**30), 2**31 - 1, 1 - 2**31, -(2**31)]


@pytest.mark.parametrize("how", BUILDS)
def test_popcount_counts_in_the_type_of_its_argument(write_spec, how):
    kinds = "char", "ushort", "int", "long"
    text = "".join(f"of_{kind} = popcount(({kind})src);" for kind in kinds)
    outputs = {f"of_{kind}": "uchar" for kind in kinds}
    spec = write_spec(text, inputs={"src": "long"}, outputs=outputs, plain=how == "plain")
    src = np.int64([*ENDS, *np.random.default_rng(0).integers(-(2**63), 2**63, 200)])
    assert_array_equal(builds.build(spec, "subject", how)(src=src), [set_bits(src.astype(DTYPES[k])) for k in kinds])


@pytest.mark.parametrize("how", BUILDS)
def test_requantise_at_ties_and_at_the_ends(write_spec, how):
    text = "dst = requantise(v, m, s); fixed = saturate(requantise((short)v, 1518500250, -5));"
    inputs, outputs = dict.fromkeys("vms", "int"), {"dst": "int", "fixed": "char"}
    spec = write_spec(text, inputs=inputs, outputs=outputs, plain=how == "plain")
    values = [*ENDS, *np.random.default_rng(0).integers(-(2**31), 2**31, 20), 4000, -4000]
    v, m, s = np.int32(list(itertools.product(values, values, [*range(-33, 34), *ENDS[-3:]]))).T.copy()
    dst, fixed = builds.build(spec, "subject", how)(v=v, m=m, s=s)
    assert_array_equal(dst, requantised(v, m, s))
    assert_array_equal(fixed, requantised(v.astype("i2"), np.int32(1518500250), np.int32(-5)).clip(-128, 127))


@pytest.mark.slow
def test_a_layer_requantises_each_column(tmp_path):
    (spec := tmp_path / "spec.yaml").write_text(
        "kernels: {layer: {op: gemm, type: char, output: char, inputs: {q: &row {type: int, axes: [x]}, s: *row},"
        " compute: 'c = saturate(requantise(product, q, s));'}}"
    )
    random = np.random.default_rng(0)
    a, b = (random.integers(-128, 128, shape, np.int8) for shape in ((9, 20), (20, 70)))
    m, s = random.integers(2**30, 2**31, 70, np.int32), random.integers(-12, -6, 70, np.int32)
    expected = requantised(a.astype(int) @ b, m, s).clip(-128, 127)
    assert_array_equal(ttlgen.load(spec)["layer"](a=a, b=b, q=m, s=s), expected)


@pytest.mark.parametrize("call", ["popcount(1.5f)", "requantise(src, 0.5f, 0)"])
def test_floats_are_refused(kernel, call):
    with pytest.raises(ttlgen.Error, match="needs integers"):
        kernel(f"dst = {call};")


def test_division_by_a_param(kernel):
    text = (
        "dst[0] = src / d, dst[1] = src % d, dst[2] = (uint)src / d, dst[3] = (uint)src % d, dst[4] = (uchar)src / d;"
    )
    divide = kernel(text, inputs={"src": "int"}, outputs={"dst": {"type": "int", "channels": 5}}, params={"d": "int"})
    edges = [0, 1, -1, 2, 3, -7, 225, 65537, 2**30, 2**31 - 1, -(2**31), 1 - 2**31]
    src = np.int64([*edges, *np.random.default_rng(0).integers(-(2**31), 2**31, 200)])
    for d in edges:
        pairs = (src, d), (src % 2**32, d % 2**32), (src % 256, d)
        signed, unsigned, small = (np.sign(a) * np.sign(b) * (abs(a) // max(abs(b), 1)) for a, b in pairs)
        expected = signed, (src - signed * d) * bool(d), unsigned, (src - unsigned * d) * bool(d), small
        assert_array_equal(divide(src=src.astype(np.int32), d=d), np.stack(expected, -1).astype(np.int32))
