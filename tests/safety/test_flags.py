"""Under any flag of a compiler, a kernel gives the right floats or does not build."""

import platform
import subprocess

import numpy as np
import pytest
from programs import Served, build

from toolchain import generate, require, run
from ttlgen.runtime.kernels import recipes
from ttlgen.spec.model import load

SPEC = """
kernels:
  rounds:
    inputs: {a: float, b: float}
    outputs:
      exact: {type: float, channels: 8, planar: true}
      near: {type: float, channels: 4, planar: true}
      wide: double
    compute: |
      exact[0] = a * a - b;
      exact[1] = (a + 1e7f) - 1e7f;
      exact[2] = a / 3;
      exact[3] = a + 0.0f;
      exact[4] = isnan(a) + 2 * isinf(a);
      exact[5] = (short)saturate(a * 100);
      exact[6] = (half)a;
      exact[7] = a * 1e38f * 1e-30f;
      near[0] = exp(a);
      near[1] = log(a);
      near[2] = tanh(a);
      near[3] = pow(a, 100.0f);
      wide = a * 0.1 + b / 7.0;
  whole: {inputs: {a: int}, outputs: {twice: int}, compute: twice = 2 * a;}
  product: {op: gemm, type: char, output: char, compute: c = saturate(product * 0.01f);}
  scaled: {op: scale, type: uchar}
  copied: {op: copy, type: float}
"""
I686_CLANG = "clang --target=i686-linux-gnu -static"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the flags are x86-64's")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("flags"), SPEC) / "kernels"


def check_rounding(program, design):
    usual = np.random.default_rng(0).uniform(-2, 2, 4000)
    a = np.float32([[0.3, -0.0, np.nan, np.inf, -np.inf, 5, 0.025, 1 + 2**-11, *usual]])
    with Served(design, program) as kernel, np.errstate(all="ignore"):
        b, big, wide = a * a, np.float32(1e7), a.astype(float)
        exact, near, doubles = kernel(a=a, b=b)
        hundreds = np.nan_to_num(np.rint(a * 100)).clip(-32768, 32767).astype(np.int16)
        expected = a * a - b, a + big - big, a / 3, a + 0, np.isnan(a) + 2 * np.isinf(a), hundreds, a.astype(np.float16)
        np.testing.assert_array_equal(exact, np.float32([*expected, a * np.float32(1e38) * np.float32(1e-30)]))
        assert not np.signbit(exact[3, 0, 1])
        expected = np.float32([np.exp(wide), np.log(wide), np.tanh(wide), wide**100])
        np.testing.assert_allclose(near, expected, rtol=5 * 2**-23, atol=1e-37)
        np.testing.assert_array_equal(doubles, wide * 0.1 + b.astype(float) / 7)


@pytest.mark.parametrize(
    "command",
    [
        "gcc -O1 -mfpmath=387",
        "gcc -O2 -march=native -ffp-contract=fast",
        "gcc -O3 -mno-ieee-fp",
        "i686-linux-gnu-gcc -O1 -static -std=c11",
        f"{I686_CLANG} -O1",
        "clang -O0 -w -march=native -ffp-contract=fast -fno-honor-nans",
    ],
)
@pytest.mark.slow
def test_floats_round_as_written(files, tmp_path, command):
    if command.startswith(I686_CLANG):
        require("i686-linux-gnu-gcc")  # for its C library
    design = recipes(load(files.parents[1] / "spec.yaml"))[0].design
    check_rounding(build(design, tmp_path, *command.split()), design)


def errors_of(command, source):
    compiler, *flags = command.split()
    arguments = [require(compiler), "-O1", *flags, "-c", source, "-o", source.with_suffix(".o")]
    result = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert result.returncode
    return result.stderr


@pytest.mark.parametrize(
    "command",
    [
        "gcc -Ofast",
        "gcc -ffast-math -fno-finite-math-only",
        "gcc -funsafe-math-optimizations",
        "gcc -ffinite-math-only",
        "gcc -freciprocal-math",
        "gcc -fno-signed-zeros",
        "gcc -fsingle-precision-constant",
        "gcc -mno-sse2",
        "i686-linux-gnu-gcc -ffreestanding",
        "clang -ffast-math -fno-finite-math-only",
        "clang -fno-honor-nans",
        "clang -fno-honor-infinities",
        "clang -freciprocal-math",
        "clang -fno-signed-zeros",
        "clang -fapprox-func",
        "clang -ffp-contract=fast",
        "clang -ffp-contract=fast -march=haswell",
    ],
)
@pytest.mark.slow
def test_a_flag_that_would_change_results_is_refused(files, command):
    assert "would change the results" in errors_of(command, files / "rounds.c")


def test_every_operator_with_floats_refuses_and_the_rest_build(files):
    for name in "product", "scaled":
        assert "would change the results" in errors_of("gcc -ffinite-math-only", files / f"{name}.c")
    run("gcc", "-Ofast", "-fsyntax-only", files / "whole.c", files / "copied.c")


@pytest.mark.parametrize("option", ["fast-relaxed-math", "finite-math-only", "single-precision-constant"])
def test_an_opencl_option_that_would_change_results_is_refused(files, option):
    errors = errors_of(f"clang -cl-std=CL1.2 -fsyntax-only -cl-{option}", files / "rounds.cl")
    assert option in errors.replace("_", "-")
