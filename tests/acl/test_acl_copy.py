import os
import re
import subprocess
import sys

import acl_host
import numpy as np
import pyopencl as cl
import pytest

import ttlgen
from toolchain import OUT, ROOT, WARNINGS, generate, require, run

KERNELS = OUT / "acl/copy_tensor.cl"
PADDING = {"PAD00": 0, "PAD10": 0, "PAD20": 0, "PAD21": 0, "PAD30": 0}


@pytest.fixture(scope="module")
def queue():
    return ttlgen.default_queue()


@pytest.mark.parametrize(("scenario", "type", "realign"), acl_host.CASES)
def test_copies_exactly_the_right_bytes(queue, scenario, type, realign):
    scenario(acl_host.Host(queue, type, REALIGN_ROWS=realign))


def test_clean_under_oclgrind(tmp_path):
    log = tmp_path / "log"
    environment = {name: value for name, value in os.environ.items() if name != "PYOPENCL_CTX"}
    printed = run("oclgrind", "--data-races", "--log", log, sys.executable, acl_host.__file__, env=environment)
    assert "Oclgrind" in printed
    assert log.read_text() == ""


def test_padding_may_lie_beyond_2_gib(queue):
    plane = 2**30 + 16
    if queue.device.max_mem_alloc_size < 2 * plane + 16:
        pytest.skip("the device has no buffers of more than 2 GiB")
    kernel = acl_host.Host(queue, "uchar").kernel("copy_pad_tensor", VEC_SIZE=16, **PADDING | {"PAD20": 2})
    source = acl_host.Tensor(1, (1, 1, 16), 0, 0, seed=1)
    target = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 2 * plane + 16)  # only its last page is touched
    layout = map(np.uint32, (1, 16, 16, 16, plane, plane, 0))
    kernel(queue, (1, 1, 1), (1, 1, 1), *source.arguments(queue.context, 16), target, *layout)
    result = np.empty_like(source.memory)
    cl.enqueue_copy(queue, result, target, src_offset=2 * plane)
    np.testing.assert_array_equal(result, source.memory)


def definitions(macros):
    return [f"-D{name}={value}" for name, value in macros.items()]


def test_options_decide_which_kernels_exist():
    def kernels(macros):
        text = run("gcc", "-E", "-P", "-xc", *definitions(macros), KERNELS)
        return [name for name in ("copy_tensor", "copy_pad_tensor") if f"__kernel void {name}(" in text]

    every = {"DATA_TYPE": "int", "VEC_SIZE": 4, **PADDING}
    assert kernels(every) == ["copy_tensor", "copy_pad_tensor"]
    for absent in every:
        rest = {name: value for name, value in every.items() if name != absent}
        assert kernels(rest) == ([] if absent == "DATA_TYPE" else ["copy_tensor"])


def test_padding_batches_needs_the_depth():
    macros = {"DATA_TYPE": "int", "VEC_SIZE": 4, **PADDING, "PAD30": 1}
    command = [require("gcc"), "-E", "-xc", *definitions(macros), KERNELS]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode != 0
    assert "needs DEPTH" in result.stderr


@pytest.mark.parametrize(("type", "size"), acl_host.SIZES.items())
def test_every_type_compiles_silently_at_its_size(tmp_path, type, size):
    source = tmp_path / "size.cl"
    source.write_text(f'#include "{KERNELS}"\ntypedef char right_size[sizeof(element_t) == {size} ? 1 : -1];\n')
    macros = {"DATA_TYPE": type, "VEC_SIZE": 16 // size, "DEPTH": 2, **PADDING}
    for standard, target, realign in ("CL1.2", "spir64", 1), ("CL2.0", "spir", 0):
        options = [f"-cl-std={standard}", "-target", target, f"-DREALIGN_ROWS={realign}", *definitions(macros)]
        run("clang", *options, *WARNINGS, "-fsyntax-only", source)


def test_the_spec_names_the_file(tmp_path):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/acl-copy.md").read_text(), re.DOTALL)[1]
    text = (generate(tmp_path, example.replace("copy_tensor", "mover")) / "acl/mover.cl").read_text()
    assert "__kernel void copy_tensor(" in text
