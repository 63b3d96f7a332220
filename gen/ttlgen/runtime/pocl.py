"""Installs conda-forge's PoCL, an OpenCL driver for CPUs, with no root."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import pyopencl as cl

from ttlgen.errors import Error

_PACKAGE = "pocl-cpu >=7.1"
_LIBRARIES = Path(cl.__file__).with_name(".libs")  # the loader in pyopencl's wheels also finds the drivers named here


def install_unless_needless(folder: Path) -> str:
    """Returns the name of the device that works."""
    if name := _device_name():
        return name
    if sys.platform != "linux" or not _LIBRARIES.is_dir():
        raise Error("ttlgen", "this needs Linux and PyPI's pyopencl; otherwise get PoCL from your package manager")
    folder = folder.absolute()
    asyncio.run(_download(folder))
    shutil.copyfile(folder / "etc/OpenCL/vendors/pocl.icd", _LIBRARIES / "ttlgen-pocl.icd")
    if name := _device_name():
        return name

    # NumPy loads the system's C++ library, which may be too old for PoCL. So have Python load PoCL's own first.
    library, at_start = str(folder / "lib/libstdc++.so.6"), _LIBRARIES.parents[1] / "ttlgen-pocl.pth"
    at_start.write_text(f"import ctypes, os; os.path.exists({library!a}) and ctypes.CDLL({library!a})\n")
    if name := _device_name():
        return name
    at_start.unlink()
    raise Error(folder, "PoCL is installed but does not work; is PYOPENCL_CTX or POCL_DEVICES set?")


async def _download(folder: Path) -> None:
    import rattler

    try:
        packages = await rattler.solve(["conda-forge"], [_PACKAGE], virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(packages, folder, show_progress=sys.stderr.isatty())
    except Exception as error:  # rattler's have no common base
        raise Error("ttlgen", f"could not install {_PACKAGE} from conda-forge: {error}") from None


def _device_name() -> str:
    """Asks a new process, since a loader looks for drivers only once. Empty if no device works."""
    script = "import ttlgen; print(ttlgen.default_queue().device.name)"
    return subprocess.run([sys.executable, "-Pc", script], capture_output=True, text=True, check=False).stdout.strip()
