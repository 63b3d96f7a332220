"""The kernels and targets that a command was asked to measure."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ttlgen.errors import Error
from ttlgen.runtime.build import Recipe
from ttlgen.runtime.kernels import recipes
from ttlgen.spec.model import Spec
from ttlgen.spec.schema import Target


class Selected(NamedTuple):
    spec: Spec
    recipe: Recipe
    target: Target

    @property
    def name(self) -> str:
        return str(self.recipe.design.interface.name)


def selected(specs: Iterable[Spec], only: Target | None, names: Sequence[str] | None = None) -> list[Selected]:
    every = [Selected(spec, recipe, target) for spec in specs for recipe in recipes(spec) for target in spec.targets]
    known = dict.fromkeys(each.name for each in every)
    if unknown := [name for name in names or () if name not in known]:
        raise Error("ttlgen", f"no kernel is called {unknown[0]!r}; the specs have {', '.join(known) or 'none'}")
    chosen = [each for each in every if only in (None, each.target) and (not names or each.name in names)]
    if not chosen:
        raise Error("ttlgen", f"there is no kernel to run{f' on {only}' if only else ''}")
    return chosen
