"""What OpenCL allows a device or a buffer to be, beyond what the usual ones are."""

import gc
from pathlib import Path

import builds
import numpy as np
import pyopencl as cl
import pytest
import yaml
from numpy.testing import assert_array_equal
from pyopencl.array import Array

import ttlgen
from toolchain import WARNINGS, generate, require_system_opencl, run
from ttlgen.runtime.program import Program

INPUTS = [f"a{number}" for number in range(15)]
PLANAR = {"type": "uchar", "channels": 2, "planar": True}
KERNELS = {
    "crowded": {
        "inputs": {name: PLANAR | {"step": [2, 2, 2]} for name in INPUTS},
        "outputs": {"dst": PLANAR | {"type": "int"}},
        "compute": "dst = a0 + 2 * a7 + 3 * a14;",
    },
    "halved": {"inputs": {"src": "float"}, "outputs": {"dst": "int"}, "compute": "dst = src / 3 * 1.5f;"},
    "moved": {"op": "copy", "type": "uchar"},
    "product": {"op": "gemm", "type": "float"},
}


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    path = tmp_path_factory.mktemp("devices") / "spec.yaml"
    path.write_text(yaml.safe_dump({"kernels": KERNELS}, sort_keys=False), encoding="utf-8")
    return path


def test_the_launchers_on_a_mock(spec, tmp_path):
    require_system_opencl()
    files = generate(tmp_path, "targets: [opencl]\n" + spec.read_text(encoding="utf-8")) / "kernels"
    flags = "-std=c11", *WARNINGS, "-Wno-unused-parameter", "-Wno-missing-field-initializers", f"-I{files}"
    run("gcc", *flags, Path(__file__).with_name("mock_opencl.c"), *files.glob("*_cl.c"), "-o", tmp_path / "mock")
    run(tmp_path / "mock")


def test_the_most_arguments(spec):
    generator = np.random.default_rng(0)
    shapes = [(2, 3 + n % 2, 5 + n // 2 % 2, 7 + n // 4 % 2) for n in range(len(INPUTS))]
    inputs = {name: generator.integers(0, 256, shape, np.uint8) for name, shape in zip(INPUTS, shapes, strict=True)}
    kernel = builds.build(spec, "crowded", "opencl")
    a0, a7, a14 = (np.int32(inputs[name][:, ::2, ::2, ::2]) for name in ("a0", "a7", "a14"))
    expected = a0 + 2 * a7 + 3 * a14
    assert_array_equal(kernel(**inputs, dst=np.empty_like(expected)), expected)


def in_host_memory(content, skew):
    """An array whose buffer starts `skew` bytes after a boundary."""
    queue, memory = ttlgen.default_queue(), np.zeros(content.nbytes + 256, np.uint8)
    host = memory[-memory.ctypes.data % 128 + skew :][: content.nbytes]
    host[:] = content.ravel().view(np.uint8)
    buffer = cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=host)
    return Array(queue, content.shape, content.dtype, data=buffer)


def test_buffers_in_unaligned_host_memory(spec):
    kernel, image = builds.build(spec, "halved", "gpu"), np.arange(0, 6 * 256, 6, np.float32).reshape(4, 64)
    for skews in (4, 0), (0, 8):
        src, dst = map(in_host_memory, (image, np.zeros(image.shape, np.int32)), skews)
        assert_array_equal(kernel(src=src, dst=dst).get(), image // 2)
    with pytest.raises(ValueError, match="not aligned"):
        kernel(src=in_host_memory(image, 2))


@pytest.mark.slow
def test_each_entry_has_its_own_limit(write_spec, monkeypatch):
    limits, launched = {"subject_gpu_short": 8, "subject_gpu": 128, "subject_gpu_long": 32, "subject_gpu_part": 64}, {}
    monkeypatch.setattr(cl.Kernel, "get_work_group_info", lambda entry, *_: limits.get(entry.function_name, 1))
    kernel = builds.build(write_spec("dst = src - row_min(src);"), "subject", "gpu")
    call = Program.launch

    def record(program, queue, plan, *rest):
        launched.update({launch.entry.function_name: np.prod(launch.local_size) for launch in plan.launches})
        return call(program, queue, plan, *rest)

    monkeypatch.setattr(Program, "launch", record)
    for width in 9, 5001, 20001, 600001:
        src = np.random.default_rng(width).integers(width % 7, 256, (3, width), np.uint8)
        assert_array_equal(kernel(src=src), src - src.min(1, keepdims=True))
    assert launched.keys() == limits.keys()
    assert all(limits[name] // 2 < group <= limits[name] for name, group in launched.items())


@pytest.mark.parametrize(
    ("traits", "words"),
    [
        ({(cl.Device, "profile"): "EMBEDDED_PROFILE", (cl.Device, "extensions"): ""}, "64-bit integers"),
        ({(cl.Device, "max_parameter_size"): 64}, "arguments take"),
        ({(cl.Platform, "name"): "rusticl", (cl.Device, "driver_version"): "22.3.6"}, "25.0 or later"),
    ],
)
def test_unfit_devices_are_refused(spec, monkeypatch, traits, words):
    kernel = builds.build(spec, "halved", "opencl")
    ttlgen.default_queue()
    monkeypatch.delattr(cl, "Program")  # nothing is built
    for (owner, name), value in traits.items():
        monkeypatch.setattr(owner, name, value)
    with pytest.raises(ttlgen.Error, match=words):
        kernel(src=np.zeros((1, 1), np.float32))


def test_relaxed_arithmetic_is_refused(spec, monkeypatch):
    ttlgen.default_queue()
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-cl-mad-enable")
    with pytest.raises(ttlgen.Error, match="relaxes"):
        builds.build(spec, "halved", "opencl")(src=np.zeros((1, 1), np.float32))


def test_the_context_of_a_given_queue_lives_on(spec):
    """On Intel's runtime, the queue alone would not keep it."""
    context = cl.Context([ttlgen.default_queue().device])
    kernels = ttlgen.load(spec, "opencl", queue=cl.CommandQueue(context))
    del context
    gc.collect()
    assert kernels["halved"](src=np.float32([[12]])).tolist() == [[6]]
