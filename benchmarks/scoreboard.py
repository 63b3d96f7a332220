"""Runs every benchmark that needs no arguments of its own, and prints all the tables as one Markdown page.

The OpenCL device is the one that PYOPENCL_CTX selects. If one benchmark fails, the rest go on.
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
PORTABLE = {"CFLAGS": "-march=x86-64" if os.uname().machine == "x86_64" else "-march=armv8-a"}
BUILDS = [
    {"CC": cc} | flags | threads for cc in ("gcc", "clang") for flags in ({}, PORTABLE) for threads in (ONE_THREAD, {})
]

RUNS = [
    *(("kernels.py", build) for build in BUILDS),
    ("kernels.py --target opencl", {}),
    *((f"ttl_stencils.py {target}", {}) for target in ("gcc", "clang", "opencl")),
    *((f"buffered_kernels.py {target}", {}) for target in ("c", "opencl")),
    ("acl_copy.py", {}),
    ("moves.py copy pad scale --target c", ONE_THREAD),
    ("moves.py copy pad scale --target opencl", {}),
    *((f"gemm.py {table}", {}) for table in ("c", "small", "fused", "types", "opencl")),
]


def main():
    failures = 0
    for command, variables in RUNS:
        print("\n##", *(f"{name}={value}" for name, value in variables.items()), command, end="\n\n", flush=True)
        script, *arguments = command.split()
        failures += subprocess.call([sys.executable, HERE / script, *arguments], env=os.environ | variables) != 0
    sys.exit(f"{failures} benchmark(s) failed" if failures else 0)


if __name__ == "__main__":
    main()
