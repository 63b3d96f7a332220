"""Runs jobs in C and in OpenCL.

As a script, for Oclgrind or a GPU: ttl_hosts.py COUNT WIDEST [OPTION...] runs the regressions and some random jobs.
"""

import contextlib
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
import random_jobs
import ttl_jobs

import ttlgen

HERE = Path(__file__).resolve().parent
OUT = HERE.parents[1] / "out"
COMPILERS = {"gcc": ["-std=c11"], "clang": ["-std=c11"], "g++": ["-x", "c++", "-std=c++11"]}


def run_in_c(program, jobs, emulator=()):
    stream = b""
    for job in jobs:
        arrays = [np.array(job.numbers, np.int32), *job.before]
        sizes = np.array([*(array.nbytes for array in arrays), *job.local_sizes], np.uint32)
        stream += job.program.encode().ljust(32, b"\0") + b"".join(array.tobytes() for array in (sizes, *arrays))
    result = subprocess.run([*emulator, program], input=stream, capture_output=True, check=False)
    assert (result.returncode, result.stderr.decode()) == (0, "")
    ends = np.cumsum([array.size for job in jobs for array in job.before])
    parts = np.split(np.frombuffer(result.stdout, np.uint8), ends)
    for job, a, b in zip(jobs, parts[::2], parts[1::2], strict=False):
        job.check(a, b)


def check_in_c(program, emulator=(), count=50):
    """Runs the regressions, and then `count` random jobs of each kind."""
    run_in_c(program, list(itertools.chain(*ttl_jobs.regressions().values())), emulator)
    random_jobs.check(lambda jobs: run_in_c(program, jobs, emulator), count, widest=300)


class Device:
    def __init__(self, source, *options, include=OUT):
        self.queue = ttlgen.default_queue()
        with contextlib.chdir(HERE):  # PoCL cannot take an include path with spaces, so keep the paths relative
            options = ["-I", os.path.relpath(include), "-I", ".", *options]
            program = cl.Program(self.queue.context, source).build(options, cache_dir=False)
        self.kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}

    def call(self, name, arrays, local_sizes=(), groups=1, group=(1, 1, 1)):
        """What the arrays hold after a launch."""
        buffers = [cl.Buffer(self.queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in arrays]
        size = (groups * group[0], *group[1:])
        self.kernels[name](self.queue, size, group, *buffers, *map(cl.LocalMemory, local_sizes))
        results = [np.empty_like(array) for array in arrays]
        for result, buffer in zip(results, buffers, strict=True):
            cl.enqueue_copy(self.queue, result, buffer)
        return results

    def run(self, jobs):
        for job in jobs:
            arrays = [np.array(job.numbers, np.int32), *job.before]
            job.check(*self.call(job.program, arrays, job.local_sizes, job.groups, job.group)[1:])


def main(count, widest, *options):
    source = '#ifdef EXTENDED\n#include "extended_copies.cl"\n#endif\n#include "jobs.h"\n'
    device = Device(source, "-cl-std=CL1.2", *options)
    device.run(itertools.chain(*ttl_jobs.regressions().values()))
    random_jobs.check(device.run, int(count), int(widest), groups=3)
    print("passed on", device.queue.device.name)


if __name__ == "__main__":
    main(*sys.argv[1:])
