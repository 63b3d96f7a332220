"""Run-time loops that add up integers over a rectangle, and so slide."""

import builds
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ttlgen.cli import main
from ttlgen.operators.compute.schedules import schedules
from ttlgen.plan.box_sums import with_box_sums
from ttlgen.runtime.kernels import recipes
from ttlgen.spec import model

BUILDS = ["gcc", *(pytest.param(how, marks=pytest.mark.slow) for how in ("plain", "gpu"))]
SQUARE = "for (int j = -r; j <= r; j++) for (int i = -r; i <= r; i++)"
PADS = {"mirror": "reflect", "clamp": "edge", "wrap": "wrap", "zero": "constant"}


def summed(picture, columns, rows, border, margin=0):
    """Over these ranges of offsets, for the picture and a margin around it."""
    reach = max(map(abs, (0, *columns, *rows))) + margin
    padded = np.pad(picture.astype(np.int64), [(reach, reach)] * 2 + [(0, 0)] * (picture.ndim - 2), PADS[border])
    height, width = (size + 2 * margin for size in picture.shape[:2])
    nothing = np.zeros_like(padded)
    down = sum((padded[reach - margin + j :][:height] for j in rows), nothing[:height])
    return sum((down[:, reach - margin + i :][:, :width] for i in columns), nothing[:height, :width])


def pipeline_in(spec):
    return next(iter(recipes(model.load(spec)))).design.pipeline


def slides(spec):
    pipeline = pipeline_in(spec)
    return with_box_sums(pipeline) is not pipeline


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{SQUARE} s += src(i,j);", True),
        (f"{SQUARE} s = src.at(clamp(x + i, 2, width - 3), y - j) * 3 + s - src;", True),
        (f"{SQUARE} if (x + i >= 0 && y + j < height) s++;", True),
        ("for (int j = r; j > -r; j--) s -= src(0,j);", True),
        ("for (int j = 0; j < r; j++) for (int i = 0; i < r; i++) s += src(i - r / 2, j - r / 2);", True),
        ("for (int i = 0; i < r; i++) { int c = 0; for (int j = 0; j < r; j++) c += src(i,j); s += 2 * c; }", True),
        ("for (int i = 0; i < r; i++) { ushort c = 0; for (int j = 0; j < r; j++) c += src(i,j); s += c; }", False),
        ("for (int j = 0; j < r; j++) for (int i = 0; i < j; i++) s += src(i,j);", False),
        ("for (int i = 0; i < r; i += 2) s += src(i,0);", False),
        ("for (int i = 0; i < r; i++) s += src(i,i);", False),
        ("for (int i = 0; i < r; i++) s += src(i + r, 0);", False),  # which may overflow on the way
        ("for (char i = 0; i < r; i++) s += src(i,0);", False),
        (f"{SQUARE} s += abs(src(i,j) - src);", False),
        (f"{SQUARE} s += i * src(i,j);", False),
        (f"{SQUARE} s += 0.5f * src(i,j);", False),
    ],
)
def test_which_loops_slide(write_spec, text, expected):
    assert slides(write_spec(f"int s = 0; {text} dst = s;", params={"r": "int"})) == expected


@pytest.mark.parametrize("result", ["s", "s - total_max(src)"])
def test_plan_shows_the_row_that_is_kept(write_spec, capsys, result):
    spec = write_spec(f"int s = 0; {SQUARE} s += src(i,j); dst = {result};", params={"r": "int"})
    assert main(["plan", str(spec)]) == 0
    assert "the running row s_columns" in capsys.readouterr().out


@pytest.mark.parametrize("how", BUILDS)
def test_sums_over_squares_and_lines(write_spec, how):
    text = f"""
    int sum = 0, inside = 0;
    long squares = 5;
    {SQUARE} {{
      sum += src(i,j), squares += src(i,j) * src(i,j);
      if (x + i >= 0 && x + i < width && y + j >= 0 && y + j < height) inside++;
    }}
    uchar across = 0, down = src;
    for (int i = r; i > 1; i--) across += src(-i,1);
    for (int j = 0; j < r; j++) down -= src(0,j);
    spread = squares * inside - (long)sum * sum, dst = across ^ down, mean = (sum - 999) / (r * r - 1);
    """
    keys = {"outputs": {"spread": "long", "dst": "uchar", "mean": "int"}, "params": {"r": "int"}, "border": "mirror"}
    spec = write_spec(text, plain=how == "plain", schedule={"c": {"strip": 128}}, **keys)
    assert slides(spec)
    kernel = builds.build(spec, "subject", how)
    for shape, r in ((45, 333), 3), ((70, 140), 75), ((3, 5), 9), ((1, 1), 0), ((9, 64), -2), ((2, 9), 1):
        src, square = np.random.default_rng(0).integers(0, 256, shape, np.uint8), [range(-r, r + 1)] * 2
        total, squares = (summed(each, *square, "mirror") for each in (src, src.astype(int) ** 2))
        across, down = summed(src, range(-r, -1), [1], "mirror"), src - summed(src, [0], range(r), "mirror")
        spread, dst, mean = kernel(src=src, r=r)
        assert_array_equal(spread, (squares + 5) * summed(np.ones(shape), *square, "zero") - total * total)
        assert_array_equal(dst, (across ^ down) & 255)
        assert_array_equal(mean, np.trunc((total - 999) / (r * r - 1)) if r != 1 else 0)


@pytest.mark.parametrize("how", ["gcc", pytest.param("plain", marks=pytest.mark.slow)])
def test_channels_and_a_sum_that_is_a_stage(write_spec, how):
    text = f"int sum = 0; {SQUARE} sum += src(i,j); dst = sum(2,1) - sum(-1,-2) + src(0,1);"
    keys = {"inputs": {"src": {"type": "short", "channels": 3}}, "outputs": {"dst": {"type": "int", "channels": 3}}}
    spec = write_spec(text, params={"r": "uchar"}, border="clamp", plain=how == "plain", **keys)
    assert slides(spec)
    assert schedules(pipeline_in(spec), "c").cpu[0].is_vector == (how != "plain")
    src = np.random.default_rng(0).integers(-(2**15), 2**15, (21, 150, 3), np.int16)
    total = summed(src, range(-4, 5), range(-4, 5), "clamp", margin=2)
    expected = total[3:-1, 4:] - total[:-4, 1:-3] + summed(src, [0], [1], "clamp")
    assert_array_equal(builds.build(spec, "subject", how)(src=src, r=4), expected)


@pytest.mark.parametrize("how", BUILDS)
def test_a_term_that_is_also_a_stage(write_spec, how):
    text = """
    int own = src.at(x, y) * src.at(x, y) / 3, sum = 0;
    for (int j = 0; j < r; j++) for (int i = 0; i < r; i++) sum += src.at(x + i, y + j) * src.at(x + i, y + j) / 3;
    dst = sum + own(1,1) + own(-1,1);
    """
    spec = write_spec(text, outputs={"dst": "int"}, params={"r": "uchar"}, plain=how == "plain")
    assert slides(spec)
    src = np.random.default_rng(0).integers(0, 256, (9, 70), np.uint8)
    terms = src.astype(int) ** 2 // 3
    expected = summed(terms, range(3), range(3), "zero") + summed(terms, [-1, 1], [1], "zero")
    assert_array_equal(builds.build(spec, "subject", how)(src=src, r=3), expected)
