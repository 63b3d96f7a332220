"""The steps that a GPU takes for totals, histograms and columns. For Oclgrind: test_steps_on_gpu.py SPEC"""

import os
import sys
from pathlib import Path

import builds
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from toolchain import require_opencl_cpu, run
from ttlgen import default_queue
from ttlgen.measure.operators.compute import Case, trials
from ttlgen.runtime.kernels import recipes
from ttlgen.runtime.opencl import OpenClKernel
from ttlgen.spec import model

pytestmark = pytest.mark.slow

SUMMARIES = {
    "dst": "uint",
    "peak": {"type": "int", "axes": []},
    "sums": {"type": "long", "axes": ["x"]},
    "counts": {"type": "uint", "size": 256},
}
TEXT = """
dst = column_prefix_sum(row_prefix_sum(src)) + total_min(src);
peak = total_max(src);
sums = column_sum(src);
counts[src - total_min(src)] += 1;
"""
NHWC = {"inputs": {"src": {"type": "uchar", "channels": "any"}}, "outputs": {"dst": {"type": "int", "channels": "any"}}}
NHWC_TEXT = "dst = column_prefix_sum(src + x) - total_sum(src);"


@pytest.fixture
def on_gpu(write_spec):
    require_opencl_cpu()
    return lambda text, **keys: builds.build(write_spec(text, **keys), "subject", "gpu")


def test_bins_of_every_width_and_number(on_gpu):
    """Sums of longs carry between their words, bytes wrap, and local memory cannot hold the last."""
    bins = {"wide": ("long", 5), "narrow": ("uchar", 3), "many": ("int", 20000)}
    text = "wide[src % 5] += (src - 9000) * 1000003L; narrow[src % 3] += 1; many[src] += 1;"
    outputs = {name: {"type": element, "size": size} for name, (element, size) in bins.items()}
    src = np.random.default_rng(0).integers(0, 20000, (70, 301), np.int32)
    wide, narrow, many = on_gpu(text, inputs={"src": "int"}, outputs=outputs)(src=src)
    assert_array_equal(wide, [((src[src % 5 == k] - 9000).astype(np.int64) * 1000003).sum() for k in range(5)])
    assert_array_equal(narrow, np.bincount(src.ravel() % 3) % 256)
    assert_array_equal(many, np.bincount(src.ravel(), minlength=20000))


def test_running_sums_of_rows_that_are_too_long_for_registers_or_empty(on_gpu):
    text = "dst = column_prefix_sum(src - row_min(src)); lowest = row_min(src);"
    kernel = on_gpu(text, inputs={"src": "int"}, outputs={"dst": "int", "lowest": {"type": "int", "axes": ["y"]}})
    for width in 8201, 0:
        src = np.random.default_rng(0).integers(-99, 99, (21, width), np.int32)
        dst, lowest = kernel(src=src)
        assert_array_equal(lowest, src.min(1, initial=2**31 - 1))
        assert_array_equal(dst, (src - lowest[:, None]).cumsum(0))


def test_few_groups_join_the_totals_and_loop_along_either_axis(on_gpu):
    """Each step must find the very same float sum, or no element would equal its column's maximum."""
    text = """float centred = src - total_sum(src);
        dst = centred == column_max(centred); rest = row_sum(src - total_min(src));"""
    outputs = {"dst": "int", "rest": {"type": "float", "axes": ["y"]}}
    rows, tiles = on_gpu(text, inputs={"src": "float"}, outputs=outputs), on_gpu("dst = src - total_min(src);")
    src = np.random.default_rng(0).random((2, 301, 130), np.float32) - 0.5
    dst, rest = rows(src=src)
    assert dst.any(1).all()
    assert_allclose(rest, (src - src.min((1, 2), keepdims=True)).sum(2), rtol=1e-5)
    for shape in (3, 301, 1030), (2, 2, 70001):
        src = np.random.default_rng(0).integers([[[k]] for k in range(shape[0])], 256, shape, np.uint8)
        assert_array_equal(tiles(src=src), src - src.min((1, 2), keepdims=True))


@pytest.mark.parametrize(
    ("text", "keys", "launches"), [(TEXT, {"outputs": SUMMARIES}, 9), (NHWC_TEXT, NHWC, 5)], ids=["grey", "nhwc"]
)
def test_the_steps_are_clean_under_oclgrind(write_spec, tmp_path, text, keys, launches):
    checks = ["--data-races", "--build-options", "-cl-opt-disable", "--log", tmp_path / "log"]
    script = [sys.executable, __file__, write_spec(text, **keys)]
    environment = os.environ | {"PYOPENCL_CTX": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    assert f"{launches} launches on Oclgrind" in run("oclgrind", *checks, *script, env=environment)
    assert (tmp_path / "log").read_text() == ""


if __name__ == "__main__":
    (recipe,) = recipes(model.load(Path(sys.argv[1])))
    subject = OpenClKernel(recipe, as_gpu=True)
    for trial in trials(recipe.design, (Case((37, 19, 3), start=1),)):
        assert not (problem := trial.run(subject, default_queue())), problem
    print(len(subject.last_events), "launches on", default_queue().device.name)
