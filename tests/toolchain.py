"""What tests share: the repository's folders, outside tools, and generating from a spec's text."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ttlgen import default_queue
from ttlgen.cli import main
from ttlgen.runtime.opencl import is_gpu

ROOT = Path(__file__).resolve().parent.parent
OUT = ROOT / "out"
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
# The checked builds of a C program: the emulator that runs it, if any, and the compiler.
BUILDS = {
    "sanitized": ([], "gcc -O0 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"),
    "arm": (["qemu-arm"], "arm-linux-gnueabihf-gcc -O2 -Wno-psabi -mfpu=neon-vfpv4 -static"),
    "aarch64": (["qemu-aarch64"], "aarch64-linux-gnu-gcc -O2 -static"),
    "i686": ([], "i686-linux-gnu-gcc -O2 -static"),
}


def missing(reason):
    """Skip the test, except in CI, where everything must be installed."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(tool):
    return shutil.which(tool) or missing(f"{tool} is not installed")


def run(tool, *arguments, **options):
    """Run a program that must succeed, and return what it printed."""
    command = [require(str(tool)), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if result.returncode and re.search(r"cannot (find|open) \S*(asan|ubsan|tsan|libclang_rt)", result.stderr):
        missing(f"{tool} has no libraries for its sanitizers")  # some systems package them apart
    assert result.returncode == 0, f"{' '.join(command)}\n{result.stdout}{result.stderr}"
    return result.stdout


@functools.cache
def _has_system_opencl():
    with tempfile.TemporaryDirectory() as folder:
        source = shlex.quote(str(ROOT / "tests/has_opencl.c"))
        return subprocess.run(f"gcc {source} -lOpenCL && ./a.out", shell=True, cwd=folder, check=False).returncode == 0


def require_system_opencl():
    """C programs do not find the driver that `ttlgen install-opencl` gives to pyopencl."""
    if not _has_system_opencl():
        missing("the system has no OpenCL headers, or no driver that works")


def require_opencl_cpu():
    """For a CPU's schedule. A GPU would set its scratch memory aside for every thread that it can hold."""
    if is_gpu(default_queue().device):
        missing("the OpenCL device is a GPU, and this test is for a CPU; PYOPENCL_CTX chooses one")


def examples(page, language):
    """The fenced blocks of a page, whose path starts from docs/."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def follow(page, folder):
    """Write each block of a page that starts with its file's name, and check what the `console` blocks print."""
    for text in examples(page, "(?:c|yaml)"):
        if name := re.match(r"(?:/\*|#) (\w+\.\w+)", text):
            (folder / name[1]).write_text(text, encoding="utf-8")
    _, *commands = re.split(r"(?m)^\$ ", "".join(examples(page, "console")))
    assert commands
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, printed in (text.split("\n", 1) for text in commands):
        result = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
        if "error" in printed:
            assert result.returncode and result.stderr.startswith(printed), command
        else:
            assert (result.returncode, result.stdout, result.stderr) == (0, printed, ""), command


def write_kernels(folder, texts):
    """Write rendered files, with this folder in the place of kernels/."""
    for path, text in texts.items():
        file = folder / path.removeprefix("kernels/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")


def generate(folder, text):
    """Generate from a spec with this text, and return the output folder."""
    spec = folder / "spec.yaml"
    spec.write_text(text, encoding="utf-8")
    assert main(["generate", str(spec), "-o", str(folder / "out")]) == 0
    return folder / "out"
