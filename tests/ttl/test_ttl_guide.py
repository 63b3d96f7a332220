"""Follows docs/scratchpad.md: writes its files, runs its commands and compares what they print."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from toolchain import ROOT


def test_the_guide(tmp_path):
    guide = (ROOT / "docs/scratchpad.md").read_text()
    shutil.copytree(ROOT / "examples/thread_dma", tmp_path / "port")
    for text, name in re.findall(r"```(?:c|yaml)\n((?:/\*|#) (\S+).*?)```", guide, re.DOTALL):
        (tmp_path / name).write_text(text)
    commands = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", guide, re.MULTILINE)
    assert len(commands) == guide.count("\n$ ") > 0
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, printed in commands:
        result = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
        if "error" in printed:
            assert result.returncode and result.stderr.startswith(printed), command
        else:
            assert (result.returncode, result.stdout, result.stderr) == (0, printed, ""), command
    assert '"compute"' in (tmp_path / "trace.json").read_text()
