"""Types are the same on every target, and settings the same throughout a program."""

import signal
import subprocess

import pytest
from ttl_hosts import HERE

from toolchain import BUILDS, OUT, WARNINGS, generate, require, run

SPEC = """
types: [long, ulong, long2, ulong3, {name: mixed, fields: {tag: char, count: long, flag: char, weight: double}}]
schemes: [double, {ring: 3}]
"""
TTL = '#include "TTL/TTL.h"\n#include "TTL/pipelines/TTL_ring_scheme.h"\n'
INT32_IS_LONG = (  # as under arm-none-eabi-gcc
    "-ffreestanding -U__INT32_TYPE__ -D__INT32_TYPE__=long -U__UINT32_TYPE__ -D__UINT32_TYPE__=__typeof__(1UL) "
    "-U__INT32_C -D__INT32_C(c)=c##L"
)
RING = """
void start(long *buffers, TTL_const_ext_long_tensor_t in, TTL_event_t (*events)[3]) {
    TTL_start_import_ring_buffering(buffers, 64, in, events);
}
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("longs"), SPEC)


def complaints(compiler, source, *options):
    """Those of a compiler that must refuse this."""
    command = [require(compiler), "-fsyntax-only", "-xc", *options, "-"]
    result = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert result.returncode
    return result.stderr


@pytest.mark.parametrize(("emulator", "build"), [([], "gcc"), BUILDS["arm"]], ids=["host", "arm"])
def test_long_tensors_have_64_bits(tmp_path, out, emulator, build):
    run(*build.split(), *WARNINGS, "-I", out, HERE / "longs.c", "-o", tmp_path / "longs")
    printed = run(*emulator, tmp_path / "longs", input=str(2**63 + 1))
    assert list(map(int, printed.split())) == [-(2**63), 2**62, 2**64 - 1, 2**40, 2**63]


@pytest.mark.parametrize(
    "target", ["x86_64-windows-msvc", "x86_64-windows-gnu", "i686-linux-gnu", "thumbv7m-none-eabi"]
)
def test_sizes_are_those_of_opencl(out, target):
    facts = [
        "sizeof(ulong) == 8 && TTL_SIZEOF(long) == 8 && TTL_SIZEOF(ulong) == 8",
        "sizeof(long2) == 16 && sizeof(ulong3) == 32",
        "sizeof(mixed) == 32 && offsetof(mixed, count) == 8 && offsetof(mixed, weight) == 24",
        "_Generic(TTL_create_ext_tensor((int64_t *)0, TTL_create_shape(1)), TTL_ext_long_tensor_t: 1)",
        "_Generic(TTL_create_ext_tensor((ulong *)0, TTL_create_shape(1)), TTL_ext_ulong_tensor_t: 1)",
        "_Generic(TTL_create_ext_tensor((long *)0, TTL_create_shape(1)), TTL_ext_tensor_t: 1)",
    ]
    source = TTL + "".join(f'_Static_assert({fact}, "");\n' for fact in facts)
    options = ["-target", target, "-ffreestanding", "-fsyntax-only", *WARNINGS, "-I", out]
    assert run("clang", *options, "-xc", "-", input=source) == ""


@pytest.mark.parametrize(
    ("compiler", "own"),
    [
        (f"{BUILDS['i686'][1]} -funsigned-char {INT32_IS_LONG}", False),
        ("g++ -xc++ -funsigned-char", False),
        ("clang", True),
        ("clang++ -xc++", True),
    ],
)
def test_exact_widths_give_typed_tensors(tmp_path, compiler, own):
    listed = "char, int, uint" + ", {name: small, header: small.h}" * own
    out = generate(tmp_path, f"types: [{listed}]\nschemes: [double]")
    (out / "small.h").write_text("typedef int8_t small;\n")
    options = *WARNINGS, "-pedantic", *["-DSMALL"] * own, "-I", out, HERE / "exact_widths.c"
    run(*compiler.split(), *options, "-o", tmp_path / "widths")
    run(tmp_path / "widths")


def test_the_narrow_ulong_of_a_c_library_is_refused(out):
    compiler, source = "arm-linux-gnueabihf-gcc", f"#include <sys/types.h>\n{TTL}#include <stdlib.h>\n"
    run(compiler, *WARNINGS, "-fsyntax-only", "-I", out, "-xc", "-", input=source + "TTL_ulong_t hash;")
    assert "write TTL_ulong_t" in complaints(compiler, source + "ulong hash;", "-Werror", "-I", out)


@pytest.mark.parametrize(
    ("macro", "use"),
    [
        ("TTL_ROW_ALIGNMENT", RING),
        ("TTL_RING_DEPTH", RING),
        ("TTL_PLANE_ALIGNMENT", "char buffer[TTL_BUFFER_BYTES(3, 3, 2, 1)];"),
    ],
    ids=["rows", "ring", "planes"],
)
def test_a_setting_that_comes_too_late_is_refused(out, macro, use):
    source = f"{TTL}#undef {macro}\n#define {macro} 16\n{use}"
    assert "DEFINE_IT_BEFORE_INCLUDING_TTL" in complaints("gcc", source, "-I", out)


@pytest.mark.parametrize("macro", ["TTL_CHECKED", "TTL_ROW_ALIGNMENT", "TTL_PLANE_ALIGNMENT", "TTL_RING_DEPTH"])
def test_units_that_disagree_do_not_run(tmp_path, out, macro):
    (tmp_path / "main.c").write_text(TTL + "int main(void) {}\n")
    (tmp_path / "other.c").write_text(f"#define {macro} 4\n{TTL}")
    run("gcc", "-I", out, "main.c", "other.c", cwd=tmp_path)
    result = subprocess.run([tmp_path / "a.out"], capture_output=True, text=True, check=False, cwd=tmp_path)
    assert result.returncode == -signal.SIGABRT
    assert result.stderr == f"other.c: error: another unit of this program has another {macro}\n"


def test_an_engine_that_returns_no_event_traps(tmp_path):
    out = generate(tmp_path, "types: [int]\nengine: {header: port.h, start: START, wait: WAIT}")
    (out / "port.h").write_text("#define START(...) EVENT\n#define WAIT(event) (void)0\n")
    (tmp_path / "main.c").write_text(
        '#include "TTL/TTL.h"\nint main(void) { int a, b; const TTL_shape_t one = TTL_create_shape(1);\n'
        "TTL_blocking_import(TTL_create_int_tensor(&a, one), TTL_create_const_ext_tensor(&b, one)); }\n"
    )
    for event in 0, 1:
        run("gcc", "-I", out, f"-DEVENT={event}", "main.c", cwd=tmp_path)
        assert (subprocess.run([tmp_path / "a.out"], check=False, cwd=tmp_path).returncode < 0) == (event == 0)


def test_copies_by_work_items_need_a_little_endian_device(out):
    options = ["-xcl", "-target", "spir64", "-DTTL_COPIES=work_items", "-I", out]
    run("clang", "-fsyntax-only", *options, "-", input=TTL)
    assert "little-endian" in complaints("clang", TTL, *options, "-U__ENDIAN_LITTLE__")


def test_an_acl_row_that_is_narrower_than_its_vector_is_refused():
    options = ["-E", "-DDATA_TYPE=int", "-DVEC_SIZE=4", "-DLAST_ACCESSED_X=-1"]
    assert "LAST_ACCESSED_X is negative" in complaints("gcc", (OUT / "acl/copy_tensor.cl").read_text(), *options)
