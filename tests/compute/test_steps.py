"""Kernels that look beyond a row: column and total reductions, running sums down columns, and histograms."""

import builds
import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ttlgen
from toolchain import require_opencl_cpu, run
from ttlgen.cli import main
from ttlgen.shipped import SPECS

STATISTICS = SPECS / "kernels/statistics.yaml"
ONE, COLUMNS = {"type": "long", "axes": []}, {"type": "long", "axes": ["x"]}
SIZES = (1, 1), (3, 70), (300, 5), (67, 129), (700, 1100), (0, 4), (4, 0)
MIXTURE = """
long above = column_prefix_sum(src), shifted = src - total_min(src);
dst = above(1, -1) + (uint)column_prefix_sum(shifted) - row_max(above) + column_argmax(src);
spread = total_sum(shifted * shifted) + height;
peaks = column_max(src(1, 0)) + row_sum(column_sum(src));
if (src > 9) counts[src / 16 + y] += src;
"""


def picture(*shape):
    return np.random.default_rng(0).integers(3, 256, shape, np.uint8)


def mixture(src):
    a = src.astype(np.int64)
    above, shifted = a.cumsum(0), a - a.min(initial=2**31 - 1)
    right = np.pad(a, ((0, 0), (0, 1)))[:, 1:]
    before = right.cumsum(0) - right
    first = a.argmax(0) if len(a) else 0
    dst = before + shifted.cumsum(0) - above.max(1, keepdims=True, initial=0) + first
    bins = np.minimum(a // 16 + np.arange(len(a))[:, None], 39)
    counts = np.bincount(bins[a > 9], a[a > 9], 40).astype(np.int64)
    return dst, (shifted**2).sum() + len(a), right.max(0, initial=-(2**31)) + a.sum(), counts


@pytest.mark.parametrize("how", ["gcc", *(pytest.param(h, marks=pytest.mark.slow) for h in ("plain", "cpu", "gpu"))])
def test_the_forms_combine(write_spec, how):
    if how in ("cpu", "gpu"):
        require_opencl_cpu()
    outputs = {"dst": "long", "spread": ONE, "peaks": COLUMNS, "counts": {"type": "long", "size": 40}}
    kernel = builds.build(write_spec(MIXTURE, outputs=outputs, plain=how == "plain"), "subject", how)
    for size in SIZES[3::2] + SIZES[-1:] if how == "gpu" else SIZES:  # PoCL compiles for each size of work-group
        src = picture(2, *size)
        for got, *wanted in zip(kernel(src=src), *map(mixture, src), strict=True):
            assert_array_equal(got, np.stack(wanted), f"at {size}")


def test_channels_and_planes(kernel):
    rgb = {"type": "uchar", "channels": 3}
    outputs = {"mean": rgb | {"axes": []}, "low": rgb | {"axes": ["x", "z"]}, "counts": rgb | {"size": 256}}
    text = "mean = total_sum(src) / (width * height * depth); low = column_min(src); counts[src] += 1;"
    src = picture(4, 300, 50, 3)
    mean, low, counts = kernel(text, inputs={"src": rgb}, outputs=outputs)(src=src)
    assert_array_equal(mean, src.sum((0, 1, 2)) // (4 * 300 * 50))
    assert_array_equal(low, src.min(1))
    assert_array_equal(counts.T, [np.bincount(src[..., c].ravel(), minlength=256) % 256 for c in range(3)])


def test_values_of_rows_go_down_one_column(kernel):
    outputs = {"best": ONE, "above": {"type": "long", "axes": ["y"]}}
    function = kernel("best = column_argmax(row_sum(src)); above = column_prefix_sum(row_sum(src));", outputs=outputs)
    for size in SIZES:
        sums = (src := picture(2, *size)).sum(2, np.int64)
        best, above = function(src=src)
        assert_array_equal(best, sums.argmax(1) if size[0] else [-1, -1])
        assert_array_equal(above, sums.cumsum(1))


def test_an_output_without_z_has_its_columns_even_with_no_planes(kernel):
    plane = {"type": "long", "axes": ["x", "y"]}
    text = "dst = column_prefix_sum(flat) + column_max(flat + depth) + total_sum(src);"
    function = kernel(text, inputs={"src": "uchar", "flat": plane}, outputs={"dst": plane}, plain=True)
    for src in picture(0, 4, 5), picture(3, 4, 5):
        flat = picture(4, 5).astype(np.int64)
        assert_array_equal(function(src=src, flat=flat), flat.cumsum(0) + flat.max(0) + len(src) + int(src.sum()))


def test_a_total_may_index_a_table(kernel):
    inputs, src = {"src": "uchar", "table": {"type": "long", "axes": ["x"]}}, picture(2, 3)
    function = kernel("dst = table.at(total_max(src));", inputs=inputs, outputs={"dst": ONE}, plain=True)
    assert function(src=src, table=-np.arange(256)) == -int(src.max())


@pytest.mark.parametrize("keys", [{"step": ["1/2", "1/3"]}, {"axes": ["x"]}])
def test_a_size_that_no_output_has_follows_from_the_input(write_spec, keys):
    inputs = {"src": {"type": "uchar", **keys}}
    spec = write_spec("dst = total_sum(src);", inputs=inputs, outputs={"dst": ONE}, plain=True)
    assert main(["verify", str(spec), "--target", "c"]) == 0


def test_a_running_sum_is_exact_beside_a_narrow_copy(kernel):
    text, src = "dst = column_prefix_sum(src); low = dst;", picture(9, 20).view(np.int8)
    for got in kernel(text, inputs={"src": "char"}, outputs={"dst": "long", "low": "int"})(src=src):
        assert_array_equal(got, src.cumsum(0))


def test_an_empty_picture_has_no_border_to_read(kernel):
    text = "int v = src * src(1, 0); dst = column_sum(v(-1, -1) + v(1, 1) + wide);"
    inputs = {"src": "uchar", "wide": {"type": "uchar", "axes": ["x"], "step": [2]}}
    function = kernel(text, inputs=inputs, outputs={"dst": COLUMNS}, border="wrap", plain=True)
    assert function(src=picture(0, 4), wide=picture(8)).tolist() == [0] * 4
    assert function(src=picture(4, 0), wide=picture(0)).tolist() == []
    with pytest.raises(ValueError, match="an input is empty"):
        function(src=picture(0, 4), wide=picture(0), dst=np.zeros(4, np.int64))


@pytest.mark.parametrize("how", ["plain", pytest.param("gpu", marks=pytest.mark.slow)])
def test_an_empty_picture_gathers_nothing(write_spec, how):
    text = "dst = total_max(src(src % 2, 0) - row_min(src(1 - src % 2))) + table.at(total_sum(src));"
    inputs = {"src": "uchar", "table": {"type": "long", "axes": ["x"]}}
    spec = write_spec(text, inputs=inputs, outputs={"dst": ONE}, border="wrap", plain=how == "plain")
    function = builds.build(spec, "subject", how)
    for size in (0, 4), (4, 0):
        assert function(src=picture(*size), table=np.int64([7])) == 7 - 2**31
    with pytest.raises(ValueError, match="an input is empty"):
        function(src=picture(0, 4), table=np.int64([]))


def test_a_picture_is_stretched_in_place(kernel):
    text = "dst = (src - total_min(src)) / (total_max(src) - total_min(src));"
    image = picture(600, 900).astype(np.float32)
    wanted = (image - image.min()) / (image.max() - image.min())
    kernel(text, inputs={"src": "float"}, outputs={"dst": "float"})(src=image, dst=image)
    assert_array_equal(image, wanted)


@pytest.mark.parametrize("device", ["c", "gpu"])
def test_a_map_that_uses_totals_takes_two_launches(write_spec, capsys, device):
    spec = write_spec("dst = (src - total_min(src)) * 255 / (total_max(src) - total_min(src));")
    assert main(["plan", str(spec), "--device", device]) == 0
    assert capsys.readouterr().out.startswith("subject: 2 launches")


def test_a_kernel_with_no_step_over_the_picture_has_nothing_to_draw(write_spec, tmp_path, capsys):
    assert main(["plan", str(write_spec("dst = x;", outputs={"dst": COLUMNS})), "--svg", str(tmp_path / "plan.svg")])
    assert "nothing to draw" in capsys.readouterr().err


@pytest.mark.slow
def test_shipped_statistics_agree_with_opencv():
    kernels = ttlgen.load(STATISTICS)
    for src in picture(301, 517) // 3, np.full((700, 900), 200, np.uint8):
        counts = kernels["histogram"](src=src)
        assert_array_equal(counts, cv2.calcHist([src], [0], None, [256], [0, 256]).ravel())
        assert_array_equal(kernels["equalisation"](counts=counts)[src], cv2.equalizeHist(src))
        assert_array_equal(kernels["integral"](src=src), cv2.integral(src)[1:, 1:])
        assert_allclose(kernels["mean_and_deviation"](src=src), np.ravel(cv2.meanStdDev(src)), rtol=1e-6)


def test_a_large_histogram_of_bytes_counts_them_in_pairs(write_spec):
    """Runs of one value make the narrow counters wrap. The rows have gaps, and end with less than a pair."""
    spec = write_spec("dst[src] += 1; long has_z = z;", outputs={"dst": {"type": "long", "size": 300}})
    src = picture(2, 2, 1001, 1100)[..., 1:]
    src[0, 1, 300:] = 255
    got = builds.build(spec, "subject", "gcc")(src=src)
    assert_array_equal(got, [np.bincount(each.ravel(), minlength=300) for each in src])


@pytest.mark.slow
def test_totals_of_the_largest_terms_do_not_overflow_their_lanes(write_spec):
    text = "squares = total_sum(src * src); wide = total_sum(src * -514); shorts = total_sum(src * 128);"
    function = builds.build(
        write_spec(text, outputs=dict.fromkeys(("squares", "wide", "shorts"), ONE)), "subject", "gcc"
    )
    src = np.full((3, 700_001), 255, np.uint8)
    assert [*function(src=src)] == [src.size * 255 * factor for factor in (255, -514, 128)]


def test_a_total_of_equal_floats_keeps_its_precision(kernel):
    function = kernel("dst = total_sum(src);", inputs={"src": "float"}, outputs={"dst": {"type": "float", "axes": []}})
    whole = np.full((1500, 1501), 0.1, np.float32)
    for src in whole, whole[:, 1:], whole.reshape(-1, 3)[:, 1:]:
        assert_allclose(function(src=src), src.sum(dtype=np.float64), rtol=3e-6)


def test_a_local_may_have_the_name_of_a_step(kernel):
    text = "int subject_step2_args = column_max(src), subject_step2_share = column_min(src);"
    src = picture(3, 4)
    dst = kernel(text + "dst = subject_step2_args - subject_step2_share;", plain=True)(src=src)
    assert_array_equal(dst[0], np.ptp(src, 0))


def test_a_count_that_reads_nothing_gives_no_warning(write_spec):
    spec = write_spec("dst[1] += 2;", outputs={"dst": {"type": "uint", "size": 2}}, plain=True)
    assert builds.build(spec, "subject", "plain")(src=picture(5, 11)).tolist() == [0, 110]


def test_each_channel_counts_unless_all_would_count_alike(kernel):
    text = "dst[channel > 0] += src > 0 || channel < 9; dst[2] += 1;"
    subject = kernel(
        text, inputs={"src": {"type": "uchar", "channels": 3}}, outputs={"dst": {"type": "int", "size": 3}}
    )
    assert subject(src=picture(2, 5, 3)).tolist() == [10, 20, 10]


CALLER = """
#include <stdio.h>
#include <stdlib.h>
#include "subject.h"
int main(void)
{
    static const uint8_t src[6] = {1, 2, 3, 4, 5, 6};
    uint8_t dst[6] = {0};
    subject_args args = {.width = 3, .height = 2, .src = {src, 3, 0}, .dst = {dst, 3, 0}};
    args.scratch.bytes = subject_scratch_bytes(&args, 1, 1) - 1;
    args.scratch.data = malloc(args.scratch.bytes + 1);
    printf("%d %d ", subject(&args) == TTLGEN_ERROR_MEMORY, dst[5]);
    args.scratch.bytes++;
    printf("%d ", subject(&args));
    printf("%d", dst[5]);
    free(args.scratch.data);
}
"""


def test_a_caller_may_give_the_workspace(write_spec, tmp_path):
    spec = write_spec("dst = column_prefix_sum(src);", plain=True)
    assert main(["generate", str(spec), "-o", str(tmp_path)]) == 0
    (tmp_path / "kernels/main.c").write_text(CALLER)
    run("gcc", "-fsanitize=address,undefined", "main.c", "subject.c", "-lm", cwd=tmp_path / "kernels")
    assert run(tmp_path / "kernels/a.out") == "1 0 0 9"


BINS = {"dst": {"type": "uint", "size": 8}}


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("dst = total_max(src);", {"scheme": "double"}, "'total_max' needs more than a tile"),
        ("dst[src] += 1;", {"outputs": BINS, "scheme": "double"}, "a histogram needs more than a tile"),
        ("dst[src] = 1;", {"outputs": BINS}, r"all that it takes is 'dst\[index\] \+= weight;'"),
        ("dst[src] += dst[0];", {"outputs": BINS}, "is a histogram"),
        ("dst[src] += 0.5f;", {"outputs": BINS}, "adds integers"),
        ("dst[8] += 1;", {"outputs": BINS}, "has no element 8"),
        ("int unused = src;", {"outputs": BINS}, "never adds to 'dst'"),
        ("dst[src] += 1;", {"outputs": {"dst": {"type": "float", "size": 8}}}, "holds integers"),
        ("dst = src;", {"inputs": {"src": {"type": "uchar", "size": 8}}}, "only an output can have a size"),
        ("dst = row_sum(src);", {"outputs": {"dst": ONE}}, "has no y axis, but its value changes along the column"),
        ("dst = column_sum(src);", {"outputs": {"dst": ONE}}, "has no x axis"),
        ("dst = 1;", {"outputs": {"dst": COLUMNS}, "scheme": "double"}, "has no y axis, so it takes 'scheme: direct'"),
        ("int v = src; for (int k = 0; k < 32; k++) v -= total_min(v); dst = v;", {}, "at most 32 launches"),
    ],
)
def test_mistakes(kernel, text, keys, message):
    with pytest.raises(ttlgen.Error, match=message):
        kernel(text, **keys)
