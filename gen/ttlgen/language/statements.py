"""Runs the statements of `compute` text on symbols: loops unroll, and an `if` becomes a choice between values."""

import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pycparser import c_ast

from ttlgen.language import counted, operators
from ttlgen.language.expressions import Expressions
from ttlgen.language.graph import Expr, labelled
from ttlgen.language.scope import Place, Returns, Values, Variable
from ttlgen.language.syntax import HELPER_IN_COMPUTE

MAX_ITERATIONS = 4096  # of all loops together
MAX_ARRAY = 4096
_INSTEAD = {
    (c_ast.Break, c_ast.Continue): "a loop runs to its end, so put the rest of its body under an 'if'",
    (c_ast.While, c_ast.DoWhile): "write a 'for' up to the largest count, with an 'if' inside",
    (c_ast.Switch,): "write 'if' and 'else', or index a constant array",
    (c_ast.Return,): "only 'functions' return, so assign the outputs under 'if' and 'else'",
    (c_ast.FuncCall,): "a call changes nothing, so assign its result",
}


class Statements:
    def __init__(self, expressions: Expressions) -> None:
        self.text = expressions
        self.graph = expressions.graph
        self.iterations = 0
        self.returns: Returns | None = None  # inside a function

    def run(self, node: Any) -> None:
        self.graph.take_step()
        match node:
            case None | c_ast.EmptyStatement():
                pass
            case c_ast.Compound():
                with self._scope():
                    self.run_all(node.block_items or [])
            case c_ast.DeclList():
                self.run_all(node.decls)
            case c_ast.ExprList():
                self.run_all(node.exprs)
            case c_ast.Decl():
                self.declare(node)
            case c_ast.Assignment():
                self._assign(node, node.lvalue, node.op.removesuffix("="), node.rvalue)
            case c_ast.UnaryOp(op="++" | "--" | "p++" | "p--"):
                self._assign(node, node.expr, node.op[-1], c_ast.Constant("int", "1"))
            case c_ast.If():
                self._if(node)
            case c_ast.For():
                self._for(node)
            case c_ast.Return() if self.returns:
                self._return(node, self.returns)
            case _:
                advice = next((f"; {words}" for kinds, words in _INSTEAD.items() if isinstance(node, kinds)), "")
                raise self.text.error(node, f"expected a declaration, an assignment, 'if' or 'for'{advice}")

    def run_all(self, nodes: list[Any]) -> None:
        for node in nodes:
            if not self._has_returned:
                self.run(node)

    @property
    def _has_returned(self) -> bool:
        return self.returns is not None and self.returns.are_complete

    @contextmanager
    def _scope(self) -> Iterator[None]:
        self.text.names = self.text.names.new_child()
        yield
        self.text.names = self.text.names.parents

    def declare(self, node: Any) -> Variable:
        text, declared, dimensions = self.text, node.type, []
        if isinstance(declared, c_ast.FuncDecl):
            raise text.error(node, HELPER_IN_COMPUTE)
        while isinstance(declared, c_ast.ArrayDecl):
            dimensions.append(declared.dim)
            declared = declared.type
        element, is_bool = text.type_of(declared)
        is_top_level = len(text.names.maps) == 1
        if node.name in text.names.maps[0] or (is_top_level and node.name in text.arguments):
            raise text.error(node, f"'{node.name}' is already declared")
        if node.storage and (node.storage != ["static"] or "const" not in node.quals):
            raise text.error(node, f"nothing can be '{node.storage[0]}' here, except 'static const'")
        shape = self._shape(node, dimensions)
        variable = Variable(node.name, element, shape, "const" in node.quals, is_bool)
        text.names[node.name] = variable
        if node.init:
            given = list(self._initialisers(node.init, shape))
            for place, value in zip(variable.places, given, strict=True):
                self._store(node, place, text.value(value, element) if value else self.graph.constant(0))
        return variable

    def _shape(self, node: Any, dimensions: list[Any]) -> tuple[int, ...]:
        shape = [self.text.integer(size, "an array's size") if size else 0 for size in dimensions]
        if shape and not dimensions[0] and isinstance(node.init, c_ast.InitList):
            items = node.init.exprs
            is_flat = not any(isinstance(item, c_ast.InitList) for item in items)
            shape[0] = -(-len(items) // max(math.prod(shape[1:]), 1)) if is_flat else len(items)
        if any(size < 1 for size in shape) or math.prod(shape) > MAX_ARRAY:
            raise self.text.error(node, f"an array has from 1 to {MAX_ARRAY} elements")
        return tuple(shape)

    def _initialisers(self, node: Any, shape: tuple[int, ...]) -> list[Any]:
        """An expression for each element, in order; None where C supplies a zero."""
        if isinstance(node, c_ast.InitList) != bool(shape):
            raise self.text.error(node, "expected values in braces" if shape else "expected a single value")
        if not shape:
            return [node]
        is_nested = any(isinstance(item, c_ast.InitList) for item in node.exprs)
        given = [value for item in node.exprs for value in self._initialisers(item, shape[1:] if is_nested else ())]
        if len(given) > math.prod(shape):
            raise self.text.error(node, f"too many values for an array of {math.prod(shape)}")
        return given + [None] * (math.prod(shape) - len(given))

    def _assign(self, node: Any, target: Any, op: str, source: Any) -> None:
        if self.text.count(target, op, source):
            return
        place = self.text.place(target)
        variable = place[0]
        if variable.is_const:
            raise self.text.error(node, f"'{variable.name}' is const, so it cannot be assigned")
        if op:
            self._store(node, place, self.text.binary(node, op, self.text.read(node, place), self.text.value(source)))
        else:
            self._store(node, place, self.text.value(source, variable.element))

    def _store(self, node: Any, place: Place, value: Expr) -> None:
        self.graph.take_step()
        variable = place[0]
        value = self.text.converted(value, variable.element, variable.is_bool)
        self.text.values[place] = labelled(value, self._name(variable), self.text.source.comment_on(node))

    def _name(self, variable: Variable) -> str | None:
        return None if variable in self.text.outputs else variable.name

    def _if(self, node: Any) -> None:
        text = self.text
        test = labelled(operators.condition(self.graph, text.value(node.cond)), None, text.source.comment_on(node))
        if test.is_constant:
            self.branch(node.iftrue if test.detail else node.iffalse)
            return
        before, outcomes = text.values, list[Values]()
        for branch in (node.iftrue, node.iffalse):
            text.values = before.new_child()
            # If the first branch always returns, that return wins, so the second needs no test.
            needed = [test] if branch is node.iftrue else []
            needed += [operators.unary(self.graph, "!", test)] if outcomes and self.returns else []
            outcomes += [text.values] if self._goes_on(branch, needed) else []
        text.values = before
        if len(outcomes) < 2:
            before.update(*(outcome.maps[0] for outcome in outcomes))
            if self.returns:
                self.returns.are_complete = not outcomes
            return
        for place in {**outcomes[0].maps[0], **outcomes[1].maps[0]}:
            chosen, other = (outcome.get(place) for outcome in outcomes)
            merged = chosen and other and self.graph.node("select", chosen.type, test, chosen, other)
            before[place] = merged and labelled(merged, self._name(place[0]))

    def _goes_on(self, branch: Any, tests: list[Expr]) -> bool:
        """Runs one side of an `if`, and says whether some path through it does not return."""
        if not (returns := self.returns):
            self.branch(branch)
            return True
        outer, returns.tests = returns.tests, returns.tests + tests
        self.branch(branch)
        goes_on, returns.tests, returns.are_complete = not returns.are_complete, outer, False
        return goes_on

    def _return(self, node: Any, returns: Returns) -> None:
        if not node.expr:
            raise self.text.error(node, "'return' needs a value")
        value = self.text.converted(self.text.value(node.expr, returns.element), returns.element, returns.is_bool)
        both = functools.partial(operators.binary, self.graph, "&&")
        returns.found.append((functools.reduce(both, returns.tests, self.graph.constant(1)), value))
        returns.are_complete = True

    def branch(self, node: Any) -> None:
        with self._scope():
            self.run(node)

    def _for(self, node: Any) -> None:
        with self._scope():
            self.run(node.init)
            while (test := self.text.value(node.cond) if node.cond else self.graph.constant(1)).is_constant:
                if not test.detail:
                    return
                self.iterations += 1
                if self.iterations > MAX_ITERATIONS:
                    raise self.text.error(node, f"a kernel's loops may run at most {MAX_ITERATIONS} times in all")
                self.branch(node.stmt)
                if self._has_returned:
                    return
                self.run(node.next)
            counted.run(self, node)
