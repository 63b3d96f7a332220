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


def on_targets(specs: Iterable[Spec], only: Target | None) -> list[Selected]:
    """Every kernel, on each of its spec's targets or on only this one."""
    every = (Selected(spec, recipe, target) for spec in specs for recipe in recipes(spec) for target in spec.targets)
    return [each for each in every if only in (None, each.target)]


def selected(specs: Sequence[Spec], only: Target | None, names: Sequence[str] | None) -> list[Selected]:
    """Those of these names, if any are given. Finding none is an error."""
    known = [name for spec in specs for name in spec.functions]
    if unknown := [name for name in names or () if name not in known]:
        raise Error("ttlgen", f"no kernel is called {unknown[0]!r}; the specs have {', '.join(known) or 'none'}")
    chosen = [each for each in on_targets(specs, only) if not names or each.name in names]
    if not chosen:
        raise Error("ttlgen", f"there is no kernel to run{f' on {only}' if only else ''}")
    return chosen
