"""Outputs far larger than the cache take another path. A lower threshold sends small ones down it."""

import pytest

from toolchain import require
from ttlgen.cli import main

SPEC = """
kernels:
  mixed:
    inputs: {src: uchar}
    outputs: {narrow: uchar, wide: double, colour: {type: short, channels: 3}}
    border: mirror
    compute: narrow = src(-1,1) + x; wide = src * 0.5; colour = src(1,0) - channel;
  words:
    inputs: {src: uchar}
    outputs: {dst: {type: uchar, channels: 3}}
    compute: dst = src(-1,1) + 2 * src + channel;
  centred:
    inputs: {src: {type: short, step: [1/2]}}
    outputs: {dst: int}
    compute: dst = src - row_max(src);
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.slow
def test_streamed_outputs_are_right(tmp_path, monkeypatch, compiler):
    monkeypatch.setenv("CC", require(compiler))
    monkeypatch.setenv("CFLAGS", "-DTTLGEN_STREAM_BYTES=0 -Wall -Wextra -Werror")
    (tmp_path / "spec.yaml").write_text(SPEC)
    assert main(["verify", str(tmp_path / "spec.yaml"), "--target", "c"]) == 0


@pytest.mark.slow
def test_streamed_outputs_are_right_in_opencl(tmp_path, monkeypatch):
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-DTTLGEN_STREAM_BYTES=0")
    (tmp_path / "spec.yaml").write_text(SPEC)
    assert main(["verify", str(tmp_path / "spec.yaml"), "--target", "opencl"]) == 0
