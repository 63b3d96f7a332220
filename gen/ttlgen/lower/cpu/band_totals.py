"""Totals of a whole batch item. A band joins its rows' results, and a worker that needs the total joins the bands'."""

from collections.abc import Sequence

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant
from ttlgen.language.arithmetic import identity
from ttlgen.language.graph import in_order
from ttlgen.lower.cpu.tensors import BATCH
from ttlgen.lower.scalars import ARGS, Needs
from ttlgen.plan.extents import Extents
from ttlgen.plan.pipeline import Pipeline
from ttlgen.plan.steps import Total
from ttlgen.spec.types import ElementType

_JOINING = 8  # partial results
_K, _JOINED, _COUNT = map(ir.Name, ("k", "joined_batch", "count"))


class Accumulator:
    """An array of partial results, which do not wait for each other, and keep the rounding error of floats small."""

    def __init__(self, name: str, operation: str, element: ElementType, needs: Needs) -> None:
        self._name, self._element, self._combine = ir.Name(name), element, needs.helper(operation, element)
        self._start = ir.Literal(identity(operation, element), element)

    def declared(self, length: int, used: ir.Operand) -> Statements:
        start = ir.For(ir.INT, _K, 0, used, [ir.Assign(self._name[_K], self._start)])
        return [ir.Let(ir.Type(self._element), self._name, sizes=(length,)), start]

    def take(self, index: ir.Operand, value: ir.Value) -> ir.Statement:
        return ir.Assign(self._name[index], ir.call(self._combine, value, self._name[index]))

    def store(self, target: ir.Value, used: ir.Operand) -> Statements:
        return [ir.For(ir.INT, _K, 1, used, [self.take(0, self._name[_K])]), ir.Assign(target, self._name[0])]


def joining(totals: Sequence[Total], own_args: ir.Value, needs: Needs) -> tuple[Statements, Statements]:
    """What a worker runs first, and for each region, to have the batch item's totals among its `own_args`."""
    if not totals:
        return [], []
    body: Statements = [ir.Assign(_JOINED, BATCH)]
    for parameter, operation, parts in totals:
        total, given = Accumulator("part", operation, parameter.element, needs), ARGS.arrow(parts.name)
        joined = [
            constant(_COUNT, given.dot("batch_stride")),
            *total.declared(_JOINING, _JOINING),
            ir.For(ir.INDEX, _K, 0, _COUNT, [total.take(_K % _JOINING, given.dot("data")[BATCH * _COUNT + _K])]),
            *total.store(own_args.dot(parameter.name), _JOINING),
        ]
        body.append(ir.Block(joined))
    return [ir.Let(ir.INDEX, _JOINED, -1)], [ir.If(BATCH > _JOINED, body)]


def ignores_rows(pipeline: Pipeline) -> bool:
    """Whether it only makes totals, of terms that do not depend on where they lie."""
    kernel, values = pipeline.kernel, pipeline.results.values()
    if kernel.written.shape or pipeline.buffers or not all(t.running and not t.has("x") for t in kernel.outputs):
        return False
    loads = [node.detail for node in pipeline.nodes if node.op == "load"]
    if any(any(offset) or tensor.is_stepped or tensor.has("x") != tensor.has("y") for tensor, _, offset in loads):
        return False
    placed = "position", "size", "gather", "tap", "scan", "reduce"
    return not any(node.op in placed for node in in_order(value.operands[0] for value in values))


def with_one_row(pipeline: Pipeline, own_args: ir.Value) -> Statements:
    """For a step that `ignores_rows`, rows with no gaps between them are one long row."""
    extents, tensors = Extents(pipeline.program), dict.fromkeys(view.tensor for view in pipeline.inputs)
    width, height = (own_args.dot(extents.members[axis]) for axis in "xy")
    are_dense = [extents.stride_of(each, "y").equals(each.pixel * width) for each in tensors if each]
    merged = [ir.Assign(width, height, "*"), ir.Assign(height, 1)]
    return [ir.If(ir.all_of(*are_dense), merged)] if are_dense else []
