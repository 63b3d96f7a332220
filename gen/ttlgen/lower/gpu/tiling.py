"""The direct scheme on a GPU: the register tile that a work-item computes, and how it is moved."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from ttlgen import ir
from ttlgen.language.arithmetic import FLOAT, INT, is_float, limits
from ttlgen.language.graph import Expr, in_order
from ttlgen.language.namer import Namer
from ttlgen.language.ranges import Range
from ttlgen.lower.gpu import pairs, registers
from ttlgen.lower.gpu.pairs import Twin
from ttlgen.lower.gpu.scans import level_count
from ttlgen.lower.gpu.tensors import Tensors
from ttlgen.lower.gpu.words import ACCESS_BYTES, WIDEST_ACCESS, WORD, Span
from ttlgen.plan.passes import Pass, Place, Reduction, View
from ttlgen.plan.pipeline import Pipeline
from ttlgen.sizes import rounded_up
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.schema import Choices
from ttlgen.spec.types import SCALARS, ElementType

_WARP = 32
_COMFORTABLE_REGISTERS, _MAX_REGISTERS = 150, 600
LOCAL_BYTES = 32 << 10  # which every GPU has
BAND_MULTIPLE = 8  # of a band's rows; a tile's rows divide it
_BAND_REGISTERS = 64  # of a tile that is computed in a loop
_LOOP_REGISTERS = 176  # that keep their values through a run-time loop
_MAX_OPERATIONS = 40_000  # unrolled; compilers are slow beyond this


class WarpStore(NamedTuple):
    """A function of `compute/gpu/warps.j2`."""

    function: str
    span: Span
    is_coalesced: bool


_LOOP_OPERATIONS = 1000  # that take as long to compile as one copy of a run-time loop


@dataclass(frozen=True)
class RegisterTile:
    pipeline: Pipeline
    tensors: Tensors
    namer: Namer
    passes: list[Pass]  # the pipeline's, as registers.py and pairs.py rewrite them
    floats: set[View]
    twins: dict[View, Twin]
    running: dict[View, View]  # for each running output, the registers of its value so far
    columns: int = 1
    rows: int = 1
    chunks: int = 1  # tiles that a work-item holds of a row that is being reduced
    group: int = 128
    band: int = 0  # the rows that a work-item slides box sums down, one at a time
    is_long_lived: bool = False  # whether a launch may have too few work-groups, so that each loops

    @property
    def height(self) -> int:
        """Of what one work-item computes."""
        return self.band or self.rows

    @property
    def views(self) -> list[View]:
        """Those that have an array of registers. An output that is computed in pairs has only its twin's."""
        pipeline, twins = self.pipeline, self.twins
        singles = dict.fromkeys([*pipeline.inputs, *pipeline.buffers, *twins, *pipeline.outputs])
        held = (view for view in singles if not (view in twins and view in pipeline.outputs))
        return [*held, *(twin.view for twin in twins.values())]

    @property
    def moved(self) -> list[View]:
        return [*self.pipeline.inputs, *self.pipeline.outputs]

    @property
    def lead_in(self) -> int:
        """How many rows come in before the first output row can be made."""
        return max((view.halo.rows for view in self.views), default=0)

    @property
    def rounds(self) -> int:
        """Of a split row's reductions and prefix sums, each of which needs the totals of the one before."""
        return sum(bool(step.reductions) + level_count(step) for step in self.passes)

    @property
    def carries(self) -> list[Reduction]:
        return [carry for step in self.passes for carry in step.carries]

    @property
    def writes_in_order(self) -> bool:
        """Whether the outputs need prefix sums. Those are not known for the columns that a tile repeats."""
        return bool(self.pipeline.outputs and self.passes[-1].carries)

    @property
    def skips_repeated(self) -> bool:
        """Whether a tile leaves the columns that it repeats to the tile that has them first."""
        return self.writes_in_order or bool(self.running and self.pipeline.has_rounds)

    def sum_fits_int(self, element: ElementType, term: Expr) -> bool:
        """Whether a 64-bit sum can take that of a tile's row in 32 bits."""
        if is_float(element) or element.size <= INT.size:
            return False
        return Range.around(self.columns * bound for bound in self.pipeline.ranges[term]).fits(INT)

    def type_of(self, view: View) -> ElementType:
        """Of its registers."""
        return FLOAT if view in self.floats else INT if registers.is_widened(view) else view.element

    def span(self, view: View) -> Span:
        return Span(view.element, *map(view.elements, (self.columns, view.halo.left, view.halo.right)))

    def declaration(self, view: View, rows: int) -> ir.Let:
        return ir.Let(ir.Type(self.type_of(view)), ir.Name(view.name), sizes=(rows, view.length(self.columns)))

    @property
    def last_start(self) -> ir.Value:
        """Where a row's last tile starts. It goes back over the one before, so as to end with the row."""
        x, period = ir.call("ttlgen_max", self.tensors.columns - self.columns, 0), self.pipeline.period
        return period * ir.call("ttlgen_ceil", x, period) if period > 1 else x

    def columns_inside(self, x: ir.Value) -> ir.Value:
        return ir.Cast(ir.INT, ir.call("ttlgen_min", self.tensors.columns - x, self.columns))

    def row_inside(self, y: ir.Value) -> ir.Value:
        """Where no border applies, a tile's rows below the output repeat its last."""
        is_safe = "y" in self.tensors.bordered or self.rows == 1
        return y if is_safe else ir.call("ttlgen_min", y, self.tensors.size("y") - 1)

    def rows_ahead(self, y: ir.Value) -> ir.Value:
        """How far ahead to prefetch."""
        if self.running:  # the same work-item goes on to them
            return ir.Select(self.tensors.size("y") > y + 2, ir.value(2), ir.value(0))
        column_bytes = max(int(sum(_column_bytes(view) for view in self.pipeline.inputs if view.has_rows)), 1)
        return ir.call("ttlgen_rows_ahead", column_bytes * self.tensors.columns, y + self.rows, self.tensors.size("y"))

    def is_made_float(self, view: View) -> bool:
        return view in self.floats and view.element.kind == "unsigned"

    @property
    def made_float(self) -> list[ElementType]:
        """The types of the integers that are unpacked straight to floats."""
        halves = [SCALARS["ushort"] for view in self.twins if view.element is FLOAT]
        return list(dict.fromkeys([*(view.element for view in self.moved if self.is_made_float(view)), *halves]))

    @property
    def clamped(self) -> list[tuple[ElementType, tuple[int, int]]]:
        """The types that outputs are clamped to as they are packed, and their limits."""
        singles = (view for view in self.pipeline.outputs if view not in self.twins)
        return [(view.element, limits(view.element)) for view in singles if registers.is_widened(view)]

    @property
    def alignments(self) -> dict[Tensor, int]:
        return {view.tensor: self.span(view).alignment for view in self.moved if view.tensor}

    @property
    def aliases(self) -> list[tuple[Tensor, Tensor]]:
        """Each output, with each input that may be the same tensor."""
        program = self.pipeline.program
        return [(output, each) for output in program.kernel.outputs for each in program.replaceable_by(output)]

    @property
    def is_pointwise(self) -> bool:
        """If so, the kernel for aligned rows takes any width. That would slow the others."""
        return not (self.pipeline.has_rounds or any(self.pipeline.reach) or self.pipeline.period > 1)

    def short_row(self, is_aligned: bool) -> int:
        """Up to this many tiles, a row that is reduced has a work-item for each, even on a busy device.

        Fewer work-items spend less time joining totals, but their stores are scattered, unless four write 64 bytes.
        """
        if not self.pipeline.outputs:
            return 1
        return min(3 * self.chunks, _WARP) if is_aligned and self.rounds > 1 else _WARP

    @property
    def gathered_pixel(self) -> int:
        """The most interleaved channels of an input that it gathers from, or 0 if there is none."""
        return max((node.detail.tensor.pixel for node in self.pipeline.nodes if node.op == "gather"), default=0)

    @property
    def is_jammed(self) -> bool:
        """Whether its elements go through the last pass's run-time loops together."""
        if self.pipeline.has_rounds or self.pipeline.has_bands or not self.passes[-1].has_varying_loops:
            return False
        return self.rows == 1 or not any(node.op == "load" for node in in_order(self.passes[-1].roots))

    @property
    def has_steps(self) -> bool:
        """Whether some input's rows have a length of their own."""
        return any(view.step != 1 for view in self.pipeline.inputs)

    @property
    def prefetches(self) -> bool:
        """Whether to ask for rows early. That pays where few work-items fit at once, or they wait for each other."""
        crosses_planes = any(view.z_offset for view in self.pipeline.inputs)
        has_rows = any(view.has_rows for view in self.pipeline.inputs)
        waits = self.pipeline.has_rounds or not (self.is_pointwise or self.running)
        return has_rows and bool(self.pipeline.outputs) and waits and not crosses_planes

    @property
    def stores(self) -> list[Span]:
        return [self.span(view) for view in self.pipeline.outputs]

    @property
    def coalesced(self) -> list[Span]:
        """The stores of several accesses to a work-item, which a warp rearranges in local memory."""
        has_room = self.pipeline.kernel.written.local_memory is None and self.group <= 256
        spans = self.stores if has_room and not (self.pipeline.has_rounds or self.running) else ()
        return [span for span in spans if span.body.wide == WIDEST_ACCESS and 1 < span.body.accesses <= 4]

    @property
    def coalesced_accesses(self) -> int:
        return max((span.body.accesses for span in self.coalesced), default=0)

    @property
    def stored_by_warp(self) -> list[Span]:
        return [span for span in self.stores if span.is_narrow or span in self.coalesced]

    def warp_store(self, span: Span) -> WarpStore:
        is_coalesced = span in self.coalesced
        return WarpStore(f"ttlgen_{'coalesced' if is_coalesced else 'warp'}_store_{span.name}", span, is_coalesced)

    @property
    def warp_stores(self) -> list[WarpStore]:
        return [*map(self.warp_store, self.stored_by_warp)]

    @property
    def local_bytes(self) -> int:
        """For each work-item, two totals or the accesses that its warp rearranges; and what prefix sums exchange."""
        sums = self.group * (self.chunks + 2) + self.group * self.chunks // _WARP
        exchanged = rounded_up(sums * max((carry.type.size for carry in self.carries), default=0), 8)
        return self.group * (2 * 8 if self.pipeline.has_rounds else self.coalesced_accesses * ACCESS_BYTES) + exchanged

    @property
    def registers(self) -> int:
        def live(view: View) -> int:
            return (view.history + 1) * view.length(self.columns) * max(view.element.size // WORD, 1)

        inputs = self.pipeline.inputs
        singles = sum(live(view) for view in (*inputs, *self.pipeline.buffers) if view not in self.twins)
        in_pairs = sum(live(twin.view) // 2 for twin in self.twins.values())
        loaded = sum((self.rows + view.halo.rows) * self.span(view).words for view in inputs)
        sums = sum(self.columns * carry.type.size // WORD for carry in self.carries)
        return singles + in_pairs + self.chunks * (loaded + sums)

    @property
    def operations(self) -> int:
        return self.chunks * sum(
            _size(step) * (self.columns + step.halo.columns) * (self.rows + step.halo.rows) for step in self.passes
        )

    @property
    def is_small(self) -> bool:
        room = self.pipeline.kernel.written.local_memory or LOCAL_BYTES
        return self.registers <= _MAX_REGISTERS and self.operations <= _MAX_OPERATIONS and self.local_bytes <= room


def choose(pipeline: Pipeline, choices: Choices) -> RegisterTile | None:
    """None if the kernel is too large to unroll into registers. The pipeline has a line buffer for every stage."""
    namer, floats = Namer(pipeline.namer.taken), registers.used_as_floats(pipeline)
    outputs = (view for view in pipeline.outputs if view.tensor and view.tensor.running)
    running = {view: View(namer.fresh(f"{view.name}_so_far"), view.element) for view in outputs}
    widened = [_reading(registers.widened(step, pipeline, floats), pipeline, running) for step in pipeline.passes]
    passes, twins = pairs.paired(widened, pipeline, namer)
    tile = RegisterTile(pipeline, Tensors(pipeline), namer, passes, floats, twins, running)
    multiple = math.lcm(2 if twins else 1, *_filling(tile.moved, WORD))
    is_in_loop = pipeline.has_bands and not pipeline.has_rounds
    tile = _in_loop(tile, multiple) if is_in_loop else _usual(tile, multiple)
    columns = rounded_up(choices.columns or tile.columns, multiple)
    if pipeline.has_rounds:
        chunks = choices.chunks or _chunks(pipeline, columns)
        tile = replace(tile, columns=columns, chunks=chunks, group=choices.group or 256)
    else:
        rows = (choices.rows or tile.rows) if tile.rows > 1 else 1
        tile = replace(tile, columns=columns, rows=rows, group=choices.group or tile.group)
    while is_in_loop and tile.registers > _BAND_REGISTERS and tile.rows > (4 if tile.lead_in else 1):
        tile = replace(tile, rows=tile.rows // 2)
    while not (tile.is_small or tile.lead_in) and tile.rows * tile.chunks > 1:
        tile = replace(tile, rows=max(tile.rows // 2, 1), chunks=max(tile.chunks // 2, 1))
    return tile if tile.is_small else None


def for_box_sums(pipeline: Pipeline, choices: Choices) -> RegisterTile | None:
    """Wide tiles share more terms, but spread a warp's loads over more cache lines."""
    is_narrow = all(n.type.size * n.detail.tensor.pixel == 1 for n in pipeline.nodes if n.op == "gather")
    tile = choose(pipeline, choices.changed(columns=choices.columns or (8 if is_narrow else 4), rows=1))
    return tile and replace(tile, band=BAND_MULTIPLE * (choices.rows or 4))


def _reading(step: Pass, pipeline: Pipeline, others: dict[View, View]) -> Pass:
    """The pass, reading other views in place of some."""
    reads = (node for node in in_order(step.roots) if node.op == "read" and node.detail.view in others)
    new = {node: pipeline.graph.node("read", node.type, detail=Place(others[node.detail.view])) for node in reads}
    return step.replaced(pipeline.graph, new) if new else step


def _in_loop(tile: RegisterTile, multiple: int) -> RegisterTile:
    """A work-item that takes many tiles has one access in each row, and waits for several rows at once."""
    widths = _filling(tile.moved, ACCESS_BYTES)
    tile = replace(tile, columns=math.lcm(multiple, min([4 if tile.gathered_pixel else ACCESS_BYTES, *widths])))
    return replace(tile, rows=BAND_MULTIPLE) if tile.running else replace(tile, rows=4, group=256)


def _usual(tile: RegisterTile, multiple: int) -> RegisterTile:
    """Each work-item writes whole accesses, and reads one or two. Its rows share their halos and what depends on x."""
    pipeline = tile.pipeline
    widths = _filling(pipeline.inputs, ACCESS_BYTES * (2 if pipeline.outputs else 1))
    for view in pipeline.outputs:  # with fewer than eight columns, a map spends much of its time starting work-items
        is_light = tile.is_pointwise and _column_bytes(view) in (4, 8)
        widths += _filling([view], 2 * ACCESS_BYTES if is_light else ACCESS_BYTES)
    if any(node.op == "loop" for node in pipeline.nodes):
        return _with_loops(replace(tile, columns=multiple))
    if tile.gathered_pixel:  # a narrow tile, so that a warp's gathers fall in few cache lines
        rows = 1 if pipeline.has_rounds else 2 if tile.gathered_pixel > 1 else 4
        return replace(tile, columns=math.lcm(multiple, 4), rows=rows)
    rows_share = tile.lead_in > 0 or (any(node.is_x for node in pipeline.nodes) and not pipeline.has_rounds)
    tile = replace(tile, columns=math.lcm(multiple, min([ACCESS_BYTES, *widths])), rows=4 if rows_share else 1)
    while tile.registers > _COMFORTABLE_REGISTERS and tile.columns > 4 and tile.columns % (2 * multiple) == 0:
        tile = replace(tile, columns=tile.columns // 2)
    reads_little = tile.lead_in > 0 and all(view.element.size < WORD for view in pipeline.inputs)
    taller = replace(tile, rows=8)
    return taller if tile.columns <= 4 and (tile.lead_in > 2 or reads_little) and taller.is_small else tile


def _with_loops(tile: RegisterTile) -> RegisterTile:
    """The tallest whose variables, and the inputs that its loops read, stay in registers. A wider one would scatter."""
    if not tile.is_jammed or any(step.has_varying_loops for step in tile.passes[:-1]):
        return tile
    nodes = in_order(tile.passes[-1].roots)
    variables = sum(max(node.type.size // WORD, 1) for node in nodes if node.op == "running")
    for rows in (8, 4, 2)[tile.columns > 2 :]:
        larger = replace(tile, rows=rows)
        held = sum(view.length(tile.columns) * (rows + halo.rows) for view, halo in tile.passes[-1].inputs.items())
        if larger.is_jammed and larger.is_small and held + variables * tile.columns * rows <= _LOOP_REGISTERS:
            return larger
    return tile


def _size(step: Pass) -> int:
    """In operations."""
    nodes = in_order(step.roots)
    return len(nodes) + _LOOP_OPERATIONS * len({node.operands for node in nodes if node.op == "loop"})


def _chunks(pipeline: Pipeline, columns: int) -> int:
    """A work-item holds 32 elements of a row, or 64 if they are bytes and no prefix sum widens them."""
    held = [view for view in pipeline.inputs if view.has_rows]
    is_narrow = all(view.element.size == 1 for view in held) and not any(step.carries for step in pipeline.passes)
    elements = 64 if is_narrow else 32
    return max(elements // columns // max(sum(view.cell for view in held), 1), 1)


def _column_bytes(view: View) -> Fraction:
    return view.step * view.pixel * view.element.size


def _filling(views: Iterable[View], size: int) -> list[int]:
    """For each, the fewest columns whose elements fill a multiple of this many bytes."""
    return [view.every * size // math.gcd(size, view.cell * view.element.size) for view in views]
