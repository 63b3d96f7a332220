"""What users write means what it looks like, and their prose stays prose."""

import json
from pathlib import Path

import numpy as np
import pytest

import ttlgen
from toolchain import WARNINGS, run

HABITS = """
Kernels:
  1st_{N}:
    each: {N: [010]}
    Inputs: {src: uint8}
    outputs: {dst: Float32}
    params: {on: float32, no: INT}
    border: {constant: "7"}
    shape: [010, '1']
    compute: "dst = on ? src(1) + N : no;"
  small:
    inputs: {src: float}
    outputs: {dst: float}
    border: {Constant: 1e-3}
    compute: dst = src(1);
prefix: my_
"""


def test_habits_from_other_languages_give_the_obvious_result(tmp_path):
    (tmp_path / "spec.yml").write_text(HABITS)
    kernels, src = ttlgen.load(tmp_path / "spec.yml"), np.zeros((1, 10), np.uint8)
    assert kernels["1st_010"](src=src, on=1, no=3).tolist() == [[10] * 9 + [17]]
    assert kernels["small"](src=np.float32([[5]])) == np.float32(1e-3)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("kernels:\n  k:\n    compute: dst = c ? a : b;", "put text that holds ': ' in quotes"),
        ("kernels: {k: {op: copy, type: int}, k_batch: {op: copy, type: int}}", "declares 'k_batch'"),
        ("{prefix: ../, kernels: {k: {op: views}}}", "not a C name"),
        ("iterators: {/tmp/k: }", "not a C name"),
        ('engine: {header: "a.h\\n#error", start: a, wait: b}', "cannot be included"),
        ("engine: {header: a.h, start: 'a();b', wait: b}", "not a C name"),
        ("types: [{name: s, fields: {'a; int b': int}}]", "not a C name"),
    ],
)
def test_the_cause_is_named(command, spec, words):
    status, message = command(spec)
    assert status == 2
    assert words in message


ESCAPES = [
    "*/ @",
    "/* @",
    "*\\\n/ @",
    "*??/\n/ @",
    "\r#error",
    "\u2028*/ @",
    '\0"\\',
    "*\x01/ é \u202e",
    "{{ 1/0 }} \\",
]
KINDS = [
    {"outputs": {"dst": "int"}, "compute": '// */ @ /* ??/ é \u202e \\\n/* " ??/ */ int v = x * y; dst = v;'},
    {"op": "copy", "type": "int"},
    {"op": "scale", "type": "int16", "compute": "// */ @ ??/\nfloat v = src * 2; dst = v;"},
    {"op": "gemm", "type": "float", "compute": "// */ @ ??/\nfloat v = product * 2; c = v;"},
]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.get("op", "compute"))
def test_prose_cannot_leave_its_comment(command, kind):
    prose = "\n".join(ESCAPES)
    kernel = {**kind, "description": f"{prose}\n*{{E}} @", "each": {"E": ["/"]}}
    assert command(json.dumps({"banner": prose, "kernels": {"k": kernel}})) == (0, "")
    strict = [*WARNINGS, "-std=c11", "-trigraphs", "-DTTLGEN_RULE_ONLY", "-fsyntax-only"]
    run("gcc", *strict, "out/kernels/k.c", "out/kernels/k_cl.c")
    assert "@" in Path("out/kernels/k.cl").read_text(encoding="utf-8")
    assert "@" not in run("gcc", *WARNINGS, "-trigraphs", "-E", "-xc", "out/kernels/k.cl")


def test_a_picture_holds_no_prose(command):
    kernel = {"outputs": {"dst": "int"}, "description": "]]></svg><script>", "compute": "dst = x; // --><script>"}
    assert command(json.dumps({"kernels": {"k": kernel}}), "plan spec.yaml --svg k.svg") == (0, "")
    assert "<script" not in Path("k.svg").read_text(encoding="utf-8")


def test_an_open_quote_in_the_flags_is_named(command, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-DA='b")
    status, message = command("kernels: {k: {outputs: {dst: int}, compute: dst = 1;}}", "verify spec.yaml --target c")
    assert (status, message) == (2, "ttlgen: error: cannot split CFLAGS into words: no closing quotation\n")
