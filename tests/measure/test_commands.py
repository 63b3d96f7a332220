"""What `verify` and `devices` print, and the progress on a terminal."""

import contextlib
import os
import pty
import re
import subprocess
import sys
import termios

import pytest

from ttlgen.cli import main

KERNELS = """
plain: true
kernels:
  right: {inputs: {src: int}, outputs: {dst: int}, compute: dst = src / 3;}
  wrong: {inputs: {src: int}, outputs: {dst: int}, compute: dst = src / 5;}
  other: {op: pad, type: uchar}
"""


def spec_with_fault(folder, fault):
    (folder / "own/compute").mkdir(parents=True)
    faulty = f'{{% include "ttlgen/compute/prepare.j2" %}}{{% if name == "wrong" %}}{fault}{{% endif %}}\n\n'
    (folder / "own/compute/prepare.j2").write_text(faulty)
    (folder / "spec.yaml").write_text("templates: own" + KERNELS)
    return str(folder / "spec.yaml")


def test_verify_goes_on_after_a_wrong_kernel_and_says_what_it_checked(tmp_path, capsys):
    spec = spec_with_fault(tmp_path, "return TTLGEN_OK;")
    assert main(["verify", spec, "--target", "c", "--jobs", "2"]) == 1
    printed, complaints = capsys.readouterr()
    passed = r"right: \d\d? cases pass on c\nother: \d\d? cases pass on c\n"
    assert re.fullmatch(passed + r"2 of 3 kernels pass, with C on \d+ threads?\.\n", printed)
    assert complaints.startswith(f"{spec}:5:3: error: 'wrong' fails on c")

    assert main(["verify", spec, "--target", "c", "--kernel", "right"]) == 0
    assert "1 of 1 kernels pass" in capsys.readouterr().out
    assert main(["verify", spec, "--kernel", "rihgt"]) == 2
    assert "no kernel is called 'rihgt'" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["verify", spec, "--jobs", "-1"])
    assert "at least 1" in capsys.readouterr().err


def test_a_bad_flag_gives_only_the_compilers_error(tmp_path, monkeypatch, capsys):
    (tmp_path / "spec.yaml").write_text(KERNELS)
    monkeypatch.setenv("CFLAGS", "-fno-such-flag")
    assert main(["verify", str(tmp_path / "spec.yaml"), "--target", "c", "--kernel", "right"]) == 2
    complaint = capsys.readouterr().err
    assert complaint.count("-fno-such-flag") == 2 and "Thread model" not in complaint


def test_a_closed_pipe_ends_a_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([sys.executable, "-m", "ttlgen", "schema"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.slow
def test_verify_survives_a_crash(tmp_path, capsys):
    assert main(["verify", spec_with_fault(tmp_path, "__builtin_trap();"), "--target", "c", "--jobs", "2"]) == 2
    assert "a kernel crashed" in capsys.readouterr().err


def test_workers_end_with_a_parent_that_is_killed():
    script = "import os; from ttlgen.measure.workers import *; (pool := Workers(1)).submit(int).result(); os._exit(9)"
    # Its output ends only when no process holds it.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).returncode == 9


@pytest.mark.slow
def test_long_work_shows_progress_on_a_terminal(tmp_path):
    (slow := tmp_path / "cc").write_text('#!/bin/sh\ncase "$*" in *right.c*) sleep 3;; esac\nexec gcc "$@"\n')
    slow.chmod(0o755)
    (tmp_path / "spec.yaml").write_text(KERNELS)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [sys.executable, "-m", "ttlgen", "verify", "spec.yaml", "--target", "c", "--kernel", "right"]
    options = {"cwd": tmp_path, "env": os.environ | {"CC": str(slow)}, "stdout": subprocess.PIPE, "stderr": theirs}
    with subprocess.Popen(command, **options) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal ends
            while part := os.read(ours, 4096):
                shown += part
        assert b"Verifying" not in process.stdout.read()
    os.close(ours)
    assert b"Verifying: 0/1" in shown and b"Building" not in shown


@pytest.mark.slow
def test_devices_says_what_works(capsys):
    assert main(["devices"]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"C compiler\n  .*: works\n", printed)
    assert "\n  generic: works" in printed and printed.count("the best that these flags allow") == 1
    assert printed.count(": works (the default)") == 1


@pytest.mark.slow
def test_devices_says_what_does_not(monkeypatch, capsys):
    monkeypatch.setenv("CC", "no-such-cc")
    assert main(["devices"]) == 0
    printed = capsys.readouterr().out
    assert "C compiler\n  none: there is no C compiler called 'no-such-cc'" in printed
    assert ": works" not in printed
