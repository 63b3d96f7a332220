import cv2
import numpy as np
import pytest
import yaml
from movers import AVX2, BASELINE, NARROW, SSE2, TARGETS, assert_same_bits, call, inset, kernel, recipe_of
from scipy import ndimage

from toolchain import ROOT, generate
from ttlgen import Error
from ttlgen.cli import main

DTYPES = {"uchar": np.uint8, "char": np.int8, "short": np.int16, "ushort": np.uint16, "half": np.float16}
DTYPES |= {"float": np.float32, "long": np.int64}
SHIPPED = yaml.safe_load((ROOT / "specs/kernels/scale.yaml").read_text())["kernels"]
# Some that have exact boundaries where floats fall short; halving; one pixel; and more than one strip.
SIZES = [((14, 14), (46, 46)), ((2, 2), (41, 41)), ((6, 6), (34, 34)), ((8, 150), (4, 75)), ((1, 1), (3, 40))]
SIZES += [((30, 900), (1, 1)), ((3, 1900), (7, 1700)), ((9, 60), (9, 60)), ((2, 4000), (3, 9001))]
SIZES += [((400, 70), (3, 20)), ((9, 2000), (6, 90))]  # long sums down the rows; taps that lie far apart


def results(target, keys, flags="", **more):
    """Random images, and what the kernel makes of them; both as (y, x, channel) in float64."""
    mover, random, dtype = kernel(target, flags, op="scale", **keys), np.random.default_rng(1), DTYPES[keys["type"]]
    channels, is_planar = keys.get("channels"), keys.get("planar")

    def array(size):
        if not channels or is_planar:
            made = inset(random, (channels or 1, *size), dtype)
            return made, np.moveaxis(made, 0, -1)
        return (made := inset(random, (*size, channels), dtype, dense=1)), made

    for sizes in SIZES + [random.integers(1, (30, 300), (2, 2)) for _ in range(16)]:
        (src, image), (dst, result) = map(array, sizes)
        if np.dtype(dtype).kind == "f":
            src[...] = 50 * random.standard_normal(src.shape)
        call(target, mover, src, dst, **more)
        yield image, result


def bilinear(image, size, sampling="centre", mode="nearest", value=0):
    def positions(n, m):
        i = np.arange(m)
        corners = i * (n - 1) / max(m - 1, 1)
        return {"centre": (i + 0.5) * n / m - 0.5, "top_left": i * n / m, "corners": corners}[sampling]

    grid = np.meshgrid(*map(positions, image.shape[:2], size[:2]), indexing="ij")
    planes = np.moveaxis(image.astype(float), -1, 0)
    return np.stack([ndimage.map_coordinates(plane, grid, order=1, mode=mode, cval=value) for plane in planes], -1)


def assert_rounds(result, exact, image):
    slack = 2e-6 * np.abs(image.astype(float)).max()
    step = np.spacing(np.abs(result)).astype(float) if result.dtype.kind == "f" else 1
    assert (np.abs(result - exact) <= step / 2 + slack).all(), f"{image.shape} to {result.shape}"


@pytest.mark.parametrize(
    ("target", "flags", "keys"),
    [
        *((target, "", {"type": "uchar"}) for target in TARGETS),
        *((target, "", {"type": "float", "channels": 3, "border": "mirror"}) for target in TARGETS),
        *((target, "", {"type": "short", "sampling": "top_left", "border": {"constant": -7}}) for target in TARGETS),
        *((t, "", {"type": "half", "sampling": "corners", "channels": 2, "planar": True}) for t in TARGETS[::2]),
        ("c", BASELINE, {"type": "ushort", "channels": 5, "border": "wrap"}),
        ("c", NARROW, {"type": "char", "channels": 4, "border": "zero"}),
        ("c", "", {"type": "half", "schedule": {"c": {"strip": 40}}}),
        ("gpu", "", {"type": "char", "channels": 3, "schedule": {"gpu": {"columns": 3, "rows": 5, "group": 100}}}),
        ("c", AVX2, {"type": "uchar"}),
        ("c", AVX2, {"type": "float"}),
        ("c", SSE2, {"type": "uchar", "channels": 3}),
    ],
)
def test_bilinear_matches_scipy(target, flags, keys):
    border = keys.get("border", "clamp")
    mode = {"clamp": "nearest", "mirror": "mirror", "wrap": "grid-wrap"}.get(str(border), "grid-constant")
    value = border["constant"] if isinstance(border, dict) else 0
    for image, result in results(target, keys, flags):
        assert_rounds(result, bilinear(image, result.shape, keys.get("sampling", "centre"), mode, value), image)


@pytest.mark.parametrize("target", TARGETS[::2])
@pytest.mark.parametrize(
    "keys",
    [
        {"type": "uchar", "sampling": "centre", "channels": 3},
        {"type": "half", "sampling": "top_left"},
        {"type": "long", "sampling": "corners"},
    ],
)
def test_nearest_takes_exact_indices(target, keys):
    for image, result in results(target, {"interpolation": "nearest", **keys}):
        wanted = image
        for axis, (n, m) in enumerate(zip(image.shape[:2], result.shape, strict=False)):
            i = np.arange(m)
            corners = np.floor(i * (n - 1) / max(m - 1, 1) + 0.5).astype(int)
            indices = {"centre": (2 * i + 1) * n // (2 * m), "top_left": i * n // m, "corners": corners}
            wanted = wanted.take(indices[keys["sampling"]], axis)
        assert_same_bits(result, wanted)


@pytest.mark.parametrize("target", TARGETS[::2])
@pytest.mark.parametrize("keys", [{"type": "uchar"}, {"type": "ushort", "channels": 3}, {"type": "float"}])
@pytest.mark.slow
def test_area_is_the_weighted_mean(target, keys):
    for image, result in results(target, {"interpolation": "area", **keys}):
        mean = image.astype(float)
        for axis, (n, m) in enumerate(zip(image.shape[:2], result.shape, strict=False)):
            cells = np.moveaxis(mean, axis, 0).repeat(m, 0)
            mean = np.moveaxis(cells.reshape(m, n, *cells.shape[1:]).mean(1), 0, axis)
        assert_rounds(result, mean, image)


@pytest.mark.parametrize(
    "keys",
    [
        {"type": "float", "interpolation": "area"},
        {"type": "uchar", "interpolation": "area"},
        {"type": "float", "channels": 3, "border": "mirror"},
        {"type": "short", "sampling": "top_left", "border": {"constant": -7}},
        {"type": "half", "sampling": "corners", "channels": 2, "planar": True},
        {"type": "uchar", "interpolation": "nearest", "sampling": "centre", "channels": 3},
    ],
)
def test_plain_loops_give_the_same_bits(keys):
    for (_, fast), (_, plain) in zip(results("c", keys), results("plain", keys), strict=True):
        assert_same_bits(plain, fast)


@pytest.mark.parametrize("target", TARGETS[::2])
def test_area_keeps_a_nan_to_the_outputs_that_cover_it(target):
    mover = kernel(target, op="scale", interpolation="area", type="float")
    for x in range(100):
        src = np.ones((1, 100), np.float32)
        src[0, x] = np.nan
        covers = [i * 100 < (x + 1) * 37 and x * 37 < (i + 1) * 100 for i in range(37)]
        assert np.isnan(mover(src=src, dst=np.empty((1, 37), np.float32)))[0].tolist() == covers


FLOATS = [
    *((target, {"type": "float", "channels": 3, "border": "mirror"}) for target in TARGETS),
    *((target, {"type": "float", "interpolation": "area"}) for target in TARGETS[::2]),
]
HALVES = [(target, {"type": "half", "sampling": "corners", "channels": 2, "planar": True}) for target in TARGETS[::2]]


def shaped(keys, *size):
    channels = [keys["channels"]] if "channels" in keys else []
    return (2, *channels, *size) if keys.get("planar") else (2, *size, *channels)


@pytest.mark.parametrize(("target", "keys"), FLOATS + HALVES)
@pytest.mark.slow
def test_the_same_size_changes_nothing(target, keys):
    mover, random, largest = (
        kernel(target, op="scale", **keys),
        np.random.default_rng(7),
        np.finfo(DTYPES[keys["type"]]).max,
    )
    for size in (1, 4), (70, 301), (5, 4200):
        src = random.choice(
            np.array([1, 2, 3, np.nan, np.inf, -np.inf, largest, -largest], largest.dtype), shaped(keys, *size)
        )
        np.testing.assert_array_equal(mover(src=src, dst=np.empty_like(src)), src)


@pytest.mark.parametrize(("target", "keys"), FLOATS)
def test_extreme_floats_neither_overflow_nor_become_nan(target, keys):
    mover, largest = kernel(target, op="scale", **keys), np.finfo("f").max
    for before, after in ((2, 2), (1, 1)), ((23, 170), (9, 67)), ((5, 20), (11, 47)), ((90, 200), (2, 3)):
        dst = np.empty(shaped(keys, *after), "f")
        for value in -largest, largest, np.inf:
            np.testing.assert_allclose(mover(src=np.full(shaped(keys, *before), value, "f"), dst=dst), value, rtol=1e-6)
        signs = np.random.default_rng(8).choice(np.float32([-1, 1]), shaped(keys, *before))
        np.testing.assert_allclose(
            mover(src=signs * largest, dst=dst) / largest, mover(src=signs, dst=dst.copy()), atol=1e-6
        )


@pytest.mark.parametrize("target", TARGETS)
def test_an_infinity_reaches_just_the_outputs_that_weigh_it(target):
    src = np.ones((6, 40, 3), "f")
    src[2, 17, 1] = -np.inf
    wanted = np.ones((18, 120, 3), "f")
    wanted[5:10, 50:55, 1] = -np.inf
    np.testing.assert_array_equal(
        kernel(target, op="scale", **FLOATS[0][1])(src=src, dst=np.empty_like(wanted)), wanted
    )


@pytest.mark.parametrize("target", TARGETS[::2])
@pytest.mark.parametrize(
    ("keys", "value"), [({"type": "uchar"}, 253), ({"type": "ushort", "channels": 3}, 60001), ({"type": "float"}, 0.7)]
)
def test_area_is_accurate_for_huge_windows(target, keys, value):
    mover, dtype = kernel(target, op="scale", interpolation="area", **keys), DTYPES[keys["type"]]
    for before, after in ((1000, 700), (1, 1)), ((1, 500_001), (1, 2)), ((300_001, 1), (2, 1)), ((9001, 40), (4, 40)):
        got = mover(src=np.full(shaped(keys, *before), value, dtype), dst=np.empty(shaped(keys, *after), dtype))
        np.testing.assert_allclose(got, value, rtol=1e-6)


@pytest.mark.parametrize("target", TARGETS[::2])
@pytest.mark.parametrize(("keys", "flag"), [({}, cv2.INTER_LINEAR), ({"interpolation": "area"}, cv2.INTER_AREA)])
def test_shrinking_agrees_with_opencv(target, keys, flag):
    mover = kernel(target, op="scale", type="uchar", **keys)
    image = np.random.default_rng(2).integers(0, 256, (540, 960), np.uint8)
    result = mover(src=image, dst=np.empty((360, 641), np.uint8))
    assert np.abs(result.astype(int) - cv2.resize(image, (641, 360), interpolation=flag)).max() <= 1


@pytest.mark.parametrize("target", TARGETS[::2])
@pytest.mark.parametrize("element", ["uchar", "short"])
def test_halving_ties_to_even(target, element):
    mover, random = kernel(target, op="scale", type=element), np.random.default_rng(5)
    for width in (5, 32, 47, 64, 333):
        src, dst = (inset(random, (2, 7 * k, width * k), DTYPES[element]) for k in (2, 1))
        means = src.reshape(2, 7, 2, width, 2).mean((2, 4))
        np.testing.assert_array_equal(call(target, mover, src, dst), np.rint(means))


@pytest.mark.parametrize("target", TARGETS)
def test_batches_of_narrow_or_flat_pictures(target):
    mover, random = kernel(target, op="scale", type="uchar"), np.random.default_rng(6)
    for batches, *sizes in ((23, (30, 12), (17, 9)), (6, (1, 500), (2, 333)), (1, (2, 999), (3, 70001))):
        src, dst = (inset(random, (batches, *size), np.uint8) for size in sizes)
        image, result = (np.moveaxis(array, 0, -1) for array in (src, call(target, mover, src, dst)))
        assert_rounds(result, bilinear(image, result.shape), image)


@pytest.mark.parametrize("target", TARGETS)
def test_preprocess_sees_the_unrounded_sample(target):
    images = np.random.default_rng(3).integers(0, 256, (2, 75, 101, 3), np.uint8)
    mean, gain = np.float32([120, 110, 100]), np.float32([0.02, 0.03, 0.04])
    result = kernel(target, **SHIPPED["preprocess"])(
        src=images, dst=np.empty((2, 3, 45, 67), "f"), mean=mean, gain=gain
    )
    wanted = [(bilinear(image, (45, 67)) - mean) * gain for image in images]
    np.testing.assert_allclose(result, np.moveaxis(wanted, -1, 1), atol=1e-5)


@pytest.mark.parametrize("target", TARGETS[::2])
def test_quantised_bytes_round_away_from_the_offset(target):
    mover, src = kernel(target, **SHIPPED["scale_quantised"]), np.uint8([[9, 10, 10, 11, 200, 200, 0, 4]])
    dst = np.empty((1, 4), np.uint8)
    assert mover(src=src, dst=dst, input_offset=10, ratio=1, output_offset=10).tolist() == [[9, 11, 200, 2]]
    assert mover(src=src, dst=dst, input_offset=10, ratio=2, output_offset=5).tolist() == [[4, 6, 255, 0]]


@pytest.mark.parametrize("target", TARGETS[::2])
def test_an_epilogue_has_positions_tables_and_channels(target):
    text = "const int tones[] = {5, 7, 11}; int to = src[2] - src[0]; dst = to + tones[x % 3] * y + width;"
    keys = {"type": "uchar", "channels": 3, "interpolation": "nearest", "output": "int", "compute": text}
    image = np.random.default_rng(4).integers(0, 256, (20, 900, 3), np.uint8)
    y, x = np.mgrid[:40, :1800]
    wanted = image[y // 2, x // 2] @ [-1, 0, 1] + np.take([5, 7, 11], x % 3) * y + 1800
    result = kernel(target, op="scale", **keys)(src=image, dst=np.empty((40, 1800), np.int32))
    np.testing.assert_array_equal(result, wanted)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"type": "int"}, "cannot hold every int"),
        ({"interpolation": "area", "sampling": "corners"}, "always 'centre'"),
        ({"border": {"constant": 300}}, "cannot be 300"),
        ({"planar": True}, "needs 'channels'"),
        ({"compute": "dst = src(1, 0);"}, "one sample at a time"),
        ({"compute": "dst = row_max(src);"}, "one sample at a time"),
        ({"output": {"type": "float", "axes": ["y"]}, "compute": "dst = 1;"}, "has every axis"),
        ({"params": {"src": "float"}}, "already has something called 'src'"),
    ],
)
def test_a_bad_spec_is_refused_with_its_place(keys, cause):
    with pytest.raises(Error, match=rf"spec.yaml:\d+:\d+: error: .*{cause}"):
        recipe_of(**{"op": "scale", "type": "uchar"} | keys)


@pytest.mark.slow
def test_verify_takes_every_operator(tmp_path):
    kernels = {
        "move": {"op": "copy", "type": "double"},
        "frame": {"op": "pad", "type": "bfloat16", "border": {"constant": 2}},
        "mean": {"op": "scale", "type": "float", "interpolation": "area", "channels": 2, "planar": True},
        "resize": {"op": "scale", "type": "bfloat16", "channels": 2, "output": {"type": "char", "channels": 2}},
    }
    generate(tmp_path, yaml.safe_dump({"targets": ["c"], "kernels": kernels}))
    assert main(["verify", str(tmp_path / "spec.yaml")]) == 0
