"""Splits a program into passes over rows, and finds how much of each input and stage they need.

Every schedule runs these same passes. They differ only in where the lines live, and in the loops around them.
"""

import math
from collections import defaultdict

from ttlgen.compute import vocabulary
from ttlgen.compute.arithmetic import FLOAT, HALF
from ttlgen.compute.graph import Access, Expr, Graph, in_order, varying_along_row
from ttlgen.compute.namer import Namer
from ttlgen.compute.printer import LIBRARY_CALLS
from ttlgen.compute.program import Program
from ttlgen.compute.ranges import Ranges
from ttlgen.errors import Error
from ttlgen.kernels.compute.lanes import PLAIN, Lanes, in_lanes
from ttlgen.kernels.compute.lines import Element, Line, Pass, Window
from ttlgen.kernels.compute.normalise import is_swept, normalised, with_narrow_extremes
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.types import SCALARS

MAX_REACH = 256  # of all stages together
MAX_SWEEPS = 16

# The variables and functions that the templates use around the passes.
_TEMPLATE_NAMES = """args scratch batch batches x y z i r row rows top bottom count turn lane lanes width height depth
    chunk chunks fits held scheme kind shared ahead down partial first last at start block end stream tile barrier"""


class Pipeline:
    def __init__(self, program: Program, lanes: Lanes = PLAIN, for_cpu: bool = False) -> None:
        self.for_cpu = for_cpu  # so halves are converted outside the passes, and extremes are found in narrow types
        self.program, self.kernel, self.lanes, self.ranges = program, program.kernel, lanes, Ranges(lanes.word)
        self.is_swept = is_swept(program)
        self.results, self.columns_per_pixel = normalised(program, self.ranges)
        if for_cpu:
            self.results = with_narrow_extremes(program.graph, self.results, self.ranges)
        if lanes != PLAIN:
            self.results = in_lanes(
                Graph(program.graph.location), self.results, lanes, self.columns_per_pixel, self.ranges
            )
        self.nodes = in_order(self.results.values())
        self._users: defaultdict[Expr, list[Expr]] = defaultdict(list)
        for node in self.nodes:
            for operand in node.operands:
                self._users[operand].append(node)
        self.namer = Namer([*_TEMPLATE_NAMES.split(), *LIBRARY_CALLS])
        self.feeds: list[Line] = []
        self.stages: list[Line] = []
        self.sinks: list[Line] = []
        self.passes: list[Pass] = []
        self.row_pass: Pass | None = None  # for the outputs that have no x axis
        self._sources: dict[Expr, Element] = {}  # where a pass finds each load, and each stage so far
        self._leaves = {node for node in self.nodes if node.op in ("tap", "reduce")}  # and the sources so far
        self._add_feeds()
        self._leaves.update(self._sources)
        self._add_passes()
        self._find_windows()
        for each in filter(None, (*self.passes, self.row_pass)):  # a file may hold the plain passes too
            each.name += "_in_words" if lanes != PLAIN else "_on_cpu" * for_cpu

    @property
    def lines(self) -> list[Line]:
        return [*self.feeds, *self.stages, *self.sinks]

    @property
    def reach(self) -> Window:
        return Window(*(max(sides) for sides in zip(Window(), *(line.window for line in self.lines), strict=True)))

    @property
    def lead_in(self) -> int:
        """How many turns fill the lines, before the first output row can be made."""
        return max((line.window.rows for line in self.lines), default=0)

    @property
    def period(self) -> int:
        """Strips and tiles start at multiples of this."""
        return math.lcm(*(line.every for line in self.lines))

    @property
    def reductions(self) -> list[Expr]:
        return [reduction for sweep in self.passes for reduction in sweep.reductions]

    def _pixel(self, tensor: Tensor) -> int:
        return tensor.pixel // self.columns_per_pixel

    def _add_feeds(self) -> None:
        """A feed is the rows of an input that go with successive output rows."""
        loads: defaultdict[tuple[Tensor, int, int, int], list[Expr]] = defaultdict(list)
        for node in self.nodes:
            if node.op == "load" and node.detail.tensor.has("x"):
                tensor, channel, (_, dy, dz) = node.detail
                y_offset = dy if self.is_swept else dy % tensor.step[1].numerator
                loads[tensor, channel * tensor.planar, y_offset, dz].append(node)
        for (tensor, plane, y_offset, z_offset), nodes in loads.items():
            name = self.namer.fresh(tensor.name + f"_{plane}" * tensor.planar)
            step = tensor.step[0] * self.lanes.columns
            cell, every = step.numerator * self._pixel(tensor), step.denominator * self.lanes.columns
            feed = Line(name, tensor.element, tensor, plane, cell, every, y_offset, z_offset)
            self.feeds.append(feed)
            elements = {node: self._element_of(feed, node.detail) for node in nodes}
            self._sources |= self._prepared(feed, elements) if self.lanes == PLAIN else elements

    def _prepared(self, feed: Line, elements: dict[Expr, Element]) -> dict[Expr, Element]:
        """Where passes find an input's elements, after any work that is better done once."""
        is_whole = len(set(elements.values())) == len({element.part for element in elements.values()}) == feed.cell
        if feed.every > 1 or (feed.cell > 1 and not is_whole):
            return self._split(feed, elements)
        is_reread = len(elements) > 2 * feed.cell and self.kernel.written.scheme == "direct" and not self.is_swept
        if is_reread or (self.for_cpu and feed.element is HALF):
            return self._widened(feed, elements)
        return elements

    def _widened(self, feed: Line, elements: dict[Expr, Element]) -> dict[Expr, Element]:
        """An input that is read many times is converted once, as it is fetched."""
        users = [user for node in elements for user in self._users[node]]
        if any(user.op != "cast" for user in users) or not elements.keys().isdisjoint(self.results.values()):
            return elements
        if all(user.type is FLOAT for user in users) and feed.element.size < FLOAT.size:
            feed.element = FLOAT
            return {user: elements[user.operands[0]] for user in users}
        if feed.element.size == 1 and all(later.op in ("+", "-", "*") for user in users for later in self._users[user]):
            feed.element = SCALARS["short"]
        return elements

    def _element_of(self, feed: Line, access: Access) -> Element:
        tensor, channel, (dx, dy, _) = access
        turn, phase = divmod(dx, feed.cell // self._pixel(tensor))
        part = phase * self._pixel(tensor) + (0 if tensor.planar else channel)
        return Element(feed, turn * self.lanes.columns, (dy - feed.y_offset) // tensor.step[1].numerator, part)

    def _split(self, feed: Line, elements: dict[Expr, Element]) -> dict[Expr, Element]:
        """Gives each part of a cell a line of its own, so that later passes read neighbouring elements."""
        split = Pass(f"{feed.name}_parts", every=feed.every)
        # gcc will not vectorise a short loop that skips some of each cell.
        parts = range(feed.cell) if feed.cell <= 4 else sorted({element.part for element in elements.values()})
        lines = {part: Line(self.namer.fresh(f"{feed.name}_{part}"), feed.element) for part in parts}
        for part, line in lines.items():
            value = Expr("load", feed.element, detail=next(iter(elements)).detail)
            split.reads[value] = Element(feed, part=part)
            split.writes += [(Element(line, dx), value) for dx in range(feed.every)]
        self.stages += lines.values()
        self.passes.append(split)
        return {node: Element(lines[part], dx, dy) for node, (_, dx, dy, part) in elements.items()}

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
        for each in levels.values() if self.lanes != PLAIN else ():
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
        for (tensor, channel), value in self.results.items():
            if tensor.has("x") == has_x:
                part, plane = divmod(channel, tensor.channels or 1) if tensor.planar else (channel, 0)
                if (tensor, plane) not in sinks:
                    name = self.namer.fresh(tensor.name + f"_{plane}" * tensor.planar)
                    cell = every * self._pixel(tensor)
                    sinks[tensor, plane] = Line(name, tensor.element, tensor, plane, cell, every, is_direct=True)
                writes.append((Element(sinks[tensor, plane], part=part), value))
        for sink in sinks.values() if self.for_cpu and has_x else ():
            if sink.element is HALF and all(value.op == "cast" for element, value in writes if element.line is sink):
                sink.element = FLOAT
                writes = [(element, value.operands[0] if element.line is sink else value) for element, value in writes]
        self.sinks += sinks.values() if has_x else ()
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

    def _find_windows(self) -> None:
        oldest: dict[Line, int] = {}  # the earliest row still needed, relative to the output row being made
        for each in reversed(self.passes):
            for line in each.lines_written:
                each.window = each.window.joined(line.window)
            left, right = (-(-side // each.every) * each.every for side in each.window[:2])
            each.window = each.window._replace(left=left, right=right)
            for line in each.lines_written:  # a turn of the loop writes `every` columns, wanted or not
                line.window = each.window._replace(right=right + each.every - line.every)
            for line, dx, dy, _ in each.reads.values():
                line.window = line.window.joined(each.window.moved(dx, dy))
                oldest[line] = min(oldest.get(line, MAX_REACH), each.window.bottom + dy)
        if max(self.reach) > MAX_REACH:
            raise Error(self.kernel.text.location, f"all stages together may reach at most {MAX_REACH} elements")
        for line, row in oldest.items():
            line.rows = line.window.bottom - row + 1
        for feed in self.feeds:
            assert feed.tensor
            may_be_border = (feed.y_offset or feed.z_offset) and self.kernel.border.mode == "constant"
            is_converted = feed.element is not feed.stored
            may_run_out = any(feed.window) or feed.tensor.is_stepped or self.lanes != PLAIN
            feed.is_direct = not (may_run_out or may_be_border or is_converted)


def is_costly(node: Expr) -> bool:
    return node.op == "/" or (node.op in vocabulary.MATHS and vocabulary.MATHS[node.op].ulps > 0)
