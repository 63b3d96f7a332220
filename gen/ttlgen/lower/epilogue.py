"""The `compute` text that an operator applies to each element of its result."""

from collections.abc import Mapping, Sequence

from ttlgen import ir
from ttlgen.errors import Error
from ttlgen.language import across_rows
from ttlgen.language.arithmetic import DOUBLE, is_float
from ttlgen.language.graph import Expr, in_order
from ttlgen.language.namer import Namer
from ttlgen.language.program import Program
from ttlgen.language.ranges import Ranges
from ttlgen.language.vocabulary import LIBRARY_CALLS
from ttlgen.lower.scalars import ARGS, Needs, Scalars, argument, arrays_in
from ttlgen.spec.kernel import Tensor

X, Y, BATCH = map(ir.Name, ("x", "y", "batch"))
_PARAMETERS = "args", "x", "y", "batch", "sum", "place", "old", "samples", "to"


def refuse_gathers_and_loops(program: Program) -> None:
    if program.loops:
        instead = "loop to the largest bound with an 'if' inside, or use a `compute` kernel of its own"
        raise Error(
            program.loops[0].location,
            f"an epilogue is unrolled into its operator, so its bounds are constant; {instead}",
        )
    for tensor, (_, location) in program.gathered.items():
        instead = "use a param with 'size' as a table, or a `compute` kernel of its own"
        raise Error(location, f"an epilogue sees '{tensor.name}' only at its own place; {instead}")


def refuse_any_channels(program: Program) -> None:
    for tensor in (tensor for tensor in program.kernel.tensors if tensor.has_any_channels):
        raise Error(tensor.name.location, "only a kernel with no 'op' takes 'channels: any'; give their number")


def is_pointwise(program: Program) -> bool:
    """Whether it sees one element at a time, as an epilogue must."""
    looks_around = (
        n.op in (*across_rows.OPS, "tap", "reduce", "scan") or (n.op == "load" and any(n.detail.offset))
        for n in program.nodes
    )
    return program.rank <= 2 and not any(looks_around)


def row_start(tensor: Tensor, y: ir.Value) -> ir.Value:
    """The index of a row of one of the epilogue's own inputs."""
    view = ARGS.arrow(tensor.name)
    return BATCH * view.dot("batch_stride") + y * view.dot("row_stride") * tensor.has("y")


class Epilogue:
    """The body of a function of `args`, `x`, `y` and, if the program has several inputs, `batch`.

    `given` has the value of each node that stands for the operator's result. Other inputs are read from `args`.
    """

    def __init__(
        self,
        program: Program,
        roots: Sequence[Expr],
        ranges: Ranges,
        size: Sequence[ir.Value],
        given: Mapping[Expr, ir.Value],
        more_parameters: Sequence[str] = (),
    ) -> None:
        self._kernel, self._size, self._given = program.kernel, size, given
        nodes = in_order(roots)
        declared = [each.element for each in program.kernel.arguments.values()]
        types = *declared, program.kernel.outputs[0].element, *(node.type for node in nodes)
        self.uses_floats, self.uses_double = any(map(is_float, types)), DOUBLE in types
        self.needs = Needs(program.kernel.name)
        namer = Namer([*_PARAMETERS, *more_parameters, *LIBRARY_CALLS])
        self._scalars = Scalars(ranges, namer, self.needs, arrays_in(nodes))
        self._scalars.compute(roots, {node: (leaf, node.type) for node in nodes if (leaf := self._leaf(node))})

    def returning(self, root: Expr) -> list[ir.Statement]:
        self._scalars.emit(ir.Jump("return", self._scalars.stored(root, self._kernel.outputs[0].element)), root)
        return self._scalars.statements

    def storing(self, roots: Mapping[ir.Value, Expr]) -> list[ir.Statement]:
        """`roots` has the value for each place. All are computed first, since a store might change what they read."""
        output = self._kernel.outputs[0]
        for root in roots.values() if len(roots) > 1 else ():
            self._scalars.hold(root, output.name)
        for place, root in roots.items():
            self._scalars.assign(place, output.element, root)
        return self._scalars.statements

    def _leaf(self, node: Expr) -> ir.Value | None:
        if node in self._given:
            return self._given[node]
        if node.op != "load":
            return argument(node, (X, Y), self._size)
        tensor = node.detail.tensor
        view, name = ARGS.arrow(tensor.name), ir.Name(self._scalars.namer.fresh(tensor.name))
        index = row_start(tensor, Y) + X * tensor.has("x")
        self._scalars.emit(ir.Let(ir.Type(tensor.element).const, name, view.dot("data")[index]))
        return name
