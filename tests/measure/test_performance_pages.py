"""The commands on the performance pages. The benchmarks are built and given their arguments, but nothing is timed."""

import argparse
import contextlib
import runpy
import shlex
import sys

import pytest

from toolchain import ROOT, examples, run
from ttlgen.cli import main

# The scripts of the other pages import peers that the tests do not install.
TOPICS = "kernels", "kernels-gpu", "moves", "ttl", "acl-copy", "start-up"
PAGES = ["performance.md", *(f"performance/{topic}.md" for topic in TOPICS)]


def commands(program):
    lines = "".join(script for page in PAGES for script in examples(page, "sh")).replace("\\\n", "").splitlines()
    found = [shlex.split(line.split("&&")[0], comments=True)[1:] for line in lines if line.startswith(f"{program} ")]
    assert found
    return found


class Parsed(Exception):
    pass


@pytest.mark.slow
def test_the_scripts_take_their_arguments(monkeypatch):
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        parse(parser)
        raise Parsed

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    for script, *arguments in commands("python"):
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        has_options = "parse_args()" in (ROOT / script).read_text(encoding="utf-8")
        with pytest.raises(Parsed) if has_options else contextlib.nullcontext():
            runpy.run_path(str(ROOT / script), run_name="__main__" if has_options else "imported")


@pytest.mark.slow
def test_the_c_programs_build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "benchmarks", "examples", "out":
        (tmp_path / name).symlink_to(ROOT / name)
    for arguments in commands("ttlgen"):
        assert main(arguments) == 0
    for arguments in commands("cc"):
        run("cc", *arguments, "-O0")
