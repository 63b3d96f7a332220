"""Generates tiling libraries and tuned kernels for C and OpenCL from YAML specs."""

from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from ttlgen.errors import Error

if TYPE_CHECKING:
    from ttlgen.runtime.kernels import Kernels

__all__ = ["Error", "default_queue", "load"]
__version__ = "0.1.0"


def load(spec: str | PathLike[str], target: Literal["c", "opencl"] = "c", *, queue: Any = None) -> "Kernels":
    """The kernels of a spec, by name. Each is compiled when it is first asked for, and cached on disk.

    `queue` is the pyopencl queue on which NumPy arrays are processed. Without it, that is `default_queue()`.
    """
    from ttlgen.runtime.kernels import Kernels  # generating needs no NumPy

    return Kernels(spec, target, queue)


def default_queue() -> Any:
    """A pyopencl queue on the device that PYOPENCL_CTX chooses, or else on the first that works."""
    from ttlgen.runtime import devices

    return devices.default_queue()
