from pathlib import Path
from types import SimpleNamespace

import pytest

from ttlgen.cli import main


@pytest.fixture
def ttlgen(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, which becomes the current one."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        try:
            status = main(["generate", *map(str, arguments)])
        except SystemExit as usage_error:
            status = usage_error.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return command


@pytest.fixture
def files():
    """Everything under a folder: each file's bytes, by relative path."""

    def contents(folder="out"):
        paths = (path for path in Path(folder).rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

    return contents
