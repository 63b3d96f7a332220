"""The expressions of generated code.

Python's operators build indices: `x + 2 * i - 1` is an `Affine`, in which like terms are joined. They must not be
used for a kernel's own arithmetic, whose order and types matter; that is written with `Binary`.
"""

from dataclasses import dataclass, replace

from ttlgen.spec.types import ElementType


@dataclass(frozen=True)
class Type:
    base: ElementType | str  # a string is a name that C knows, or "index" for the dialect's type of positions
    is_const: bool = False
    space: str = ""  # "global", "local" or "constant", which only OpenCL prints; or a macro, in capitals
    target: "Type | None" = None  # of a pointer
    is_restrict: bool = False

    @property
    def const(self) -> "Type":
        return replace(self, is_const=True)

    @property
    def pointer(self) -> "Type":
        return Type("", target=self)


INDEX, INT, BOOL, VOID = Type("index"), Type("int"), Type("bool"), Type("void")


class Value:
    __iter__ = None  # or Python would iterate for ever, with __getitem__

    def __add__(self, other: "Operand") -> "Value":
        return _sum(self, other, 1)

    def __radd__(self, other: int) -> "Value":
        return self + other

    def __sub__(self, other: "Operand") -> "Value":
        return _sum(self, other, -1)

    def __rsub__(self, other: int) -> "Value":
        return _sum(other, self, -1)

    def __mul__(self, other: "Operand") -> "Value":
        for one, factor in ((self, constant_of(other)), (other, constant_of(self))):
            if factor is not None:
                return _sum(0, one, factor)
        return Binary("*", self, value(other))

    def __rmul__(self, other: int) -> "Value":
        return self * other

    def __floordiv__(self, divisor: int) -> "Value":
        """As in C, so it suits only what is never negative, or divides exactly."""
        terms, constant = _affine(self).terms, _affine(self).constant
        if any(factor % divisor for _, factor in terms) or (terms and constant % divisor):
            return Binary("/", self, value(divisor))
        return _joined({term: factor // divisor for term, factor in terms}, constant // divisor)

    def __mod__(self, divisor: "Operand") -> "Value":
        return value(0) if constant_of(divisor) == 1 else Binary("%", self, value(divisor))

    def __lt__(self, other: "Operand") -> "Value":
        return Binary("<", self, value(other))

    def __le__(self, other: "Operand") -> "Value":
        return Binary("<=", self, value(other))

    def __gt__(self, other: "Operand") -> "Value":
        return Binary(">", self, value(other))

    def __ge__(self, other: "Operand") -> "Value":
        return Binary(">=", self, value(other))

    def __getitem__(self, index: "Operand") -> "Value":
        return Index(self, value(index))

    def equals(self, other: "Operand") -> "Value":
        return Binary("==", self, value(other))

    def dot(self, member: str) -> "Value":
        return Member(self, ".", member)

    def arrow(self, member: str) -> "Value":
        return Member(self, "->", member)

    @property
    def address(self) -> "Value":
        return Unary("&", self)


Operand = Value | int


@dataclass(frozen=True)
class Name(Value):
    text: str


@dataclass(frozen=True)
class Affine(Value):
    """A sum of multiples of integers, or of one pointer and such multiples. With no terms, a whole number."""

    terms: tuple[tuple[Value, int], ...]
    constant: int


@dataclass(frozen=True, eq=False)  # since 0.0 equals -0.0
class Literal(Value):
    number: int | float
    element: ElementType


@dataclass(frozen=True)
class Unary(Value):
    op: str
    operand: Value


@dataclass(frozen=True)
class Binary(Value):
    op: str
    left: Value
    right: Value
    if_plain: str = ""  # an operator or function that takes its place in ISO C11, which has no pragma to make it safe


@dataclass(frozen=True)
class Select(Value):
    test: Value
    chosen: Value
    other: Value


@dataclass(frozen=True)
class Cast(Value):
    type: Type
    operand: Value


@dataclass(frozen=True)
class Call(Value):
    function: str
    arguments: tuple[Value, ...]


@dataclass(frozen=True)
class Index(Value):
    array: Value
    index: Value


@dataclass(frozen=True)
class Member(Value):
    owner: Value
    op: str
    name: str


@dataclass(frozen=True)
class Braces(Value):
    """An initialiser."""

    items: tuple[Value, ...]


def value(operand: Operand) -> Value:
    return Affine((), int(operand)) if isinstance(operand, int) else operand


def constant_of(operand: Operand) -> int | None:
    whole = _affine(operand)
    return None if whole.terms else whole.constant


def call(function: str, *arguments: Operand) -> Value:
    return Call(function, tuple(map(value, arguments)))


def braces(*items: Operand) -> Value:
    return Braces(tuple(map(value, items)))


def all_of(first: Value, *rest: Value) -> Value:
    return all_of(Binary("&&", first, rest[0]), *rest[1:]) if rest else first


def any_of(first: Value, *rest: Value) -> Value:
    return any_of(Binary("||", first, rest[0]), *rest[1:]) if rest else first


def _affine(operand: Operand) -> Affine:
    operand = value(operand)
    return operand if isinstance(operand, Affine) else Affine(((operand, 1),), 0)


def _sum(left: Operand, right: Operand, factor: int) -> Value:
    a, b = _affine(left), _affine(right)
    terms = dict(a.terms)
    for term, multiple in b.terms:
        terms[term] = terms.get(term, 0) + factor * multiple
    return _joined(terms, a.constant + factor * b.constant)


def _joined(terms: dict[Value, int], constant: int) -> Value:
    kept = tuple((term, factor) for term, factor in terms.items() if factor)
    return kept[0][0] if len(kept) == 1 and kept[0][1] == 1 and not constant else Affine(kept, constant)
