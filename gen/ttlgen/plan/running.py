"""What the plans of steps and of sweeps share: outputs that keep a value from row to row, and names for them."""

from collections.abc import Iterable

from ttlgen.language import operators
from ttlgen.language.arithmetic import INT, UINT, is_float
from ttlgen.language.graph import Access, Expr, Graph
from ttlgen.language.namer import Namer
from ttlgen.language.ranges import Range, Ranges
from ttlgen.spec.kernel import ComputeKernel, Tensor
from ttlgen.spec.text import Text
from ttlgen.spec.types import SCALARS, ElementType

TALLEST_BAND = 256  # rows of a reduction, so that sums of bytes fit 16 bits, and sums of floats stay precise
_RESERVED = "args batches workspace parts step scratch worker workers own bands shared fits kind split pairs"


class Names:
    def __init__(self, kernel: ComputeKernel) -> None:
        self._kernel = kernel.name
        self._namer = Namer([*_RESERVED.split(), *kernel.arguments, *(tensor.name for tensor in kernel.outputs)])

    def fresh(self, wanted: str) -> Text:
        """Not that of a type or a function which the steps' code needs."""
        is_own = wanted.startswith(tuple(f"{self._kernel}_{end}" for end in ("args", "pairs", "scratch", "step")))
        return Text(self._namer.fresh("of_" * is_own + wanted), self._kernel.location)


def title(reduction: Expr) -> str:
    return reduction.name or f"{reduction.op.partition('_')[0]}_{reduction.detail}"


def load(graph: Graph, tensor: Tensor) -> Expr:
    return graph.node("load", tensor.element, detail=Access(tensor, 0, (0, 0, 0)))


def taking(graph: Graph, tensor: Tensor, term: Expr) -> Expr:
    """The next value of a running tensor, once it has taken in this term."""
    assert tensor.running
    operands, kind = (graph.cast(term, tensor.element), load(graph, tensor)), tensor.running.operation
    value = operators.binary(graph, "+", *operands) if kind == "sum" else operators.call(graph, kind, [*operands])
    return graph.cast(value, tensor.element)


def type_in_band(reduction: Expr, ranges: Ranges) -> ElementType:
    """The narrowest for a band's result."""
    if reduction.detail != "sum" or is_float(reduction.type):
        return ranges.narrowest(*reduction.operands)
    sums = Range.around([0, *(TALLEST_BAND * bound for bound in ranges[reduction.operands[0]])])
    return next((each for each in (SCALARS["ushort"], SCALARS["short"], INT) if sums.fits(each)), reduction.type)


def type_of_scan(scan: Expr, nodes: Iterable[Expr]) -> ElementType:
    """32 bits will do if no more are used."""
    users = [node for node in nodes if scan in node.operands]
    is_cut = users and all(n.op == "cast" and not is_float(n.type) and n.type.size <= UINT.size for n in users)
    return UINT if is_cut and not is_float(scan.type) else scan.type


def type_of_bins(histogram: Tensor) -> ElementType:
    """While it is counted, since sums may wrap."""
    return SCALARS["u" + histogram.element.name.removeprefix("u")]
