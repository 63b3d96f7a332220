"""`row_prefix_sum`, against NumPy."""

import os
import sys

import builds
import numpy as np
import pytest
import split_rows
from numpy.testing import assert_allclose, assert_array_equal

from toolchain import run
from ttlgen.language.arithmetic import UINT
from ttlgen.measure.operators.compute import Case
from ttlgen.runtime.kernels import recipes
from ttlgen.spec import model

SHAPES = (1, 1), (70, 5), (9, 37), (3, 256), (2, 1021), (2, 20011)
SLOW = {how: pytest.param(how, marks=pytest.mark.slow) for how in ("cpu", "gpu")}


def moved(rows, dx):
    """With a border of zeros."""
    return np.pad(rows, [(0, 0), (3, 3)])[:, 3 + dx :][:, : rows.shape[1]]


@pytest.mark.parametrize("how", ["gcc", "plain", SLOW["cpu"]])
def test_integers_with_stencils_offsets_and_reductions(write_spec, how):
    text = """long sums = row_prefix_sum(src - src(1,0) / 2);
        window = sums(2) - sums(-3);
        twice = row_prefix_sum(sums * 100000) - row_max(sums);"""
    spec = write_spec(text, outputs={"window": "uint", "twice": "long"}, plain=how == "plain")
    kernel = builds.build(spec, "subject", how)
    for shape in SHAPES:
        src = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        wide = np.pad(src.astype(np.int64), [(0, 0), (0, 2)])
        longer = (wide - moved(wide, 1) // 2).cumsum(1)
        sums = longer[:, :-2]
        window, twice = kernel(src=src)
        assert_array_equal(window, (longer[:, 2:] - moved(sums, -3)).astype(np.uint32))
        assert_array_equal(twice, (sums * 100000).cumsum(1) - sums.max(1, keepdims=True))


@pytest.mark.parametrize("how", ["gcc", SLOW["gpu"]])
def test_floats_in_place_are_the_same_in_every_pass_and_at_any_address(write_spec, how):
    text = "float sums = row_prefix_sum(exp(src - row_max(src))); dst = sums / row_max(sums);"
    tensors = {"inputs": {"src": "float"}, "outputs": {"dst": "float"}}
    kernel = builds.build(write_spec(text, **tensors, schedule={"gpu": {"chunks": 2}}), "subject", how)
    for shape in SHAPES[1::2]:
        src = np.random.default_rng(0).standard_normal(shape, np.float32)
        sums, got = np.exp(src.astype(float)).cumsum(1), kernel(src=src)
        assert_allclose(got, sums / sums[:, -1:], rtol=3e-5)
        assert_array_equal(got.max(1), 1)
        both = np.append(np.float32(0), src)[1:].reshape(shape)
        assert_array_equal(kernel(src=both, dst=both), got)


def test_an_unaligned_output_keeps_its_carry(kernel):
    subject = kernel("dst = row_prefix_sum(src);", outputs={"dst": "uint"})
    for shape in *SHAPES, (1, 17_000_000):  # the last wraps
        src = np.random.default_rng(0).integers(254, 256, shape, np.uint8)
        dst = np.zeros(src.size + 3, np.uint32)[3:].reshape(shape)
        assert_array_equal(subject(src=src, dst=dst), src.cumsum(1, np.uint32))


def test_only_the_bits_that_are_stored_are_summed(write_spec):
    text = "long sums = row_prefix_sum(row_prefix_sum(src) * 3); dst = sums(1) - sums(-1);"
    (recipe,) = recipes(model.load(write_spec(text, outputs={"dst": "int"})))
    assert {node.type for node in recipe.design.pipeline.nodes if node.op == "scan"} == {UINT}


@pytest.mark.slow
def test_long_rows_are_split_and_clean_under_oclgrind(write_spec, tmp_path):
    text = "dst = row_prefix_sum(src) + row_min(row_prefix_sum(src - 128));"
    spec = write_spec(text, outputs={"dst": "int"}, schedule=split_rows.SCHEDULE)
    split_rows.check(spec, 4, (Case((4005, 2, 1), batches=2, start=1),))
    checks = ["--data-races", "--uniform-writes", "--build-options", "-cl-opt-disable", "--log", tmp_path / "log"]
    script = [sys.executable, split_rows.__file__, spec, "4"]
    assert "passed on Oclgrind" in run("oclgrind", *checks, *script, env=os.environ | {"PYOPENCL_CTX": "0"})
    assert (tmp_path / "log").read_text() == ""
