"""Parses every generated file, so that a broken template never reaches a user's compiler."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pcpp
import pycparser

from ttlgen.errors import Error
from ttlgen.output import Output

# The types that system headers and OpenCL supply.
_SYSTEM_TYPE = re.compile(
    r"\b(?:u?int(?:\d+|ptr)_t|size_t|ptrdiff_t|bool|FILE|cl_[a-z_]+"
    r"|__m(?:mask)?\d+[a-z]?|(?:u?int|float)\d+(?:x\d+)+_t|HVX_Vector\w*|v_[uif]\d+)\b"  # vectors
)
_OPENCL_TYPE = re.compile(
    r"\b(?:(?:u?(?:char|short|int|long)|half|float|double)\d+|u(?:char|short|int|long)|half|event_t)\b"
)

# The headers repeat these for each element type. Each ends on its first line, or at a brace that is not indented.
_FUNCTION = re.compile(r"^static inline [\w *]+ (?P<name>\w+)\((?:.*\}$|.*(?:\n .*)*\n\}$)", re.MULTILINE)
_STRUCT = re.compile(r"^typedef struct \{(?:[^{}\n]*|(?:\n .*)*\n)\} (?P<name>TTL_\w+_t);$", re.MULTILINE)
_TYPEDEF, _WORD = re.compile(r"\} (\w+_t);"), re.compile(r"\w+")
# A macro that unrolls a loop lists calls such as step(0, 0) step(0, 1).
_UNROLLED_CALLS = re.compile(r"\b(?P<first>(\w++)\([\d, ]+\))(?:(?: \\\n)? +\2\([\d, ]+\))+")
_SCALAR_TYPES = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double")

# What a kernel needs of a support header in order to parse: its directives, apart from long macros and the
# renaming of vector operations, and its types.
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_OUTLINE = re.compile(
    r"^(?P<directive> *#(?:define (?!v_).*+(?<!\\)|(?:if|el|endif|include|undef)(?:.*\\\n)*.*))$"
    r"|^(?:\}|typedef .*?) \**(?P<type>\w+)(?: __attribute__.*)?;\s*?$",
    re.MULTILINE,
)

# What pycparser rejects, or did before 3.11, defined away.
_PRELUDE = """\
#define _Generic(...) 0
#define _Pragma(x)
#define __asm__(...)
#define __attribute__(x)
#define __builtin_convertvector(v, type) (type)(v)
#define __extension__
#define __restrict restrict
#define __thread
#define __typeof__(x) int
"""
_OPENCL_PRELUDE = "#define __OPENCL_C_VERSION__ 120\n" + "".join(
    f"#define __{qualifier}\n" for qualifier in ("kernel", "global", "local", "constant", "private")
)

# With no directive, comment or continuation, and no opening bracket that could follow a macro's name.
_PLAIN_LINE = re.compile(r"""(?! *\()(?:[^#/\\\n"']|/(?![/*])|"(?:[^"\\\n]|\\.)*+")++$""", re.MULTILINE)

# pcpp's lexer is slow, so it gets only the tokens that are not among these.
_COMMON_TOKENS = {
    "CPP_WS": " +|\n",
    "CPP_ID": r"[A-Za-z_]\w*",
    "CPP_COMMA": ",",
    "CPP_LPAREN": r"\(",
    "CPP_RPAREN": r"\)",
    "CPP_SEMICOLON": ";",
    "CPP_LCURLY": "{",
    "CPP_RCURLY": "}",
}
_COMMON_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _COMMON_TOKENS.items()))


@dataclass(eq=False)
class _Token:
    """As pcpp's, but quick to make and to copy."""

    type: str | None
    value: str
    lineno: int
    lexpos: int
    source: str

    def __copy__(self) -> "_Token":
        twin = object.__new__(_Token)
        twin.__dict__ = self.__dict__.copy()
        return twin


def parse(outputs: Sequence[Output], texts: Mapping[str, str], *, trusts_support: bool = True) -> None:
    """Parse each file once: sources first, then the headers that nothing parsed so far has included.

    The shipped support headers never change, so it is left to our tests to parse them in full.
    """
    trusted = {each.path for each in outputs if each.is_support and trusts_support and not each.style.templates}
    texts = {path: _outline(text) if path in trusted else _rolled_up(text) for path, text in texts.items()}
    parsed: set[str] = set()
    for output in sorted(outputs, key=lambda output: output.path.endswith(".h")):
        if output.path not in parsed and not output.is_support:  # those make sense only within a kernel
            parsed |= _parse_unit(output, texts)


def _outline(text: str) -> str:
    found = _OUTLINE.finditer(_COMMENT.sub("", text))
    return "".join(f"{line['directive'] or 'typedef int ' + line['type'] + ';'}\n" for line in found)


def _rolled_up(text: str) -> str:
    """Keeps the first of a run of calls that differ only in their numbers, and the lines that the others took."""
    return _UNROLLED_CALLS.sub(lambda calls: calls["first"] + " \\\n" * calls[0].count("\n"), text)


def _parse_unit(output: Output, texts: Mapping[str, str]) -> set[str]:
    opencl = output.opencl or output.path.endswith(".cl")
    defines = "".join(f"#define {name} {value}\n" for name, value in output.defines.items())
    preprocessor = _Preprocessor(texts)
    includes = "".join(f'#include "{path}"\n' for path in (output.path, *output.parsed_with))
    source = preprocessor.run(_PRELUDE + _OPENCL_PRELUDE * opencl + defines + includes)
    types = {*output.foreign_types, *_SYSTEM_TYPE.findall(source), *(_OPENCL_TYPE.findall(source) if opencl else ())}
    source = _without_repeats(source)
    try:
        pycparser.CParser().parse("".join(f"typedef int {name};" for name in types) + "\n" + source, output.path)
    except pycparser.c_parser.ParseError as error:
        where, _, problem = str(error).partition(": ")
        raise Error(where, f"the generated code does not parse ({problem}); nothing was written") from None
    return preprocessor.included


def _without_repeats(source: str) -> str:
    """Drops the body of each definition that differs from an earlier one only in name and types, and so parses too."""
    types, seen = {*_TYPEDEF.findall(source), *_SCALAR_TYPES}, set[str]()

    def unless_seen(definition: re.Match[str], stub: str) -> str:
        text = definition[0].replace(definition["name"], "")
        shape = _WORD.sub(lambda word: "int" if word[0] in types else word[0], text)
        is_new = shape not in seen
        seen.add(shape)
        return definition[0] if is_new else stub.format(definition["name"]) + "\n" * text.count("\n")

    source = _FUNCTION.sub(lambda function: unless_seen(function, ""), source)
    return _STRUCT.sub(lambda struct: unless_seen(struct, "typedef int {};"), source)


class _Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    """Includes the rendered files, and passes over any others."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        super().__init__()
        self.texts = texts
        self.included: set[str] = set()

    def run(self, text: str) -> str:
        result = io.StringIO()
        self.parse(text)
        self.write(result)
        return result.getvalue()

    def group_lines(self, text: str, source: str) -> Iterator[list[_Token]]:
        """A line that needs no preprocessing is one token, unless it may be part of a macro's body or arguments."""
        text = "".join(f"{line.rstrip()}\n" for line in text.splitlines())
        lexer, number, at, depth, line = self.lexer.clone(), 1, 0, 0, list[_Token]()
        lexer.input(text)
        while at < len(text):
            plain = None if line or depth else _PLAIN_LINE.match(text, at)
            if plain and self.macros.keys().isdisjoint(_WORD.findall(plain[0])):
                token, at = _Token("CPP_STRING", plain[0], number, at, source), plain.end()
            elif common := _COMMON_TOKEN.match(text, at):
                token, at = _Token(common.lastgroup, common[0], number, at, source), common.end()
                number += token.value == "\n"
                depth = max(depth + (token.value == "(") - (token.value == ")"), 0)
            else:
                lexer.lexpos, lexer.lineno = at, number
                rare = lexer.token()
                token, at, number = _Token(rare.type, rare.value, number, at, source), lexer.lexpos, lexer.lineno
            line.append(token)
            if token.value == "\n" and token.type == "CPP_WS":
                yield line
                line = []

    def on_file_open(self, is_system_include: bool, includepath: str) -> io.StringIO:
        path = Path(os.path.relpath(includepath)).as_posix()
        if is_system_include or path not in self.texts:
            raise FileNotFoundError(path)
        self.included.add(path)
        return io.StringIO(self.texts[path])

    def on_include_not_found(self, *_: object) -> None:
        raise pcpp.OutputDirective(pcpp.Action.IgnoreAndRemove)

    def on_directive_unknown(self, directive: pcpp.parser.LexToken, *_: object) -> bool:
        if directive.value != "pragma":
            self.on_error(directive.source, directive.lineno, f"#{directive.value}")
        return True

    def on_error(self, file: str, line: int, msg: str) -> None:
        raise Error(f"{file}:{line}:1", f"the generated code does not preprocess ({msg}); nothing was written")
