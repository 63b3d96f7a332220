"""The ways in which tests build a kernel, and memory with unmapped pages around it."""

import ctypes
import mmap
import os
from unittest import mock

import numpy as np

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
}


def build(spec, name, how):
    """`how` is one of COMPILERS, or opencl, or else gpu or cpu for that schedule on whatever OpenCL device there is."""
    recipe = next(recipe for recipe in recipes(model.load(spec)) if recipe.design.interface.name == name)
    compiler, flags = COMPILERS.get(how, COMPILERS["gcc"])
    with mock.patch.dict(os.environ, CC=compiler, CFLAGS=flags):
        if how in ("gpu", "cpu"):
            return OpenClKernel(recipe, as_gpu=how == "gpu")
        return kernel_for(recipe, "c" if how in COMPILERS else "opencl")


def fenced(size, at_end):
    """Bytes that start just after, or end just before, a page that may not be touched."""
    page = mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, -(-size // page) * page + 2 * page), np.uint8)
    for fence in (whole[:page], whole[-page:]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), ctypes.c_size_t(page), 0) == 0
    return whole[-page - size : -page] if at_end else whole[page : page + size]
