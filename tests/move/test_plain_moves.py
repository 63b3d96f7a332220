"""What `plain: true` promises beyond results, which the tests of each operator check."""

import re

import pytest

from toolchain import WARNINGS, generate, run

SPEC = """
targets: [c]
plain: true
kernels:
  move: {op: copy, type: float}
  frame: {op: pad, type: float, border: mirror}
  grey: {op: pad, type: uchar, channels: 3, border: {constant: 114}}
  resize: {op: scale, type: float, border: wrap}
  shrink: {op: scale, type: uchar, interpolation: area}
  mean: {op: scale, type: float, interpolation: area, compute: dst = src + 1;}
  sharp: {op: scale, type: uchar, interpolation: lanczos, antialias: true}
  cubic: {op: scale, type: float, interpolation: bicubic, border: zero}
  pick: {op: scale, type: half, interpolation: nearest, output: float, compute: dst = src * x;}
"""
PROGRAM = """
int main(void)
{
    const float src[] = {1, 2, 3, 4};
    float turned[4], framed[4], mean;
    const move_args turn = {2, 2, 1, 1, 1, 1, .src = {src, 2, 1}, .dst = {turned, 1, 2}};
    const frame_args pad = {4, 1, .src = {.data = src, .width = 3, .height = 1}, .dst = {framed}, .left = 1};
    const resize_args blend = {1, 1, .src = {.data = src, .width = 2, .height = 2, .row_stride = 2}, .dst = {&mean}};
    return move(&turn) || frame(&pad) || resize(&blend) || turned[1] != 3 || framed[0] != 2 || mean != 2.5f;
}
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("plain"), SPEC) / "kernels"


def test_no_file_has_an_extension_or_uses_the_heap(kernels):
    for file in kernels.rglob("*.[ch]"):
        assert not re.search(r"__attribute__|__builtin|asm\b|[Pp]ragma|alloc\(", file.read_text()), file.name


@pytest.mark.parametrize("compiler", ["tcc", "gcc -std=c11 -pedantic-errors", "clang -std=c11 -pedantic-errors"])
def test_they_build_apart_and_as_one_file(kernels, compiler, tmp_path):
    run(*compiler.split(), *WARNINGS, "-c", *kernels.glob("*.c"), cwd=tmp_path)
    main = tmp_path / "main.c"
    main.write_text("".join(f'#include "{file}"\n' for file in sorted(kernels.glob("*.c"))) + PROGRAM)
    run(*compiler.split(), *WARNINGS, "-Wno-missing-field-initializers", main, "-o", tmp_path / "main", "-lm")
    run(tmp_path / "main")


def test_no_product_is_fused_with_a_sum(kernels):
    for name in "resize", "shrink", "mean", "sharp", "cubic":
        assembly = run("aarch64-linux-gnu-gcc", "-O2", "-S", "-o-", kernels / f"{name}.c")
        assert "fmul" in assembly and not re.search(r"\bfn?m(add|sub|l[as])\b", assembly)


def test_with_vectors_too_they_may_share_one_file(tmp_path):
    kernels = generate(tmp_path, SPEC.replace("plain: true", "") + "  move_ints: {op: copy, type: int}\n") / "kernels"
    (tmp_path / "all.c").write_text("".join(f'#include "{file}"\n' for file in sorted(kernels.glob("*.c"))))
    run("gcc", *WARNINGS, "-fsyntax-only", tmp_path / "all.c")
