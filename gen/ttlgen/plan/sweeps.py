"""Splits a kernel that reduces into sweeps over tiles of whole rows, for a processor that holds one tile at a time.

Each step is an ordinary kernel for one tile of one plane. Local memory keeps each reduction's result so far. A step
gives its tile's part, which is then added to that, and the steps of later sweeps read the result as an input.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from ttlgen.errors import Error
from ttlgen.language import across_rows
from ttlgen.language.arithmetic import LONG
from ttlgen.language.graph import Access, Expr, Graph, in_order, varying_along_row
from ttlgen.language.program import Program, Results
from ttlgen.language.ranges import Ranges
from ttlgen.plan import running
from ttlgen.plan.normalise import with_stages
from ttlgen.spec.kernel import AXES, SIZES, TILE_PLACES, Parameter, Running, Tensor
from ttlgen.spec.text import Text

_ONE = Fraction(1)


class Place(NamedTuple):
    """Where a step's tensor lies."""

    tensor: Tensor  # the kernel's, or one that is kept
    row: int = 0  # its offset. A step reads no other rows, so it has a tensor for each.


class Carried(NamedTuple):
    """A result that goes on from tile to tile."""

    result: Tensor
    operation: str  # max, min or sum
    axes: str  # of y and z; it starts afresh where these do
    part: Tensor | None = None  # each of whose rows it takes in, unless the step adds to it directly


class Step(NamedTuple):
    purpose: str
    sweep: int
    axes: str  # of y and z: those along which it goes. It has one position along the other.
    program: Program
    places: dict[Tensor, Place]
    carried: Sequence[Carried]


class Sweeps:
    def __init__(self, program: Program) -> None:
        self._program, self._kernel = program, program.kernel
        self._graph, self._names = Graph(program.graph.location, is_limited=False), running.Names(program.kernel)
        self.bands = Parameter(self._names.fresh("band_count"), LONG)
        self.extents: dict[tuple[Tensor, int], Parameter] = {}  # of the inputs whose own size the text uses
        self.steps: list[Step] = []
        self.kept: list[Tensor] = []  # each for the whole of its axes
        self.parts: dict[Tensor, int] = {}  # each for a tile, with a row for so many of the tile's
        self._known: dict[Expr, Expr] = {}  # what stands for each reduction

        roots = with_stages(self._graph, list(program.results.values()), kept_axes="")
        self._nodes = nodes = in_order(roots)
        self._check()
        self._varying = {"x": varying_along_row(nodes)} | {a: across_rows.varying_along(a, nodes) for a in "yz"}
        self._ready: dict[Expr, int] = {}  # the first sweep in which a value is known
        for node in nodes:
            waits = node.op in across_rows.OPS and node.op != "column_scan"
            self._ready[node] = max((self._ready[each] for each in node.operands), default=0) + waits
        self._add_reductions()
        self._add_outputs(dict(zip(program.results, roots, strict=True)))
        self.count = 1 + max(step.sweep for step in self.steps)

    def _check(self) -> None:
        nodes, kernel = self._nodes, self._kernel
        loads = [node.detail for node in nodes if node.op == "load"]
        other_planes = "other rows with 'channels: any'" if kernel.has_any_channels else "other planes"
        scans = {node for node in nodes if node.op == "column_scan"}
        counted = (value for (output, _), value in self._program.results.items() if output.size)
        terms = (node.operands[0] for node in nodes if node.op in ("reduce", "scan", *across_rows.OPS))
        refused = {
            "gather": self._program.gathered,
            f"read {other_planes}": any(offset[2] or tensor.step[2] != 1 for tensor, _, offset in loads),
            "have a step of 1/N between rows": any(tensor.step[1] < 1 for tensor, _, _ in loads),
            "have a `column_prefix_sum` with 'channels: any'": any(node.op == "depth_scan" for node in nodes),
            "reduce, count or sum a prefix sum that crosses rows, or take one of a value for each row": (
                scans - varying_along_row(nodes) or any(n.op == "column_scan" for n in in_order([*counted, *terms]))
            ),
        }
        for what in (what for what, is_used in refused.items() if is_used):
            advice = "with 'scheme: direct' it reads memory itself"
            raise Error(kernel.text.location, f"to use an engine, a kernel that reduces may not {what}; {advice}")

    def _add_reductions(self) -> None:
        """Those that go along the same axes in the same way share a step."""
        groups = defaultdict[tuple[int, str, str], list[Expr]](list)
        for node in (node for node in self._nodes if node.op in across_rows.OPS and node.op != "column_scan"):
            reduced = across_rows.REDUCED_AXES[node.op]
            axes = "".join(axis for axis in "yz" if axis in reduced or node in self._varying[axis])
            is_column = "y" in reduced and node in self._varying["x"]
            kind = "totals" if "x" in reduced else "columns" if is_column else "terms"
            groups[self._ready[node] - 1, kind, axes].append(node)
        for (sweep, kind, axes), nodes in sorted(groups.items(), key=lambda group: group[0]):
            results, carried = Results(), list[Carried]()
            for node in nodes:
                own = "".join(axis for axis in AXES if node in self._varying[axis])
                result = self._keep(Tensor(self._names.fresh(running.title(node)), node.type, only_axes=own))
                part, value = self._part(kind, node, result)
                results[part, 0], self.parts[part] = value, running.TALLEST_BAND if part.running else 1
                reduced = across_rows.REDUCED_AXES[node.op].removeprefix("x")
                carried.append(Carried(result, node.detail, reduced, part))
                self._known[node] = running.load(self._graph, result)
            self._add(f"Finds a tile's {kind}.", sweep, axes, results, carried)

    def _part(self, kind: str, node: Expr, result: Tensor) -> tuple[Tensor, Expr]:
        """Where a tile leaves its part of a reduction, and with what value."""
        graph, name = self._graph, self._names.fresh(f"{result.name}_of_tile")
        (term,) = graph.replaced(node.operands, self._known)
        in_bands = Running(node.detail, self.bands)
        if kind == "totals":
            part = Tensor(name, node.type, only_axes="", running=in_bands)
            return part, graph.node("reduce", node.type, term, detail=node.detail)
        if kind == "columns":
            part = Tensor(name, running.type_in_band(node, Ranges()), only_axes="x", running=in_bands)
            return part, running.taking(graph, part, term)
        return Tensor(name, term.type, only_axes="x" * result.has("x") + "y"), term

    def _add_outputs(self, results: Results) -> None:
        """Those with all the axes come in the last sweep that reads pictures, since they may replace an input."""
        sweeps = defaultdict[Tensor, int](int)
        for (output, _), value in results.items():
            sweeps[output] = max(sweeps[output], self._ready[value])
        rank = AXES[1 : self._program.rank]
        reading = [*(step.sweep for step in self.steps), *(n for t, n in sweeps.items() if t.size or t.has("y"))]
        groups = defaultdict[tuple[int, bool, str], Results](dict)
        values = self._graph.replaced(list(results.values()), self._known)
        for (output, number), value in zip(results, values, strict=True):
            axes = "".join(axis for axis in rank if output.size or output.has(axis))
            sweep = max(reading) if output.has("y") else sweeps[output]
            groups[sweep, bool(output.size), axes][output, number] = value
        for (sweep, are_bins, axes), group in groups.items():
            (self._add_histograms if are_bins else self._add_values)(sweep, axes, group)

    def _add_histograms(self, sweep: int, axes: str, results: Results) -> None:
        counts = {(t, n): self._graph.cast(v, running.type_of_bins(t)) if n % 2 else v for (t, n), v in results.items()}
        carried = [Carried(output, "sum", "yz") for output in dict.fromkeys(output for output, _ in results)]
        self._add("Counts a tile.", sweep, axes, counts, carried)

    def _add_values(self, sweep: int, axes: str, results: Results) -> None:
        graph, nodes, sums, known = self._graph, in_order(results.values()), Results(), dict[Expr, Expr]()
        for scan in (node for node in nodes if node.op == "column_scan"):
            element = scan.type if scan in results.values() else running.type_of_scan(scan, nodes)
            above = self._keep(
                Tensor(self._names.fresh(running.title(scan)), element, only_axes="x", running=self._going_on)
            )
            sums[above, 0] = running.taking(graph, above, scan.operands[0])
            known[scan] = graph.cast(sums[above, 0], scan.type)
        results = dict(zip(results, graph.replaced(list(results.values()), known), strict=True))
        purpose = "Computes a tile's outputs." if "y" in axes else "Computes the outputs that all rows share."
        self._add(purpose, sweep, axes, results | sums, [Carried(above, "sum", "y") for above, _ in sums])

    @property
    def _going_on(self) -> Running:
        return Running("sum", self.bands, is_started=True)

    def _keep(self, tensor: Tensor) -> Tensor:
        self.kept.append(tensor)
        return tensor

    def _add(self, purpose: str, sweep: int, axes: str, results: Results, carried: Sequence[Carried]) -> None:
        outputs = {Place(output): self._as_output(output) for output, _ in results}
        graph, own = self._graph, dict(outputs)

        def rule(node: Expr) -> Expr:
            if node.op == "load":
                tensor, channel, (dx, dy, _) = node.detail
                place = Place(tensor, dy * tensor.has("y"))
                own[place] = own.get(place) or self._as_input(place)
                return graph.node("load", node.type, detail=Access(own[place], channel, (dx, 0, 0)))
            return self._in_whole(node)

        values = graph.rewritten(list(results.values()), rule)
        used = {node.detail for node in in_order(values) if node.op in ("param", "lookup")}
        added = [each for each in (*TILE_PLACES.values(), *self.extents.values()) if each in used]
        written = self._kernel.written
        kernel = replace(
            self._kernel,
            name=Text(f"{self._kernel.name}_step{len(self.steps)}", self._kernel.name.location),
            inputs=tuple(tensor for place, tensor in own.items() if place not in outputs),
            outputs=tuple(outputs.values()),
            parameters=(*self._kernel.parameters, *added, *[self.bands] * any(t.running for t in outputs.values())),
            written=written.changed(shape=written.shape and written.shape[:1], engine=None),
        )
        results = {(own[Place(output)], n): value for (output, n), value in zip(results, values, strict=True)}
        fills = {tensor: self._program.fills.get(place.tensor, 0) for place, tensor in own.items()}
        program = Program(kernel, graph, results, rank=2, mentioned_rank=2, fills=fills, gathered={})
        self.steps.append(Step(purpose, sweep, axes, program, {t: place for place, t in own.items()}, carried))

    def _in_whole(self, node: Expr) -> Expr:
        """The text's positions and sizes are those of the whole picture."""
        graph = self._graph
        if node.op == "extent":
            name = f"{node.detail[0].name}_{SIZES[node.detail[1]]}"
            self.extents[node.detail] = self.extents.get(node.detail) or Parameter(self._names.fresh(name), LONG)
            return graph.node("param", LONG, detail=self.extents[node.detail])
        if node.op not in ("position", "size") or node.detail == 0:
            return node
        given = graph.node("param", LONG, detail=TILE_PLACES[(AXES if node.op == "position" else SIZES)[node.detail]])
        return graph.node("+", LONG, node, given) if (node.op, node.detail) == ("position", 1) else given

    def _as_input(self, place: Place) -> Tensor:
        tensor, row = place
        name = self._names.fresh(f"{tensor.name}_{'above' if row < 0 else 'below'}{abs(row)}") if row else tensor.name
        return replace(_in_plane(tensor, filter(tensor.has, "xy")), name=name, step=(tensor.step[0], _ONE, _ONE))

    def _as_output(self, tensor: Tensor) -> Tensor:
        if tensor.size:
            length, element = tensor.size * tensor.pixel, running.type_of_bins(tensor)
            return Tensor(tensor.name, element, only_axes="x", size=length, running=self._going_on)
        return tensor if tensor.running else _in_plane(tensor, "x" * tensor.has("x") + "y")


def _in_plane(tensor: Tensor, axes: Iterable[str]) -> Tensor:
    own = "".join(axes)
    return replace(tensor, only_axes=None if own == "xy" else own, has_any_channels=False, is_rotated=False)
