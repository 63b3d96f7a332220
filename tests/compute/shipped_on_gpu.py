"""For Oclgrind: runs the GPU schedules of some shipped kernels on small trials, with aligned rows and without."""

from pathlib import Path

from ttlgen import default_queue
from ttlgen.measure.operators.compute import Case, trials
from ttlgen.runtime.kernels import recipes
from ttlgen.runtime.opencl import OpenClKernel
from ttlgen.spec import model

SPECS = Path(__file__).parents[2] / "specs"
CASES = Case((1, 1, 1)), Case((32, 5, 1)), Case((37, 6, 1), gap=3, start=1, extreme=True)

for file, name in ("edges", "edges"), ("kernels/rows", "softmax_half"), ("kernels/resampling", "nv12_to_rgb"):
    recipe = next(each for each in recipes(model.load(SPECS / f"{file}.yaml")) if each.design.interface.name == name)
    kernel = OpenClKernel(recipe, as_gpu=True)
    for trial in trials(recipe.design, CASES):
        assert not (problem := trial.run(kernel, default_queue())), f"{name} {problem}"
print("passed on", default_queue().device.name)
