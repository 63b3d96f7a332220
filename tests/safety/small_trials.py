"""For Oclgrind: small_trials.py SPEC [NAME...] runs both OpenCL schedules of these kernels on verify's small cases."""

import sys
from pathlib import Path

from ttlgen import default_queue
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.runtime.kernels import recipes
from ttlgen.runtime.opencl import OpenClKernel
from ttlgen.spec.model import load

MOST_BYTES = 25_000

spec, *names = sys.argv[1:]
for recipe in recipes(load(Path(spec))):
    if not names or recipe.design.interface.name in names:
        every = trials_of(recipe.design)
        trials = [each for each in every if sum(array.memory.size for array in each.arrays.values()) <= MOST_BYTES]
        assert trials
        for as_gpu in False, True:
            problem = first_problem(OpenClKernel(recipe, as_gpu=as_gpu), "opencl", default_queue(), trials)
            assert not problem, problem
print("passed on", default_queue().device.name)
