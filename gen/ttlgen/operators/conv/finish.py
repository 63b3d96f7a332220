"""How finished sums become elements of dst: one expression, lowered for one element and for vectors."""

from ttlgen import ir
from ttlgen.language.arithmetic import is_packed
from ttlgen.language.graph import in_order
from ttlgen.language.ranges import Ranges
from ttlgen.language.simplify import simplified
from ttlgen.lower.cpu.block_epilogue import BlockEpilogue
from ttlgen.lower.cpu.epilogue import read
from ttlgen.lower.epilogue import Epilogue, Y, row_start
from ttlgen.lower.scalars import ARGS
from ttlgen.operators.conv import depthwise
from ttlgen.operators.conv.layer import Layer
from ttlgen.plan.passes import Place, View

_FILTER = ir.Name("filter")
# The operations of an epilogue that is repeated for each register of a tile, and of one that may share a short loop.
_MAX_REPEATED, _MAX_SHORT = 28, 10


def context(layer: Layer, in_vectors: bool) -> dict[str, object]:
    """For one element, `x` counts the elements of a row, and `filter` those of a pixel."""
    product = layer.product
    program, graph, ranges = product.epilogue, product.epilogue.graph, Ranges()
    sums, dst = View("sums", product.accumulator), View("dst", product.output)
    total = read(graph, Place(sums))
    roots = simplified(graph, list(program.results.values()), ranges)
    loads = (node for node in in_order(roots) if node.op == "load" and node.detail.tensor is program.kernel.inputs[0])
    (result,) = graph.replaced(roots, dict.fromkeys(loads, total))
    of_filter = {
        node: ARGS.arrow(tensor.name).dot("data")[row_start(tensor, Y) + _FILTER]
        for node in in_order([result])
        if node.op == "load" and (tensor := node.detail.tensor).has("x") and not tensor.has("y")
    }
    size = [ir.value(1)] * 2  # which the text cannot use
    scalar = Epilogue(program, [result], ranges, size, {total: ir.Name("sum"), **of_filter}, [_FILTER.text])
    found: dict[str, object] = {
        "unpack_input": is_packed(product.element) and scalar.needs.helper("unpack", product.element),
        "epilogue": scalar.returning(result),
        "needs": scalar.needs,
        "uses_floats": scalar.uses_floats,
        "uses_double": scalar.uses_double,
    }
    if in_vectors:
        vector = BlockEpilogue(program, [sums, dst], {Place(dst): result}, ranges, size, scalar.needs)
        finishes_vectors = vector.vector_cost <= _MAX_REPEATED and bool(layer.groups or depthwise.slides(layer))
        found |= {
            "vector_epilogue": vector.functions + (vector.for_vectors() if finishes_vectors else []),
            "finishes_vectors": finishes_vectors,
            "is_short_epilogue": vector.vector_cost <= _MAX_SHORT,
        }
    return found
