"""A quick, seeded part of the campaign in differential.py, and the smallest cases of what campaigns found."""

import os
import sys
from pathlib import Path

import builds
import differential
import numpy as np
import pytest
from random_programs import spec_of

from toolchain import missing, require, run


@pytest.mark.parametrize(("seed", "compilers"), [(0, ["gcc", "clang-ubsan"]), (1, ["clang", "gcc-ubsan"])])
@pytest.mark.slow
def test_random_kernels(seed, compilers):
    require("clang")
    options = f"{seed} 1 --programs 4 --cases 30 --shrink 0 --kinds expressions --builds opencl".split()
    assert not differential.main([*options, *compilers])


@pytest.mark.parametrize("how", ["generic", "avx2", "neon"])
def test_random_kernels_for_other_instruction_sets(how):
    if how == "avx2" and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor lacks AVX2")
    for tool in ["aarch64-linux-gnu-gcc", "qemu-aarch64"] * (how == "neon"):
        require(tool)
    options = f"2 1 --programs 3 --cases 15 --shrink 0 --schemes direct --kinds expressions --builds {how}"
    assert not differential.main(options.split())


@pytest.mark.slow
def test_random_reductions_in_tiles():
    options = "0 1 --kinds expressions --schemes engine --programs 2 --cases 20 --widest 200 --shrink 0"
    assert not differential.main([*options.split(), "--builds", "checked"])


def test_random_filters():
    options = "0 2 --kinds filters --programs 2 --cases 6 --shrink 0 --builds gcc"
    assert not differential.main(options.split())


@pytest.mark.slow
def test_a_cpu_stays_inside_its_own_buffers():
    if not Path(run("gcc", "-print-file-name=libasan.so").strip()).is_absolute():
        missing("gcc has no library for AddressSanitizer")
    options = "10 3 --programs 2 --cases 10 --widest 1200 --shrink 0 --schemes direct --builds gcc-asan"
    assert not differential.main([*options.split(), "--kinds", "expressions"])


@pytest.mark.slow
def test_a_failure_shrinks(monkeypatch, capsys):
    def dislikes_products(kernel, *_):
        return "Wrong: a product" if " * " in spec_of(kernel) else 0  # for which another kernel is drawn

    monkeypatch.setattr(differential, "_apart", dislikes_products)
    assert differential.main(["0", "1", "--builds", "gcc", "--programs", "3"])
    first, least = (text.partition("compute: |")[2] for text in capsys.readouterr().out.split("shrunk"))
    assert "(0) * (0)" in least and len(least) < len(first) / 2


def under_oclgrind(tmp_path, *script):
    environment = {name: value for name, value in os.environ.items() if name != "PYOPENCL_CTX"}
    options = "--data-races", "--build-options", "-cl-opt-disable", "--log", tmp_path / "log"
    printed = run("oclgrind", *options, sys.executable, *script, env=environment)
    assert (tmp_path / "log").read_text() == ""
    return printed


@pytest.mark.slow
def test_shipped_gpu_schedules_are_clean_under_oclgrind(tmp_path):
    assert "passed on Oclgrind" in under_oclgrind(tmp_path, Path(__file__).with_name("shipped_on_gpu.py"))


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "scheme"), [(0, "simplex"), (1, "double"), (2, "duplex")])
def test_buffered_gpu_schedules_are_clean_under_oclgrind(tmp_path, seed, scheme):
    options = "--builds", "gpu", "--schemes", scheme, "--programs", 1, "--cases", 1, "--shrink", 0
    options += "--kinds", "expressions"
    assert "0 failures, 1 kernels" in under_oclgrind(tmp_path, differential.__file__, seed, 1, *options)


@pytest.mark.slow
def test_cpu_schedules_keep_memories_apart_under_oclgrind(tmp_path):
    """Unlike PoCL, it takes the code for any compiler and either order of bytes."""
    options = "--builds", "cpu", "--schemes", "direct", "--programs", 2, "--cases", 1, "--shrink", 0
    options += "--kinds", "expressions"
    assert "0 failures, 4 kernels" in under_oclgrind(tmp_path, differential.__file__, 3300, 4, *options)


@pytest.mark.slow
def test_many_buffered_outputs_upset_no_compiler(write_spec):
    """PoCL crashed on so many barriers. gcc warned of the mirror's null constant, and of ~ on a comparison."""
    outputs = {f"o{n}": "short" for n in range(8)}
    text = "".join(f"o{n} = ~(src(1,1) == {n});" for n in range(8))
    spec = write_spec(text, outputs=outputs, scheme="simplex", border="mirror")
    for how in "gcc", "opencl":
        results = builds.build(spec, "subject", how)(src=np.full((1, 1), 2, np.uint8))
        assert np.ravel(results).tolist() == [-1, -1, -2, -1, -1, -1, -1, -1]
