"""Loops whose bounds are known only at run time."""

import builds
import differential
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ttlgen.cli import main

BUILDS = ["gcc", *(pytest.param(how, marks=pytest.mark.slow) for how in ("plain", "gpu"))]
COUNTING = """
long sum = src, last;
for (last = start; last <= end; last += 3) sum += last & 255;
uint a = src, b = 1;
for (int i = (char)end; (char)start < i; i--) { uint old = a; a = b; b += old; }
dst[0] = sum, dst[1] = last, dst[2] = a;
"""


@pytest.mark.parametrize("how", BUILDS)
def test_counts_and_steps(write_spec, how):
    keys = {"outputs": {"dst": {"type": "long", "channels": 3}}, "params": {"start": "long", "end": "long"}}
    kernel = builds.build(write_spec(COUNTING, plain=how == "plain", **keys), "subject", how)
    for start, end in (0, -1), (5, 5), (-4, 9), (2**63 - 9, 2**63 - 5), (2**62, -(2**63)), (1, 3 * 2**20):
        counters, (a, b) = range(start, end + 1, 3), (7, 1)
        for _ in range((start + 128) % 256, (end + 128) % 256):
            a, b = b, (a + b) % 2**32
        expected = [7 + sum(each & 255 for each in counters), start + 3 * len(counters), a]
        assert kernel(src=np.uint8([7]), start=start, end=end).tolist() == [expected]
    for start, end in (0, 3 * 2**20), (-(2**63), 2**63 - 1):
        with pytest.raises(ValueError, match=r"the loop over 'last' at .*yaml:\d+:\d+ would run more than 1048576"):
            kernel(src=np.uint8([7]), start=start, end=end)


@pytest.mark.parametrize("how", BUILDS)
def test_a_call_refuses_any_loop_that_is_too_long_and_writes_nothing(write_spec, how):
    text = """
    int sum = 0;
    for (int j = 0; j < rows[1]; j++) sum++;
    for (int j = 0; j < n; j++) for (int i = 0; i < j % 3 * m; i++) sum ^= i;
    for (int k = 0; k < (int)ceil(3 * sigma); k++) sum += k;
    for (int c = 0; c < table.width; c++) sum += table.at(c);
    dst = total_max(src) + sum;
    """
    params = {"n": "int", "m": "int", "sigma": "float", "rows": {"type": "uchar", "size": 2}}
    keys = {"inputs": {"src": "uchar", "table": {"type": "uchar", "axes": ["x"]}}, "outputs": {"dst": "int"}}
    kernel = builds.build(write_spec(text, params=params, plain=how == "plain", **keys), "subject", how)
    usual = {"src": np.uint8([[7]]), "table": np.uint8([1, 2]), "rows": [0, 5], "n": 2, "m": 2**20, "sigma": 0.9}
    assert kernel(**usual).tolist() == [[7 + 5 + 3 + 3]]
    beyond = {"i": {"n": 3}, "j": {"n": 2**20 + 1, "m": 0}, "k": {"sigma": 1e30}, "c": {"table": np.zeros(2**21, "B")}}
    for counter, changes in beyond.items():
        dst = np.int32([[-1]])
        with pytest.raises(ValueError, match=f"the loop over '{counter}'"):
            kernel(**usual | changes, dst=dst)
        assert dst == -1
    with pytest.raises(ValueError, match="an input is empty"):
        kernel(**usual | {"table": np.uint8([])})


def test_only_a_loop_that_may_be_too_long_is_checked(write_spec, tmp_path, capsys):
    def generated(bound):
        params = {"n": "short", "m": "int", "counts": {"type": "int", "size": 2}}
        spec = write_spec(f"dst = 0; for (int i = 0; i < {bound}; i++) dst ^= src + i;", params=params)
        return main(["generate", str(spec), "-o", str(tmp_path / spec.stem)]), tmp_path / spec.stem

    for bound, is_checked in ("n", False), ("clamp(counts[0], 0, 1000)", False), ("m", True):
        status, folder = generated(bound)
        assert (status, "has_long_loop" in (folder / "kernels/subject.c").read_text()) == (0, is_checked)
    assert generated("counts[1]")[0]
    assert "pass the bound as a scalar param, or write clamp(counts[0], 0, 1000)" in capsys.readouterr().err


@pytest.mark.parametrize("how", BUILDS)
def test_a_product_of_matrices_with_sizes_for_bounds(write_spec, how):
    text = "float sum = 0; for (int k = 0; k < a.width; k++) sum += a.at(k, y) * b.at(x, k); c = sum - row_max(sum);"
    spec = write_spec(text, inputs={"a": "float", "b": "float"}, outputs={"c": "float"}, plain=how == "plain")
    a, b = (np.random.default_rng(0).standard_normal(shape, np.float32) for shape in ((2, 11, 5), (2, 5, 70)))
    got = builds.build(spec, "subject", how)(a=a, b=b, c=np.empty((2, 11, 70), np.float32))
    assert_allclose(got, a @ b - (a @ b).max(-1, keepdims=True), atol=1e-5)


@pytest.mark.slow
def test_a_result_is_a_stage_and_a_loop_may_be_the_same_along_a_row(kernel):
    text = """
    int rows = 0, total = 0;
    for (int j = 0; j < n; j++) rows += j * y;
    for (int j = 0; j < n; j++) for (int i = 0; i <= j; i++) total += src(i,-j);
    dst = total(1,1) - total + rows; each_row = rows;
    """
    src = np.random.default_rng(0).integers(0, 256, (19, 140), np.uint8)
    total = sum(np.roll(src.astype(int), (j, -i), (0, 1)) for j in range(3) for i in range(j + 1))
    outputs = {"dst": "int", "each_row": {"type": "int", "axes": ["y"]}}
    dst, each_row = kernel(text, outputs=outputs, params={"n": "int"}, border="wrap")(src=src, n=3)
    assert_array_equal(each_row, 3 * np.arange(19))
    assert_array_equal(dst, np.roll(total, (-1, -1), (0, 1)) - total + each_row[:, None])


@pytest.mark.slow
def test_verify_takes_small_bounds(write_spec):
    text = (
        "float sum = 0; for (int i = -n; i <= n; i++) sum += exp(-0.1f * i * i) * src(i,0); dst = total_max(sum) - sum;"
    )
    spec = write_spec(text, outputs={"dst": "float"}, params={"n": "int"}, border="clamp")
    assert main(["verify", str(spec), "--target", "c"]) == 0


@pytest.mark.slow
def test_random_loops():
    assert not differential.main(
        ["0", "2", "--kinds", "loops", "--cases", "6", "--widest", "300", "--shrink", "0", "--builds", "gcc"]
    )
