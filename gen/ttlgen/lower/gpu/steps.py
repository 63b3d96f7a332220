"""A plan of several steps on a GPU: each step's schedule, and the program's entries that run them."""

import itertools
from collections import defaultdict
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import after, constant, do, function, pointer
from ttlgen.language.arithmetic import identity
from ttlgen.lower import steps
from ttlgen.lower.gpu import code, direct
from ttlgen.lower.gpu.stores import SHARED
from ttlgen.lower.scalars import Needs
from ttlgen.plan.launches import MAX_ENTRIES
from ttlgen.plan.pipeline import Pipeline
from ttlgen.plan.steps import PARTS, Plan, Step, Total
from ttlgen.spec.schema import Choices
from ttlgen.spec.types import ElementType

_FIRST_ENTRY = 2  # after a CPU's, and one that does nothing
_JOINING_LANES = 128  # as many as a usual work-group has work-items

# Few work-items join the rows of bands, so each asks for many of them at once.
_JOINING = Choices(columns=1, rows=32, group=64)
_REDUCING = Choices(columns=1, chunks=8)  # a single row: the least code is the quickest to start


class Variant(NamedTuple):
    """The constants with which one entry runs a step."""

    kind: str  # a ttlgen_kind, without its prefix
    fits: bool = False  # whether a row that is reduced fits in its work-items' registers


_ANY, _ALIGNED = Variant("UNALIGNED"), Variant("ALIGNED")
# In the order of the entries of a kernel of one step, which support/compute_rule.h.j2 numbers from 1.
_OF_TILES = _ANY, _ALIGNED, _ANY, _ANY, _ANY
_OF_ROWS = Variant("UNALIGNED", True), Variant("ALIGNED", True), Variant("SHORT", True), _ANY, _ALIGNED


class Join(NamedTuple):
    """A function of `compute/gpu/totals.j2`."""

    function: str
    element: ElementType
    combine: str
    lanes: int = _JOINING_LANES


class Launch(NamedTuple):
    step: Step
    schedule: direct.Schedule
    variants: tuple[Variant, ...]

    @property
    def may_be_aligned(self) -> bool:
        return _ALIGNED in self.variants

    @property
    def has_groups(self) -> bool:
        """Whether its work-groups share a plane's tiles, whatever its shape."""
        return any(output.size for output in self.step.program.kernel.outputs)

    @property
    def has_barriers(self) -> bool:
        return self.has_groups or self.schedule.tile.pipeline.has_rounds or bool(self.step.totals)

    @property
    def joins(self) -> dict[Total, Join]:
        helpers = {each: self.schedule.needs.helper(each.operation, each.parts.element) for each in self.step.totals}
        return {each: Join(f"{name}_of_parts", each.parts.element, name) for each, name in helpers.items()}

    @property
    def local_bytes(self) -> int:
        return max([self.schedule.local_bytes, *(join.lanes * join.element.size for join in self.joins.values())])

    @property
    def has_work(self) -> ir.Value:
        """The host tests this, since PoCL cannot skip a step's barriers."""
        tests, tile, (width, height, _) = steps.has_work(self.step), self.schedule.tile, self.step.size
        if tile.running and tile.pipeline.has_rounds:  # nothing reads what it would give for an empty plane
            sizes = height, *[width] * (not tile.pipeline.row_outputs.writes)
            tests += [size > 0 for size in sizes if ir.constant_of(size) is None]
        return ir.all_of(*tests) if tests else ir.value(1)

    def with_only(self, kept: tuple[Variant, ...]) -> "Launch":
        """A more general variant stands in for each of the others."""
        choices = ((each, Variant(each.kind), _ANY) for each in self.variants)
        return self._replace(variants=tuple(next(v for v in each if v in kept) for each in choices))

    @property
    def domain(self) -> list[ir.Value]:
        """The columns, the rows or else the bands, and the planes."""
        (width, height, depth), tile = self.step.size, self.schedule.tile
        bands = (self.step.values[v.tensor.running.bands] for v in tile.running if v.tensor and v.tensor.running)
        return [tile.pipeline.columns_per_pixel * width, next(bands, height), depth]


def launch(step: Step, pipeline: Pipeline, needs: Needs) -> Launch | None:
    """None if the step has no schedule in register tiles. One that does not go over the picture has just one entry."""
    small = _JOINING if pipeline.has_bands else _REDUCING if pipeline.has_rounds else Choices()
    schedule = direct.schedule(pipeline, Choices() if step.is_whole else small, needs, is_long_lived=bool(step.totals))
    variants = _OF_ROWS if pipeline.has_rounds else _OF_TILES
    return schedule and Launch(step, schedule, variants if step.is_whole else (_ANY,) * len(variants))


class Entries:
    """Each variant of each step has an entry of its own, until there are no more. Then those with no barriers share.

    PoCL miscompiles an entry that has barriers on only some of its paths.
    """

    def __init__(self, launches: list[Launch]) -> None:
        self.runs = defaultdict[int, dict[int, Variant]](dict)  # by entry, and then by step
        self.of_steps: list[list[int]] = []
        first_shared = _FIRST_ENTRY + _count_alone(launches)
        alone, shared = itertools.count(_FIRST_ENTRY), itertools.cycle(range(first_shared, MAX_ENTRIES))
        for index, each in enumerate(launches):
            entries = {v: next(alone if each.has_barriers else shared) for v in dict.fromkeys(each.variants)}
            self.of_steps.append([entries[variant] for variant in each.variants])
            for variant, entry in entries.items():
                self.runs[entry][index] = variant


def fitted(launches: list[Launch]) -> list[Launch] | None:
    """With as many variants as a program has entries for, or None if it has too few."""
    for kept in _OF_ROWS, (_ANY, _ALIGNED), (_ANY,):
        fewer = [each.with_only(kept) for each in launches]
        shared = max((len(set(each.variants)) for each in fewer if not each.has_barriers), default=0)
        if _FIRST_ENTRY + _count_alone(fewer) + shared <= MAX_ENTRIES:
            return fewer
    return None


def _count_alone(launches: list[Launch]) -> int:
    return sum(len(set(each.variants)) for each in launches if each.has_barriers)


def run_step(plan: Plan, launch: Launch, operands: dict[str, tuple[str, ...]]) -> ir.Function:
    """Gives a work-item the step's arguments."""
    step, schedule, tile = launch.step, launch.schedule, launch.schedule.tile
    fits, unsplit = ir.Name("fits"), ir.Name("split")
    shared = ir.Cast(pointer("uint4" if tile.coalesced else "ulong", "local"), SHARED)
    arguments = [*[shared] * bool(schedule.local_bytes), *(fits, unsplit) * tile.pipeline.has_rounds, code.KIND]
    body = [do(tile.tensors.name("work", "item"), steps.OWN.address, *arguments)]

    def joined(total: Total) -> ir.Let:
        parts = ir.Name(plan.arrays[total.parts].name) + PARTS * ir.call("get_global_id", 2)
        start = ir.Literal(identity(total.operation, total.parts.element), total.parts.element)
        value = ir.call(launch.joins[total].function, parts, ir.Cast(ir.INT, PARTS), start, SHARED)
        return constant(ir.Name(total.parameter.name), value, ir.Type(total.parts.element))

    declarations = [
        *steps.pointers(plan),
        *map(joined, step.totals),
        steps.own_arguments(plan, step, operands, lambda total: ir.Name(total.parameter.name)),
        ir.Let(ir.Type("ttlgen_split").const, unsplit, ir.braces(0, 0, 0, 1, 0)),
    ]
    own = ir.Let(pointer("void", "local"), SHARED), ir.Let(ir.BOOL, fits), code.KIND_PARAMETER
    return function(str(step.program.kernel.name), [*steps.parameters(plan), *own], after(declarations, body))
