"""A baseline x86-64 build holds a kernel twice. Each copy must be right."""

import platform

import pytest

from toolchain import ROOT, require
from ttlgen.cli import main

pytestmark = pytest.mark.slow


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 builds choose as they run")
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["", "-DTTLGEN_NO_DISPATCH"])
def test_baseline_builds_are_right(monkeypatch, compiler, flags):
    monkeypatch.setenv("CC", require(compiler))
    monkeypatch.setenv("CFLAGS", f"-march=x86-64 -fno-openmp -Wall -Wextra -Werror {flags}")
    specs = ROOT / "specs/edges.yaml", ROOT / "specs/softmax.yaml"
    assert main(["verify", *map(str, specs), "--target", "c"]) == 0
