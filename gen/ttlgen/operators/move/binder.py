"""Reads the sizes and strides of a copy off its arrays."""

import functools
from collections.abc import Mapping

from ttlgen.operators.layout import Binding, Fields, Layout, Placed, layout_of
from ttlgen.operators.move.units import RANK


def copy_layout(arrays: Mapping[str, Placed], element_size: int) -> Layout:
    src = arrays["src"]
    dst = arrays.get("dst") or src
    if len(dst.shape) > RANK:
        raise ValueError(f"a copy has at most {RANK} dimensions, but the shape is {dst.shape}")
    pairs = zip(reversed(src.shape), reversed(dst.shape), strict=False)
    if len(src.shape) > len(dst.shape) or any(given not in (1, wanted) for given, wanted in pairs):
        raise ValueError(f"'src' has shape {src.shape}, which does not broadcast to the {dst.shape} of 'dst'")
    sizes = (*reversed(dst.shape), *(1,) * (RANK - len(dst.shape)))
    binding = Binding(dst.shape, element_size, functools.partial(_strides, element_size))
    return layout_of(sizes, (), {"src": binding, "dst": binding}, arrays)


def _strides(element_size: int, array: Placed) -> Fields:
    if any(step % element_size for step in array.steps):
        return None
    return *(step // element_size for step in reversed(array.steps)), *(0,) * (RANK + 1 - len(array.shape))
