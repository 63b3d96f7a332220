from pathlib import Path

import pytest

from ttlgen.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Writes spec.yaml in an empty folder, runs a command line there, and gives its status and its errors."""
    monkeypatch.chdir(tmp_path)

    def run(spec, line="generate spec.yaml -o out"):
        Path("spec.yaml").write_text(spec, encoding="utf-8")
        return main(line.split()), capsys.readouterr().err

    return run
