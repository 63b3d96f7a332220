"""The public names, for each element type and compiler."""

import platform
import re
import subprocess

import numpy as np
import pyopencl.array
import pytest
from ttl_hosts import COMPILERS, HERE, Device

from toolchain import OUT, WARNINGS, examples, follow, generate, require, run
from ttlgen.cli import main

INTEGERS = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"]
# Each type's C name, and how to make and to read a value.
SHIPPED = {name: (name, "(n)", "(int)(value)") for name in [*INTEGERS, "float", "double"]}
SHIPPED |= {name: (f"TTL_{name}_t", "(n)", "(int)(value)") for name in ["half", "bfloat16"]}
CUSTOM_SPEC = """
types:
  - float3
  - half4
  - {name: tile, fields: {tag: char, place: int2, weight: double, small: half}}
  - {name: rgb, header: rgb.h}
schemes: [double, simplex, duplex]
"""
CUSTOM = {
    "float3": ("float3", "((union { float f[4]; float3 v; }){{n}}).v", "((union { float3 v; float f; }){value}).f"),
    "half4": ("TTL_half4_t", "((TTL_half4_t){{0, 0, 0, n}})", "(value).s[3]"),
    "tile": ("struct_tile", "((struct_tile){.small = n})", "(value).small"),
    "rgb": ("rgb", "((rgb){0, 0, n})", "(value).b"),
}
READ_ONLY_INPUTS = """
void start(TTL_const_ext_rgb_tensor_t in, TTL_ext_rgb_tensor_t out, __local rgb *a, __local rgb *b, __local rgb *c,
           TTL_event_t (*events)[2], TTL_tile_t first) {
    TTL_start_duplex_buffering(in, a, out, b, events, first);
    TTL_start_simplex_buffering(a, b, c, in, out, *events, *events + 1, first);
}
"""
OPENCL = ["-x", "cl", "-target", "spir64"]


def checks(types):
    return "".join(
        f"#define T {name}\n#define ELEMENT {c}\n#define VALUE(n) {make}\n#define NUMBER(value) {read}\n"
        '#include "api.h"\n'
        for name, (c, make, read) in types.items()
    )


def host_program(types):
    calls = "".join(
        f'{{ {c} far[32], near[32]; printf("%d ", check_{name}(far, near)); }}\n' for name, (c, *_) in types.items()
    )
    return f"{checks(types)}int main(void) {{\n{calls}}}\n"


def kernel(types):
    calls = "".join(
        f"lines[{i}] = check_{name}((__global {c} *)far, (__local {c} *)near);\n"
        for i, (name, (c, *_)) in enumerate(types.items())
    )
    return (
        f"{checks(types)}__kernel void check(__global int *lines, __global long *far, __local long *near) {{\n{calls}}}"
    )


def output_of(folder, compiler, source, *options, include=OUT):
    options = [*COMPILERS[compiler], *WARNINGS, "-I", include, "-I", HERE, *options]
    run(compiler, "-x", "c", *options, "-", "-o", folder / "program", input=source)
    return run(folder / "program")


def failing_lines(types, *options, prefix="", include=OUT):
    device = Device(prefix + kernel(types), *options, include=include)
    return device.call("check", [np.ones(len(types), np.int32), np.zeros(256, np.int64)], [2048])[0].tolist()


@pytest.mark.parametrize("compiler", COMPILERS)
def test_every_type(tmp_path, compiler):
    assert output_of(tmp_path, compiler, host_program(SHIPPED), "-DTTL_TARGET=c", "-pedantic").split() == ["0"] * 12


@pytest.mark.parametrize("compiler", COMPILERS)
def test_optimised(tmp_path, compiler):
    types = {name: SHIPPED[name] for name in ["int", "half"]}
    assert output_of(tmp_path, compiler, host_program(types), "-O3", "-Wshadow").split() == ["0"] * 2


@pytest.mark.parametrize("compiler", COMPILERS)
def test_plain_types_and_large_tensors(tmp_path, compiler):
    assert output_of(tmp_path, compiler, '#include "plain.c"\n', "-O2", "-pedantic") == ""


@pytest.mark.slow
def test_runs_in_opencl():
    assert failing_lines({name: SHIPPED[name] for name in ["uchar", "half"]}, "-cl-std=CL1.2") == [0, 0]


@pytest.mark.parametrize(
    "options", ["-cl-std=CL1.2 -DTTL_COPY_3D", "-cl-std=CL3.0 -DTTL_TARGET=opencl -D__TTL_DEBUG=1"]
)
def test_every_type_compiles_as_opencl(options):
    run(
        "clang",
        *OPENCL,
        *options.split(),
        *WARNINGS,
        "-fsyntax-only",
        "-I",
        OUT,
        "-I",
        HERE,
        "-",
        input=kernel(SHIPPED),
    )


def test_opencl_has_no_standard_variadic_macros():
    """NVIDIA's compiler refuses them with -cl-std=CL1.2."""
    macros = run("clang", *OPENCL, "-E", "-dM", "-D__TTL_DEBUG=1", OUT / "TTL/TTL.h")
    assert "TTL_read_tensor" in macros
    assert not re.findall(r"TTL.*[(,]\.\.\.\)", macros)


def test_a_device_may_lack_double():
    options = ["-Xclang", "-cl-ext=-cl_khr_fp64,-cl_khr_fp16", "-fsyntax-only"]
    run("clang", *OPENCL, *options, *WARNINGS, OUT / "TTL/TTL.h")


@pytest.mark.parametrize(("compiler", "language"), [("gcc", "c"), ("clang", "c"), ("g++", "c++"), ("clang", "cl")])
def test_each_header_compiles_alone(compiler, language):
    run(compiler, "-x", language, *WARNINGS, "-fsyntax-only", *OUT.glob("TTL/**/*.h"))


def test_vectors_and_structs(tmp_path):
    out = generate(tmp_path, CUSTOM_SPEC)
    (out / "rgb.h").write_text("typedef struct { unsigned char r, g, b; } rgb;\n")
    prefix = '#include "TTL/TTL.h"\ntypedef tile struct_tile;\ntypedef char same_bytes[sizeof(tile) == 32 ? 1 : -1];\n'
    prefix += READ_ONLY_INPUTS
    assert output_of(tmp_path, "gcc", prefix + host_program(CUSTOM), include=out).split() == ["0"] * 4
    run("clang", *OPENCL, *WARNINGS, "-fsyntax-only", "-I", out, "-I", HERE, "-", input=prefix + kernel(CUSTOM))
    run("g++", "-x", "c++", *WARNINGS, "-fsyntax-only", "-I", out, "-", input=prefix)


@pytest.mark.parametrize("name", ["sub", "int_sub", "arms"])
def test_a_struct_cannot_take_the_librarys_names(tmp_path, capsys, name):
    (tmp_path / "spec.yaml").write_text(f"types: [{{name: {name}, fields: {{x: int}}}}]")
    assert main(["generate", str(tmp_path / "spec.yaml"), "-o", str(tmp_path / "out")]) == 2
    assert "would clash" in capsys.readouterr().err


def test_only_what_is_listed(tmp_path):
    out = generate(tmp_path, "types: [short]\nschemes: [double]")
    assert {path.name for path in out.glob("TTL/pipelines/*")} == {"TTL_double_scheme.h", "TTL_schemes_common.h"}
    steps = re.findall(r"OVERLOAD\(TTL_step_buffering, (\w+)", (out / "TTL/pipelines/TTL_double_scheme.h").read_text())
    assert steps == ["import_double_short", "export_double_short"]
    source = """#include "TTL/TTL.h"
    int main(void) {
        float in[2] = {1.5f, 2.5f}, held[2];
        const TTL_int_tensor_t untyped = TTL_create_int_tensor(held, TTL_create_shape(2));
        TTL_blocking_import(untyped, TTL_create_ext_tensor(in, untyped.shape));
        printf("%g", held[1]);
    }"""
    assert output_of(tmp_path, "gcc", source, include=out) == "2.5"


@pytest.mark.parametrize(("compiler", "language"), [("gcc", "c"), ("g++", "c++"), ("clang", "cl")])
def test_misuse_does_not_compile(compiler, language):
    mistakes = [
        "TTL_create_ext_tensor(source.base, shape);",
        "TTL_create_ext_tensor(target.base, shape, source.layout, TTL_create_offset());",
        "TTL_blocking_import(bytes, source);",
        "TTL_blocking_import(target, source);",
        "TTL_blocking_export(ints, source);",
        "TTL_read_tensor(target, 0);",
        "TTL_read_tensor(ints, 0, 0, 0, 0);",
    ]
    head = """#include "TTL/TTL.h"
    void f(TTL_const_ext_int_tensor_t source, TTL_ext_int_tensor_t target, TTL_int_uchar_tensor_t bytes,
           TTL_int_int_tensor_t ints, TTL_shape_t shape) {"""
    command = [require(compiler), "-x", language, "-fsyntax-only", "-Werror=implicit", "-I", OUT, "-"]

    def compiles(statement):
        return not subprocess.run(command, input=head + statement + "}", text=True, capture_output=True).returncode

    assert compiles("TTL_blocking_import(ints, source);")
    assert [mistake for mistake in mistakes if compiles(mistake)] == []


def test_every_name_is_ours():
    def names(source):
        macros = re.findall(r"#define (\w+)", run("clang", "-E", "-dM", "-I", OUT, "-", input=source))
        tree = run("clang", "-x", "c", "-fsyntax-only", "-Xclang", "-ast-dump", "-I", OUT, "-", input=source)
        return {*macros, *re.findall(r"^[|`]-(?:Function|Typedef|Var)Decl [^']* (\w+) '", tree, re.MULTILINE)}

    standard = "".join(f"#include <{name}.h>\n" for name in ["stdbool", "stddef", "stdint", "stdio", "string"])
    added = names('#include "TTL/TTL.h"') - names(standard)
    foreign = {name for name in added if not name.startswith(("TTL_", "__TTL_", "__builtin_"))}
    opencl = {"__global", "__local", "event_t", "wait_group_events", "async_work_group_copy_3D3D"}
    assert foreign == {"uchar", "ushort", "uint", "ulong", *opencl}


@pytest.mark.parametrize(("language", "program", "entry"), [("c", host_program, "main"), ("cl", kernel, "check")])
def test_units_link(tmp_path, language, program, entry):
    """They do if the library gives a unit no symbol for others to see, but weak ones."""
    options = ["-x", language, "-O0", "-c", "-DTTL_COPY_3D", "-I", OUT, "-I", HERE]
    run("clang", *options, "-", "-o", tmp_path / "unit.o", input=program({"int": SHIPPED["int"]}))
    symbols = map(str.split, run("nm", "--defined-only", "--extern-only", tmp_path / "unit.o").splitlines())
    # Newer clangs give each OpenCL kernel a second name.
    assert {name.removeprefix("__clang_ocl_kern_imp_") for _, kind, name in symbols if kind != "V"} == {entry}


@pytest.mark.parametrize("page", ["ttl.md", "printing.md"])
def test_the_manuals_programs(tmp_path, page):
    (tmp_path / "out").symlink_to(OUT)
    follow(page, tmp_path)


@pytest.mark.slow
def test_the_manuals_opencl_kernel():
    [source] = examples("ttl-opencl.md", "opencl")
    src = np.arange(1000, dtype=np.int32)
    device = Device(source)
    dst = pyopencl.array.zeros(device.queue, src.shape, src.dtype)
    buffer = pyopencl.array.to_device(device.queue, src).data
    device.kernels["twice"](device.queue, (15,), (5,), buffer, dst.data, np.int32(src.size)).wait()
    np.testing.assert_array_equal(dst.get(), 2 * src)


def test_the_manuals_types(tmp_path):
    [spec] = examples("ttl.md", "yaml")
    (tmp_path / "sample.h").write_text("typedef struct { short left, right; } sample;\n")
    uses = '#include "TTL/TTL.h"\nTTL_export_double_const_pixel_tensor_buffering_t a; TTL_int_sample_tensor_t b;'
    run("gcc", *WARNINGS, "-I", generate(tmp_path, spec), "-I", tmp_path, "-fsyntax-only", "-xc", "-", input=uses)


def test_trace(tmp_path):
    printed = output_of(tmp_path, "gcc", host_program({"short": SHIPPED["short"]}), "-D__TTL_DEBUG=1")
    assert printed.endswith("\n0 ")
    lines = (HERE / "api.h").read_text().splitlines()
    calls = re.findall(r"api\.h:(\d+): (\w+)\n((?:    .*\n)*)", printed)
    assert all(name in lines[int(line) - 1] for line, name, _ in calls)
    first = {name: re.findall(r"(?:import|export) \S+|wait", detail) for _, name, detail in reversed(calls)}
    assert first["TTL_blocking_export"] == ["export 2x3x2", "wait"]
    assert first["TTL_step_buffering"] == ["wait", "import 5x1x1"]
    assert first["TTL_finish_buffering"] == ["wait"]
    assert first["TTL_start_duplex_buffering"] == []  # the first step imports its own tile


ROUND_TRIP = """#include "TTL/TTL.h"
#define ROW(base) TTL_create_int_tensor((T *)base, TTL_create_shape(count))
void narrow(const float *from, void *to, int count) {
    for (int i = 0; i < count; i++) TTL_write_tensor(ROW(to), from[i], i);
}
void widen(void *from, float *to, int count) {
    for (int i = 0; i < count; i++) to[i] = TTL_read_tensor(ROW(from), i);
}"""


@pytest.mark.parametrize("command", ["gcc", "gcc -ffast-math -mfpmath=387", "clang -ffast-math -march=native"])
@pytest.mark.parametrize("name", ["half", "bfloat16"])
def test_narrow_floats_round_to_nearest_even(tmp_path, name, command):
    if "387" in command and platform.machine() != "x86_64":
        pytest.skip("only x86 has an x87")
    # The start-up files of -ffast-math would make this process flush subnormals.
    options = ["-x", "c", "-O2", "-shared", "-nostartfiles", "-fPIC", f"-DT=TTL_{name}_t", "-I", OUT]
    run(*command.split(), *options, "-", "-o", tmp_path / "narrow.so", input=ROUND_TRIP)
    library = np.ctypeslib.load_library("narrow", tmp_path)

    def convert(function, values, dtype):
        result = np.empty(len(values), dtype)
        function(values.ctypes, result.ctypes, len(values))
        return result

    bits = np.arange(65536, dtype=np.uint16)
    exact = bits.view(np.float16).astype(np.float32) if name == "half" else (bits.astype(np.uint32) << 16).view("f4")
    np.testing.assert_array_equal(convert(library.widen, bits, np.float32), exact)
    back, nan = convert(library.narrow, exact, np.uint16), np.isnan(exact)
    assert (back == bits)[~nan].all() and np.isnan(exact[back[nan]]).all()

    low = bits[: np.isinf(exact).argmax()]
    steps = np.diff(exact[low].astype(float))
    ties = (exact[low] + np.append(steps, steps[-1]) / 2).astype(np.float32)
    for values, wanted in (np.nextafter(ties, 0), low), (ties, low + low % 2), (np.nextafter(ties, np.inf), low + 1):
        np.testing.assert_array_equal(convert(library.narrow, values, np.uint16), wanted)
        np.testing.assert_array_equal(convert(library.narrow, -values, np.uint16), wanted + 0x8000)
