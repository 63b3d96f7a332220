"""The kernels of warps.yaml, against OpenCV and NumPy."""

import functools

import builds
import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from toolchain import ROOT

RANDOM = np.random.default_rng(0)
FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
shipped = functools.partial(builds.build, ROOT / "specs/kernels/warps.yaml")


def picture(*shape, at_end=True):
    """Reading past one of its ends would crash."""
    image = builds.fenced(np.prod(shape), at_end).reshape(shape)
    image[...] = RANDOM.integers(0, 256, shape)
    return image


def assert_close(got, expected):
    assert_allclose(got.astype(int), expected, atol=1)
    assert np.mean(got != expected) < 0.01


@pytest.mark.parametrize(
    ("name", "how"),
    [
        pytest.param("remap", "clang", marks=pytest.mark.slow),
        ("remap_rgb", "gcc"),
        *(pytest.param("remap_rgb", how, marks=pytest.mark.slow) for how in ("sse2", "cpu", "gpu")),
    ],
)
def test_remap(name, how):
    remap, (y, x) = shipped(name, how), np.indices((90, 211), np.float32)
    for number, (angle, scale) in enumerate([(0, 1), (4, 1.1), (-20, 0.7), (95, 1), (181, 0.3), (-3, 3.9)]):
        src = picture(70, 150, *[3] * ("rgb" in name), at_end=number % 2)
        u, v = (row[0] * x + row[1] * y + row[2] for row in np.float32(cv2.getRotationMatrix2D((80, 40), angle, scale)))
        for noise in 0, 2:
            u, v = (each + noise * RANDOM.random(x.shape, np.float32) for each in (u, v))
            assert_close(remap(src=src, u=u, v=v), cv2.remap(src, u, v, cv2.INTER_LINEAR))


@pytest.mark.parametrize(
    ("name", "warp"),
    [("affine", cv2.warpAffine), pytest.param("perspective", cv2.warpPerspective, marks=pytest.mark.slow)],
)
def test_warps(name, warp):
    src, dst = picture(70, 150), np.empty((90, 211), np.uint8)
    m = np.float32([[0.9, 0.2, -9], [-0.1, 1.1, 3.5], [0.001, -0.002, 1]])[: 2 if name == "affine" else 3]
    assert_close(shipped(f"warp_{name}", "gcc")(src=src, dst=dst, m=m), warp(src, m, (211, 90), flags=FLAGS))


def test_undistort():
    src, camera = picture(70, 150), np.array([[120, 0, 72.5], [0, 110, 36], [0, 0, 1]])
    lens = {"k1": 0.3, "k2": -0.1, "p1": 0.01, "p2": -0.02, "k3": 0.05}
    maps = cv2.initUndistortRectifyMap(camera, np.array([*lens.values()]), None, camera, (150, 70), cv2.CV_32FC1)
    got = shipped("undistort", "gcc")(src=src, fx=120, fy=110, cx=72.5, cy=36, **lens)
    assert_close(got, cv2.remap(src, *maps, cv2.INTER_LINEAR))


def test_embedding():
    embedding, ids = shipped("embedding", "gcc"), RANDOM.integers(-2, 52, (2, 30), np.int32)
    for width in 1, 64, 77:
        table = RANDOM.random((50, width), np.float32)
        assert_array_equal(embedding(table=table, ids=ids), np.pad(table, [(0, 4), (0, 0)])[ids])
