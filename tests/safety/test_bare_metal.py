"""Kernels on a 32-bit processor with no system."""

import re

import pytest

from toolchain import BUILDS, ROOT, WARNINGS, generate, require, run
from ttlgen.cli import main

BYTES = "inputs: {src: uchar}, local_memory: 16384"
BLUR = "border: mirror, compute: 'int c = src(0,-1) + 2 * src + src(0,1); dst = (c(-1,0) + 2 * c + c(1,0)) >> 4;'"
SOFTMAX = "float e = exp(1.0f * src - row_max(src)); dst = e / row_sum(e);"
ENGINE = "engine: {header: thread_dma.h, start: dma_start, wait: dma_wait}"
LAYER = f"""op: conv, type: char, output: char, window: [3, 3], padding: same, zero_points: true, local_memory: 32768,
    inputs: {{gain: {{type: int, axes: [channel]}}, shift: {{type: int, axes: [channel]}}}}, {ENGINE},
    compute: 'dst = saturate(requantise(product, gain, shift));'"""
SMALL = {
    "map": f"{{{BYTES}, outputs: {{dst: uchar}}, compute: dst = 255 - src;}}",
    "blur": f"{{{BYTES}, outputs: {{dst: uchar}}, {BLUR}}}",
    "buffered": f"{{{BYTES}, outputs: {{dst: uchar}}, scheme: double, {BLUR}}}",
    "sums": f"{{{BYTES}, outputs: {{dst: {{type: int, axes: [y]}}}}, compute: dst = row_sum(src);}}",
    "rows_by_dma": f"{{{BYTES}, {ENGINE}, outputs: {{dst: uchar}}, compute: dst = src - row_min(src);}}",
    "dense": f"{{{LAYER}, shape: {{channels: 16, filters: 16}}}}",
    "depthwise": f"{{{LAYER}, groups: depthwise, shape: {{channels: 16, filters: 16}}}}",
    "any_channels": f"{{{LAYER}, groups: depthwise}}",
    "bytes": f"{{op: gemm, type: char, local_memory: 16384, {ENGINE}}}",
    "ints": f"{{op: copy, type: int, local_memory: 16384, {ENGINE}}}",
    "floats": "{op: conv, type: float, window: [3, 3], local_memory: 16384}",
    "lanczos": "{op: scale, type: uchar, interpolation: lanczos, antialias: true, local_memory: 40000}",
    "softmax": f"{{{BYTES}, outputs: {{dst: float}}, compute: '{SOFTMAX}'}}",
    "sharp": f"{{{BYTES}, outputs: {{dst: uchar}}, scheme: double, {BLUR.replace('>> 4', '* 0.06f')}}}",
    **{
        f"tiled_{keys.split(',')[0]}": f"{{op: {keys}, local_memory: 16384, {ENGINE}}}"
        for keys in ("gemm, type: float", "scale, type: uchar, channels: 3", "copy, type: char", "pad, type: uchar")
    },
}
OPERATORS = {
    "product": "{op: gemm, type: char, shape: {m: 4, n: 4, k: 4}}",
    "layer": "{op: conv, type: char, window: [1, 1], plain: true}",
    "copied": "{op: copy, type: long, plain: true}",
    "padded": "{op: pad, type: short, border: mirror}",
    "nearest": "{op: scale, type: uchar, interpolation: nearest}",
    "bilinear": "{op: scale, type: float, plain: true}",
    "area": "{op: scale, type: float, interpolation: area, plain: true}",
    "smooth": "{op: scale, type: float, interpolation: bicubic, antialias: true, plain: true}",
}
DIVIDES = """
#include "kernels/ttlgen/indices.h"
int main(void) {
    uint64_t a = 1, b = 1;
    for (int k = 0; k < 63 * 63; k++) {
        a = a * 6364136223846793005u + 1, b = b * 2862933555777941757u + 3;
        const uint64_t dividend = a >> (1 + k % 63), divisor = (b >> (1 + k / 63)) + 1;
        if (ttlgen_divide64(dividend, divisor) != dividend / divisor) return 1;
    }
}
"""


def spec(kernels):
    return "targets: [c]\nkernels:\n" + "".join(f"  {name}: {text}\n" for name, text in kernels.items())


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("bare"), "iterators: {walk: {}}\n" + spec(SMALL | OPERATORS))


def deepest_stack(graph, function):
    """From gcc's graph of calls. A function of another unit counts as nothing."""
    frames = dict(re.findall(r'node: { title: "([^"]+)" label: "[^"]*\\n(\d+) bytes', graph))
    callees = re.findall(rf'sourcename: "{re.escape(function)}" targetname: "([^"]+)"', graph)
    return int(frames.get(function, 0)) + max((deepest_stack(graph, callee) for callee in set(callees)), default=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*SMALL, *OPERATORS, "walk"])
def test_needs_no_library_and_little_stack(out, tmp_path, name):
    compiler = "arm-none-eabi-gcc"
    own = [f"-isystem{run(compiler, f'-print-file-name={folder}').strip()}" for folder in ("include", "include-fixed")]
    flags = "-mcpu=cortex-m55 -mfloat-abi=hard -O2 -ffreestanding -nostdinc -fno-math-errno -fcallgraph-info=su"
    own.append(f"-I{ROOT}/examples/thread_dma")
    run(compiler, *flags.split(), *own, *WARNINGS, "-c", next(out.glob(f"*/{name}.c")), "-o", tmp_path / "unit.o")
    needed = set(run("nm", "--undefined-only", "--format=just-symbols", tmp_path / "unit.o").split())
    assert needed <= {"memcpy", "memmove", "memset", "__aeabi_l2d", "dma_start", "dma_wait"}
    assert name not in SMALL or 100 < deepest_stack((tmp_path / "unit.ci").read_text(), f"{name}_batch") <= 1024


@pytest.mark.slow
def test_long_division_on_32_bits(out, tmp_path):
    run(*BUILDS["i686"][1].split(), *WARNINGS, "-I", out, "-x", "c", "-", "-o", tmp_path / "divides", input=DIVIDES)
    run(tmp_path / "divides")


@pytest.mark.parametrize(
    ("kernel", "listed"), [("padded", ["OpenMP"]), ("copied", []), ("area", ["m"]), ("nearest", ["OpenMP", "m"])]
)
def test_lists_libraries(tmp_path, capsys, kernel, listed):
    (tmp_path / "spec.yaml").write_text(spec({kernel: OPERATORS[kernel]}))
    assert main(["generate", str(tmp_path / "spec.yaml"), "-o", str(tmp_path / "out"), "--list-libraries"]) == 0
    assert capsys.readouterr().out.split() == listed


@pytest.mark.slow
def test_cmake_links_only_what_is_used(tmp_path):
    (tmp_path / "bytes.yaml").write_text(spec({"map": SMALL["map"]}))
    (tmp_path / "floats.yaml").write_text(spec({"area": OPERATORS["area"]}))
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.21)
        set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
        project(bare C)
        find_package(ttlgen 0.1 REQUIRED)
        foreach(name bytes floats)
          ttlgen_add_library(${name} SPECS ${name}.yaml)
          get_target_property(linked ${name} LINK_LIBRARIES)
          message(STATUS "${name}: ${linked}")
        endforeach()""")
    system = "-DCMAKE_SYSTEM_NAME=Generic", f"-DCMAKE_C_COMPILER={require('gcc')}"
    printed = run("cmake", "-S", tmp_path, "-B", tmp_path / "build", *system, f"-Dttlgen_DIR={ROOT}/cmake")
    assert "bytes: linked-NOTFOUND\n" in printed and re.search(r"floats: \S*:m>\n", printed)
