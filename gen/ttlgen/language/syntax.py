"""Parses the text of `compute` or `functions`, and finds each of its parts in the spec."""

import bisect
import re
from collections.abc import Sequence
from typing import Any

import pycparser
from pycparser.c_lexer import CLexer

from ttlgen.errors import Error, Location
from ttlgen.spec.text import Text

MAX_CHARACTERS = 100_000

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_GAP = re.compile(rf"(?:\s|{_COMMENT.pattern})*+", re.DOTALL)
_FUNCTION = re.compile(r"\b(?!else\b)\w+\s+(?!(?:if|for|while|switch)\b)(\w+)\s*\([^()]*\)\s*\{")
HELPER_IN_COMPUTE = "a function cannot be defined here; move it to the key 'functions', of the kernel or the spec"
_REFUSED = {
    "#": "the preprocessor is not available here; comments start with // or /*, and 'functions' takes constants",
    '"': "strings are not available here",
    "\\": "a backslash has no meaning here",
}


class Source:
    def __init__(self, text: Text, type_names: Sequence[str], key: str = "compute") -> None:
        if len(text) > MAX_CHARACTERS:
            raise Error(text.location, f"'{key}' may have at most {MAX_CHARACTERS} characters")
        self.text = text
        self.line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self.comments: dict[int, list[str]] = {}  # by the line of the code that they describe
        self._next_code = 0  # where the latest run of comments ends
        code = _COMMENT.sub(self._blanked, text)
        if stray := re.search(r'[#"\\]', code):
            raise Error(text.locate(stray.start()), _REFUSED[stray[0]])
        self._check_braces(code)
        self._check_compound_literals(code)
        self.statements: list[Any] = self._parsed(code, type_names, is_body=key == "compute")

    def locate(self, node: Any) -> Location:
        return self._at(node.coord.line, node.coord.column) if node.coord else self.text.location

    def text_from(self, node: Any) -> str:
        return self.text[self.line_starts[node.coord.line - 1] + node.coord.column - 1 :]

    def comment_on(self, node: Any) -> tuple[str, ...]:
        return tuple(self.comments.get(node.coord.line, ()))

    def _at(self, line: int, column: int) -> Location:
        return self.text.locate(self.line_starts[min(line, len(self.line_starts)) - 1] + column - 1)

    def _blanked(self, comment: re.Match[str]) -> str:
        if comment[0].startswith("/*") and not comment[0][2:].endswith("*/"):
            raise Error(self.text.locate(comment.start()), "this comment has no end")
        line = bisect.bisect(self.line_starts, comment.start())
        if not self.text[self.line_starts[line - 1] : comment.start()].strip():
            if comment.start() >= self._next_code and (gap := _GAP.match(self.text, comment.start())):
                self._next_code = gap.end()
            line = bisect.bisect(self.line_starts, self._next_code)
        lines = (part.strip("/* \t") for part in comment[0].split("\n"))
        self.comments.setdefault(line, []).extend(filter(None, lines))
        return re.sub(r"[^\n]", " ", comment[0])

    def _check_braces(self, code: str) -> None:
        opened = []
        for brace in re.finditer(r"[{}]", code):
            if brace[0] == "{":
                opened.append(brace.start())
            elif not opened:
                raise Error(self.text.locate(brace.start()), "this '}' closes nothing")
            else:
                opened.pop()
        if opened:
            raise Error(self.text.locate(opened[-1]), "this '{' is never closed")

    def _check_compound_literals(self, code: str) -> None:
        """We have none, and pycparser's time doubles with each that is nested in another's type."""
        depth = 0
        for bracket in re.finditer(r"\(|\)(\s*\{)?", code):
            depth += 1 if bracket[0] == "(" else -1
            if depth > 0 and bracket[1]:
                raise Error(self.text.locate(bracket.end() - 1), "syntax error: expected ')' before '{'")

    def _parsed(self, code: str, type_names: Sequence[str], is_body: bool) -> list[Any]:
        parser = pycparser.CParser(lexer=_Lexer)
        typedefs = "".join(f"typedef int {name};" for name in type_names)
        start, end = ("void _compute(void) {", ";}") if is_body else ("", ";")
        try:
            items = parser.parse(f"{typedefs} {start}\n#line 1\n{code}\n{end}").ext[len(type_names) :]
        except pycparser.c_parser.ParseError as error:
            if is_body and (helper := _FUNCTION.search(code)):
                raise Error(self.text.locate(helper.start(1)), HELPER_IN_COMPUTE) from None
            position, _, problem = str(error).partition(": ")
            numbers = [int(number) for number in re.findall(r"\d+", position)]
            line, column = numbers if len(numbers) == 2 else parser.clex.position
            problem = re.sub(r"^before: (.*)", r"before '\1'", problem)
            raise Error(self._at(line, column), f"syntax error: {problem[:1].lower()}{problem[1:]}") from None
        return list(items[0].body.block_items if is_body else items)


class _Lexer(CLexer):  # type: ignore[misc]
    """Remembers its place, which some of pycparser's errors lack."""

    position = (1, 1)

    def token(self) -> Any:
        if token := super().token():
            self.position = token.lineno, token.column
        return token
