"""The generated files, as C and C++ programs use them."""

from pathlib import Path

import pytest

from toolchain import ROOT, WARNINGS, generate, require_system_opencl, run, write_kernels
from ttlgen.emit.plan import plan
from ttlgen.emit.render import Renderer
from ttlgen.spec import model

HERE = Path(__file__).parent
SPEC = """
kernels:
  pairs: &pairs
    description: "Ends */ no comment, and starts /* none. ??/"
    inputs: {src: uchar}
    outputs: {dst: short}
    params: {gain: short}
    compute: dst = gain * src + src(-1,-1);
  buffered: {<<: *pairs, scheme: double}
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("api"), SPEC) / "kernels"


@pytest.mark.parametrize("command", ["gcc -fopenmp", "clang"])
@pytest.mark.slow
def test_the_c_function_under_sanitizers(files, tmp_path, command):
    flags = (
        "-std=c11",
        *WARNINGS,
        "-O0",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
        "-fno-builtin-malloc",
    )
    sources = HERE / "c_api.c", files / "pairs.c", files / "buffered.c"
    run(*command.split(), *flags, f"-I{files}", *sources, "-Wl,--wrap=malloc", "-lm", "-o", tmp_path / "api")
    run(tmp_path / "api")


@pytest.mark.slow
def test_the_launcher_from_cpp(files, tmp_path):
    require_system_opencl()
    run(
        "gcc",
        "-std=c11",
        *WARNINGS,
        "-c",
        *(files / f"{n}.c" for n in ("pairs", "pairs_cl", "buffered_cl")),
        cwd=tmp_path,
    )
    objects = tmp_path.glob("*.o")
    links = "-pthread", "-Wl,--wrap=clSetKernelArg", "-lOpenCL"
    run("g++", *WARNINGS, f"-I{files}", HERE / "launcher.cpp", *objects, *links, "-o", tmp_path / "launcher")
    run(tmp_path / "launcher")


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipped")
    specs = model.load_all([ROOT / f"specs/kernels/{name}.yaml" for name in ("rows", "resampling")])
    write_kernels(folder, Renderer().render(plan(specs)))
    return folder


@pytest.mark.parametrize("command", ["gcc", "gcc -fopenmp", "clang", "clang -fopenmp", "g++ -xc++"])
@pytest.mark.slow
def test_compilers_are_silent(shipped, command):
    sources = shipped.glob("*.h" if "++" in command else "*.c")
    run(*command.split(), *WARNINGS, "-DTTLGEN_RULE_ONLY", "-fsyntax-only", *sources)
