"""What the CPU's back end rewrites: the patterns of vector operations, and windows that it separates or rolls up."""

import builds
import numpy as np
import pytest
import yaml

from toolchain import require, require_opencl_cpu
from ttlgen.cli import main

SIZES = (1, 9), (5, 70), (63, 40), (64, 3), (130, 37), (257, 9), (1700, 18)
PAD = 16
TABLE = np.random.default_rng(0).integers(0, 256, 200, np.uint8)
WEIGHTS = np.random.default_rng(1).standard_normal(90).astype(np.float32)


def window(radius):
    return [(i, j) for j in range(-radius, radius + 1) for i in range(-radius, radius + 1)]


def loops(body, radius, j="j++", i="i++"):
    def loop(step):
        name = step[0]
        return (
            f"for (int {name} = {-radius}; {name} <= {radius}; {step})"
            if "+" in step
            else f"for (int {name} = {radius}; {name} >= {-radius}; {step})"
        )

    return f"{loop(j)} {loop(i)} {{ {body} }}"


def binomial(a, factors, down):
    middle = len(factors) // 2
    return sum(f * g * a(i - middle, j - len(down) // 2) for i, f in enumerate(factors) for j, g in enumerate(down))


def float_sum(a, places, weight):
    total = np.float32(0)
    for i, j in places:
        total = total + weight(i, j) * a(i, j).astype(np.float32)
    return total


def bilateral(a, b):
    top = bottom = np.float32(0)
    for i, j in window(3):
        weight = np.float32(1) / (1 + abs(a(i, j) - a())).astype(np.float32)
        top, bottom = top + weight * a(i, j).astype(np.float32), bottom + weight
    return top / bottom


def census(a, b):
    return sum((a(i, j) < b()).astype(np.int64) << 48 - n for n, (i, j) in enumerate(window(3)))


def reduced_window(a, b):
    total = sum((i + 2 * j + 20) * a(i, j) for i, j in window(6))
    return total - total.max(1, keepdims=True) + (b(1, -1) * b(0, 2) + y_of(a)).sum(1, keepdims=True) + a(0, 1)


def stage_of_a_stage(a, b, x, y):
    left, right = (a(x + dx, y) * 77 // (b(x + dx, y) + 1) % 256 for dx in (-1, 1))
    return (left // (right | 1) + a(x, y + 1) + a(x, y - 1)) % 256


def x_of(a):
    return np.indices(a().shape)[1]


def y_of(a):
    return np.indices(a().shape)[0]


SORTED = """
uchar low = min(min(a(0,-1), a), a(0,1)), high = max(max(a(0,-1), a), a(0,1));
uchar mid = max(min(a(0,-1), a), min(max(a(0,-1), a), a(0,1)));
uchar p = max(max(low(-1,0), low), low(1,0)), q = min(min(high(-1,0), high), high(1,0));
uchar m = max(min(mid(-1,0), mid), min(max(mid(-1,0), mid), mid(1,0)));
"""
# For each kernel: the type of its outputs, what they share, and each one's text and meaning.
KERNELS = {
    "bytes": ("uchar", "", {
        "saturate(a + b)": lambda a, b: np.minimum(a() + b(), 255),
        "saturate(a - b)": lambda a, b: np.maximum(a() - b(), 0),
        "clamp(a + b, 20, 255)": lambda a, b: np.clip(a() + b(), 20, 255),
        "(a + b + 1) >> 1": lambda a, b: (a() + b() + 1) // 2,
        "(a + b) >> 1": lambda a, b: (a() + b()) // 2,
        "abs(a - b)": lambda a, b: abs(a() - b()),
    }),
    "wider": ("uchar", "", {
        "(a * b + 128) >> 8": lambda a, b: (a() * b() + 128) >> 8,
        "(3 * a + b(1,0)) / 7": lambda a, b: (3 * a() + b(1, 0)) // 7,
        "(200 * a + b) / 251": lambda a, b: (200 * a() + b()) // 251,
        "clamp((900 * a - 700 * b) >> 7, 16, 235)": lambda a, b: np.clip((900 * a() - 700 * b()) >> 7, 16, 235),
        "saturate(1.5f * a - b)": lambda a, b: np.rint(1.5 * a() - b()).clip(0, 255),
        "table[a]": lambda a, b: TABLE[np.minimum(a(), 199)],
        "x < width / 2 ? a : b": lambda a, b: np.where(x_of(a) < a().shape[1] // 2, a(), b()),
        "saturate((float)(x - 3) / 4)": lambda a, b: np.rint((x_of(a) - 3) / 4).clip(0, 255),
    }),
    "mosaic": ("uchar", "int s = x & 1 ? a : b;", {
        "(x & 1) == (y & 1) ? a(1,0) : a(0,1)": lambda a, b: np.where(x_of(a) % 2 == y_of(a) % 2, a(1, 0), a(0, 1)),
        "s(-1,-1)": lambda a, b: np.where(x_of(a) % 2, b(-1, -1), a(-1, -1)),
    }),
    "separable": ("int", "int c = a(0,-1) + 2 * a + a(0,1), d = a(0,-2) + a(0,2) + 4 * (a(0,-1) + a(0,1)) + 6 * a;", {
        "c(1,0) - c(-1,0)": lambda a, b: binomial(a, (-1, 0, 1), (1, 2, 1)),
        "c(-1,0) + 2 * c + c(1,0) + b": lambda a, b: binomial(a, (1, 2, 1), (1, 2, 1)) + b(),
        "-300 * d(-1,0) + 127 * d - 128 * d(1,0)": lambda a, b: binomial(a, (-300, 127, -128), (1, 4, 6, 4, 1)),
    }),
    "median": ("uchar", SORTED, {
        "max(min(p, m), min(max(p, m), q))": lambda a, b: np.median([a(*at) for at in window(1)], axis=0),
    }),
    "not_symmetric": ("uchar", SORTED, {
        "p": lambda a, b: np.max([np.min([a(i, j) for j in (-1, 0, 1)], axis=0) for i in (-1, 0, 1)], axis=0),
    }),
    "float_windows": ("float", "float s = 0, t = 0;"
        + loops("s += weights[9 * j + i + 40] * a(i, j);", 4)
        + loops("if (i * i + j * j <= 17) t += (i - 0.5f * j + 0.25f) * b(j, i);", 4, "j--", "i--"), {
        "s": lambda a, b: float_sum(a, window(4), lambda i, j: WEIGHTS[9 * j + i + 40]),
        "t": lambda a, b: float_sum(
            b, [(j, i) for i, j in window(4)[::-1] if i * i + j * j <= 17], lambda j, i: np.float32(i - 0.5 * j + 0.25)
        ),
    }),
    "bilateral": ("float", "float s = 0, t = 0;"
        + loops("float w = 1.0f / (1 + abs(a(i, j) - a)); s += w * a(i, j); t += w;", 3), {
        "s / t": bilateral,
    }),
    "integer_windows": ("long", "int s = 0, t = 0; long bits = 0;"
        + loops("s += ((7 * i + 3 * j * j) % 5) * a(2 * i, j); t += abs(a(i, j) - b(i + 2, j));", 5)
        + loops("bits = bits << 1 | a(i, j) < b;", 3), {
        "s": lambda a, b: sum(int(np.fmod(7 * i + 3 * j * j, 5)) * a(2 * i, j) for i, j in window(5)),
        "t": lambda a, b: sum(abs(a(i, j) - b(i + 2, j)) for i, j in window(5)),
        "bits": census,
    }),
    "from_the_centre": ("int", "int s = a, m = b;"
        + loops("s += (i + 9 * j) * a(i, j); if (i * i + j * j <= 17) m = max(m, b(i, j) ^ a(i, j));", 4), {
        "s": lambda a, b: a() + sum((i + 9 * j) * a(i, j) for i, j in window(4)),
        "m": lambda a, b: np.max([b(), *(b(i, j) ^ a(i, j) for i, j in window(4) if i * i + j * j <= 17)], axis=0),
    }),
    "unequal_windows": ("int", "int s = 0, t = 0, u = 0; for (int i = -16; i < 17; i++) for (int j = 0; j < 2; j++)"
        "s += a(i, j) * (i * 20 + 322);"
        + loops("t += a(i, j) * (i + 26 + 7 * j); u += (x & 1) * ((x + 1) & 1) ? a(i, j) : b(i, j);", 3), {
        "s": lambda a, b: sum(a(i, j) * (i * 20 + 322) for i in range(-16, 17) for j in range(2)),
        "t": lambda a, b: sum(a(i, j) * (i + 26 + 7 * j) for i, j in window(3)),
        "u": lambda a, b: binomial(b, [1] * 7, [1] * 7),
    }),
    "reduced_window": ("int", "int s = 0;" + loops("s += (i + 2 * j + 20) * a(i, j);", 6), {
        "s - row_max(s) + row_sum(b(1,-1) * b(0,2) + y) + a(0,1)": reduced_window,
    }),
    # The large window makes the rows near each other one view, which the last pass then reads beside a total.
    "total_beside_a_column": ("int", "int s = 0;" + loops("s += (i + 2 * j + 20) * a(i, j);", 6), {
        "row_max(s) + b(0,-2) * row_min(b) + b(0,-1) + b(0,1)": lambda a, b: (
            sum((i + 2 * j + 20) * a(i, j) for i, j in window(6)).max(1, keepdims=True)
            + b(0, -2) * b().min(1, keepdims=True) + b(0, -1) + b(0, 1)
        ),
    }),
    "sums_of_products": ("long", "", {
        "row_sum(a * a)": lambda a, b: (a() ** 2).sum(1, keepdims=True) + 0 * a(),
        "row_sum((a - b) * (b(1,0) - 9))": lambda a, b: ((a() - b()) * (b(1, 0) - 9)).sum(1, keepdims=True) + 0 * a(),
    }),
    "narrowed": ("int", "int m = min(a * 16843009u + b, 255u), q = a >> 3, s = 0;" + loops("s += q(i, j);", 1), {
        "min(min(m, m(1,0)), min(m(0,1), m(1,1)))": lambda a, b: np.min(
            [np.minimum((a(i, j) * 16843009 + b(i, j)) % 2**32, 255) for i in (0, 1) for j in (0, 1)], axis=0
        ),
        "(s - q) >> 8": lambda a, b: 0 * a(),
    }),
    # The line buffer of m holds one group of rows, and its first group is short.
    "stage_of_a_stage": ("uchar", "uchar m = a * 77 / (b + 1), n = m(-1,0) / (m(1,0) | 1) + a(0,1) + a(0,-1);", {
        "n(0,-2) ^ n(1,1)": lambda a, b: stage_of_a_stage(a, b, 0, -2) ^ stage_of_a_stage(a, b, 1, 1),
    }),
    "tall_box": ("ushort", "int s = 0;" + loops("s += a(i, j);", 15), {
        "s / 5": lambda a, b: binomial(a, [1] * 31, [1] * 31) // 5,
    }),
}  # fmt: skip


def spec_of(name, folder, **keys):
    element, shared, outputs = KERNELS[name]
    kernel = {
        "inputs": {"a": "uchar", "b": "uchar"},
        "outputs": {f"out{index}": element for index in range(len(outputs))},
        "params": {"table": {"type": "uchar", "size": 200}, "weights": {"type": "float", "size": 90}},
        "border": "mirror",
        "compute": shared + "".join(f"out{index} = {text};" for index, text in enumerate(outputs)),
    }
    (folder / "spec.yaml").write_text(yaml.safe_dump({"kernels": {"subject": kernel | keys}}, sort_keys=False))
    return folder / "spec.yaml"


def reader(image):
    padded, (height, width) = np.pad(image.astype(np.int64), PAD, "reflect"), image.shape
    return lambda dx=0, dy=0: padded[PAD + dy :, PAD + dx :][:height, :width]


@pytest.mark.parametrize(
    ("name", "how"),
    [
        *((name, "gcc") for name in KERNELS),
        *((name, "plain") for name in ("float_windows", "bilateral", "integer_windows")),
        *(("wider", "clang-ubsan"), ("mosaic", "avx2"), ("float_windows", "opencl"), ("wider", "opencl")),
    ],
)
@pytest.mark.slow
def test_results_are_exact(tmp_path, name, how):
    require_opencl_cpu() if how == "opencl" else require(builds.COMPILERS[how][0])
    kernel = builds.build(spec_of(name, tmp_path, plain=how == "plain"), "subject", how)
    random = np.random.default_rng(0)
    for width, height in SIZES:
        a, b = random.integers(0, 256, (2, height, width), np.uint8)
        results = kernel(a=a, b=b, table=TABLE, weights=WEIGHTS)
        results = results if isinstance(results, tuple) else (results,)
        for result, (text, meaning) in zip(results, KERNELS[name][2].items(), strict=True):
            assert np.array_equal(result, meaning(reader(a), reader(b))), f"{text}, at {width} x {height}"


def test_a_large_window_takes_rows_in_steps(kernel):
    text = "float s = 0;" + loops("s += (i + 0.5f * j + 0.25f) * src(i, j);", 6) + "dst = s;"
    subject = kernel(text, inputs={"src": {"type": "uchar", "step": [2, 2]}}, outputs={"dst": "float"}, border="mirror")
    image = np.random.default_rng(0).integers(0, 256, (40, 300), np.uint8)
    wanted = float_sum(reader(image), window(6), lambda i, j: np.float32(i + 0.5 * j + 0.25))
    assert np.array_equal(subject(src=image), wanted[::2, ::2])


def test_a_total_stays_with_its_row_beside_a_window(kernel):
    """This window zigzags, so it stays unrolled. If its rows shared work, some would be done rows early."""
    text = "int s = 0;" + loops("s += src(j % 2 ? i : -i, j + 5);", 5, "j--", "i--")
    tensors = {
        name: {"type": kind, "channels": 2} for name, kind in (("src", "uchar"), ("o", "int"), ("dst", "double"))
    }
    inputs = {"src": tensors.pop("src")}
    subject = kernel(text + "o = s; dst = src - row_sum(src) / width;", inputs=inputs, outputs=tensors)
    image = np.random.default_rng(0).integers(0, 256, (20, 70, 2), np.uint8)
    assert np.array_equal(subject(src=image)[1], image - image.sum(1, int, keepdims=True) // 70)


def test_a_network_of_floats_keeps_its_order(kernel):
    """min and max both drop a NaN, so sorting the rows first would give other results."""
    image = np.random.default_rng(0).random((20, 70), np.float32)
    image[image < 0.2] = np.nan
    columns = [np.roll(np.pad(image, 1, "reflect"), dy, 0) for dy in (1, 0, -1)]

    def middle(p, m, q):
        return np.fmax(np.fmin(p, m), np.fmin(np.fmax(p, m), q))

    def across(stage):
        return [np.roll(stage, dx, 1) for dx in (1, 0, -1)]

    low, high = np.fmax.reduce(across(np.fmin.reduce(columns))), np.fmin.reduce(across(np.fmax.reduce(columns)))
    wanted = middle(low, middle(*across(middle(*columns))), high)[1:-1, 1:-1]
    text = SORTED.replace("uchar", "float") + "dst = max(min(p, m), min(max(p, m), q));"
    subject = kernel(text, inputs={"a": "float"}, outputs={"dst": "float"}, border="mirror")
    np.testing.assert_array_equal(subject(a=image), wanted)


def test_a_long_step_of_a_window_is_split_into_statements(write_spec, tmp_path):
    step = "float v = src(i); for (int k = 0; k < 97; k++) v = sqrt(fabs(-floor(v))); s += v;"
    spec = write_spec(f"float s = 0; for (int i = 0; i < 38; i++) {{ {step} }} dst = s;", outputs={"dst": "float"})
    spec.write_text("targets: [c]\n" + spec.read_text())
    assert main(["generate", str(spec), "-o", str(tmp_path)]) == 0


@pytest.mark.parametrize("plain", [False, True])
def test_code_does_not_grow_with_the_window(tmp_path, plain):
    def lines(radius):
        text = "float s = 0;" + loops(
            f"s += weights[{2 * radius + 1} * (j + {radius}) + i + {radius}] * a(i, j);", radius
        )
        params = {"weights": {"type": "float", "size": 961}}
        spec = spec_of("bilateral", tmp_path, compute=f"{text} out0 = s;", params=params, plain=plain)
        spec.write_text("targets: [c]\n" + spec.read_text())
        assert main(["generate", str(spec), "-o", str(tmp_path)]) == 0
        return len((tmp_path / "kernels/subject.c").read_text().splitlines())

    assert lines(15) <= lines(4) + 5


def test_a_window_that_starts_from_its_centre_is_rolled_up(write_spec, tmp_path):
    spec = write_spec("int s = src;" + loops("s += (i * i + 3 * j) * src(i, j);", 4) + "dst = s;", plain=True)
    assert main(["generate", str(spec), "-o", str(tmp_path)]) == 0
    assert "window_x" in (tmp_path / "kernels/subject.c").read_text()
