"""A name that something else has a use for works, or is refused in the spec. No compiler complains of it."""

import re

import numpy as np
import pytest

import ttlgen
from toolchain import WARNINGS, run, write_kernels
from ttlgen.emit.plan import plan
from ttlgen.emit.render import Renderer
from ttlgen.lower.gpu import tiling
from ttlgen.spec import model, names

OPENCL = "clang", "-xcl", "-cl-std=CL1.2", "-Xclang", "-finclude-default-header"
RESERVED = "class new this int uint float4 half kernel global local bool NULL errno linux size_t INT_MAX _x a__b TTL_x"
AWKWARD = "min max step exp barrier abs y1 printf width scratch batches data buffer offset"


@pytest.fixture(scope="module")
def render(tmp_path_factory):
    renderer = Renderer()

    def files(spec):
        folder = tmp_path_factory.mktemp("names")
        write_kernels(folder, renderer.render(plan([model.load(spec)])))
        return folder

    return files


def compile_everywhere(folder, name="subject"):
    commands = [("gcc", "-fopenmp", "-DTTLGEN_RULE_ONLY", f"{name}.c", f"{name}_cl.c"), ("g++", "-xc++", f"{name}.h")]
    for command in commands + [(*OPENCL, f"-DTTLGEN_GPU={gpu}", f"{name}.cl") for gpu in (0, 1)]:
        run(*command, *WARNINGS, "-fsyntax-only", cwd=folder)


@pytest.mark.parametrize("name", [*RESERVED.split(), "SUBJECT_SCRATCH_BYTES", "naïve", "a-b", "../up"])
def test_reserved_names_are_refused_for_kernels_tensors_and_params(write_spec, name):
    for keys in {"name": name}, {"inputs": {name: "int"}}, {"params": {name: "int"}}:
        with pytest.raises(ttlgen.Error, match=r"yaml:\d+:\d+: error: .*(is reserved|is not a C name)"):
            ttlgen.load(write_spec("dst = 1;", **keys))


@pytest.mark.parametrize("name", ["exp", "sinf", "y1", "free", "printf", "main", "ttlgen", "TTL", "cl", "clFinish"])
def test_a_kernel_cannot_take_a_name_from_a_library(write_spec, name):
    with pytest.raises(ttlgen.Error, match=f"yaml:2:3: error: .*'{name}'"):
        ttlgen.load(write_spec("dst = 1;", name))


@pytest.mark.parametrize("name", ["step", "buffer", "args"])
def test_awkward_kernel_names_work(write_spec, render, name):
    compile_everywhere(render(write_spec("dst = src(1,1);", name)), name)


def test_an_argument_cannot_hide_the_kernels_struct(write_spec):
    with pytest.raises(ttlgen.Error, match="'args' is reserved here"):
        ttlgen.load(write_spec("dst = args;", "buffer", inputs={"args": "int"}))


@pytest.mark.parametrize("role", ["inputs", "params"])
@pytest.mark.slow
def test_awkward_argument_names_work(write_spec, render, role):
    words = AWKWARD.split()
    text = f"dst = {' + '.join(word + '(1,0)' * (role == 'inputs') for word in words)} + expf(x);"
    arguments = {"inputs": {}, role: dict.fromkeys(words, "uchar")}
    spec = write_spec(text, **arguments, outputs={"dst": "float"}, shape=[1, 1], border="clamp")
    compile_everywhere(render(spec))
    given = {word: [[n]] if role == "inputs" else n for n, word in enumerate(words)}
    assert ttlgen.load(spec, "opencl")["subject"](**given) == sum(range(len(words))) + 1


def test_the_macros_of_every_header_are_reserved(write_spec, render):
    folder = render(write_spec("dst = src;", scheme="double"))
    for command in (
        ("gcc", "-fopenmp", "-D_GNU_SOURCE", "subject.c"),
        ("g++", "-xc++", "subject.h"),
        (*OPENCL, "subject.cl"),
    ):
        macros = re.findall(r"#define (\w+)\b(?!\()", run(*command, "-E", "-dM", cwd=folder))
        assert [macro for macro in macros if not names.is_reserved(macro)] == []


@pytest.mark.parametrize(
    ("first", "use", "scheme"),
    [("src * {}", "{}(1,0)", "direct"), ("src * {}", "{}(1,0)", "simplex"), ("row_sum(src * {})", "{}", "direct")],
)
@pytest.mark.slow
def test_a_local_may_take_any_name_in_the_generated_code(write_spec, render, monkeypatch, first, use, scheme):
    def spec_with(words):
        lines = [f"int {word} = {first.format(n + 2)};" for n, word in enumerate(words)]
        total = " + ".join(map(use.format, words))
        return write_spec(f"{''.join(lines)} dst = {total} + expf(src * 0);", scheme=scheme, outputs={"dst": "int"})

    folder = render(spec_with(["plain"]))
    code = re.sub(r"/\*.*?\*/", "", (folder / "subject.cl").read_text().split("ttlgen_compute_")[-1], flags=re.DOTALL)
    words = {word for word in re.findall(r"\b[A-Za-z]\w*", code) if not names.is_reserved(word)}
    words = sorted(words - {"src", "dst", "expf", "row_sum"} | {"class", "kernel", "float4", "errno", "_x", "INT_MAX"})
    monkeypatch.setattr(tiling, "_MAX_REGISTERS", 10**6)  # or so many stages would get the CPU's schedule
    monkeypatch.setattr(tiling, "_MAX_OPERATIONS", 10**9)
    monkeypatch.setenv("CFLAGS", "-O0")
    compile_everywhere(render(spec_with(words)))
    got = ttlgen.load(spec_with(words))["subject"](src=np.ones((1, 2), np.uint8))
    assert got[0, 0] == sum(range(2, len(words) + 2)) * (2 if "row_sum" in first else 1) + 1
