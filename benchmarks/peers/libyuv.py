"""The system's libyuv, which runs on one thread."""

import ctypes
import ctypes.util
import functools
from collections.abc import Callable

import numpy as np


@functools.cache
def library() -> ctypes.CDLL:
    if not (name := ctypes.util.find_library("yuv")):
        raise SystemExit("the benchmarks need libyuv; Debian's package is libyuv-dev")
    return ctypes.CDLL(name)


def bound(function: str, *arguments: np.ndarray | float | ctypes.c_void_p) -> Callable[[], object]:
    """A call whose arguments are converted already. A plane stands for its address and the bytes between its rows.

    For example, `bound("TransposePlane", src, dst, width, height)`. An array of one axis stands for its address alone.
    """
    converted = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            converted.append(argument.ctypes.data_as(ctypes.c_void_p))  # which keeps the array alive
            converted += [ctypes.c_int(argument.strides[0])] * (argument.ndim > 1)
        else:
            converted.append(ctypes.c_float(argument) if isinstance(argument, float) else argument)
    return functools.partial(library()[function], *converted)
