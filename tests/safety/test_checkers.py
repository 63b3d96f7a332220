"""Each kind of kernel under the sanitizers, on Arm, and as OpenCL for a device with no extensions.

SPECS=specs/kernels checks those specs instead, which takes minutes.
"""

import os
import sys
from pathlib import Path

import pytest
from programs import HERE, Served, build

from toolchain import BUILDS, OUT, require, run
from ttlgen.emit.generate import generate
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.measure.workload import workload
from ttlgen.runtime.kernels import recipes
from ttlgen.spec.model import load_all

pytestmark = pytest.mark.slow

SPECS = load_all([Path(os.environ.get("SPECS", HERE / "kernels.yaml"))])
DESIGNS = {str(recipe.design.interface.name): recipe.design for spec in SPECS for recipe in recipes(spec)}
THREAD_CHECK = "clang -O1 -fopenmp -fsanitize=thread"


@pytest.mark.parametrize("how", BUILDS)
@pytest.mark.parametrize("name", DESIGNS)
def test_results_are_right(tmp_path, name, how):
    design, (emulator, command) = DESIGNS[name], BUILDS[how]
    with Served(design, *map(require, emulator), build(design, tmp_path, *command.split())) as kernel:
        assert first_problem(kernel, "c", None, trials_of(design)) is None
    assert kernel.process.returncode == 0


@pytest.fixture
def race_report(tmp_path, monkeypatch, capfd):
    """What ThreadSanitizer says of a call that is large enough to be shared out."""
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setenv("TSAN_OPTIONS", "ignore_noninstrumented_modules=1")  # OpenMP's own runtime

    def report(design, *flags):
        work = workload(design, (1031, 521, 9))
        with Served(design, build(design, tmp_path, *THREAD_CHECK.split(), *flags)) as kernel:
            kernel(**work.arrays, **work.scalars)
            assert len(list(Path(f"/proc/{kernel.process.pid}/task").iterdir())) >= 3
        return capfd.readouterr().err

    return report


@pytest.mark.parametrize("name", DESIGNS)
def test_threads_do_not_race(race_report, name):
    assert race_report(DESIGNS[name]) == ""


def test_a_race_would_be_seen(race_report, monkeypatch):
    def with_one_scratch(outputs):
        return {path: text.replace("of(team, worker)", "of(team, 0)") for path, text in generate(outputs).items()}

    monkeypatch.setattr("programs.generate", with_one_scratch)
    assert "data race" in race_report(recipes(load_all([HERE / "kernels.yaml"])[0])[1].design)


def test_moves_are_clean_under_oclgrind(tmp_path):
    checks = ["--data-races", "--uniform-writes", "--build-options", "-cl-opt-disable", "--log", tmp_path / "log"]
    script = [sys.executable, HERE / "small_trials.py", HERE / "kernels.yaml", "copied", "padded", "scaled"]
    assert "passed on Oclgrind" in run("oclgrind", *checks, *script, env=os.environ | {"PYOPENCL_CTX": "0"})
    assert (tmp_path / "log").read_text() == ""


def compile_as_opencl(source, *options):
    lacking = "-all"
    if "load_half" in source or "store_half" in source:  # they are core, but clang 14's table ties them to cl_khr_fp16
        options = (*options, "-cl-no-stdinc", "-include", "opencl-c.h")
        lacking = "-cl_khr_fp16,-cl_ext_float_atomics,-cl_khr_fp64,-__opencl_c_fp64"  # that header needs images
    for version, processor in ("CL1.2", "spir"), ("CL3.0", "spir64"):
        bare = ["-target", processor, f"-cl-std={version}", "-Xclang", f"-cl-ext={lacking}"]
        run("clang", *bare, "-Wall", "-Werror", "-fsyntax-only", *options, "-xcl", "-", input=source)


@pytest.mark.parametrize("name", DESIGNS)
def test_opencl_needs_neither_half_nor_double(name):
    design = DESIGNS[name]
    if any(operand.element.name == "double" for operand in design.interface.operands):
        pytest.skip("a tensor of doubles needs them")
    (source,) = generate([each for each in design.outputs(["opencl"]) if each.path.endswith(".cl")]).values()
    compile_as_opencl(source)
    compile_as_opencl(source, "-DTTLGEN_GPU=1")


def test_ttl_needs_neither_half_nor_double():
    compile_as_opencl('#include "TTL/TTL.h"', "-I", OUT)
