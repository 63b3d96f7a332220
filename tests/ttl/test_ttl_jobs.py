"""Tilers, transfers, borders and schemes against NumPy, on every target and engine."""

import os
import sys

import pytest
import random_jobs
import ttl_hosts
import ttl_jobs

from toolchain import OUT, WARNINGS, require, run

SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
REGRESSIONS = ttl_jobs.regressions()


def build(folder, compiler, *options):
    source = ttl_hosts.HERE / "jobs_main.c"
    run(compiler, *ttl_hosts.COMPILERS.get(compiler, ()), *WARNINGS, *options, "-I", OUT, source, "-o", folder / "jobs")
    return folder / "jobs"


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    return build(tmp_path_factory.mktemp("sanitized"), "gcc", "-DTTL_TARGET=c", "-O0", *SANITIZE)


@pytest.mark.parametrize("name", REGRESSIONS)
def test_regression(sanitized, name):
    ttl_hosts.run_in_c(sanitized, REGRESSIONS[name])


def test_c_stays_in_bounds(sanitized):
    ttl_hosts.check_in_c(sanitized)


@pytest.mark.parametrize("compiler", ttl_hosts.COMPILERS)
def test_c_optimised(tmp_path, compiler):
    ttl_hosts.check_in_c(build(tmp_path, compiler, "-O2"))


@pytest.mark.parametrize(("system", "emulator"), [("arm-linux-gnueabihf", "arm"), ("aarch64-linux-gnu", "aarch64")])
def test_on_arm(tmp_path, system, emulator):
    program = build(tmp_path, f"{system}-gcc", "-std=c11", "-O1", "-static")
    ttl_hosts.check_in_c(program, [require(f"qemu-{emulator}")])


@pytest.mark.slow
def test_opencl():
    device = ttl_hosts.Device('#include "jobs.h"', "-cl-std=CL1.2", "-DTTL_COPY_3D")
    random_jobs.check(device.run, 30, widest=150, groups=4)


@pytest.mark.parametrize(
    "options",
    [
        "-DTTL_COPY_3D -DEXTENDED -DTTL_COPIES=native",
        "-DEXTENDED",
        "-DEXTENDED -DFENCE",
        "-D__TTL_ENGINE=__TTL_ENGINE_ROWS",
        "-DEXTENDED -DTTL_COPIES=work_items",
    ],
)
@pytest.mark.slow
def test_clean_under_oclgrind(tmp_path, options):
    log = tmp_path / "log"
    checks = ["--data-races", "--uniform-writes", "--log", log]
    script = [sys.executable, ttl_hosts.__file__, 5, 60, "-cl-opt-disable", *options.split()]
    printed = run("oclgrind", *checks, *script, env=os.environ | {"PYOPENCL_CTX": "0"})
    assert log.read_text() == ""
    assert "passed on Oclgrind" in printed
    assert ("3D copy" in printed) == (options in ("-DEXTENDED", "-DEXTENDED -DFENCE"))
    assert ("fence" in printed) == ("FENCE" in options)
    assert "undefined copy" not in printed
