"""A scale's convolutions under the sanitizers, and on Arm."""

import pytest
from programs import Served, build

from toolchain import BUILDS, require
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.runtime.kernels import recipes
from ttlgen.spec.model import load

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("how", "keys"),
    [
        ("sanitized", "type: uchar, channels: 3, interpolation: lanczos, antialias: true, schedule: {c: {strip: 32}}"),
        ("aarch64", "type: uchar, interpolation: bicubic, border: wrap"),
    ],
)
def test_results_are_right(tmp_path, how, keys):
    (spec := tmp_path / "spec.yaml").write_text(f"kernels: {{resize: {{op: scale, {keys}}}}}")
    design, (emulator, command) = recipes(load(spec))[0].design, BUILDS[how]
    with Served(design, *map(require, emulator), build(design, tmp_path, *command.split())) as kernel:
        assert first_problem(kernel, "c", None, trials_of(design)) is None
    assert kernel.process.returncode == 0
