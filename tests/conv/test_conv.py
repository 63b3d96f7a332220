"""Convolutions against independent sums and LiteRT, on each target, and what they refuse."""

import importlib.util
import itertools
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from random_layers import build, check, convolved

import ttlgen
from toolchain import BUILDS, ROOT, WARNINGS, generate, missing, require_opencl_cpu, run
from ttlgen.measure.candidates import candidates
from ttlgen.runtime.kernels import recipes
from ttlgen.spec import model

HERE, slow = Path(__file__).parent, pytest.mark.slow
QUICK = (0, "c"), (1, "c"), (3, "c"), (14, "c"), (5, "plain"), (18, "plain")
SLOW = (4, "generic"), (7, "generic"), (9, "generic"), (6, "cpu"), (19, "cpu"), (11, "gpu"), (15, "gpu"), (16, "gpu")
SLOW += ((3031, "c"),)  # few filters, and an output that is wider than the sums
SLOW += (3, "tiled"), (19, "tiled")


@pytest.mark.parametrize(("seed", "how"), [*QUICK, *(pytest.param(*each, marks=slow) for each in SLOW)])
def test_random_layers(seed, how):
    if how == "cpu":
        require_opencl_cpu()
    check(seed, how)


@pytest.mark.parametrize(
    ("kinds", "groups", "how"),
    [
        (["uchar", "char"], "depthwise", "c"),
        pytest.param(["char", "char"], 1, "c", marks=slow),
        pytest.param(["char", "char"], 1, "intel", marks=slow),
        pytest.param(["uchar", "char"], 1, "gpu", marks=slow),
    ],
)
def test_bytes_are_exact_at_the_ends_of_both_ranges(kinds, groups, how):
    """Rows of 20 pixels have whole tiles whose first or last taps are all padding."""
    keys = {"type": kinds, "window": [3, 3], "stride": [1, 1], "dilation": [1, 1], "padding": "same", "groups": groups}
    kernel, random = build(keys | {"zero_points": True}, how), np.random.default_rng(0)
    ends = [np.array([-128, 127], "i1") if kind == "char" else np.array([0, 255], "u1") for kind in kinds]
    src, weights = random.choice(ends[0], (2, 5, 20, 72)), random.choice(ends[1], (72, 3, 3, 72 if groups == 1 else 1))
    src[0, :, :8], src[0, :, 8:], weights[0], weights[1] = *ends[0], *ends[1]
    for given, *zeros in itertools.product((weights, kernel.pack(weights=weights)), ends[0], (0, *ends[1])):
        exact = convolved(keys, src - np.float64(zeros[0]), weights - np.float64(zeros[1]))
        np.testing.assert_array_equal(kernel(src=src, weights=given, src_zero=zeros[0], weights_zero=zeros[1]), exact)


def test_weights_packed_for_another_layout_are_refused():
    keys = {"type": "float", "window": [3, 3], "plain": True}
    src, weights = np.ones((3, 3, 8), "f"), np.ones((4, 3, 3, 8), "f")
    packed = build(keys).pack(weights=weights)
    assert (build(keys | {"stride": [2, 2]})(src=src, weights=packed) == 72).all()
    with pytest.raises(ValueError, match="packed for another kind of kernel"):
        build(keys | {"groups": 2})(src=np.tile(src, 2), weights=packed)


@pytest.mark.parametrize(
    ("kind", "is_depthwise", "stride", "dilation", "padding"),
    [
        ("char", False, (2, 2), (1, 1), "same"),
        ("char", True, (2, 1), (1, 2), "same"),
        pytest.param("uchar", False, (1, 1), (2, 1), "valid", marks=slow),
        pytest.param("uchar", True, (1, 1), (1, 1), "same", marks=slow),
    ],
)
def test_bytes_equal_those_of_litert(monkeypatch, kind, is_depthwise, stride, dilation, padding):
    if not importlib.util.find_spec("ai_edge_litert"):
        missing("ai-edge-litert is not installed")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from peers.litert_layers import Geometry, Quantisation, layer

    keys = {"type": kind, "output": kind, "window": [3, 3], "stride": stride, "dilation": dilation, "padding": padding}
    keys["inputs"] = dict.fromkeys(("bias", "multiplier", "shift"), {"type": "int", "axes": ["channel"]})  # noqa: RUF024
    keys |= {"groups": "depthwise" if is_depthwise else 1, "zero_points": True, "params": {"dst_zero": "int"}}
    kernel = build(keys | {"compute": "dst = saturate(requantise(product + bias, multiplier, shift) + dst_zero);"})
    random, ends = np.random.default_rng(0), np.iinfo("i1" if kind == "char" else "u1")
    for width, channels, filters in (38, 3, 6), (21, 40, 40):
        depth, middle = 1 if is_depthwise else channels, ends.min + 128
        src = random.integers(ends.min, ends.max, (2, 16, width, channels), ends.dtype, endpoint=True)
        weights = random.integers(ends.min + 1, ends.max, (filters, 3, 3, depth), ends.dtype, endpoint=True)
        bias, scales = random.integers(-9999, 9999, filters, "i4"), np.float32(random.uniform(1, 6, filters) / 2000)
        scales[1:3] = 2.0**-9, 1.5  # one has many ties, and the other shifts left
        given = Quantisation(scales if kind == "char" else scales[:1], middle - 7, middle + 3, 131 * (kind == "uchar"))
        dst = kernel(src=src, weights=kernel.pack(weights=weights), bias=bias, **given.arguments(filters))
        theirs = layer(Geometry(stride, is_depthwise, padding, dilation), (src, weights, bias, dst), given, None)
        theirs.run()
        np.testing.assert_array_equal(dst, theirs.result(), strict=True)
        assert len(np.unique(dst)) > 100


SANITIZED = [], "clang -fsanitize=address,undefined -fno-sanitize-recover=all -march=native"


@slow
@pytest.mark.parametrize(
    ("keys", "emulator", "compiler"),
    [
        ("type: [uchar, char]", *SANITIZED),
        ("type: char, stride: [2, 1], groups: depthwise", *SANITIZED),
        ("type: char, stride: [2, 1]", [], "gcc -O1 -fopenmp -DTTLGEN_NO_DISPATCH"),
        (
            "type: char",
            ["qemu-aarch64", "-cpu", "max"],
            "aarch64-linux-gnu-gcc -O1 -static -march=armv8.2-a+dotprod+i8mm",
        ),
        ("type: [uchar, char], groups: depthwise", *BUILDS["arm"]),
    ],
)
def test_from_c(tmp_path, monkeypatch, keys, emulator, compiler):
    layer = f"{{op: conv, window: [3, 3], padding: same, zero_points: true, {keys}}}"
    kernels, program = generate(tmp_path, f"{{targets: [c], kernels: {{layer: {layer}}}}}") / "kernels", tmp_path / "a"
    flags = *WARNINGS, f"-DIS_DEPTHWISE={int('depthwise' in keys)}", f"-I{kernels}"
    run(*compiler.split(), *flags, HERE / "driver.c", "-o", program)
    if "dotprod" in compiler:
        assert {"sdot", "smmla"} <= set(run("aarch64-linux-gnu-objdump", "--disassemble", program).split())
    for threads in "346" if "openmp" in compiler else "1":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        run(*emulator, program)


ON_OCLGRIND = """
import numpy as np
from random_layers import build, convolved
for groups, shapes in (2, [(3, 2, 6, 2), (7, 5, 6, 38)]), ("depthwise", [(3, 2, 3, 6), (7, 5, 8, 8)]):
    keys = dict(type="float", window=[3, 2], stride=[1, 2], dilation=[1, 1], padding="same", groups=groups)
    kernel = build(keys, "gpu")
    for width, height, channels, filters in shapes:
        src = np.float32(np.random.randint(9, size=(2, height, width, channels)))
        weights = np.float32(np.random.randint(9, size=(filters, 2, 3, channels // 2 if groups == 2 else 1)))
        assert (kernel(src=src, weights=kernel.pack(weights=weights)) == convolved(keys, src, weights)).all()
"""


@slow
def test_gpu_schedules_are_clean_under_oclgrind(tmp_path):
    checks, environment = (
        ["--data-races", "--inst-counts", "--log", tmp_path / "log"],
        os.environ | {"PYOPENCL_CTX": "0"},
    )
    printed = run("oclgrind", *checks, sys.executable, "-c", ON_OCLGRIND, env=environment, cwd=HERE)
    assert (tmp_path / "log").read_text() == ""
    assert set(re.findall(r"kernel 'layer_gpu_(\w*)'", printed)) == {"elements", "tiny", "depthwise"}


def test_shapes_that_do_not_go_together_are_named():
    keys = {"type": "float", "plain": True, "window": [3, 2], "groups": 2, "shape": {"height": 4}}
    kernel = build(
        keys | {"inputs": {"bias": {"type": "float", "axes": ["channel"]}}, "compute": "dst = product + bias;"}
    )
    shapes = {"src": (4, 5, 6), "weights": (8, 2, 3, 3), "bias": (8,), "dst": (3, 3, 8)}
    for name, shape, message in [
        ("src", (5, 6), r"\(5, 6\); expected \(..., height, width, channels\)"),
        ("src", (4, 5, 8), r"\(4, 5, 8\), but 'weights' \(8, 2, 3, 3\) are for 6 channels"),
        (
            "src",
            (4, 2, 6),
            r"\(4, 2, 6\) and 'weights' \(8, 2, 3, 3\): a window that spans 3 does not fit a width of 2",
        ),
        ("src", (9, 5, 6), "fixes height = 4"),
        ("weights", (8, 3, 2, 3), r"\(8, 3, 2, 3\); expected \(filters, 2, 3, channels / 2\)"),
        ("weights", (7, 2, 3, 3), "7 filters do not divide into 2 groups"),
        ("bias", (7,), r"'bias' has shape \(7,\); .* expected \(..., 8\)"),
        ("dst", (3, 4, 8), r"'dst' has shape \(3, 4, 8\); .* expected \(..., 3, 3, 8\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            kernel(**{key: np.ones(each, "f") for key, each in (shapes | {name: shape}).items()})
    transposed = {key: np.ones(shape[::-1], "f").T for key, shape in shapes.items()}
    assert (kernel(**transposed) == 19).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"window": [3]}, "at least 2"),
        ({"window": [65, 64]}, "at most 4096 taps"),
        ({"groups": 3, "shape": {"channels": 8}}, "8 channels do not divide into 3 groups"),
        ({"groups": "depthwise", "shape": {"channels": 8, "filters": 12}}, "has 12 for 8"),
        ({"shape": {"width": 2}}, "does not fit a width of 2"),
        ({"inputs": {"row": {"type": "int", "axes": ["x"]}}, "compute": "dst = row;"}, r"the axes \[channel\] or \[\]"),
        ({"compute": "dst = product + x;"}, "no offsets, reductions, positions or sizes"),
        ({"params": {"gain": {"type": "int", "size": 8}}, "compute": "dst = gain[channel];"}, "has no 'channel'"),
        ({"params": {"filters": "int"}, "compute": "dst = 1;"}, "already has something called 'filters'"),
    ],
)
def test_bad_specs(keys, message):
    with pytest.raises(ttlgen.Error, match=message):
        build({"type": "float", "window": [3, 3]} | keys)


def test_each_kind_of_device_has_choices_to_tune():
    for recipe, kind in itertools.product(recipes(model.load(ROOT / "specs/kernels/conv.yaml")), ("c", "cpu", "gpu")):
        assert len(list(itertools.islice(candidates(recipe.design, kind), 3))) == 3
