"""Gathers in vectors. The templates in `compute/gathers/` define the functions that they call.

Where the lanes read neighbouring elements of one row, those are a *run*, which takes ordinary loads. Other gathers
whose indices differ only by constants make a *patch*: a few 32-bit words from each of a few rows, for each lane.

A run's row comes from two more kinds of node: the `length` of a tensor along an axis, and the index `inside` that.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant, do, pointer
from ttlgen.language.arithmetic import INT, UINT, is_float
from ttlgen.language.graph import Expr, Graph
from ttlgen.language.namer import Namer
from ttlgen.language.simplify import simplified
from ttlgen.lower.cpu import patterns
from ttlgen.lower.cpu.memory import Address, Memory, stored_lane, widened
from ttlgen.lower.cpu.registers import Ref, Register, lanes, vector
from ttlgen.lower.cpu.tensors import BATCH
from ttlgen.lower.scalars import ARGS, Needs
from ttlgen.plan.gathers import terms_of
from ttlgen.plan.passes import View
from ttlgen.spec.kernel import AXES, Tensor

if TYPE_CHECKING:
    from ttlgen.lower.cpu.vectors import Vectors

OPERATIONS = ("source", "patch", "dense_patch", "word", "run", "in_run")
MAX_VECTORS = 16  # whose patches one call may fetch, as in patch.j2
_WORD = UINT.size
_WIDEST_PATCH, _TALLEST_PATCH = 32, 4  # in bytes, and in rows


class Patch(NamedTuple):
    """From the element `first` of the pixel at an index on, `elements` of each of `rows` rows."""

    tensor: Tensor
    plane: int
    first: int
    elements: int
    rows: int
    is_dense: bool  # whether the lanes are neighbouring columns of the output

    @property
    def words(self) -> int:
        """Of each row."""
        return -(-self.elements * self.tensor.element.size // _WORD)

    @property
    def size(self) -> int:
        """In words."""
        return self.rows * self.words

    @property
    def columns(self) -> int:
        """The pixels that whole words reach into."""
        size = self.tensor.element.size
        return -(-(self.first * size + self.words * _WORD) // (self.tensor.pixel * size))

    def fetch(
        self, words: ir.Value, indices: ir.Value, vectors: ir.Operand, source: ir.Value, needs: Needs
    ) -> ir.Statement:
        """Fills an array with the words of one vector after another, from an array of their indices."""
        function = needs.patches.setdefault(self, f"ttlgen_{needs.kernel}_patch{len(needs.patches) + 1}")
        return do(f"V_NAME({function})", words, indices, vectors, ARGS, BATCH, source)


class _Member(NamedTuple):
    gather: Expr
    element: int  # counted along a row, from the pixel whose index has no constant
    row: int


class _Run(Memory):
    """Its loads start from a pointer that is found for each iteration."""

    def __init__(self, vectors: Vectors, view: View, start: Ref) -> None:
        super().__init__(vectors.registers, vectors.shape, {view: 0})
        self._start = start

    def address(self, view: View, elements: int, vectors: int = 0) -> Ref:
        return self._registers.make("in_run", view.element, self._start, detail=Address(view, elements, vectors))


class Gathers:
    def __init__(self, vectors: Vectors, graph: Graph, nodes: Iterable[Expr], varying: set[Expr]) -> None:
        self._vectors, self._graph = vectors, graph
        self._runs: set[Expr] = set()
        self._views: dict[Tensor, View] = {}
        self._patches: dict[Expr, tuple[Patch, Sequence[Expr], int]] = {}  # with its indices, and the element's byte
        gathers = [node for node in nodes if node.op == "gather" and not vectors.is_uniform(node)]
        self.are_present = bool(gathers)
        neighbours: defaultdict[object, list[_Member]] = defaultdict(list)
        for node in (node for node in gathers if not node.detail.is_held):
            tensor, forms = node.detail.tensor, [terms_of(index, vectors.ranges) for index in node.operands]
            moving = [(term.op, factor) for term, factor in forms[0][0].items() if term in varying]
            if tensor.has("x") and moving == [("lane", 1)] and varying.isdisjoint(node.operands[1:]):
                self._runs.add(node)
            elif tensor.has("x") and node.type.size <= _WORD:
                free = 2 if tensor.has("y") and len(forms) > 1 else 1  # the indices that may differ within a patch
                plane, shared = _plane(node), (frozenset(terms.items()) for terms, _ in forms[:free])
                element = forms[0][1] * tensor.pixel + node.detail.channel - plane
                member = _Member(node, element, forms[1][1] if free == 2 else 0)
                neighbours[tensor, plane, *shared, *node.operands[free:]].append(member)
        for members in neighbours.values():
            self._share_out(members)

    @property
    def has_patches(self) -> bool:
        return bool(self._patches)

    def size(self, node: Expr) -> int:
        """Of the lanes in which it is read."""
        return node.type.size if node in self._runs else max(node.type.size, INT.size)

    def is_run(self, node: Expr) -> bool:
        return node in self._runs

    def from_run(self, node: Expr, size: int, column: int) -> Ref:
        vectors, graph, tensor, plane = self._vectors, self._graph, node.detail.tensor, _plane(node)
        own = column % vectors.shape.stride(size)
        at_first_lane = {graph.node("lane", INT): graph.constant(column - own)}
        i, *across = simplified(graph, graph.replaced(node.operands, at_first_lane), vectors.ranges)
        if tensor.border.mode != "constant":  # once for each row, which a compiler would not find
            lengths = (graph.node("length", INT, detail=(tensor, axis)) for axis in filter(tensor.has, AXES[1:]))
            across = [graph.node("inside", INT, j, next(lengths), detail=tensor.border.mode) for j in across]
        indices = map(vectors.scalar, (i, *across))
        source = vectors.registers.make("source", UINT, detail=(tensor, plane))
        start = vectors.registers.make("run", node.type, *indices, source, detail=(tensor, plane, vectors.shape))
        view = self._views.setdefault(tensor, View(tensor.name, tensor.element, pixel=tensor.pixel))
        run = _Run(vectors, view, start)
        return run.load(view, own * tensor.pixel + node.detail.channel - plane, run.stride(view, size), size)

    def from_patch(self, node: Expr, column: int) -> Ref | None:
        """None if it is in no patch, and so must be read lane by lane."""
        if node not in self._patches:
            return None
        registers, (patch, indices, byte) = self._vectors.registers, self._patches[node]
        source = registers.make("source", UINT, detail=(patch.tensor, patch.plane))
        given = (self._vectors.value(index, INT.size, column).seen_as(INT) for index in indices)
        whole, lane = (
            registers.make("dense_" * patch.is_dense + "patch", UINT, source, *given, detail=patch),
            stored_lane(node.type),
        )
        ref = registers.make("word", UINT, whole, detail=byte // _WORD).seen_as(lane)
        while ref.lane.size < _WORD:
            ref = widened(registers, ref, byte // ref.lane.size % 2, lane.kind == "signed")
        return ref if is_float(lane) else patterns.widened_at_once(registers, ref)

    def _share_out(self, members: list[_Member]) -> None:
        """Among patches, none of which is large."""
        tensor = members[0].gather.detail.tensor
        size, pieces = tensor.element.size, defaultdict[tuple[int, int], list[_Member]](list)
        is_dense = self._vectors.shape.stride(INT.size) == 1
        left, top = min(each.element for each in members), min(each.row for each in members)
        for each in members:
            pieces[(each.element - left) * size // _WIDEST_PATCH, (each.row - top) // _TALLEST_PATCH].append(each)
        for piece in pieces.values():
            leftmost, topmost = min(piece, key=lambda each: each.element), min(piece, key=lambda each: each.row)
            elements = max(each.element for each in piece) - leftmost.element + 1
            rows = max(each.row for each in piece) - topmost.row + 1
            patch = Patch(tensor, _plane(leftmost.gather), leftmost.element % tensor.pixel, elements, rows, is_dense)
            indices = leftmost.gather.operands[0], *topmost.gather.operands[1:]
            for gather, element, row in piece:
                byte = (row - topmost.row) * patch.words * _WORD + (element - leftmost.element) * size
                self._patches[gather] = patch, indices, byte


def _plane(gather: Expr) -> int:
    return int(gather.detail.channel * gather.detail.tensor.planar)


def defined(
    register: Register, operands: Sequence[ir.Value], namer: Namer, needs: Needs
) -> tuple[ir.Value, Statements]:
    """The value of one of OPERATIONS, and the statements that come before its use."""
    if register.op == "word":
        return operands[0][register.detail], []
    if register.op == "in_run":
        view, elements, vectors = register.detail
        return operands[0] + vectors * lanes(view.element.size) + elements, []
    tensor, plane, *_ = register.detail
    name, stem = ir.Name(namer.fresh(f"{tensor.name}_{register.op.removeprefix('dense_')}")), f"ttlgen_{needs.kernel}"
    if register.op == "source":
        source = ir.call(f"V_NAME({stem}_source_of_{tensor.name})", ARGS, BATCH, *[plane] * tensor.planar)
        return name, [constant(name, source, ir.Type(f"V_NAME({stem}_source)"))]
    if isinstance(patch := register.detail, Patch):
        source, *given = operands
        indices = ir.Name(namer.fresh(f"{tensor.name}_indices"))
        return name, [
            ir.Let(vector(INT).const, indices, ir.braces(*given), (len(given),)),
            ir.Let(vector(UINT), name, sizes=(patch.size,)),
            patch.fetch(name, indices, 1, source, needs),
        ]
    needs.runs[tensor] = None
    spare, columns = ir.Name(namer.fresh(f"{tensor.name}_spare")), register.detail[2].columns
    start = ir.call(
        f"V_NAME({stem}_run_of_{tensor.name})", spare, columns, ARGS, BATCH, *[plane] * tensor.planar, *operands
    )
    return name, [
        ir.Let(ir.Type(tensor.element), spare, sizes=(tensor.pixel * columns,)),
        constant(name, start, pointer(tensor.element, is_const=True)),
    ]
