"""The shipped specs, against NumPy, SciPy and OpenCV."""

import functools

import builds
import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, special

import ttlgen
from toolchain import ROOT

SHAPES = [(1, 1), (2, 3), (37, 131), (5, 1100)]
FILES = ["edges", "softmax", *(f"kernels/{name}" for name in ("gradients", "filters", "maps", "rows", "resampling"))]


@functools.cache
def specs(target):
    return [ttlgen.load(ROOT / f"specs/{file}.yaml", target) for file in FILES]


@pytest.fixture
def shipped(target):
    return lambda name: next(spec[name] for spec in specs(target) if name in spec)


def images(*channels, seed=0):
    return [np.random.default_rng(seed).integers(0, 256, shape + channels, np.uint8) for shape in SHAPES]


def reals(scale=1, seed=0):
    return [scale * np.random.default_rng(seed).standard_normal(shape, np.float32) for shape in SHAPES]


def gradients(image, size=3):
    return [cv2.Sobel(image, cv2.CV_64F, dx, 1 - dx, ksize=size, borderType=cv2.BORDER_REPLICATE) for dx in (1, 0)]


def to_bytes(values):
    return np.clip(np.rint(values), 0, 255)


def away_from_zero(values):
    return np.trunc(values.astype(float) + np.copysign(0.5, values))


@pytest.mark.parametrize(("name", "size"), [("sobel3", 3), ("sobel5", 5), ("sobel7", 7), ("scharr", -1)])
def test_gradients(shipped, name, size):
    cliff = np.repeat(np.uint8([[0, 255, 0]] * 9), 8, axis=1)  # reaches the largest magnitude
    for image in (*images(), cliff, cliff.T.copy()):
        assert_array_equal(shipped(name)(src=image), gradients(image, size))


def test_edges(shipped):
    for image in images():
        assert_array_equal(shipped("edges")(src=image, gain=0.25), to_bytes(np.abs(gradients(image)).sum(0) / 4))


def test_magnitude(shipped):
    for image in images():
        assert_allclose(shipped("magnitude")(src=image), np.hypot(*gradients(image)), rtol=4e-7)


def test_harris(shipped):
    for image in images():
        padded = np.pad(image, 2, "edge")  # OpenCV would pad each stage
        expected = cv2.cornerHarris(padded, 3, 3, 0.04)[2:-2, 2:-2]
        assert_allclose(shipped("harris")(src=image, k=0.04), expected, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "channels", "blur"),
    [
        ("gaussian3", (), lambda image: cv2.GaussianBlur(image, (3, 3), 0)),
        ("gaussian3_rgb", (3,), lambda image: cv2.GaussianBlur(image, (3, 3), 0)),
        ("gaussian5", (), lambda image: cv2.GaussianBlur(image, (5, 5), 0)),
        ("box3", (), lambda image: np.rint(ndimage.uniform_filter(image.astype(float), 3, mode="mirror"))),
        ("pyramid_down", (), cv2.pyrDown),
        ("rgb_to_grey", (3,), lambda image: cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)),
    ],
)
def test_byte_filters(shipped, name, channels, blur):
    for image in images(*channels):
        assert_array_equal(shipped(name)(src=image), blur(image))


def test_unsharp(shipped):
    for image in images():
        detail = image.astype(int) - cv2.GaussianBlur(image, (5, 5), 0)
        assert_array_equal(shipped("unsharp")(src=image, amount=1.5), to_bytes(image + 1.5 * detail))


def test_seven_point(shipped):
    weights = 0.25 * ndimage.generate_binary_structure(3, 1)
    weights[1, 1, 1] = -1.5
    for plane in reals():
        volume = np.stack([plane, plane[::-1], 2 * plane, plane[:, ::-1]])
        expected = ndimage.correlate(volume, weights, mode="constant")
        assert_allclose(shipped("seven_point")(src=volume, centre=-1.5, side=0.25), expected, atol=1e-5)


def test_depthwise(shipped):
    weights = np.random.default_rng(1).standard_normal((3, 3, 3), np.float32)
    for volume in map(np.stack, zip(reals(), reals(seed=1), reals(seed=2), strict=True)):
        expected = [ndimage.correlate(*pair, mode="constant") for pair in zip(volume, weights, strict=True)]
        assert_allclose(shipped("depthwise3")(src=volume, weights=weights.reshape(3, 9)), expected, atol=1e-5)


@pytest.mark.parametrize(("name", "values"), [("uchar", images), ("float", reals)])
def test_select(shipped, name, values):
    for image, a, b in zip(images(), values(seed=1), values(seed=2), strict=True):
        assert_array_equal(shipped(f"select_{name}")(condition=image & 130, a=a, b=b), np.where(image & 130, a, b))


@pytest.mark.parametrize("source", ["int", "float"])
@pytest.mark.filterwarnings("ignore:overflow")
def test_saturating_casts(shipped, source):
    for values in (*reals(200), *reals(5e4), np.arange(-3, 259, 0.5)):
        values = values.astype(f"{source}32")
        assert_array_equal(shipped(f"cast_{source}_to_uchar")(src=values), to_bytes(values))
        assert_array_equal(shipped(f"cast_{source}_to_half")(src=values), values.astype(np.float16))


def test_quantise_and_dequantise(shipped):
    for values in (*reals(20), np.arange(-40, 40, 0.125, np.float32)):
        quantised = shipped("quantise")(src=values, scale=0.25, offset=100)
        assert_array_equal(quantised, np.clip(away_from_zero(4 * values) + 100, 0, 255))
        assert_array_equal(shipped("dequantise")(src=quantised, scale=0.25, offset=100), (quantised - 100.0) / 4)


def test_lookup(shipped):
    table = np.random.default_rng(1).permutation(256).astype(np.uint8)
    for image in images():
        assert_array_equal(shipped("lookup")(src=image, table=table), cv2.LUT(image, table))


def test_softmax(shipped):
    for rows in (*reals(3), reals()[2] + 1000, np.float32([[0, -np.inf, 1]])):
        assert_allclose(shipped("softmax")(src=rows), special.softmax(rows.astype(float), -1), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "dtype", "reference", "tolerance"),
    [
        ("softmax_float", np.float32, special.softmax, {"rtol": 1e-5}),
        ("softmax_half", np.float16, special.softmax, {"rtol": 6e-4, "atol": 4e-8}),
        ("log_softmax", np.float32, special.log_softmax, {"rtol": 1e-6, "atol": 1e-6}),
    ],
)
@pytest.mark.slow
def test_softmax_with_beta(shipped, name, dtype, reference, tolerance):
    for rows in (*reals(3), reals()[2] + 200, reals(3)[2] + 3e4):
        for beta in (0.5, -2, np.float32(0.3)):
            expected = reference(beta * rows.astype(dtype).astype(float), -1)
            assert_allclose(shipped(name)(src=rows.astype(dtype), beta=beta), expected, **tolerance)


def test_quantised_softmax(shipped):
    for rows in images():
        expected = np.minimum(256 * special.softmax(rows / 8, -1), 255)
        assert_allclose(shipped("quantised_softmax")(src=rows, beta=2, scale=1 / 16), expected, atol=0.501)


@pytest.mark.parametrize(("mean", "spread"), [(0, 5), (100000.1, 0.02), (-3e7, 2)])
def test_layer_norm(shipped, mean, spread):
    for rows, gammas, betas in zip(reals(spread), reals(seed=1), reals(seed=2), strict=True):
        wide = (rows + mean).astype(float)
        normal = (wide - wide.mean(-1, keepdims=True)) / np.sqrt(wide.var(-1, keepdims=True) + 0.01)
        got = shipped("layer_norm")(src=rows + mean, gamma=gammas[0], beta=betas[0], epsilon=0.01)
        assert_allclose(got, normal * gammas[0] + betas[0], atol=1e-5)


@pytest.mark.parametrize("how", ["gcc", "gpu"])
def test_layer_norm_of_a_constant_row_is_zero(how):
    layer_norm = builds.build(ROOT / "specs/kernels/rows.yaml", "layer_norm", how)
    for width in 7, 100_003:
        rows = np.float32([0.1, 100000.1, -1e9 / 3, 3e38] * 9)[:, np.newaxis].repeat(width, 1)
        ones = np.ones(width, np.float32)
        assert_array_equal(layer_norm(src=rows, gamma=ones, beta=0 * ones, epsilon=1e-5), 0)


def test_nv12_to_rgb(shipped):
    for chroma in images(2):
        luma = np.random.default_rng(1).integers(0, 256, np.multiply(chroma.shape[:2], 2), np.uint8)
        expected = cv2.cvtColorTwoPlane(luma, chroma, cv2.COLOR_YUV2RGB_NV12)
        assert_allclose(shipped("nv12_to_rgb")(luma=luma, chroma=chroma).astype(int), expected, atol=1)


@pytest.mark.parametrize(("name", "values"), [("uchar", images), ("float", reals)])
def test_max_pool(shipped, name, values):
    for image in values():
        even = np.pad(image, [(0, size % 2) for size in image.shape], "edge")
        assert_array_equal(shipped(f"max_pool_{name}")(src=image), even.reshape(len(even) // 2, 2, -1, 2).max((1, 3)))


def test_demosaic(shipped):
    for image in images()[1:]:
        expected = cv2.cvtColor(np.pad(image, 2, "reflect"), cv2.COLOR_BayerRGGB2RGB)[2:-2, 2:-2]
        assert_array_equal(shipped("demosaic")(src=image), expected)
