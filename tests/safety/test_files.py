"""No accident leaves half a file, and no option replaces a file of the user's."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

OLD, NEW = "iterators: {a: , b: }", "{iterators: {a: , c: }, banner: New}"
GENERATE = ["generate", "spec.yaml", "-o", "out"]
KILLED_AT_A_RENAME = """
import itertools, os, signal, sys
from ttlgen.cli import main
renames = itertools.count()
def hook(event, arguments):
    if event == "os.rename" and str(arguments[1]).startswith("out") and next(renames) == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
main(sys.argv[2:])
"""


def files(folder="out"):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def versions(command):
    """The old output, which is in place, and the new one, which spec.yaml now asks for."""
    assert command(OLD) == command(NEW, "generate spec.yaml -o new") == (0, "")
    return files(), files("new")


def test_a_full_disk_changes_nothing(versions):
    old, new = versions
    most = max(map(len, new.values())) - 1
    result = subprocess.run(
        [sys.executable, "-m", "ttlgen", *GENERATE],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2
    assert "cannot write this file" in result.stderr
    assert files() == old


@pytest.mark.parametrize("renames", [0, 2, 4])
def test_a_kill_leaves_whole_files_and_the_next_run_mends_the_rest(command, versions, renames):
    old, new = versions
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_A_RENAME, str(renames), *GENERATE])
    assert killed.returncode == -signal.SIGKILL
    assert all(text in (old.get(path), new.get(path)) for path, text in files().items() if not path.endswith(".tmp"))
    Path("out/a/.mine.tmp").write_text("")
    for draft in Path("out").rglob("*.tmp"):
        os.utime(draft, (time.time() - 100,) * 2)
    assert command(NEW) == (0, "")
    assert files() == new | {"a/.mine.tmp": b""}


def test_one_command_may_run_several_times_at_once(versions):
    runs = [subprocess.Popen([sys.executable, "-m", "ttlgen", *GENERATE]) for _ in range(4)]
    assert [run.wait() for run in runs] == [0] * 4
    assert files() == versions[1]


def test_a_full_template_cache_stops_nothing(command, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("jinja2.FileSystemBytecodeCache.load_bytecode", lambda *_: None)
    monkeypatch.setattr("jinja2.FileSystemBytecodeCache.dump_bytecode", full)
    assert command(OLD) == (0, "")


@pytest.mark.parametrize("line", ["generate -o out --depfile", "plan --svg", "tune --target c --emit"])
@pytest.mark.slow
def test_an_option_replaces_only_what_it_wrote(command, line):
    spec = "kernels: {k: {outputs: {dst: int}, compute: dst = x;}}"
    assert command(spec, f"{line} ours.svg spec.yaml") == command(spec, f"{line} ours.svg spec.yaml") == (0, "")
    Path("mine.svg").write_text("<svg/>")
    status, message = command(spec, f"{line} mine.svg spec.yaml")
    assert (status, Path("mine.svg").read_text()) == (2, "<svg/>")
    assert "did not write this file" in message


def test_a_loop_of_links_is_named(command):
    Path("loop.yaml").symlink_to("loop.yaml")
    assert command(OLD, "generate . -o out") == (2, "loop.yaml: error: Too many levels of symbolic links\n")
