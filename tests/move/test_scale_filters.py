"""Bicubic, Lanczos and anti-aliased scales."""

import cv2
import numpy as np
import pytest
import yaml
from movers import AVX2, SSE2, assert_same_bits, call, inset, kernel, recipe_of
from PIL import Image

from toolchain import ROOT, generate
from ttlgen import Error
from ttlgen.cli import main

SHIPPED = yaml.safe_load((ROOT / "specs/kernels/scale_filters.yaml").read_text())["kernels"]
BICUBIC = SHIPPED["scale_bicubic_rgb"]
LANCZOS = {"op": "scale", "type": "uchar", "channels": 3, "interpolation": "lanczos", "antialias": True}
FLOATS = {"op": "scale", "type": "float", "antialias": True}
# One pixel; rows shorter than a vector; the same size; many strips; sums of many parts; too many weights to keep.
SIZES = [((1, 1), (3, 40)), ((7, 5), (19, 23)), ((9, 60), (9, 60)), ((75, 301), (37, 131)), ((2, 4000), (3, 9001))]
SIZES += [((400, 700), (18, 20)), ((1500, 30), (2, 41)), ((2, 40000), (1, 3))]
slow = pytest.mark.slow


def results(target, keys, flags=""):
    """Random images in guarded memory, and what the kernel makes of them."""
    mover, random = kernel(target, flags, **keys), np.random.default_rng(1)
    dtype, channels = (np.uint8, (3,)) if keys["type"] == "uchar" else (np.float32, ())
    for sizes in SIZES + [random.integers(1, (40, 200), (2, 2)).tolist() for _ in range(8)]:
        src, dst = (inset(random, (*size, *channels), dtype, dense=len(channels)) for size in sizes)
        if not channels:
            src[...] = random.uniform(-255, 255, src.shape)
        yield src, call(target, mover, src, dst)


def by_pillow(image, shape, interpolation):
    """In floats, since on bytes it rounds and clamps between its two passes."""
    planes = np.moveaxis(np.atleast_3d(image), -1, 0).astype(np.float32)
    resized = [Image.fromarray(plane).resize(shape[1::-1], Image.Resampling[interpolation.upper()]) for plane in planes]
    return np.stack(resized, -1).reshape(shape)


def assert_rounds(result, exact):
    np.testing.assert_allclose(result, exact.clip(0, 255), rtol=0, atol=0.55)


@pytest.mark.parametrize("target", ["c", pytest.param("cpu", marks=slow), "gpu"])
def test_bicubic_is_opencvs(target):
    for image, result in results(target, BICUBIC):
        if image.shape[1] < 1000:  # beyond that, its positions are too coarse
            size = result.shape[1::-1]
            assert_rounds(result, cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_CUBIC))


@pytest.mark.parametrize("target", ["c", pytest.param("gpu", marks=slow)])
def test_antialiased_bytes_are_pillows(target):
    for image, result in results(target, LANCZOS):
        assert_rounds(result, by_pillow(image, result.shape, "lanczos"))


@pytest.mark.parametrize(("target", "interpolation"), [("c", "bicubic"), ("plain", "bilinear"), ("plain", "lanczos")])
def test_antialiased_floats_are_pillows(target, interpolation):
    for image, result in results(target, FLOATS | {"interpolation": interpolation}):
        np.testing.assert_allclose(result, by_pillow(image, result.shape, interpolation), rtol=0, atol=255e-6)


def test_lanczos_enlarges_as_pillow_does_away_from_the_edge():
    image = np.random.default_rng(2).random((20, 30), np.float32)
    result = kernel("plain", op="scale", type="float", interpolation="lanczos")(src=image, dst=np.empty((50, 71), "f"))
    np.testing.assert_allclose(result[8:-8, 8:-8], by_pillow(image, (50, 71), "lanczos")[8:-8, 8:-8], atol=1e-6)


@pytest.mark.parametrize(
    ("keys", "target", "flags"),
    [
        (BICUBIC, "plain", ""),
        (LANCZOS, "plain", ""),
        (FLOATS | {"interpolation": "bicubic"}, "plain", ""),
        pytest.param(BICUBIC, "c", SSE2, marks=slow),
        pytest.param(LANCZOS | {"schedule": {"c": {"strip": 32}}}, "c", AVX2, marks=slow),
    ],
)
def test_every_build_gives_the_same_bits(keys, target, flags):
    usual = {key: value for key, value in keys.items() if key != "schedule"}
    for (_, wanted), (_, got) in zip(results("c", usual), results(target, keys, flags), strict=True):
        assert_same_bits(got, wanted)


@pytest.mark.slow
def test_the_same_size_changes_nothing():
    src = np.random.default_rng(3).choice(np.float32([1, 2.7, np.nan, np.inf, -np.inf, 3e38, 1e-44]), (2, 21, 150))
    mover = kernel("c", **FLOATS, interpolation="bicubic")
    np.testing.assert_array_equal(mover(src=src, dst=np.empty_like(src)), src)


def test_a_huge_window_is_accurate():
    mover = kernel("c", **FLOATS, interpolation="bicubic")
    for before, after in ((1000, 700), (1, 1)), ((1, 500_001), (1, 2)), ((300_001, 1), (2, 1)):
        np.testing.assert_allclose(mover(src=np.full(before, 0.7, "f"), dst=np.empty(after, "f")), 0.7, rtol=1e-6)


@slow
@pytest.mark.parametrize(
    ("keys", "how"),
    [
        ("type: char, interpolation: lanczos, channels: 2, planar: true, border: {constant: -7}", "c"),
        ("type: half, interpolation: bicubic, channels: 2, border: wrap, sampling: corners", "gpu"),
        ("type: short, interpolation: bicubic, border: mirror, sampling: top_left", "c"),
        ("type: uchar, antialias: true, channels: 3, output: float, compute: 'dst = src[0] - src[2] + x;'", "cpu"),
    ],
)
def test_verify_takes_types_borders_and_epilogues(tmp_path, keys, how):
    generate(tmp_path, f"kernels: {{resize: {{op: scale, {keys}}}}}")
    where = ["--target", "c"] if how == "c" else ["--target", "opencl", "--schedule", how]
    assert main(["verify", str(tmp_path / "spec.yaml"), *where]) == 0


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"antialias": True, "interpolation": "nearest"}, "write 'interpolation: area'"),
        ({"antialias": True, "interpolation": "area"}, "without it"),
        ({"antialias": True, "border": "mirror"}, "leave 'border' out"),
        ({"antialias": True, "border": "clamp"}, "leave 'border' out"),
        ({"interpolation": "lanczos", "type": "double"}, "cannot hold every double"),
    ],
)
def test_a_bad_spec_is_refused_with_its_place(keys, cause):
    with pytest.raises(Error, match=rf"spec.yaml:\d+:\d+: error: .*{cause}"):
        recipe_of(**{"op": "scale", "type": "uchar"} | keys)
