"""How finished sums become elements of c."""

from ttlgen import ir
from ttlgen.language.arithmetic import INT, is_packed
from ttlgen.language.graph import Expr, labelled
from ttlgen.language.ranges import Ranges
from ttlgen.language.simplify import simplified
from ttlgen.lower.cpu.epilogue import VectorEpilogue, read
from ttlgen.lower.epilogue import Epilogue
from ttlgen.lower.scalars import ARGS
from ttlgen.operators.gemm.product import Product
from ttlgen.plan.passes import Place, View
from ttlgen.spec.kernel import Parameter
from ttlgen.spec.text import Text


def context(product: Product, in_vectors: bool) -> dict[str, object]:
    program, ranges = product.epilogue, Ranges()
    (result,) = simplified(program.graph, list(program.results.values()), ranges)
    size = [ir.Name(product.sizes[name]) for name in "nm"]
    epilogue = Epilogue(program, [result], ranges, size, lambda _: ir.Name("product"))
    stored = ("unpack_input", product.element), ("unpack_output", product.output)
    found: dict[str, object] = {
        **{key: is_packed(kind) and epilogue.needs.helper("unpack", kind) for key, kind in stored},
        "epilogue": epilogue.returning(result),
        "needs": epilogue.needs,
        "uses_floats": epilogue.uses_floats,
        "uses_double": epilogue.uses_double,
    }
    if in_vectors:
        sums, c = View("sums", product.accumulator), View("c", product.output)
        merged, given = _merged(product, sums, c), program.kernel.inputs[0]
        rule = lambda node: merged if node.op == "load" and node.detail.tensor is given else node  # noqa: E731
        writes = {Place(c): program.graph.rewritten([result], rule)[0]}
        rereads = ir.Binary("!=", ARGS.arrow("beta"), ir.value(0)) if product.has_beta else None
        found["vector_epilogue"] = VectorEpilogue(
            program, [sums, c], writes, ranges, size, epilogue.needs, rereads
        ).functions
    return found


def _merged(product: Product, sums: View, c: View) -> Expr:
    """alpha * sums + beta * c, as templates/gemm/epilogue.j2 has it for one element."""
    graph, element = product.epilogue.graph, product.merged

    def scalar(name: str) -> Expr:
        return graph.node("param", sums.element, detail=Parameter(Text(name, graph.location), sums.element))

    def times(name: str, value: Expr) -> Expr:
        return graph.node("*", element, graph.cast(scalar(name), element), graph.cast(value, element))

    total = labelled(times("alpha", read(graph, Place(sums))), "scaled" if product.has_beta else None)
    if product.has_beta:
        reads_c = labelled(graph.node("!=", INT, scalar("beta"), graph.constant(0, sums.element)), "reads_c")
        with_c = graph.node("+", element, total, times("beta", read(graph, Place(c))))
        total = graph.node("select", element, reads_c, with_c, total)
    return labelled(total, "product")
