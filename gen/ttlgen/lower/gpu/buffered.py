"""A buffered scheme on a GPU: how a work-group computes a tile that lies in local memory.

Each pass divides its rows into short register tiles, one for each work-item, and ends with a barrier.
`compute/gpu/buffered.j2` prints the result.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, do, function, pointer
from ttlgen.language.arithmetic import INT
from ttlgen.language.graph import in_order
from ttlgen.language.namer import Namer
from ttlgen.lower.gpu import code
from ttlgen.lower.gpu.code import BATCH, COLUMN, ROW, UINT, X, Z, when
from ttlgen.lower.gpu.columns import Columns
from ttlgen.lower.gpu.tensors import Tensors
from ttlgen.lower.gpu.words import ACCESS_BYTES, WORD
from ttlgen.lower.scalars import Needs
from ttlgen.plan.extents import stepped
from ttlgen.plan.passes import Pass, Place, View
from ttlgen.plan.pipeline import Pipeline
from ttlgen.sizes import rounded_up
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.types import ElementType

_TILE, _HELD, _STAGES = map(ir.Name, ("tile", "held", "stages"))
_TILE_ROW, _START, _END = map(ir.Name, ("tile_row", "start", "end"))  # from the tile's corner
_WIDTH, _HEIGHT, _DEPTH = (ir.Cast(ir.INT, _TILE.dot("shape").dot(size)) for size in ("width", "height", "depth"))
_CORNER = _TILE.dot("offset")


@dataclass(frozen=True)
class LocalTile:
    """The buffer of each of `pipeline.inputs` must hold that view's halo."""

    pipeline: Pipeline
    width: int
    height: int
    alignment: int  # in bytes: of each row of a buffer, and of the tile's first column in it

    @property
    def stage_bytes(self) -> dict[View, int]:
        """Multiples of 16. The caller provides their sum, aligned likewise."""
        stages = self.pipeline.buffers
        return {stage: (self.height + stage.halo.rows) * self.pitch(stage) * stage.element.size for stage in stages}

    def lead(self, stage: View) -> int:
        """The elements in a stage's row before the tile's first column."""
        return rounded_up(stage.halo.left, max(self.alignment // stage.element.size, 1))

    def pitch(self, stage: View) -> int:
        return rounded_up(self.lead(stage) + self.width + stage.halo.right, ACCESS_BYTES // stage.element.size)


class Schedule(NamedTuple):
    needs: Needs
    accesses: list[tuple[ElementType, int]]  # each type, with each number of them that moves at once
    functions: Statements  # the last computes a tile


def schedule(tile: LocalTile, planes: Sequence[tuple[Tensor, int]]) -> Schedule:
    """`planes` has the tensor and the plane in each of the buffers that the function is given as `held`."""
    work_group = _WorkGroup(tile, planes)
    compute, comment = work_group.function(), ir.Comment("All the work-items of a group call this together.")
    functions = [*work_group.tensors.functions(), comment, compute]
    return Schedule(work_group.columns.needs, list(work_group.accesses.values()), functions)


class _Access(NamedTuple):
    """Elements that move at once, counted from a register tile's first."""

    start: int
    elements: int
    is_needed: ir.Value | None


class _WorkGroup:
    def __init__(self, tile: LocalTile, planes: Sequence[tuple[Tensor, int]]) -> None:
        self._tile, self._planes, self.tensors = tile, planes, Tensors(tile.pipeline)
        self.columns = Columns(tile.pipeline, self.tensors, INT, lambda view: view.element)
        self.accesses: dict[tuple[str, int], tuple[ElementType, int]] = {}

    def function(self) -> ir.Function:
        body: Statements = []
        offset = 0
        for stage, size in self._tile.stage_bytes.items():
            type_ = pointer(stage.element, "local")
            body.append(constant(ir.Name(stage.name), ir.Cast(type_, _STAGES + offset), type_))
            offset += size
        barrier = do("barrier", ir.Name("CLK_LOCAL_MEM_FENCE"))
        passes = [statement for step in self._tile.pipeline.passes for statement in (self._pass(step), barrier)]
        body.append(ir.For(ir.INT, Z, _CORNER.dot("z"), _CORNER.dot("z") + _DEPTH, passes))
        parameters = [
            self.tensors.args,
            ir.Let(pointer("char", "local"), _STAGES),
            ir.Let(ir.INDEX, BATCH),
            ir.Let(ir.Type("TTL_tile_t"), _TILE),
            ir.Let(pointer("TTL_int_sub_tensor_t", is_const=True), _HELD),
        ]
        return function("ttlgen_compute", parameters, body)

    def _pass(self, step: Pass) -> ir.Statement:
        rows: dict[tuple[View, int], list[Place]] = {}
        for place in (*(node.detail for node in in_order(step.roots) if node.op == "read"), *step.writes):
            rows.setdefault((place.view, place.dy), []).append(place)
        period = math.lcm(WORD, *(view.every for view, _ in rows))  # whole words, even of bytes
        width = rounded_up(ACCESS_BYTES // max(view.element.size for view, _ in rows), period)
        first, halo = -step.halo.left // width, step.halo
        across = -(-(self._tile.width + halo.right) // width) - first

        # Every work-item takes the same number of rounds, or else PoCL 3.1 miscompiles the barrier that follows.
        round_, item = ir.Name("round_start"), ir.Name("item")
        row_number, number_in_row = ir.Cast(ir.INT, item // across), ir.Cast(ir.INT, item % across)
        is_outside = ir.any_of(_HEIGHT + halo.bottom <= _TILE_ROW, _START >= _END)
        place = constant(X, _CORNER.dot("x") + _START, ir.INT), constant(ROW, _CORNER.dot("y") + _TILE_ROW, ir.INT)
        body: Statements = [
            constant(item, round_ + ir.Cast(UINT, ir.call("get_local_id", 0)), UINT),
            constant(_TILE_ROW, row_number - halo.top, ir.INT),
            constant(_START, width * (number_in_row + first), ir.INT),
            constant(_END, _WIDTH + halo.right, ir.INT),
            ir.If(is_outside, [ir.Jump("continue")]),
            *after(place, self._register_tile(step, rows, width)),
        ]
        items = across * (_TILE.dot("shape").dot("height") + halo.rows)
        return ir.For(UINT, round_, 0, items, body, ir.Cast(UINT, ir.call("get_local_size", 0)))

    def _register_tile(self, step: Pass, rows: dict[tuple[View, int], list[Place]], width: int) -> Statements:
        """It may overhang its row, but no access does."""
        loads: Statements = []
        stores: Statements = []
        namer = Namer(self._tile.pipeline.namer.taken)
        registers: dict[tuple[View, int], tuple[ir.Name, int]] = {}
        for (view, dy), places in rows.items():
            is_written, accesses = view in step.outputs, self._accesses(places, width, -step.halo.left)
            name = view.name + ("_below" if dy > 0 else "_above") * (dy != 0) + str(abs(dy)) * (abs(dy) > 1)
            held, own = (ir.Name(namer.fresh(name + end)) for end in ("_row", "_own"))
            lead, type_ = -accesses[0].start, pointer(view.element, "local", is_const=not is_written)
            length = lead + accesses[-1].start + accesses[-1].elements
            loads.append(constant(held, self._address(view, dy, type_), type_))
            loads.append(ir.Let(ir.Type(view.element), own, ir.braces(0), (length,)))
            for at, count, is_needed in accesses:
                move = self._move(view.element, count, (held, at), (own, at + lead), is_written)
                (stores if is_written else loads).extend(when(is_needed, [move]))
            registers[view, dy] = own, lead - view.elements(view.halo.left)

        def register(place: Place) -> ir.Value:
            own, lead = registers[place.view, place.dy]
            return own[code.index_of(place) + lead]

        before, scalars = self.columns.lower(step, register, namer)
        # A column outside the row could do harm with what happens to be in its registers.
        is_guarded = any(node.op in ("lookup", "/", "%") for node in in_order(step.roots))
        is_inside = ir.all_of(-step.halo.left <= _START + COLUMN, _START + COLUMN < _END)
        column = when(is_inside, scalars.statements) if is_guarded else scalars.statements
        has_loops = any(node.op == "loop" for node in in_order(step.roots))  # whose copies take long to compile
        hint = code.ROLLED if has_loops else code.UNROLLED
        return [*loads, *before, ir.For(ir.INT, COLUMN, 0, width, column, hint=hint), *stores]

    def _address(self, view: View, dy: int, type_: ir.Type) -> ir.Value:
        """Of the register tile's first column, in a row."""
        if not (tensor := view.tensor):
            row = _TILE_ROW + dy + view.halo.top
            return ir.Name(view.name) + self._tile.pitch(view) * row + _START + self._tile.lead(view)
        y = stepped(tensor, "y", ROW + dy, view.y_offset) if tensor.has("y") else 0
        z = stepped(tensor, "z", Z, view.z_offset) if tensor.has("z") else 0
        buffer = _HELD[self._planes.index((tensor, view.plane))]
        return ir.Cast(type_, ir.call("ttlgen_held_at", buffer, Place(view).element(X), y, z))

    def _accesses(self, places: list[Place], width: int, first: int) -> list[_Access]:
        """For some places in one row, in a pass that starts at the column `first`.

        An access lies inside its buffer if it holds an element that the row needs, so the others are skipped.
        """
        view, accesses = places[0].view, []
        used = {place.element(column) for place in places for column in range(width)}
        lowest = min(place.element(first) for place in places)
        for at, count in self._covering(used, view, width):
            min_start = -((at + count - 1 - lowest) // view.cell) * view.every
            first_user = min(_first_column(place, at) for place in places)
            tests = [min_start <= _START] if min_start > first // width * width else []
            tests += [_END - first_user > _START] if first_user > 0 else []
            accesses.append(_Access(at, count, ir.all_of(*tests) if tests else None))
        return accesses

    def _covering(self, used: set[int], view: View, width: int) -> Iterator[tuple[int, int]]:
        """The starts and lengths of aligned runs that hold these elements, and go less than a word beyond them."""
        size, is_aligned = view.element.size, self._tile.alignment == ACCESS_BYTES and view.every == 1
        widest = math.gcd(view.cell * width, ACCESS_BYTES // size) if is_aligned else 1
        narrowest = min(max(WORD // size, 1), widest)
        at, stop = min(used) // narrowest * narrowest, rounded_up(max(used) + 1, narrowest)
        while at < stop:
            count = max(n for n in (1, 2, 4, 8, 16) if n <= min(widest, stop - at) and at % n == 0)
            if not used.isdisjoint(range(at, at + count)):
                yield at, count
            at += count

    def _move(
        self, element: ElementType, count: int, held: tuple[ir.Name, int], own: tuple[ir.Name, int], is_store: bool
    ) -> ir.Statement:
        (to, at), (source, start) = (held, own) if is_store else (own, held)
        if count == 1:
            return ir.Assign(to[at], source[start])
        self.accesses[element.opencl, count] = element, count
        return do(f"ttlgen_{'store' if is_store else 'load'}_{count}_{element.opencl}", to + at, source + start)


def _first_column(place: Place, element: int) -> int:
    """The first column for which the place is this element or a later one."""
    view = place.view
    position = -((place.channel - element) // view.pixel)
    return -((place.dx - position * view.every) // view.step.numerator)
