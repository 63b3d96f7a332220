"""Lowers expressions to scalar values in the IR, which mean the same on every target."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ttlgen import ir
from ttlgen.language import arithmetic, vocabulary
from ttlgen.language.arithmetic import DOUBLE, FLOAT, INT, is_float, is_packed, limits, promoted
from ttlgen.language.graph import Expr, Table, in_order, varying_along_row
from ttlgen.language.loops import Nests, Parts
from ttlgen.language.namer import Namer
from ttlgen.language.program import Program
from ttlgen.language.ranges import Ranges
from ttlgen.lower.helpers import Helper
from ttlgen.plan.passes import Reduction
from ttlgen.spec.kernel import AXES, Parameter, Tensor
from ttlgen.spec.types import ElementType

_MAX_TERMS = 6  # in one expression, before it gets a variable

ARGS, HELD = ir.Name("args"), ir.Name("held")


def argument(node: Expr, position: Sequence[ir.Value], size: Sequence[ir.Value]) -> ir.Value | None:
    """The value of a param, a position or a size, and None for any other node. The sequences start with x."""
    axis: int = node.detail
    match node.op:
        case "param":
            return ARGS.arrow(node.detail.name)
        case "position":
            return position[axis]
        case "size":
            return ir.Cast(ir.Type(node.type), size[axis])
        case "extent":
            return ir.Cast(
                ir.Type(node.type), ARGS.arrow(node.detail[0].name).dot(node.detail[0].size_names[AXES[node.detail[1]]])
            )
    return None


def fill_of(program: Program, tensor: Tensor) -> ir.Value:
    """The element of an input's constant border."""
    fill = program.fills[tensor]
    return ARGS.arrow(fill.name) if isinstance(fill, Parameter) else ir.Literal(fill, tensor.element)


def element_function(kernel: str, tensor: Tensor) -> str:
    """What a gather calls. sources.py defines it."""
    return f"ttlgen_{kernel}_at_{tensor.name}"


def inside_function(kernel: str, border: str) -> str:
    """What maps an index of a gather into the tensor."""
    return f"ttlgen_{kernel}_inside_{border}"


def arrays_in(nodes: Iterable[Expr]) -> dict[object, ir.Value]:
    """The array params that these nodes look up, as members of `args`."""
    return {n.detail: ARGS.arrow(n.detail.name) for n in nodes if n.op == "lookup" and isinstance(n.detail, Parameter)}


def running(carry: Reduction) -> ir.Name:
    """The variable of a prefix sum, which the loop around it declares."""
    return ir.Name(f"{carry.name}_so_far")


class Needs:
    """What a kernel's file must define before the code that was lowered for it."""

    def __init__(self, kernel: str) -> None:
        self.helpers: dict[Helper, None] = {}  # each after those that it calls
        self.library: dict[str, ElementType] = {}  # <math.h> functions, by name
        self.tables: dict[tuple[Table, ElementType], str] = {}
        self.patches: dict[object, str] = {}  # and these are what gathers in vectors call
        self.runs: dict[Tensor, None] = {}
        self.windows: dict[Tensor, None] = {}
        self.kernel, self._table_names = kernel, Namer()

    def for_step(self, name: str) -> "Needs":
        """For one of several kernels in a file. They share what does not depend on their arguments."""
        own = Needs(name)
        own.helpers, own.library, own.tables = self.helpers, self.library, self.tables
        return own

    def table(self, table: Table, element: ElementType) -> str:
        if (table, element) not in self.tables:
            self.tables[table, element] = f"ttlgen_{self.kernel}_table_{self._table_names.fresh(table.name)}"
        return self.tables[table, element]

    def helper(self, operation: str, element: ElementType, source: ElementType | None = None) -> str:
        if operation == "tanh":
            self.helper("exp", element)
        if operation in ("exp", "log", "pack", "unpack", "saturate"):
            self.helper("bits", source or FLOAT)
        if operation in ("exp", "saturate", "truncate"):
            self.helper("max", source or FLOAT)
            self.helper("min", source or FLOAT)
        self.helpers[Helper(operation, element, source)] = None
        return Helper(operation, element, source).name


class Scalars:
    """Collects one function's statements. `arrays` has the value of each array param."""

    def __init__(self, ranges: Ranges, namer: Namer, needs: Needs, arrays: Mapping[object, ir.Value]) -> None:
        self.ranges, self.namer, self.needs, self.arrays = ranges, namer, needs, arrays
        self.statements: list[ir.Statement] = []
        self._values: dict[Expr, ir.Value] = {}
        self._stored_as: dict[Expr, ElementType] = {}  # for a value that is a variable or an element
        self._comments: dict[Expr, list[str]] = {}  # which wait for the statement that takes the value

    def compute(self, roots: Sequence[Expr], given: Mapping[Expr, tuple[ir.Value, ElementType]]) -> None:
        """Lowers what the roots need. `given` has the value and stored type of the nodes that are known already."""
        nests = Nests(roots, given)
        order = in_order(roots, given, nests.operands)
        inner = [node for node in order if node not in given]
        uses = Counter([*roots, *(operand for node in inner for operand in nests.operands(node))])
        uses.update(operand for node in inner if node.op == "loop" for operand in nests.operands(node))
        # Both sides of a choice are computed first, so that it needs no branch.
        chosen = {side for node in inner if node.op == "select" for side in node.operands[1:]}
        for node in reversed(inner):
            if _is_implicit(node):
                uses[node.operands[0]] += uses[node] - 1
                chosen |= {node.operands[0]} if node in chosen else set()
        varying = varying_along_row(roots)
        terms: dict[Expr, int] = {}
        for node in order:
            if node in given:
                self._remember(node, *given[node])
                if node in chosen and isinstance(given[node][0], ir.Index):
                    self._declare(node)
                continue
            if node.op == "loop":
                if node not in self._values:
                    self._loop(nests, [each for each in inner if each.op == "loop" and each.operands == node.operands])
                continue
            self._values[node] = self._lowered(node)
            self._comments[node] = [*(c for each in node.operands for c in self._comments.pop(each, ())), *node.comment]
            is_unary = len(node.operands) == 1 and not _is_implicit(node)
            terms[node] = is_unary + sum(terms.get(operand, 1) for operand in node.operands)
            if node.is_constant or _is_implicit(node):
                continue
            deserves_name = node not in roots and (node.name is not None or terms[node] > _MAX_TERMS)
            if uses[node] > 1 or deserves_name or (node in chosen and node in varying):
                self._declare(node)
                terms[node] = 1

    def hold(self, node: Expr, name: str) -> None:
        """Puts a value in a variable, unless it is in one."""
        if not node.is_constant and not isinstance(self._values[node], ir.Name):
            self._declare(node, name)

    def assign(self, target: ir.Value, element: ElementType, node: Expr) -> None:
        self.emit(ir.Assign(target, self.stored(node, element)), node)

    def emit(self, statement: ir.Statement, node: Expr | None = None) -> None:
        """Adds a statement, after the user's comments on the node that it takes."""
        self.statements += [*map(ir.Comment, dict.fromkeys(self._comments.pop(node, ()) if node else ())), statement]

    def stored(self, node: Expr, element: ElementType) -> ir.Value:
        """The node's value, as a type that can hold it."""
        if node.is_constant or node.type is element or node in self._stored_as:
            return self._values[node]
        return _cast(element, self._values[node])

    def _loop(self, nests: Nests, results: Sequence[Expr]) -> None:
        """A loop with a run-time count, which gives all these results."""
        parts, body = Parts.of(results[0]), Scalars(self.ranges, self.namer, self.needs, self.arrays)
        counter = ir.Name(self.namer.fresh("iteration"))
        names = {variable: ir.Name(self.namer.fresh(variable.name or "running")) for variable in parts.variables}
        for (variable, name), start in zip(names.items(), parts.starts, strict=True):
            self.emit(ir.Let(ir.Type(variable.type), name, self.stored(start, variable.type)), start)
        given = {node: self._values[node] for node in nests.captured(parts) if not node.is_constant}
        given |= {**names, parts.iteration: counter}
        nexts = {variable: node for variable, node in zip(names, parts.nexts, strict=True) if node is not variable}
        body.compute(list(nexts.values()), {node: (value, node.type) for node, value in given.items()})
        for variable, node in nexts.items() if len(nexts) > 1 else ():  # all are computed before any is assigned
            (body._declare if body._values[node] in names.values() else body.hold)(node, f"next_{names[variable].text}")
        for variable, node in nexts.items():
            body.assign(names[variable], variable.type, node)
        self.emit(ir.For(ir.INT, counter, 0, self._values[parts.count], body.statements))
        wanted = {parts.variables[result.detail]: result for result in results}
        for variable, name in names.items():
            if variable in wanted:
                self._remember(wanted[variable], name, variable.type)
            elif variable not in in_order(parts.nexts, given):
                self.emit(ir.Do(ir.Cast(ir.VOID, name)))

    def _remember(self, node: Expr, value: ir.Value, element: ElementType) -> None:
        if promoted(element) is promoted(node.type):
            self._values[node], self._stored_as[node] = value, element
        else:
            self._values[node] = _cast(node.type, value)

    def _declare(self, node: Expr, name: str | None = None) -> None:
        element = self._stored_as.get(node) or self.ranges.narrowest(node)
        variable = ir.Name(self.namer.fresh(name or node.name or ("test" if node.is_condition else "value")))
        self.emit(ir.Let(ir.Type(element).const, variable, self.stored(node, element)), node)
        self._remember(node, variable, element)

    def _number(self, node: Expr) -> ir.Value:
        """A comparison is cast, since compilers warn of arithmetic on one."""
        value = self._values[node]
        return _cast(INT, value) if node.is_condition and node not in self._stored_as else value

    def _narrow(self, node: Expr) -> ir.Value:
        """The value, cast to show the compiler how few bits it has."""
        element = self.ranges.narrowest(node)
        if node.type is INT and element is not INT and node.op in ("+", "-", "*", "<<") and node not in self._stored_as:
            return _cast(element, self._values[node])
        return self._number(node)

    def _call(self, function: str, *operands: Expr) -> ir.Value:
        return ir.call(function, *(_bare(operand, self._values[operand]) for operand in operands))

    def _helper(self, node: Expr, operation: str, element: ElementType, *operands: Expr) -> ir.Value:
        """A call of a helper for `element`, which may be narrower than the node's type."""
        value = self._call(self.needs.helper(operation, element), *operands)
        return value if promoted(element) is promoted(node.type) else _cast(node.type, value)

    def _lowered(self, node: Expr) -> ir.Value:
        element, operands = node.type, node.operands
        values = [self._values[operand] for operand in operands]
        match node.op:
            case "const":
                return ir.Literal(node.detail, element)
            case "cast":
                return self._conversion(node, operands[0])
            case "call":
                return self._call(node.detail, *operands)
            case "inside":
                return self._call(inside_function(self.needs.kernel, node.detail), *operands)
            case "scan":
                carry = running(node.detail)
                term = _bare(operands[0], values[0])
                self.emit(ir.Assign(carry, ir.call(self.needs.helper("sum", element), carry, term)), operands[0])
                return carry
            case "lookup":
                is_constant = isinstance(node.detail, Table)
                array = ir.Name(self.needs.table(node.detail, element)) if is_constant else self.arrays[node.detail]
                return array[_bare(operands[0], self._number(operands[0]))]
            case "gather":
                tensor, channel, _, is_held = node.detail
                first = [HELD] if is_held else [ARGS, ir.Name("batch")]
                function = element_function(self.needs.kernel, tensor)
                return ir.call(function, *first, *[channel] * bool(tensor.channels), *values)
            case "convert":
                return _cast(element, values[0])
            case "select":
                return ir.Select(*values)
            case "&&" | "||":  # both sides are safe to evaluate, and need no branch
                return ir.Binary(node.op[0], values[0], values[1], if_plain=node.op)
            case "min" | "max":
                may_be_nan = is_float(element) and not operands[1].is_constant
                return self._helper(node, "f" * may_be_nan + node.op, self.ranges.narrowest(*operands), *operands)
            case "abs" if not is_float(element):
                return self._helper(node, "abs", self.ranges.narrowest(node, *operands), *operands)
            case "popcount" | "requantise":
                return self._helper(node, node.op, element, *operands)
            case "exp" | "log" | "tanh" if element is FLOAT:
                return self._helper(node, node.op, element, *operands)
            case name if name in vocabulary.MATHS or name == "abs":
                function = {"abs": "fabs"}.get(name, name) + "f" * (element is not DOUBLE)
                self.needs.library[function] = element
                return self._call(function, *operands)
            case "/" | "%" if not is_float(element) and self._may_trap(*operands):
                return self._helper(node, "divide" if node.op == "/" else "remainder", element, *operands)
        return self._operator(node)

    def _may_trap(self, dividend: Expr, divisor: Expr) -> bool:
        overflows = self.ranges[divisor].holds(-1) and self.ranges[dividend].holds(limits(dividend.type)[0])
        return overflows or self.ranges[divisor].holds(0)

    def _conversion(self, node: Expr, source: Expr) -> ir.Value:
        if _is_implicit(node):
            return self._values[source]
        if is_packed(node.type):
            return self._call(self.needs.helper("pack", node.type), source)
        if is_packed(source.type):
            return self._call(self.needs.helper("unpack", source.type), source)
        if is_float(source.type) and not is_float(node.type):
            if source.op == "rint" and node.type.size < INT.size and source not in self._stored_as:
                return self._call(self.needs.helper("saturate", node.type, source.type), source.operands[0])
            return self._call(self.needs.helper("truncate", node.type, source.type), source)
        if is_float(node.type) and not is_float(source.type) and self.ranges[source].fits(INT) and source.type.size > 2:
            value = self._narrow(source)  # processors convert an int faster than any other integer
            return _cast(node.type, value if source.type is INT else _cast(INT, value))
        return _cast(node.type, self._values[source])

    def _operator(self, node: Expr) -> ir.Value:
        op, element = node.op, node.type
        is_modular = op in arithmetic.MODULAR or op in ("neg", "~", "<<")
        sides = [(self._number if is_modular else self._narrow)(operand) for operand in node.operands]
        if len(sides) == 2 and not node.operands[0].is_constant:
            sides[1] = _bare(node.operands[1], sides[1])
        elif len(sides) == 2 and op not in ("<<", ">>"):
            sides[0] = _bare(node.operands[0], sides[0])
        if op in ("<<", ">>"):
            sides[1] = self._shift_count(node.operands[1], sides[1])
        wraps = element.kind == "signed" and self._may_overflow(node)
        if wraps:
            sides[0] = _cast(arithmetic.unsigned(element), sides[0])
        if op == "*" and is_float(element):
            return ir.Binary(op, sides[0], sides[1], if_plain=f"ttlgen_multiply_{element.name}")
        value = ir.Binary(op, sides[0], sides[1]) if len(sides) == 2 else ir.Unary("-" if op == "neg" else op, *sides)
        return _cast(element, value) if wraps else value

    def _may_overflow(self, node: Expr) -> bool:
        shifts_negative = node.op == "<<" and self.ranges[node.operands[0]][0] < 0
        return shifts_negative or (node.op in ("+", "-", "*", "neg", "<<") and self.ranges.wraps(node))

    def _shift_count(self, count: Expr, value: ir.Value) -> ir.Value:
        bits = 8 * count.type.size
        if count.is_constant:
            return ir.value(count.detail % bits)
        low, high = self.ranges[count]
        return value if low >= 0 and high < bits else ir.Binary("&", value, ir.value(bits - 1))


def _is_implicit(node: Expr) -> bool:
    return node.op == "cast" and node.type is INT and promoted(node.operands[0].type) is INT


def _cast(element: ElementType, value: ir.Value) -> ir.Value:
    return ir.Cast(ir.Type(element), value)


def _bare(node: Expr, value: ir.Value) -> ir.Value:
    """A small constant needs no suffix where something else sets the type."""
    is_small = node.is_constant and not is_float(node.type) and 0 <= node.detail <= limits(INT)[1]
    return ir.value(node.detail) if is_small else value
