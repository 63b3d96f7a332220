"""Runs a kernel's C function in a program of its own, which may be built for a sanitizer or another processor."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
from numpy.lib.array_utils import byte_bounds

from processors import libraries
from toolchain import WARNINGS, run, write_kernels
from ttlgen.emit.generate import generate
from ttlgen.runtime.c import HostKernel
from ttlgen.runtime.kernel import format_of

HERE = Path(__file__).parent


def build(design, folder, compiler, *flags):
    write_kernels(folder, generate(list(design.outputs(["c"]))))
    return link(design, folder, compiler, *flags, "-include", folder / f"{design.interface.name}.c")


def link(design, folder, compiler, *flags):
    """`flags` bring in the kernel."""
    interface = design.interface
    members = [f"NUMBER({size})" for size in interface.sizes]
    for operand in interface.operands:
        members.append(f"TENSOR({operand.name}{'.data' if operand.fields else ''})")
        members += [f"NUMBER({operand.name}.{field})" for field in operand.fields]
    members += [f"SCALAR({scalar.name})" for scalar in interface.scalars]
    name = interface.name
    members += [f"SCRATCH({interface.scratch},{name.upper()}_SCRATCH_BYTES)"] * (
        interface.plain or "-nostdlib" in flags
    )
    defines = [f"-DFUNCTION={name}_batch", f"-DARGS={name}_args", f"-DMEMBERS={' '.join(members)}"]
    sources = ["-include", folder / f"{name}.h", HERE / "serve.c"]
    run(
        compiler,
        *WARNINGS,
        "-fno-math-errno",
        *flags,
        *defines,
        *sources,
        *libraries(" ".join(map(str, flags))),
        "-o",
        folder / name,
    )
    return folder / name


class Served(HostKernel):
    """Sends each call to serve.c. Every tensor gets an allocation of just its own span."""

    def __init__(self, design, *command):
        super().__init__(design)
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def pack(self, **given):
        """serve.c cannot, so the array stands for itself."""
        return next(iter(given.values()))

    def _call(self, arrays, layout, scalars):
        message, spans = [np.int64([layout.batches, *layout.sizes])], []
        for name, array in zip(self._names, arrays, strict=True):
            start, end = byte_bounds(array) if array.size else (array.ctypes.data,) * 2
            spans.append(memoryview((ctypes.c_char * (end - start)).from_address(start)))
            message += [np.int64([end - start, array.ctypes.data - start]), spans[-1], np.int64(layout.fields[name])]
        for scalar, value in zip(self.interface.scalars, scalars, strict=True):
            message.append(np.array(value, format_of(scalar)))
        self.process.stdin.write(b"".join(part.tobytes() for part in message))
        self.process.stdin.flush()
        status = self.process.stdout.read(1)
        assert status, "the program died"
        for span in spans:
            self.process.stdout.readinto(span)
        return ord(status)
