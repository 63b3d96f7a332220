"""A user's own DMA engine, and kernels under each buffered scheme."""

import os
import re
import sys

import pytest
from ttl_hosts import HERE, check_in_c

from toolchain import ROOT, WARNINGS, generate, run
from ttlgen import default_queue
from ttlgen.cli import main
from ttlgen.measure.verify import trials_of
from ttlgen.runtime.kernels import recipes
from ttlgen.runtime.opencl import OpenClKernel
from ttlgen.spec import model

PORT = ROOT / "examples/thread_dma"
ENGINE = "engine: {header: thread_dma.h, start: dma_start, wait: dma_wait}\n"
KERNEL = """
kernels:
  blend:
    inputs: {a: {type: uchar, channels: 3}, b: {type: float, step: [1/2, 2]}}
    outputs: {dst: {type: short, channels: 3}}
    border: mirror
    compute: |
      const int weights[4] = {3, 1, 4, 1};
      int sum = a(0,-1) + a(0,1);
      dst = saturate(sum(-2,0) * weights[sum(1,0) & 3] + floorf(fabsf(b(1,1))) + x);
"""
OPENS = """#include "thread_dma.h"
static __attribute__((constructor)) void begin(void) { dma_open(); }
static __attribute__((destructor)) void end(void) { dma_close(); }
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return generate(
        tmp_path_factory.mktemp("port"), f"{ENGINE}schemes: [double, simplex, duplex, {{ring: 4}}]\n{KERNEL}"
    )


def test_every_scheme_runs_on_a_second_thread(tmp_path, out):
    sources = [HERE / "jobs_main.c", PORT / "thread_dma.c", "-x", "c", "-"]
    run("gcc", *WARNINGS, "-pthread", "-I", out, "-I", PORT, *sources, "-o", tmp_path / "jobs", input=OPENS)
    check_in_c(tmp_path / "jobs", count=10)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("unit", ["headers", "kernel"])
def test_builds_freestanding(tmp_path, out, compiler, unit):
    own = run(compiler, "-print-file-name=include").strip()
    flags = ["-ffreestanding", "-nostdinc", "-isystem", own, "-fno-stack-protector", "-fno-math-errno", "-O1", "-c"]
    source = [out / "kernels/blend.c"] if unit == "kernel" else [HERE / "timeline.c"]
    run(compiler, *flags, *WARNINGS, "-I", out, "-I", PORT, *source, "-o", tmp_path / "unit.o")
    needed = set(run("nm", "--undefined-only", "--format=just-symbols", tmp_path / "unit.o").split())
    compilers_own = {"memcpy", "memset", "floorf", "rintf"}  # for what the processor has no instruction
    assert needed - compilers_own == {"dma_start", "dma_wait"}


def test_opencl_does_without_the_engine(out):
    run("clang", "-x", "cl", *WARNINGS, "-fsyntax-only", out / "TTL/TTL.h")


@pytest.mark.parametrize("scheme", ["double", "simplex", "duplex", "{ring: 2}", "{ring: 5}"])
@pytest.mark.slow
def test_kernels_are_clean_on_the_checked_target(tmp_path, monkeypatch, scheme):
    monkeypatch.setenv("CFLAGS", "-DTTL_CHECKED -O0 -Wall -Wextra -Werror")
    (tmp_path / "spec.yaml").write_text(f"{ENGINE}{KERNEL}    scheme: {scheme}\n    tile: [16, 3]\n")
    assert main(["verify", str(tmp_path / "spec.yaml"), "--target", "c"]) == 0


@pytest.mark.parametrize("settings", ["scheme: {ring: 3}", "scheme: duplex\n    tile: [6, 2]\n    local_memory: 850"])
@pytest.mark.slow
def test_the_gpus_schedule(tmp_path, settings):
    """The second has no room for aligned rows."""
    (tmp_path / "spec.yaml").write_text(f"{KERNEL}    {settings}\n")
    (recipe,) = recipes(model.load(tmp_path / "spec.yaml"))
    kernel = OpenClKernel(recipe, as_gpu=True)
    assert not any(trial.run(kernel, default_queue()) for trial in trials_of(recipe.design))


def test_the_gpus_schedule_has_no_races(tmp_path):
    (tmp_path / "spec.yaml").write_text(f"{KERNEL}    scheme: {{ring: 3}}\n    tile: [22, 2]\n")
    script = """if True:
        import pathlib, numpy as np
        from ttlgen.runtime import kernels, opencl
        from ttlgen.spec import model
        kernel = opencl.OpenClKernel(kernels.recipes(model.load(pathlib.Path("spec.yaml")))[0], as_gpu=True)
        kernel.source = kernel.source.replace("always_inline, ", "")  # Oclgrind lacks what inlining emits
        dst = np.zeros((3, 31, 3), "i2")
        kernel(a=np.ones(dst.shape, "u1"), b=np.ones((6, 16), "f4"), dst=dst)
        print((dst[..., 0] == 9 + np.arange(31)).all())
    """
    environment = os.environ | {"PYOPENCL_CTX": "0", "PYOPENCL_BUILD_OPTIONS": "-cl-opt-disable -D__TTL_ENGINE=2"}
    checks = ["--data-races", "--uniform-writes", "--log", "log"]
    assert run("oclgrind", *checks, sys.executable, "-c", script, cwd=tmp_path, env=environment) == "True\n"
    assert (tmp_path / "log").read_text() == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("engine: {header: 'a\"b.h', start: a, wait: b}", "cannot be included"),
        ("engine: {header: a.h, start: 'a()', wait: b}", "not a C name"),
        ("engine: {header: a.h, start: a, wait: event}", "has a use for"),
        ("schemes: [{ring: 1}]", "at least 2"),
        ("schemes: [{ring: 2}, {ring: 3}]", "one ring depth"),
        (f"{KERNEL}    scheme: direct\n    {ENGINE}", "no use for an engine"),
    ],
)
def test_bad_specs(tmp_path, capsys, text, message):
    (tmp_path / "spec.yaml").write_text(text)
    assert main(["generate", str(tmp_path / "spec.yaml"), "-o", str(tmp_path / "out")]) == 2
    assert re.search(rf"spec\.yaml:\d+:\d+: error: .*{message}", capsys.readouterr().err)
