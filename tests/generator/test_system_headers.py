"""A generated header may have the name of a system header, with its own folder on the include path."""

import re
import shutil
from pathlib import Path

import pytest

from toolchain import WARNINGS, generate, run
from ttlgen.spec import names

pytestmark = pytest.mark.slow

STANDARD = "assert ctype errno fenv float inttypes limits locale math setjmp signal stdarg stdbool stddef stdint stdio"
STANDARD += " stdlib string time wchar wctype pthread sched unistd fcntl sys/types sys/wait"
KERNELS = ["features", "math", "stddef", "stdint", "string", "endian", "sibling"]
SPEC = "targets: [c]\niterators: {limits: }\nkernels:\n  stdlib: {op: views}\n" + "".join(
    f"  {name}: {{outputs: {{dst: int}}, compute: dst = {n};}}\n" for n, name in enumerate(KERNELS)
)


def includes(headers):
    return "".join(f"#include <{header}.h>\n" for header in headers)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("namesakes"), SPEC)


@pytest.mark.parametrize("folders", [["."], ["kernels", "limits", "."]], ids=["above", "their_own"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_namesakes_and_their_siblings_run(out, tmp_path, folders, compiler):
    program = includes(STANDARD.split()) + "".join(f'#include "kernels/{name}.h"\n' for name in [*KERNELS, "stdlib"])
    program += '#include "limits/limits.h"\nint main(void) {\nint n;\n'
    for name in KERNELS:
        program += f'{name}(&({name}_args){{.width = 1, .height = 1, .dst.data = &n}}), printf("%d ", n);\n'
    program += 'printf("%d %d %d", iterIsEnd(NULL) == -EINVAL, TTLGEN_MAX_RANK, CHAR_BIT);\n}\n'
    options = [*WARNINGS, *(f"-I{out / folder}" for folder in folders), *out.glob("*/*.c")]
    run(compiler, *options, "-xc", "-", "-lm", "-o", tmp_path / "program", input=program)
    assert run(tmp_path / "program") == "0 1 2 3 4 5 6 1 6 8"


@pytest.mark.parametrize(("compiler", "suffix"), [("gcc", "c"), ("clang", "c"), ("g++", "cpp")])
def test_any_header_may_come_first(out, tmp_path, compiler, suffix):
    rest = includes(["features", "sibling", "math"]) + "features_args a; sibling_args b; double c = HUGE_VAL;\n"
    for number, first in enumerate(["features", "stddef", "stdint", "inttypes", "stdio", "sys/types", "sibling"]):
        (tmp_path / f"{number}.{suffix}").write_text(includes([first]) + rest)
    assert run(compiler, *WARNINGS, "-pedantic", "-fsyntax-only", "-I", out / "kernels", *tmp_path.iterdir()) == ""


def test_an_iterator_does_not_hide_opencl_where_case_is_ignored(tmp_path):
    out = generate(tmp_path, "iterators: {cl: }")
    shutil.copytree(out / "cl", out / "CL", dirs_exist_ok=True)
    (tmp_path / "system/CL").mkdir(parents=True)
    (tmp_path / "system/CL/cl.h").write_text("typedef int cl_int;\n")
    options = ["-fsyntax-only", "-I", out, "-isystem", tmp_path / "system", "-xc", "-"]
    assert run("gcc", *options, input="#include <CL/cl.h>\ncl_int a; Tile b;") == ""


@pytest.mark.parametrize(("compiler", "language"), [("gcc", "c"), ("clang", "c"), ("g++", "c++")])
def test_we_know_every_header_that_the_standard_ones_reach(compiler, language):
    source = includes(STANDARD.split()) + "#ifdef __x86_64__\n#include <x86intrin.h>\n#endif\n"
    source += "#ifdef __cplusplus\n#include <iostream>\n#include <thread>\n#endif\n"
    text = run(compiler, "-x", language, "-D_GNU_SOURCE", "-march=native", "-E", "-dI", "-", input=source)
    reached = set(re.findall(r"^#include(?:_next)? <([A-Za-z]\w*\.h)>", text, re.MULTILINE))
    assert "stdio.h" in reached
    known = {name for name in reached if names.is_reserved(Path(name).stem) or names.hidden_header(f"kernels/{name}")}
    assert reached == known
