"""The untyped core, as OpenCL kernels hold it."""

import re
from pathlib import Path

import pytest

from toolchain import OUT, WARNINGS, run
from ttlgen.emit.parse import parse
from ttlgen.emit.render import Renderer
from ttlgen.errors import Error
from ttlgen.output import Output


@pytest.mark.parametrize("scheme", ["double", "simplex", "duplex", "ring"])
def test_compiles_alone_in_silence(scheme):
    text = Renderer().environment.get_template("TTL/core.j2").render(dialect="opencl", scheme=scheme)
    assert '#include "' not in text
    run("clang", "-x", "cl", *WARNINGS, "-DTTL_RING_DEPTH=3", "-fsyntax-only", "-", input=text)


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
