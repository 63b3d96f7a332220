"""The kernel's own arithmetic: what a pass computes for the column `x + i` of `row`."""

from collections.abc import Callable
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant
from ttlgen.language.arithmetic import FLOAT, INT
from ttlgen.language.graph import Expr, in_order
from ttlgen.language.namer import Namer
from ttlgen.language.ranges import Ranges
from ttlgen.lower.gpu.code import COLUMN, ROW, X, Z
from ttlgen.lower.gpu.tensors import Tensors
from ttlgen.lower.scalars import Needs, Scalars, argument, arrays_in
from ttlgen.plan.passes import Pass, Place, View
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec.kernel import AXES
from ttlgen.spec.types import ElementType


class Column(NamedTuple):
    before: Statements  # once for each row
    scalars: Scalars  # has the statements for each column, and the terms of the pass's reductions


class Columns:
    """`position` is the type of the variables x, row and z, and `type_of` gives that of a view's registers."""

    def __init__(
        self,
        pipeline: Pipeline,
        tensors: Tensors,
        position: ElementType,
        type_of: Callable[[View], ElementType],
        needs: Needs | None = None,
    ) -> None:
        self._pipeline, self._tensors, self._position, self._type_of = pipeline, tensors, position, type_of
        self._ranges = Ranges(INT.size)  # each narrower type would cost an instruction
        self.needs = needs or Needs(pipeline.kernel.name)

    def lower(self, step: Pass, register: Callable[[Place], ir.Value], names: Namer) -> Column:
        """Its variables avoid the `names` that are taken."""
        namer, before, nodes = Namer(names.taken), Statements(), in_order(step.roots)
        sizes = [self._tensors.size(axis) for axis in AXES]
        given: dict[Expr, tuple[ir.Value, ElementType]] = {}
        for node in nodes:
            if value := argument(node, (X + COLUMN, ROW, Z), sizes):
                given[node] = value, self._position if node.op == "position" else node.type
            elif node.op == "read":
                self._ranges.assume(node, self._pipeline.ranges[node])
                given[node] = register(node.detail), self._type_of(node.detail.view)
            elif node.op == "total":
                given[node] = ir.Name(node.detail.name), node.type
            elif node.op == "load":
                name = ir.Name(namer.fresh(node.detail.tensor.name))
                before.append(constant(name, self._tensors.value(node.detail, ROW), ir.Type(node.type)))
                given[node] = name, node.type
            elif node.op == "cast" and node.type is FLOAT and node.operands[0].is_x:
                given[node] = ir.call(self.needs.helper("position", FLOAT), X, COLUMN), FLOAT
        scalars = Scalars(self._ranges, namer, self.needs, arrays_in(nodes))
        scalars.compute(step.roots, given)
        for place, written in step.writes.items():
            scalars.assign(register(place), self._type_of(place.view), written)
        return Column(before, scalars)
