"""The examples of the README, and of the pages on specs, the command line and tuning."""

import argparse
import os
import re
import sys
from pathlib import Path

import pytest

from toolchain import ROOT, examples, run
from ttlgen import cli
from ttlgen.spec import schema

README = "../README.md"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def shell(script):
    return run("bash", "-euc", script)


def test_the_readme():
    Path("edges.yaml").write_text(examples(README, "yaml")[0])
    printed = shell(next(script for script in examples(README, "sh") if "edges.yaml" in script))
    assert {"edges.h", "edges.c", "edges.cl"} <= {file.name for file in Path("generated/kernels").iterdir()}
    assert len(re.findall("^edges ", printed, re.MULTILINE)) == 2
    exec(examples(README, "python")[0], names := {})
    assert names["result"].shape == (1080, 1920)


def test_the_command_line():
    printed = shell(examples("cli.md", "sh")[0])
    outputs = [line for line in printed.splitlines() if line.startswith("generated/")]
    assert outputs
    assert all(Path(output).is_file() for output in outputs)
    assert Path("generated.d").read_text().startswith("generated.stamp:")


def test_specs():
    first, includes, banner, for_editors = examples("specs.md", "yaml")
    Path("own/kernel").mkdir(parents=True)
    Path("own/kernel/function.h.j2").write_text(examples("specs.md", "jinja")[0])
    Path("house.yaml").write_text(f"{for_editors}{banner}templates: own\n{first}")
    shell("ttlgen generate house.yaml -o out")
    header = Path("out/kernels/acme_invert.h").read_text()
    assert all(text in header for text in ("Copyright 2027 Acme", '#include "acme_config.h"', "int acme_invert("))
    Path("spec.yaml").write_text(includes)
    outputs = shell("ttlgen generate spec.yaml -o out --list").split()
    assert {"out/TTL/TTL.h", "out/kernels/acme_invert.c", "out/kernels/acme_unsharp.c"} <= set(outputs)


def test_the_tuning_file():
    key, stored = examples("tuning.md", "yaml")
    Path("edges.yaml").write_text(key + examples(README, "yaml")[0])
    Path("edges.tuning").write_text(stored)
    assert "warning" not in shell("ttlgen generate edges.yaml -o out 2>&1")
    assert "edges_strip = 1024" in Path("out/kernels/edges.c").read_text()


def options_of(parser):
    for action in parser._actions:
        yield from (option for option in action.option_strings if option.startswith("--") and option != "--help")
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from options_of(command)


def test_every_option_and_key_is_described():
    pages = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    sections = [kind for kind in vars(schema).values() if isinstance(kind, type) and issubclass(kind, schema.Section)]
    keys = {key for section in sections for key in section.__struct_fields__}
    assert [option for option in options_of(cli._parser()) if option not in pages] == []
    assert [key for key in keys if not re.search(rf"`{key}\b|\b{key}:", pages)] == []
