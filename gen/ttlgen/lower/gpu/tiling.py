"""The direct scheme on a GPU: the register tile that a work-item computes, and how it is moved."""

import math
from dataclasses import dataclass, replace

from ttlgen import ir
from ttlgen.language.arithmetic import FLOAT, limits
from ttlgen.language.graph import in_order
from ttlgen.language.program import Program
from ttlgen.lower.gpu import pairs, registers
from ttlgen.lower.gpu.pairs import Twin
from ttlgen.lower.gpu.passes import Array, Passes
from ttlgen.lower.gpu.tensors import Tensors
from ttlgen.lower.gpu.words import WIDEST_ACCESS, WORD, Span
from ttlgen.sizes import rounded_up
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.schema import Choices
from ttlgen.spec.types import SCALARS, ElementType

_ACCESS, _WARP = WIDEST_ACCESS * WORD, 32
_COMFORTABLE_REGISTERS, _MAX_REGISTERS = 150, 600
_MAX_OPERATIONS = 40_000  # unrolled; compilers are slow beyond this


@dataclass(frozen=True)
class RegisterTile:
    passes: Passes
    twins: dict[Array, Twin]
    columns: int
    rows: int
    chunks: int  # tiles that a work-item holds of a row that is being reduced
    group: int

    def span(self, array: Array) -> Span:
        return Span(array.stored, array.elements(self.columns), array.before, array.after)

    def declaration(self, array: Array, rows: int) -> ir.Let:
        return ir.Let(ir.Type(array.element), ir.Name(array.name), sizes=(rows, array.length(self.columns)))

    def last_start(self, tensors: Tensors) -> ir.Value:
        """Where a row's last tile starts. It goes back over the one before, so as to end with the row."""
        x, period = ir.call("ttlgen_max", tensors.columns - self.columns, 0), self.passes.period
        return period * ir.call("ttlgen_ceil", x, period) if period > 1 else x

    def columns_inside(self, tensors: Tensors, x: ir.Value) -> ir.Value:
        return ir.Cast(ir.INT, ir.call("ttlgen_min", tensors.columns - x, self.columns))

    def row_inside(self, tensors: Tensors, y: ir.Value) -> ir.Value:
        """Where no border applies, a tile's rows below the output repeat its last."""
        return y if "y" in tensors.bordered or self.rows == 1 else ir.call("ttlgen_min", y, tensors.size("y") - 1)

    def rows_ahead(self, tensors: Tensors, y: ir.Value) -> ir.Value:
        """How far ahead to prefetch."""
        column_bytes = max(int(sum(array.column_bytes for array in self.passes.inputs if array.has_rows)), 1)
        return ir.call("ttlgen_rows_ahead", column_bytes * tensors.columns, y + self.rows, tensors.size("y"))

    def is_made_float(self, array: Array) -> bool:
        return array.stored.size < WORD and array.stored.kind == "unsigned" and array.element is FLOAT

    @property
    def elements(self) -> list[ElementType]:
        arrays = *self.passes.inputs, *self.passes.outputs
        return list({array.stored.opencl: array.stored for array in arrays}.values())

    @property
    def clamped(self) -> dict[ElementType, tuple[int, int]]:
        """The types that outputs are clamped to as they are packed, and their limits."""
        plain = (array for array in self.passes.outputs if array not in self.twins)
        return {array.stored: limits(array.stored) for array in plain if registers.is_clamped(array)}

    @property
    def made_float(self) -> list[ElementType]:
        """The types of the integers that are unpacked straight to floats."""
        halves = [SCALARS["ushort"] for array in self.twins if not array.tensor and array.element is FLOAT]
        return list(
            dict.fromkeys([*(array.stored for array in self.passes.inputs if self.is_made_float(array)), *halves])
        )

    @property
    def alignments(self) -> dict[Tensor, int]:
        return {array.tensor: self.span(array).alignment for array in self.passes.arrays if array.tensor}

    @property
    def aliases(self) -> list[tuple[Tensor, Tensor]]:
        """Each output, with each input that may be the same tensor."""
        program = self.passes.program
        return [(output, each) for output in program.kernel.outputs for each in program.replaceable_by(output)]

    @property
    def is_pointwise(self) -> bool:
        """If so, the kernel for aligned rows takes any width. That would slow the others."""
        return _is_pointwise(self.passes)

    def short_row(self, is_aligned: bool) -> int:
        """Up to this many tiles, a row that is reduced has a work-item for each, even on a busy device.

        Fewer work-items spend less time joining totals, but their stores are scattered, unless four write 64 bytes.
        """
        if not self.passes.outputs:
            return 1
        return min(3 * self.chunks, _WARP) if is_aligned and self.passes.rounds > 1 else _WARP

    @property
    def has_steps(self) -> bool:
        """Whether some input's rows have a length of their own."""
        return any(tensor.step[0] != 1 for tensor in self.alignments)

    @property
    def prefetches(self) -> bool:
        """Whether to ask for rows early. That pays where few work-items fit at once, or they wait for each other."""
        crosses_planes = any(array.z_offset for array in self.passes.inputs)
        has_rows = any(array.has_rows for array in self.passes.inputs)
        return has_rows and bool(self.passes.outputs) and not self.is_pointwise and not crosses_planes

    @property
    def stores(self) -> list[Span]:
        return list({span.name: span for span in map(self.span, self.passes.outputs)}.values())

    @property
    def coalesced(self) -> list[Span]:
        """The stores of several accesses to a work-item, which a warp rearranges in local memory."""
        has_room = self.passes.program.kernel.written.local_memory is None and self.group <= 256
        spans = map(self.span, self.passes.outputs) if has_room and not self.passes.reduces else ()
        return [span for span in spans if span.body.wide == WIDEST_ACCESS and 1 < span.body.accesses <= 4]

    @property
    def coalesced_accesses(self) -> int:
        return max((span.body.accesses for span in self.coalesced), default=0)

    @property
    def stored_by_warp(self) -> list[Span]:
        return [span for span in map(self.span, self.passes.outputs) if span.is_narrow or span in self.coalesced]

    @property
    def local_bytes(self) -> int:
        """For each work-item, two totals or the accesses that its warp rearranges."""
        return self.group * (2 * 8 if self.passes.reduces else self.coalesced_accesses * _ACCESS)

    @property
    def registers(self) -> int:
        inputs, twins = self.passes.inputs, {twin for twin, _ in self.twins.values()}
        unpacked = sum(
            array.live_rows
            * array.length(self.columns)
            * max(array.stored.size // WORD, 1)
            // (2 if array in twins else 1)
            for array in (*inputs, *self.passes.stages)
            if array not in self.twins
        )
        return unpacked + self.chunks * sum((self.rows + each.halo.rows) * self.span(each).words for each in inputs)

    @property
    def operations(self) -> int:
        return self.chunks * sum(
            len(in_order(step.roots, step.reads))
            * (self.columns + step.halo.left + step.halo.right)
            * (self.rows + step.halo.rows)
            for step in self.passes.all
        )

    @property
    def is_small(self) -> bool:
        room = self.passes.program.kernel.written.local_memory or self.local_bytes
        return self.registers <= _MAX_REGISTERS and self.operations <= _MAX_OPERATIONS and self.local_bytes <= room


def choose(program: Program, choices: Choices) -> RegisterTile | None:
    """None if the kernel is too large to unroll into registers."""
    passes = Passes(program)
    registers.widen(passes)
    twins = pairs.pair_up(passes)
    multiple = math.lcm(2 if twins else 1, *(_filling(array, WORD) for array in (*passes.inputs, *passes.outputs)))
    usual = _usual(passes, twins, multiple)
    columns = rounded_up(choices.columns or usual.columns, multiple)
    if passes.reduces:
        chunks = choices.chunks or _chunks(passes, columns)
        tile = replace(usual, columns=columns, chunks=chunks, group=choices.group or 256)
    else:
        rows = (choices.rows or usual.rows) if usual.rows > 1 else 1
        tile = replace(usual, columns=columns, rows=rows, group=choices.group or 128)
    while not (tile.is_small or passes.lead_in) and tile.rows * tile.chunks > 1:
        tile = replace(tile, rows=max(tile.rows // 2, 1), chunks=max(tile.chunks // 2, 1))
    return tile if tile.is_small else None


def _usual(passes: Passes, twins: dict[Array, Twin], multiple: int) -> RegisterTile:
    """Each work-item writes whole accesses, and reads one or two. Its rows share their halos and what depends on x."""
    read = _ACCESS * (2 if passes.outputs else 1)
    widths = [_filling(array, read) for array in passes.inputs]
    for array in passes.outputs:  # with fewer than eight columns, a map spends much of its time starting work-items
        is_light = _is_pointwise(passes) and array.column_bytes in (4, 8)
        widths.append(_filling(array, 2 * _ACCESS if is_light else _ACCESS))
    rows_share = passes.lead_in > 0 or (any(node.is_x for node in passes.nodes) and not passes.reduces)
    tile = RegisterTile(passes, twins, math.lcm(multiple, min([_ACCESS, *widths])), 4 if rows_share else 1, 1, 128)
    while tile.registers > _COMFORTABLE_REGISTERS and tile.columns > 4 and tile.columns % (2 * multiple) == 0:
        tile = replace(tile, columns=tile.columns // 2)
    reads_little = passes.lead_in > 0 and all(array.stored.size < WORD for array in passes.inputs)
    taller = replace(tile, rows=8)
    return taller if tile.columns <= 4 and (passes.lead_in > 2 or reads_little) and taller.is_small else tile


def _chunks(passes: Passes, columns: int) -> int:
    """A work-item holds 32 elements of a row, or 64 if they are bytes."""
    held = [array for array in passes.inputs if array.has_rows]
    elements = 64 if all(array.stored.size == 1 for array in held) else 32
    return max(elements // columns // max(sum(array.cell for array in held), 1), 1)


def _is_pointwise(passes: Passes) -> bool:
    return not (passes.reduces or any(passes.halo) or passes.period > 1)


def _filling(array: Array, size: int) -> int:
    """The fewest columns whose elements fill a multiple of this many bytes."""
    return array.every * size // math.gcd(size, array.cell * array.stored.size)
