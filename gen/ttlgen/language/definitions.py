"""Parses `functions` into named functions and constants."""

import functools
import re
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pycparser import c_ast

from ttlgen.errors import Error, Location
from ttlgen.language import vocabulary
from ttlgen.language.syntax import Source
from ttlgen.spec.functions import Functions
from ttlgen.spec.kernel import ComputeKernel
from ttlgen.spec.text import Text


@dataclass(frozen=True, eq=False)
class Definition:
    declaration: Any
    body: Any  # None for a constant
    source: Source
    scope: Mapping[str, "Definition"]  # what it may name
    bindings: Mapping[str, Text]  # the values of `each`, if it is a kernel's own

    @property
    def name(self) -> str:
        return str(self.declaration.name)

    @property
    def location(self) -> Location:
        return self.source.locate(self.declaration)

    @property
    def parameters(self) -> list[Any]:
        listed = self.declaration.type.args.params if self.declaration.type.args else []
        return [] if len(listed) == 1 and _is_void(listed[0]) and not listed[0].name else listed


def of_kernel(kernel: ComputeKernel) -> Mapping[str, Definition]:
    """Its own hide those of its spec."""
    shared, text = _of_files(kernel.written.shared), kernel.written.functions
    return ChainMap(_parsed(text, shared, kernel.bindings), shared) if text else shared


@functools.lru_cache(maxsize=256)
def _of_files(files: tuple[Functions, ...]) -> dict[str, Definition]:
    return _by_name(definition for file in files for definition in _of_file(file).values())


@functools.lru_cache(maxsize=256)
def _of_file(file: Functions) -> dict[str, Definition]:
    return _parsed(file.text, _of_files(file.included), {})


def _parsed(text: Text, outer: dict[str, Definition], bindings: Mapping[str, Text]) -> dict[str, Definition]:
    try:
        source = Source(text, vocabulary.type_names(bindings), "functions")
    except RecursionError:
        raise Error(text.location, "'functions' nests too deeply; name some of its parts") from None
    own: dict[str, Definition] = {}
    scope = ChainMap(own, outer)
    parts = ((each.decl, each.body) if isinstance(each, c_ast.FuncDef) else (each, None) for each in source.statements)
    own |= _by_name(_checked(Definition(node, body, source, scope, bindings)) for node, body in parts)
    return own


def _by_name(definitions: Iterable[Definition]) -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    for definition in definitions:
        if (first := found.setdefault(definition.name, definition)) is not definition:
            raise Error(definition.location, f"'{first.name}' is already defined at {first.location}")
    return found


def _checked(definition: Definition) -> Definition:
    node = definition.declaration
    if not isinstance(node, c_ast.Decl) or not node.name or (definition.body and not _is_function(node)):
        raise Error(definition.location, "expected a function, or a constant such as 'const int R = 2;'")
    if not definition.body:
        if _is_function(node):
            raise Error(definition.location, "functions may come in any order, so delete this declaration")
        if "const" not in node.quals or not node.init:
            raise Error(definition.location, f"outside a function, '{node.name}' must be const, and have a value")
        return definition
    if _is_void(node.type):
        raise Error(definition.location, f"'{node.name}' can change nothing, so it must return a number")
    result = node.type.type.type  # which the parser takes for an int if it is missing
    if getattr(result, "names", None) == ["int"] and not re.match(r"int\b", definition.source.text_from(result)):
        raise Error(definition.location, f"write the type that '{node.name}' returns in front of it")
    for parameter in definition.parameters:
        if not isinstance(parameter, c_ast.Decl) or not isinstance(parameter.type, c_ast.TypeDecl):
            where = definition.source.locate(parameter)
            raise Error(where, "a parameter is one number, with a type and a name, such as 'float a'")
    return definition


def _is_function(declaration: Any) -> bool:
    return isinstance(declaration.type, c_ast.FuncDecl)


def _is_void(node: Any) -> bool:
    declared = getattr(node, "type", None)
    return isinstance(declared, c_ast.TypeDecl) and getattr(declared.type, "names", None) == ["void"]
