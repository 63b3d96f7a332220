"""The names and the shorthand that all of a GPU's loops use."""

from collections.abc import Callable, Sequence

from ttlgen import ir
from ttlgen.ir.shorthand import Statements
from ttlgen.plan.passes import Place
from ttlgen.sizes import rounded_up

BATCH, X, Y, Z, ROW, COLUMN = map(ir.Name, ("batch", "x", "y", "z", "row", "i"))
UINT = ir.Type("uint")
UNROLLED, ROLLED = "TTLGEN_UNROLLED", "TTLGEN_ROLLED"

# Each kind of row has an OpenCL kernel of its own, in which `kind` is a constant.
KIND = ir.Name("kind")
KIND_PARAMETER = ir.Let(ir.Type("ttlgen_kind"), KIND)
IS_ALIGNED, IS_UNALIGNED, IS_SHORT = (KIND.equals(ir.Name(f"TTLGEN_{k}")) for k in ("ALIGNED", "UNALIGNED", "SHORT"))
MAY_BE_RAGGED = ir.call("ttlgen_may_be_ragged", KIND)


def index_of(place: Place) -> ir.Value:
    """For the column `i`, in a row of registers that starts with its halo."""
    return place.element(COLUMN + rounded_up(place.view.halo.left, place.view.every))


def unrolled(counter: str, count: int, body: Callable[[ir.Value], Sequence[ir.Statement]]) -> Statements:
    """A loop from 0 that the compiler unrolls, so that the arrays which it indexes can be registers."""
    if count > 1:
        return [ir.For(ir.INT, ir.Name(counter), 0, count, body(ir.Name(counter)), hint=UNROLLED)]
    return scoped(body(ir.value(0))) if count == 1 else []


def scoped(body: Sequence[ir.Statement]) -> Statements:
    return [ir.Block(body)] if any(isinstance(statement, ir.Let) for statement in body) else [*body]


def when(test: ir.Value | None, body: Sequence[ir.Statement]) -> Statements:
    """With no test, always."""
    if not (test and body):
        return scoped(body)
    return [ir.If(test, body[0].body if len(body) == 1 and isinstance(body[0], ir.Block) else body)]


def negated(test: ir.Value) -> ir.Value:
    if isinstance(test, ir.Binary) and test.op == "==":
        return ir.Binary("!=", test.left, test.right)
    return ir.Unary("!", test)


def address_of(place: ir.Value) -> ir.Value:
    """A pointer, as an integer."""
    return ir.Cast(ir.Type("uintptr_t"), place)
