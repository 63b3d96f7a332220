"""Kernels and operators give the same bits on an emulated microcontroller or DSP as on this machine."""

import itertools

import numpy as np
import pytest
from programs import HERE, Served, build

from processors import BARE
from toolchain import require
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.runtime.kernels import recipes
from ttlgen.spec.model import load

DESIGNS = {recipe.design.interface.name: recipe.design for recipe in recipes(load(HERE / "small_processors.yaml"))}
MAX_BYTES = 1 << 18  # of a trial's arrays, since an emulator is slow

pytestmark = pytest.mark.slow


class Recorded(Served):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.results = []

    def _call(self, arrays, layout, scalars):
        status = super()._call(arrays, layout, scalars)
        self.results += [np.array(array) for array in arrays if not status]
        return status


def results(design, trials, folder, compiler, emulator=""):
    program = build(design, folder, *compiler.split())
    command = [require(emulator.split()[0]), *emulator.split()[1:]] if emulator else []
    with Recorded(design, *command, program) as kernel:
        assert first_problem(kernel, compiler, None, trials) is None
    return kernel.results


@pytest.mark.parametrize("name", DESIGNS)
def test_the_same_bits(tmp_path, name):
    design = DESIGNS[name]
    trials = [
        trial
        for trial in itertools.islice(trials_of(design), 10)
        if not trial.packed and sum(array.memory.size for array in trial.arrays.values()) <= MAX_BYTES
    ]
    wanted = results(design, trials, tmp_path, "gcc -O0 -DTTLGEN_NO_DISPATCH")
    assert wanted
    for processor, (compiler, emulator) in BARE.items():
        for got, own in zip(results(design, trials, tmp_path, compiler, emulator), wanted, strict=True):
            np.testing.assert_array_equal(got, own, processor)
