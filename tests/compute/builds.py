"""The ways in which tests build a kernel, and memory with unmapped pages around it."""

import ctypes
import mmap
import os
import struct
import subprocess
import weakref
from pathlib import Path
from unittest import mock

import numpy as np

from ttlgen.runtime import build as building
from ttlgen.runtime.c import CKernel
from ttlgen.runtime.kernel import Kernel
from ttlgen.runtime.kernels import kernel_for, recipes
from ttlgen.runtime.opencl import OpenClKernel
from ttlgen.spec import model

_STRICT = "-Wall -Wextra -Werror"
_SANITISED = f"{_STRICT} -O1 -fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error"
COMPILERS = {
    "gcc": ("gcc", _STRICT),
    "clang": ("clang", f"{_STRICT} -fno-openmp"),
    "gcc-ubsan": ("gcc", _SANITISED),
    "gcc-asan": ("gcc", f"{_STRICT} -O0 -fno-openmp -fsanitize=address"),  # for a process that has its library
    "clang-ubsan": ("clang", f"{_SANITISED} -fno-openmp -DTTLGEN_STREAM_BYTES=0"),  # as if its outputs were huge
    **{name: ("gcc", f"{_STRICT} -DTTLGEN_USE_{name.upper()}") for name in ("generic", "sse2", "avx2", "avx512")},
    "portable": ("gcc", f"{_STRICT} -march=x86-64"),
    "plain": ("gcc", f"{_STRICT} -std=c11 -pedantic-errors"),  # for a spec that says so
    "checked": ("gcc", f"{_STRICT} -O1 -DTTL_CHECKED"),
    "neon": ("gcc", "-O0"),  # this build only supplies the files
}


class Emulated(CKernel):
    """Runs on AArch64, under qemu."""

    __call__ = Kernel.__call__

    def __init__(self, recipe):
        super().__init__(recipe)
        name, folder = self.interface.name, building.build(recipe, "c").folder
        macros = f'-DKERNEL_HEADER="{folder / name}.h"', f"-DKERNEL_ARGS={name}_args", f"-DKERNEL_BATCH={name}_batch"
        sources = Path(__file__).with_name("emulated.c"), folder / f"{name}.c"
        command = f"aarch64-linux-gnu-gcc -O2 -fno-math-errno -static {_STRICT}".split()
        subprocess.run([*command, *macros, *sources, "-lm", "-o", folder / "neon"], check=True)
        self._server = subprocess.Popen(
            ["qemu-aarch64", folder / "neon"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        weakref.finalize(self, self._server.communicate)

    def _call(self, arrays, layout, scalars):
        send, answers, spans = (
            self._server.stdin,
            self._server.stdout,
            list(map(np.lib.array_utils.byte_bounds, arrays)),
        )
        send.write(struct.pack("nn", layout.batches, len(arrays)) + self._args([0] * len(arrays), layout, scalars))
        for name, array, (start, end) in zip(self._names, arrays, spans, strict=True):
            send.write(struct.pack("nnn", self._offsets[name], array.ctypes.data - start, end - start))
            send.write(ctypes.string_at(start, end - start))
        send.flush()
        status = answers.read(1)
        assert status, "the kernel crashed"
        for start, end in spans:
            ctypes.memmove(start, answers.read(end - start), end - start)
        return status[0]


def build(spec, name, how):
    """`how` is one of COMPILERS, or opencl, or else gpu or cpu for that schedule on whatever OpenCL device there is."""
    recipe = next(recipe for recipe in recipes(model.load(spec)) if recipe.design.interface.name == name)
    compiler, flags = COMPILERS.get(how, COMPILERS["gcc"])
    with mock.patch.dict(os.environ, CC=compiler, CFLAGS=flags):
        if how in ("gpu", "cpu"):
            return OpenClKernel(recipe, as_gpu=how == "gpu")
        if how == "neon":
            return Emulated(recipe)
        return kernel_for(recipe, "c" if how in COMPILERS else "opencl")


def fenced(size, at_end):
    """Bytes that start just after, or end just before, a page that may not be touched."""
    page = mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, -(-size // page) * page + 2 * page), np.uint8)
    for fence in (whole[:page], whole[-page:]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), ctypes.c_size_t(page), 0) == 0
    return whole[-page - size : -page] if at_end else whole[page : page + size]
