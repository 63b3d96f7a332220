"""Follows docs/scratchpad.md: writes its files, runs its commands and compares what they print."""

import shutil

from toolchain import ROOT, WARNINGS, examples, follow, generate, run


def test_the_guide(tmp_path):
    shutil.copytree(ROOT / "examples/thread_dma", tmp_path / "port")
    follow("scratchpad.md", tmp_path)
    assert '"compute"' in (tmp_path / "trace.json").read_text()


def test_the_blocks_that_are_not_files_compile(tmp_path):
    spec = next(text for text in examples("scratchpad.md", "yaml") if "board.h" in text)
    blocks = "".join(text for text in examples("scratchpad.md", "c") if not text.startswith("/*"))
    options = (
        "-I",
        generate(tmp_path, spec),
        "-I",
        ROOT / "tests/ttl",
        "-include",
        ROOT / "examples/thread_dma/thread_dma.h",
    )
    run("gcc", *WARNINGS, *options, "-fsyntax-only", "-xc", "-", input=blocks)
