"""What holds for every page of the manual: its links lead somewhere, its specs are valid, and its examples run.

A block whose first line is a comment with a file's name is saved as that file, for the page's other blocks to use.
"""

import re
import textwrap
from pathlib import Path

import pytest
import yaml
from consumers import environment

from toolchain import ROOT, WARNINGS, examples, generate, run
from ttlgen.emit.plan import plan
from ttlgen.spec import model, schema

DOCS = ROOT / "docs"
PAGES = sorted(page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md"))
FILE_NAME = re.compile(r"# (\w+\.\w+)\n")
QUOTES_SHIPPED_SPECS = {"gallery.md"}


def prose(path):
    return re.sub(r"(?s)```.*?```", "", path.read_text(encoding="utf-8"))


def anchors(path):
    """As GitHub makes them from the headings."""
    headings = (re.sub(r"\]\(.*?\)", "", text) for text in re.findall(r"(?m)^#+ (.*)", prose(path)))
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def test_links_lead_somewhere():
    broken = []
    for page in (*ROOT.glob("*.md"), *DOCS.rglob("*.md")):
        for link in re.findall(r"\]\((?!\w+:)(.*?)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []


def specs(page):
    """Other YAML blocks are tuning files, which have a `version`, or for other tools."""
    blocks = ((text, set(yaml.safe_load(text) or ())) for text in examples(page, "yaml"))
    return [text for text, keys in blocks if keys & set(schema.Document.__struct_fields__) and "version" not in keys]


def scripts(page):
    """A block with a file's name is run by the page's commands, and so by a test that follows those."""
    return [text for text in examples(page, "python") if not FILE_NAME.match(text)]


@pytest.fixture
def folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("specs").symlink_to(ROOT / "specs")
    for text in examples(page, "yaml"):
        if name := FILE_NAME.match(text):
            Path(name[1]).write_text(text, encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if page not in QUOTES_SHIPPED_SPECS and specs(page)])
def test_specs_are_valid(page, folder):
    for text in specs(page):
        Path("example.yaml").write_text(text, encoding="utf-8")
        spec = model.load(Path("example.yaml"))
        assert plan([spec]) or not spec.functions
        assert not spec.warnings


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if scripts(page)])
def test_python_runs(page, folder, monkeypatch):
    """The examples make their own assertions."""
    monkeypatch.setenv("CFLAGS", "-O0 -DTTLGEN_USE_GENERIC")  # the quickest to compile
    names = {}
    for text in scripts(page):
        exec(text, names)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["conv.md", "gemm.md"])
def test_c_runs(page, folder):
    """These make their own assertions too."""
    (program,), (commands, *_) = examples(page, "c"), examples(page, "sh")
    Path("main.c").write_text(program, encoding="utf-8")
    strict_and_quick = f'cc() {{ gcc "$@" {" ".join(WARNINGS)} -O0 -DTTLGEN_USE_GENERIC; }}\n'
    run("bash", "-euc", strict_and_quick + commands, env=environment())


def test_the_architecture_quotes_what_is_generated(tmp_path):
    (spec,), (loop,) = (examples("architecture.md", language) for language in ("yaml", "c"))
    source = (generate(tmp_path, f"targets: [c]\n{spec}") / "kernels/blur.c").read_text(encoding="utf-8")
    assert textwrap.indent(loop, "    ") in source
