"""What each key of a kernel means, against NumPy and SciPy."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import ttlgen
from ttlgen.cli import main

MODES = {"zero": "constant", "clamp": "nearest", "mirror": "mirror", "wrap": "grid-wrap"}
STAGED = "int pair = 3 * src(0,-2) + src(0,1); dst = pair(-3,0) + 5 * pair(2,1) + 7 * src;"
WEIGHTS = np.zeros((5, 7), int)
WEIGHTS[[0, 3, 1, 4, 2], [0, 0, 5, 5, 3]] = 3, 1, 15, 5, 7


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, 100, shape).astype(dtype)


def staged(image, border):
    mode = {"mode": MODES[border]} if isinstance(border, str) else {"mode": "constant", "cval": border["constant"]}
    return ndimage.correlate(image.astype(int), WEIGHTS, **mode)


@pytest.mark.parametrize(
    ("border", "options"),
    [
        ("wrap", {}),  # the shipped kernels have the other borders in the direct scheme
        ({"constant": 200}, {}),
        ("zero", {"scheme": "double"}),
        ("clamp", {"scheme": "simplex", "tile": [1, 1]}),
        ("mirror", {"scheme": "duplex", "tile": [7, 3]}),
        ("wrap", {"scheme": {"ring": 3}, "local_memory": 3000}),
        ({"constant": 200}, {"scheme": "simplex", "tile": [64, 8], "local_memory": 8000}),
    ],
    ids=str,
)
@pytest.mark.slow
def test_borders_and_schemes(kernel, target, border, options):
    function = kernel(STAGED, target, outputs={"dst": "short"}, border=border, **options)
    for shape in (1, 1), (2, 3), (9, 1), (300, 67), (3, 17000):
        assert_array_equal(function(src=noise(*shape)), staged(noise(*shape), border))
    batches = noise(2, 3, 11, 40)[..., 1:-2]
    assert_array_equal(function(src=batches), [[staged(image, border) for image in batch] for batch in batches])
    assert [function(src=noise(*shape)).shape for shape in [(0, 5), (5, 0), (0, 2, 2)]] == [(0, 5), (5, 0), (0, 2, 2)]


@pytest.mark.parametrize("options", [{}, {"scheme": "double"}, {"scheme": "duplex", "tile": [32, 8]}], ids=str)
def test_too_little_local_memory_is_refused_with_the_bytes_needed(write_spec, tmp_path, capsys, options):
    def generate(limit):
        return main(["generate", str(write_spec(STAGED, local_memory=limit, **options)), "-o", str(tmp_path)])

    assert generate(100) == 2
    needed = int(re.search(r"needs? (\d+) bytes.* only 100", capsys.readouterr().err)[1])
    assert generate(needed - 1) == 2
    assert not list(tmp_path.iterdir())
    assert generate(needed) == 0
    assert int(re.search(r"SCRATCH_BYTES (\d+)", (tmp_path / "kernels/subject.h").read_text())[1]) <= needed


def test_a_tile_too_large_for_the_device_is_refused_before_launch(kernel):
    with pytest.raises(MemoryError, match=r"needs \d{9} bytes of local memory"):
        kernel("dst = src;", "opencl", scheme="double", tile=[8192, 8192])(src=noise(2, 2))


def test_a_fixed_shape(kernel, target):
    function = kernel(STAGED, target, outputs={"dst": "short"}, shape=[33, 4])
    assert_array_equal(function(src=noise(4, 33)), staged(noise(4, 33), "zero"))
    with pytest.raises(ValueError, match="'src' has width 32, but the spec's shape has 33"):
        function(src=noise(4, 32))


def test_axes_positions_and_array_params(kernel, target):
    function = kernel(
        "dst = columns(1) + rows(0,-1) + planes + one + table[x - 1] + 1000 * (x + width * (y + height * z)) + depth;",
        target,
        inputs={name: {"type": "uchar", "axes": axes} for name, axes in
                {"columns": ["x"], "rows": ["y"], "planes": ["z"], "one": []}.items()},
        outputs={"dst": "long"},
        params={"table": {"type": "short", "size": 3}},
        border="wrap",
    )  # fmt: skip
    columns, rows, planes = noise(41), noise(5), noise(3)
    got = function(columns=columns, rows=rows, planes=planes, one=np.array(9, np.uint8), table=[-1, -20, -300])
    expected = 1000 * np.arange(3 * 5 * 41).reshape(3, 5, 41) + 3 + 9 + np.array([-1, -1, -20] + [-300] * 38)
    assert_array_equal(got, expected + np.roll(columns, -1) + np.roll(rows, 1)[:, None] + planes[:, None, None])


def test_outputs_with_one_value_a_row(kernel, target):
    statistic = {"type": "int", "axes": ["y"]}
    text = "least = row_min(src); total = row_sum(src * src); dst = row_max(src) - src;"
    function = kernel(text, target, outputs={"least": statistic, "total": statistic, "dst": "uchar"})
    for rows in noise(3, 1), noise(4, 77), noise(2, 40001):
        least, total, dst = function(src=rows)
        assert_array_equal([least, total], [rows.min(1), (rows.astype(int) ** 2).sum(1)])
        assert_array_equal(dst, rows.max(1, keepdims=True) - rows)
    assert_array_equal(function(src=noise(2, 0))[:2], [[2**31 - 1] * 2, [0, 0]])


@pytest.mark.parametrize("scheme", ["direct", "duplex"])
@pytest.mark.slow
def test_channels_planes_and_steps(kernel, target, scheme):
    function = kernel(
        "chw = hwc(1,0) * (channel + 1) + coarse[1](0,-1); pixels = planes + hwc[2];",
        target,
        inputs={
            "hwc": {"type": "uchar", "channels": 3, "step": [2, 3]},
            "coarse": {"type": "short", "channels": 2, "step": ["1/3", "1/2"]},
            "planes": {"type": "half", "channels": 3, "planar": True},
        },
        outputs={"chw": {"type": "float", "channels": 3, "planar": True}, "pixels": {"type": "int", "channels": 3}},
        scheme=scheme,
    )
    hwc, coarse, planes = noise(21, 100, 3), noise(4, 17, 2, dtype=np.int16), noise(3, 7, 50, dtype=np.float16)
    chw, pixels = function(hwc=hwc, coarse=coarse, planes=planes)
    above = np.pad(coarse[..., 1], [(1, 0), (0, 0)]).repeat(2, 0).repeat(3, 1)[:7, :50]
    assert_array_equal(chw, (hwc[::3, 1::2] * np.arange(1, 4)).transpose(2, 0, 1) + above)
    assert_array_equal(pixels, planes.transpose(1, 2, 0) + hwc[::3, ::2, 2:])


def test_each_binds_types_numbers_and_functions(write_spec):
    each = {"T": ["short", "double"], "N": [-2, 3], "F": ["min", "max"]}
    spec = write_spec("T t = F(src, N); dst = t;", "{F}_{T}", each=each | {"N": [-2]}, inputs={"src": "T"},
                      outputs={"dst": "T"})  # fmt: skip
    kernels = ttlgen.load(spec)
    assert list(kernels) == ["min_short", "max_short", "min_double", "max_double"]
    assert kernels["min_short"](src=[-5, 5]).tolist() == [-5, -2]
    assert kernels["max_double"](src=[-5, 0.1]).tolist() == [-2, 0.1]
    with pytest.raises(ttlgen.Error, match="two kernels are called 'min_short'"):
        ttlgen.load(write_spec("dst = N;", "{F}_{T}", each=each))


@pytest.mark.slow
def test_a_chain_of_thirty_stages(kernel, target):
    stages = [f"uchar s{n + 1} = (s{n}(-1,0) + s{n}(1,0) + s{n}(0,-1) + s{n}(0,1) + {n}) >> 2;" for n in range(30)]
    function = kernel("\n".join([*stages, "dst = s30;"]), target, inputs={"s0": "uchar"}, border="mirror")
    expected = np.pad(noise(40, 70).astype(int), 30, "reflect")
    for n in range(30):
        expected = (expected[1:-1, :-2] + expected[1:-1, 2:] + expected[:-2, 1:-1] + expected[2:, 1:-1] + n) >> 2
    assert_array_equal(function(s0=noise(40, 70)), expected)
