"""`ttlgen schema` and `ttlgen init`."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from toolchain import ROOT
from ttlgen.cli import main
from ttlgen.spec.json_schema import json_schema

SCHEMA = json_schema()
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
SPECS = [*ROOT.glob("specs/**/*.yaml"), *ROOT.glob("examples/**/*.yaml"), ROOT / "templates/first_spec.yaml"]
BODY = "outputs: {dst: int}, compute: dst = 1;"

GOOD = [
    "types: [void, uint8_t, float4, intx8, {name: P, fields: {x: int}}, {name: Q, fields: {p: P}}]",
    "types:\nkernels:\niterators: {it: }",
    "include: [ttl, kernels/moves]\nprefix: a_\nbanner: Ours",
    f"kernels: {{k: {{op: compute, border: {{constant: 0.5}}, {BODY}}}}}",
    f"kernels: {{k: {{inputs: {{a: {{type: int, step: [1/2, 2]}}}}, {BODY}}}}}",
    "kernels: {'k{N}{P}': {op: pad, type: int, channels: N, planar: P, each: {N: [2, 3], P: [true, false]}}}",
    "kernels: {'k{O}': {op: O, type: int, each: {O: [copy, pad]}}}",
]
BAD = [
    "",
    "- types",
    "kernel: {}",
    "types: [flaot]",
    "types: uchar",
    "schemes: [triple]",
    "targets: []",
    "prefix:",
    "include: [tll]",
    "iterators: {it: {header: a.h}}",
    "kernels: {k: }",
    "kernels: {k: {outputs: {dst: int}}}",
    "kernels: {k: {op: cpoy, type: int}}",
    "kernels: {k: {type: int}}",
    "kernels: {k: {op: copy, type: T}}",
    "kernels: {k: {op: copy, type: T, each: {T: []}}}",
    "kernels: {k: {op: copy, typo: T, each: {T: [int]}}}",
    "kernels: {k: {op: pad, type: int, channels: 0}}",
    "kernels: {k: {op: pad, type: int, channels: N}}",
    f"kernels: {{k: {{border: clmap, {BODY}}}}}",
    f"kernels: {{k: {{inputs: {{src: ucahr}}, {BODY}}}}}",
]


def test_the_command_prints_a_valid_schema(capsys):
    assert main(["schema"]) == 0
    jsonschema.Draft7Validator.check_schema(printed := json.loads(capsys.readouterr().out))
    assert printed == SCHEMA


def test_every_key_has_a_description():
    def is_described(value):
        return "description" in value or "$ref" in value

    sections = [SCHEMA, *SCHEMA["definitions"].values()]
    assert [
        key for part in sections for key, value in part.get("properties", {}).items() if not is_described(value)
    ] == []


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_the_schema_accepts_our_specs(path):
    VALIDATOR.validate(yaml.safe_load(path.read_bytes()))


@pytest.mark.parametrize("text", GOOD + BAD)
def test_the_schema_agrees_with_the_generator(ttlgen, text):
    Path("spec.yaml").write_text(text)
    generates = ttlgen("spec.yaml", "-o", "out", "--list").status == 0
    assert VALIDATOR.is_valid(yaml.safe_load(text)) == generates == (text in GOOD)


def test_init_writes_a_spec_that_runs_and_replaces_nothing(ttlgen, capsys):
    assert main(["init"]) == 0
    assert "ttlgen generate spec.yaml -o generated" in capsys.readouterr().out
    assert ttlgen("spec.yaml", "-o", "generated").status == 0
    assert main(["verify", "spec.yaml", "--target", "c"]) == 0
    Path("spec.yaml").write_text("mine")
    assert (main(["init"]), Path("spec.yaml").read_text()) == (2, "mine")
