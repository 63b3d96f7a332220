"""Reads the sizes and strides of a copy, pad or scale off its arrays."""

from collections.abc import Mapping

from ttlgen.kernels.move.copy import CopyDesign
from ttlgen.kernels.move.resized import Resized
from ttlgen.kernels.move.units import RANK
from ttlgen.runtime.compute import ComputeBinder
from ttlgen.runtime.layout import Layout, Placed, Shape, dense


class CopyBinder:
    def __init__(self, design: CopyDesign) -> None:
        self._element_size = design.element.size

    def __call__(self, arrays: Mapping[str, Placed]) -> Layout:
        src = arrays["src"]
        dst = arrays.get("dst") or dense(src.shape, self._element_size)
        if len(dst.shape) > RANK:
            raise ValueError(f"a copy has at most {RANK} dimensions, but the shape is {dst.shape}")
        pairs = zip(reversed(src.shape), reversed(dst.shape), strict=False)
        if len(src.shape) > len(dst.shape) or any(given not in (1, wanted) for given, wanted in pairs):
            raise ValueError(f"'src' has shape {src.shape}, which does not broadcast to the {dst.shape} of 'dst'")
        sizes = (*reversed(dst.shape), *(1,) * (RANK - len(dst.shape)))
        return Layout(
            sizes, 1, {"src": src.shape, "dst": dst.shape}, {"src": self._strides(src), "dst": self._strides(dst)}
        )

    def _strides(self, array: Placed) -> Shape | None:
        steps = [stride if size > 1 else 0 for size, stride in zip(*array, strict=True)]
        if any(step % self._element_size for step in steps):
            return None
        return *(step // self._element_size for step in reversed(steps)), *(0,) * (RANK + 1 - len(steps))


class ResizedBinder(ComputeBinder):
    def __init__(self, design: Resized) -> None:
        self.program, self.signature, self.kernel = design.outer, design.signature, design.outer.kernel

    def __call__(self, arrays: Mapping[str, Placed]) -> Layout:
        if "dst" not in arrays:
            raise ValueError(f"{self.kernel.name} needs 'dst', whose shape gives the size of the result")
        return super().__call__(arrays)
