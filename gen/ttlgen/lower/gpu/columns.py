"""The kernel's own arithmetic: what a pass computes for the column `x + i` of `row`."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant
from ttlgen.language.arithmetic import FLOAT, INT, LONG
from ttlgen.language.graph import Expr, in_order
from ttlgen.language.namer import Namer
from ttlgen.language.ranges import Ranges
from ttlgen.lower.gpu.code import COLUMN, ROW, X, Z
from ttlgen.lower.gpu.passes import Element, Pass, Passes
from ttlgen.lower.gpu.tensors import Tensors
from ttlgen.lower.scalars import Needs, Scalars, argument, arrays_in
from ttlgen.spec.kernel import AXES
from ttlgen.spec.types import ElementType


class Column(NamedTuple):
    before: Statements  # once for each row
    scalars: Scalars  # has the statements for each column, and the terms of the pass's reductions


class Columns:
    """`position` is the type of the variables x, row and z."""

    def __init__(self, passes: Passes, position: ElementType = LONG) -> None:
        self._passes, self._position = passes, position
        self._ranges = Ranges(INT.size)  # each narrower type would cost an instruction
        self.tensors, self.needs = Tensors(passes), Needs(passes.program.kernel.name)

    def lower(
        self,
        each: Pass,
        place: Callable[[Element], ir.Value],
        totals: Mapping[Expr, ir.Name] = {},
        taken: Iterable[str] = (),
    ) -> Column:
        namer, before = Namer([*self._passes.namer.taken, *taken]), Statements()
        given = {node: (place(element), element.array.element) for node, element in each.reads.items()}
        given |= {node: (name, node.type) for node, name in totals.items()}
        nodes, sizes = in_order(each.roots, given), [self.tensors.size(axis) for axis in AXES]
        for node in (node for node in nodes if node not in given):
            if value := argument(node, (X + COLUMN, ROW, Z), sizes):
                given[node] = value, self._position if node.op == "position" else node.type
            elif node.op == "load":
                name = ir.Name(namer.fresh(node.detail.tensor.name))
                before.append(constant(name, self.tensors.value(node.detail, ROW), ir.Type(node.type)))
                given[node] = name, node.type
            elif (
                node.op == "cast"
                and node.type is FLOAT
                and node.operands[0].is_x
                and node.operands[0] not in each.reads
            ):
                given[node] = ir.call(self.needs.helper("position", FLOAT), X, COLUMN), FLOAT
        scalars = Scalars(self._ranges, namer, self.needs, arrays_in(nodes))
        scalars.compute(each.roots, given)
        for element, written in each.writes:
            scalars.assign(place(element), element.array.element, written)
        return Column(before, scalars)
