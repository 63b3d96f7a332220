"""A constant factor, laid out once for the calls that follow."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ttlgen.operators.layout import Shape


@dataclass(frozen=True, eq=False)
class Packed:
    """Stands for the array that it was made from, in kernels that lay it out alike, on one device."""

    dtype: np.dtype[Any]
    shape: Shape
    strides: Shape = field(repr=False)  # as if it were dense
    memory: Any = field(repr=False)  # a flat array, of NumPy's or of pyopencl's
    packing: int = field(repr=False)  # says what it suits
