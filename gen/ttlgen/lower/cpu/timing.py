"""When a loop that computes several rows at once makes each register, and how long it keeps it."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ttlgen.lower.cpu.registers import Ref, Register, needed_for
from ttlgen.plan.passes import Halo, View


@dataclass
class Timing:
    """Iteration r, from `start` on, computes a register for the row r + `row`. Later ones use it for `delay` more."""

    order: list[Register]
    row: dict[Register, int]
    delay: dict[Register, int]
    start: dict[Register, int]
    fixed: Collection[Register] = ()  # the same in every row, and made before the first

    @classmethod
    def flat(cls, roots: Sequence[Ref]) -> "Timing":
        """For flattened registers, which rows do not share."""
        order = needed_for(roots)
        return cls(order, defaultdict(int), defaultdict(int), defaultdict(int))

    @classmethod
    def shared(cls, roots: Sequence[Ref], inputs: Mapping[View, Halo], fixed: Collection[Register] = ()) -> "Timing":
        """A register is made as soon as its operands are, so that a sum down a column keeps totals, not their terms."""
        self = replace(cls.flat(roots), fixed=fixed)
        users: defaultdict[Register, list[tuple[Register, int]]] = defaultdict(list)
        earliest: dict[Register, float] = {}
        for register in self.order:
            moving = [ref for ref in register.refs if ref.register.varies and ref.register not in fixed]
            for ref in moving:
                users[ref.register].append((register, ref.dy))
            if register.op == "address" and register not in fixed:
                earliest[register] = inputs.get(register.detail.view, Halo()).bottom
            elif register.op == "variable":
                earliest[register] = 0
            else:
                earliest[register] = min((earliest[ref.register] - ref.dy for ref in moving), default=math.inf)
        oldest = {each: min(earliest[user] + dy for user, dy in found) for each, found in users.items()}
        first: dict[Register, int] = {}
        wanted = {root.register: root.dy for root in roots}
        for register in reversed(self.order):
            own = [wanted[register]] if register in wanted else []
            rows = [*own, *(self.row[user] + dy for user, dy in users[register])] or [0]
            first[register] = min([*own, *(first[user] + dy for user, dy in users[register])], default=0)
            operands = [ref for ref in register.refs if ref.register in oldest and not ref.register.is_leaf]
            can_wait = all(max(rows) + ref.dy >= oldest[ref.register] for ref in operands)
            is_free = can_wait or earliest[register] == math.inf
            self.row[register] = max(rows) if is_free or own else int(earliest[register])
            self.delay[register] = 0 if register.is_leaf else self.row[register] - min(rows)
        self.start = {register: first[register] - self.row[register] for register in self.order}
        return self

    @property
    def kept(self) -> int:
        """The vectors that wait for later rows."""
        return sum(delay for register, delay in self.delay.items() if register.varies)

    @property
    def lead_in(self) -> int:
        return -min((start for register, start in self.start.items() if not register.is_leaf), default=0)
