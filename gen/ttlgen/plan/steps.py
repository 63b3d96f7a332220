"""Splits a kernel that looks beyond single rows into steps. Each is an ordinary kernel, and one launch.

Steps pass their results on in the workspace. Workers share a column by *bands* of rows, each with a row of its own
that keeps a running value, and a later step joins those rows. For a total a band gives just one value, and each step
that uses the total joins those itself.

Steps go only down columns. For what goes along z, as with `channels: any`, they see the tensors in a `Frame` that
exchanges y and z.
"""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ttlgen import ir
from ttlgen.language import across_rows, axes
from ttlgen.language.arithmetic import LONG
from ttlgen.language.graph import Expr, Graph, in_order, varying_along_row
from ttlgen.language.program import Program, Results
from ttlgen.language.ranges import Ranges
from ttlgen.plan.extents import Extents
from ttlgen.plan.normalise import shifted
from ttlgen.plan.running import TALLEST_BAND, Names, load, taking, title, type_in_band, type_of_bins, type_of_scan
from ttlgen.sizes import CACHE_LINE
from ttlgen.spec.kernel import AXES, Parameter, Running, Tensor
from ttlgen.spec.text import Text
from ttlgen.spec.types import ElementType

PARTS = ir.Name("parts")  # the bands that keep all the workers busy
_ONE = ir.value(1)
_MAX_TOTALS = 32  # of a part's bands that each give a value for a total
_BINS_BYTES = 16 << 10  # of a histogram and its copies
_BINS_ALIAS = 512  # bytes; copies that lie a multiple of this apart would get in each other's way in the cache
_TOTALS, _SCANS = ("total_reduce", "pixels_reduce"), ("column_scan", "depth_scan")
_TURNED = "xzy"
_REPEATED = "reduce", "scan", "tap", *across_rows.OPS  # these may compute their operand twice, or in another order

Adder = Callable[[Sequence[Expr]], list[Expr]]  # adds the steps for some nodes, and gives what stands for each


class Size(NamedTuple):
    width: ir.Value
    height: ir.Value = _ONE
    depth: ir.Value = _ONE


class Frame(NamedTuple):
    """How some steps see the picture."""

    axes: str = AXES  # the kernel's axis for each of theirs, and also the other way round
    is_flat: bool = False  # whether they take only one plane, since all would be the same


class Array(NamedTuple):
    """In the workspace, with no gaps. Each batch item has one."""

    name: str
    element: ElementType
    size: Size
    axes: str  # the kernel's, for each of the sizes


class Total(NamedTuple):
    """A param of a step, which is not given but joined from partial results."""

    parameter: Parameter
    operation: str  # max, min or sum
    parts: Tensor  # a whole array, as one row


class Step(NamedTuple):
    purpose: str
    program: Program
    size: Size
    values: dict[Parameter, ir.Value]  # of the params that are not the kernel's
    totals: list[Total]
    axes: str  # the kernel's, for each of its own
    is_whole: bool  # whether it goes over the whole picture


class Plan:
    def __init__(self, program: Program) -> None:
        self.program, self._kernel = program, program.kernel
        self.steps: list[Step] = []
        self.arrays: dict[Tensor, Array] = {}  # several tensors may show one array
        self._graph, self._ranges = Graph(program.graph.location, is_limited=False), Ranges()
        self.origins: dict[Tensor, Tensor] = {}  # for a step's tensor, the kernel's, if they differ
        self._whole, self._frame = Size(*map(Extents(program).extent, AXES)), Frame()
        self._name = Names(self._kernel).fresh
        self._bands = Parameter(self._name("bands"), LONG)
        self._of_columns: set[Expr] = set()
        self._totals: dict[Expr, Total] = {}  # by the node that stands for each
        roots = self._graph.rewritten(list(program.results.values()), self._without_tap)
        self._loops = tuple(loop.rewritten(self._graph, self._without_tap) for loop in program.loops)
        results = dict(zip(program.results, roots, strict=True))
        self._add_outputs(dict(zip(results, self._add_levels(results), strict=True)))

    @property
    def _size(self) -> Size:
        """Of the picture, in the present frame."""
        size = Size(*axes.moved(self._whole, self._frame.axes))
        return size._replace(depth=_ONE) if self._frame.is_flat else size

    @contextlib.contextmanager
    def _within(self, frame: Frame) -> Iterator[None]:
        """Sizes, and the axes of new arrays and views, then count in this frame. Expressions stay the kernel's."""
        self._frame = frame
        yield
        self._frame = Frame()

    def _count_bands(self, values: Iterable[Expr]) -> ir.Value:
        """That keep all the workers busy with these. `PARTS` does not suit other planes than the kernel's."""
        return self._count_parts(values) if self._frame.axes == AXES else _ONE

    def _count_parts(self, values: Iterable[Expr]) -> ir.Value:
        return PARTS

    def _sums_columns_first(self, scan: Expr) -> bool:
        """Whether to turn a running sum of a prefix sum into a prefix sum of a running sum."""
        return False

    def _without_tap(self, node: Expr) -> Expr:
        """The workspace has no halo, so a column's value at an offset is that of the column's operand there."""
        if node.op == "tap" and node.operands[0] in self._of_columns:
            node = shifted(self._graph, node.operands[0], node.detail)
        elif node.op in _TOTALS or (node.op not in across_rows.OPS and self._of_columns.isdisjoint(node.operands)):
            return node
        self._of_columns.add(node)
        return node

    def _add_levels(self, results: Results) -> list[Expr]:
        """What does not depend on each other shares its steps. A running sum that only outputs use waits for them."""
        nodes, levels = in_order(results.values()), defaultdict[int, list[Expr]](list)
        counted = (value for (output, _), value in results.items() if output.size)
        stored = set(in_order([*counted, *(each for n in nodes if n.op in _REPEATED for each in n.operands)]))
        if any(node.op == "column_scan" and node not in stored for node in nodes):  # a step goes along one axis
            stored.update(node for node in nodes if node.op == "depth_scan")
        frames, varying = self._frames(nodes), varying_along_row(nodes)
        depths: dict[Expr, int] = {}
        for node in nodes:
            is_late = node.op in _SCANS and node in varying and node not in stored and not frames[node].is_flat
            waits = node.op in across_rows.OPS and not is_late
            depths[node] = max((depths[each] for each in node.operands), default=0) + waits
            levels[depths[node]] += [node] * waits
        known: dict[Expr, Expr] = {}
        for _, level in sorted(levels.items()):
            groups = defaultdict[tuple[Adder, Frame], list[Expr]](list)
            for node in level:
                groups[self._adder(node, node in varying), frames[node]].append(node)
            for (add, frame), group in groups.items():
                with self._within(frame):
                    known |= zip(group, add(self._graph.replaced(group, known)), strict=True)
        return self._graph.replaced(list(results.values()), known)

    def _frames(self, nodes: Sequence[Expr]) -> dict[Expr, Frame]:
        """Of those that look beyond a row. An output that lacks an axis may use them where that axis is empty."""
        varying, frames = {axis: across_rows.varying_along(axis, nodes) for axis in "yz"}, {}
        for node in (node for node in nodes if node.op in across_rows.OPS):
            order = _TURNED if node.op in ("depth_reduce", "depth_scan") else AXES
            has_planes = self.program.rank == len(AXES) and node.op not in _TOTALS
            frames[node] = Frame(order, has_planes and node not in varying[order[2]])
        return frames

    def _adder(self, node: Expr, varies_along_row: bool) -> Adder:
        if node.op in _TOTALS:
            return self._add_totals if node.op == "total_reduce" else self._add_pixels
        if not varies_along_row:
            return self._add_single_columns
        return self._add_scans if node.op in _SCANS else self._add_columns

    def _add_totals(self, nodes: Sequence[Expr]) -> list[Expr]:
        more = ir.Binary("/", self._size.height, TALLEST_BAND * PARTS)
        bands = PARTS * ir.Select(more < _MAX_TOTALS, more + 1, ir.value(_MAX_TOTALS))
        size, runs = Size(_ONE, bands, self._size.depth), (Running(node.detail, self._bands) for node in nodes)
        partial = [
            self._array(f"{title(node)}_of_bands", node.type, "z", size, running)
            for node, running in zip(nodes, runs, strict=True)
        ]
        self._add("Reduces each band", self._reduced(nodes, partial, (n.operands[0] for n in nodes)), self._size, bands)
        return [*map(self._total, nodes, partial)]

    def _reduced(self, nodes: Sequence[Expr], outputs: Sequence[Tensor], terms: Iterable[Expr]) -> Results:
        """Along a row, each with the operation of its node."""
        values = (self._graph.node("reduce", n.type, t, detail=n.detail) for n, t in zip(nodes, terms, strict=True))
        return {(output, 0): value for output, value in zip(outputs, values, strict=True)}

    def _total(self, node: Expr, partial: Tensor) -> Expr:
        """What stands for a total in later steps."""
        parameter = Parameter(self._name(title(node)), node.type)
        value = self._graph.node("param", node.type, detail=parameter)
        self._totals[value] = Total(parameter, node.detail, self._view(partial, only_axes="x"))
        return value

    def _add_columns(self, nodes: Sequence[Expr]) -> list[Expr]:
        partial = self._reduce_bands(nodes)
        whole = [self._running(title(node), node.type, node.detail, _ONE) for node in nodes]
        self._join_bands(whole, partial)
        return [self._load(self._view(each, only_axes="xz")) for each in whole]

    def _add_pixels(self, nodes: Sequence[Expr]) -> list[Expr]:
        """The bands of all the planes join like those of one."""
        partial = self._reduce_bands(nodes)
        with self._within(Frame(is_flat=True)):
            whole = [self._running(title(node), node.type, node.detail, _ONE) for node in nodes]
            self._join_bands(whole, partial)
            return [self._load(self._view(each, only_axes="x")) for each in whole]

    def _reduce_bands(self, nodes: Sequence[Expr]) -> list[Tensor]:
        busy = self._count_bands(nodes)
        bands = busy * (ir.Binary("/", self._size.height, TALLEST_BAND * busy) + 1)
        partial = [self._running(f"{title(n)}_of_bands", type_in_band(n, self._ranges), n.detail, bands) for n in nodes]
        terms = (node.operands[0] for node in nodes)
        self._add("Reduces the columns of each band", self._taking(partial, terms), self._size, bands)
        return partial

    def _join_bands(self, whole: Sequence[Tensor], partial: Sequence[Tensor]) -> None:
        (width, height, depth), (_, bands, planes) = self._size, self.arrays[partial[0]].size
        bands = bands * planes if self._frame.is_flat else bands
        terms = (self._load(self._view(each)) for each in partial)
        rows = ir.Select(height > 0, bands, ir.value(0))  # a narrow type's start would be no identity
        self._add("Joins the bands' results", self._taking(whole, terms), Size(width, rows, depth), _ONE, joins=True)

    def _add_single_columns(self, nodes: Sequence[Expr]) -> list[Expr]:
        """Terms that are the same along each row make a single column, which the next step takes as a row."""
        _, height, depth = self._size
        terms, joined, found = Results(), Results(), list[Tensor]()
        for node in nodes:
            (term,), name, column = node.operands, title(node), Size(_ONE, height, depth)
            rows = self._array(f"{name}_of_rows", term.type, "yz", column)
            terms[rows, 0], as_row = term, self._load(self._view(rows, only_axes="xz"))
            if node.op in _SCANS:
                found.append(self._array(name, node.type, "yz", column))
                sums = self._graph.node("scan", node.type, self._graph.cast(as_row, node.type))
                joined[self._view(found[-1], only_axes="xz"), 0] = sums
            else:
                found.append(self._array(name, node.type, "z", Size(_ONE, _ONE, depth)))
                joined[found[-1], 0] = self._graph.node("reduce", node.type, as_row, detail=node.detail)
        self._add("Finds each row's term", terms, self._size)
        self._add("Goes down the rows' terms", joined, Size(height, _ONE, depth), joins=True)
        return [*map(self._load, found)]

    def _add_scans(self, nodes: Sequence[Expr]) -> list[Expr]:
        images = [self._array(title(node), node.type, None, self._size) for node in nodes]
        self._add_images({(image, 0): node for image, node in zip(images, nodes, strict=True)}, "Stores running sums")
        return [*map(self._load, images)]

    def _add_outputs(self, results: Results) -> None:
        """Those with all the axes come last, since they may replace an input."""
        groups = defaultdict[str, Results](dict)
        for (output, channel), value in results.items():
            lacking = "".join(axis for axis in AXES[1 : self.program.rank] if not output.has(axis))
            groups["bins" if output.size else lacking][output, channel] = value
        if counts := groups.pop("bins", None):
            self._add_histograms(counts)
        images = groups.pop("", None)
        for lacking, group in groups.items():
            size = Size(*(_ONE if axis in lacking else each for axis, each in zip(AXES, self._size, strict=True)))
            self._add(f"Computes the outputs that lack {' and '.join(lacking)}", group, size)
        if images:
            is_turned = any(node.op == "depth_scan" for node in in_order(images.values()))
            with self._within(Frame(_TURNED if is_turned else AXES)):
                self._add_images(images, "Computes the outputs")

    def _add_images(self, results: Results, purpose: str) -> None:
        """Before its running sums, each band needs the sums of all the bands above it."""
        nodes, graph, (width, _, depth) = in_order(results.values()), self._graph, self._size
        if not (scans := [node for node in nodes if node.op in _SCANS]):
            return self._add(purpose, results, self._size)
        types = [scan.type if scan in results.values() else type_of_scan(scan, nodes) for scan in scans]
        inner = {scan: scan.operands[0] for scan in scans if self._sums_columns_first(scan)}
        terms, bands = [inner.get(scan, scan).operands[0] for scan in scans], self._count_bands(results.values())
        sums = [self._running("sum_of_band", element, "sum", bands, skips_last=True) for element in types]
        self._add("Sums the columns of each band", self._taking(sums, terms), self._size, bands)

        above = [self._running("sum_above", element, "sum", _ONE) for element in types]
        in_place = {(self._view(each), 0): self._load(total) for each, total in zip(sums, above, strict=True)}
        in_place |= self._taking(above, (self._load(self._view(each)) for each in sums))
        self._add("Replaces each with the sum of those above", in_place, Size(width, bands, depth), _ONE, joins=True)

        going_on = Running("sum", self._bands, is_started=True)
        running = self._taking([self._view(each, "xz", going_on) for each in sums], terms)
        known = {scan: graph.cast(value, scan.type) for scan, value in zip(scans, running.values(), strict=True)}
        known |= {scan: graph.node("scan", row.type, known[scan], detail=row.detail) for scan, row in inner.items()}
        results = dict(zip(results, graph.replaced(list(results.values()), known), strict=True))
        return self._add(purpose, results | running, self._size, bands)

    def _add_histograms(self, results: Results) -> None:
        """Each band counts in a few copies of the bins, which are then added up like the rows of a picture."""
        graph, depth, counts, copies_of = self._graph, self._size.depth, Results(), dict[Tensor, Tensor]()
        for output, entries in itertools.groupby(results.items(), lambda item: item[0][0]):
            length = (output.size or 0) * output.pixel
            copies = next((each for each in (8, 4) if each * length * output.element.size <= _BINS_BYTES), 2)
            element = type_of_bins(output)
            pitch = length + CACHE_LINE // element.size * (length * element.size % _BINS_ALIAS == 0)
            array = self._array(f"{output.name}_of_bands", element, None, Size(ir.value(pitch), copies * PARTS, depth))
            bins = replace(
                array, only_axes="xz", size=copies * pitch, running=Running("sum", self._bands, copies=copies)
            )
            self.arrays[bins], copies_of[output] = self.arrays[array], array
            counts |= {(bins, number): graph.cast(v, element) if number % 2 else v for (_, number), v in entries}
        self._add("Counts each band", counts, self._size, PARTS)
        for output, array in copies_of.items():
            length, rows = (output.size or 0) * output.pixel, self.arrays[array].size.height
            whole = Tensor(output.name, output.element, only_axes="x", running=Running("sum", self._bands))
            terms = [self._load(self._view(array, only_axes="xy"))]
            self._add(
                "Adds up the bands' counts",
                self._taking([whole], terms),
                Size(ir.value(length), rows * depth),
                _ONE,
                joins=True,
            )

    def _add(
        self, purpose: str, results: Results, size: Size, bands: ir.Value | None = None, joins: bool = False
    ) -> None:
        """In a step with another size, the kernel's own sizes become params. One that `joins` reads only arrays."""
        values, sizes = {self._bands: bands} if bands else {}, dict[Expr, Expr]()
        of_kernel = axes.moved(size, self._frame.axes)
        for node in in_order(results.values()):
            if node.op == "size" and of_kernel[node.detail] != self._whole[node.detail]:
                parameter = Parameter(self._name(f"whole_{Size._fields[node.detail]}"), LONG)
                sizes[node], values[parameter] = (
                    self._graph.node("param", LONG, detail=parameter),
                    self._whole[node.detail],
                )
        results = dict(zip(results, self._graph.replaced(list(results.values()), sizes), strict=True))
        loaded = dict.fromkeys(node.detail.tensor for node in in_order(results.values()) if node.op == "load")
        totals = [self._totals[node] for node in in_order(results.values()) if node in self._totals]
        read = [tensor for tensor in loaded if tensor in self.arrays and not tensor.running]
        read += (total.parts for total in totals)
        kernel = replace(
            self._kernel,
            name=Text(f"{self._kernel.name}_step{len(self.steps)}", self._kernel.name.location),
            inputs=(*self._kernel.inputs * (not joins), *read),
            outputs=tuple(dict.fromkeys(output for output, _ in results)),
            parameters=(*self._kernel.parameters * (not joins), *values, *(total.parameter for total in totals)),
            written=self._kernel.written if of_kernel == self._whole else self._kernel.written.changed(shape=None),
        )
        fills = self.program.fills | dict.fromkeys(read, 0)
        gathered, loops = ({}, ()) if joins else (self.program.gathered, self._loops)
        if of_kernel != self._whole:  # they keep their sizes
            rank = self.program.rank
            gathered = {t: g._replace(own_axes=AXES[: max(rank, len(g.own_axes))]) for t, g in gathered.items()}
        program = replace(
            self.program, kernel=kernel, graph=self._graph, results=results, fills=fills, gathered=gathered, loops=loops
        )
        program = self._framed(program) if self._kernel.has_any_channels else program
        self.steps.append(Step(purpose, program, size, values, totals, self._frame.axes, of_kernel == self._whole))

    def _framed(self, program: Program) -> Program:
        """With the frame's axes, and tensors that have a stride for each."""
        order, graph = self._frame.axes, Graph(self._graph.location, is_limited=False)
        tensors = {t: replace(axes.moved_tensor(t, order), is_rotated=False) for t in program.kernel.tensors}
        self.origins |= {own: tensor for tensor, own in tensors.items()}
        self.arrays |= {own: self.arrays[tensor] for tensor, own in tensors.items() if tensor in self.arrays}
        return axes.moved_program(program, graph, order, tensors, lambda n: axes.moved_node(graph, n, order, tensors))

    def _taking(self, tensors: Sequence[Tensor], terms: Iterable[Expr]) -> Results:
        pairs = zip(tensors, terms, strict=True)
        return {(tensor, 0): taking(self._graph, tensor, term) for tensor, term in pairs}

    def _running(
        self, name: str, element: ElementType, operation: str, bands: ir.Value, skips_last: bool = False
    ) -> Tensor:
        running = Running(operation, self._bands, skips_last=skips_last)
        return self._array(name, element, "xz", self._size._replace(height=bands), running)

    def _array(
        self, name: str, element: ElementType, only_axes: str | None, size: Size, running: Running | None = None
    ) -> Tensor:
        tensor = Tensor(self._name(name), element, only_axes=self._of_kernel(only_axes), running=running)
        self.arrays[tensor] = Array(tensor.name, element, size, self._frame.axes)
        return tensor

    def _view(self, tensor: Tensor, only_axes: str | None = None, running: Running | None = None) -> Tensor:
        """The same array, as another step sees it."""
        view = replace(tensor, name=self._name(tensor.name), only_axes=self._of_kernel(only_axes), running=running)
        self.arrays[view] = self.arrays[tensor]
        return view

    def _of_kernel(self, only_axes: str | None) -> str | None:
        """The kernel's axes for some of the frame's."""
        if self._frame.is_flat:
            only_axes = (AXES if only_axes is None else only_axes).replace("z", "")
        return only_axes and axes.moved_axes(only_axes, self._frame.axes)

    def _load(self, tensor: Tensor) -> Expr:
        return load(self._graph, tensor)
