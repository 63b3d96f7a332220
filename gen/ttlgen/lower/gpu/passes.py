"""Splits a kernel into passes over columns, and finds the halo of each input and stage."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from ttlgen import ir
from ttlgen.language import vocabulary
from ttlgen.language.graph import Expr, in_order, varying_along_row
from ttlgen.language.namer import Namer
from ttlgen.language.program import Program, Results
from ttlgen.language.ranges import Ranges
from ttlgen.plan.costs import is_costly
from ttlgen.plan.normalise import normalised
from ttlgen.plan.passes import Halo
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.types import ElementType

# The variables and functions of the loops around the passes.
_OWN_NAMES = """ahead args at barrier batch chunk columns down end fits held i is_wanted item kind lanes later left
    min pair r repeated round_start row shared split stages start step tile x y z"""


@dataclass(eq=False)
class Array:
    """The part of an input, a stage or an output that goes with a tile."""

    name: str
    element: ElementType
    tensor: Tensor | None = None  # None for a stage
    plane: int = 0  # the channel of a planar tensor
    cell: int = 1  # elements for every `every` output columns
    every: int = 1
    y_offset: int = 0  # as in an Access: what remains of it, beyond whole output rows
    z_offset: int = 0
    halo: Halo = field(default_factory=Halo)
    live_rows: int = 1

    @property
    def stored(self) -> ElementType:
        """The type in the tensor, which may be narrower than the array's."""
        return self.tensor.element if self.tensor else self.element

    @property
    def column_bytes(self) -> Fraction:
        return Fraction(self.cell * self.stored.size, self.every)

    @property
    def has_rows(self) -> bool:
        return self.tensor is not None and self.tensor.has("y")

    @property
    def before(self) -> int:
        """Elements to the left of the tile."""
        return self.elements(self.halo.left)

    @property
    def after(self) -> int:
        return self.elements(self.halo.right)

    def elements(self, columns: int) -> int:
        return -(-columns // self.every) * self.cell

    def length(self, columns: int) -> int:
        return self.before + self.elements(columns) + self.after

    def start(self, column: ir.Value) -> ir.Value:
        """Where the cell of a column starts. The column must not be negative, unless it is a cell's first."""
        return column // self.every * self.cell


class Element(NamedTuple):
    """Relative to a pass's column and row."""

    array: Array
    dx: int = 0
    dy: int = 0
    part: int = 0  # within the cell

    def at(self, column: ir.Value) -> ir.Value:
        """Its index in a row that starts with its halo."""
        array = self.array
        return array.start(column + self.dx + array.before // array.cell * array.every) + self.part


@dataclass(eq=False)
class Pass:
    """What one loop computes for each column."""

    reads: dict[Expr, Element] = field(default_factory=dict)
    writes: list[tuple[Element, Expr]] = field(default_factory=list)
    reductions: list[Expr] = field(default_factory=list)
    halo: Halo = field(default_factory=Halo)

    @property
    def roots(self) -> list[Expr]:
        return [*(value for _, value in self.writes), *(reduction.operands[0] for reduction in self.reductions)]

    @property
    def arrays_read(self) -> list[Array]:
        return list(dict.fromkeys(element.array for element in self.reads.values()))

    @property
    def arrays_written(self) -> list[Array]:
        return list(dict.fromkeys(element.array for element, _ in self.writes))


class Passes:
    def __init__(self, program: Program) -> None:
        self.program, self.ranges = program, Ranges()
        results, self.columns_per_pixel = normalised(program, self.ranges)
        self.nodes = in_order(results.values())
        self.namer = Namer([*_OWN_NAMES.split(), *vocabulary.LIBRARY_CALLS])
        self.inputs: list[Array] = []
        self.stages: list[Array] = []
        last, self.row_outputs = self._output_pass(results, has_x=True), self._output_pass(results, has_x=False)
        self.outputs = last.arrays_written
        # An output with one value a row needs the same loops as a reduction.
        self.reduces = bool(self.row_outputs.writes) or any(node.op == "reduce" for node in program.nodes)
        self._sources = {node: self._input(node) for node in self.nodes if _is_row_load(node)}
        self.all = [each for each in (*self._earlier_passes(), last) if each.roots]
        for index, each in enumerate(self.all):
            if self.reduces:
                self._keep_costly(each, self.all[index + 1 :])
            self._connect(each)
        self._find_halos()

    @property
    def arrays(self) -> list[Array]:
        return [*self.inputs, *self.stages, *self.outputs]

    @property
    def halo(self) -> Halo:
        return Halo().joined(*(array.halo for array in self.arrays))

    @property
    def rounds(self) -> int:
        """Of reductions, each of which needs the totals of the one before."""
        return sum(bool(each.reductions) for each in self.all)

    @property
    def lead_in(self) -> int:
        """How many rows come in before the first output row can be made."""
        return max((array.halo.rows for array in self.arrays), default=0)

    @property
    def bordered_axes(self) -> str:
        """The axes, other than x, along which an input can be read outside itself."""
        accesses = [node.detail for node in self.nodes if node.op == "load"]
        moves = [any(access.offset[axis] or access.tensor.step[axis] != 1 for access in accesses) for axis in (1, 2)]
        return "y" * (moves[0] or self.lead_in > 0) + "z" * moves[1]

    @property
    def period(self) -> int:
        """Tiles start at multiples of this."""
        return math.lcm(*(array.every for array in self.inputs))

    def _name(self, tensor: Tensor, plane: int) -> str:
        return self.namer.fresh(tensor.name + f"_{plane}" * tensor.planar)

    def _input(self, load: Expr) -> Element:
        """An input has an array for each plane, and for each set of rows that go with successive output rows."""
        tensor, channel, (dx, dy, dz) = load.detail
        across, down, _ = tensor.step
        pixel, (plane, part) = tensor.pixel // self.columns_per_pixel, (channel, 0) if tensor.planar else (0, channel)
        rows, y_offset = (0, dy) if self.reduces else divmod(dy, down.numerator)
        place = tensor, plane, y_offset, dz
        array = next((a for a in self.inputs if (a.tensor, a.plane, a.y_offset, a.z_offset) == place), None)
        if not array:
            cell, name = across.numerator * pixel, self._name(tensor, plane)
            self.inputs.append(
                array := Array(name, tensor.element, tensor, plane, cell, across.denominator, *place[2:])
            )
        cells, phase = divmod(dx, across.numerator)
        return Element(array, cells, rows, phase * pixel + part)

    def _output_pass(self, results: Results, has_x: bool) -> Pass:
        arrays: dict[tuple[Tensor, int], Array] = {}
        writes = []
        for (tensor, channel), value in results.items():
            plane, part = (channel, 0) if tensor.planar else (0, channel)
            if tensor.has("x") == has_x:
                if (tensor, plane) not in arrays:
                    cell = tensor.pixel // self.columns_per_pixel
                    arrays[tensor, plane] = Array(self._name(tensor, plane), tensor.element, tensor, plane, cell)
                writes.append((Element(arrays[tensor, plane], part=part), value))
        return Pass(writes=writes)

    def _earlier_passes(self) -> list[Pass]:
        """Stages and reductions that do not depend on each other share a pass."""
        depths: dict[Expr, int] = {}
        levels: defaultdict[int, Pass] = defaultdict(Pass)
        stages = {node.operands[0] for node in self.nodes if node.op == "tap"}
        for node in self.nodes:
            depths[node] = max((depths[o] for o in node.operands), default=0) + (node.op in ("tap", "reduce"))
            if node.op == "reduce":
                levels[depths[node] - 1].reductions.append(node)
            elif node in stages:
                self._keep(node, levels[depths[node]])
        return [levels[depth] for depth in sorted(levels)]

    def _keep(self, value: Expr, producer: Pass) -> None:
        self.stages.append(Array(self.namer.fresh(value.name or "kept"), self.ranges.narrowest(value)))
        producer.writes.append((Element(self.stages[-1]), value))

    def _leaves(self) -> set[Expr]:
        return {*self._sources, *(node for node in self.nodes if node.op in ("tap", "reduce"))}

    def _keep_costly(self, each: Pass, later: list[Pass]) -> None:
        """What a later pass would compute again at some cost is kept for it."""
        leaves = self._leaves()
        varying = varying_along_row(each.roots) - leaves
        costly = {node for node in in_order(each.roots, leaves) if node in varying and is_costly(node)}
        for node in in_order((root for other in later for root in other.roots), leaves | costly):
            if node in costly:
                self._keep(node, each)

    def _connect(self, each: Pass) -> None:
        """Finds what a pass reads, and offers what it writes to later ones."""
        for node in in_order(each.roots, self._leaves()):
            if node in self._sources:
                each.reads[node] = self._sources[node]
            elif node.op == "tap":
                each.reads[node] = Element(self._sources[node.operands[0]].array, *node.detail[:2])
        self._sources |= {value: element for element, value in each.writes if not element.array.tensor}

    def _find_halos(self) -> None:
        """Works back from the outputs."""
        oldest: dict[Array, int] = {}  # the earliest row still needed, relative to the output row being made
        for each in reversed(self.all):
            each.halo = Halo().joined(*(array.halo for array in each.arrays_written))
            for array in each.arrays_written:
                array.halo = each.halo
            for array, dx, dy, _ in each.reads.values():
                array.halo = array.halo.joined(each.halo.moved(dx, dy))
                oldest[array] = min(oldest.get(array, each.halo.bottom + dy), each.halo.bottom + dy)
        for array, row in oldest.items():
            array.live_rows = array.halo.bottom - row + 1


def _is_row_load(node: Expr) -> bool:
    return node.op == "load" and node.detail.tensor.has("x")
