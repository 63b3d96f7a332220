"""`ttlgen verify` passes right kernels, and catches wrong ones."""

import re

import pytest

from ttlgen.cli import main
from ttlgen.emit import generate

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


def test_a_right_kernel_passes_in_silence(verify, target):
    assert verify("float e = exp(src(1,0) / 64.0f); dst = saturate(999 * e / row_sum(e));", target) == (0, "")


def test_the_first_wrong_element_is_reported(verify, target):
    status, message = verify(STENCIL, target, ">> 1", ">> 2")
    assert status == 1
    element = r"dst\[0, 0, 0\] is \d+, but should be \d+"
    assert re.fullmatch(rf".*:2:3: error: 'subject' fails on {target} at 3 x 2 in 3 batches: {element}\n", message)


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


@pytest.mark.parametrize(("tensor", "target"), [("dst", "c"), ("src", "c"), ("dst", "opencl")])
def test_a_stray_write_is_caught(verify, tensor, target):
    space = "__global " * (target == "opencl")
    start = "*const args = &copy; /* which no store can change */"
    status, message = verify(STENCIL, target, start, f"{start} (({space}char *)args->{tensor}.data)[-1] ^= 1;")
    assert status == 1
    assert f"byte -1 of '{tensor}' is no output, but changed" in message


def test_a_bad_spec_is_not_a_failed_check(verify):
    assert verify("dst = scr;", "c")[0] == 2
