"""A kernel's expressions, as Halide is given them: with its sizes and scalars as constants."""

import functools
import itertools
from collections.abc import Container, Iterable
from typing import NamedTuple

from ttlgen.language.graph import Access, Expr, in_order, varying_along_row
from ttlgen.language.program import compile_text
from ttlgen.language.ranges import Ranges
from ttlgen.spec import schema
from ttlgen.spec.kernel import AXES, Tensor, resolve
from ttlgen.spec.text import Text

HERE = (0, 0, 0)
SMALLEST_WINDOW = 25  # products; a smaller sum stays unrolled


class Job(NamedTuple):
    """All that a pipeline is compiled for."""

    name: Text
    written: schema.Compute
    shapes: dict[str, tuple[int, ...]]  # of the arrays, outputs included
    scalars: dict[str, float]
    threads: int


class Window(NamedTuple):
    """The detail of a sum of products over a rectangle, whose weights lie in a param, row by row."""

    weights: object
    across: range
    down: range


class Work:
    """Every read of a neighbour becomes a `tap`, unless its input has a step, so that inputs can be kept as stages are.

    If all channels are computed alike, a row is taken as `flat` times as many elements, of one channel.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.shapes, self.ranges = job, job.shapes, Ranges()
        self.program = compile_text(resolve(job.name, job.written))
        self.kernel, self.graph = self.program.kernel, self.program.graph
        self.width, self.height, self.depth = self.sizes(self.kernel.outputs[0])
        if "x" not in self.axes(self.kernel.outputs[0]):
            self.width = max(self.sizes(tensor)[0] for tensor in self.kernel.inputs)
        self.channels, self.flat = self.kernel.outputs[0].channels or 1, 1
        if any(tensor.planar for tensor in self.kernel.tensors) or not self._has_outputs_alike():
            raise SystemExit(f"{job.name}: Halide is given only interleaved tensors, and outputs of one shape")
        results = [self.program.results[output, c] for output in self.kernel.outputs for c in range(self.channels)]
        if self._has_channels_alike(results):
            results, self.flat, self.channels = results[:: self.channels], self.channels, 1
            self.width *= self.flat
        self.roots = [self._rolled(root) for root in self.graph.rewritten(results, self._specialised)]
        self.nodes, self.varying = in_order(self.roots), varying_along_row(self.roots)

    def axes(self, tensor: Tensor) -> str:
        return "".join(axis for axis in AXES[: self.program.rank] if tensor.has(axis))

    def sizes(self, tensor: Tensor) -> tuple[int, ...]:
        shape = self.shapes[tensor.name][: -1 if tensor.channels else None]
        sizes = dict(zip(self.axes(tensor), reversed(shape), strict=True))
        return tuple(sizes.get(axis, 1) for axis in AXES)

    def having(self, op: str) -> list[Expr]:
        return [node for node in self.nodes if node.op == op]

    @functools.cached_property
    def period(self) -> int:
        """2 if odd and even places are computed differently, as in a demosaic, and else 1."""
        is_masked = any(node.operands[0].op == "position" for node in self.having("&") + self.having("%"))
        return 2 if is_masked or any(tensor.step[0] < 1 for tensor in self.kernel.inputs) else 1

    def reaches(self, axis: int) -> bool:
        """Whether a read can fall outside an input, along this axis."""
        offsets = [node.detail for node in self.having("tap")] + [node.detail.offset for node in self.having("load")]
        return bool(self.having("window")) or any(offset[axis] for offset in offsets)

    def ways_to_keep(self) -> dict[str, set[Expr]]:
        """The distinct sets of values to keep in line buffers. All else is computed where it is used."""
        tapped = {node.operands[0] for node in self.having("tap") + self.having("window")}
        inputs = {node for node in tapped if node.op == "load"}
        tall = {node.operands[0] for node in self.having("tap") if any(node.detail[1:])} - inputs
        reused = set(in_order(self.roots, self.having("reduce"))) & set(
            in_order(node.operands[0] for node in self.having("reduce"))
        )
        stages = tapped - inputs | {node for node in reused if node.op == "exp"}
        ways = {"nothing": set(), "stages": stages, "inputs": inputs, "tall": tall, "all": stages | inputs}
        return {name: kept for index, (name, kept) in enumerate(ways.items()) if index == [*ways.values()].index(kept)}

    def groups(self, kept: Container[Expr]) -> list[tuple[Expr, ...]]:
        """The kept values, consumers first. Those that are equally far from the inputs share a loop."""
        level = {}
        for node in self.nodes:
            level[node] = max((level[operand] for operand in node.operands), default=0) + (node in kept)
        ordered = sorted((node for node in self.nodes if node in kept), key=level.get, reverse=True)
        return [tuple(group) for _, group in itertools.groupby(ordered, level.get)]

    def reads(self, values: Iterable[Expr], kept: Container[Expr]) -> set[tuple[Expr, int]]:
        """The loads and the kept values that these are computed from, each with its distance along x."""
        values = list(values)
        distances = {value: {0} for value in values}
        found = set()
        for node in reversed(self.nodes):
            if node.op == "load" or (node in kept and node not in values):
                found |= {(node, distance) for distance in distances.get(node, ())}
            elif node in distances:
                steps = [node.detail[0]] if node.op == "tap" else node.detail.across if node.op == "window" else [0]
                for operand in node.operands:
                    distances.setdefault(operand, set()).update(d + step for d in distances[node] for step in steps)
        return found

    def interior(self, reads: set[tuple[Expr, int]], span: range) -> range:
        """The part of the span whose loads need no border along x."""
        start, stop = span.start, span.stop
        for node, distance in reads:
            if node.op == "load" and (tensor := node.detail.tensor).has("x"):
                (numerator, denominator), offset = tensor.step[0].as_integer_ratio(), node.detail.offset[0]
                end = self.sizes(tensor)[0] * self.flat * denominator
                start = max(start, -(offset // numerator) - distance)
                stop = min(stop, -((offset - end) // numerator) - distance)
        return range(start, stop)

    def _has_outputs_alike(self) -> bool:
        return len({self.shapes[output.name] for output in self.kernel.outputs}) == 1

    def _has_channels_alike(self, results: list[Expr]) -> bool:
        if any(tensor.channels != self.channels or tensor.is_stepped for tensor in self.kernel.tensors):
            return False
        if any(node.op in ("position", "size", "reduce") for node in in_order(results)):
            return False

        def from_channel(channel, node):
            if node.op != "load":
                return node
            return self.graph.node(
                "load", node.type, detail=node.detail._replace(channel=node.detail.channel - channel)
            )

        moved = [
            self.graph.rewritten([result], functools.partial(from_channel, index % self.channels))[0]
            for index, result in enumerate(results)
        ]
        return all(value is moved[index - index % self.channels] for index, value in enumerate(moved))

    def _specialised(self, node: Expr) -> Expr:
        graph = self.graph
        match node.op:
            case "param":
                return graph.constant(self.job.scalars[node.detail.name], node.type)
            case "size":
                return graph.constant((self.width, self.height, self.depth)[node.detail], node.type)
            case "load" if any(node.detail.offset) and not node.detail.tensor.is_stepped:
                here = graph.node("load", node.type, detail=Access(node.detail.tensor, node.detail.channel, HERE))
                return self._tap(here, node.detail.offset)
            case "tap":
                return self._tap(node.operands[0], node.detail)
        return node

    def _tap(self, value: Expr, offset: tuple[int, ...]) -> Expr:
        return self.graph.node("tap", value.type, value, detail=(offset[0] * self.flat, *offset[1:]))

    def _rolled(self, root: Expr) -> Expr:
        """A chain of `fma` over a whole window, as one node: the loops that ttlgen's front end unrolled."""
        weights, values, offsets, rest = [], set(), [], root
        while rest.op == "fma":
            weight, value, rest = rest.operands
            weights.insert(0, (weight.detail, weight.operands[0].detail) if weight.op == "lookup" else None)
            values.add(value.operands[0] if value.op == "tap" else value)
            offsets.insert(0, value.detail if value.op == "tap" else HERE)
        if len(weights) < SMALLEST_WINDOW or len(values) > 1 or None in weights or not rest.is_constant:
            return root
        across, down = (range(offsets[0][axis], offsets[-1][axis] + 1) for axis in (0, 1))
        is_rectangle = offsets == [(dx, dy, 0) for dy in down for dx in across]
        if not is_rectangle or weights != [(weights[0][0], index) for index in range(len(weights))]:
            return root
        return self.graph.node("window", root.type, *values, rest, detail=Window(weights[0][0], across, down))
