"""Products through Python, on each schedule, against NumPy."""

import functools
import itertools

import numpy as np
import pytest
from products import DTYPES, OUTPUTS, assert_product, random

from toolchain import ROOT, require_opencl_cpu
from ttlgen import default_queue
from ttlgen.measure.verify import trials_of
from ttlgen.runtime.c import CKernel
from ttlgen.runtime.kernels import recipes
from ttlgen.runtime.opencl import OpenClKernel
from ttlgen.spec import model

SCHEDULES = "c", "cpu", "gpu"
MORE = """
kernels:
  odd:
    op: gemm
    type: half
    output: float
    shape: {m: 7, n: 11, k: 5}
    tile: {rows: 3, vectors: 1, walk: columns, backward: [rows]}
    inputs: {residual: short, gain: {type: float, axes: [y]}}
    params: {table: {type: float, size: 3}}
    compute: |
      const float signs[] = {1, -1};
      c = product * gain + residual + table[x % 3] * signs[y % 2] + width;
  fixed_k: {op: gemm, type: float, shape: {k: 40}, compute: c = product + 1;}
  "{T}_to_{U}":
    op: gemm
    each: {T: [char, uchar, float], U: [char, ushort, int, long]}
    type: T
    output: U
    shape: {m: 2, n: 4, k: 2}
  mixed:
    op: gemm
    type: uchar
    output: uchar
    inputs: {sums: long, gate: {type: half, axes: [x]}, gain: {type: uchar, axes: [y]}}
    params: {table: {type: uchar, size: 256}}
    compute: c = table[(product + sums) & 255] + x % 3 + (y & 1) * gain + (gate > 0) + (x < width - 2);
  chosen:
    op: gemm
    type: float
    inputs: {residual: float, gain: {type: float, axes: [y]}}
    compute: c = product * gain + residual + x;
    schedule:
      c: {rows: 5, vectors: 3, depth: 100, tile: [50, 33]}
      cpu: {rows: 3, depth: 7, tile: [1, 1]}
      gpu: {rows: 12, columns: 4, depth: 32, tile: [32, 48], group: 128}
"""


@pytest.fixture(scope="module")
def designs(tmp_path_factory):
    (more := tmp_path_factory.mktemp("gemm") / "more.yaml").write_text(MORE)
    specs = model.load_all([ROOT / "specs/kernels/gemm.yaml", more])
    return {recipe.design.interface.name: recipe for spec in specs for recipe in recipes(spec)}


@pytest.fixture(scope="module")
def load(designs):
    @functools.cache
    def kernel(name, schedule):
        if schedule == "cpu":
            require_opencl_cpu()
        return CKernel(designs[name]) if schedule == "c" else OpenClKernel(designs[name], as_gpu=schedule == "gpu")

    return kernel


@pytest.mark.parametrize(
    ("kind", "schedule"),
    [*((kind, "c") for kind in DTYPES), ("float", "cpu"), ("float", "gpu"), ("uchar", "cpu"), ("double", "gpu")],
)
def test_sizes_and_layouts(load, kind, schedule):
    kernel, orders = load(f"gemm_{kind}", schedule), itertools.cycle(itertools.product("CF", repeat=2))
    edges = itertools.product((1, 4, 5, 7, 13), (1, 8, 15, 17, 65), (1, 6, 35))
    # These span several blocks of a CPU, and reach the tiled kernels of a GPU.
    large = [(1030, 19, 9), (9, 530, 1100), (125, 120, 40), (250, 380, 21), (500, 1010, 17)]
    for m, n, k in (*edges, *large):
        a, b = (np.array(random(s, DTYPES[kind]), order=o) for s, o in zip([(m, k), (k, n)], next(orders), strict=True))
        old = random((m, n), OUTPUTS[kind])
        assert_product(kernel(a=a, b=b), a, b)
        assert_product(kernel(a=a, b=b, c=old.copy(), alpha=3, beta=2), a, b, old, 3, 2)


@pytest.mark.parametrize(
    ("kind", "schedule"), [*(("float", schedule) for schedule in SCHEDULES), ("half", "c"), ("uchar", "cpu")]
)
def test_thin_products(load, kind, schedule):
    kernel, sizes = load(f"gemm_{kind}", schedule), [(1, 70, 4999), (2, 1, 333), (5, 135, 71), (16, 2100, 65)]
    for (few, many, k), (left, right) in itertools.product(sizes, itertools.product("CF", repeat=2)):
        for m, n in (few, many), (many, few):
            a, b = random((m, k), DTYPES[kind]).copy(left), random((k, n), DTYPES[kind]).copy(right)
            old = random((m, n), OUTPUTS[kind])
            assert_product(kernel(a=a, b=b, c=old.copy(), alpha=3, beta=2), a, b, old, 3, 2)


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_an_infinity_stays_in_its_row(load, schedule):
    for n in 1, 3, 70:
        a, b = np.ones((70, 67), "f"), np.ones((67, n), "f")
        a[5, -1] = np.inf
        expected = np.where(np.arange(70) == 5, np.inf, 67)[:, None].repeat(n, 1)
        np.testing.assert_array_equal(load("gemm_float", schedule)(a=a, b=b), expected)


@pytest.mark.parametrize(
    ("name", "schedule"),
    [
        *(("gemm_float", schedule) for schedule in SCHEDULES),
        ("gemm_8x8", "c"),
        ("dense_quantised", "gpu"),
        ("odd", "c"),
        ("uchar_to_char", "c"),
        ("mixed", "c"),
        *(("chosen", schedule) for schedule in SCHEDULES),
    ],
)
@pytest.mark.slow
def test_verify_passes(designs, load, name, schedule):
    for trial in trials_of(designs[name].design):
        assert trial.run(load(name, schedule), None if schedule == "c" else default_queue()) is None


def test_verify_sees_a_lost_term(designs, load):
    def faulty(a, b, **rest):
        load("gemm_float", "c")(a=a[..., :1030], b=b[..., :1030, :], **rest)

    problems = [trial.run(faulty) for trial in trials_of(designs["gemm_float"].design) if not trial.packed]
    assert [problem.split(":")[0].split()[-1] for problem in problems if problem] == ["1031", "60001", "4099"]


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_beta_0_ignores_c_and_k_0_scales_it(load, schedule):
    kernel, a, b = load("gemm_float", schedule), random((40, 9), "f"), random((9, 33), "f")
    assert_product(kernel(a=a, b=b, c=np.full((40, 33), np.nan, "f")), a, b)
    old = random((40, 33), "f")
    np.testing.assert_array_equal(kernel(a=a[:, :0], b=b[:0], c=old.copy(), beta=0.5), old / 2)
    assert kernel(a=a[:0], b=b).shape == (0, 33)


@pytest.mark.parametrize(
    ("name", "schedule", "added"), [*(("gemm_float", schedule, 0) for schedule in SCHEDULES), ("fixed_k", "c", 1)]
)
def test_alpha_0_keeps_a_and_b_from_the_result(load, name, schedule, added):
    kernel = load(name, schedule)
    for m, n in (1, 1), (3, 150), (70, 90):
        a, b, old = np.full((2, m, 40), np.nan, "f"), np.full((40, n), np.inf, "f"), random((2, m, n), "f")
        np.testing.assert_array_equal(kernel(a=a, b=b, c=old.copy(), alpha=0, beta=0.5), old / 2 + added)
        np.testing.assert_array_equal(kernel(a=a, b=b, c=old * np.nan, alpha=0), np.full(old.shape, added))


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_k_0_keeps_alpha_from_the_result(load, schedule):
    a, old = np.ones((5, 0), "f"), random((5, 5), "f")
    np.testing.assert_array_equal(load("gemm_float", schedule)(a=a, b=a.T, c=old.copy(), alpha=np.inf, beta=2), 2 * old)


@pytest.mark.parametrize(
    ("kind", "output", "schedule"),
    [
        *(("char", "char", schedule) for schedule in SCHEDULES),
        ("char", "ushort", "c"),
        ("char", "long", "c"),
        ("uchar", "char", "c"),
        ("uchar", "int", "c"),
        ("float", "char", "c"),
    ],
)
@pytest.mark.slow
def test_an_integer_output_saturates(load, kind, output, schedule):
    limits = np.iinfo({"char": "i1", "ushort": "u2", "int": "i4", "long": "i8"}[output])
    least, most = max(limits.min, -(2**40)), min(limits.max, 2**40)
    a, b = [[100, 100], [1, 0]], [[2, 127, 1, 3], [2, 127 if kind == "uchar" else -128, 0, 0]]
    old = np.array([[0, 5, most, least], [least // 2, most, most - 1, least]], limits.dtype)
    for alpha, beta in (1, 0), (1, 1), (2.5 if kind == "float" else 2**30, 2):
        exact = np.rint(alpha * (np.int64(a) @ b) + beta * np.int64(old))
        factors = {"a": np.array(a, DTYPES[kind]), "b": np.array(b, DTYPES[kind])}
        got = load(f"{kind}_to_{output}", schedule)(**factors, c=old.copy(), alpha=alpha, beta=beta)
        np.testing.assert_array_equal(got, np.clip(exact, limits.min, limits.max))


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_batches_broadcast(load, schedule):
    for left, right in ((5,), (5,)), ((5,), ()), ((), (3,)), ((2, 1), (3,)), ((40,), (40,)):
        for m in 1, 31:
            a, b = random((*left, m, 40), "f"), random((*right, 40, 45), "f")
            assert_product(load("gemm_float", schedule)(a=a, b=b), a, b)


def test_any_view_will_do(load):
    kernel, a, b = load("gemm_float", "c"), random((60, 90), "f")[::-2, ::3], random((30, 30), "f")[::-1, ::-1]
    old = random((30, 30), "f")
    assert_product(kernel(a=a, b=b, c=np.asfortranarray(old), beta=-1), a, b, old, beta=-1)
    c = old.copy()
    assert_product(kernel(a=c, b=c, c=c, beta=1), old, old, old, beta=1)


@pytest.mark.parametrize(("kind", "values"), [("char", (-128, 127)), ("uchar", (255,))])
def test_byte_sums_never_saturate_and_then_wrap(load, kind, values):
    for x, y, k in itertools.product(values, values, (66051, 140_001)):
        a, b = np.full((2, k), x, DTYPES[kind]), np.full((k, 3), y, DTYPES[kind])
        assert_product(load(f"gemm_{kind}", "c")(a=a, b=b), a, b)


def test_half_sums_in_float(load):
    ones = np.ones((1, 4096), np.float16)
    assert load("gemm_half", "c")(a=ones, b=ones.T) == 4096


@pytest.mark.parametrize("schedule", ["c", "gpu"])
def test_requantising_epilogue(load, schedule):
    a, b, bias = random((45, 1100), "i1"), random((1100, 70), "i1"), random(70, "i2").astype("i4")
    scale = np.exp2(-10 - np.arange(70) % 4).astype("f")
    real = (a.astype(int) @ b.astype(int) + bias) * scale
    expected = np.clip(np.sign(real) * np.floor(abs(real) + 0.5) - 3, -128, 127).astype("i1")
    got = load("dense_quantised", schedule)(a=a, b=b, bias=bias, scale=scale, offset=-3)
    np.testing.assert_array_equal(got, expected, strict=True)


def test_a_narrow_c_of_bytes_is_read_once(load):
    """Its columns are shared between vectors and scalars."""
    for n, beta in itertools.product((1, 2, 3, 9, 17, 24, 48, 50, 70), (0, 5)):
        a, b, old, bias = random((13, 5), "i1"), random((5, n), "i1"), random((13, n), "i1"), random(n, "i1")
        real = (a.astype(int) @ b.astype(int) + beta * old.astype(int) + bias) / 128
        expected = np.clip(np.sign(real) * np.floor(abs(real) + 0.5), -128, 127)
        more = {"bias": bias.astype("i4"), "scale": np.full(n, 1 / 128, "f"), "offset": 0}
        np.testing.assert_array_equal(load("dense_quantised", "c")(a=a, b=b, c=old, beta=beta, **more), expected)


@pytest.mark.parametrize("schedule", ["c", "cpu"])
def test_fixed_shape_with_own_tile_and_epilogue(load, schedule):
    a, b, residual = random((9, 7, 5), "f2"), random((9, 5, 11), "f2"), random((9, 7, 11), "i1").astype("i2")
    gain, table, (y, x) = random(7, "f"), random(3, "f"), np.indices((7, 11))
    expected = a.astype(float) @ b * gain[:, None] + residual + table[x % 3] * (-1) ** y + 11
    got = load("odd", schedule)(a=a, b=b, residual=residual, gain=gain, table=table)
    np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "a", "b", "message"),
    [
        ("gemm_float", (8, 5), (6, 8), r"'b' has shape \(6, 8\); expected \(..., k = 5, n\)"),
        ("gemm_float", (9, 5), (5, 8), r"'c' has shape \(8, 8\); expected \(..., m = 9, n = 8\)"),
        ("gemm_float", (8,), (8, 8), r"'a' has shape \(8,\); expected \(..., m, k\)"),
        ("gemm_float", (2, 8, 5), (3, 5, 8), "'b' has the batch axes"),
        ("gemm_float", (2, 8, 5), (5, 8), "'c' has the batch axes"),
        ("gemm_8x8", (8, 7), (7, 8), r"expected \(..., m = 8, k = 8\)"),
    ],
)
def test_mismatched_shapes_leave_c_alone(load, name, a, b, message):
    c = np.ones((8, 8), "f")
    with pytest.raises(ValueError, match=message):
        load(name, "c")(a=random(a, "f"), b=random(b, "f"), c=c)
    assert (c == 1).all()


def test_beta_needs_c(load):
    with pytest.raises(TypeError, match="'beta' is not 0, so gemm_float needs 'c'"):
        load("gemm_float", "c")(a=[[1]], b=[[1]], beta=1)
