"""Operators that work on tiles of local memory: on a second thread's copies, and on the checked engine."""

import json
import re

import numpy as np
import pytest
from programs import HERE, Served, build

import ttlgen
from toolchain import BUILDS, ROOT, WARNINGS, examples, generate, run
from ttlgen.cli import main
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.measure.workload import workload
from ttlgen.runtime.kernels import recipes
from ttlgen.spec.model import load

SPEC, PORT = HERE / "tiled.yaml", ROOT / "examples/thread_dma"
DESIGNS = {recipe.design.interface.name: recipe.design for recipe in recipes(load(SPEC))}
QUICK = "quantised", "pooled"
MAX_BYTES = 150_000  # of a trial's arrays
slow = pytest.mark.slow


def small_trials(design):
    found = [each for each in trials_of(design) if sum(a.memory.size for a in each.arrays.values()) <= MAX_BYTES]
    assert len(found) >= 3
    return found


def number(pattern, text):
    return sum(int(each.replace(",", "")) for each in re.findall(pattern, text))


@pytest.mark.parametrize("name", [name if name in QUICK else pytest.param(name, marks=slow) for name in DESIGNS])
def test_checked_and_as_planned(tmp_path, capsys, monkeypatch, name):
    """The timeline has each transfer that the plan foretells."""
    design, sanitized = DESIGNS[name], BUILDS["sanitized"][1].split()
    program = build(design, tmp_path, *sanitized, "-DTTLGEN_USE_GENERIC", "-DTTL_CHECKED", "-DTTL_NO_ENGINE")
    with Served(design, program) as kernel:
        assert first_problem(kernel, "c", None, small_trials(design)) is None
    assert kernel.process.returncode == 0
    if design.interface.plain:  # which has no checked engine
        return

    monkeypatch.setenv("TTL_TIMELINE", str(tmp_path / "timeline.json"))
    with Served(design, program) as kernel:
        kernel(**workload(design, (83, 47, 21)).arrays, **planned_scalars(design))
    events = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
    assert main(["plan", str(SPEC), "--kernel", name, "--size", "83x47x21"]) == 0
    plan = capsys.readouterr().out
    moved = [[event["args"]["bytes"] for event in events if event["name"] == kind] for kind in ("import", "export")]
    assert [*map(sum, moved)] == [number(rf"(\S+) bytes {way}", plan) for way in ("read", "written")]
    assert sum(map(len, moved)) == number(r"Transfers +(\S+)", plan) > 2
    assert number(r"Local memory +(\S+)", plan) <= design.budget


def planned_scalars(design):
    return {scalar.name: scalar.default or 0 for scalar in design.interface.scalars}


@slow
@pytest.mark.parametrize("name", ["depthwise", "floats", "bilinear"])
def test_on_a_second_thread(tmp_path, name):
    (tmp_path / "open.c").write_text("__attribute__((constructor)) void up(void) { dma_open(); }")
    port = "-I", PORT, "-include", PORT / "thread_dma.c", "-include", tmp_path / "open.c", "-pthread"
    program = build(DESIGNS[name], tmp_path, "clang", "-O1", "-DTTLGEN_NO_DISPATCH", *port)
    with Served(DESIGNS[name], program) as kernel:
        assert first_problem(kernel, "c", None, small_trials(DESIGNS[name])) is None


@slow
@pytest.mark.parametrize("seed", range(3))
def test_random_moves_are_as_without_tiles(seed, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0 -Wall -Wextra -Werror -DTTLGEN_USE_GENERIC")
    random = np.random.default_rng(seed)

    def any_of(*choices):
        return choices[random.integers(len(choices))]

    def picture(shape, is_input):
        """Its rows may go upwards, and an input's may all be one."""
        array = random.integers(0, 256, (2, shape[0], shape[1] + any_of(0, 3), *shape[2:]), "u1")[:, :, : shape[1]]
        array = array[:: any_of(1, -1), :: any_of(1, 1, -1)]
        return np.broadcast_to(array[:, :1], array.shape) if is_input and any_of(0, 0, 0, 1) else array

    keys = {
        "op": ("scale", "scale", "pad")[seed % 3],
        "type": "uchar",
        "channels": any_of(1, 3),
        "plain": any_of(True, False),
    }
    keys["border"] = any_of("zero", "clamp", "mirror", "wrap", {"constant": 7})
    if keys["op"] == "scale":
        keys["interpolation"] = any_of("nearest", "bilinear", "bicubic", "lanczos")
        keys["sampling"] = any_of("centre", "top_left", "corners")
        if keys["interpolation"] != "nearest" and any_of(True, False):
            keys["antialias"] = bool(keys.pop("border"))
    whole, tiled = ttlgen.kernel(**keys), ttlgen.kernel(**keys, local_memory=least_memory(keys) + 6000)
    for _ in range(40):
        sizes = random.integers(1, any_of(4, 40, 150), 2)
        src = picture((*sizes, keys["channels"]), is_input=True)
        shape = *(max(int(size * any_of(0.4, 0.5, 1, 1.3, 3)), 1) for size in sizes), keys["channels"]
        margins = (
            dict(zip(("left", "top"), random.integers(-30, 90, 2).tolist(), strict=True)) if keys["op"] == "pad" else {}
        )
        wanted, got = (kernel(src=src, dst=picture(shape, is_input=False), **margins) for kernel in (whole, tiled))
        np.testing.assert_array_equal(got, wanted, f"{keys} {src.shape} {src.strides} {shape} {margins}")


@slow
def test_random_views(monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O1 -Wall -Wextra -Werror -DTTL_CHECKED")
    random, copy = np.random.default_rng(0), ttlgen.kernel(op="copy", type="int", local_memory=3500)

    def view(shape):
        order, steps = random.permutation(len(shape)), random.choice([1, 1, 1, -1, 2, -3], len(shape))
        memory = random.integers(0, 1 << 30, (shape * abs(steps))[order], "i4")
        return memory.transpose(order.argsort())[tuple(slice(None, None, step) for step in steps)]

    for rank in [*range(1, 7)] * 50:
        shape = random.integers(1, 2 + int(5000 ** (1 / rank)), rank)
        src = np.broadcast_to(view(np.where(random.random(rank) < 0.15, 1, shape)), shape)
        np.testing.assert_array_equal(copy(src=src, dst=view(shape)), src)


@pytest.mark.parametrize("plain", [True, pytest.param(False, marks=slow)])
def test_random_products(monkeypatch, plain):
    monkeypatch.setenv("CFLAGS", "-O0 -Wall -Wextra -Werror -DTTLGEN_USE_GENERIC -DTTL_CHECKED")
    keys = {"op": "gemm", "type": "char", "plain": plain}
    random, product = np.random.default_rng(0), ttlgen.kernel(**keys, local_memory=least_memory(keys) + 1500)

    def matrix(rows, columns, order):
        """With any steps, and a batch stride that may be 0."""
        batches, down, across = random.integers(1, 3), *random.choice([1, 1, -1, 2], 2)
        return random.integers(-128, 128, (batches, 2 * rows, 2 * columns), "i1").copy(order)[:, ::down, ::across][
            :, :rows, :columns
        ]

    for _ in range(60):
        m, n, k = (int(random.choice([1, 7, 40, 130]) * random.uniform(1, 1.5)) for _ in range(3))
        a, b = matrix(m, k, random.choice(["C", "F"])), matrix(k, n, random.choice(["C", "F"]))
        c = random.integers(-99, 99, (2, m, n), "i4")[:, :: random.choice([1, -1])]
        alpha, beta = random.choice([0, 1, 1, 3], 2).tolist()
        wanted = alpha * (a.astype("i4") @ b) + beta * c
        np.testing.assert_array_equal(product(a=a, b=b, c=c, alpha=alpha, beta=beta), wanted)


def least_memory(keys):
    with pytest.raises(ttlgen.Error, match="even the smallest tile needs") as refusal:
        ttlgen.kernel(**keys, local_memory=1)
    return number(r"needs (\d+) bytes", str(refusal.value))


@pytest.mark.parametrize(
    "keys",
    [
        "op: conv, type: char, window: [3, 3], shape: {channels: 500, filters: 4}",
        "op: gemm, type: half",
        "op: pad, type: long, channels: 64",
        "engine: {header: a.h, start: a, wait: b}, inputs: {src: float}, outputs: {dst: float}, shape: [3000], "
        "compute: dst = row_sum(src);",
    ],
)
def test_says_the_bytes_that_it_needs(tmp_path, capsys, keys):
    def status(budget):
        (tmp_path / "spec.yaml").write_text(f"kernels:\n  k: {{{keys},\n    local_memory: {budget}}}")
        return main(["plan", str(tmp_path / "spec.yaml"), "--size", "3000x3000"])

    assert status(100) == 2
    needed = number(r"spec.yaml:3:19: error: even the smallest tile needs (\d+) bytes", capsys.readouterr().err)
    assert status(needed - 1) == 2 and status(needed) == 0


def test_a_call_that_no_tile_fits():
    shrink = ttlgen.kernel(op="scale", type="uchar", interpolation="area", plain=True, local_memory=4096)
    dst = np.full((1, 1), 9, "u1")
    with pytest.raises(MemoryError, match="even the smallest tile needs"):
        shrink(src=np.ones((100, 100), "u1"), dst=dst)
    assert dst == 9 and shrink(src=np.ones((10, 10), "u1"), dst=dst) == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("op: gemm, type: float, local_memory: 8000", "unless `targets` is [c], a GPU's work-group needs"),
        ("ROWS, compute: 'dst = row_sum(src(0,0,1));'", "may not read other planes"),
        ("ROWS, compute: 'dst = row_sum(src(y & 1, 0));'", "may not gather"),
        ("ROWS, compute: dst = total_max(column_prefix_sum(src));", "a prefix sum that crosses rows"),
        ("ROWS, compute: dst = row_sum(src);, tile: [64, 4]", "as many whole rows as fit"),
        ("ROWS, compute: dst = row_sum(src);, scheme: simplex", "an engine and the double scheme"),
        ("ROWS, compute: dst = total_sum(src);, scheme: duplex", "takes 'scheme: direct'"),
    ],
)
def test_refusals(tmp_path, capsys, keys, message):
    rows = "engine: {header: a.h, start: a, wait: b}, inputs: {src: int}, outputs: {dst: int}"
    (tmp_path / "spec.yaml").write_text(f"kernels:\n  k: {{{keys.replace('ROWS', rows)}}}")
    assert main(["generate", str(tmp_path / "spec.yaml"), "-o", str(tmp_path / "out")]) == 2
    assert re.search(rf"spec.yaml:2:\d+: error: .*{re.escape(message)}", capsys.readouterr().err)


def test_an_operator_takes_the_specs_engine_only_with_local_memory(tmp_path):
    kernels = "kernels: {near: {op: copy, type: int, local_memory: 9000}, far: {op: copy, type: int}}"
    out = generate(tmp_path, f"targets: [c]\nplain: true\nengine: {{header: mine.h, start: a, wait: b}}\n{kernels}")
    assert ["mine.h" in (out / f"kernels/{name}.c").read_text() for name in ("near", "far")] == [True, False]


@slow
def test_the_manuals_layer_in_one_unit_with_the_others(tmp_path):
    (spec, _), (call,) = (examples("local-memory.md", language) for language in ("yaml", "c"))
    out = generate(tmp_path, f"{spec}include: [{SPEC}]\n")
    unit = "".join(f'#include "kernels/{name}.c"\n' for name in ("floats", "layer", "filled", "bytes", "normalised"))
    unit += f"int call(const int8_t *image, const int8_t *weights, int8_t *result) {{ {call} return status; }}"
    options = "-Wno-missing-field-initializers", "-DTTLGEN_NO_DISPATCH", "-fsyntax-only", "-I", out, "-I", PORT
    for compiler in "gcc", "clang":
        run(compiler, *WARNINGS, *options, "-xc", "-", input=unit)
