"""The headers in kernels/ttlgen/, which every spec with kernels writes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from toolchain import ROOT, WARNINGS, require, run
from ttlgen.emit.parse import parse
from ttlgen.emit.plan import plan
from ttlgen.emit.render import Renderer
from ttlgen.errors import Error
from ttlgen.spec.model import load_all

TTLGEN = Path(sys.executable).with_name("ttlgen")
SUPPORT = Path("out/kernels/ttlgen")


def spec(name, *keys, targets="[c]"):
    kernel = "{inputs: {src: float}, outputs: {dst: float}, compute: dst = src + 1;}"
    Path(f"{name}.yaml").write_text("\n".join([f"targets: {targets}", f"kernels: {{{name}: {kernel}}}", *keys]))
    return f"{name}.yaml"


def compile_kernels():
    run("gcc", "-fsyntax-only", "-DTTLGEN_RULE_ONLY", *WARNINGS, *Path("out/kernels").glob("*.c"))


def test_they_stay_until_the_last_spec_has_no_need_of_them(ttlgen):
    specs = spec("a"), spec("b", "plain: true"), spec("c", targets="[opencl]")
    assert [ttlgen(each, "-o", "out").status for each in specs] == [0, 0, 0]
    for leaving in specs:
        compile_kernels()
        Path(leaving).write_text("iterators:")
        assert ttlgen(leaving, "-o", "out").status == 0
        assert [ttlgen(each, "-o", "out", "--check").status for each in specs] == [0, 0, 0]
        assert not (SUPPORT / "begin.h").exists()
    assert not Path("out/kernels").exists()


def test_they_stay_for_a_spec_that_another_version_generated(ttlgen):
    assert [ttlgen(spec(name), "-o", "out").status for name in "ab"] == [0, 0]
    record = Path("out/.ttlgen/b.yaml.json")
    older = json.loads(record.read_text())
    record.write_text(json.dumps(older | {"files": dict.fromkeys(older["files"], "0" * 16)}))
    Path("a.yaml").write_text("iterators:")
    assert ttlgen("a.yaml", "-o", "out").status == 0
    compile_kernels()


def test_they_do_not_make_one_spec_the_heir_of_its_namesake(ttlgen, files):
    for name in "ab":
        Path(name).mkdir()
        Path(spec(name)).rename(f"{name}/spec.yaml")
    assert ttlgen("a/spec.yaml", "-o", "out").status == 0
    record = Path("out/.ttlgen/spec.yaml.json")
    text = record.read_text()
    record.unlink()  # a fresh checkout has no extended attributes
    record.write_text(text)
    assert ttlgen("b/spec.yaml", "-o", "out").status == 0
    assert {"kernels/a.c", "kernels/b.c"} <= files().keys()


def test_check_sees_them_and_any_spec_restores_them(ttlgen, files):
    assert [ttlgen(spec(name), "-o", "out").status for name in "ab"] == [0, 0]
    before = files()
    (SUPPORT / "begin.h").unlink()
    (SUPPORT / "checks.h").write_text("an edit\n")
    result = ttlgen("a.yaml", "-o", "out", "--check")
    assert result.status == 1
    assert "begin.h: error: missing" in result.err
    assert "checks.h: error: out of date" in result.err
    assert (ttlgen("b.yaml", "-o", "out").status, files()) == (0, before)


def test_no_rule_of_a_build_claims_them(ttlgen, files):
    assert ttlgen(spec("a"), "-o", "out", "--depfile", "a.d").status == 0
    own, shared = (ttlgen("a.yaml", "-o", "out", option).out.split() for option in ("--list", "--list-support"))
    assert own == ["out/kernels/a.h", "out/kernels/a.c"]
    assert {*own, *shared} == {f"out/{path}" for path in files() if path.startswith("kernels/")}
    targets, _, inputs = Path("a.d").read_text().partition(":")
    assert "ttlgen/" not in targets.replace("\n", " ").partition("out/")[2]
    assert "support/checks.h.j2" in inputs


def test_parallel_commands_add_and_drop_kernels(ttlgen):
    assert [ttlgen(spec(name), "-o", "out").status for name in "ab"] == [0, 0]
    for name in "ab":
        Path(f"{name}.yaml").write_text("iterators:")
    specs = "a.yaml", spec("c"), "b.yaml", spec("d")
    commands = [subprocess.Popen([TTLGEN, "generate", each, "-o", "out"]) for each in specs]
    assert [command.wait() for command in commands] == [0] * 4
    assert [ttlgen(each, "-o", "out", "--check").status for each in specs] == [0] * 4


def test_a_kernel_refuses_those_of_another_version(ttlgen):
    ttlgen(spec("a", targets="[c, opencl]"), "-o", "out")
    with (SUPPORT / "base.h").open("a") as base:
        base.write("#undef TTLGEN_VERSION\n#define TTLGEN_VERSION 0\n")
    for name in "a.c", "a_cl.c":
        command = [require("gcc"), "-fsyntax-only", "-DTTLGEN_RULE_ONLY", f"out/kernels/{name}"]
        assert (
            "another version of ttlgen" in subprocess.run(command, capture_output=True, text=True, check=False).stderr
        )


@pytest.mark.usefixtures("ttlgen")
def test_they_parse_in_full():
    Path("rest.yaml").write_text("kernels: {m: {op: gemm, type: float}, s: {op: scale, type: uchar}}")
    specs = spec("a", targets="[c, opencl]"), spec("b", "plain: true"), "rest.yaml"
    outputs = plan(load_all([Path(each) for each in specs]))
    texts = Renderer().render(outputs)
    parse(outputs, texts, trusts_support=False)
    texts["kernels/ttlgen/checks.h"] += "int int broken(;\n"
    with pytest.raises(Error, match=r"checks\.h"):
        parse(outputs, texts, trusts_support=False)


def test_an_override_of_one_is_parsed(ttlgen):
    override = Path("own/support/checks.h.j2")
    override.parent.mkdir(parents=True)
    override.write_text((ROOT / "templates/support/checks.h.j2").read_text().replace("int count)", "int count"))
    result = ttlgen(spec("a", "templates: own"), "-o", "out")
    assert (result.status, result.err.partition(":")[0]) == (2, "kernels/ttlgen/checks.h")
