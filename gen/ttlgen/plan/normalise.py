"""Rewrites a program into the form that pipelines take."""

from ttlgen.language import operators
from ttlgen.language.across_rows import REDUCED_AXES, SCANNED_AXES
from ttlgen.language.arithmetic import LONG
from ttlgen.language.graph import Access, Expr, Graph, Offset, in_order, labelled, varying_along_row
from ttlgen.language.program import Program, Results
from ttlgen.language.ranges import Ranges
from ttlgen.language.simplify import simplified
from ttlgen.plan.gathers import with_int_indices
from ttlgen.spec.kernel import AXES

_MovedScans = dict[tuple[Expr, Offset], Expr]


def normalised(program: Program, ranges: Ranges) -> tuple[Results, int]:
    """The results, and how many elements of a row stand for one pixel."""
    graph = program.graph
    values = with_int_indices(program, list(program.results.values()))
    # Reductions keep no earlier rows, and no schedule keeps earlier planes.
    kept_axes = "" if is_swept(program) else "xy"
    values = with_stages(graph, simplified(graph, with_stages(graph, values, kept_axes), ranges), kept_axes)
    results = dict(zip(program.results, values, strict=True))
    return _channels_as_columns(program, results) or (results, 1)


def is_swept(program: Program) -> bool:
    """Whether whole rows are needed: for a reduction, a prefix sum, or an output with one value a row."""
    has_row_output = not all(output.has("x") for output in program.kernel.outputs)
    return has_row_output or any(node.op in ("reduce", "scan") for node in program.nodes)


def with_stages(graph: Graph, roots: list[Expr], kept_axes: str = "xy") -> list[Expr]:
    """Only what changes along a row stays a stage, and only with its offsets along these axes."""
    stages: set[Expr] = set()  # so far, or a long chain would be searched again for each link
    if not any(node.op == "tap" for node in in_order(roots)):
        return roots
    return graph.rewritten(roots, lambda node: _without_taps(graph, node, kept_axes, stages))


def _without_taps(graph: Graph, node: Expr, kept_axes: str, stages: set[Expr]) -> Expr:
    """A stage's offsets along other axes move into its definition. One that is only an input is no stage."""
    if node.op != "tap":
        return node
    value = node.operands[0]
    bare = value.operands[0] if value.op == "cast" and value.operands[0].type.kind != "float" else value
    if bare.op == "load" or not varying_along_row([value], stages):
        kept_axes = ""
    else:
        stages.add(value)
    kept = tuple(distance * (axis in kept_axes) for axis, distance in zip(AXES, node.detail, strict=True))
    dx, dy, dz = (distance - stays for distance, stays in zip(node.detail, kept, strict=True))
    value = shifted(graph, value, (dx, dy, dz))
    return graph.node("tap", node.type, value, detail=kept) if any(kept) else value


def shifted(graph: Graph, value: Expr, offset: Offset, scans: _MovedScans | None = None) -> Expr:
    """The value as it is at that offset. `scans` has the prefix sums that have been moved so far."""
    if not any(offset):
        return value
    nodes = in_order([value])
    new, scans = dict[Expr, Expr](), {} if scans is None else scans
    for node in nodes:  # a reduction is the same all along its axes
        dx, dy, dz = (by * (axis not in REDUCED_AXES.get(node.op, "")) for axis, by in zip(AXES, offset, strict=True))
        new |= {node: shifted(graph, node, (dx, dy, dz))} if (dx, dy, dz) != offset else {}
    along = {node for node in nodes if node.op in SCANNED_AXES and offset[SCANNED_AXES[node.op]]}
    for node in in_order([value], {*new, *along}):
        if node in new:
            continue
        if node in along:
            moved = scans[node, offset] = scans.get((node, offset)) or _shifted_scan(graph, node, offset, scans)
        elif node.op == "load":
            tensor, channel, start = node.detail
            moves = zip(AXES, start, offset, tensor.step, strict=True)
            dx, dy, dz = (at + by * step.numerator * tensor.has(axis) for axis, at, by, step in moves)
            moved = graph.node("load", node.type, detail=Access(tensor, channel, (dx, dy, dz)))
        elif node.op == "position":
            moved = graph.node("+", node.type, node, graph.constant(offset[node.detail], node.type))
        else:
            moved = graph.node(node.op, node.type, *(new[operand] for operand in node.operands), detail=node.detail)
        new[node] = labelled(moved, node.name)
    return new[value]


def _shifted_scan(graph: Graph, scan: Expr, offset: Offset, scans: _MovedScans) -> Expr:
    """Looking back, it is the sum of earlier terms. Looking on, it has a few more. None lies before position 0."""
    axis = SCANNED_AXES[scan.op]

    def at(distance: int) -> Offset:
        dx, dy, dz = (distance if each == axis else by for each, by in enumerate(offset))
        return dx, dy, dz

    def term(distance: int) -> Expr:
        exists = operators.binary(graph, ">=", graph.node("position", LONG, detail=axis), graph.constant(-distance))
        return operators.select(graph, exists, shifted(graph, scan.operands[0], at(distance), scans), graph.constant(0))

    if offset[axis] < 0:
        return graph.node(scan.op, scan.type, term(offset[axis]), detail=scan.detail)
    total = shifted(graph, scan, at(0))
    for distance in range(1, offset[axis] + 1):
        total = operators.binary(graph, "+", total, term(distance))
    return total


def _channels_as_columns(program: Program, results: Results) -> tuple[Results, int] | None:
    """If all channels get the same treatment, a row of pixels is just a longer row, which needs no shuffles."""
    kernel, graph = program.kernel, program.graph
    count = kernel.outputs[0].pixel
    is_uniform = all(t.pixel == count and t.has("x") and t.step[0] == 1 for t in kernel.tensors)
    uses_x = any(node.is_x for node in in_order(results.values()))
    if count == 1 or not is_uniform or uses_x or is_swept(program):
        return None

    def as_columns(value: Expr, channel: int) -> Expr:
        def rule(node: Expr) -> Expr:
            if node.op == "load":
                tensor, read, (dx, dy, dz) = node.detail
                return graph.node("load", node.type, detail=Access(tensor, 0, (dx * count + read - channel, dy, dz)))
            if node.op == "tap":
                return graph.node("tap", node.type, *node.operands, detail=(node.detail[0] * count, *node.detail[1:]))
            return node

        return graph.rewritten([value], rule)[0]

    columns: Results = {}
    for (output, channel), value in results.items():
        column = as_columns(value, channel)
        if columns.setdefault((output, 0), column) is not column:
            return None
    return columns, count
