"""Sends a call straight to a C function if one with the same names, types, shapes and strides has been checked."""

import ctypes
import functools
import operator
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ttlgen.runtime.build import build_support

_MAX_PLANS = 1024


class Slot(NamedTuple):
    """An argument's place in the struct. `maker` turns a scalar into bytes, or allocates an output."""

    offset: int
    maker: Callable[..., object] | None


class Plan(NamedTuple):
    """As shortcut.c reads it."""

    function_and_offsets: bytes
    struct: bytes
    makers: tuple[Callable[..., object] | None, ...]
    pick_outputs: Callable[[Any], object]
    kept_alive: object  # the objects whose addresses are in the plan's key


class Shortcut:
    """`call` passes whatever it has no plan for, and whatever fails, on to `general`."""

    def __init__(self, function: Any, general: Callable[..., Any], outputs: Sequence[str]) -> None:
        self._function, self._outputs = _address(function), outputs
        self._plans: dict[bytes, Plan] = {}
        self.call: Callable[..., Any] = _library().new_shortcut((self._plans, general))

    def knows(self, given: dict[str, Any]) -> bool:
        return _library().describe(given) in self._plans

    def remember(self, given: dict[str, Any], args: bytes, batches: int, slots: Mapping[str, Slot]) -> None:
        """`args` is the struct, in which a later call replaces what `slots` lists."""
        if not (key := _library().describe(given)):
            return
        if len(self._plans) >= _MAX_PLANS:
            self._plans.clear()
        names = list(dict.fromkeys([*given, *self._outputs]))
        self._plans[key] = Plan(
            struct.pack(f"Pn{len(names)}n", self._function, batches, *(slots[name].offset for name in names)),
            args,
            tuple(slots[name].maker for name in names),
            operator.itemgetter(*map(names.index, self._outputs)),
            [(type(value), getattr(value, "dtype", None)) for value in given.values()],
        )


@functools.cache
def _library() -> ctypes.CDLL:
    source = Path(__file__).with_suffix(".c")
    library = build_support(source)
    needed = re.findall(r"\(\*(Py\w+)\)", source.read_text(encoding="utf-8"))
    (ctypes.c_void_p * len(needed)).in_dll(library, "python")[:] = [_address(ctypes.pythonapi[name]) for name in needed]
    for name, value in {"none": None, "ndarray": np.ndarray, "exception": Exception}.items():
        ctypes.c_void_p.in_dll(library, name).value = id(value)
    ctypes.c_ssize_t.in_dll(library, "header_bytes").value = object.__basicsize__
    for function in library.describe, library.new_shortcut:
        function.argtypes, function.restype = [ctypes.py_object], ctypes.py_object
    return library


def _address(function: Any) -> int | None:
    return ctypes.cast(function, ctypes.c_void_p).value
