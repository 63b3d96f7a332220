"""Generates tiling libraries and tuned kernels for C and OpenCL from YAML specs."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ttlgen.errors import Error

if TYPE_CHECKING:
    from ttlgen.runtime.kernel import Kernel
    from ttlgen.runtime.kernels import Kernels

__all__ = ["Error", "default_queue", "kernel", "load"]
__version__ = "0.1.0"


def load(
    spec: str | PathLike[str] | Mapping[str, Any], target: Literal["c", "opencl"] = "c", *, queue: Any = None
) -> "Kernels":
    """The kernels of a spec, which is a path or a mapping. Each is compiled when it is first asked for, and cached.

    `queue` is the pyopencl queue on which arrays on the host are processed. Without it, that is `default_queue()`.
    """
    from ttlgen.runtime.kernels import Kernels  # generating needs no NumPy
    from ttlgen.spec import inline, model

    loaded = model.of_tree(inline.tree(spec)) if isinstance(spec, Mapping) else model.load(Path(spec))
    return Kernels(loaded, target, queue)


def kernel(
    compute: str | None = None,
    *,
    name: str = "unnamed",
    target: Literal["c", "opencl"] = "c",
    queue: Any = None,
    **keys: Any,
) -> "Kernel":
    """Compiles one kernel, from any keys that it could have in a spec.

    >>> blur = kernel("dst = (src(-1,0) + src + src(1,0)) / 3;", inputs={"src": "uchar"}, outputs={"dst": "uchar"})
    >>> matmul = kernel(op="gemm", type="float", target="opencl")
    """
    from ttlgen.spec import inline

    body = inline.tree(keys if compute is None else {"compute": compute, **keys})
    (found,) = load({"kernels": {name: body}}, target, queue=queue).values()
    return found


def default_queue() -> Any:
    """A pyopencl queue on the device that PYOPENCL_CTX chooses, or else on the first that works."""
    from ttlgen.runtime import devices

    return devices.default_queue()
