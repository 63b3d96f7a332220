"""What a kernel computes: an expression for each channel of each output."""

import functools
import itertools
import operator
from collections import Counter
from dataclasses import dataclass

from ttlgen.errors import Error
from ttlgen.language import across_rows, scans, vocabulary
from ttlgen.language.arithmetic import Number, converted, is_float, is_packed
from ttlgen.language.expressions import Expressions, PerChannel
from ttlgen.language.gathers import Gathered, summary
from ttlgen.language.graph import Expr, Graph, in_order, varying_along_row
from ttlgen.language.inlining import Inliner
from ttlgen.language.loops import WrittenLoop
from ttlgen.language.statements import Statements
from ttlgen.language.syntax import Source
from ttlgen.spec.kernel import AXES, ComputeKernel, Parameter, Tensor

# By output and channel. A histogram has the index and the weight of each thing that it counts, in turn.
Results = dict[tuple[Tensor, int], Expr]


@dataclass(frozen=True)
class Program:
    kernel: ComputeKernel
    graph: Graph
    results: Results
    rank: int  # 2, or 3 if the kernel has a z axis
    mentioned_rank: int  # 1 if nothing tells its rows apart
    fills: dict[Tensor, Number | Parameter]  # a constant border, in the type of each input
    gathered: dict[Tensor, Gathered]
    loops: tuple[WrittenLoop, ...] = ()  # those with run-time bounds
    mentions_channel: bool = False  # which leaves no trace in the graph

    @property
    def nodes(self) -> list[Expr]:
        return in_order(self.results.values())

    def axes_of(self, tensor: Tensor) -> str:
        """An input with a size of its own may have a z axis that the outputs lack."""
        return "".join(filter(tensor.has, AXES[: max(self.rank, len(self._own_axes(tensor)))]))

    def has_own_size(self, tensor: Tensor, axis: str) -> bool:
        return tensor.has(axis) and (axis in self._own_axes(tensor) or tensor.step[AXES.index(axis)] != 1)

    def _own_axes(self, tensor: Tensor) -> str:
        return self.gathered[tensor].own_axes if tensor in self.gathered else ""

    @property
    def has_steps(self) -> bool:
        """Whether it looks beyond single rows, and so needs a plan of several launches."""
        lacks_axis = any(not output.has(axis) for output in self.kernel.outputs for axis in AXES[1 : self.rank])
        return lacks_axis or any(node.op in across_rows.OPS for node in self.nodes)

    def replaceable_by(self, output: Tensor) -> list[Tensor]:
        """The inputs that this output may overwrite in place: those like it, which nothing reads at an offset."""
        shifted = _read_elsewhere(self.results) | set(self.gathered)
        return [
            tensor
            for tensor in self.kernel.inputs
            if tensor not in shifted
            and all(tensor.has(axis) and output.has(axis) for axis in AXES[: self.rank])
            and (tensor.element.size, tensor.channels, tensor.planar)
            == (output.element.size, output.channels, output.planar)
            # A C compiler may move a load of a float past a store of an integer, unless the store needs it.
            and (len(self.results) == 1 or _is_stored_as_float(tensor) == _is_stored_as_float(output))
        ]


def _read_elsewhere(results: Results) -> set[Tensor]:
    """The inputs that are read away from the output's own place, and so perhaps in their border."""
    nodes = in_order(results.values())
    staged = set(in_order(node.operands[0] for node in nodes if node.op == "tap"))
    loads = {node: node.detail for node in nodes if node.op == "load"}
    moved = {at.tensor for node, at in loads.items() if node in staged or any(at.offset) or at.tensor.is_stepped}
    return moved | {node.detail.tensor for node in nodes if node.op == "gather"}


def _is_stored_as_float(tensor: Tensor) -> bool:
    return is_float(tensor.element) and not is_packed(tensor.element)


def compile_text(kernel: ComputeKernel) -> Program:
    graph = Graph(kernel.text.location)
    try:
        source = Source(kernel.text, vocabulary.type_names(kernel.bindings))
        try:
            runs = [_run(kernel, source, graph, None, 1)]
        except PerChannel as channels:
            runs = [_run(kernel, source, graph, channel, channels.count) for channel in range(channels.count)]
    except RecursionError:
        raise Error(kernel.text.location, "'compute' nests too deeply; name some of its parts") from None
    results = _results(runs)
    scans.check_depth(graph, results.values())
    rank = max(*(run.rank for run in runs), len(kernel.written.shape or ()), *map(_rank_of, kernel.tensors))
    gathered, gathered_rank = summary([run.gathers for run in runs])
    rank = max(rank, gathered_rank)
    _check_axes(results, max(rank, 2))
    _check_lacking_outputs(kernel, max(rank, 2))
    loops = tuple(dict.fromkeys(loop for run in runs for loop in run.loops))
    fills, mentions_channel = _fills(kernel, results), any(run.mentions_channel for run in runs)
    return Program(kernel, graph, results, max(rank, 2), rank, fills, gathered, loops, mentions_channel)


def _run(kernel: ComputeKernel, source: Source, graph: Graph, channel: int | None, count: int) -> Expressions:
    expressions = Expressions(kernel, source, graph, channel, count)
    statements = Statements(expressions)
    expressions.inliner = Inliner(statements)
    statements.run_all(source.statements)
    return expressions


def _results(runs: list[Expressions]) -> Results:
    found: dict[tuple[Tensor, int], list[Expr | None]] = {}
    for run in runs:
        for variable, output in run.outputs.items():
            for channel, place in enumerate(() if output.size else variable.places):
                found.setdefault((output, channel), []).extend([run.values[place]] if place in run.values else [])
    results = {}
    for (output, channel), values in found.items():
        name = f"{output.name}[{channel}]" if output.channels else output.name
        if not values or None in values or values[0] is None:
            raise Error(
                output.name.location, f"'compute' {'does not always assign' if values else 'never assigns'} '{name}'"
            )
        if len(set(values)) > 1:
            raise Error(output.name.location, f"the text runs once for each channel, and gives '{name}' several values")
        results[output, channel] = values[0]
    for output in runs[0].kernel.outputs:
        results |= _counts(output, runs) if output.size else {}
    return results


def _counts(histogram: Tensor, runs: list[Expressions]) -> Results:
    """What the runs for all the channels count alike does not depend on the channel, and is counted once."""

    def of(run: Expressions) -> Counter[tuple[Expr, Expr]]:
        own = (count for count in run.counts if count.histogram is histogram)
        return Counter((count.bin, run.values[count.weight] or run.graph.constant(0)) for count in own)

    common = functools.reduce(operator.and_, map(of, runs))
    pairs = sum((of(run) - common for run in runs), common)
    if not pairs:
        raise Error(histogram.name.location, f"'compute' never adds to '{histogram.name}'")
    return {(histogram, number): value for number, value in enumerate(itertools.chain(*pairs.elements()))}


def _fills(kernel: ComputeKernel, results: Results) -> dict[Tensor, Number | Parameter]:
    bordered = _read_elsewhere(results)
    return {tensor: _fill(tensor, tensor in bordered) for tensor in kernel.inputs}


def _fill(tensor: Tensor, is_read: bool) -> Number | Parameter:
    border, holds = tensor.border, f"'{tensor.name}' holds {tensor.element.name}"
    if border.parameter and is_read:
        if border.parameter.element is not tensor.element:
            advice = f"give '{border.parameter.name}' that type, or '{tensor.name}' a border of its own"
            raise Error(border.location, f"{holds}, so {advice}")
        return border.parameter
    fill = converted(border.value, tensor.element)
    if is_read and not is_float(tensor.element) and fill != border.value:
        raise Error(border.location, f"{holds}, which cannot be {border.value}")
    return fill


def _rank_of(tensor: Tensor) -> int:
    axes = zip(AXES, tensor.step, strict=True)
    return max(
        (AXES.index(axis) + 1 for axis, step in axes if step != 1 or axis in (tensor.only_axes or "")), default=1
    )


def _check_lacking_outputs(kernel: ComputeKernel, rank: int) -> None:
    for output, axis in itertools.product(kernel.outputs, AXES[1:rank]):
        if not (output.has(axis) or output.size or kernel.written.scheme == "direct"):
            raise Error(
                output.name.location, f"'{output.name}' has no {axis} axis, so it takes {across_rows.WHOLE_PICTURES}"
            )


def _check_axes(results: Results, rank: int) -> None:
    for axis in AXES[:rank]:
        if lacking := [
            (output, value) for (output, _), value in results.items() if not (output.has(axis) or output.size)
        ]:
            roots = [value for _, value in lacking]
            varying = varying_along_row(roots) if axis == "x" else across_rows.varying_along(axis, roots)
            for output in (output for output, value in lacking if value in varying):
                along = {"x": "the row", "y": "the column", "z": "z"}[axis]
                raise Error(
                    output.name.location, f"'{output.name}' has no {axis} axis, but its value changes along {along}"
                )
