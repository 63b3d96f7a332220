"""Steps with running outputs: a work-item goes down a band of rows, and keeps their values so far in registers."""

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, function
from ttlgen.language.arithmetic import identity
from ttlgen.lower.gpu import code, stencils
from ttlgen.lower.gpu.code import COLUMN, ROLLED, X, Y
from ttlgen.lower.gpu.columns import Columns
from ttlgen.lower.gpu.loads import Input
from ttlgen.lower.gpu.stencils import START, R
from ttlgen.lower.gpu.stores import Output
from ttlgen.lower.gpu.tiling import BAND_MULTIPLE, RegisterTile
from ttlgen.lower.scalars import ARGS

BAND, BAND_ROWS, TOP, BOTTOM = map(ir.Name, ("band", "band_rows", "band_top", "band_bottom"))


class Bands:
    def __init__(self, tile: RegisterTile) -> None:
        self._tile, self._tensors = tile, tile.tensors
        self._runs = {view: view.tensor.running for view in tile.running if view.tensor and view.tensor.running}
        self._running = next(iter(self._runs.values()))
        self.is_started, self._count = self._running.is_started, ARGS.arrow(self._running.bands.name)
        self.exists = self._count > BAND

    def bounds(self) -> list[ir.Let]:
        """Bands hold whole tiles, so that no tile reads the next band's rows."""
        height = self._tensors.size("y")
        rows = BAND_MULTIPLE * ir.call("ttlgen_ceil", height, BAND_MULTIPLE * self._count)
        end = ir.call("ttlgen_min", TOP + BAND_ROWS, height)
        return [
            constant(BAND, ir.call("get_global_id", 1)),
            constant(BAND_ROWS, ir.call("ttlgen_min", rows, height)),
            constant(TOP, BAND * BAND_ROWS),
            constant(BOTTOM, ir.Select(BAND.equals(self._count - 1), TOP, end) if self._running.skips_last else end),
        ]

    def declarations(self) -> list[ir.Let]:
        return [self._tile.declaration(so_far, self._tile.chunks) for so_far in self._tile.running.values()]

    def start(self, chunk: ir.Operand, is_stored: ir.Value | None) -> Statements:
        """Column `i` starts from the band's row if it `is_stored` there, and otherwise afresh."""
        body: Statements = []
        for view, running in self._runs.items():
            first: ir.Value = ir.Literal(identity(running.operation, view.element), view.element)
            first = ir.Select(is_stored, self._tensors.row(view, BAND)[X + COLUMN], first) if is_stored else first
            body.append(ir.Assign(ir.Name(self._tile.running[view].name)[chunk][COLUMN], first))
        return self._each_column(body)

    def take(self, chunk: ir.Operand, row: ir.Value) -> Statements:
        """What has been computed for this row of registers becomes the value so far."""
        names = ((ir.Name(view.name), ir.Name(so_far.name)) for view, so_far in self._tile.running.items())
        return self._each_column([ir.Assign(so_far[chunk][COLUMN], new[row][COLUMN]) for new, so_far in names])

    def _each_column(self, body: Statements) -> Statements:
        return [ir.For(ir.INT, COLUMN, 0, self._tile.columns, body, hint=code.UNROLLED)]


def work_item(tile: RegisterTile, columns: Columns, inputs: list[Input], outputs: list[Output]) -> Statements:
    """For a step with no row reductions. Those that have some are in reductions.py."""
    bands, tensors, is_wanted, repeated = Bands(tile), tile.tensors, BOTTOM > Y + R, ir.Cast(ir.INT, START - X)
    finish: Statements = [ir.If(is_wanted, bands.take(0, R))]
    finish += (each.store(R, Y + R, is_wanted, repeated) for each in outputs if each.view not in tile.running)
    kept = [each for each in outputs if each.view in tile.running and not bands.is_started]
    body: Statements = [
        ir.If(ir.any_of(tensors.columns <= START, code.negated(bands.exists)), [ir.Jump("return")]),
        constant(X, stencils.moved_back(tile)),
        *bands.declarations(),
        *bands.start(0, tensors.columns > X + COLUMN if bands.is_started else None),
        ir.For(ir.INDEX, Y, TOP, BOTTOM, stencils.rows(tile, columns, inputs, finish), tile.rows, ROLLED),
        *(each.store(ir.value(0), BAND, ir.Name("true"), repeated) for each in kept),
    ]
    start = constant(START, ir.call("get_global_id", 0) * tile.columns)
    body = after([*tensors.plane(ir.call("get_global_id", 2)), *bands.bounds(), start], body)
    return [function(tensors.name("work", "item"), stencils.parameters(tile), body)]
