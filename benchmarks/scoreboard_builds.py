"""The builds that the scoreboard times."""

import os
import platform
from typing import NamedTuple

from results import FAMILIES

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
BASELINE = "-march=x86-64" if platform.machine() == "x86_64" else "-march=armv8-a"
USUAL_SHAPES = tuple(family for family in FAMILIES if family != "shapes")


class Build(NamedTuple):
    title: str
    target: str
    variables: dict[str, str]
    families: tuple[str, ...] = tuple(FAMILIES)

    @property
    def environment(self) -> dict[str, str]:
        """Without inherited settings for OpenBLAS, which can hold it to narrower vectors than the processor's."""
        return {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")} | self.variables


BUILDS = {
    "gcc": Build("C, one core", "c", {"CC": "gcc"} | ONE_THREAD),
    "clang": Build("C, one core, clang", "c", {"CC": "clang"} | ONE_THREAD, USUAL_SHAPES),
    "portable": Build("C, one core, portable", "c", {"CC": "gcc", "CFLAGS": BASELINE} | ONE_THREAD, USUAL_SHAPES),
    "threads": Build("C, all cores", "c", {"CC": "gcc"}, tuple(family for family in FAMILIES if family != "compile")),
    "pocl": Build("OpenCL, CPU", "opencl", {}),
    "gpu": Build("OpenCL, GPU", "opencl", {}),
}
HEADLINE = "gcc", "threads", "pocl", "gpu"  # one for each device, with every kernel
