"""The names and the shorthand that all of a GPU's loops use."""

from collections.abc import Callable, Sequence

from ttlgen import ir
from ttlgen.spec.types import ElementType

Statements = list[ir.Statement]

BATCH, X, Y, Z, ROW, COLUMN = map(ir.Name, ("batch", "x", "y", "z", "row", "i"))
UINT = ir.Type("uint")
UNROLLED, ROLLED = "TTLGEN_UNROLLED", "TTLGEN_ROLLED"

# Each kind of row has an OpenCL kernel of its own, in which `kind` is a constant.
KIND = ir.Name("kind")
KIND_PARAMETER = ir.Let(ir.Type("ttlgen_kind"), KIND)
IS_ALIGNED, IS_UNALIGNED, IS_SHORT = (KIND.equals(ir.Name(f"TTLGEN_{k}")) for k in ("ALIGNED", "UNALIGNED", "SHORT"))
MAY_BE_RAGGED = ir.call("ttlgen_may_be_ragged", KIND)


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


def do(function: str, *arguments: ir.Operand) -> ir.Statement:
    return ir.Do(ir.call(function, *arguments))


def constant(name: ir.Name, value: ir.Operand, type_: ir.Type = ir.INDEX) -> ir.Let:
    return ir.Let(type_.const, name, value)


def pointer(to: ElementType | str, space: str = "", *, is_const: bool = False) -> ir.Type:
    return ir.Type(to, is_const, space).pointer


def address_of(place: ir.Value) -> ir.Value:
    """A pointer, as an integer."""
    return ir.Cast(ir.Type("uintptr_t"), place)


def after(declarations: Sequence[ir.Let], body: Sequence[ir.Statement]) -> Statements:
    """The body, after those of the declarations that it needs."""
    used, statements = _names_in(body), [*body]
    for declaration in reversed(declarations):
        if declaration.name in used:
            used |= _names_in([declaration])
            statements.insert(0, declaration)
    return statements


def function(name: str, parameters: Sequence[ir.Let], body: Statements, result: ir.Type = ir.VOID) -> ir.Function:
    used = _names_in(body)
    unused = [ir.Do(ir.Cast(ir.VOID, parameter.name)) for parameter in parameters if parameter.name not in used]
    return ir.Function(name, parameters, [*unused, *body], result)


def _names_in(body: Sequence[ir.Statement]) -> set[ir.Name]:
    names: set[ir.Name] = set()
    waiting: list[object] = [*body]
    while waiting:
        match part := waiting.pop():
            case ir.Name():
                names.add(part)
            case list() | tuple():
                waiting += part
            case _ if isinstance(part, ir.Value | ir.Statement):
                waiting += vars(part).values()
    return names
