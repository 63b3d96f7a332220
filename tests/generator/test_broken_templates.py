"""A fault in a template stops the command before anything is written."""

import shutil
from pathlib import Path

import jinja2
import pytest

from toolchain import ROOT

# The template, a piece of it, what replaces that, and the start of the error.
FAULTS = [
    ("iterator/iterator.c.j2", "return 1;", "return 1", "it/it.c:"),
    ("iterator/iterator.h.j2", "int nrVecs;", "int nrVecs);", "it/it.h:"),
    ("iterator/iterator.h.j2", "#endif /*", "/*", "it/it.h:"),
    ("iterator/iterator.h.j2", "{{ guard }}", "{{ gaurd }}", "iterator/iterator.h.j2"),
    ("iterator/iterator.h.j2", "{% else %}", "{% esle %}", "templates/iterator/iterator.h.j2:7"),
    ("acl/copy_tensor.cl.j2", "size_t planes = PAD20;", "size_t planes = ;", "acl/mover.cl:"),
    ("acl/realign.cl.j2", "if (skew == 0)", "if skew == 0", "acl/mover.cl:"),
]


@pytest.mark.parametrize(("template", "old", "new", "where"), FAULTS)
def test_a_broken_template_is_caught(ttlgen, files, monkeypatch, template, old, new, where):
    shutil.copytree(ROOT / "templates", "templates")
    monkeypatch.setattr(jinja2, "PackageLoader", lambda *_: jinja2.FileSystemLoader("templates"))
    Path("spec.yaml").write_text("iterators: {it: {}}\nkernels: {mover: {op: acl_copy}}")
    assert ttlgen("spec.yaml", "-o", "out").status == 0
    before = files()

    path = Path("templates", template)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    result = ttlgen("spec.yaml", "-o", "out")
    assert (result.status, files()) == (2, before)
    assert result.err.startswith(where)
    assert ": error: " in result.err
