"""The examples and tables in the pages on kernels."""

import re

import numpy as np
import pytest

import ttlgen
from toolchain import ROOT, WARNINGS, examples, generate, require_system_opencl, run


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_specs(tmp_path):
    (spec := tmp_path / "spec.yaml").write_text(examples("kernels.md", "yaml")[0])
    assert ttlgen.load(spec)["blur"](src=[[0, 0, 40]], gain=2).tolist() == [[0, 20, 60]]
    spec.write_text(examples("kernels.md", "yaml")[1])
    pixels = np.arange(12, dtype=np.uint16).reshape(2, 2, 3)
    assert ttlgen.load(spec)["halve_ushort"](src=pixels, mean=[0, 0, 1]).tolist() == [[[4.5]], [[5.5]], [[5.5]]]


def test_the_rules_of_arithmetic(kernel):
    rules = re.findall(r"\| `([^`]+)` \| (-?\d+) \|", page("kernels.md"))
    text = "".join(f"dst[{c}] = {example};" for c, (example, _) in enumerate(rules))
    got = kernel(text, outputs={"dst": {"type": "double", "channels": len(rules)}})(src=[0])
    assert got.tolist() == [[int(result) for _, result in rules]]


def test_the_list_of_shipped_kernels():
    rows = re.findall(r"\| `(specs/\S+)` \| (.*) \|", page("kernels.md"))
    assert rows
    for spec, names in rows:
        assert set(re.findall(r"\w+", names)) <= set(ttlgen.load(ROOT / spec))


@pytest.mark.parametrize("index", [0, 1, 2])
def test_the_python_examples(monkeypatch, index):
    monkeypatch.chdir(ROOT)
    exec(examples("python.md", "python")[index], {})


@pytest.mark.parametrize(("index", "source", "library"), [(0, "edges.c", "-lm"), (1, "edges_cl.c", "-lOpenCL")])
def test_the_c_examples(tmp_path, index, source, library):
    if index:
        require_system_opencl()
    files = generate(tmp_path, (ROOT / "specs/edges.yaml").read_text()) / "kernels"
    (files / "main.c").write_text(examples("c-api.md", "c")[index])
    run("gcc", *WARNINGS, "main.c", source, library, "-o", "main", cwd=files)
    assert run(files / "main") == "20\n"
