"""`channels: any` and `axes: [channel]`, against NumPy and SciPy."""

import builds
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import ttlgen
from toolchain import ROOT
from ttlgen.cli import main
from ttlgen.errors import Error

SHAPES = (1, 1, 1), (2, 5, 8, 3), (7, 9, 64), (6, 70, 21), (3, 4, 300)
ANY = {"type": "uchar", "channels": "any"}


def pictures(seed=0):
    return [np.random.default_rng(seed).integers(0, 256, shape, np.uint8) for shape in SHAPES]


def pooling(name, how):
    return builds.build(ROOT / "specs/kernels/pooling.yaml", f"{name}_pool_nhwc", how)


@pytest.mark.parametrize("how", ["gcc", pytest.param("gpu", marks=pytest.mark.slow)])
def test_shipped_max_pool(how):
    kernel = pooling("max", how)
    for src in (picture - np.float32(200) for picture in pictures()):
        peaks = ndimage.maximum_filter(src, (1, 3, 3, 1)[-src.ndim :], mode="constant", cval=-np.inf)
        assert_array_equal(kernel(src=src), peaks[..., ::2, ::2, :])


@pytest.mark.slow
@pytest.mark.parametrize("how", ["gcc", "cpu"])
def test_shipped_average_pool(how):
    kernel = pooling("average", how)
    for src in pictures():
        means = ndimage.uniform_filter(
            src.astype(float), (1, 2, 2, 1)[-src.ndim :], mode="nearest", origin=(0, -1, -1, 0)[-src.ndim :]
        )
        assert_array_equal(kernel(src=src), np.floor(means[..., ::2, ::2, :] + 0.6))


@pytest.mark.parametrize("keys", [{"plain": True}, pytest.param({"scheme": "double"}, marks=pytest.mark.slow)], ids=str)
def test_with_stages_positions_gathers_and_other_tensors(kernel, keys):
    others = {"gain": {"type": "short", "axes": ["channel"]}, "flow": {"type": "char", "channels": 2}}
    subject = kernel(
        """int pair = src + src(0,1);
        dst = gain * (pair(-1,0) - pair) + src(flow[0] & 1, 0)[channel] + flow(0,-1)[1] * channel;
        dst += 3 * x + y * width;""",
        inputs={"src": ANY, **others},
        outputs={"dst": ANY | {"type": "int"}},
        border="wrap",
        **keys,
    )
    for src in pictures()[2:]:
        random, (y, x, channel) = np.random.default_rng(1), np.indices(src.shape)
        gain, flow = (
            random.integers(-99, 99, src.shape[2], np.int16),
            random.integers(-9, 9, (*src.shape[:2], 2), np.int8),
        )
        pair = src.astype(int) + np.roll(src, -1, 0)
        moved = np.where(flow[..., :1] & 1, np.roll(src, -1, 1), src)
        expected = gain * (np.roll(pair, 1, 1) - pair) + moved + np.roll(flow, 1, 0)[..., 1:] * channel
        assert_array_equal(subject(src=src, gain=gain, flow=flow), expected + 3 * x + y * src.shape[1])
        assert_array_equal(
            subject(src=src[..., ::2], gain=gain[::2], flow=flow)[..., 0], (expected + 3 * x + y * src.shape[1])[..., 0]
        )
    with pytest.raises(ValueError, match="'gain' has channels 299, but 'src' has 300"):
        subject(src=src, gain=gain[1:], flow=flow)


@pytest.mark.parametrize("how", ["plain", pytest.param("gcc", marks=pytest.mark.slow)])
def test_reductions_prefix_sums_and_histograms(write_spec, how):
    text = """mean = total_sum(src) / (width * height);
        moment = column_sum(src * y + x);
        dst = column_prefix_sum(row_prefix_sum(src)) - mean;
        counts[src / 64] += 1;
        counts[4] += 1;"""
    long = ANY | {"type": "long"}
    outputs = {"mean": {"type": "long", "axes": ["channel"]}, "moment": long | {"axes": ["x"]}, "dst": long}
    outputs["counts"] = {"type": "int", "size": 5}
    subject = builds.build(write_spec(text, inputs={"src": ANY}, outputs=outputs, plain=how == "plain"), "subject", how)
    for src in *pictures()[2:], np.uint8([[[1, 200]] * 300] * 2):
        (mean, moment, dst, counts), a, pixels = subject(src=src), src.astype(np.int64), src[..., 0].size
        y, x, _ = np.indices(src.shape)
        assert_array_equal(mean, a.sum((0, 1)) // pixels)
        assert_array_equal(moment, (a * y + x).sum(0))
        assert_array_equal(dst, a.cumsum(0).cumsum(1) - mean)
        assert_array_equal(counts, [*np.bincount(src.ravel() // 64, minlength=4), pixels])


def test_a_map_takes_its_pixels_as_one_row(kernel):
    subject = kernel("dst = 255 - src;", inputs={"src": ANY}, outputs={"dst": ANY}, plain=True)
    batch = pictures()[1]
    for src in batch, batch[:, 1:], batch[:, :, 1:]:
        assert_array_equal(subject(src=src), 255 - src)


def test_the_axis_takes_a_fixed_number_from_the_outputs(kernel):
    inputs = {"src": "uchar", "gain": {"type": "uchar", "axes": ["channel"]}}
    subject = kernel("dst = src * gain;", inputs=inputs, outputs={"dst": {"type": "int", "channels": 3}}, plain=True)
    assert_array_equal(subject(src=np.uint8([[1, 2]]), gain=np.uint8([3, 4, 5])), [[[3, 4, 5], [6, 8, 10]]])


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("dst = src[1];", {}, "treat them alike"),
        ("dst = row_max(src);", {"scheme": "double"}, "'row_max' needs more than a tile"),
        ("dst = 1;", {"outputs": {"dst": ANY | {"axes": ["y"]}}, "scheme": "double"}, "no x axis, so it takes"),
        ("dst[src] += 1;", {"outputs": {"dst": ANY | {"size": 4}}}, "leave 'channels' out"),
        ("dst = src(0,0,1);", {}, "no z axis"),
        ("dst = src.at(0,0,1);", {}, "no z axis"),
        ("dst = src;", {"shape": [4]}, "'shape' needs a number of channels"),
        ("dst = src;", {"outputs": {"dst": "int"}}, "each output but a histogram needs that too"),
        ("dst = src;", {"inputs": {"src": ANY | {"planar": True}}}, "is interleaved"),
        ("dst = src;", {"inputs": {"src": ANY | {"channels": 3}}}, r"pick one of these: src\[0\]"),
        (
            "dst = src;",
            {"inputs": {"src": {"type": "int", "axes": ["channel"]}}, "outputs": {"dst": "int"}},
            "give 'src'",
        ),
    ],
)
def test_mistakes(write_spec, text, keys, message):
    with pytest.raises(Error, match=message):
        ttlgen.load(write_spec(text, **{"inputs": {"src": ANY}, "outputs": {"dst": ANY}} | keys))["subject"]


def test_a_plan_has_the_channels_last(write_spec, capsys):
    spec = write_spec("dst = src(-1,2);", inputs={"src": ANY}, outputs={"dst": ANY}, scheme="double", tile=[8, 4, 2])
    assert main(["plan", str(spec), "--size", "40x30x24"]) == 0
    text = capsys.readouterr().out
    assert "4 x 2 x 8, in a grid of 10 x 15 x 3" in text
    assert "1 left, 2 bottom" in text


@pytest.mark.parametrize("border", ["zero", pytest.param("clamp", marks=pytest.mark.slow)])
def test_a_call_takes_many_pixels_only_if_none_needs_a_copy(kernel, border):
    """The output also reaches beyond a source that is too small for it."""
    tensors = {"inputs": {"src": ANY | {"type": "int", "step": [3, 1]}}, "outputs": {"dst": ANY | {"type": "int"}}}
    subject = kernel("dst = src(-4,0) + 2 * src(-1,1) + 3 * src(2,0);", border=border, **tensors)
    for channels, own, width in (16, 800, 267), (32, 100, 60), (21, 200, 67), (400, 100, 34), (16, 1, 9):
        src = builds.fenced(2 * own * channels * 4, at_end=True).view(np.int32).reshape(2, own, channels)
        src[...] = np.random.default_rng(0).integers(99, size=src.shape)
        padded = np.pad(src, [(0, 1), (4, 3 * width), (0, 0)], "edge" if border == "clamp" else "constant")
        a, b, c = (padded[dy : dy + 2, dx + 4 :: 3][:, :width] for dx, dy in ((-4, 0), (-1, 1), (2, 0)))
        assert_array_equal(subject(src=src, dst=np.empty((2, width, channels), np.int32)), a + 2 * b + 3 * c)


def test_weights_serve_every_row_of_a_tile_with_whole_vectors_or_without(kernel):
    own = {"type": "char", "axes": ["channel"]}
    text = "dst = saturate((src(1,0) * u + v * src(-2,1) + src * u) >> 6);"
    inputs = {"src": ANY | {"step": [1, 2]}, "u": own, "v": own}
    subject = kernel(text, inputs=inputs, outputs={"dst": ANY}, border="clamp", scheme="double", tile=[64, 19, 2])
    for src in pictures()[2:]:
        u, v = np.random.default_rng(1).integers(-128, 128, (2, src.shape[-1]), np.int8)
        height, width = len(src) // 2, src.shape[1]
        padded = np.pad(src, [(0, 0), (2, 1), (0, 0)], "edge").astype(int)
        a, b, c = (padded[dy::2, dx + 2 :][:height, :width] for dx, dy in ((1, 0), (-2, 1), (0, 0)))
        got = subject(src=src, u=u, v=v, dst=np.empty(a.shape, np.uint8))
        assert_array_equal(got, np.clip((a * u + v * b + c * u) >> 6, 0, 255))
