"""Splits a program into passes over rows, and finds how much of each input and stage they need.

Every schedule runs these same passes. They differ only in where the lines live, and in the loops around them.
"""

import math
from collections import defaultdict

from ttlgen.errors import Error
from ttlgen.language import vocabulary
from ttlgen.language.arithmetic import FLOAT, HALF
from ttlgen.language.graph import Expr, in_order, varying_along_row
from ttlgen.language.namer import Namer
from ttlgen.language.vocabulary import LIBRARY_CALLS
from ttlgen.operators.compute.forms import Form
from ttlgen.operators.compute.lanes import PLAIN
from ttlgen.plan.feeds import Feeds
from ttlgen.plan.lines import Element, Line, Pass, Window, find_windows
from ttlgen.plan.normalise import is_swept
from ttlgen.spec.kernel import Tensor

MAX_REACH = 256  # of all stages together
MAX_SWEEPS = 16

# The variables and functions that the templates use around the passes.
_TEMPLATE_NAMES = """args scratch batch batches x y z i r row rows top bottom count turn lane lanes width height depth
    chunk chunks fits held scheme kind shared ahead down partial first last at start block end stream tile barrier
    phase pitch looks_ahead"""


class Pipeline:
    def __init__(self, form: Form) -> None:
        self.form, self.program, self.kernel = form, form.program, form.program.kernel
        self.lanes, self.ranges, self.columns_per_pixel = form.lanes, form.ranges, form.columns_per_pixel
        self.is_swept = is_swept(self.program)
        self.nodes = in_order(form.results.values())
        self.namer = Namer([*_TEMPLATE_NAMES.split(), *LIBRARY_CALLS])
        feeds = Feeds(form, self.namer, self.is_swept)
        self.feeds, self.passes = feeds.lines, feeds.splits
        self.stages = [line for split in feeds.splits for line in split.lines_written]
        self.sinks: list[Line] = []
        self.row_pass: Pass | None = None  # for the outputs that have no x axis
        self._sources = feeds.sources  # where a pass finds each load, and each stage so far
        self._leaves = {*self._sources, *(node for node in self.nodes if node.op in ("tap", "reduce"))}
        self._add_passes()
        find_windows(self.passes)
        if max(self.reach) > MAX_REACH:
            raise Error(self.kernel.text.location, f"all stages together may reach at most {MAX_REACH} elements")
        for feed in self.feeds:
            feed.is_direct = not self._needs_copy(feed)

    @property
    def lines(self) -> list[Line]:
        return [*self.feeds, *self.stages, *self.sinks]

    @property
    def reach(self) -> Window:
        return Window(*(max(sides) for sides in zip(Window(), *(line.window for line in self.lines), strict=True)))

    @property
    def lead_in(self) -> int:
        """How many rows the lines take in before the first output row can be made."""
        return max((line.window.rows for line in self.lines), default=0)

    @property
    def bordered_axes(self) -> str:
        """The axes, other than x, along which an input can be read outside itself."""
        accesses = [node.detail for node in self.nodes if node.op == "load"]
        moves = [any(access.offset[axis] or access.tensor.step[axis] != 1 for access in accesses) for axis in (1, 2)]
        return "y" * (moves[0] or self.lead_in > 0) + "z" * moves[1]

    @property
    def period(self) -> int:
        """Strips and tiles start at multiples of this."""
        return math.lcm(*(line.every for line in self.lines))

    @property
    def reductions(self) -> list[Expr]:
        return [reduction for sweep in self.passes for reduction in sweep.reductions]

    def _add_passes(self) -> None:
        """Stages and reductions that do not depend on each other share a pass."""
        depths: dict[Expr, int] = {}
        stages = {node.operands[0] for node in self.nodes if node.op == "tap"}
        for node in self.nodes:
            depths[node] = max((depths[o] for o in node.operands), default=0) + (node.op in ("tap", "reduce"))
        levels: defaultdict[int, Pass] = defaultdict(lambda: Pass("", every=self.lanes.columns))
        for node in self.nodes:
            if node.op == "reduce":
                levels[depths[node] - 1].reductions.append(node)
            elif node in stages:
                self._keep(node, levels[depths[node]])
        if self.is_swept and len(levels) > MAX_SWEEPS:
            raise Error(self.kernel.text.location, f"at most {MAX_SWEEPS} row reductions may depend on each other")
        if self.lanes != PLAIN:
            for each in levels.values():
                each.writes.sort(key=lambda write: write[0].line.name)  # a turn's columns in order
        passes = [*(levels[depth] for depth in sorted(levels)), self._output_pass(has_x=True)]
        passes = [each for each in passes if each.roots]
        for index, each in enumerate(passes):
            if self.is_swept:
                self._keep_costly(each, passes[index + 1 :])
            self._connect(each)
        self.passes += passes
        if (row_pass := self._output_pass(has_x=False)).writes:
            self.row_pass = row_pass

    def _keep(self, value: Expr, producer: Pass) -> None:
        line = Line(self.namer.fresh(value.name or "kept"), self.ranges.narrowest(value), every=producer.every)
        self.stages.append(line)
        producer.writes.append((Element(line), value))

    def _keep_costly(self, sweep: Pass, later: list[Pass]) -> None:
        """What a later sweep would compute again at some cost is kept for it."""
        leaves = {*self._sources, *(node for node in self.nodes if node.op == "reduce")}
        varying = varying_along_row(sweep.roots) - leaves
        costly = {node for node in in_order(sweep.roots, leaves) if node in varying and is_costly(node)}
        for node in in_order((root for each in later for root in each.roots), leaves | costly):
            if node in costly:
                self._keep(node, sweep)

    def _output_pass(self, has_x: bool) -> Pass:
        sinks: dict[tuple[Tensor, int], Line] = {}
        every, writes = self.lanes.columns, []
        for (tensor, channel), value in self.form.results.items():
            if tensor.has("x") == has_x:
                part, plane = divmod(channel, tensor.channels or 1) if tensor.planar else (channel, 0)
                if (tensor, plane) not in sinks:
                    name = self.namer.fresh(tensor.name + f"_{plane}" * tensor.planar)
                    cell = every * self.form.pixel(tensor)
                    sinks[tensor, plane] = Line(name, tensor.element, tensor, plane, cell, every, is_direct=True)
                writes.append((Element(sinks[tensor, plane], part=part), value))
        if has_x:
            self.sinks += sinks.values()
            writes = _with_halves_as_floats(writes) if self.form.converts_halves else writes
        return Pass(next((line.name for line in sinks.values()), ""), writes=writes, every=every)

    def _connect(self, each: Pass) -> None:
        """Finds what a pass reads, and offers what it writes to later ones."""
        for node in in_order(each.roots, self._leaves):
            if node in self._sources:
                each.reads[node] = self._sources[node]
            elif node.op == "tap":
                each.reads[node] = Element(self._sources[node.operands[0]].line, *node.detail[:2])
        written = {value: element for element, value in each.writes if not element.line.tensor}
        self._sources |= written
        self._leaves.update(written)
        if each.reductions:
            each.name = self.namer.fresh(f"{each.reductions[0].detail}_terms")
        each.name = each.name or each.writes[0][0].line.name

    def _needs_copy(self, feed: Line) -> bool:
        assert feed.tensor
        may_be_border = bool(feed.y_offset or feed.z_offset) and self.kernel.border.mode == "constant"
        may_run_out = any(feed.window) or feed.tensor.is_stepped or self.lanes != PLAIN
        return may_run_out or may_be_border or feed.element is not feed.stored


def _with_halves_as_floats(writes: list[tuple[Element, Expr]]) -> list[tuple[Element, Expr]]:
    """An output whose halves are all made from floats gets a line of those floats."""
    others = {element.line for element, value in writes if value.type is not HALF or value.op != "cast"}
    for element, _ in writes:
        if element.line not in others:
            element.line.element = FLOAT
    return [(element, value if element.line in others else value.operands[0]) for element, value in writes]


def is_costly(node: Expr) -> bool:
    return node.op == "/" or (node.op in vocabulary.MATHS and vocabulary.MATHS[node.op].ulps > 0)
