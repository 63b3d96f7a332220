"""How finished sums become elements of c: one expression, lowered for one element and for vectors."""

from ttlgen import ir
from ttlgen.language.arithmetic import INT, is_packed
from ttlgen.language.graph import Expr, in_order, labelled
from ttlgen.language.ranges import Ranges
from ttlgen.language.simplify import simplified
from ttlgen.lower.cpu.block_epilogue import BlockEpilogue
from ttlgen.lower.cpu.epilogue import VectorEpilogue, read
from ttlgen.lower.epilogue import Epilogue
from ttlgen.lower.scalars import ARGS
from ttlgen.operators.gemm.product import Product
from ttlgen.plan.passes import Place, View
from ttlgen.spec.kernel import Parameter
from ttlgen.spec.text import Text


def context(product: Product, in_vectors: bool) -> dict[str, object]:
    program, graph, ranges = product.epilogue, product.epilogue.graph, Ranges()
    sums, c = View("sums", product.accumulator), View("c", product.output)
    total, old = read(graph, Place(sums)), read(graph, Place(c))
    roots = simplified(graph, list(program.results.values()), ranges)
    loads = (node for node in in_order(roots) if node.op == "load" and node.detail.tensor is program.kernel.inputs[0])
    (result,) = graph.replaced(roots, dict.fromkeys(loads, _merged(product, total, old)))
    size = [ir.Name(product.sizes[name]) for name in "nm"]
    scalar = Epilogue(program, [result], ranges, size, {total: ir.Name("sum"), old: ir.Name("old")})
    found: dict[str, object] = {
        "unpack_input": is_packed(product.element) and scalar.needs.helper("unpack", product.element),
        "epilogue": scalar.returning(result),
        "needs": scalar.needs,
        "uses_floats": scalar.uses_floats,
        "uses_double": scalar.uses_double,
    }
    if in_vectors:
        rereads = ir.Binary("!=", ARGS.arrow("beta"), ir.value(0)) if product.has_beta else None
        in_blocks = any(tensor.has("x") and not tensor.has("y") for tensor in product.extras)
        kind = BlockEpilogue if in_blocks else VectorEpilogue
        vector = kind(program, [sums, c], {Place(c): result}, ranges, size, scalar.needs, rereads)
        found |= {"vector_epilogue": vector.functions, "merges_blocks": in_blocks}
    return found


def _merged(product: Product, total: Expr, old: Expr) -> Expr:
    """alpha * total + beta * old. With beta 0, an infinity or NaN in `old` does not count."""
    graph, element = product.epilogue.graph, product.merged

    def scalar(name: str) -> Expr:
        return graph.node("param", total.type, detail=Parameter(Text(name, graph.location), total.type))

    def times(name: str, value: Expr) -> Expr:
        return graph.node("*", element, graph.cast(scalar(name), element), graph.cast(value, element))

    scaled = times("alpha", total)
    if not product.has_beta:
        return labelled(scaled, "product")
    reads_c = labelled(graph.node("!=", INT, scalar("beta"), graph.constant(0, total.type)), "reads_c")
    with_c = graph.node("+", element, labelled(scaled, "scaled"), times("beta", old))
    return labelled(graph.node("select", element, reads_c, with_c, scaled), "product")
