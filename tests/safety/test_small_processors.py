"""Kernels and operators give the same bits on an emulated microcontroller or DSP as on this machine."""

import itertools

import numpy as np
import pytest
from programs import HERE, Served, build

from processors import BARE
from toolchain import ROOT, WARNINGS, require, run, write_kernels
from ttlgen.emit.generate import generate
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.runtime.kernels import recipes
from ttlgen.spec.model import load


def designs(path):
    return {recipe.design.interface.name: recipe.design for recipe in recipes(load(path))}


DESIGNS = designs(HERE / "small_processors.yaml")
HELIUM, M7 = ["helium-gcc", "helium-clang"], ["m7-gcc", "m7-clang"]
USUAL = [*HELIUM, "hvx", "rvv"]
# To save time, these run where they have code of their own.
PROCESSORS = {
    "requantised": [*USUAL, *M7],
    "product": [*USUAL, "m7-gcc"],
    "scaled": [*USUAL, "m7-gcc"],
    "dense_layer": [*HELIUM, *M7, "hvx"],
    "depthwise_layer": [*HELIUM, *M7],
    "short_layer": ["helium-gcc"],
    "any_layer": ["helium-clang"],
    "any_depthwise": ["helium-gcc"],
    "tiled_product": ["m7-clang"],
    "smooth": ["m7-clang"],
    "far_apart": ["helium-clang"],
}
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
    for processor in PROCESSORS.get(name, USUAL):
        compiler, emulator = BARE[processor]
        for got, own in zip(results(design, trials, tmp_path, compiler, emulator), wanted, strict=True):
            np.testing.assert_array_equal(got, own, processor)


def assembly(design, folder, compiler):
    write_kernels(folder, generate(list(design.outputs(["c"]))))
    flags = [flag for flag in compiler.split() if flag not in ("-static", "-fuse-ld=lld")]
    return run(*flags, *WARNINGS, "-S", folder / f"{design.interface.name}.c", "-o", "-")


@pytest.mark.parametrize(("spec", "name"), [("resampling", "demosaic"), ("pipelines", "canny")])
def test_clang_does_not_crash_for_hvx(tmp_path, spec, name):
    shipped = designs(ROOT / f"specs/kernels/{spec}.yaml")[name]
    assert "vmem" in assembly(shipped, tmp_path, BARE["hvx"][0] + " -O3 -fvectorize")


def test_floats_stay_out_of_the_vectors_of_a_later_hvx(tmp_path):
    """They would round otherwise, and qemu 7.2 cannot run them."""
    text = assembly(DESIGNS["floats"], tmp_path, BARE["hvx"][0].replace("-mv67", "-mv69"))
    assert "sfmpy" in text and ".sf" not in text


def test_a_cortex_m7_multiplies_a_product_in_pairs(tmp_path):
    assert "smlad" in assembly(DESIGNS["product"], tmp_path, BARE["m7-gcc"][0])
