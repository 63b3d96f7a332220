"""Reads at run-time positions, and inputs with a size of their own."""

import builds
import differential
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from test_mistakes import HEAD, check_marked, complaint  # noqa: F401

import ttlgen
from ttlgen.measure.operators.compute import Case, trials
from ttlgen.runtime.kernels import recipes
from ttlgen.spec import model

RANDOM = np.random.default_rng(0)
INT = np.iinfo(np.int32)


def fenced(array, at_end):
    copy = builds.fenced(array.nbytes, at_end).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@pytest.mark.parametrize(
    ("border", "mode", "how"),
    [
        pytest.param("mirror", "mirror", "gcc-ubsan", marks=pytest.mark.slow),
        ("wrap", "grid-wrap", "plain"),
        ({"constant": 9}, "grid-constant", "gcc"),
    ],
)
def test_no_coordinate_leaves_the_tensor(write_spec, border, mode, how):
    inputs, outputs = {"src": "uchar", "u": "float", "v": "float"}, {"dst": "float", "nearest": "uchar"}
    text = "dst = src.linear(u, v); nearest = src.at((int)u, (long)v);"
    kernel = builds.build(
        write_spec(text, inputs=inputs, outputs=outputs, border=border, plain=how == "plain"), "subject", how
    )
    for shape, at_end in ((1, 1), True), ((2, 5), False), ((20, 33), True):
        src = fenced(RANDOM.integers(0, 256, shape, np.uint8), at_end)
        v, u = (np.linspace(-size - 2, 2 * size + 2, 600, dtype=np.float32).reshape(3, 200) for size in shape)
        dst, nearest = kernel(src=src, u=u, v=v)
        assert_allclose(dst, ndimage.map_coordinates(src, [v, u], float, 1, mode, 9), atol=1e-4)
        assert_array_equal(nearest, ndimage.map_coordinates(src, np.trunc([v, u]), None, 0, mode, 9))
        wild = RANDOM.choice(np.float32([np.nan, np.inf, -np.inf, 3e38, INT.min, INT.max, 0.5]), (2, 3, 200))
        dst, nearest = kernel(src=src, u=wild[0], v=wild[1])
        assert np.isin(nearest, [*src.flat, 9]).all() and min(src.min(), 9) <= dst.min() <= dst.max() <= 255


@pytest.mark.parametrize(
    ("element", "channels", "how"),
    [("ushort", 1, "gcc"), *(pytest.param("uchar", n, "cpu", marks=pytest.mark.slow) for n in (1, 2))],
)
def test_a_warp_feeds_a_total_and_a_prefix_sum(write_spec, element, channels, how):
    """Its patches have a loop of their own, and come from windows at some of these angles."""
    inputs = {"src": {"type": element, "channels": channels}, "u": "int", "v": "int"}
    outputs = {"dst": "int", "total": {"type": "long", "axes": ["y"]}}
    text = f"""int t = src.at(u, v)[{channels - 1}] - src.at(u + 2, v + 2)[0];
        dst = row_prefix_sum(t); total = row_sum(t * u);"""
    kernel = builds.build(write_spec(text, inputs=inputs, outputs=outputs, border="clamp"), "subject", how)
    src = RANDOM.integers(0, 256, (60, 150, channels)).astype(np.uint8 if element == "uchar" else np.uint16)
    y, x = np.indices((50, 300))
    for number, turn in enumerate(np.exp(1j * np.radians([0, 3, -14, 25, 90, 190]))):
        place = 0.7 * turn * (x - 150 + 1j * (y - 25)) + 75 + 30j
        u, v = place.real.astype(np.int32), place.imag.astype(np.int32)
        near, far = (src[np.clip(v + by, 0, 59), np.clip(u + by, 0, 149)].astype(int) for by in (0, 2))
        dst, total = kernel(src=fenced(src, number % 2) if how == "gcc" else src, u=u, v=v)
        assert_array_equal(dst, (near[..., -1] - far[..., 0]).cumsum(1))
        assert_array_equal(total, ((near[..., -1] - far[..., 0]) * u).sum(1))


@pytest.mark.slow
@pytest.mark.parametrize(("right", "down"), [(15, 3), (31, 1), (19, 3)])
def test_the_largest_patches(write_spec, right, down):
    """The first two are the largest that come from a window."""
    text = f"dst = src.at(x / 2, y) - src.at(x / 2 + {right}, y + {down});"
    kernel = builds.build(write_spec(text, outputs={"dst": "int"}, schedule={"c": {"word": 4}}), "subject", "gcc")
    src, dst = fenced(RANDOM.integers(0, 256, (9, 100), np.uint8), at_end=True), np.empty((9, 200), np.int32)
    padded = np.pad(src, [(0, down), (0, right)]).astype(int)
    assert_array_equal(kernel(src=src, dst=dst), (src - padded[down:, right:]).repeat(2, 1))


def test_an_input_has_its_own_size_and_axes(kernel):
    inputs = {"volume": "short", "curve": {"type": "short", "axes": ["x"]}, "src": "uchar"}
    text = "dst = volume.at(x, y, src) + curve.at(src) + 100 * volume.depth + 1000 * curve.width + src.height;"
    sliced = kernel(text, inputs=inputs, outputs={"dst": "int"}, border="clamp", plain=True)
    volume, curve = RANDOM.integers(99, size=(2, 4, 6, 9), dtype=np.int16), np.int16([5, 6, 8])
    src = RANDOM.integers(6, size=(5, 7), dtype=np.uint8)
    expected = volume[:, np.minimum(src, 3), *np.indices(src.shape)] + curve[np.minimum(src, 2)] + 3405
    assert_array_equal(sliced(volume=volume, curve=curve, src=src), expected)
    with pytest.raises(ValueError, match="empty"):
        sliced(volume=volume, curve=curve[:0], src=src)


def test_a_gathered_input_is_never_replaced_in_place(kernel):
    shifted, src = kernel("dst = src(d, 0);", params={"d": "int"}, plain=True), np.uint8([[1, 2, 3]])
    assert shifted(src=src, d=1).tolist() == [[2, 3, 0]]
    assert shifted(src=src, d=INT.max).tolist() == [[0, 0, 0]]
    assert shifted(src=src, dst=src, d=-1).tolist() == [[0, 1, 2]]
    with pytest.raises(ValueError, match="width"):
        shifted(src=src, dst=np.zeros((1, 4), np.uint8), d=0)


@pytest.mark.parametrize(
    ("how", "scheme"), [("gcc", "direct"), ("gcc", "double"), pytest.param("gpu", "direct", marks=pytest.mark.slow)]
)
def test_offsets_pass_verify(write_spec, how, scheme):
    text = "int near = src(flow % 3, d % 4); dst = near(1, -1) + src(d % 9, 1) + src(d % 9 + 1, 0);"
    tensor = {"type": "uchar", "channels": 2}
    keys = {"inputs": {"src": tensor, "flow": "char"}, "outputs": {"dst": tensor}, "params": {"d": "int"}}
    spec = write_spec(text, border="mirror", scheme=scheme, **keys)
    (recipe,), built = recipes(model.load(spec)), builds.build(spec, "subject", how)
    for trial in trials(recipe.design, (Case((150, 21, 1), batches=2, gap=3, start=1, extreme=True),)):
        assert not trial.run(built, ttlgen.default_queue() if how == "gpu" else None)


@pytest.mark.slow
def test_offsets_beyond_32_bits(kernel):
    memory = np.zeros((3 << 30) + 70, np.uint8)  # whose pages are not touched
    src = np.lib.stride_tricks.as_strided(memory, (4, 70), (1 << 30, 1))
    src[...] = RANDOM.integers(0, 256, src.shape)
    assert_array_equal(kernel("dst = src.at(69 - x, 3 - y);")(src=src), src[::-1, ::-1])


@pytest.mark.slow
def test_random_gathers():
    options = "4 2 --kinds gathers --programs 2 --cases 10 --widest 600 --shrink 0 --builds clang-ubsan cpu"
    assert not differential.main(options.split())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dst = src.at(@gain, 0);", "or write src.linear(u, v)"),
        ("dst = src(@gain, 0);", "or write src.linear(x + dx, y + dy)"),
        ("dst = src(0, @0.5f);", "or write src.linear(x + dx, y + dy)"),
        ("int a = src + 1; dst = a(@src);", "only an input takes others"),
        ("dst = @src.linear(1);", "expected src.linear(u, v)"),
        ("dst = @src.at;", "expected src.at(i), at(i, j) or"),
        ("dst = @src.at[x][y];", "expected src.at(i), at(i, j) or"),
        ("dst = @src[y][x];", "or src.at(i, j) for any element"),
        ("dst = @rgb[y][x];", "one index, for its channel"),
        ("dst = @src.width();", "without brackets"),
        ("dst = @src->width;", "with a dot"),
        ("dst = src.@widht;", "width"),
        ("dst = @scr.at(0, 0);", "src"),
        ("dst = @dst.width;", "only an input has '.width'"),
        ("int a = src; dst = @a.at(0, 0);", "only an input has '.at'"),
        ("dst = rgb.at(0, 0)[@3];", "no channel 3"),
    ],
)
def test_mistakes(complaint, text, words):  # noqa: F811
    check_marked(complaint, f"{HEAD}    compute: {text}\n", words)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (f"{HEAD}    scheme: double\n    compute: dst = 1 + @src.linear(x, y);", "has a size of its own"),
        (f"{HEAD}    scheme: double\n    compute: dst = src(w[0] & 3) + @src(w[1]);", "src(clamp(dx, -8, 8)"),
        (f"{HEAD}    shape: @[1073741824]\n    compute: dst = src.at(x / 2);", "at most 536870912"),
        ("kernels:\n  k:\n    op: gemm\n    type: float\n    compute: c = @product.at(0, 0);", "its own place"),
        ("kernels:\n  k:\n    op: scale\n    type: float\n    compute: dst = @src.width;", "its own place"),
    ],
)
def test_what_cannot_gather(complaint, keys, words):  # noqa: F811
    check_marked(complaint, keys + "\n", words)
