"""Splits a kernel into passes over rows, and finds how much of each input and stage they need."""

import itertools
import math
from collections import defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

from ttlgen.errors import Error
from ttlgen.language import scans
from ttlgen.language.arithmetic import is_float
from ttlgen.language.extremes import SEARCHES
from ttlgen.language.graph import Expr, Graph, in_order, inside_loops, labelled, varying_along_row
from ttlgen.language.namer import Namer
from ttlgen.language.program import Program, Results
from ttlgen.language.ranges import Range, Ranges
from ttlgen.language.vocabulary import LIBRARY_CALLS
from ttlgen.plan.costs import is_costly, stages
from ttlgen.plan.gathers import held_views
from ttlgen.plan.normalise import is_swept, normalised
from ttlgen.plan.passes import Halo, Pass, Place, Reduction, View
from ttlgen.sizes import rounded_up
from ttlgen.spec.kernel import Tensor

MAX_REACH = 256  # of all stages together
MAX_ROUNDS = 16  # of reductions that depend on each other
_LARGEST_GAP = 8  # between the rows of one view

# The variables that are used around the kernel's own.
_RESERVED = """args scratch given batch batches x y z i r row rows count lane walk region span stream held tile pitch
    worker workers memory odd_row join joins columns copy first lanes transposes vector part k rows_of_part
    window_x window_y window_x_from_end window_y_from_end part_from_end k_from_end group left right band band_rows below
    joined_batch lanes_used rest ahead inner_end tallest band_top band_bottom tiles_across all_items all_rows
    barrier chunk end fits is_wanted item kind pair round_start shared split stages start step tile_row tiles_down"""
_OF_VIEW = "rows stride next next_stride"  # these follow a view's name
_OWN = "args held_view rows scratch strip"  # these follow the kernel's name


class Round(NamedTuple):
    """One walk along whole rows, and the passes that must run on each strip before its own pass."""

    step: Pass
    first: list[Pass]  # for the first time
    again: list[Pass]  # unless the row is a single strip


class Pipeline:
    """`buffered` has the stages that get a line buffer. Strips start at multiples of `period`, or of more.

    Rows that are near each other share a view. With reductions each has its own, unless it `has_windows` to roll up.
    """

    def __init__(
        self,
        program: Program,
        results: Results,
        columns_per_pixel: int,
        buffered: Container[Expr],
        period: int = 1,
        has_windows: bool = False,
    ) -> None:
        self.program, self.kernel, self.columns_per_pixel = program, program.kernel, columns_per_pixel
        self.results, self.has_rounds = results, is_swept(program)
        self.graph, self.ranges = Graph(program.graph.location, is_limited=False), Ranges()
        self.namer = Namer([*_RESERVED.split(), *LIBRARY_CALLS, *(f"{self.kernel.name}_{end}" for end in _OWN.split())])
        self.inputs: list[View] = []
        self.buffers: list[View] = []
        self.outputs: list[View] = []
        self.passes: list[Pass] = []
        self.nodes = in_order(results.values())
        self._known: dict[Expr, Expr] = {}  # what stands for a load, a reduction or a stage in later passes
        self._running = {tensor: self._view(tensor, 0) for tensor in self.kernel.outputs if tensor.running}
        self._add_inputs(_LARGEST_GAP if has_windows or not self.has_rounds else 0)
        self._add_passes(results, buffered)
        self.row_outputs = self._pass("", self._outputs(results, has_x=False), [])
        self.period = math.lcm(period, *(view.every for view in self.inputs))
        self._find_halos()
        self.held = held_views(program, results, self.view_name)

    @property
    def reach(self) -> Halo:
        return Halo().joined(*(view.halo for view in (*self.inputs, *self.buffers)))

    @property
    def has_bands(self) -> bool:
        return bool(self._running)

    @property
    def lead_in(self) -> int:
        """How many rows the line buffers take in before the first output row can be made."""
        return max((view.halo.rows for view in self.buffers), default=0)

    @property
    def rounds(self) -> list[Round]:
        result: list[Round] = []
        done: set[Pass] = set()
        for index, step in enumerate(self.passes):
            if step.reductions or any(view.tensor for view in step.outputs):
                views, needed = set(step.inputs), list[Pass]()
                for earlier in reversed(self.passes[:index]):
                    if not views.isdisjoint(earlier.outputs):
                        views.update(earlier.inputs)
                        needed.insert(0, earlier)
                result.append(Round(step, [p for p in needed if p not in done], [p for p in needed if p in done]))
                done.update([*needed, step])
        return result

    def check_reach(self) -> None:
        reaches = [self.reach]
        for view in () if self.has_rounds else self.inputs:
            reaches += [view.halo.moved(0, view.y_offset // view.tensor.step[1].numerator)] if view.tensor else []
        if max(map(max, reaches)) > MAX_REACH:
            raise Error(self.kernel.text.location, f"all stages together may reach at most {MAX_REACH} elements")

    def _add_inputs(self, largest_gap: int) -> None:
        loads: defaultdict[tuple[Tensor, int, int, int], dict[Expr, int]] = defaultdict(dict)
        for node in self.nodes:
            if node.op == "load" and (view := self._running.get(node.detail.tensor)):
                self._known[node] = self.graph.node("read", node.type, detail=Place(view))
            elif node.op == "load" and node.detail.tensor.has("x"):
                tensor, channel, (_, dy, dz) = node.detail
                row, rest = divmod(dy, tensor.step[1].numerator)
                loads[tensor, channel * tensor.planar, rest, dz][node] = row
        for (tensor, plane, rest, dz), rows in loads.items():
            starts = {0: 0}
            for side in (
                sorted(r for r in rows.values() if r > 0),
                sorted((r for r in rows.values() if r < 0), key=abs),
            ):
                for last, row in itertools.pairwise([0, *side]):
                    starts[row] = starts[last] if abs(row - last) <= largest_gap else row
            views = {
                start: self._view(tensor, plane, start * tensor.step[1].numerator + rest, dz)
                for start in sorted({starts[row] for row in rows.values()})
            }
            self.inputs += views.values()
            for node, row in rows.items():
                _, channel, (dx, _, _) = node.detail
                place = Place(views[starts[row]], dx, row - starts[row], channel - plane)
                self._known[node] = self.graph.node("read", node.type, detail=place)

    def view_name(self, wanted: str, endings: str = _OF_VIEW) -> str:
        """For a view. The names that are made from it must be free too."""
        while True:
            name = self.namer.fresh(wanted)
            if self.namer.taken.isdisjoint(derived := [f"{name}_{end}" for end in endings.split()]):
                self.namer.taken.update(derived)
                return name

    def _view(self, tensor: Tensor, plane: int, y_offset: int = 0, z_offset: int = 0) -> View:
        name, pixel = (
            self.view_name(tensor.name + f"_{plane}" * tensor.planar),
            tensor.pixel // self.columns_per_pixel,
        )
        return View(name, tensor.element, tensor, plane, pixel, y_offset, z_offset)

    def _outputs(self, results: Results, has_x: bool) -> dict[Place, Expr]:
        views: dict[tuple[Tensor, int], View] = {}
        writes = {}
        for (tensor, channel), value in results.items():
            if tensor.has("x") == has_x:
                plane = channel * tensor.planar
                if (tensor, plane) not in views:
                    views[tensor, plane] = self._running.get(tensor) or self._view(tensor, plane)
                writes[Place(views[tensor, plane], channel=channel - plane)] = value
        self.outputs += views.values() if has_x else ()
        return writes

    def _add_passes(self, results: Results, buffered: Container[Expr]) -> None:
        """Stages and reductions that do not depend on each other share a pass."""
        depths: dict[Expr, int] = {}
        levels: defaultdict[int, list[Expr]] = defaultdict(list)
        for node in self.nodes:
            waits = (node.op == "reduce") + (node.op in ("tap", "reduce", "scan") and node.operands[0] in buffered)
            depths[node] = max((depths[operand] for operand in node.operands), default=0) + waits
            if node.op == "reduce" or node in buffered:
                levels[depths[node] - (node.op == "reduce")].append(node)
        if len({depths[node] for node in self.nodes if node.op == "reduce"}) > MAX_ROUNDS:
            raise Error(self.kernel.text.location, f"at most {MAX_ROUNDS} row reductions may depend on each other")
        groups, outputs = [levels[depth] for depth in sorted(levels)], self._outputs(results, has_x=True)
        for index, group in enumerate(groups):
            reductions = [node for node in group if node.op == "reduce"]
            kept = [node for node in group if node.op != "reduce"]
            if self.has_rounds:
                kept += self._worth_keeping(group, [*itertools.chain(*groups[index + 1 :]), *outputs.values()])
            buffers = {node: View(self.view_name(node.name or "kept"), self.ranges.narrowest(node)) for node in kept}
            self.buffers += buffers.values()
            name = f"row_{reductions[0].detail}" if reductions else buffers[kept[0]].name
            self.passes.append(self._pass(name, {Place(view): node for node, view in buffers.items()}, reductions))
            self._known |= {node: self.read(Place(view), node) for node, view in buffers.items()}
        if outputs:
            self.passes.append(self._pass(self.outputs[0].name, outputs, []))

    def _worth_keeping(self, group: list[Expr], later: list[Expr]) -> list[Expr]:
        """What a later pass would compute again at some cost."""
        leaves = {*self._known, *(node for node in self.nodes if node.op in ("tap", "reduce") and node not in group)}
        varying = varying_along_row(group) - leaves - set(scans.depths(group))  # a strip alone lacks the carry
        varying -= inside_loops(self.nodes).keys()
        costly = {node for node in in_order(group, leaves) if node in varying and is_costly(node)}
        return [node for node in in_order(later, {*self._known, *group, *costly}) if node in costly - {*group}]

    def read(self, place: Place, stage: Expr) -> Expr:
        """Lanes beyond the end of a line buffer's row hold zeros or older values, so its range includes 0."""
        read = self.graph.node("read", place.view.element, detail=place)
        if not is_float(read.type):
            self.ranges.assume(read, Range.around([0, *self.ranges[stage]]))
        return self.graph.cast(read, stage.type)

    def _pass(self, name: str, writes: dict[Place, Expr], reductions: Sequence[Expr]) -> Pass:
        roots = [*writes.values(), *(node.operands[0] for node in reductions)]
        buffers = {node: _place_of(known) for node, known in self._known.items() if node.op not in ("load", "reduce")}
        taps = {node for node in self.nodes if node.op == "tap" and node.operands[0] in buffers}
        # A box sum takes its term at other places too, so nothing in that can come from a line buffer.
        sums = [node for node in self.nodes if node.op == "box_sum"]
        new = dict(zip(sums, self.graph.replaced(sums, {}), strict=True)) | self._known
        for node in in_order(roots, {*new, *taps}):
            if node in taps and node not in new:
                new[node] = self.read(Place(buffers[node.operands[0]].view, *node.detail[:2]), node)
            elif node not in new:
                detail = self._carry(node) if node.op == "scan" else node.detail
                copy = self.graph.node(node.op, node.type, *(new[each] for each in node.operands), detail=detail)
                new[node] = labelled(copy, node.name, node.comment)
        step = Pass(name, {place: new[node] for place, node in writes.items()})
        is_for_total = not all(tensor.has("x") for tensor in self._running)
        for node in reductions:
            name = self.namer.fresh(node.name or f"row_{node.detail}")
            reduction = Reduction(name, node.detail, node.type, is_for_total)
            if kind := SEARCHES.get(node.detail):
                reduction.operation = "min"  # of positions
                reduction.extreme = Reduction(self.namer.fresh(f"row_{kind}"), kind, node.operands[0].type)
            step.reductions[reduction] = new[node.operands[0]]
            self._known[node] = self.graph.node("total", node.type, detail=reduction)
        return step

    def _carry(self, scan: Expr) -> Reduction:
        """Each pass that needs a prefix sum computes it again."""
        return Reduction(self.view_name(f"{scan.name}_carry" if scan.name else "carry", "so_far"), "sum", scan.type)

    def _find_halos(self) -> None:
        """Works back from the outputs, to how far each pass and view must reach and how many rows each buffer keeps."""
        oldest: dict[View, int] = {}  # the earliest row still needed, relative to the output row being made
        for step in reversed(self.passes):
            for view in step.outputs:
                step.halo = step.halo.joined(view.halo)
            step.halo = step.halo._replace(left=rounded_up(step.halo.left, self.period))
            for view in step.outputs:
                view.halo = step.halo
            for view, halo in step.inputs.items():
                view.halo = view.halo.joined(step.halo.grown(halo))
                oldest[view] = min(oldest.get(view, MAX_REACH), step.halo.bottom - halo.top)
        for view, row in oldest.items():
            view.history = view.halo.bottom - row


def pipeline_of(program: Program) -> Pipeline:
    """With a line buffer for every stage."""
    results, columns_per_pixel = normalised(program, Ranges())
    pipeline = Pipeline(program, results, columns_per_pixel, stages(list(results.values())))
    pipeline.check_reach()
    return pipeline


def _place_of(read: Expr) -> Place:
    place: Place = (read.operands[0] if read.op == "cast" else read).detail
    return place
