"""Short ways to write common statements."""

from collections.abc import Sequence

from ttlgen import ir
from ttlgen.spec.types import ElementType

Statements = list[ir.Statement]


def do(function: str, *arguments: ir.Operand) -> ir.Statement:
    return ir.Do(ir.call(function, *arguments))


def constant(name: ir.Name, value: ir.Operand, type_: ir.Type = ir.INDEX) -> ir.Let:
    return ir.Let(type_.const, name, value)


def pointer(to: ElementType | str, space: str = "", *, is_const: bool = False) -> ir.Type:
    return ir.Type(to, is_const, space).pointer


def after(declarations: Sequence[ir.Let], body: Sequence[ir.Statement]) -> Statements:
    """The body, after those of the declarations that it needs."""
    used, statements = names_in(body), [*body]
    for declaration in reversed(declarations):
        if declaration.name in used:
            used |= names_in([declaration])
            statements.insert(0, declaration)
    return statements


def function(name: str, parameters: Sequence[ir.Let], body: Statements, result: ir.Type = ir.VOID) -> ir.Function:
    used = names_in(body)
    unused = [ir.Do(ir.Cast(ir.VOID, parameter.name)) for parameter in parameters if parameter.name not in used]
    return ir.Function(name, parameters, [*unused, *body], result)


def names_in(body: Sequence[ir.Statement]) -> set[ir.Name]:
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
