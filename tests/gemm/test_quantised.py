"""Factors of two types, zero points, and a b that is packed once."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from products import assert_product, random

import ttlgen
from toolchain import WARNINGS, generate, require_opencl_cpu, require_system_opencl, run
from ttlgen.runtime.kernels import kernel_for, recipes
from ttlgen.spec import model

slow = pytest.mark.slow
MIXED = "type: [uchar, char], zero_points: true"


def build(folder, keys, how="c"):
    (spec := folder / "spec.yaml").write_text(f"kernels: {{product: {{op: gemm, {keys}}}}}")
    if how == "cpu":
        require_opencl_cpu()
    return kernel_for(*recipes(model.load(spec)), "c" if how == "c" else "opencl", as_gpu=how == "gpu")


@pytest.mark.parametrize(
    ("keys", "how", "flags"),
    [
        (MIXED, "c", ""),
        (f"{MIXED}, plain: true", "c", ""),
        pytest.param("type: [char, uchar], zero_points: true", "c", "-DTTLGEN_USE_GENERIC", marks=slow),
        pytest.param("type: [uchar, char]", "c", "-march=x86-64 -DTTLGEN_NO_DISPATCH", marks=slow),
        pytest.param("type: uchar, zero_points: true", "cpu", "", marks=slow),
        pytest.param(f"{MIXED}, schedule: {{gpu: {{tile: [32, 16]}}}}", "gpu", "", marks=slow),
    ],
)
def test_bytes_are_exact_at_the_ends_of_both_ranges(tmp_path, monkeypatch, keys, how, flags):
    monkeypatch.setenv("CFLAGS", f"-O1 {flags}")
    kernel = build(tmp_path, keys, how)
    ranges = [np.iinfo(operand.element.numpy) for operand in kernel.interface.operands[:2]]
    ends = [(each.min, each.max) for each in ranges]
    for m, n, k in (2, 3, 5), (19, 70, 1103):
        a, b = random((m, k), ranges[0].dtype), random((k, n), ranges[1].dtype)
        (a[0], a[1]), (b[:, 0], b[:, 1]) = ends
        for given, zeros in itertools.product((b, kernel.pack(b=b)), itertools.product(*ends)):
            named = dict(zip(("a_zero", "b_zero"), zeros, strict=True)) if "zero" in keys else {}
            exact = (a.astype(int) - named.get("a_zero", 0)) @ (b.astype(int) - named.get("b_zero", 0))
            assert_array_equal(kernel(a=a, b=given, **named), exact.astype(np.int32), strict=True)


def test_a_packed_b_stands_for_its_matrix_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0")
    kernel, narrower = build(tmp_path, "type: float"), build(tmp_path, "type: float, tile: {vectors: 1}")
    a, matrices = random((2, 5, 9), "f"), [random((9, 7), "f"), random((40, 9), "f").T, random((9, 7), "f")[::-1]]
    for b in matrices * 2:  # a call that repeats skips Python's checks
        packed = kernel.pack(b=b)
        assert_product(kernel(a=a, b=packed), a, b)
    transposed = np.empty((2, 7, 5), "f").transpose(0, 2, 1)
    assert_product(kernel(a=a, b=packed, c=transposed), a, b)
    with pytest.raises(ValueError, match="'b' was packed for another kind of kernel"):
        kernel(a=a, b=narrower.pack(b=b))
    with pytest.raises(ValueError, match=r"'b' has shape \(8, 7\); expected \(..., k = 9, n\)"):
        kernel(a=a, b=kernel.pack(b=b[1:]))
    with pytest.raises(ValueError, match="only one matrix"):
        kernel.pack(b=a)
    with pytest.raises(TypeError, match="cannot take 'a' packed"):
        kernel(a=packed, b=b.T)
    for wrong in {}, {"a": b}, {"b": packed}, {"b": b.astype(float)}, {"b": np.ma.array(b)}:
        with pytest.raises(TypeError):
            kernel.pack(**wrong)


@slow
def test_a_block_from_another_processor_or_target_is_refused(tmp_path, monkeypatch):
    kernels = [build(tmp_path, "type: char, shape: {m: 2, n: 3, k: 4}", "cpu")]
    for flags in "-DTTLGEN_USE_GENERIC", "":
        monkeypatch.setenv("CFLAGS", f"-O0 {flags}")
        kernels.append(build(tmp_path, "type: char, shape: {m: 2, n: 3, k: 4}"))
    a, b = random((2, 4), "b"), random((4, 3), "b")
    for one, other in itertools.permutations(kernels, 2):
        with pytest.raises(ValueError, match="packed for another"):
            one(a=a, b=other.pack(b=b))


@slow
@pytest.mark.parametrize("flags", ["-fsanitize=address,undefined -fno-sanitize-recover=all", "-DIN_OPENCL -lOpenCL"])
def test_packing_from_c(tmp_path, flags):
    if "OPENCL" in flags:
        require_system_opencl()
    kernels = generate(tmp_path, f"kernels: {{product: {{op: gemm, {MIXED}}}}}") / "kernels"
    source, program = Path(__file__).with_name("packing.c"), tmp_path / "packing"
    run("gcc", *WARNINGS, "-DTTLGEN_NO_DISPATCH", f"-I{kernels}", source, *flags.split(), "-o", program)
    run(program)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("type: [float, char]", "a and b may differ in type only if both are bytes"),
        ("type: [char]", "at least 2"),
        ("type: half, zero_points: true", "only bytes have zero points"),
        (f"{MIXED}, params: {{a_zero: int}}, compute: c = 1;", "already has something called 'a_zero'"),
    ],
)
def test_bad_specs(tmp_path, keys, message):
    with pytest.raises(ttlgen.Error, match=message):
        build(tmp_path, keys)
