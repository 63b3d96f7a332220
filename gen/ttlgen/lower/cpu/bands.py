"""A step with running outputs goes through its rows band by band. Each band has its own row of such an output."""

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant, pointer
from ttlgen.language.arithmetic import identity
from ttlgen.lower.cpu.uniforms import COLUMN
from ttlgen.lower.scalars import ARGS
from ttlgen.plan.pipeline import Pipeline
from ttlgen.sizes import CACHE_LINE

BAND, _BAND_ROWS = ir.Name("band"), ir.Name("band_rows")


class Bands:
    def __init__(self, pipeline: Pipeline) -> None:
        self._views = {v: v.tensor.running for v in pipeline.outputs if v.tensor and v.tensor.running}
        self._running = next(tensor.running for tensor in pipeline.kernel.outputs if tensor.running)
        self.has_bins = any(tensor.size for tensor in pipeline.kernel.outputs)  # which one worker must have to itself
        self.count = ir.Cast(ir.INDEX, ARGS.arrow(self._running.bands.name))

    def start(self, region: ir.Value, height: ir.Value) -> Statements:
        """Turns a region whose row is a band into that band's rows."""
        top, bottom = region.dot("top"), region.dot("bottom")
        end = ir.call("ttlgen_min", top + _BAND_ROWS, height)
        return [
            constant(BAND, top),
            constant(_BAND_ROWS, ir.call("ttlgen_ceil", height, self.count)),
            ir.Assign(top, ir.call("ttlgen_min", BAND * _BAND_ROWS, height)),
            ir.Assign(bottom, ir.Select(BAND.equals(self.count - 1), top, end) if self._running.skips_last else end),
            *self._own_rows(region),
        ]

    def share_single_row(self, region: ir.Value, height: ir.Value, columns: ir.Value) -> Statements:
        """After `start`. The bands of totals then take parts of it, which start on cache lines if it does."""
        left, right, part = region.dot("left"), region.dot("right"), ir.Name("part")
        shared: Statements = [
            constant(part, CACHE_LINE * ir.call("ttlgen_ceil", columns, CACHE_LINE * self.count)),
            ir.Assign(left, ir.call("ttlgen_min", BAND * part, columns)),
            ir.Assign(right, ir.call("ttlgen_min", left + part, columns)),
            ir.Assign(region.dot("top"), 0),
            ir.Assign(region.dot("bottom"), 1),
        ]
        return [ir.If(height.equals(1), shared)]

    def _own_rows(self, region: ir.Value) -> Statements:
        """Moves each view to the band's row, and gives the region's part of that its first value."""
        code: Statements = []
        for view, running in self._views.items():
            assert view.tensor
            name, left = ir.Name(view.name), region.dot("left")
            code.append(ir.Assign(name.dot("data"), view.element.size * BAND * name.dot("width"), "+"))
            element = ir.Cast(pointer(view.element, "global"), name.dot("data"))[COLUMN]
            fill = [ir.Assign(element, ir.Literal(identity(running.operation, view.element), view.element))]
            if view.tensor.size:  # every column counts in the same bins
                code.append(ir.Assign(name.dot("cell"), 0))
                cleared = ir.If(left.equals(0), [ir.For(ir.INDEX, COLUMN, 0, view.tensor.size, fill)])
                code += [cleared] * (not running.is_started)
            elif not running.is_started:
                code.append(ir.For(ir.INDEX, COLUMN, left, region.dot("right"), fill))
        return code
