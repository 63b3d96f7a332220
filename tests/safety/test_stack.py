"""OpenCL on a CPU, where a thread's stack is small, and local memory may be too."""

import sys

import pytest

from toolchain import require_opencl_cpu, run

pytestmark = pytest.mark.slow

SPEC = """
kernels:
  product: {op: gemm, type: float}
  resize: {op: scale, type: uchar, channels: 3, interpolation: area}
  sharp: {op: scale, type: uchar, channels: 3, interpolation: lanczos, antialias: true}
  move: {op: copy, type: uchar}
  tall:
    inputs: {src: double}
    outputs: {dst: double}
    compute: dst = src(0,-8) + src(1,8);
    schedule: {cpu: {strip: 4096}}
"""
HUGE_WINDOWS = """
kernels:
  far:
    inputs: {a: double, b: double}
    outputs: {dst: double}
    compute: dst = a(-64,-64) + a(64,64) + b(-64,-64) + b(64,64);
"""
VERIFY = """
import sys, pyopencl as cl
from ttlgen.cli import main

def checked(program, *arguments, build=cl.Program.build, **keywords):
    built = build(program, *arguments, **keywords)
    device = built.devices[0]
    for kernel in built.all_kernels():
        assert kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device) <= device.local_mem_size
    return built

cl.Program.build = checked
if local_bytes := int(sys.argv[1]):
    cl.Device.local_mem_size = local_bytes
sys.exit(main(["verify", "--target", "opencl", *sys.argv[2:]]))
"""


@pytest.mark.parametrize(
    ("text", "schedule", "stack_kib", "local_bytes"),
    [(SPEC, "cpu", 256, 0), (SPEC, "cpu", 256, 32 << 10), (HUGE_WINDOWS, "gpu", 2048, 0)],
    ids=["the device's local memory", "little local memory", "a work-group's private rows"],
)
def test_kernels_pass_on_a_small_stack(tmp_path, text, schedule, stack_kib, local_bytes):
    require_opencl_cpu()
    (spec := tmp_path / "spec.yaml").write_text(text)
    verify = sys.executable, "-c", VERIFY, local_bytes, spec, "--schedule", schedule
    run("sh", "-c", f'ulimit -s {stack_kib} && exec "$@"', "sh", *verify)
