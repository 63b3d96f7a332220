"""The kernels of one spec, ready to call."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from ttlgen.runtime.build import Recipe, recipe_of
from ttlgen.runtime.kernel import Kernel
from ttlgen.spec import model, schema


class Kernels(Mapping[str, Kernel]):
    def __init__(self, spec: model.Spec, target: schema.Target, queue: Any = None) -> None:
        if target not in ("c", "opencl"):
            raise ValueError(f"unknown target {target!r}; allowed: c, opencl")
        self._target, self._queue = target, queue
        if queue is not None and target == "opencl":
            from ttlgen.runtime.devices import context_of

            self._context = context_of(queue)
        for warning in spec.warnings:
            warnings.warn(warning, stacklevel=3)
        self._recipes = {str(each.design.interface.name).removeprefix(spec.prefix): each for each in recipes(spec)}
        self._built: dict[str, Kernel] = {}

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._built:
            if name not in self._recipes:
                raise KeyError(f"no kernel is called {name!r}; the spec has {', '.join(self._recipes) or 'none'}")
            self._built[name] = kernel_for(self._recipes[name], self._target, self._queue)
        return self._built[name]

    def __repr__(self) -> str:
        return f"<ttlgen kernels on {self._target}: {', '.join(self) or 'none'}>"

    def __contains__(self, name: object) -> bool:
        return name in self._recipes

    def __iter__(self) -> Iterator[str]:
        return iter(self._recipes)

    def __len__(self) -> int:
        return len(self._recipes)


def recipes(spec: model.Spec) -> list[Recipe]:
    return [recipe_of(name, written, spec.style) for name, written in spec.functions.items()]


def kernel_for(recipe: Recipe, target: schema.Target, queue: Any = None, as_gpu: bool | None = None) -> Kernel:
    if target == "c":
        from ttlgen.runtime.c import CKernel

        return CKernel(recipe)
    from ttlgen.runtime.opencl import OpenClKernel

    return OpenClKernel(recipe, queue, as_gpu)
