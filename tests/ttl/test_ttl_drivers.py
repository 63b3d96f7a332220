"""Engines that have a context, can fail and maintain a cache, and what the processor touches beside them."""

import numpy as np
import pytest
from ttl_hosts import HERE

import ttlgen
from toolchain import WARNINGS, generate, run

BOARD = """
targets: [c]
engine: {header: board.h, start: board_start, wait: board_wait,
         context: true, may_fail: true, clean: board_clean, invalidate: board_invalidate}
"""
KERNEL = """
    inputs: {src: uchar}
    outputs: {dst: uchar}
    border: clamp
    tile: [16, 4]
    compute: dst = src(-1,1) + src;
"""
LIBRARY = "types: [uchar]\nschemes: [double]\n"


def calls_on_board(folder, out, compiler, *options, program="on_board.c"):
    sources = "-I", out, "-I", HERE, HERE / program
    run(*compiler.split(), *WARNINGS, *options, *sources, "-o", folder / "on_board")
    return int(run(folder / "on_board"))


@pytest.mark.parametrize(
    ("settings", "compiler"),
    [
        ("scheme: double", "gcc -fopenmp -DTTLGEN_USE_GENERIC"),
        ("scheme: {ring: 3}\n    plain: true", "gcc -std=c11 -pedantic"),
        pytest.param("scheme: simplex", "clang -DTTLGEN_USE_GENERIC", marks=pytest.mark.slow),
        pytest.param("scheme: duplex\n    plain: true", "gcc -O2", marks=pytest.mark.slow),
    ],
)
def test_any_failure_reaches_the_kernels_caller(tmp_path, settings, compiler):
    out = generate(tmp_path, f"{BOARD}kernels:\n  smooth:{KERNEL}    {settings}\n")
    assert calls_on_board(tmp_path, out, compiler, '-DKERNEL="kernels/smooth.c"') == 9 * 4


def test_any_failure_reaches_an_operators_caller(tmp_path):
    product = "{op: gemm, type: char, output: char, plain: true, local_memory: 5500}"
    out = generate(tmp_path, f"{BOARD}kernels:\n  product: {product}")
    assert calls_on_board(tmp_path, out, "gcc -std=c11 -pedantic", program="product_on_board.c") > 40


def test_a_loop_by_hand(tmp_path):
    out = generate(tmp_path, BOARD + LIBRARY)
    for compiler in "gcc -std=c11", "g++ -xc++":
        assert calls_on_board(tmp_path, out, compiler) == 9 * 6
    assert calls_on_board(tmp_path, out, "gcc", "-DTTL_CHECKED", "-Wno-unused-function") == 0


def test_a_scheme_takes_a_border_in_opencl(tmp_path):
    source = """#include "TTL/TTL.h"
        void start(__local uchar *a, __local uchar *b, TTL_const_ext_uchar_tensor_t in, TTL_event_t *event) {
            TTL_start_import_double_buffering_with_border(
                a, b, in, event, TTL_create_empty_tile(), TTL_create_border(TTL_BORDER_WRAP));
        }"""
    run("clang", "-xcl", *WARNINGS, "-fsyntax-only", "-I", generate(tmp_path, BOARD + LIBRARY), "-", input=source)


@pytest.mark.slow
def test_each_key_alone_and_all_in_one_unit(tmp_path):
    keys = "may_fail: true", "context: true", "clean: keep", "invalidate: keep", "context: false"
    kernels = "".join(
        f"  k{n}:{KERNEL}    plain: {n != 2}\n    engine: {{header: any.h, start: begin, wait: end, {key}}}\n"
        for n, key in enumerate(keys)
    )
    (tmp_path / "any.h").write_text("uintptr_t begin();\nint end();\nvoid keep(void *, size_t);\n")
    out = generate(tmp_path, f"targets: [c]\nkernels:\n{kernels}")
    unit = "".join(f'#include "kernels/k{n}.c"\n' for n in range(len(keys)))
    options = "-std=c11", "-DTTLGEN_USE_GENERIC", "-fsyntax-only", "-I", out, "-I", tmp_path
    run("gcc", *WARNINGS, *options, "-xc", "-", input=unit)


@pytest.mark.slow
def test_python_does_without_the_engine(tmp_path):
    (tmp_path / "spec.yaml").write_text(f"{BOARD}kernels:\n  smooth:{KERNEL}    plain: true\n")
    src = np.arange(60, dtype="u1").reshape(3, 20)
    assert (ttlgen.load(tmp_path / "spec.yaml")["smooth"](src=src) == src + np.pad(src, 1, "edge")[2:, :-2]).all()


def test_borders_come_from_the_tile_where_they_can(tmp_path):
    engine = "engine: {header: twin.h, start: twin_start, wait: twin_wait}"
    out = generate(tmp_path, f"types: [ushort]\nschemes: [double]\n{engine}")
    declared = "uintptr_t twin_start(void *, const void *, size_t, size_t, size_t, size_t, bool, uintptr_t);"
    (out / "twin.h").write_text(f"{declared}\n#define twin_wait(event) (void)(event)\n")
    run("gcc", *WARNINGS, "-DTTL_ROW_ALIGNMENT=8", "-I", out, HERE / "arrived.c", "-o", tmp_path / "arrived")
    run(tmp_path / "arrived")
