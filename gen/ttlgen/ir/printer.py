"""Prints the IR as C or OpenCL C."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ttlgen.c_text import LINE_LENGTH, comment
from ttlgen.ir import statements as s
from ttlgen.ir import values as v
from ttlgen.targets.dialect import Dialect

# How tightly an expression binds. Compilers want brackets around most of what is looser than a sum.
_CHOICE, _LOGICAL, _COMPARISON, _BITWISE, _SUM, _PRODUCT, _PREFIX, _POSTFIX = range(8)
# An operator's own binding, and the least that its left and right operands need to go without brackets.
_BINDINGS = {
    **dict.fromkeys(("*", "/", "%"), (_PRODUCT, _PRODUCT, _PREFIX)),
    **dict.fromkeys(("+", "-"), (_SUM, _SUM, _PRODUCT)),
    **dict.fromkeys(("&", "|", "^", "<<", ">>"), (_BITWISE, _PREFIX, _PREFIX)),
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), (_COMPARISON, _SUM, _SUM)),
    **dict.fromkeys(("&&", "||"), (_LOGICAL, _COMPARISON, _COMPARISON)),
}
_INDENT = "    "
_BREAK = re.compile(r", | (?=[-+*|&?:]+ )")


def printed(code: Iterable[s.Statement] | v.Operand | v.Type, dialect: Dialect) -> str:
    printer = _Printer(dialect)
    if isinstance(code, v.Value | int):
        return printer.value(code)
    if isinstance(code, v.Type):
        return printer.declared(code, "")
    return "\n".join(part for line in printer.lines(code) for part in _wrapped(line)).rstrip("\n")


class _Printer:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect

    def lines(self, statements: Iterable[s.Statement]) -> Iterator[str]:
        for statement in statements:
            yield from self._statement(statement)

    def declared(self, type_: v.Type, name: str) -> str:
        if type_.target:
            return self.declared(type_.target, "*" + "const " * type_.is_const + "restrict " * type_.is_restrict + name)
        dialect, base = self._dialect, type_.base
        spelled = dialect.index if base == "index" else base if isinstance(base, str) else dialect.type(base)
        space = type_.space if type_.space.isupper() else type_.space and f"__{type_.space}" * dialect.is_opencl
        return " ".join(filter(None, ("const" * type_.is_const, space, spelled, name))).rstrip()

    def value(self, operand: v.Operand, needed: int = _CHOICE) -> str:
        text, binding = self._value(v.value(operand))
        return text if binding >= needed else f"({text})"

    def _statement(self, statement: s.Statement) -> Iterator[str]:
        match statement:
            case s.Comment(text):
                yield text and f"/* {comment(text)} */"
            case s.Let():
                yield self._let(statement) + ";"
            case s.Assign(target, value, op):
                yield f"{self.value(target)} {op}= {self.value(value)};"
            case s.Do(value):
                yield self.value(value) + ";"
            case s.Jump(keyword, value):
                yield f"{keyword};" if value is None else f"{keyword} {self.value(value)};"
            case s.For(type_, counter, start, stop, body, step, hint):
                advance = "++" if step == 1 else f" += {self.value(step)}"
                clauses = self._let(s.Let(type_, counter, start)), self.value(counter < stop), counter.text + advance
                yield from self._under(f"{hint} for ({'; '.join(clauses)})".lstrip(), body)
            case s.Repeat(body, test):
                yield from self._braced("do {", body, f"}} while ({self.value(test)});")
            case s.While(test, body):
                yield from self._braced(f"while ({self.value(test)}) {{", body)
            case s.If(test, then, ()):
                yield from self._under(f"if ({self.value(test)})", then)
            case s.If():
                yield from self._chain(statement)
            case s.Block(body):
                yield from self._braced("{", body)
            case s.Function(name, parameters, body, result, qualifier):
                yield f"{qualifier} {self.declared(result, name)}({', '.join(map(self._let, parameters)) or 'void'})"
                yield from (*self._braced("{", body), "")
            case s.Struct(name, members):
                yield from (*self._braced("typedef struct {", members, f"}} {name};"), "")

    def _let(self, let: s.Let) -> str:
        name = let.name.text + "".join(f"[{self.value(size)}]" for size in let.sizes)
        return self.declared(let.type, name) + ("" if let.value is None else f" = {self.value(let.value)}")

    def _chain(self, choice: s.If, start: str = "if") -> Iterator[str]:
        yield from (f"{start} ({self.value(choice.test)}) {{", *self._indented(choice.then))
        match choice.otherwise:
            case []:
                yield "}"
            case [s.If() as following]:
                yield from self._chain(following, "} else if")
            case otherwise:
                yield from self._braced("} else {", otherwise)

    def _under(self, head: str, body: Sequence[s.Statement]) -> Iterator[str]:
        if len(body) == 1 and isinstance(body[0], s.Assign | s.Do | s.Jump):
            (line,) = self.lines(body)
            yield from [f"{head} {line}"] if len(head + line) < LINE_LENGTH - 16 else [head, _INDENT + line]
        else:
            yield from self._braced(f"{head} {{", body)

    def _braced(self, head: str, body: Sequence[s.Statement], end: str = "}") -> Iterator[str]:
        yield from (head, *self._indented(body), end)

    def _indented(self, body: Sequence[s.Statement]) -> Iterator[str]:
        return (line and _INDENT + line for line in self.lines(body))

    def _value(self, value: v.Value) -> tuple[str, int]:
        match value:
            case v.Name(text):
                return text, _POSTFIX
            case v.Literal(number, element):
                text = self._dialect.literal(number, element)
                return text, _PREFIX if text[0] in "-(" else _POSTFIX
            case v.Affine():
                return self._affine(value)
            case v.Unary(op, operand):
                return op + self.value(operand, _POSTFIX if op == "-" else _PREFIX), _PREFIX
            case v.Binary(_, left, right, other) if other and self._dialect.is_plain:
                return self._value(v.Binary(other, left, right) if other in _BINDINGS else v.call(other, left, right))
            case v.Binary(op, left, right):
                binding, needed_left, needed_right = _BINDINGS[op]
                if op in ("&&", "||", "&", "|", "^") and isinstance(left, v.Binary) and left.op == op:
                    needed_left = binding
                return f"{self.value(left, needed_left)} {op} {self.value(right, needed_right)}", binding
            case v.Select(test, chosen, other):
                is_comparison = self._value(test)[1] == _COMPARISON
                test_text = self.value(test, _COMPARISON if is_comparison else _PREFIX)
                return f"{test_text} ? {self.value(chosen, _SUM)} : {self.value(other, _SUM)}", _CHOICE
            case v.Cast(type_, operand):
                return f"({self.declared(type_, '')}){self.value(operand, _PREFIX)}", _PREFIX
            case v.Call(function, arguments):
                return f"{function}({', '.join(map(self.value, arguments))})", _POSTFIX
            case v.Index(array, index):
                return f"{self.value(array, _POSTFIX)}[{self.value(index)}]", _POSTFIX
            case v.Member(owner, op, name):
                return self.value(owner, _POSTFIX) + op + name, _POSTFIX
            case v.Braces(items):
                return f"{{{', '.join(map(self.value, items))}}}", _POSTFIX
        raise TypeError(value)

    def _affine(self, affine: v.Affine) -> tuple[str, int]:
        parts = [(factor < 0, self._multiple(term, abs(factor))) for term, factor in affine.terms]
        if affine.constant or not parts:
            parts.append((affine.constant < 0, str(abs(affine.constant))))
        # A term that is added goes first: 3 - x, not -x + 3.
        starts_negative, first = parts.pop(next((i for i, (is_negative, _) in enumerate(parts) if not is_negative), 0))
        text = "-" * starts_negative + first
        if parts:
            return text + "".join(f" {'-' if is_negative else '+'} {part}" for is_negative, part in parts), _SUM
        return text, _PRODUCT if affine.terms else _PREFIX if starts_negative else _POSTFIX

    def _multiple(self, term: v.Value, factor: int) -> str:
        return self.value(term, _PRODUCT) if factor == 1 else f"{factor} * {self.value(term, _PREFIX)}"


def _wrapped(line: str) -> Iterator[str]:
    """A long line is broken where the fewest brackets are open."""
    indent = line[: len(line) - len(line.lstrip())] + _INDENT
    while len(line) > LINE_LENGTH and not line.lstrip().startswith("/*"):
        places = [found.end() for found in _BREAK.finditer(line, LINE_LENGTH // 2, LINE_LENGTH)]
        if not places or len(indent) >= LINE_LENGTH // 2:
            break
        at = min(places, key=lambda place: (line.count("(", 0, place) - line.count(")", 0, place), -place))
        yield line[:at].rstrip()
        line = indent + line[at:]
    yield line
