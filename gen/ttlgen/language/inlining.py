"""Runs the statements of a function wherever it is called, and finds the value of a constant when it is first read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ttlgen.errors import Error
from ttlgen.language.definitions import Definition
from ttlgen.language.expressions import Expressions
from ttlgen.language.graph import Expr
from ttlgen.language.scope import Names, Returns, Values, Variable
from ttlgen.language.statements import Statements


class Inliner:
    def __init__(self, statements: Statements) -> None:
        self._statements, self._text = statements, statements.text
        self._constants: dict[Definition, Variable] = {}
        self._running: list[Definition] = []

    def call(self, node: Any, function: Definition) -> Expr:
        text, statements, parameters = self._text, self._statements, function.parameters
        given = node.args.exprs if node.args else []
        if len(given) != len(parameters):
            raise text.error(node, f"'{function.name}' takes {len(parameters)} argument(s), not {len(given)}")
        with _seen_from(text, function):
            types = [text.type_of(parameter.type) for parameter in parameters]
            returns = Returns(*text.type_of(function.declaration.type.type))
        arguments = [text.converted(text.value(a, kind[0]), *kind) for a, kind in zip(given, types, strict=True)]
        caller = statements.returns, text.values
        with self._inside(node, function):
            statements.returns, text.values = returns, text.values.new_child()
            for parameter, value in zip(parameters, arguments, strict=True):
                text.values[statements.declare(parameter).places[0]] = value
            statements.run_all(function.body.block_items or [])
        statements.returns, text.values = caller
        if not returns.are_complete:
            raise Error(function.location, f"'{function.name}' does not return a value on every path")
        *earlier, (_, result) = returns.found
        for test, value in reversed(earlier):
            result = text.graph.node("select", result.type, test, value, result)
        return result

    def constant(self, node: Any, constant: Definition) -> Variable:
        text = self._text
        if constant not in self._constants:
            reader = text.values, text.is_skipped
            text.values, text.is_skipped = Values(text.values.maps[-1]), False  # it outlives any branch or call
            with self._inside(node, constant):
                self._constants[constant] = self._statements.declare(constant.declaration)
            text.values, text.is_skipped = reader
        return self._constants[constant]

    @contextmanager
    def _inside(self, node: Any, definition: Definition) -> Iterator[None]:
        if definition in self._running:
            cycle = " -> ".join(each.name for each in (*self._running[self._running.index(definition) :], definition))
            advice = "a function cannot recurse, so write a loop" if definition.body else "a constant cannot use itself"
            raise self._text.error(node, f"{cycle}: {advice}")
        self._running.append(definition)
        with _seen_from(self._text, definition):
            yield
        self._running.pop()


@contextmanager
def _seen_from(text: Expressions, definition: Definition) -> Iterator[None]:
    """A definition can name nothing of its caller's."""
    caller = text.source, text.names, text.arguments, text.definitions, text.bindings
    text.source, text.names, text.arguments = definition.source, Names(), {}
    text.definitions, text.bindings = definition.scope, definition.bindings
    yield
    text.source, text.names, text.arguments, text.definitions, text.bindings = caller
