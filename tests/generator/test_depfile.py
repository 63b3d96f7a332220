"""The depfile, as Make reads it."""

import os
import shlex
import sys
import time
from pathlib import Path

import pytest

from toolchain import run

SPEC = "kernels: {a: {op: acl_copy}}"
RECIPE = f"{shlex.quote(str(Path(sys.executable).with_name('ttlgen')))} generate specs -o out"


def is_remade(*options):
    """Whether Make would run the recipe."""
    return "recipe" in run("make", "--dry-run", *options, env={"PATH": os.environ["PATH"]})


def test_make_runs_the_generator_only_when_an_input_changes(ttlgen):
    Path("Makefile").write_text(
        f"stamp:\n\t{RECIPE} --depfile stamp.d --depfile-target $@ # recipe\n\ttouch $@\n-include stamp.d\n"
    )
    Path("specs").mkdir()
    Path("specs/a.yaml").write_text(SPEC)
    run("make")
    assert Path("out/acl/a.cl").exists()
    assert not is_remade()

    inputs = [rule.rstrip(": \n").replace("\\ ", " ") for rule in Path("stamp.d").read_text().split("\n\n")[1:]]
    names = [Path(path).name for path in inputs]
    assert names == ["specs", "a.yaml", "copy_tensor.cl.j2", "realign.cl.j2", "banner.j2", "__init__.py"]
    for path in inputs:
        assert is_remade("--what-if", path)

    Path("specs/a.yaml").rename("specs/b.yaml")
    run("make")
    assert "from b.yaml" in Path("out/acl/a.cl").read_text()


@pytest.mark.parametrize(
    "name", ["plain", "a b", "a#b", "a$b", "a:b", "a%b", "é (x86) [1]", "it's&", "[a]", "?", "*", "a [b]"]
)
def test_make_reads_awkward_paths(ttlgen, name):
    for decoy in "a", "a b":  # that a wildcard would match
        Path(decoy).mkdir()
        Path(decoy, "spec.yaml").touch()
        os.utime(Path(decoy, "spec.yaml"), (time.time() + 100,) * 2)
    spec = Path(name, "spec.yaml")
    spec.parent.mkdir(exist_ok=True)
    spec.write_text(SPEC)
    target = f"{name}/out/acl/a.cl"
    assert ttlgen(spec, "-o", f"{name}/out", "--depfile", "deps/a.d").status == 0
    Path("Makefile").write_text("%.cl:\n\techo recipe\ninclude deps/a.d\n")
    assert not is_remade(target)
    os.utime(spec, (time.time() + 100,) * 2)
    assert is_remade(target)
    spec.unlink()
    assert is_remade(target)


@pytest.mark.parametrize("name", ["a=b", "a;b", "a|b", "a\\b", "a\nb", "lib(member)"])
def test_a_path_that_make_would_misread_is_refused(ttlgen, name):
    Path(name).write_text(SPEC)
    result = ttlgen(name, "-o", "out", "--depfile", "a.d")
    assert (result.status, Path("out").exists()) == (2, False)
    assert "a depfile cannot hold" in result.err


@pytest.mark.parametrize("destination", ["spec", "other.yaml", "out/acl/a.cl", "folder", "pipe"])
def test_the_depfile_replaces_nothing_else(ttlgen, files, destination):
    Path("spec").write_text(SPEC)
    Path("other.yaml").write_text(SPEC)
    Path("folder").mkdir()
    os.mkfifo("pipe")
    before = files(".")
    result = ttlgen("--depfile", destination, "spec", "-o", "out")
    assert (result.status, files(".")) == (2, before)
    assert result.err.startswith(f"{destination}: error: ")
