"""One run of a kernel on arrays that are surrounded by guard bytes."""

import os
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ttlgen.measure import values
from ttlgen.measure.values import Array
from ttlgen.runtime.kernel import Kernel
from ttlgen.spec.kernel import Parameter
from ttlgen.spec.types import ElementType

_GUARD_BYTES = 256


class Expected(NamedTuple):
    """The range in which each element may lie, and where it may be NaN."""

    element: ElementType
    least: Array
    most: Array
    may_be_nan: Array
    if_flushed: "Expected | None" = None  # a wider one, for a device that flushes subnormals

    @classmethod
    def around(cls, element: ElementType, outcomes: list[Array], flushed: Sequence[Array] = ()) -> "Expected":
        least, most = np.fmin.reduce(outcomes), np.fmax.reduce(outcomes)
        if element.kind == "float":
            with np.errstate(all="ignore"):
                spread = np.nan_to_num(most - least, posinf=0)
                least, most = least - spread, most + spread
        if_flushed = cls.around(element, [*outcomes, *flushed]) if flushed else None
        return cls(element, least, most, np.logical_or.reduce(np.isnan(outcomes)), if_flushed)


class Guarded:
    """An array inside random bytes. `gaps` are the elements that follow each run of each axis."""

    def __init__(self, generator: np.random.Generator, content: Array, gaps: tuple[int, ...], start: int) -> None:
        self.shape, self.dtype, size = content.shape, content.dtype, content.itemsize
        strides: list[int] = []
        for length, gap in zip(reversed(content.shape), reversed(gaps), strict=True):
            strides.insert(0, size)
            size = size * length + gap * content.itemsize
        self.strides, self.offset = tuple(strides), _GUARD_BYTES + start * content.itemsize
        self.memory = generator.integers(0, 256, self.offset + size + _GUARD_BYTES, np.uint8)
        self.view(self.memory)[...] = content

    def view(self, memory: Array) -> Array:
        return np.ndarray(self.shape, self.dtype, memory, self.offset, self.strides)


class RandomParameters:
    """Values for a kernel's params: as the reference and the kernel take them. Loops count to `small` ones."""

    def __init__(
        self,
        generator: np.random.Generator,
        parameters: Iterable[Parameter],
        start: int,
        *,
        extreme: bool = False,
        small: Container[object] = (),
    ) -> None:
        self.arguments: dict[str, Any] = {}
        self.arrays: dict[str, Guarded] = {}
        self.scalars: dict[str, Any] = {}
        for parameter in parameters:
            name, element = str(parameter.name), parameter.element
            value = values.random(generator, (parameter.size or 1,), element, extreme=extreme)
            if parameter in small:
                value = generator.integers(0, 6, value.shape).astype(value.dtype)
            if parameter.size:
                self.arguments[name] = value
                self.arrays[name] = Guarded(generator, values.stored(value, element), (0,), start)
            else:
                self.arguments[name], self.scalars[name] = value[0], value.item()


@dataclass(frozen=True)
class Trial:
    title: str
    arrays: Mapping[str, Guarded]
    scalars: Mapping[str, Any]
    expected: Mapping[str, Expected]
    packed: str | None = None  # the array that the kernel packs first

    def run(self, kernel: Kernel, queue: Any = None) -> str | None:
        """What went wrong first, if anything did. With a queue, the arrays are on its device."""
        after = self._on_device(kernel, queue) if queue else self._on_host(kernel)
        for name, array in self.arrays.items():
            memory = after[name]
            if expected := self.expected.get(name):
                if expected.if_flushed and queue and _flushes_subnormals(queue.device):
                    expected = expected.if_flushed
                if problem := _first_wrong(name, array.view(memory), expected):
                    return f"{self.title}: {problem}"
                array.view(memory)[...] = array.view(array.memory)
            if (changed := np.flatnonzero(memory != array.memory)).size:
                return f"{self.title}: byte {changed[0] - array.offset} of '{name}' is no output, but changed"
        return None

    def _call(self, kernel: Kernel, views: dict[str, Any]) -> None:
        packed = {self.packed: kernel.pack(**{self.packed: views[self.packed]})} if self.packed else {}
        kernel(**views | packed, **self.scalars)

    def _on_host(self, kernel: Kernel) -> dict[str, Array]:
        memories = {name: array.memory.copy() for name, array in self.arrays.items()}
        self._call(kernel, {name: array.view(memories[name]) for name, array in self.arrays.items()})
        return memories

    def _on_device(self, kernel: Kernel, queue: Any) -> dict[str, Array]:
        from pyopencl import array as cl

        memories = {name: cl.to_device(queue, array.memory) for name, array in self.arrays.items()}
        views = {
            name: cl.Array(queue, a.shape, a.dtype, strides=a.strides, data=memories[name].data, offset=a.offset)
            for name, a in self.arrays.items()
        }
        self._call(kernel, views)
        return {name: memory.get() for name, memory in memories.items()}


def _flushes_subnormals(device: Any) -> bool:
    """Whether OpenCL allows it to. Even then, some operations may keep them."""
    from pyopencl import device_fp_config

    is_asked_to = "-cl-denorms-are-zero" in os.environ.get("PYOPENCL_BUILD_OPTIONS", "")
    return is_asked_to or not device.single_fp_config & device_fp_config.DENORM


def _first_wrong(name: str, array: Array, expected: Expected) -> str | None:
    got = values.loaded(array, expected.element)
    is_right = np.where(np.isnan(got), expected.may_be_nan, (expected.least <= got) & (got <= expected.most))
    if is_right.all():
        return None
    at = tuple(np.argwhere(~is_right)[0])
    least, most = expected.least[at], expected.most[at]
    wanted = f"from {least!s} to {most!s}" if least < most else str(least)
    return f"{name}[{', '.join(map(str, at))}] is {got[at]!s}, but should be {wanted}"
