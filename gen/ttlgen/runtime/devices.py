"""Finds the OpenCL device to use."""

import functools
import os
from typing import Any

import pyopencl as cl

from ttlgen.errors import Error

_process_that_started_opencl = functools.cache(os.getpid)


def default_queue() -> Any:
    check_not_forked()
    return _default_context_and_queue()[1]


def check_not_forked() -> None:
    """A driver's threads stay behind in the parent, so a child would wait for them for ever."""
    if _process_that_started_opencl() != os.getpid():
        raise Error("ttlgen", "OpenCL does not survive fork; start worker processes with multiprocessing's 'spawn'")


@functools.cache
def _default_context_and_queue() -> tuple[Any, Any]:
    """On Intel's runtime, a queue does not keep its context alive."""
    problems = ""
    for device in _candidates():
        try:
            context = cl.Context([device])
            cl.Program(context, "__kernel void nothing(void) {}").build()  # a PoCL older than the processor cannot
            return context, cl.CommandQueue(context)
        except cl.Error as error:
            problems += f"\n{device.name} does not work: {error}"
    raise Error("ttlgen", f"there is no working OpenCL device; to get one, run: ttlgen install-opencl{problems}")


def _candidates() -> list[Any]:
    if choice := os.environ.get("PYOPENCL_CTX"):
        try:
            return list(cl.choose_devices(interactive=False))
        except (cl.Error, RuntimeError) as error:
            raise Error("ttlgen", f"there is no OpenCL device for PYOPENCL_CTX={choice} ({error})") from None
    try:
        return [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error:  # how the loader says that it has no drivers
        return []
