"""Follows docs/tutorial.md, and draws the gallery again."""

import os
import re
import shutil
import sys

import numpy as np
import pytest
from consumers import environment
from PIL import Image

from toolchain import ROOT, examples, run

pytestmark = pytest.mark.slow
DOCS = ROOT / "docs"


def test_the_tutorial(tmp_path):
    page = (DOCS / "tutorial.md").read_text(encoding="utf-8")
    shutil.copy(DOCS / "gallery/cat.png", tmp_path)
    for text, name in re.findall(r"```\w+\n((?:/\*|#) (\S+).*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text)
    printed = run("bash", "-euc", "".join(examples("tutorial.md", "sh")), cwd=tmp_path, env=environment())
    verified, timed, line_of_c, result = re.findall(r"\n\n```\n(.*?)\n```", page, re.DOTALL)
    assert verified.splitlines()[0] in printed and timed.splitlines()[0] in printed
    assert line_of_c in (tmp_path / "generated/kernels/sharpen.c").read_text()
    assert printed.splitlines()[-1] == result
    assert Image.open(tmp_path / "sharp.png").size == Image.open(tmp_path / "cat.png").size


def test_the_gallery_is_current(tmp_path):
    run(sys.executable, DOCS / "gallery/draw.py", tmp_path, env=os.environ | {"CFLAGS": "-O0 -DTTLGEN_USE_GENERIC"})
    assert (tmp_path / "gallery.md").read_text(encoding="utf-8") == (DOCS / "gallery.md").read_text(encoding="utf-8")
    drawn = sorted((tmp_path / "gallery").iterdir())
    assert [file.name for file in drawn] == sorted(file.name for file in (DOCS / "gallery").glob("*.jpg"))
    for file in drawn:
        new, old = (np.asarray(Image.open(path), float) for path in (file, DOCS / "gallery" / file.name))
        assert abs(new - old).mean() < 4, file.name  # JPEG encoders and fonts differ a little
