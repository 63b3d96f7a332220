"""Follows docs/scratchpad.md: writes its files, runs its commands and compares what they print."""

import shutil

from toolchain import ROOT, follow


def test_the_guide(tmp_path):
    shutil.copytree(ROOT / "examples/thread_dma", tmp_path / "port")
    follow("scratchpad.md", tmp_path)
    assert '"compute"' in (tmp_path / "trace.json").read_text()
