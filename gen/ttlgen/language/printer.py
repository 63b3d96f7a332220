"""Prints expressions as scalar C that means the same on every target, and that compilers vectorise narrowly."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ttlgen.language import arithmetic, vocabulary
from ttlgen.language.arithmetic import (
    COMPARISONS,
    DOUBLE,
    FLOAT,
    INT,
    LONG,
    UCHAR,
    is_float,
    is_packed,
    limits,
    promoted,
)
from ttlgen.language.graph import Expr, Table, in_order, varying_along_row
from ttlgen.language.namer import Namer
from ttlgen.language.ranges import Ranges
from ttlgen.spec.types import ElementType
from ttlgen.targets.dialect import Dialect

# How tightly a piece of code binds. Compilers want brackets around whatever is looser than a sum.
LOOSE, SUM, PRODUCT, TIGHT = range(4)
_LONGEST_EXPRESSION = 90

# What printed code calls, and so what no variable may be called.
LIBRARY_CALLS = frozenset(name + suffix for name in (*vocabulary.MATHS, "fabs", "abs") for suffix in ("", "f"))


class Code(NamedTuple):
    text: str
    binding: int = TIGHT

    def at(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


class Helper(NamedTuple):
    """One of our own inline functions."""

    operation: str
    type: ElementType
    source: ElementType | None = None

    @property
    def name(self) -> str:
        return f"ttlgen_{self.operation}_{self.type.name}" + (f"_from_{self.source.name}" if self.source else "")


class Statement(NamedTuple):
    code: str
    comment: tuple[str, ...] = ()


@dataclass
class Needs:
    """What a file must define before the code that was printed for it."""

    helpers: dict[Helper, None] = field(default_factory=dict)  # each after those that it calls
    library: dict[str, ElementType] = field(default_factory=dict)  # <math.h> functions, by name
    tables: dict[tuple[Table, ElementType], str] = field(default_factory=dict)
    _table_names: Namer = field(default_factory=Namer)
    function_names: Namer = field(default_factory=Namer)

    def table(self, table: Table, element: ElementType) -> str:
        if (table, element) not in self.tables:
            self.tables[table, element] = f"ttlgen_table_{self._table_names.fresh(table.name)}"
        return self.tables[table, element]

    def helper(self, operation: str, element: ElementType, source: ElementType | None = None) -> str:
        if operation == "tanh":
            self.helper("exp", element)
        if operation in ("exp", "log", "pack", "unpack", "saturate", "truncate"):
            self.helper("bits", source or FLOAT)
        if source and is_float(source):
            for part in ("greatest", "least", "bound"):
                self.helper(part, source)
        self.helpers[Helper(operation, element, source)] = None
        return Helper(operation, element, source).name


class Printer:
    """Prints one function's statements. `arrays` is the code for each array parameter."""

    def __init__(self, dialect: Dialect, ranges: Ranges, namer: Namer, needs: Needs, arrays: Mapping[object, str]):
        self.dialect, self.ranges, self.namer, self.needs, self.arrays = dialect, ranges, namer, needs, arrays
        self.statements: list[Statement] = []
        self._code: dict[Expr, Code] = {}
        self._stored_as: dict[Expr, ElementType] = {}  # for code that is a variable or an element
        self._comments: dict[Expr, list[str]] = {}  # which wait for the statement that takes the value

    def compute(self, roots: Sequence[Expr], given: Mapping[Expr, tuple[str, ElementType]]) -> None:
        """Prints what the roots need. `given` has the code and stored type of the values that are known already."""
        order = in_order(roots, given)
        inner = [node for node in order if node not in given]
        uses = Counter([*roots, *(operand for node in inner for operand in node.operands)])
        # Compilers will not vectorise a choice whose sides might be skipped.
        chosen = {side for node in inner if node.op == "select" for side in node.operands[1:]}
        for node in reversed(inner):
            if self._is_implicit(node):
                uses[node.operands[0]] += uses[node] - 1
                chosen |= {node.operands[0]} if node in chosen else set()
        varying = varying_along_row(roots)
        for node in order:
            if node in given:
                self._remember(node, *given[node])
                if node in chosen and "[" in given[node][0]:
                    self._declare(node)
                continue
            self._code[node] = self._printed(node)
            self._comments[node] = [*(c for each in node.operands for c in self._comments.pop(each, ())), *node.comment]
            if node.is_constant or self._is_implicit(node):
                continue
            is_named = node.name is not None and node not in roots
            is_long = len(self._code[node].text) > _LONGEST_EXPRESSION and node not in roots
            if uses[node] > 1 or is_named or is_long or (node in chosen and node in varying):
                self._declare(node)

    def hold(self, node: Expr, name: str) -> None:
        """Puts a value in a variable, unless it is in one."""
        if not node.is_constant and not self._code[node].text.isidentifier():
            self._declare(node, name)

    def assign(self, target: str, element: ElementType, value: Expr) -> None:
        self.emit(f"{target} = {self.stored(value, element)};", value)

    def assign_word(self, first: str, element: ElementType, word: Expr) -> None:
        self.emit(f"{self.needs.helper('store', element, word.type)}(&{first}, {self._code[word].text});", word)

    def emit(self, code: str, value: Expr | None = None) -> None:
        """A statement, with the user's comments on the value that it takes."""
        self.statements.append(Statement(code, tuple(dict.fromkeys(self._comments.pop(value, ()) if value else ()))))

    def stored(self, node: Expr, element: ElementType) -> str:
        """The node's value, as a type that can hold it."""
        if node.is_constant or self._stored_as.get(node, node.type) is element or node in self._stored_as:
            return self._code[node].text
        return f"({self.dialect.type(element)}){self._code[node].at(TIGHT)}"

    def _is_implicit(self, node: Expr) -> bool:
        return node.op == "cast" and node.type is INT and promoted(node.operands[0].type) is INT

    def _remember(self, node: Expr, text: str, element: ElementType) -> None:
        if promoted(element) is promoted(node.type):
            self._code[node], self._stored_as[node] = Code(text), element
        else:
            self._code[node] = self._cast(node.type, Code(text))

    def _declare(self, node: Expr, name: str | None = None) -> None:
        element = self.ranges.narrowest(node)
        name = self.namer.fresh(name or node.name or ("test" if node.is_condition else "value"))
        self.emit(f"const {self.dialect.type(element)} {name} = {self.stored(node, element)};", node)
        self._remember(node, name, element)

    def _cast(self, element: ElementType, code: Code) -> Code:
        return Code(f"({self.dialect.type(element)}){code.at(TIGHT)}")

    def _number(self, node: Expr) -> Code:
        """A comparison is cast, since compilers warn of arithmetic on one."""
        code = self._code[node]
        return self._cast(INT, code) if node.is_condition and node not in self._stored_as else code

    def _narrow(self, node: Expr) -> Code:
        """The value, cast to show the compiler how few bits it has."""
        element = self.ranges.narrowest(node)
        if node.type is INT and element is not INT and node.op in ("+", "-", "*", "<<") and node not in self._stored_as:
            return self._cast(element, self._code[node])
        return self._number(node)

    def _plain(self, node: Expr, code: Code) -> Code:
        """A small constant needs no suffix where something else sets the type."""
        is_small = node.is_constant and not is_float(node.type) and 0 <= node.detail <= limits(INT)[1]
        return Code(str(node.detail)) if is_small else code

    def _call(self, function: str, *operands: Expr) -> Code:
        arguments = (self._plain(operand, self._code[operand]).text for operand in operands)
        return Code(f"{function}({', '.join(arguments)})")

    def _as_type(self, node: Expr, element: ElementType, code: Code) -> Code:
        return code if promoted(element) is promoted(node.type) else self._cast(node.type, code)

    def _printed(self, node: Expr) -> Code:
        element, operands = node.type, node.operands
        match node.op:
            case "const":
                return Code(self.dialect.literal(node.detail, element))
            case "cast":
                return self._conversion(node, operands[0])
            case "word":
                return Code(f"{self.needs.helper('load', element, operands[0].type)}(&{self._code[operands[0]].text})")
            case "call":
                return self._call(node.detail, *operands)
            case "lookup":
                is_constant = isinstance(node.detail, Table)
                array = self.needs.table(node.detail, element) if is_constant else self.arrays[node.detail]
                return Code(f"{array}[{self._plain(operands[0], self._narrow(operands[0])).text}]")
            case "select":
                return Code("{} ? {} : {}".format(*(self._code[operand].at(SUM) for operand in operands)), LOOSE)
            case "&&" | "||":  # both sides are safe to evaluate, and need no branch
                return Code(f" {node.op[0]} ".join(self._code[operand].at(TIGHT) for operand in operands), LOOSE)
            case "min" | "max" if is_float(element) and operands[1].is_constant:
                bound = self._call(self.needs.helper("bound", element), operands[1])
                function = self.needs.helper("least" if node.op == "min" else "greatest", element)
                return Code(f"{function}({self._code[operands[0]].text}, {bound.text})")
            case "min" | "max":
                narrow = self.ranges.narrowest(*operands)
                return self._as_type(node, narrow, self._call(self.needs.helper(node.op, narrow), *operands))
            case "abs" if self._is_byte_difference(operands[0]):
                return self._as_type(
                    node, UCHAR, self._call(self.needs.helper("distance", UCHAR), *operands[0].operands)
                )
            case "abs" if not is_float(element):
                narrow = self.ranges.narrowest(node, *operands)
                return self._as_type(node, narrow, self._call(self.needs.helper("abs", narrow), *operands))
            case "exp" | "log" | "tanh" if element is FLOAT:
                return self._call(self.needs.helper(node.op, element), *operands)
            case name if name in vocabulary.MATHS or name == "abs":
                function = {"abs": "fabs"}.get(name, name) + "f" * (element is not DOUBLE)
                self.needs.library[function] = element
                return self._call(function, *operands)
            case "/" | "%" if not is_float(element) and self._may_trap(*operands):
                return self._call(self.needs.helper("divide" if node.op == "/" else "remainder", element), *operands)
        return self._operator(node)

    def _is_byte_difference(self, node: Expr) -> bool:
        is_computed_here = node.op == "-" and node not in self._stored_as and node.operands[0] in self._code
        return is_computed_here and node.type is INT and self.ranges.narrowest(*node.operands) is UCHAR

    def _may_trap(self, dividend: Expr, divisor: Expr) -> bool:
        overflows = self.ranges[divisor].holds(-1) and self.ranges[dividend].holds(limits(dividend.type)[0])
        return overflows or self.ranges[divisor].holds(0)

    def _conversion(self, node: Expr, value: Expr) -> Code:
        if self._is_implicit(node):
            return self._code[value]
        if is_packed(node.type):
            return self._call(self.needs.helper("pack", node.type), value)
        if is_packed(value.type):
            return self._call(self.needs.helper("unpack", value.type), value)
        if is_float(value.type) and not is_float(node.type):
            if value.op == "rint" and node.type.size < INT.size and value not in self._stored_as:
                return self._call(self.needs.helper("saturate", node.type, value.type), value.operands[0])
            return self._call(self.needs.helper("truncate", node.type, value.type), value)
        if is_float(node.type) and not is_float(value.type) and self.ranges[value].fits(INT) and value.type.size > 2:
            code = self._narrow(value)  # processors convert an int faster than any other integer
            return self._cast(node.type, code if value.type is INT else self._cast(INT, code))
        if node.type is FLOAT and value.type is LONG and self.ranges[value].is_like_position:
            return Code(f"{self.needs.helper('position', FLOAT)}({self._code[value].text}, 0)")
        return self._cast(node.type, self._code[value])

    def _operator(self, node: Expr) -> Code:
        op, element = node.op, node.type
        is_modular = op in arithmetic.MODULAR or op in ("neg", "~", "<<")
        sides = [(self._number if is_modular else self._narrow)(operand) for operand in node.operands]
        if len(sides) == 2 and not node.operands[0].is_constant:
            sides[1] = self._plain(node.operands[1], sides[1])
        elif len(sides) == 2 and op not in ("<<", ">>"):
            sides[0] = self._plain(node.operands[0], sides[0])
        if op == "&" and element.size == 8 and node.operands[1].is_constant and self.ranges[node].fits(UCHAR):
            return self._cast(element, _joined(op, [self._cast(UCHAR, sides[0]), sides[1]]))  # as in `x & 1`
        if op in ("<<", ">>"):
            sides[1] = self._shift_count(node.operands[1], sides[1])
        if element.kind == "signed" and self._may_overflow(node):
            unsigned = arithmetic.unsigned(element)
            return self._cast(element, _joined(op, [self._cast(unsigned, sides[0]), *sides[1:]]))
        return _joined(op, sides)

    def _may_overflow(self, node: Expr) -> bool:
        shifts_negative = node.op == "<<" and self.ranges[node.operands[0]].least < 0
        return shifts_negative or (node.op in ("+", "-", "*", "neg", "<<") and self.ranges.wraps(node))

    def _shift_count(self, count: Expr, code: Code) -> Code:
        bits = 8 * count.type.size
        if count.is_constant:
            return Code(str(count.detail % bits))
        least, most = self.ranges[count]
        return code if least >= 0 and most < bits else Code(f"{code.at(TIGHT)} & {bits - 1}", LOOSE)


def _joined(op: str, sides: list[Code]) -> Code:
    if len(sides) == 1:
        operand = sides[0].at(TIGHT)
        return Code(("-" if op == "neg" else op) + (f"({operand})" if operand.startswith("-") else operand))
    binding = SUM if op in "+-" else PRODUCT if op in "*/%" else LOOSE
    left, right = (SUM, SUM) if op in COMPARISONS else (TIGHT, TIGHT) if binding == LOOSE else (binding, binding + 1)
    return Code(f"{sides[0].at(left)} {op} {sides[1].at(right)}", binding)
