"""Makes a GPU's launch rule split k, with each kernel that can. For Oclgrind: splitting.py SPEC NAME..."""

import sys
from pathlib import Path
from unittest import mock

from ttlgen import default_queue
from ttlgen.measure.operators.gemm import Case, trials
from ttlgen.runtime import program
from ttlgen.runtime.kernels import recipes
from ttlgen.runtime.opencl import OpenClKernel
from ttlgen.spec.model import load

SMALL = (Case((3, 5, 197), alpha=2, beta=3, batches=2, transposed="b", gap=1),)


def splitting_kernels(recipe):
    """Yields one kernel many times. Its device seems large, and to have room for just one of the entries that split."""
    kernel, queue = OpenClKernel(recipe, as_gpu=True), default_queue()
    built, names = kernel._build(queue), kernel.interface.entries
    for part in (name for name in names if name.startswith("gpu_part_")):
        entries = {index: mock.Mock() for index in range(len(names))}
        for index, entry in entries.items():
            entry.get_work_group_info.return_value = 256 if names[index] in (part, "gpu_sum") else 1
        with mock.patch.object(type(queue.device), "max_compute_units", 40):
            built._device = program._described_device(queue.device, True, entries)
        built._planned.cache_clear()
        yield kernel


def check(recipe, cases):
    for kernel in splitting_kernels(recipe):
        for trial in trials(recipe.design, cases):
            assert trial.run(kernel, default_queue()) is None
            assert len(kernel.last_events) == 2


if __name__ == "__main__":
    for each in recipes(load(Path(sys.argv[1]))):
        if each.design.interface.name in sys.argv[2:]:
            check(each, SMALL)
            print("passed on", default_queue().device.name)
