"""The loops that carry a reduction's results from tile to tile."""

from collections.abc import Callable

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant, pointer
from ttlgen.language.arithmetic import identity, is_float
from ttlgen.spec.types import SCALARS, ElementType

_I, _ROW, _RESULTS, _PARTS = map(ir.Name, ("i", "row", "results", "parts"))


def start(operation: str, results: ir.Value, element: ElementType, count: ir.Operand) -> Statements:
    first = ir.Literal(identity(operation, element), element)
    return _each(_I, count, lambda i: [ir.Assign(results[i], first)])


def join(
    operation: str,
    results: tuple[ir.Value, ElementType],
    parts: tuple[ir.Value, ElementType],
    count: ir.Operand,
    rows: ir.Operand,
) -> Statements:
    """Each of `count` results takes in its column of the parts."""

    def take(row: ir.Value, i: ir.Value) -> Statements:
        result, part, element = _RESULTS[i], _PARTS[row * count + i], results[1]
        if operation != "sum":  # a NaN is never the better
            return [ir.If(part < result if operation == "min" else part > result, [ir.Assign(result, part)])]
        if is_float(element):
            return [ir.Assign(result, part, "+")]
        left, right = (ir.Cast(ir.Type(SCALARS["ulong"]), each) for each in (result, part))  # which may wrap
        return [ir.Assign(result, ir.Cast(ir.Type(element), left + right))]

    given = [constant(name, data, pointer(element)) for name, (data, element) in ((_RESULTS, results), (_PARTS, parts))]
    return [ir.Block([*given, *_each(_ROW, rows, lambda row: _each(_I, count, lambda i: take(row, i)))])]


def _each(counter: ir.Name, count: ir.Operand, body: Callable[[ir.Value], Statements]) -> Statements:
    return body(ir.value(0)) if ir.constant_of(count) == 1 else [ir.For(ir.INDEX, counter, 0, count, body(counter))]
