"""Kernels ask nothing of a compiler, its libraries or an x86 processor that some lack."""

import platform
import re

import pytest
from programs import HERE, Served, build

from toolchain import WARNINGS, generate, require, run
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.runtime.kernels import recipes
from ttlgen.spec.model import load

# What the kernels take from Microsoft's C library, and what clang's own headers do.
MSVC_HEADERS = {
    "math.h": '#define INFINITY __builtin_inff()\n#define NAN __builtin_nanf("")',
    "stdlib.h": "#include <stddef.h>\nvoid *malloc(size_t), free(void *);",
    "string.h": "#include <stddef.h>\nvoid *memcpy(void *, const void *, size_t);",
    "malloc.h": "#define _mm_malloc(bytes, alignment) 0\n#define _mm_free(memory)",
}

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86-64's")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("toolchains"), (HERE / "kernels.yaml").read_text()) / "kernels"


def test_no_builtin_for_x86_is_needed(files):
    """Compilers drop them without notice."""
    for source in files.glob("*.[ch]"):
        assert source.name.endswith("_cl.c") or "__builtin_ia32" not in source.read_text()
    for source in files.glob("*.cl"):
        dropped = {f"-D{name}=dropped" for name in re.findall(r"__builtin_ia32_\w+", source.read_text())}
        run("clang", "-cl-std=CL1.2", "-march=haswell", "-fsyntax-only", *dropped, source)


@pytest.mark.parametrize("name", ["staged", "product"])
def test_clang_for_msvc_needs_only_the_c_library(files, tmp_path, name):
    for header, text in MSVC_HEADERS.items():
        (tmp_path / header).write_text(f"{text}\n")
    options = "--target=x86_64-pc-windows-msvc", *WARNINGS, "-isystem", tmp_path
    run("clang", *options, "-c", files / f"{name}.c", "-o", tmp_path / "kernel.obj")
    needed = set(run("nm", "--undefined-only", tmp_path / "kernel.obj").split())
    assert needed <= {"U", "malloc", "free", "memcpy", "memset", "__chkstk", "_fltused"}


def test_the_copy_for_avx2_runs_just_where_it_can(tmp_path):
    design = recipes(load(HERE / "kernels.yaml"))[0].design
    program = build(design, tmp_path, "gcc", "-O1", "-nodefaultlibs", "-Wl,--no-as-needed", "-lc")  # no libgcc
    trials, log = list(trials_of(design))[:3], tmp_path / "log"
    for processor in "Haswell", "Haswell,-avx2", "Haswell,-fma", "Haswell,-xsave", "Nehalem":
        with Served(design, require("qemu-x86_64"), "-cpu", processor, "-d", "in_asm", "-D", log, program) as kernel:
            assert first_problem(kernel, "c", None, trials) is None
        blocks = log.read_text()
        assert "staged_share" in blocks and ("staged_share_avx2" in blocks) == (processor == "Haswell")
