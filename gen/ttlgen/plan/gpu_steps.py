"""The steps as a GPU takes them. There, `PARTS` is the number of work-groups that keep it busy with a plane."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ttlgen import ir
from ttlgen.language.arithmetic import UINT, is_float
from ttlgen.language.graph import Expr, in_order
from ttlgen.language.program import Program, Results
from ttlgen.plan.running import title
from ttlgen.plan.steps import PARTS, Array, Frame, Plan, Size, Step
from ttlgen.spec.kernel import AXES, Running, Tensor
from ttlgen.spec.text import Text

_ONE = ir.value(1)
_PART_COLUMNS = 256  # that each part takes down a band
_SHORTEST_BAND = 8  # rows, which keeps the workspace small


class GpuPlan(Plan):
    def __init__(self, program: Program) -> None:
        self._joined: dict[Expr, Expr] = {}  # for what stands for a total, the reduction that gives it
        self._partial: dict[Array, tuple[Tensor, Tensor]] = {}  # for a column reduction, its tensor and the bands'
        super().__init__(program)
        read = {self.arrays.get(tensor) for step in self.steps for tensor in step.program.kernel.inputs}
        unread = set(self.arrays.values()) - read  # since the outputs have made those joins themselves
        needed = (s for s in self.steps if not unread.issuperset(map(self.arrays.get, s.program.kernel.outputs)))
        self.steps = [self._numbered(step, number) for number, step in enumerate(needed)]

    def _count_parts(self, values: Iterable[Expr]) -> ir.Value:
        """A work-group that has whole rows needs many registers, so fewer run at once."""
        width, height, _ = self._size
        if not _need_rows(values):
            return ir.Select(width > _PART_COLUMNS, ir.Binary("/", _PART_COLUMNS * PARTS, width) + 1, PARTS)
        wanted, limit = PARTS // 4, height // _SHORTEST_BAND
        return ir.Select(wanted < limit, wanted, limit) + 1

    def _sums_columns_first(self, scan: Expr) -> bool:
        """Then only the last step needs whole rows."""
        return scan.operands[0].op == "scan" and not is_float(scan.type)

    def _join_bands(self, whole: Sequence[Tensor], partial: Sequence[Tensor]) -> None:
        if self._frame == Frame():
            self._partial |= {self.arrays[each[0]]: each for each in zip(whole, partial, strict=True)}
        super()._join_bands(whole, partial)

    def _add_totals(self, nodes: Sequence[Expr]) -> list[Expr]:
        """Each work-group gives one value, as if to a histogram of one bin.

        There is a value for each row if the terms need whole rows, and one or more for each plane. Such values can be
        too many for every later work-group to read, so a step of its own joins them.
        """
        (_, height, depth), terms = self._size, [node.operands[0] for node in nodes]
        if _need_rows(nodes):
            rows = [self._array(f"{title(n)}_of_rows", n.type, "yz", Size(_ONE, height, depth)) for n in nodes]
            self._add("Reduces each row", self._reduced(nodes, rows, terms), self._size)
            return self._join_totals(nodes, [self._view(each, only_axes="x") for each in rows], height * depth)
        partial = [self._array(f"{title(n)}_of_groups", n.type, "x", Size(_ONE, PARTS, depth)) for n in nodes]
        counts = Results()
        for node, term, each in zip(nodes, terms, partial, strict=True):
            single = self._bins(each, "xz", 1, Running(node.detail, self._bands))
            counts |= {(single, 0): self._graph.constant(0), (single, 1): term}
        self._add("Reduces each work-group's tiles", counts, self._size)
        has_planes = self.program.rank == len(AXES)
        found = self._join_totals(nodes, partial, PARTS * depth) if has_planes else [*map(self._total, nodes, partial)]
        self._joined |= zip(found, self._reduced(nodes, partial, map(self._load, partial)).values(), strict=True)
        return found

    def _join_totals(self, nodes: Sequence[Expr], partial: Sequence[Tensor], count: ir.Value) -> list[Expr]:
        totals = [self._array(title(node), node.type, "", Size(_ONE)) for node in nodes]
        joined = self._reduced(nodes, totals, map(self._load, partial))
        self._add("Joins the partial results", joined, Size(count), joins=True)
        return [*map(self._load, totals)]

    def _add_outputs(self, results: Results) -> None:
        super()._add_outputs(self._add_column_outputs(self._add_total_outputs(results)))

    def _add_column_outputs(self, results: Results) -> Results:
        """The bands join straight into an output that is just a column reduction. Returns the other results."""
        others = Results()
        for (output, channel), value in results.items():
            array = self.arrays.get(value.detail.tensor) if value.op == "load" else None
            is_row = self.program.axes_of(output) == "xz"[: self.program.rank - 1]
            if array and array in self._partial and is_row and not (output.size or output.channels):
                whole, partial = self._partial[array]
                super()._join_bands([replace(output, running=whole.running)], [partial])
            else:
                others[output, channel] = value
        return others

    def _add_total_outputs(self, results: Results) -> Results:
        """Outputs that need only totals take the partial results as a row to reduce. Returns the other results.

        That adds in another order than a work-group's join does, so no total may go both ways.
        """
        axes = AXES[: self.program.rank]
        singles = {at: value for at, value in results.items() if not (at[0].size or any(map(at[0].has, axes)))}
        others = {at: value for at, value in results.items() if at not in singles}
        kinds = "load", "gather", "position", "tap", "reduce", "scan"
        reads = {node for node in in_order(singles.values()) if node.op in kinds or node in self._totals}
        elsewhere = in_order([*others.values(), *(v for step in self.steps for v in step.program.results.values())])
        if not reads or reads - self._joined.keys() or (reads & self._totals.keys()).intersection(elsewhere):
            return results
        values = self._graph.replaced(list(singles.values()), self._joined)
        purpose = "Joins the groups' results, and computes the outputs that lack x and y"
        self._add(purpose, dict(zip(singles, values, strict=True)), Size(PARTS * self._size.depth))
        return others

    def _add_histograms(self, results: Results) -> None:
        """All work-groups add to the same bins. Narrow ones have no atomics, and so are counted in the workspace."""
        graph, counts, narrow = self._graph, Results(), dict[Tensor, Tensor]()
        for output, entries in itertools.groupby(results.items(), lambda item: item[0][0]):
            length = (output.size or 0) * output.pixel
            row, size = Tensor(output.name, output.element, only_axes="x"), Size(ir.value(length))
            if output.element.size < UINT.size:
                narrow[row] = self._array(f"wide_{output.name}", UINT, "x", size)
                row = narrow[row]
            self._add("Clears the bins", {(row, 0): graph.constant(0, row.element)}, size, joins=True)
            bins = self._bins(row, "x", length, Running("sum", self._bands, is_shared=True))
            counts |= {(bins, number): graph.cast(v, row.element) if number % 2 else v for (_, number), v in entries}
        self._add("Counts each work-group's tiles", counts, self._size)
        for row, wide in narrow.items():
            narrowed = {(row, 0): graph.cast(self._load(wide), row.element)}
            self._add("Narrows the counts", narrowed, self.arrays[wide].size, joins=True)

    def _bins(self, tensor: Tensor, axes: str, size: int, running: Running) -> Tensor:
        bins = replace(tensor, only_axes=axes, size=size, running=running)
        self.arrays |= {bins: self.arrays[tensor]} if tensor in self.arrays else {}
        return bins

    def _numbered(self, step: Step, number: int) -> Step:
        name = Text(f"{self._kernel.name}_step{number}", self._kernel.name.location)
        return step._replace(program=replace(step.program, kernel=replace(step.program.kernel, name=name)))


def _need_rows(values: Iterable[Expr]) -> bool:
    return any(node.op in ("reduce", "scan") for node in in_order(values))
