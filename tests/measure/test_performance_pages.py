"""The manual's commands that take too long to run, such as benchmarks. They are built, or given their arguments."""

import argparse
import contextlib
import re
import runpy
import shlex
import sys

import pytest

from toolchain import ROOT, examples, run
from ttlgen.cli import main

PAGES = sorted((ROOT / "docs").glob("performance/*.md"))


def commands(program):
    lines = "".join(script for page in PAGES for script in examples(page, "sh")).replace("\\\n", "").splitlines()
    found = [shlex.split(line.split("&&")[0], comments=True)[1:] for line in lines if line.startswith(f"{program} ")]
    assert found
    return found


def scripts():
    """The commands of any page that run one of the repository's scripts."""
    text = "".join(page.read_text(encoding="utf-8") for page in sorted((ROOT / "docs").rglob("*.md")))
    found = re.findall(r"(?m)^ *(?:\w+=\S+ )*python (\w+/\S+\.py.*)", text.replace("\\\n", ""))
    assert found
    return [shlex.split(line.split("&&")[0], comments=True) for line in found]


class Parsed(Exception):
    pass


@pytest.mark.slow
def test_the_scripts_take_their_arguments(monkeypatch):
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser, *arguments):
        parse(parser, *arguments)
        raise Parsed

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    for script, *arguments in scripts():
        monkeypatch.syspath_prepend((ROOT / script).parent)
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        has_options = "parse_args(" in (ROOT / script).read_text(encoding="utf-8")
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
