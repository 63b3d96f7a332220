"""A fault in a template stops the command before anything is written."""

from pathlib import Path

import pytest

from toolchain import ROOT

# The template, a piece of it, what replaces that, and the start of the error.
FAULTS = [
    ("iterator/iterator.c.j2", "return 1;", "return 1", "it/it.c:"),
    ("iterator/iterator.h.j2", "int nrVecs;", "int nrVecs);", "it/it.h:"),
    ("iterator/iterator.h.j2", "#endif /*", "/*", "it/it.h:"),
    ("iterator/iterator.h.j2", "{{ guard }}", "{{ gaurd }}", "templates/iterator/iterator.h.j2:"),
    ("iterator/iterator.h.j2", "{% else %}", "{% else %}{{ 1 // 0 }}", "templates/iterator/iterator.h.j2:7:"),
    ("iterator/iterator.h.j2", "{% else %}", "{% else %}{% include 'x' %}", "templates/iterator/iterator.h.j2:7:"),
    ("iterator/iterator.h.j2", "{% else %}", "{% esle %}", "templates/iterator/iterator.h.j2:7"),
    ("acl/copy_tensor.cl.j2", "size_t planes = PAD20;", "size_t planes = ;", "acl/mover.cl:"),
    ("acl/realign.cl.j2", "if (skew == 0)", "if skew == 0", "acl/mover.cl:"),
]


@pytest.mark.parametrize(("template", "old", "new", "where"), FAULTS)
def test_a_broken_template_is_caught(ttlgen, files, template, old, new, where):
    path, original = Path("templates", template), (ROOT / "templates" / template).read_text()
    path.parent.mkdir(parents=True)
    Path("spec.yaml").write_text("iterators: {it: {}}\nkernels: {mover: {op: acl_copy}}\ntemplates: templates")
    assert ttlgen("spec.yaml", "-o", "out").status == 0
    before = files()

    assert old in original
    path.write_text(original.replace(old, new))
    result = ttlgen("spec.yaml", "-o", "out")
    assert (result.status, files()) == (2, before)
    assert result.err.removeprefix(f"{Path.cwd()}/").startswith(where)
    assert ": error: " in result.err
