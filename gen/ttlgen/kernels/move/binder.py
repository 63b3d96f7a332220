"""Reads the sizes and strides of a copy off its arrays."""

from collections.abc import Mapping

from ttlgen.kernels.layout import Layout, Placed, Shape, dense
from ttlgen.kernels.move.units import RANK


def copy_layout(arrays: Mapping[str, Placed], element_size: int) -> Layout:
    src = arrays["src"]
    dst = arrays.get("dst") or dense(src.shape, element_size)
    if len(dst.shape) > RANK:
        raise ValueError(f"a copy has at most {RANK} dimensions, but the shape is {dst.shape}")
    pairs = zip(reversed(src.shape), reversed(dst.shape), strict=False)
    if len(src.shape) > len(dst.shape) or any(given not in (1, wanted) for given, wanted in pairs):
        raise ValueError(f"'src' has shape {src.shape}, which does not broadcast to the {dst.shape} of 'dst'")
    sizes = (*reversed(dst.shape), *(1,) * (RANK - len(dst.shape)))
    fields = {"src": _strides(src, element_size), "dst": _strides(dst, element_size)}
    return Layout(sizes, 1, {"src": src.shape, "dst": dst.shape}, fields)


def _strides(array: Placed, element_size: int) -> Shape | None:
    if any(step % element_size for step in array.steps):
        return None
    return *(step // element_size for step in reversed(array.steps)), *(0,) * (RANK + 1 - len(array.shape))
