"""Kernels with `channels: any`. The back end knows only x, y and z, so the channel becomes x, x becomes y, and y z."""

from dataclasses import replace
from fractions import Fraction

from ttlgen.errors import Error
from ttlgen.language.arithmetic import INT, LONG
from ttlgen.language.graph import Access, Expr, Graph
from ttlgen.language.program import Program
from ttlgen.spec.kernel import AXES, Tensor

_NO_Z = "with 'channels: any' there is no z axis; give the number of channels, or take the planes as batches"


def along_channels(program: Program) -> Program:
    """The same program, with rows that run along the channels. One with no `channels: any` stays as it is."""
    kernel, graph = program.kernel, Graph(program.graph.location)
    if not kernel.has_any_channels:
        return program
    _check(program)
    tensors = {tensor: _rotated(tensor) for tensor in kernel.tensors}

    def rule(node: Expr) -> Expr:
        operands, detail = node.operands, node.detail
        match node.op:
            case "channel":
                return graph.cast(graph.node("position", LONG, detail=0), INT)
            case "position" | "size":
                detail += 1
            case "extent":
                detail = tensors[detail[0]], detail[1] + 1
            case "tap":
                detail = 0, *detail[:2]
            case "load":
                detail = Access(tensors[detail.tensor], detail.channel, (0, detail.offset[0], detail.offset[1]))
            case "gather":
                operands = graph.node("position", LONG, detail=0), *operands[:2]
                detail = detail._replace(tensor=tensors[detail.tensor])
        return graph.node(node.op, node.type, *operands, detail=detail)

    roots = graph.rewritten(list(program.results.values()), rule)
    inputs, outputs = (tuple(map(tensors.__getitem__, each)) for each in (kernel.inputs, kernel.outputs))
    return replace(
        program,
        kernel=replace(kernel, inputs=inputs, outputs=outputs),
        graph=graph,
        results={(tensors[output], 0): root for (output, _), root in zip(program.results, roots, strict=True)},
        loops=tuple(loop.rewritten(graph, rule) for loop in program.loops),
        rank=len(AXES),
        mentioned_rank=len(AXES),
        fills={tensors[tensor]: fill for tensor, fill in program.fills.items()},
        gathered={tensors[t]: use._replace(own_axes=_next(use.own_axes)) for t, use in program.gathered.items()},
    )


def _check(program: Program) -> None:
    kernel = program.kernel
    for output in kernel.outputs:
        if not output.has_any_channels or not all(map(output.has, "xy")):
            problem = "if one tensor has 'channels: any', each output needs that too, and the axes x and y"
            raise Error(output.name.location, problem)
    if kernel.written.shape:
        raise Error(kernel.written.at("shape"), "a fixed 'shape' needs a number of channels in place of 'any'")
    for tensor, use in program.gathered.items():
        if "z" in use.own_axes and tensor.has("z"):
            raise Error(use.location, _NO_Z)
    if program.rank == len(AXES):
        raise Error(kernel.text.location, _NO_Z)


def _rotated(tensor: Tensor) -> Tensor:
    axes = "x" * tensor.has_any_channels + _next("".join(filter(tensor.has, "xy")))
    return replace(
        tensor, only_axes=None if axes == AXES else axes, step=(Fraction(1), *tensor.step[:2]), is_rotated=True
    )


def _next(axes: str) -> str:
    return axes.translate(str.maketrans("xy", "yz", "z"))
