"""The examples of the README, and of the pages on specs, the command line, tuning and build systems."""

import argparse
import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from consumers import environment

from toolchain import ROOT, examples, run
from ttlgen import cli
from ttlgen.spec import schema

README = "../README.md"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shell(script):
    return run("bash", "-euc", script, env=environment())


@pytest.mark.slow
def test_the_readme():
    Path("edges.yaml").write_text(examples(README, "yaml")[0])
    printed = shell(next(script for script in examples(README, "sh") if "edges.yaml" in script))
    assert {"edges.h", "edges.c", "edges.cl"} <= {file.name for file in Path("generated/kernels").iterdir()}
    assert len(re.findall("^edges ", printed, re.MULTILINE)) == 2
    exec(examples(README, "python")[0], names := {})
    assert names["result"].shape == (1080, 1920)


@pytest.mark.slow
def test_the_command_line():
    printed = shell(examples("cli.md", "sh")[0])
    outputs = [line for line in printed.splitlines() if line.startswith("generated/")]
    assert outputs
    assert all(Path(output).is_file() for output in outputs)
    assert Path("generated.d").read_text().startswith("generated.stamp:")
    (manifest,), (shown,) = Path("generated/.ttlgen").glob("*.json"), examples("output.md", "json")
    assert json.loads(manifest.read_text()).keys() == json.loads(shown).keys()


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
    key, _, stored = examples("tuning.md", "yaml")
    Path("edges.yaml").write_text(key + examples(README, "yaml")[0])
    Path("edges.tuning").write_text(stored)
    assert "warning" not in shell("ttlgen generate edges.yaml -o out 2>&1")
    assert "edges_strip = 1024" in Path("out/kernels/edges.c").read_text()


@pytest.mark.slow
def test_the_tuning_commands():
    quick_to_build = "{inputs: {src: int}, outputs: {dst: int}, compute: dst = src;, plain: true}"
    Path("edges.yaml").write_text(f"kernels:\n  edges: {quick_to_build}")
    printed = shell('export CFLAGS=-O0; cc() { gcc "$@" -O0; }\n' + "".join(examples("tuning.md", "sh")))
    assert re.search(r"^edges +640x480 ", printed, re.MULTILINE)
    assert "edges" in Path("results.txt").read_text()


@pytest.mark.slow
def test_the_build_systems():
    page = "build-systems.md"
    (kernels, ttl), (meson,), (make,) = (examples(page, tool) for tool in ("cmake", "meson", "make"))
    shutil.copytree(ROOT / "examples/demo/kernels", "kernels")
    shell(f"mkdir specs third_party; ln -s '{ROOT}' third_party/ttlgen")
    Path("specs/blur.yaml").write_text("targets: [c]\nplain: true\n" + examples("kernels.md", "yaml")[0])
    Path("main.c").write_text('#include "kernels/blur.h"\nint main(void) { return blur(&(blur_args){0}); }\n')
    Path("ttl.c").write_text('#include "TTL/TTL.h"\nint main(void) { return 0; }\n')
    for name, lines, source in ("kernels", kernels, "main.c"), ("ttl", ttl, "ttl.c"):
        start = f"cmake_minimum_required(VERSION 3.21)\nproject(app C)\nadd_executable(app {source})\n"
        Path("CMakeLists.txt").write_text(start + lines)
        shell(f'cmake -B by/{name} -Dttlgen_DIR="$(ttlgen --cmake-dir)"; cmake --build by/{name}; by/{name}/app')
    Path("meson.build").write_text(f"project('app', 'c')\n{meson}")
    shell("meson setup by/meson; ninja -C by/meson; by/meson/app")
    Path("Makefile").write_text(make)
    shell("make; make --question; test -f generated/kernels/blur.c")
    (hook,) = yaml.safe_load(examples(page, "yaml")[0])["repos"][0]["hooks"]
    assert hook.items() <= yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())[0].items()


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
