"""Specs at scale: includes, overrides, the prefix and the banner."""

from pathlib import Path

import numpy as np
import pytest

import ttlgen as api
from toolchain import WARNINGS, run
from ttlgen.spec import include

FILL = "kernels: {fill: {outputs: {dst: int}, inputs: {src: int}, compute: dst = src + 1;}}\n"


def write(files):
    for path, text in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")


def mover(name):
    return f"kernels: {{{name}: {{op: acl_copy}}}}\n"


def listed(ttlgen, *specs):
    result = ttlgen(*specs, "-o", ".", "--list")
    assert result.status == 0, result.err
    return result.out.split()


def test_includes_are_relative_to_their_spec_and_read_once(ttlgen):
    write(
        {
            "top/spec.yaml": "include: [parts/left.yaml, right.yml, acl]\n" + mover("top"),
            "top/parts/left.yaml": "include: [../../base.json]\n" + mover("left"),
            "top/right.yml": "include: [../base.json]",
            "base.json": '{"kernels": {"base": {"op": "acl_copy"}}}',
        }
    )
    assert listed(ttlgen, "top/spec.yaml") == [f"acl/{name}.cl" for name in ("base", "left", "copy_tensor", "top")]
    assert ttlgen("top/spec.yaml", "-o", "out", "--depfile", "d").status == 0
    inputs = ttlgen("top/spec.yaml", "-o", "out", "--list-inputs").out.splitlines()
    assert [Path(path).name for path in inputs] == ["spec.yaml", "left.yaml", "base.json", "right.yml", "acl.yaml"]
    assert all(path.replace(" ", "\\ ") in Path("d").read_text() for path in inputs)


def test_types_and_schemes_add_up(ttlgen, files):
    write({"base.yaml": "types: [uchar, int]\nschemes: [double]"})
    write({"a/s.yaml": "types: [uchar, int, float4]\nschemes: [double, duplex]"})
    write({"b/s.yaml": "include: [../base.yaml]\ntypes: [int, float4]\nschemes: [duplex]"})
    assert [ttlgen(f"{name}/s.yaml", "-o", f"{name}/out").status for name in "ab"] == [0, 0]
    assert files("a/out") == files("b/out")


def test_settings_are_inherited_unless_set_again(ttlgen):
    write({"house.yaml": "prefix: a_\ntargets: [c]", "other.yaml": "prefix: b_"})
    write({"1.yaml": "include: [house.yaml]\n" + FILL, "2.yaml": "include: [1.yaml, other.yaml]\nprefix: c_"})
    assert listed(ttlgen, "1.yaml", "2.yaml") == [f"kernels/{p}_fill.{s}" for p in "ac" for s in "hc"]


def test_specs_of_one_command_may_share_an_include(ttlgen, files):
    write({"specs/base.yaml": mover("base"), "specs/1.yaml": "include: [base.yaml]\nbanner: Ours"})
    write({"specs/2.yaml": "include: [../specs/base.yaml]\nbanner: Ours"})
    assert listed(ttlgen, "specs") == ["acl/base.cl"]
    assert ttlgen("specs", "-o", "out").status == 0
    write({"specs/2.yaml": "include: [base.yaml]\nbanner: Theirs"})
    assert "yield different texts for acl/base.cl" in ttlgen("specs", "-o", "out").err
    assert b"Ours" in files()["acl/base.cl"]


CHAIN = {f"{n}.yaml": f"include: [{n + 1}.yaml]" for n in range(include.MAX_FILES + 1)}
TWO = "include: [a.yaml, b.yaml]"

# The spec, other files, and the start and another part of the error.
BAD = [
    ("include: [s.yaml]", {}, "s.yaml:1:11", "include each other: s.yaml -> s.yaml"),
    (TWO, {"a.yaml": "include: [b.yaml]", "b.yaml": "include: [a.yaml]"}, "b.yaml:1:11", "a.yaml -> b.yaml -> a.yaml"),
    ("include: [0.yaml]", CHAIN, "98.yaml:1:11", "at most 100 files"),
    ("include: [absent.yaml]", {}, "s.yaml:1:11", "no file 'absent.yaml'"),
    ("include: [a.yaml]", {"a.yaml/b": ""}, "s.yaml:1:11", "no file 'a.yaml'"),
    ("include: [kernels/filter]", {}, "s.yaml:1:11", "did you mean 'kernels/filters'?"),
    ("include: [a.yaml]", {"a.yaml": "\ntypes: [flaot]"}, "a.yaml:2:9", "did you mean 'float'?"),
    (TWO, {"a.yaml": mover("k"), "b.yaml": mover("k")}, "b.yaml:1:11", "'k' is already defined at a.yaml:1:11"),
    (TWO, {"a.yaml": "prefix: a", "b.yaml": "prefix: b"}, "s.yaml:1:10", "differ in 'prefix'; set it here"),
    ("prefix: a-", {}, "s.yaml:1:9", "not a C name"),
    ("prefix: i\n" + mover("nt"), {}, "s.yaml:2:11", "'int' is reserved"),
    ("templates: own", {}, "s.yaml:1:12", "no folder 'own'"),
    ("templates: own", {"own/baner.j2": ""}, "s.yaml:1:12", "did you mean 'banner.j2'?"),
]


@pytest.mark.parametrize(("text", "others", "where", "message"), BAD, ids=[case[3] for case in BAD])
def test_a_mistake_is_named(ttlgen, text, others, where, message):
    write({"s.yaml": text, **others})
    result = ttlgen("s.yaml", "-o", "out")
    assert (result.status, Path("out").exists()) == (2, False)
    assert result.err.startswith(f"{where}: error: ")
    assert message in result.err


def test_two_prefixes_link_into_one_program(ttlgen):
    write({f"{name}.yaml": f"prefix: {name}_\ninclude: [tile_iter]\n{FILL}" for name in "ab"})
    assert ttlgen("a.yaml", "b.yaml", "-o", "out").status == 0
    run("gcc", *WARNINGS, "-DTTLGEN_RULE_ONLY", "-shared", "-fPIC", *Path("out").rglob("*.c"), "-o", "both.so")
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", "both.so").split()
    assert {"a_fill", "b_fill_cl_plan", "a_iterInit"} <= set(symbols)
    assert {symbol[:2] for symbol in symbols} == {"a_", "b_"}


def test_the_banner_replaces_the_licence_and_stays_a_comment(ttlgen):
    write({"s.yaml": "banner: |\n  © Acme\n\n  */ int x; /* ??/\n  /* \\\n" + mover("k")})
    assert ttlgen("s.yaml", "-o", "out").status == 0
    text = Path("out/acl/k.cl").read_text(encoding="utf-8")
    assert "again.\n * © Acme\n *\n" in text
    assert "free for any use" not in text
    assert run("gcc", "-E", "-P", "-xc", "-std=c11", *WARNINGS, "out/acl/k.cl").strip() == ""


def test_overrides_apply_to_their_own_spec_and_are_in_the_depfile(ttlgen, files):
    write(
        {
            "house/style.yaml": "templates: own",
            "house/own/acl/realign.cl.j2": '\ufeff{% include "ttlgen/acl/realign.cl.j2" %}{% include "_note.j2" %}',
            "house/own/_note.j2": "/* ours */\r\n",
            "1.yaml": "include: [house/style.yaml]\n" + mover("changed"),
            "2.yaml": mover("plain"),
        }
    )
    assert ttlgen("1.yaml", "2.yaml", "-o", "out", "--depfile", "d").status == 0
    changed, plain = (files()[f"acl/{name}.cl"].split(b"\n", 1)[1] for name in ("changed", "plain"))
    assert changed != plain == changed.replace(b"/* ours */\n", b"")
    for path in "own", "own/acl", "own/acl/realign.cl.j2", "own/_note.j2", "style.yaml":
        assert f"house/{path}: \n" in Path("d").read_text()


def test_load_follows_includes_overrides_and_the_prefix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CFLAGS", "-O0")
    write({"s.yaml": "include: [base.yaml]\nprefix: p_\ntemplates: own", "base.yaml": FILL, "own/notes.txt": ""})

    def result():
        return api.load("s.yaml")["fill"](src=np.zeros((1, 1), np.int32)).item()

    assert result() == 1
    write({"base.yaml": FILL.replace("+ 1", "+ 2")})
    assert result() == 2
    write({"own/kernel/function.h.j2": '{% include "ttlgen/kernel/function.h.j2" %}int broken = nothing;\n'})
    with pytest.raises(api.Error, match="nothing"):
        result()
