"""OpenCL on a CPU, where a thread's stack is small, and local memory may be too."""

import sys

import pytest

from toolchain import run

SPEC = """
kernels:
  product: {op: gemm, type: float}
  resize: {op: scale, type: uchar, channels: 3, interpolation: area}
  move: {op: copy, type: uchar}
  tall:
    inputs: {src: double}
    outputs: {dst: double}
    compute: dst = src(0,-8) + src(1,8);
    schedule: {cpu: {strip: 4096}}
"""
VERIFY = """
import sys, pyopencl
from ttlgen.cli import main
if local_bytes := int(sys.argv[2]):
    pyopencl.Device.local_mem_size = local_bytes
sys.exit(main(["verify", sys.argv[1], "--target", "opencl", "--schedule", "cpu"]))
"""


@pytest.mark.parametrize("local_bytes", [0, 32 << 10], ids=["the device's local memory", "little local memory"])
def test_kernels_pass_on_a_small_stack(tmp_path, local_bytes):
    (spec := tmp_path / "spec.yaml").write_text(SPEC)
    run("sh", "-c", 'ulimit -s 256 && exec "$@"', "sh", sys.executable, "-c", VERIFY, spec, local_bytes)
