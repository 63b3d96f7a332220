"""The generated code on other processors, under sanitizers, and with too little memory."""

import io
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from products import DTYPES, OUTPUTS, assert_product, random

from toolchain import WARNINGS, generate, require, run

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
SHAPES = [(1, 1, 1), (5, 3, 0), (7, 9, 3), (4, 16, 8), (13, 47, 22), (50, 70, 9), (8, 261, 5), (9, 35, 1101)]
SHAPES += [(1, 131, 67), (8, 133, 75), (134, 2, 70), (2, 3, 9001), (16, 2100, 65)]  # thin
ERROR_MEMORY = 4
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs a compiler for x86-64")


def build(folder, kind, compiler, *flags):
    kernels = generate(folder, f"{{targets: [c], kernels: {{product: {{op: gemm, type: {kind}}}}}}}") / "kernels"
    run(compiler, "-O1", *WARNINGS, *flags, f"-I{kernels}", HERE / "driver.c", "-o", folder / "driver")
    return folder / "driver"


def results(command, kind, shapes, scratch=0):
    """The status, c, a, b and the old c of each product, with a and b transposed and not."""
    cases, given = [], b""
    for (m, n, k), order in ((shape, order) for shape in shapes for order in "CF"):
        a, b, old = random((m, k), DTYPES[kind]), random((k, n), DTYPES[kind]), random((m, n), OUTPUTS[kind])
        strides = (k, 1, n, 1) if order == "C" else (1, m, 1, k)
        given += np.int64([m, n, k, *strides, scratch]).tobytes() + a.tobytes(order) + b.tobytes(order) + old.tobytes()
        cases.append((a, b, old))
    written = io.BytesIO(subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout)
    return [
        (ord(written.read(1)), np.frombuffer(written.read(old.nbytes), old.dtype).reshape(old.shape), a, b, old)
        for a, b, old in cases
    ]


def assert_right(command, kind, scratch=0):
    for status, *arrays in results(command, kind, SHAPES, scratch):
        assert status == 0
        assert_product(*arrays, alpha=3, beta=2)


@pytest.mark.parametrize(
    ("kind", "flags", "instruction"),
    [
        ("float", "-march=armv8-a", r"fmla\sv"),
        ("uchar", "-march=armv8-a", r"mla\sv"),
        ("char", "-march=armv8.2-a+dotprod", r"sdot\sv"),
        ("uchar", "-march=armv8.2-a+dotprod+i8mm", r"(?s)(?=.*udot\sv).*ummla\sv"),
        ("half", "-march=armv8.2-a+sve", r"fmla\sv"),
    ],
)
def test_aarch64(tmp_path, kind, flags, instruction):
    driver = build(tmp_path, kind, "aarch64-linux-gnu-gcc", "-static", *flags.split())
    assert re.search(instruction, run("aarch64-linux-gnu-objdump", "--disassemble=product_multiply_neon", driver))
    assert_right([require("qemu-aarch64"), "-cpu", "max", driver], kind)


@pytest.mark.parametrize(
    ("kind", "flags", "feature"),
    [
        ("char", "-march=haswell -mavxvnni", "avx_vnni"),
        ("uchar", "-march=cascadelake", "avx512_vnni"),
        ("char", "-march=skylake-avx512", "avx512bw"),
        ("double", "-march=haswell", "avx2"),
    ],
)
@on_x86
def test_x86_extensions(tmp_path, kind, flags, feature):
    driver = build(tmp_path, kind, "gcc", *flags.split())
    assert ("vpdpbusd" in run("objdump", "--disassemble", driver)) == ("vnni" in feature)
    if feature not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor lacks {feature}")
    assert_right([driver], kind)


@pytest.mark.parametrize(("kind", "compiler"), [("char", "tcc"), ("half", "gcc"), ("float", "clang")])
def test_plain_needs_no_extension_and_no_heap(tmp_path, kind, compiler):
    flags = ["-std=c11", "-pedantic-errors"] * (compiler != "tcc")
    assert_right([build(tmp_path, f"{kind}, plain: true", compiler, *flags)], kind, scratch=-1)


@on_x86
@pytest.mark.parametrize(("kind", "compiler"), [("float", "gcc"), ("char", "clang")])
def test_a_baseline_build_runs_with_and_without_avx2(tmp_path, kind, compiler):
    driver = build(tmp_path, kind, compiler, "-march=x86-64")
    assert re.search(r"(vfmadd\w+|vpmaddwd)\s.*ymm", run("objdump", "--disassemble", driver))
    assert re.search(r"(vfmadd\w+|vpdpbusd)\s.*zmm", run("objdump", "--disassemble", driver))
    assert_right([driver], kind)
    for processor in "Nehalem", "max":
        assert_right([require("qemu-x86_64"), "-cpu", processor, driver], kind)


@on_x86
def test_sse2_alone(tmp_path):
    driver = build(tmp_path, "uchar", "gcc", "-march=x86-64", "-DTTLGEN_NO_DISPATCH")
    assert "ymm" not in run("objdump", "--disassemble", driver)
    assert_right([driver], "uchar")


def test_any_number_of_threads(tmp_path, monkeypatch):
    driver = build(tmp_path, "float", "gcc", "-fopenmp")
    for threads in "346":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        for status, *arrays in results([driver], "float", [(131, 150, 200), (3, 9, 70_000), (2, 3000, 400)]):
            assert status == 0
            assert_product(*arrays, alpha=3, beta=2)


@pytest.mark.parametrize("kind", ["float", "char"])
def test_memory_under_sanitizers(tmp_path, kind):
    driver = build(tmp_path, kind, "clang", "-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
    needed = int(re.search(r"SCRATCH_BYTES (\d+)", (tmp_path / "out/kernels/product.h").read_text())[1])
    assert_right([driver], kind)
    assert_right([driver], kind, scratch=needed)  # with a full heap
    for scratch in -1, needed - 1:
        for status, c, _, _, old in results([driver], kind, [(90, 80, 70)], scratch):
            assert status == ERROR_MEMORY
            np.testing.assert_array_equal(c, old)


ON_OCLGRIND = """
import sys, ttlgen
from products import assert_product, random
kernel = ttlgen.load(sys.argv[1], "opencl")["product"]
direct = (3, 5, 2), (1, 5, 301), (3, 5, 70), (45, 7, 9)
for m, n, k in *direct, (15, 29, 67), (30, 59, 301), (45, 59, 19), (125, 59, 70), (61, 127, 70), (123, 127, 9):
    a, b, old = random((m, k), "f"), random((k, n), "f"), random((m, n), "f")
    assert_product(kernel(a=a, b=b, c=old.copy(), beta=1), a, b, old, beta=1)
"""


def test_gpu_schedules_are_clean_under_oclgrind(tmp_path):
    (spec := tmp_path / "spec.yaml").write_text("kernels: {product: {op: gemm, type: float}}")
    checks, environment = ["--data-races", "--log", tmp_path / "log"], os.environ | {"PYOPENCL_CTX": "0"}
    printed = run(
        "oclgrind", *checks, "--inst-counts", sys.executable, "-c", ON_OCLGRIND, spec, env=environment, cwd=HERE
    )
    assert (tmp_path / "log").read_text() == ""
    assert len(set(re.findall(r"kernel 'product_gpu\w*'", printed))) == 10
