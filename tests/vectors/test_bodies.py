"""A kernel's body is compiled for the right instruction sets, and the right copy runs."""

import platform
import re
from pathlib import Path

import pytest

from toolchain import ROOT, WARNINGS, examples, generate, require, run
from ttlgen.cli import main
from ttlgen.emit.parse import parse
from ttlgen.emit.plan import plan
from ttlgen.emit.render import Renderer
from ttlgen.errors import Error
from ttlgen.spec import names
from ttlgen.spec.model import load_all
from ttlgen.targets.dialect import C
from ttlgen.targets.instruction_sets import INSTRUCTION_SETS
from ttlgen.targets.vectors import vector_operations

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 builds choose as they run")

# It reports its width, and the rounding error of a product, which is 0 unless the compiler fuses.
TEMPLATE = """\
{% extends "kernel/function.c.j2" %}
{% set uses_floats, uses_double, scratch_bytes = true, false, 0 %}
{% block body %}
{% if name == "a" %}
EXAMPLE_OF_THE_MANUAL
{% endif %}
V_FUNCTION void V_NAME({{ name }}_share)(const {{ name }}_args *args,
    ptrdiff_t batches, ptrdiff_t worker, ptrdiff_t workers)
{
    (void)batches, (void)worker, (void)workers;
    const v_f32 x = v_splat_f32(args->src.data[0]);
    args->dst.data[0] = V_BYTES + v_reduce_sum_f32(x * x - v_splat_f32(args->src.data[1])) * 0x1p24f;
}
{% endblock %}
{% block run %}
    return {{ name }}_run(args, batches, 1);
{% endblock %}
"""
UNITY = """\
#include "out/kernels/a.c"
#include "out/kernels/b.c"
#include <stdio.h>

int main(void)
{
    float given[2] = {1 + 0x1p-12f, 1 + 0x1p-11f}, v_u8, v_copy; /* the layer's names are free again */
    a(&(a_args){.width = 1, .height = 1, .src = {.data = given}, .dst = {.data = &v_u8}});
    b(&(b_args){.width = 1, .height = 1, .src = {.data = given}, .dst = {.data = &v_copy}});
    printf("%g %g", v_u8, v_copy);
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with spaces")
    (folder / "own/compute").mkdir(parents=True)
    (example,) = examples("vectors.md", "c")
    (folder / "own/compute/kernel.c.j2").write_text(TEMPLATE.replace("EXAMPLE_OF_THE_MANUAL", example))
    kernel = "{inputs: {src: float}, outputs: {dst: float}, compute: dst = src;}"
    generate(folder, f"targets: [c]\ntemplates: own\nkernels: {{a: {kernel}, b: {kernel}}}")
    (folder / "unity.c").write_text(UNITY)
    return folder


def width_on(processor, program):
    first, second = run(*(["qemu-x86_64", "-cpu", processor] if processor else []), program).split()
    assert first == second
    return int(first)


@on_x86
@pytest.mark.parametrize("compiler", ["gcc -fopenmp", "clang"])
def test_a_portable_build_takes_the_widest_that_the_processor_has(folder, tmp_path, compiler):
    run(*compiler.split(), "-O2", "-march=x86-64", *WARNINGS, folder / "unity.c", "-o", program := tmp_path / "unity")
    features = set(Path("/proc/cpuinfo").read_text().split())
    assert width_on(None, program) == (64 if {"avx512vbmi", "avx512_vnni"} <= features else 16 << ("avx2" in features))
    require("qemu-x86_64")
    widths = {
        "qemu64": 16,
        "SandyBridge": 16,
        "Haswell": 32,
        "Haswell,-fma": 16,
        "Haswell,-f16c": 16,
        "Haswell,-xsave": 16,
    }
    assert {processor: width_on(processor, program) for processor in widths} == widths


@on_x86
@pytest.mark.parametrize(
    ("flags", "copies"),
    [
        ("-march=x86-64", "avx2 avx512 sse2"),
        ("-march=x86-64 -DTTLGEN_NO_DISPATCH", "sse2"),
        ("-march=x86-64 -DTTLGEN_USE_AVX2", "avx2"),
        ("-march=x86-64 -ffreestanding", "generic"),
        ("-march=x86-64-v3", "avx2"),
        ("-march=x86-64-v4", "avx512"),
    ],
)
def test_the_flags_choose_the_copies(folder, flags, copies):
    text = run("gcc", "-E", *flags.split(), "kernels/a.c", cwd=folder / "out")
    assert sorted(re.findall(r"void a_share_(\w+)", text)) == copies.split()


@pytest.mark.parametrize("name", [each.name for each in INSTRUCTION_SETS if not each.is_variant])
def test_each_header_parses_in_full(folder, name):
    outputs = [each for each in plan(load_all([folder / "spec.yaml"])) if not each.path.startswith("kernels/b.")]
    texts = Renderer().render(outputs)
    texts["kernels/a.c"] = f"#define TTLGEN_USE_{name.upper()}\n" + texts["kernels/a.c"]
    texts[f"kernels/ttlgen/vectors/{name}.h"] += "int int broken(;\n"
    last = texts[f"kernels/ttlgen/vectors/{name}.h"].count("\n")
    with pytest.raises(Error, match=rf"{name}\.h:{last}:"):
        parse(outputs, texts, trusts_support=False)


def test_a_spec_may_not_use_the_names_of_the_layer(folder, tmp_path, capsys):
    headers = "".join(path.read_text() for path in (folder / "out/kernels/ttlgen").glob("**/*.h"))
    macros = {name for name in re.findall(r"#define ([vV]_\w+)", headers) if not re.match(r"V_\w+_[a-z]", name)}
    assert len(macros) > 300 and all(map(names.is_reserved, macros))
    assert not any(map(names.is_reserved, ["v", "v_min", "v_plane", "V_OFFSET"]))
    spec = tmp_path / "spec.yaml"
    spec.write_text("kernels: {k: {inputs: {v_u8: uchar}, outputs: {dst: uchar}, compute: dst = v_u8;}}")
    assert main(["generate", str(spec), "-o", str(tmp_path)]) == 2
    assert "'v_u8' is reserved" in capsys.readouterr().err


def test_the_page_lists_every_operation():
    listed = re.findall(r"\bv_\w+", (ROOT / "docs/vectors.md").read_text())
    pattern = re.compile("|".join(re.sub(r"(?<=_)[A-Z](?![A-Za-z])", r"[uif]\\d+", name) for name in listed))
    assert [each.name for each in vector_operations(C) if not pattern.fullmatch(each.name)] == []
