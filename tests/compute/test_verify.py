"""`ttlgen verify` passes right kernels, and catches wrong ones."""

import itertools
import re

import pyopencl as cl
import pytest

from toolchain import require_opencl_cpu
from ttlgen.cli import main
from ttlgen.emit import generate
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.runtime.devices import default_queue
from ttlgen.runtime.kernels import kernel_for, recipes
from ttlgen.spec import model

STENCIL = "dst = (src(-1,0) + src(0,1)) >> 1;"


@pytest.fixture
def verify(write_spec, tmp_path, monkeypatch, capsys):
    """Verifies a kernel after a replacement in its generated code. Returns the status and the message."""

    def run(text, target, old="", new="", options=(), **keys):
        def sabotaged(*arguments):
            texts = original(*arguments)
            assert any(old in text for text in texts.values())
            return {path: text.replace(old, new) for path, text in texts.items()}

        monkeypatch.setattr(generate, "generate", sabotaged)
        return main(["verify", str(write_spec(text, **keys)), "--target", target, *options]), capsys.readouterr().err

    original = generate.generate
    monkeypatch.setenv("TTLGEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("CFLAGS", "-O0")
    return run


def test_a_right_kernel_passes(verify, target):
    assert verify("float e = exp(src(1,0) / 64.0f); dst = saturate(999 * e / row_sum(e));", target) == (0, "")


def test_the_first_wrong_element_is_reported(verify, target):
    status, message = verify(STENCIL, target, ">> 1", ">> 2")
    assert status == 1
    element = r"dst\[0, 0, 0\] is \d+, but should be \d+"
    assert re.fullmatch(
        rf".*:2:3: error: 'subject' fails on {target} at 3 x 2 in 3 batches: {element}\n.*\n.*\^\n", message
    )


def test_either_schedule_can_be_checked_on_any_device(verify):
    fault = "*const args = &copy;", "*const args = &copy; if (!TTLGEN_GPU) return;"
    status, message = verify(STENCIL, "opencl", *fault, options=["--schedule", "gpu", "--schedule", "cpu"])
    assert status == 1
    assert re.findall(r"with the (\w+) schedule", message) == ["cpu"]
    assert verify(STENCIL, "c", options=["--schedule", "gpu"])[0] == 2


def test_a_wrong_border_is_caught(verify):
    assert verify(STENCIL, "c", "2 * size - 2", "2 * size - 1", border="mirror")[0] == 1


def test_a_small_error_in_a_float_is_caught(verify):
    keys = {"inputs": {"src": "float"}, "outputs": {"dst": "float"}}
    assert "but should be from" in verify("dst = exp(src) * 1.5f;", "c", "* 1.5f", "* 1.50002f", **keys)[1]


@pytest.mark.parametrize(
    "kernel",
    [
        "inputs: {src: float}, outputs: {dst: float}, compute: 'float e = exp(9 * src); dst = log(e / row_sum(e));'",
        "op: gemm, type: float, shape: {m: 4, n: 8, k: 4}, compute: c = product * 1e-38f * 1e30f;",
        "op: scale, type: float, interpolation: nearest, compute: dst = src * 1e-38f;",
    ],
    ids=["compute", "gemm", "scale"],
)
def test_subnormals_may_be_flushed_only_by_a_device_that_says_so(tmp_path, monkeypatch, kernel):
    require_opencl_cpu()  # the option below only allows flushing, and NVIDIA's GPUs do not always take it up
    spec = tmp_path / "spec.yaml"
    spec.write_text(f"kernels: {{subject: {{{kernel}}}}}", encoding="utf-8")
    (recipe,), queue = recipes(model.load(spec)), default_queue()
    flushing, trials = kernel_for(recipe, "opencl"), list(itertools.islice(trials_of(recipe.design), 7))
    with monkeypatch.context() as patch:
        patch.setenv("PYOPENCL_BUILD_OPTIONS", "-cl-denorms-are-zero")
        assert first_problem(flushing, "opencl", queue, trials) is None
    monkeypatch.setattr(cl.Device, "single_fp_config", cl.device_fp_config.DENORM)
    assert "but should be" in str(first_problem(flushing, "opencl", queue, trials))
    monkeypatch.setattr(cl.Device, "single_fp_config", 0)
    assert first_problem(flushing, "opencl", queue, trials) is None


@pytest.mark.parametrize(("tensor", "target"), [("dst", "c"), ("src", "c"), ("dst", "opencl")])
def test_a_stray_write_is_caught(verify, tensor, target):
    if target == "opencl":
        require_opencl_cpu()
    space = "__global " * (target == "opencl")
    start = "_args *const args = &copy;"
    status, message = verify(STENCIL, target, start, f"{start} (({space}char *)args->{tensor}.data)[-1] ^= 1;")
    assert status == 1
    assert f"byte -1 of '{tensor}' is no output, but changed" in message


def test_a_bad_spec_is_not_a_failed_check(verify):
    assert verify("dst = scr;", "c")[0] == 2
