"""The statement `counts[index] += weight`, for an output with a `size`."""

from typing import TYPE_CHECKING, Any, NamedTuple

from pycparser import c_ast

from ttlgen.language.arithmetic import is_float
from ttlgen.language.graph import Expr
from ttlgen.language.scope import Place, Variable
from ttlgen.spec.kernel import Tensor

if TYPE_CHECKING:
    from ttlgen.language.expressions import Expressions


class Count(NamedTuple):
    histogram: Tensor
    bin: Expr  # among all its bins and channels
    weight: Place  # a variable of its own, which stays 0 where an `if` skips the statement


def misuse(histogram: Tensor) -> str:
    return f"'{histogram.name}' is a histogram, so all that it takes is '{histogram.name}[index] += weight;'"


def counted(text: "Expressions", histogram: Tensor, node: Any, indices: list[Any], op: str, source: Any) -> Count:
    assert histogram.size
    if op != "+" or not indices:
        raise text.error(node, misuse(histogram))
    graph, value = text.graph, text.value(source)
    if is_float(value.type):
        raise text.error(source, f"a histogram adds integers, not a {value.type.name}; cast it")
    index = text.index(histogram.name, (histogram.size,), indices[:1])
    if histogram.pixel > 1 or indices[1:]:
        channel = graph.constant(text.channel_of(histogram, c_ast.ID(histogram.name, node.coord), indices[1:]))
        index = text.binary(node, "+", text.binary(node, "*", index, graph.constant(histogram.pixel)), channel)
    (weight,) = Variable("weight", histogram.element).places
    text.values.maps[-1][weight] = graph.constant(0, histogram.element)
    text.values[weight] = graph.cast(value, histogram.element)
    return Count(histogram, index, weight)
