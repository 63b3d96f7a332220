"""Kernels with `channels: any`. The back end knows only x, y and z, so the channel becomes x, x becomes y, and y z."""

from dataclasses import replace

from ttlgen.errors import Error
from ttlgen.language import axes, operators
from ttlgen.language.across_rows import WHOLE_PICTURES
from ttlgen.language.arithmetic import INT, LONG
from ttlgen.language.graph import Expr, Graph, in_order
from ttlgen.language.program import Program, Results
from ttlgen.spec.kernel import AXES, Tensor

_NO_Z = "with 'channels: any' there is no z axis; give the number of channels, or take the planes as batches"
_TO = "yzx"  # the text has no z, so that stands for the channel
_OPS = {
    "reduce": "column_reduce",
    "scan": "column_scan",
    "column_reduce": "depth_reduce",
    "column_scan": "depth_scan",
    "total_reduce": "pixels_reduce",
}


def along_channels(program: Program) -> Program:
    """The same program, with rows that run along the channels. One with no `channels: any` stays as it is."""
    kernel, graph = program.kernel, Graph(program.graph.location)
    if not kernel.has_any_channels:
        return program
    _check(program)
    tensors = {tensor: _rotated(tensor) for tensor in kernel.tensors}

    def rule(node: Expr) -> Expr:
        if node.op == "channel":
            return graph.cast(graph.node("position", LONG, detail=0), INT)
        if node.op in _OPS:
            return graph.node(_OPS[node.op], node.type, *node.operands, detail=node.detail or "sum")
        return axes.moved_node(graph, node, _TO, tensors)

    rotated = axes.moved_program(replace(program, results=_counted_once(program)), graph, _TO, tensors, rule)
    return replace(rotated, rank=len(AXES), mentioned_rank=len(AXES))


def _counted_once(program: Program) -> Results:
    """What a histogram would count alike for every channel, it counts only for the first."""
    graph, results = program.graph, dict(program.results)
    for (output, number), weight in program.results.items():
        if output.size and number % 2 and not any(map(_has_channel, in_order([results[output, number - 1], weight]))):
            nothing = graph.constant(0, weight.type)
            later = operators.condition(graph, graph.node("channel", INT))
            results[output, number] = graph.node("select", weight.type, later, nothing, weight)
    return results


def _has_channel(node: Expr) -> bool:
    return node.op == "channel" or (node.op in ("load", "gather") and node.detail.tensor.has_any_channels)


def _check(program: Program) -> None:
    kernel = program.kernel
    for output in kernel.outputs:
        if not (output.has_any_channels or output.size):
            problem = "if one tensor has 'channels: any', each output but a histogram needs that too"
            raise Error(output.name.location, f"{problem}; for a value of each channel, write 'axes: [channel]'")
        if not output.has("x") and kernel.written.scheme != "direct":
            raise Error(output.name.location, f"'{output.name}' has no x axis, so it takes {WHOLE_PICTURES}")
    if kernel.written.shape:
        raise Error(kernel.written.at("shape"), "a fixed 'shape' needs a number of channels in place of 'any'")
    for use in (use for use in program.gathered.values() if "z" in use.own_axes):
        raise Error(use.location, _NO_Z)
    if program.rank == len(AXES):
        raise Error(kernel.text.location, _NO_Z)


def _rotated(tensor: Tensor) -> Tensor:
    """A histogram's bins stay along x."""
    own = "".join(filter(tensor.has, "xy")) + "z" * tensor.has_any_channels
    moved = tensor if tensor.size else axes.moved_tensor(replace(tensor, only_axes=None if own == AXES else own), _TO)
    return replace(moved, is_rotated=True)
