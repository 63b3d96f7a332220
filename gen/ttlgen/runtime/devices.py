"""Finds the OpenCL device to use."""

import functools
import os
import warnings
from typing import Any

import pyopencl as cl

from ttlgen.errors import Error
from ttlgen.plan.launches import MIN_RUSTICL

_process_that_started_opencl = functools.cache(os.getpid)


def default_queue() -> Any:
    check_not_forked()
    return _default_context_and_queue()[1]


def check_not_forked() -> None:
    """A driver's threads stay behind in the parent, so a child would wait for them for ever."""
    if _process_that_started_opencl() != os.getpid():
        raise Error("ttlgen", "OpenCL does not survive fork; start worker processes with multiprocessing's 'spawn'")


def built(context: Any, device: Any, source: str, options: str = "") -> Any:
    with warnings.catch_warnings():  # NVIDIA's and Intel's compilers leave a harmless notice in every log
        warnings.filterwarnings("ignore", "Non-empty compiler output", cl.CompilerWarning)
        return cl.Program(context, source).build(options, [device])


def context_of(queue: Any) -> Any:
    """Hold this for as long as the queue. On Intel's runtime, a queue does not keep its context alive."""
    try:
        return queue.context
    except cl.Error:
        raise Error("ttlgen", "the queue's context has been freed; keep it in a variable of its own") from None


def rusticl_version(device: Any) -> int:
    """The major version of Mesa, or 0 on another platform."""
    return int(device.driver_version.partition(".")[0]) if device.platform.name == "rusticl" else 0


def all_devices() -> list[Any]:
    try:
        return [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error:  # how the loader says that it has no drivers
        return []


def context_and_queue(device: Any) -> tuple[Any, Any]:
    """Raises an Error if the device does not work."""
    if 0 < rusticl_version(device) < MIN_RUSTICL:
        raise Error("ttlgen", f"Mesa's rusticl gives wrong results before {MIN_RUSTICL}.0")
    try:
        context = cl.Context([device])
        # A PoCL that is older than the processor cannot build even this.
        built(context, device, "__kernel void nothing(long size) {}", "-cl-std=CL1.2")
        return context, cl.CommandQueue(context)
    except cl.Error as error:
        raise Error("ttlgen", str(error)) from None


@functools.cache
def _default_context_and_queue() -> tuple[Any, Any]:
    """The cache holds the context, for the reason that `context_of` gives."""
    problems = ""
    for device in _candidates():
        try:
            return context_and_queue(device)
        except Error as error:
            problems += f"\n{device.name} does not work: {error.message}"
    raise Error("ttlgen", f"there is no working OpenCL device; to get one, run: ttlgen install-opencl{problems}")


def _candidates() -> list[Any]:
    if choice := os.environ.get("PYOPENCL_CTX"):
        try:
            return list(cl.choose_devices(interactive=False))
        except (cl.Error, RuntimeError) as error:
            raise Error("ttlgen", f"there is no OpenCL device for PYOPENCL_CTX={choice} ({error})") from None
    return all_devices()
