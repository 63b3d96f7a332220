"""The untyped core, as kernels render it into their own files."""

import re
from pathlib import Path

import pytest

from toolchain import OUT, WARNINGS, run
from ttlgen.emit.parse import parse
from ttlgen.emit.render import Renderer
from ttlgen.errors import Error
from ttlgen.output import Output

SHIFT = """
int main(void) {
    short source[] = {1, 2, 3}, held[2][3];
    const TTL_const_ext_tensor_t whole = {source, sizeof(short), {3, 3}, {3, 1, 1}};
    const TTL_tile_t tile = { {3, 1, 1}, {-2, 0, 0} };
    const TTL_border_t mirror = {TTL_BORDER_MIRROR, 0, 1};
    TTL_event_t event = TTL_get_event();
    __TTL_import_double_t scheme;
    __TTL_start_import_double(&scheme, held[0], held[1], whole, &event, tile, mirror);
    const short *got = __TTL_step_import_double(&scheme, TTL_create_empty_tile()).tensor.base;
    __TTL_finish_import_double(&scheme);
    return got[0] * 100 + got[1] * 10 + got[2] != 321;
}
"""


def core(dialect, scheme):
    return Renderer().environment.get_template("TTL/core.j2").render(dialect=dialect, scheme=scheme, engine=None)


@pytest.mark.parametrize("scheme", ["double", "simplex", "duplex", "ring"])
@pytest.mark.parametrize(
    ("dialect", "compiler", "options"),
    [("c", "gcc", "-x c -std=c11 -pedantic"), ("c", "clang", "-x c -std=c11"), ("opencl", "clang", "-x cl")],
)
def test_compiles_alone_in_silence(scheme, dialect, compiler, options):
    text = core(dialect, scheme)
    assert '#include "' not in text
    run(compiler, *options.split(), *WARNINGS, "-DTTL_RING_DEPTH=3", "-fsyntax-only", "-", input=text)


def test_runs_alone(tmp_path):
    run("gcc", "-x", "c", "-O2", *WARNINGS, "-", "-o", tmp_path / "shift", input=core("c", "double") + SHIFT)
    run(tmp_path / "shift")


@pytest.mark.parametrize("last", ["return a +;", "nothing_t b = a; return b;"])
def test_a_repeat_that_differs_is_still_parsed(last):
    text = "".join(f"static inline int f{n}(int a) {{ {body} }}\n" for n, body in enumerate(["return a;"] * 2 + [last]))
    with pytest.raises(Error, match=r"does not parse"):
        parse([Output("a.h", "", None)], {"a.h": text})


def test_no_scheme_is_copied_whole():
    """NVIDIA's compiler keeps a struct in memory if one copy moves over 128 bytes of it."""
    options = ["-x", "cl", "-target", "spir64", "-O0", "-DTTL_COPY_3D", "-S", "-emit-llvm", "-o", "-"]
    code = run("clang", *options, "-I", OUT, Path(__file__).with_name("jobs.h"))
    assert 0 < max(map(int, re.findall(r"call .*@llvm\.memcpy.*, i64 (\d+), i1", code))) <= 128
