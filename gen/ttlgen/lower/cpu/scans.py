"""Prefix sums in vectors. A pass takes each row's sum so far from an array, and leaves the new one there."""

import functools
import itertools

from ttlgen import ir
from ttlgen.language.arithmetic import is_float
from ttlgen.language.graph import Expr
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu.registers import Ref, constant, integer, suffix, vector
from ttlgen.lower.cpu.statements import RegisterCode
from ttlgen.lower.cpu.totals import REST, TotalCode
from ttlgen.lower.cpu.uniforms import R
from ttlgen.lower.cpu.vectors import Vectors
from ttlgen.plan.passes import Pass
from ttlgen.spec.types import ElementType


def has_float_scans(step: Pass) -> bool:
    return any(is_float(carry.type) for carry in step.carries)


class Scan:
    """Gives `vectors` the registers of a `scan` node. It needs those of the scans in its terms."""

    def __init__(self, vectors: Vectors, node: Expr) -> None:
        registers, size = vectors.registers, node.type.size
        self._carry, self._lane = node.detail, node.type if is_float(node.type) else integer(size, False)
        lane, add = self._lane, functools.partial(registers.operator, "+", self._lane)
        # A lane has neighbouring columns in successive registers, so only their total goes across lanes.
        terms = (vectors.value(node.operands[0], size, column) for column in range(vectors.shape.stride(size)))
        *partial, total = itertools.accumulate(terms, add)
        across = registers.call("prefix_sum", lane, total)
        carry = registers.make("variable", lane, detail=self._carry, varies=True)
        before = add(registers.call("slide", lane, across, constant(1)), carry)
        vectors.given[node] = sums = [*(add(before, each) for each in partial), add(across, carry)]
        for ref in sums:
            ref.register.name, ref.register.comment = node.name or "sums", node.comment
        self.refs: list[Ref] = [*sums, add(registers.call("last", lane, across), carry)]
        self.refs[-1].register.name = f"next_{self._carry.name}"

    def name_carry(self, code: RegisterCode, namer: Namer) -> None:
        name = self._name = ir.Name(namer.fresh(f"{self._carry.name}_lanes"))
        code.values |= {ref.register: name for ref in self.refs[-1].register.refs if ref.register.op == "variable"}

    def code(self, code: RegisterCode, namer: Namer) -> TotalCode:
        """The last iteration may have spare lanes, so the sum that is handed on is that of its last column."""
        (*sums, carry), lanes, count = self.refs, vector(self._lane), len(self.refs) - 1
        kept, ends = ir.Name(self._carry.name)[R], ir.Name(namer.fresh(f"{self._carry.name}_ends"))
        latest = [ir.Name(namer.fresh("latest")) for _ in sums]
        start = ir.call(f"v_splat_{suffix(self._lane)}", self._as(self._lane, kept))
        end = ends[(REST - 1) % count][(REST - 1) // count]
        return TotalCode(
            [],
            [ir.Let(lanes, self._name, start), *(ir.Let(lanes, each, self._name) for each in latest)],
            [ir.Assign(name, code.value(ref)) for name, ref in zip((*latest, self._name), (*sums, carry), strict=True)],
            [ir.Let(lanes.const, ends, ir.braces(*latest), (count,)), ir.Assign(kept, self._as(self._carry.type, end))],
            [],
        )

    def _as(self, element: ElementType, value: ir.Value) -> ir.Value:
        return value if self._lane is self._carry.type else ir.Cast(ir.Type(element), value)
