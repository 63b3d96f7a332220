"""Reads of an input at places that are known only at run time, and the sizes of an input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pycparser import c_ast

from ttlgen.errors import Location, unknown
from ttlgen.language import operators
from ttlgen.language.arithmetic import FLOAT, INT, LONG, is_float, promoted
from ttlgen.language.graph import Expr, Gather, labelled
from ttlgen.spec.kernel import AXES, SIZES, Tensor

if TYPE_CHECKING:
    from ttlgen.language.expressions import Expressions

MAX_SIZE = 1 << 29  # along any axis of a kernel that gathers, so that its indices fit an int
FAR = 1 << 30  # outside every such tensor, even when it is added to a position
_FORMS = {"at": ((1, 2, 3), "at(i), at(i, j) or at(i, j, k)"), "linear": ((2,), "linear(u, v)")}


class Gathered(NamedTuple):
    """An input that the text gathers from, or takes a size of."""

    own_axes: str  # along which its size need not be the output's
    location: Location  # of the first such use


class Gathers:
    def __init__(self, text: Expressions) -> None:
        self._text, self.graph = text, text.graph
        self.locations: dict[Tensor, Location] = {}
        self.named_axes: dict[Tensor, int] = {}
        self.read_at_offsets: set[Tensor] = set()

    def tensor_of(self, node: Any) -> Tensor | None:
        """The input that this names, unless a local hides it."""
        is_free = isinstance(node, c_ast.ID) and node.name not in self._text.names
        argument = self._text.arguments.get(node.name) if is_free else None
        return argument if isinstance(argument, Tensor) else None

    def size(self, member: Any) -> Expr:
        tensor, name = self._owner(member, member.name), member.field.name
        if name in _FORMS:
            raise self._text.error(member, f"expected {tensor.name}.{_FORMS[name][1]}")
        self._name_axes(tensor, member, SIZES.index(name) + 1)
        return self.graph.node("extent", LONG, detail=(tensor, SIZES.index(name)))

    def call(self, call: Any, owner: Any, channels: list[Any]) -> Expr:
        """Of `at` or `linear`. `owner` is what stands before the dot, without its subscripts."""
        text, member = self._text, call.name
        tensor, name = self._owner(member, owner), member.field.name
        if name in SIZES:
            raise text.error(member, f"'{tensor.name}.{name}' is a number; write it without brackets")
        given, (counts, form) = call.args.exprs if call.args else [], _FORMS[name]
        if len(given) not in counts:
            raise text.error(member, f"expected {tensor.name}.{form}")
        values = [text.value(argument) for argument in given]
        self._name_axes(tensor, member, len(values))
        read = Gather(tensor, text.channel_of(tensor, owner, channels), text.source.locate(member))
        if name == "linear":
            return self._bilinear(read, *values)
        self._check_integers(given, values, "an index", f"{tensor.name}.linear(u, v)")
        return self._element(read, values)

    def at_offset(self, call: Any, tensor: Tensor, channel: int, offsets: Sequence[Expr]) -> Expr:
        self._check_integers(call.args.exprs, offsets, "an offset", f"{tensor.name}.linear(x + dx, y + dy)")
        self.read_at_offsets.add(tensor)
        self.locations.setdefault(tensor, location := self._text.source.locate(call))
        indices = [self._binary("+", self._position(tensor, axis), offset) for axis, offset in enumerate(offsets)]
        return self._element(Gather(tensor, channel, location), indices)

    def _owner(self, member: Any, owner: Any) -> Tensor:
        text = self._text
        if not (tensor := self.tensor_of(owner)):
            if isinstance(owner, c_ast.ID) and owner.name not in text.names and owner.name not in text.arguments:
                text.check_visible(owner)
                raise unknown(text.source.locate(owner), "input", owner.name, [t.name for t in text.kernel.inputs])
            raise text.error(member, f"only an input has '.{member.field.name}'")
        if member.type != ".":
            raise text.error(member, f"write {tensor.name}.{member.field.name}, with a dot")
        if member.field.name not in (*_FORMS, *SIZES):
            raise unknown(text.source.locate(member.field), "member", member.field.name, [*_FORMS, *SIZES])
        return tensor

    def _name_axes(self, tensor: Tensor, node: Any, count: int) -> None:
        self.locations.setdefault(tensor, self._text.source.locate(node))
        self.named_axes[tensor] = max(self.named_axes.get(tensor, 0), count)

    def _check_integers(self, nodes: Sequence[Any], values: Sequence[Expr], what: str, instead: str) -> None:
        for node, value in zip(nodes, values, strict=True):
            if is_float(value.type):
                problem = f"{what} must be an integer, not a {value.type.name}"
                raise self._text.error(node, f"{problem}; cast it, or write {instead} to read between elements")

    def _binary(self, op: str, a: Expr, b: Expr | int) -> Expr:
        return operators.binary(self.graph, op, a, b if isinstance(b, Expr) else self.graph.constant(b))

    def _position(self, tensor: Tensor, axis: int) -> Expr:
        """Where the tensor is read with no offset."""
        position, step = self.graph.node("position", LONG, detail=axis), tensor.step[axis]
        if step.denominator == 1:
            return position if step == 1 else self._binary("*", position, step.numerator)
        lead = 1 << 23  # a stage has negative positions, which must round down too
        moved = self._binary("+", position, lead * step.denominator)
        return self._binary("-", self._binary("/", moved, step.denominator), lead)

    def _element(self, read: Gather, indices: Sequence[Expr]) -> Expr:
        given = (self.graph.cast(index, promoted(index.type)) for index in indices)
        rest = (self._position(read.tensor, axis) for axis in range(len(indices), len(AXES)))
        return self.graph.node("gather", read.tensor.element, *given, *rest, detail=read)

    def _bilinear(self, read: Gather, u: Expr, v: Expr) -> Expr:
        (left, across), (top, down) = self._split(u, "column"), self._split(v, "line")
        columns, rows = ((first, self._binary("+", first, 1)) for first in (left, top))
        blends = []
        for name, j in zip(("upper", "lower"), rows, strict=True):
            pair = (self.graph.cast(self._element(read, (i, j)), FLOAT) for i in columns)
            blends.append(labelled(self._blend(across, *pair), name))
        return self._blend(down, *blends)

    def _split(self, coordinate: Expr, name: str) -> tuple[Expr, Expr]:
        """Its whole part and its fraction. Clamping drops a NaN, and makes the whole part fit an int."""
        graph = self.graph
        limits = graph.constant(-FAR, FLOAT), graph.constant(FAR, FLOAT)
        tame = operators.call(graph, "clamp", [graph.cast(coordinate, FLOAT), *limits])
        whole = operators.call(graph, "floor", [tame])
        index = graph.cast(whole, INT) if whole.is_constant else graph.node("convert", INT, whole, detail=FAR)
        return labelled(index, name), labelled(self._binary("-", tame, whole), f"{name}_fraction")

    def _blend(self, share: Expr, first: Expr, second: Expr) -> Expr:
        return self._binary("+", first, self._binary("*", share, self._binary("-", second, first)))


def summary(runs: Sequence[Gathers]) -> tuple[dict[Tensor, Gathered], int]:
    """For all the runs of a text: the inputs that were used so, and how many of the output's axes those uses name."""
    locations = {tensor: location for run in reversed(runs) for tensor, location in run.locations.items()}
    named = {tensor: max(run.named_axes.get(tensor, 0) for run in runs) for tensor in locations}
    loaded = {node.detail.tensor for node in runs[0].graph.nodes.values() if node.op == "load"}
    tied = loaded.union(*(run.read_at_offsets for run in runs))
    found = {tensor: Gathered("" if tensor in tied else AXES[: named[tensor]], at) for tensor, at in locations.items()}
    return found, max((count for tensor, count in named.items() if tensor in tied), default=1)
