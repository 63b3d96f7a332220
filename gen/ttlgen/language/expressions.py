"""Turns the expressions of `compute` text into typed nodes."""

import re
from typing import TYPE_CHECKING, Any

from pycparser import c_ast

from ttlgen.errors import Error, unknown
from ttlgen.language import across_rows, counted, definitions, histograms, integers, operators, vocabulary
from ttlgen.language.arithmetic import FLOAT, INT, LONG, UCHAR, is_float
from ttlgen.language.gathers import Gathers
from ttlgen.language.graph import Access, Expr, Graph, Offset, Table
from ttlgen.language.loops import WrittenLoop
from ttlgen.language.scope import Names, Place, Values, Variable
from ttlgen.language.syntax import Source
from ttlgen.spec import types
from ttlgen.spec.kernel import AXES, SIZES, TILE_PLACES, ComputeKernel, Parameter, Tensor
from ttlgen.spec.types import ElementType

if TYPE_CHECKING:
    from ttlgen.language.inlining import Inliner

MAX_HALO = 64


class PerChannel(Exception):
    """The text has to run once for each of this many channels."""

    def __init__(self, count: int) -> None:
        self.count = count


class Expressions:
    inliner: "Inliner"

    def __init__(self, kernel: ComputeKernel, source: Source, graph: Graph, channel: int | None, count: int) -> None:
        self.kernel, self.source, self.graph = kernel, source, graph
        self.channel, self.channel_count = channel, count
        self.arguments, self.bindings = kernel.arguments, kernel.bindings
        self.definitions = definitions.of_kernel(kernel)
        self.outputs = {
            Variable(output.name, output.element, (output.channels,) if output.channels else ()): output
            for output in kernel.outputs
        }
        self.names = Names({variable.name: variable for variable in self.outputs})
        self.values = Values()
        self.gathers = Gathers(self)
        self.counts: list[histograms.Count] = []
        self.loops: list[WrittenLoop] = []  # those with run-time bounds
        self.depth = 0  # the loops with run-time bounds around the present statement
        self.rank = 1  # the axes that the text mentions
        self.mentions_channel = False
        self.is_skipped = False  # by a constant condition, so that only the type of a value matters

    def error(self, node: Any, message: str) -> Error:
        return Error(self.source.locate(node), message)

    def value(self, node: Any, target: ElementType | None = None) -> Expr:
        """The value of an expression. `target` is the type that it is being assigned or cast to."""
        self.graph.take_step()
        match node:
            case c_ast.Constant():
                return self._literal(node, node.value)
            case c_ast.ID() | c_ast.ArrayRef():
                return self._reference(node)
            case c_ast.StructRef():
                return self.gathers.size(node)
            case c_ast.FuncCall() if self._is_function(node.name):
                return self._call(node, target)
            case c_ast.FuncCall():
                return self._reference(node)
            case c_ast.Cast():
                element, is_bool = self.type_of(node.to_type.type)
                return self.converted(self.value(node.expr, element), element, is_bool)
            case c_ast.UnaryOp(op="+" | "-" | "~" | "!"):
                return operators.unary(self.graph, node.op, self._operand(node, node.op, self.value(node.expr)))
            case c_ast.BinaryOp():
                return self._chain(node)
            case c_ast.TernaryOp():
                test = self.value(node.cond)
                chosen = self._value_if(test, True, node.iftrue, target)
                return operators.select(self.graph, test, chosen, self._value_if(test, False, node.iffalse, target))
            case c_ast.Assignment() | c_ast.UnaryOp(op="++" | "--" | "p++" | "p--"):
                raise self.error(node, "an assignment must be a statement of its own")
            case c_ast.UnaryOp():
                raise self.error(node, f"the operator '{node.op}' is not available here")
        raise self.error(node, "expected a number, a name, an operator, a cast or a function call")

    def binary(self, node: Any, op: str, left: Expr, right: Expr) -> Expr:
        return operators.binary(self.graph, op, self._operand(node, op, left), self._operand(node, op, right))

    def converted(self, value: Expr, element: ElementType, is_bool: bool) -> Expr:
        return self.graph.cast(operators.condition(self.graph, value) if is_bool else value, element)

    def integer(self, node: Any, what: str) -> int:
        value = self.value(node)
        if not value.is_constant or is_float(value.type):
            raise self.error(node, f"{what} must be a constant integer once loops are unrolled")
        return int(value.detail)

    def type_of(self, node: Any) -> tuple[ElementType, bool]:
        """A declared type, and whether it is bool."""
        if not isinstance(node, c_ast.TypeDecl) or not isinstance(node.type, c_ast.IdentifierType):
            raise self.error(node if node.coord else node.type, "only numbers and arrays of numbers are available here")
        name = " ".join(node.type.names)
        if name in ("bool", "_Bool"):
            return UCHAR, True
        if binding := self.bindings.get(name):
            return types.scalar(binding), False
        if element := vocabulary.TYPEDEFS.get(name) or vocabulary.keyword_type(node.type.names):
            return element, False
        raise unknown(self.source.locate(node.type), "type", name, [*types.SCALARS, "bool"])

    def place(self, node: Any) -> Place:
        """What an assignment writes."""
        base, indices = _subscripts(node)
        if not isinstance(base, c_ast.ID) or base.name not in self.names:
            if isinstance(base, c_ast.ID) and base.name not in self.arguments and base.name not in self.definitions:
                self.check_visible(base)
                raise unknown(self.source.locate(base), "variable", base.name, self.names)
            is_given = isinstance(base, c_ast.ID) and base.name in self.arguments
            advice = f"; copy '{base.name}' to a local" if is_given else ""
            raise self.error(node, f"only a local or an output, with no offset, can be assigned{advice}")
        variable = self.names[base.name]
        if variable in self.outputs:
            channel = self.channel_of(self.outputs[variable], base, indices)
            return variable, (channel,) if variable.shape else ()
        self._check_dimensions(base, variable.shape, indices)
        return variable, tuple(
            self._inside(index, self.integer(index, "the index of an assignment"), variable.name, size)
            for index, size in zip(indices, variable.shape, strict=True)
        )

    def read(self, node: Any, place: Place) -> Expr:
        self.graph.take_step()
        if value := self.values.get(place):
            return value
        if self.is_skipped:
            return self.graph.constant(0, place[0].element)
        state = "is not assigned on every path to here" if place in self.values else "has no value yet"
        raise self.error(node, f"'{place[0].name}{''.join(f'[{i}]' for i in place[1])}' {state}")

    def needs_whole_picture(self, node: Any, what: str) -> None:
        if self.kernel.written.scheme != "direct":
            raise self.error(node, f"{what} needs more than a tile, so it takes {across_rows.WHOLE_PICTURES}")

    def count(self, target: Any, op: str, source: Any) -> bool:
        """Whether this assignment is to a histogram, which it then adds to."""
        base, indices = _subscripts(target)
        output = self.outputs.get(self.names[base.name]) if getattr(base, "name", None) in self.names else None
        if output and output.size:
            self.needs_whole_picture(base, "a histogram")
            self.counts.append(histograms.counted(self, output, base, indices, op, source))
        return bool(output and output.size)

    def _value_if(self, test: Expr, outcome: bool, node: Any, target: ElementType | None = None) -> Expr:
        """The value of an operand that C evaluates only if a test has this outcome."""
        was_skipped = self.is_skipped
        self.is_skipped |= test.is_constant and bool(test.detail) != outcome
        value = self.value(node, target)
        self.is_skipped = was_skipped
        return value

    def _inside(self, node: Any, index: int, name: str, size: int, what: str = "element") -> int:
        """A constant index, which must lie in its array."""
        if index in range(size):
            return index
        if self.is_skipped:
            return 0
        raise self.error(node, f"'{name}' has no {what} {index}; its indices are from 0 to {size - 1}")

    def _operand(self, node: Any, op: str, value: Expr) -> Expr:
        if op in operators.INTEGER_ONLY and is_float(value.type):
            raise self.error(node, f"'{op}' needs integers, but has a {value.type.name}")
        return value

    def _chain(self, node: Any) -> Expr:
        """A long sum nests to the left, so walk that side in a loop."""
        links = []
        while isinstance(node, c_ast.BinaryOp):
            links.append(node)
            node = node.left
        value = self.value(node)
        for link in reversed(links):
            is_logical = link.op in ("&&", "||")
            right = self._value_if(value, link.op == "&&", link.right) if is_logical else self.value(link.right)
            value = self.binary(link, link.op, value, right)
        return value

    def _literal(self, node: Any, text: str) -> Expr:
        if number := vocabulary.number(text.removeprefix("-")):
            value = self.graph.constant(*number)
            return operators.unary(self.graph, "-", value) if text.startswith("-") else value
        raise self.error(node, f"{text[:40]} is not a number that fits a long, a ulong, a float or a double")

    def _is_function(self, node: Any) -> bool:
        return isinstance(node, c_ast.ID) and node.name not in self.names and node.name not in self.arguments

    def _call(self, node: Any, target: ElementType | None) -> Expr:
        name = str(self.bindings.get(node.name.name, node.name.name))
        if (defined := self.definitions.get(name)) and defined.body:
            return self.inliner.call(node, defined)
        if defined:
            raise self.error(node, f"'{name}' is a constant, not a function")
        single = name.endswith("f") and name[:-1] in (*vocabulary.MATHS, *vocabulary.FLOAT_FORMS)
        name = name[:-1] if single else name
        if name not in vocabulary.ARITIES:
            self.check_visible(node.name)
            allowed = [*self.names, *self.arguments, *self.definitions, *vocabulary.ARITIES]
            raise unknown(self.source.locate(node), "function", name, allowed)
        arguments = [self.value(argument) for argument in (node.args.exprs if node.args else ())]
        if len(arguments) != vocabulary.ARITIES[name]:
            raise self.error(node, f"'{name}' takes {vocabulary.ARITIES[name]} argument(s), not {len(arguments)}")
        if self.kernel.has_any_channels and name.startswith("row_"):
            self.needs_whole_picture(node, f"'{name}'")
        if name in vocabulary.INTEGER_FUNCTIONS:
            return integers.call(self.graph, name, [self._operand(node, name, argument) for argument in arguments])
        if name in across_rows.FUNCTIONS:
            self.needs_whole_picture(node, f"'{name}'")
            self.rank = max(self.rank, 1 + name.startswith("column"))
            return across_rows.call(self.graph, name, arguments[0])
        if name != "saturate":
            return operators.call(self.graph, name, [self.graph.cast(a, FLOAT) if single else a for a in arguments])
        if target is None:
            raise self.error(node, "saturate() needs a type to convert to: assign it, or cast it")
        return operators.saturate(self.graph, arguments[0], target)

    def _reference(self, node: Any) -> Expr:
        """A name, perhaps with an offset and subscripts."""
        base, indices = _subscripts(node)
        call = None
        if isinstance(base, c_ast.FuncCall):
            call, (base, inner) = base, _subscripts(base.name)
            indices = inner + indices
            if isinstance(call.name, c_ast.StructRef):
                owner, inner = _subscripts(call.name.name)
                return self.gathers.call(call, owner, inner + indices)
        if isinstance(base, c_ast.StructRef):
            self.gathers.size(base)  # which says how to write `at` and `linear`
        if not isinstance(base, c_ast.ID):
            raise self.error(node, "only a name can have an offset or an index, so keep this value in a local")
        if call and self._is_function(base):
            self.check_visible(base)
            raise self.error(node, f"'{base.name}' is no input or local, so it cannot take both arguments and an index")
        distances = self._distances(call) if call else []
        is_fixed = all(distance.is_constant and not is_float(distance.type) for distance in distances)
        if (tensor := self.gathers.tensor_of(base)) and not is_fixed:
            return self.gathers.at_offset(call, tensor, self.channel_of(tensor, base, indices), distances)
        offset = self._offset(call, distances) if call else None
        if variable := self.names.get(base.name):
            value = self._variable(base, variable, indices)
            return value if offset is None else self._tap(base, variable, value, offset)
        argument = self.arguments.get(base.name)
        if isinstance(argument, Tensor):
            return self._load(argument, self.channel_of(argument, base, indices), offset or (0, 0, 0))
        if call:
            raise self.error(node, "only an input or a local can be read at an offset")
        if argument:
            return self._parameter(base, argument, indices)
        if base.name not in self.bindings and (defined := self.definitions.get(base.name)):
            if defined.body:
                raise self.error(base, f"'{base.name}' is a function, so give it arguments")
            return self._variable(base, self.inliner.constant(base, defined), indices)
        value = self._built_in(base)
        self._check_dimensions(base, (), indices)
        return value

    def check_visible(self, node: Any) -> None:
        """For a name that is not in scope, and may be one of the kernel's."""
        own = *self.kernel.arguments, *(output.name for output in self.kernel.outputs), *AXES, *SIZES, "channel"
        if self.source.text is not self.kernel.text and node.name in own:
            raise self.error(node, f"'functions' cannot see the kernel's '{node.name}'; pass its value as an argument")

    def _distances(self, call: Any) -> list[Expr]:
        arguments = call.args.exprs if call.args else []
        if not 1 <= len(arguments) <= len(AXES):
            raise self.error(call, "an offset is (dx), (dx, dy) or (dx, dy, dz)")
        self.rank = max(self.rank, len(arguments))
        return [self.value(argument) for argument in arguments]

    def _offset(self, call: Any, distances: list[Expr]) -> Offset:
        for node, distance in zip(call.args.exprs, distances, strict=True):
            if not distance.is_constant or is_float(distance.type):
                instead = "only an input takes others, so read the input at that offset and compute the value from it"
                raise self.error(node, f"this offset must be a constant integer once loops are unrolled; {instead}")
        dx, dy, dz, *_ = *(int(distance.detail) for distance in distances), 0, 0
        if max(abs(dx), abs(dy), abs(dz)) > MAX_HALO:
            raise self.error(call, f"an offset may reach at most {MAX_HALO} elements")
        return dx, dy, dz

    def _load(self, tensor: Tensor, channel: int, offset: Offset) -> Expr:
        dx, dy, dz = (
            distance * step.denominator * tensor.has(axis)
            for axis, distance, step in zip(AXES, offset, tensor.step, strict=True)
        )
        return self.graph.node("load", tensor.element, detail=Access(tensor, channel, (dx, dy, dz)))

    def _tap(self, node: Any, variable: Variable, value: Expr, offset: Offset) -> Expr:
        if variable in self.outputs:
            raise self.error(node, f"an output cannot be read at an offset; keep the value of '{node.name}' in a local")
        if value.is_constant or not any(offset):
            return value
        if self.depth:
            return counted.at_offset(self, node, value, offset)
        return self.graph.node("tap", value.type, value, detail=offset)

    def channel_of(self, tensor: Tensor, node: Any, indices: list[Any]) -> int:
        if tensor.has_any_channels:
            if [self.value(index).op for index in indices] not in ([], ["channel"]):
                raise self.error(node, f"'{tensor.name}' has 'channels: any', so treat them alike, with no index")
            return 0
        if len(indices) > bool(tensor.channels) and tensor in self.kernel.inputs:
            problem = "takes one index, for its channel" if tensor.channels else "takes no index, as it has no channels"
            instead = f"write {tensor.name}(dx, dy) for a neighbour, or {tensor.name}.at(i, j) for any element"
            raise self.error(node, f"'{tensor.name}' {problem}; {instead}")
        if indices:
            self._check_dimensions(node, (tensor.channels,) if tensor.channels else (), indices)
            channel = self.integer(indices[0], "a channel")
            return self._inside(indices[0], channel, tensor.name, tensor.channels or 1, "channel")
        if not tensor.channels or tensor.channels == 1:
            return 0
        if self.kernel.has_any_channels:
            raise self.error(node, f"the text runs for any number of channels, so pick one of these: {tensor.name}[0]")
        if self.channel is None:
            raise PerChannel(tensor.channels)
        if tensor.channels != self.channel_count:
            raise self.error(
                node, f"'{tensor.name}' has {tensor.channels} channels, but the text runs for {self.channel_count}"
            )
        return self.channel

    def _check_dimensions(self, node: Any, shape: tuple[int, ...], indices: list[Any]) -> None:
        if len(indices) != len(shape):
            wanted = {0: "no index", 1: "one index"}.get(len(shape), f"{len(shape)} indices")
            raise self.error(node, f"'{node.name}' takes {wanted}, not {len(indices)}")

    def index(self, name: str, shape: tuple[int, ...], indices: list[Any]) -> Expr:
        """The position in the flattened array, with each run-time index clamped."""
        graph, flat = self.graph, None
        for size, node in zip(shape, indices, strict=True):
            index = self.value(node)
            if is_float(index.type):
                raise self.error(node, f"an index must be an integer, not a {index.type.name}")
            if index.is_constant:
                self._inside(node, index.detail, name, size)
            last = graph.constant(size - 1, LONG if size >> 31 else INT)
            index = operators.call(graph, "clamp", [index, graph.constant(0), last])
            flat = self.binary(node, "+", self.binary(node, "*", flat, graph.constant(size)), index) if flat else index
        return flat or graph.constant(0)

    def _variable(self, node: Any, variable: Variable, indices: list[Any]) -> Expr:
        if variable in self.outputs:
            if self.outputs[variable].size:
                raise self.error(node, histograms.misuse(self.outputs[variable]))
            channel = self.channel_of(self.outputs[variable], node, indices)
            return self.read(node, variable.places[channel])
        self._check_dimensions(node, variable.shape, indices)
        index = self.index(variable.name, variable.shape, indices)
        if index.is_constant:
            return self.read(node, variable.places[index.detail])
        values = [self.read(node, place) for place in variable.places]
        if not all(value.is_constant for value in values):
            raise self.error(node, f"the index of '{variable.name}' must be constant, as its elements are not")
        table = Table(variable.name, tuple(value.detail for value in values))
        return self.graph.node("lookup", variable.element, index, detail=table)

    def _parameter(self, node: Any, parameter: Parameter, indices: list[Any]) -> Expr:
        shape = (parameter.size,) if parameter.size else ()
        self._check_dimensions(node, shape, indices)
        if shape:
            index = self.index(parameter.name, shape, indices)
            return self.graph.node("lookup", parameter.element, index, detail=parameter)
        return self.graph.node("param", parameter.element, detail=parameter)

    def _built_in(self, node: Any) -> Expr:
        name = node.name
        if name in self.bindings:
            # As anywhere in a spec's keys, a leading zero does not mean octal.
            return self._literal(node, re.sub(r"^(-?)0+(?=[0-9])", r"\1", self.bindings[name]))
        if name in vocabulary.CONSTANTS:
            return self.graph.constant(*vocabulary.CONSTANTS[name])
        self.check_visible(node)
        if name == "channel" and self.kernel.has_any_channels:
            return self.graph.node("channel", INT)
        if name == "channel":
            self.mentions_channel = True
            count = max(tensor.channels or 1 for tensor in self.kernel.outputs)
            if self.channel is None and count > 1:
                raise PerChannel(count)
            return self.graph.constant(self.channel or 0)
        if name not in (*AXES, *SIZES):
            allowed = [*self.names, *self.arguments, *self.definitions, *AXES, "channel", *SIZES]
            raise unknown(self.source.locate(node), "name", name, allowed)
        axis = SIZES.index(name) if name in SIZES else AXES.index(name)
        self.rank = max(self.rank, axis + 1)
        shape = self.kernel.written.shape or ()
        if name in SIZES and axis < len(shape):
            return self.graph.constant(shape[axis], LONG)
        own = self.graph.node("size" if name in SIZES else "position", LONG, detail=axis)
        if AXES[axis] not in self.kernel.written.tiled_axes:
            return own
        of_whole = self.graph.node("param", LONG, detail=TILE_PLACES[name])
        return of_whole if name in SIZES else self.graph.node("+", LONG, own, of_whole)


def _subscripts(node: Any) -> tuple[Any, list[Any]]:
    indices: list[Any] = []
    while isinstance(node, c_ast.ArrayRef):
        indices.insert(0, node.subscript)
        node = node.name
    return node, indices
