"""The kernels and targets that a command was asked to measure."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ttlgen.errors import Error, every_error
from ttlgen.runtime.build import Recipe, recipe_of
from ttlgen.spec.model import Spec, check_kernel_names, load_all
from ttlgen.spec.schema import Target


class Selected(NamedTuple):
    spec: Spec
    recipe: Recipe
    target: Target

    @property
    def name(self) -> str:
        return str(self.recipe.design.interface.name)


class Selection(NamedTuple):
    specs: list[Spec]
    kernels: list[Selected]


def select(paths: Sequence[Path], only: Target | None, names: Sequence[str] | None, tuned: bool = True) -> Selection:
    """The kernels of these names, or all, on each of their spec's targets or on only this one."""
    chosen: list[Selected] = []
    try:
        with every_error() as guard:
            specs = load_all(paths, guard, tuned=tuned)
            for spec in specs:
                targets = [target for target in spec.targets if only in (None, target)]
                for name, written in (each for each in spec.functions.items() if not names or each[0] in names):
                    with guard():
                        recipe = recipe_of(name, written, spec.style)
                        chosen += (Selected(spec, recipe, target) for target in targets)
    except ExceptionGroup as found:  # nothing will be built, so look for the errors that only a build finds
        with every_error(each for each in found.exceptions if isinstance(each, Error)) as guard:
            for recipe, group in itertools.groupby(chosen, lambda each: each.recipe):
                with guard():
                    list(recipe.design.outputs([each.target for each in group]))
    check_kernel_names(specs, names or ())
    return Selection(specs, chosen)
