"""The direct scheme for maps and stencils: each work-item computes one register tile, a row at a time."""

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, function, pointer
from ttlgen.lower.gpu import code, pairs
from ttlgen.lower.gpu.code import BATCH, COLUMN, ROW, UINT, UNROLLED, X, Y, Z, when
from ttlgen.lower.gpu.columns import Columns
from ttlgen.lower.gpu.jam import jammed
from ttlgen.lower.gpu.loads import Input
from ttlgen.lower.gpu.stores import SHARED, Output
from ttlgen.lower.gpu.tiling import RegisterTile
from ttlgen.plan.passes import Halo, Pass, Place
from ttlgen.sizes import rounded_up

R, START = ir.Name("r"), ir.Name("start")


def work_item(tile: RegisterTile, columns: Columns, inputs: list[Input], outputs: list[Output]) -> Statements:
    tensors = tile.tensors
    stores = [output.store(R, Y + R, tensors.size("y") > Y + R, ir.Cast(ir.INT, START - X)) for output in outputs]
    computed = rows(tile, columns, inputs, stores)
    body = _each_tile(tile, computed) if tile.is_long_lived else [*place(tile), ir.Comment(""), *computed]
    return [function(tensors.name("work", "item"), parameters(tile), body)]


def parameters(tile: RegisterTile) -> list[ir.Let]:
    shared = [ir.Let(pointer("uint4", "local"), SHARED)] * bool(tile.coalesced)
    return [tile.tensors.args, *shared, code.KIND_PARAMETER]


def moved_back(tile: RegisterTile) -> ir.Value:
    """The x of the tile at `start`, so that it ends inside the row."""
    return ir.Select(code.IS_UNALIGNED, ir.call("ttlgen_min", START, tile.last_start), START)


def rows(tile: RegisterTile, columns: Columns, inputs: list[Input], finish: Statements) -> Statements:
    """Computes the tile at x and y. Each row `r` of its outputs is followed by `finish`."""
    lead_in = tile.lead_in

    def once_needed(halo: Halo, body: Statements) -> Statements:
        """A row with a halo is made that many iterations ahead of the output's."""
        return when(-halo.rows <= R if halo.rows < lead_in else None, body)

    iteration: Statements = []
    for each in inputs:
        row = R + each.view.halo.rows
        iteration += once_needed(each.view.halo, [each.unpack(each.words, row, row)])
    for step in tile.passes[: -1 if tile.is_jammed else None]:
        iteration += once_needed(step.halo, _row(tile, columns, step))
    loops: Statements = [
        ir.For(ir.INT, R, -lead_in, tile.rows, [*iteration, *once_needed(Halo(), finish)], hint=UNROLLED)
    ]
    if tile.is_jammed:
        loops = [ir.For(ir.INT, R, -lead_in, tile.rows, iteration, hint=UNROLLED)] if iteration else []
        loops += [ir.Block(_whole_tile(tile, columns)), ir.For(ir.INT, R, 0, tile.rows, finish, hint=UNROLLED)]
    return [
        *(ir.Let(each.type, each.words) for each in inputs),
        *(each.load(each.words, Y, X) for each in inputs),
        *(each.fix_edges(each.words, Y, X) for each in inputs),
        ir.Comment(""),
        *(tile.declaration(view, tile.rows + view.halo.rows) for view in tile.views),
        *loops,
    ]


def place(tile: RegisterTile, top: ir.Name = Y) -> Statements:
    """Declares the tile's corner, or returns if it has none."""
    tensors = tile.tensors
    across, second, third = (ir.call("get_global_id", axis) for axis in range(3))
    height, depth, down = tensors.size("y"), tensors.size("z"), ir.Name("tiles_down")
    outside = [tensors.columns <= START, height <= top]
    if "z" in tensors.bordered:
        outside.append(depth <= Z)
        corner: Statements = [
            ir.Comment("A work-group spans planes, so that neighbouring ones meet in the cache."),
            constant(down, ir.Cast(UINT, ir.call("ttlgen_ceil", height, tile.height)), UINT),
            *map(constant, (top, Z, BATCH), (third % down * tile.height, second, ir.Binary("/", third, down))),
        ]
    else:
        corner = [constant(top, second * tile.height), *tensors.plane(third)]
    return [
        *corner,
        constant(START, across * tile.columns),
        ir.If(ir.any_of(*outside), [ir.Jump("return")]),
        ir.Comment("A short row is less than a tile, and saying so drops the code for whole ones."),
        ir.If(code.IS_SHORT, [ir.If(tensors.columns >= tile.columns, [ir.Jump("return")])]),
        constant(X, ir.Select(code.IS_SHORT, ir.value(0), moved_back(tile))),
    ]


def _each_tile(tile: RegisterTile, body: Statements) -> Statements:
    """The launch covers one axis, and the loop the other. So a warp's lanes stay together until they end."""
    tensors, across = tile.tensors, tile.columns * ir.Cast(ir.INDEX, ir.call("get_global_size", 0))
    down = ir.Assign(Y, tile.rows * ir.call("get_global_size", 1), "+")
    onward = ir.If(across < tensors.columns, [ir.Assign(START, across, "+")], [down])
    is_inside = ir.all_of(tensors.columns > START, tensors.size("y") > Y)
    return [
        *tensors.plane(ir.call("get_global_id", 2)),
        ir.Let(ir.INDEX, START, ir.call("get_global_id", 0) * tile.columns),
        ir.Let(ir.INDEX, Y, ir.call("get_global_id", 1) * tile.rows),
        ir.While(is_inside, [constant(X, moved_back(tile)), *body, onward]),
    ]


def _whole_tile(tile: RegisterTile, columns: Columns) -> Statements:
    """Of the last pass."""

    def register(at: Place) -> ir.Value:
        column = at.element(rounded_up(at.view.halo.left, at.view.every))
        return ir.Name(at.view.name)[at.dy + at.view.halo.top][column]

    step = jammed(tile.pipeline.graph, tile.passes[-1], tile.columns, tile.rows)
    before, scalars = columns.lower(step, register, tile.namer)
    return after([constant(ROW, Y), constant(COLUMN, 0, ir.INT)], [*before, *scalars.statements])


def _row(tile: RegisterTile, columns: Columns, step: Pass) -> Statements:
    """One row of a pass."""

    def row_of(place: Place) -> ir.Value:
        if place.view in tile.running.values():
            return ir.value(0)
        return R + step.halo.bottom + place.dy + place.view.halo.top

    before, scalars = columns.lower(step, lambda at: ir.Name(at.view.name)[row_of(at)][code.index_of(at)], tile.namer)
    first, end = -step.halo.left, tile.columns + step.halo.right
    paired = [(view, twin) for view, twin in tile.twins.items() if twin.view in step.outputs]
    singly = ir.For(ir.INT, COLUMN, first, end, scalars.statements, hint=UNROLLED)
    body = [*before, pairs.loop(first, end, scalars.statements) if paired else singly]
    for view, twin in paired:
        body += [] if view.tensor else pairs.unpaired(view, twin, row_of(Place(view)), tile.columns)
    return after([constant(ROW, tile.row_inside(Y + R + step.halo.bottom))], body)
