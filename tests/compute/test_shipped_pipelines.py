"""The specs in pipelines.yaml, against OpenCV."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import ttlgen
from toolchain import ROOT

SHAPES = [(2, 3), (37, 131), (9, 600)]


@pytest.fixture(scope="module", params=["c", pytest.param("opencl", marks=pytest.mark.slow)])
def shipped(request):
    return ttlgen.load(ROOT / "specs/kernels/pipelines.yaml", request.param)


def pictures():
    """With smooth parts, sharp edges and ties."""
    noises = [np.random.default_rng(0).integers(0, 256, shape, np.uint8) for shape in SHAPES]
    return [*noises, *(cv2.blur(noise, (3, 3)) for noise in noises), *(noise & 192 for noise in noises)]


def test_bilateral(shipped):
    for picture in pictures():
        expected = cv2.bilateralFilter(picture.astype(np.float32), 5, 30, 2)  # on bytes, some of its builds truncate
        assert_allclose(shipped["bilateral"](src=picture, sigma_colour=30, sigma_space=2), expected, atol=0.52)


def test_canny(shipped):
    for picture in pictures():
        classes, padded = shipped["canny"](src=picture, low=40, high=150), np.pad(picture, 2, "edge")
        for level, threshold in (1, 40), (2, 150):  # with one threshold, hysteresis adds nothing
            assert_array_equal(classes >= level, cv2.Canny(padded, threshold, threshold)[2:-2, 2:-2] > 0)


def test_bayer_to_rgb(shipped):
    matrix = np.int16([420, -110, -37, -70, 390, -47, -15, -122, 410])
    curve = np.rint(255 * np.linspace(0, 1, 256) ** 0.45).astype(np.uint8)
    for shape in SHAPES:
        raw = np.random.default_rng(0).integers(0, 1200, shape, np.uint16)
        padded = np.pad(cv2.subtract(raw, 64).clip(0, 1023), 2, "reflect")
        rgb = cv2.cvtColor(padded, cv2.COLOR_BayerRGGB2RGB)[2:-2, 2:-2].astype(float)
        linear = np.floor(cv2.transform(rgb, matrix.reshape(3, 3) / 256) + 0.5)
        expected = np.floor(np.interp(linear, 4 * np.arange(256), curve) + 0.5)
        assert_array_equal(shipped["bayer_to_rgb"](src=raw, black=64, matrix=matrix, curve=curve), expected)


def test_box(shipped):
    for picture in pictures()[:3]:
        for radius in 0, 1, 6, 40:
            expected = np.rint(ndimage.uniform_filter(picture.astype(float), 2 * radius + 1, mode="mirror"))
            assert_array_equal(shipped["box"](src=picture, radius=radius), expected)


def test_stereo(shipped):
    for left in pictures():
        right, width = np.roll(left, -100, 1) ^ left & 3, left.shape[1]
        padded = [np.pad(each, ((4, 4), (131, 4)), "edge") for each in (left, right)]
        costs = (cv2.absdiff(padded[0], np.roll(padded[1], d, 1)) for d in range(128))
        sums = np.array(
            [cv2.boxFilter(cost, cv2.CV_32S, (9, 9), normalize=False)[4:-4, 131:][:, :width] for cost in costs]
        )
        for count in 1, 128:
            assert_array_equal(shipped["stereo"](left=left, right=right, disparities=count), sums[:count].argmin(0))
