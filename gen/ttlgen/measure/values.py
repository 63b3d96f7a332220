"""Element values in NumPy. A 16-bit float is worked on as the float that it equals."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ttlgen.language.arithmetic import is_packed
from ttlgen.spec.types import ElementType

Array = NDArray[Any]

erf = np.vectorize(math.erf, otypes=[float])


def working_type(element: ElementType) -> np.dtype[Any]:
    return np.dtype("float32" if is_packed(element) else element.numpy)


def stored(array: Array, element: ElementType) -> Array:
    """As a kernel takes the values."""
    if element.name != "bfloat16":
        return array.astype(element.numpy)
    bits = array.astype(np.float32).view(np.uint32)
    nearest = np.where(np.isnan(array), 0x7FC0, (bits + 0x7FFF + (bits >> 16) % 2) >> 16)
    return nearest.astype(np.uint16)


def loaded(array: Array, element: ElementType) -> Array:
    if element.name == "bfloat16":
        return (array.astype(np.uint32) << 16).view(np.float32)
    return array.astype(working_type(element))


def rounded(array: Array, element: ElementType) -> Array:
    """Converted to the type: integers wrap, and floats round."""
    return loaded(stored(array, element), element)


def is_subnormal(array: Array) -> Array:
    result: Array = (array != 0) & (np.abs(array) < np.finfo(array.dtype).smallest_normal)
    return result


def truncated(array: Array, element: ElementType) -> Array:
    """Floats as integers: truncated and clamped, with NaN as 0."""
    limits = np.iinfo(element.numpy)
    is_high = array >= float(limits.max + 1)
    tame = np.where(is_high | np.isnan(array), 0, np.maximum(array, limits.min))
    return np.where(is_high, limits.max, tame.astype(element.numpy))


def random(generator: np.random.Generator, shape: tuple[int, ...], element: ElementType, *, extreme: bool) -> Array:
    """Mostly modest values. `extreme` adds those at the ends of the type, and for floats infinities and NaN."""
    if element.kind == "float":
        array = generator.standard_normal(shape) * generator.choice((1, 1, 10, 200) if extreme else (1, 3), shape)
        array = np.where(generator.random(shape) < 0.1, np.rint(2 * array) / 2, array)
        special = generator.choice((0, np.inf, -np.inf, np.nan, 3e9, -1e19), shape)
        with np.errstate(over="ignore"):
            return rounded(np.where(generator.random(shape) < 0.01 * extreme, special, array), element)
    limits = np.iinfo(element.numpy)
    bound = limits.max if extreme or element.size == 1 else 1000
    array = generator.integers(max(limits.min, -bound - 1), bound, shape, limits.dtype, endpoint=True)
    special = generator.choice(np.array((0, 1, limits.min, limits.max, -1 if limits.min else 2), limits.dtype), shape)
    return np.where(generator.random(shape) < 0.2 * extreme, special, array)
