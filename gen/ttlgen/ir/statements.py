"""The statements and functions of generated code."""

from collections.abc import Sequence
from dataclasses import dataclass

from ttlgen.ir.values import VOID, Name, Operand, Type, Value


@dataclass(frozen=True)
class Comment:
    text: str  # one line, which may be a user's; an empty one leaves a blank line


@dataclass(frozen=True)
class Let:
    """Declares a variable, or with `sizes` an array."""

    type: Type
    name: Name
    value: Operand | None = None
    sizes: tuple[Operand, ...] = ()


@dataclass(frozen=True)
class Assign:
    target: Value
    value: Operand
    op: str = ""  # such as "+", for +=


@dataclass(frozen=True)
class Do:
    """A call, or a cast to void."""

    value: Value


@dataclass(frozen=True)
class Jump:
    keyword: str  # return, continue or break
    value: Value | None = None


@dataclass(frozen=True)
class For:
    """Counts from `start` up to `stop`, which it does not reach."""

    type: Type
    counter: Name
    start: Operand
    stop: Operand
    body: Sequence["Statement"]
    step: Operand = 1
    hint: str = ""  # a macro that tells the compiler whether to unroll


@dataclass(frozen=True)
class Repeat:
    """Runs the body once, and again while the test holds."""

    body: Sequence["Statement"]
    test: Value


@dataclass(frozen=True)
class While:
    test: Value
    body: Sequence["Statement"]


@dataclass(frozen=True)
class If:
    test: Value
    then: Sequence["Statement"]
    otherwise: Sequence["Statement"] = ()


@dataclass(frozen=True)
class Block:
    body: Sequence["Statement"]


@dataclass(frozen=True)
class Function:
    name: str
    parameters: Sequence[Let]
    body: Sequence["Statement"]
    result: Type = VOID
    qualifier: str = "TTLGEN_INLINE"


@dataclass(frozen=True)
class Struct:
    name: str
    members: Sequence["Statement"]


Statement = Comment | Let | Assign | Do | Jump | For | Repeat | While | If | Block | Function | Struct
