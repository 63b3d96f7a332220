"""The tables and the C programs in the pages on kernels. test_manual.py has their specs and their Python."""

import re

import pytest

import ttlgen
from toolchain import ROOT, WARNINGS, examples, generate, require_system_opencl, run


def rows(page, pattern):
    found = re.findall(pattern, (ROOT / "docs" / page).read_text(encoding="utf-8"))
    assert found
    return found


def test_the_rules_of_arithmetic(kernel):
    rules = rows("arithmetic.md", r"\| `([^`]+)` \| (-?\d+) \|")
    text = "".join(f"dst[{c}] = {example};" for c, (example, _) in enumerate(rules))
    got = kernel(text, outputs={"dst": {"type": "double", "channels": len(rules)}})(src=[0])
    assert got.tolist() == [[int(result) for _, result in rules]]


@pytest.mark.parametrize("page", ["language.md", "reductions.md"])
def test_the_results_for_one_row(kernel, page):
    cases = rows(page, r"\| `([^`]+;[^`]*)` \| ([\d ]+) \|")
    text = "".join(f"{{ {code.replace('dst', f'dst{n}')} }}" for n, (code, _) in enumerate(cases))
    got = kernel(text, outputs={f"dst{n}": "int" for n in range(len(cases))})(src=[[1, 2, 4, 8]])
    assert [" ".join(map(str, output[0])) for output in got] == [result for _, result in cases]


def test_the_list_of_shipped_kernels():
    for spec, names in rows("kernels.md", r"\| `(specs/\S+)` \| (.*) \|"):
        assert set(re.findall(r"\w+", names)) <= set(ttlgen.load(ROOT / spec))


@pytest.mark.parametrize("page", ["c-api.md", "opencl.md"])
def test_the_c_programs(tmp_path, page):
    if page == "opencl.md":
        require_system_opencl()
    generate(tmp_path, (ROOT / "specs/edges.yaml").read_text())
    (program,), (commands,) = examples(page, "c"), examples(page, "sh")
    (tmp_path / "main.c").write_text(program)
    strict_and_quick = f'cc() {{ gcc "$@" {" ".join(WARNINGS)} -O0; }}\n'
    assert run("bash", "-euc", strict_and_quick + commands, cwd=tmp_path) == "20\n"
