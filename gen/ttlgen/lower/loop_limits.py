"""The function with which a host finds, before it runs anything, whether a loop would pass the limit."""

from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, function, pointer
from ttlgen.language.arithmetic import INT, is_float
from ttlgen.language.graph import Expr, in_order
from ttlgen.language.namer import Namer
from ttlgen.language.program import Program
from ttlgen.language.ranges import Ranges
from ttlgen.language.vocabulary import LIBRARY_CALLS
from ttlgen.lower.scalars import ARGS, Needs, Scalars, argument
from ttlgen.plan.extents import Extents
from ttlgen.plan.loop_limits import limits
from ttlgen.spec.kernel import AXES


class LoopCheck(NamedTuple):
    function: ir.Function
    needs: Needs
    uses_floats: bool


def loop_check(program: Program, stem: str) -> LoopCheck | None:
    """`stem` starts the name of the arguments' struct. It goes through outer loops, as one element would."""
    needs, namer, extents = Needs(f"{stem}_bounds"), Namer([ARGS.text, *LIBRARY_CALLS]), Extents(program)

    def lowered(root: Expr, counters: dict[Expr, ir.Name]) -> tuple[Statements, ir.Value]:
        scalars, sizes = Scalars(Ranges(), namer, needs, {}), [extents.extent(axis) for axis in AXES]
        given = {node: value for node in in_order([root]) if (value := counters.get(node) or argument(node, (), sizes))}
        scalars.compute([root], {node: (value, node.type) for node, value in given.items()})
        return scalars.statements, scalars.stored(root, INT)

    def checked(test: Expr, around: list[Expr], counters: dict[Expr, ir.Name]) -> Statements:
        before, value = lowered(around[0].operands[0] if around else test, counters)
        if not around:
            return [*before, ir.If(value, [ir.Jump("return", ir.value(1))])]
        counter = ir.Name(namer.fresh("iteration"))
        return [*before, ir.For(ir.INT, counter, 0, value, checked(test, around[1:], counters | {around[0]: counter}))]

    if not (found := limits(program)):
        return None
    body = [each for limit in found for each in checked(limit.is_passed, limit.around, {})]
    uses_floats = any(is_float(node.type) for node in in_order(limit.is_passed for limit in found))
    args = ir.Let(pointer(f"{stem}_args", is_const=True), ARGS)
    body.append(ir.Jump("return", ir.value(0)))
    return LoopCheck(function(f"ttlgen_{stem}_has_long_loop", [args], body, ir.INT), needs, uses_floats)
