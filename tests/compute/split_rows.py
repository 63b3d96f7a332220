"""Reduces rows in several launches, on a device that seems large. For Oclgrind: split_rows.py SPEC LAUNCHES"""

import sys
from pathlib import Path
from unittest import mock

import pyopencl as cl

from ttlgen import default_queue
from ttlgen.measure.operators.compute import Case, trials
from ttlgen.runtime.kernels import recipes
from ttlgen.runtime.opencl import OpenClKernel
from ttlgen.spec import model

SCHEDULE = {"gpu": {"columns": 4, "chunks": 1, "group": 32}}  # so that a row of a few thousand is long


def check(spec, launches, cases):
    (recipe,) = recipes(model.load(spec))
    kernel = OpenClKernel(recipe, as_gpu=True)
    with mock.patch.object(cl.Device, "max_compute_units", 8):
        for trial in trials(recipe.design, cases):
            assert not (problem := trial.run(kernel, default_queue())), problem
            assert len(kernel.last_events) == launches


if __name__ == "__main__":
    check(Path(sys.argv[1]), int(sys.argv[2]), (Case((3101, 2, 1), start=1),))
    print("passed on", default_queue().device.name)
