"""Gives NumPy's OpenBLAS its widest kernels. It must be imported before NumPy.

On a processor that it does not know, such as a Zen 5 in a virtual machine, it takes AVX2 and runs at half speed.
"""

import os
from pathlib import Path

_INFO = Path("/proc/cpuinfo")

if _INFO.exists() and "avx512vl" in _INFO.read_text():
    os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
