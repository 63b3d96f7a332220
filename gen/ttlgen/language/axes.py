"""Moves a program's axes. `to` names the new axis of x, of y and of z, such as "xzy" to exchange the last two."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from ttlgen.language.graph import Expr, Graph
from ttlgen.language.program import Program
from ttlgen.spec.kernel import AXES, Tensor

T = TypeVar("T")


def moved(each: Sequence[T], to: str) -> tuple[T, T, T]:
    """Of one thing for each axis."""
    x, y, z = (each[to.index(axis)] for axis in AXES)
    return x, y, z


def moved_axes(axes: str, to: str) -> str:
    return "".join(sorted(axes.translate(str.maketrans(AXES, to))))


def moved_tensor(tensor: Tensor, to: str) -> Tensor:
    axes = None if tensor.only_axes is None else moved_axes(tensor.only_axes, to)
    return replace(tensor, only_axes=axes, step=moved(tensor.step, to))


def moved_node(graph: Graph, node: Expr, to: str, tensors: Mapping[Tensor, Tensor]) -> Expr:
    """Apart from reductions and prefix sums, whose op names their axis."""
    operands, detail = node.operands, node.detail
    match node.op:
        case "position" | "size":
            detail = AXES.index(to[detail])
        case "extent":
            detail = tensors[detail[0]], AXES.index(to[detail[1]])
        case "tap":
            detail = moved(detail, to)
        case "load":
            detail = detail._replace(tensor=tensors[detail.tensor], offset=moved(detail.offset, to))
        case "gather":
            operands, detail = moved(operands, to), detail._replace(tensor=tensors[detail.tensor])
    return graph.node(node.op, node.type, *operands, detail=detail)


def moved_program(
    program: Program, graph: Graph, to: str, tensors: Mapping[Tensor, Tensor], rule: Callable[[Expr], Expr]
) -> Program:
    """With other tensors in place of its own, and the rule applied to every node."""
    kernel, roots = program.kernel, graph.rewritten(list(program.results.values()), rule)
    inputs, outputs = (tuple(map(tensors.__getitem__, each)) for each in (kernel.inputs, kernel.outputs))
    used = {tensors[t]: use for t, use in program.gathered.items() if t in tensors}
    return replace(
        program,
        kernel=replace(kernel, inputs=inputs, outputs=outputs),
        graph=graph,
        results={(tensors[output], k): root for (output, k), root in zip(program.results, roots, strict=True)},
        fills={tensors[tensor]: fill for tensor, fill in program.fills.items() if tensor in tensors},
        loops=tuple(loop.rewritten(graph, rule) for loop in program.loops),
        gathered={tensor: use._replace(own_axes=moved_axes(use.own_axes, to)) for tensor, use in used.items()},
    )
