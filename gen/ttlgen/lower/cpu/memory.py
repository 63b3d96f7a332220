"""Which columns the lanes of a register hold, and the loads and stores that put them there.

A wider type takes two registers, one for the even lanes and one for the odd. Neither needs a shuffle, and narrowing
restores the order.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ttlgen import ir
from ttlgen.language.arithmetic import DOUBLE, FLOAT, HALF, INT, is_float, is_packed
from ttlgen.lower.cpu.registers import Ref, Register, Registers, constant, integer, lanes, needed_for, suffix
from ttlgen.plan.passes import View
from ttlgen.spec.types import ElementType

WIDEST_VECTOR = 64  # bytes
_BYTE, _SEGMENT, _FEWEST_SHARED = integer(1, False), 16, 4
_BYTE_RANGES: dict[object, str] = {(0, 255): "u8", (-128, 127): "i8"}


class Unfit(Exception):
    """These lanes do not suit the kernel."""


class Shape(NamedTuple):
    """One iteration of a loop has `phases` registers of `lane` bytes for each value, or more of a wider type."""

    lane: int
    phases: int

    @property
    def columns(self) -> ir.Value:
        return lanes(self.lane // self.phases) if self.lane % self.phases == 0 else lanes(self.lane) * self.phases

    @property
    def max_columns(self) -> int:
        return WIDEST_VECTOR // self.lane * self.phases

    def stride(self, size: int) -> int:
        """The columns from one lane to the next, which is also the number of registers."""
        return size * self.phases // self.lane


class Address(NamedTuple):
    """From the start of an iteration's part of a row."""

    view: View
    elements: int
    vectors: int = 0


def stored_lane(element: ElementType) -> ElementType:
    return integer(2, False) if is_packed(element) else element


def widened(registers: Registers, ref: Ref, is_odd: int, is_signed: bool) -> Ref:
    size = ref.lane.size
    lane, wide = (FLOAT, DOUBLE) if is_float(ref.lane) else (integer(size, is_signed), integer(2 * size, True))
    return registers.call("odd" if is_odd else "even", lane, ref, result=wide)


def clamp_as_stored(store: Register) -> None:
    """A store of ints as bytes takes over a clamp to the bytes' range."""
    if store.op != "v_store_i32_as_u8":
        return
    (address, value), limits = store.refs, {}
    for op in ("v_min_i32", "v_max_i32", "v_min_i32"):
        if value.register.op == op and op not in limits:
            value, limit = value.register.refs
            limits[op] = Registers.number(limit)
    if byte := _BYTE_RANGES.get((limits.get("v_max_i32"), limits.get("v_min_i32"))):
        store.op, store.operands = f"v_store_clamped_{byte}", (address, value.seen_as(INT))


class Memory:
    """`origins` has the leftmost element that is read of each view. Loads that pair up start from it."""

    def __init__(self, registers: Registers, shape: Shape, origins: Mapping[View, int]) -> None:
        self._registers, self._shape, self._origins = registers, shape, origins
        self.stores_triples = False  # whether three bytes may be stored from a lane, which pays only beside gathers
        self.reaches: dict[View, tuple[int, int]] = {}  # the elements that loads touch before and after their columns

    def stride(self, view: View, size: int) -> int:
        """The elements from one lane to the next."""
        return view.elements(self._shape.stride(size))

    def load(self, view: View, first: int, stride: int, size: int) -> Ref:
        """The elements `first`, `first + stride` and so on, in lanes of `size` bytes."""
        lane = stored_lane(view.element)
        if view.is_running and size == lane.size:  # each register lies whole, so it takes no shuffle
            return self._registers.make(f"v_load_{suffix(lane)}", lane, self.address(view, 0, first))
        if size == lane.size:
            return self._unzipped(view, first, stride, 0)
        if stride % 2 == 0:
            is_odd = self._part(view, first, stride, 2)
            whole = self.load(view, first - is_odd * stride // 2, stride // 2, size // 2)
            return widened(self._registers, whole, is_odd, lane.kind == "signed")
        if stride > 1:
            raise Unfit
        wide = integer(size, True)
        return self._registers.make(f"v_load_{suffix(lane)}_as_{suffix(wide)}", wide, self.source(view, first))

    def share_loads(self, roots: Sequence[Ref]) -> None:
        """Where many loads of a row lie within 16 bytes, those in between may take their bytes from the outer two.

        That takes shuffles, so it pays only if there is little other work.
        """
        registers = [register for register in needed_for(roots) if register.cost]
        rows: defaultdict[tuple[View, int], dict[int, Register]] = defaultdict(dict)
        for register in registers:
            if register.op == f"v_load_{suffix(register.lane)}" and not is_float(register.lane):
                view, elements, vectors = register.refs[0].register.detail
                rows[view, vectors][elements * view.element.size] = register
        for loads in rows.values() if 3 * sum(map(len, rows.values())) > len(registers) else ():
            offsets = sorted(loads)
            while len(offsets) > 1:
                near = [offset for offset in offsets if offset <= offsets[0] + _SEGMENT]
                is_crowded = len(near) >= _FEWEST_SHARED
                ends = [Ref(loads[offset], 0, _BYTE) for offset in (near[0], near[-1])]
                for offset in near[1:-1] if is_crowded else ():
                    load, distances = loads[offset], (constant(offset - near[0]), constant(near[-1] - offset))
                    load.op, load.lane, load.operands = "v_load_between", _BYTE, (*load.operands, *ends, *distances)
                del offsets[: len(near) - 1 if is_crowded else 1]

    def source(self, view: View, first: int, vectors: int = 0, stride: int = 1) -> Ref:
        before, after = self.reaches.get(view, (-first, first - stride + 1))
        self.reaches[view] = max(before, -first), max(after, first - stride + 1)
        return self.address(view, first, vectors)

    def address(self, view: View, elements: int, vectors: int = 0) -> Ref:
        return self._registers.make("address", view.element, detail=Address(view, elements, vectors), varies=True)

    def _part(self, view: View, first: int, stride: int, parts: int) -> int:
        return (first - self._origins[view]) // (stride // parts) % parts

    def _unzipped(self, view: View, first: int, stride: int, index: int) -> Ref:
        """Register number `index` of those elements."""
        lane, parts = stored_lane(view.element), _parts(stride)
        if stride == 1:
            return self._registers.make(f"v_load_{suffix(lane)}", lane, self.source(view, first, index))
        if not parts:
            address = self.source(view, first, index * stride, stride)
            return self._registers.make(f"v_load_strided_{suffix(lane)}", lane, address, constant(stride))
        part, finer = self._part(view, first, stride, parts), stride // parts
        if stride == 3:
            address = self.source(view, first - part, 3 * index)
            return self._registers.make(f"v_load3_{suffix(lane)}", lane, address, constant(part))
        sources = [self._unzipped(view, first - part * finer, finer, parts * index + each) for each in range(parts)]
        if stride in (2, 4) and not is_float(lane) and lane.size < 8:
            channel = self._part(view, first, stride, stride)
            place = self.address(view, first - channel, stride * index), constant(stride), constant(channel)
            unsigned = integer(lane.size, False)
            halves = (each.seen_as(unsigned) for each in sources)
            return self._registers.make(f"v_load_channel_{suffix(unsigned)}", unsigned, *place, *halves).seen_as(lane)
        return self._registers.call(f"unzip{parts}", lane, *sources, constant(part))

    def stores(self, view: View, value: Callable[[int, int], Ref], real: Callable[[], Ref] | None) -> list[Ref]:
        """One iteration's stores. `value(element, size)` is the register that starts at that element of the row.

        `real` gives the floats that a view of halves is rounded from, if it is.
        """
        lane, make = stored_lane(view.element), self._registers.make
        size = max(lane.size, self._shape.lane)
        stride = self.stride(view, size)
        count, rest = divmod(stride * lane.size, size)  # of whole vectors

        def narrowed(first: int, step: int, wanted: int) -> Ref:
            if wanted == size:
                return value(first, size)
            halves = (narrowed(first + part * step, 2 * step, 2 * wanted) for part in range(2))
            return self._registers.call("narrow", integer(2 * wanted, True), *halves, result=integer(wanted, False))

        def zipped(first: int, step: int, index: int) -> Ref:
            if step == count:
                return narrowed(first, step, lane.size).seen_as(lane)
            parts = 2 if count // step % 2 == 0 else 3
            sources = (zipped(first + part * step, parts * step, index // parts) for part in range(parts))
            return self._registers.call(f"zip{parts}", lane, *sources, constant(index % parts))

        if view.is_running:
            return [make("put", lane, self.address(view, 0, at), value(at, size).seen_as(lane)) for at in range(count)]
        if real and view.element is HALF and size == FLOAT.size and stride == 1:
            return [make("v_store_f16", lane, self.address(view, 0), real())]
        if not rest and (count == 1 or _parts(count)):
            return [make("put", lane, self.address(view, 0, index), zipped(0, 1, index)) for index in range(count)]
        if not count and size % stride == 0:
            wide = integer(size // stride, True)
            function = f"v_store_{suffix(wide)}_as_{suffix(integer(lane.size, False))}"
            return [make(function, lane, self.address(view, 0), narrowed(0, 1, wide.size).seen_as(wide))]
        if self.stores_triples and (size, lane.size, stride) == (4, 1, 3):
            channels = (value(channel, size).seen_as(integer(size, False)) for channel in range(stride))
            return [make("v_store_triples", lane, self.address(view, 0), *channels)]
        if size > lane.size:
            raise Unfit
        function = f"v_store_strided_{suffix(lane)}"
        each = (
            (self.address(view, first), constant(stride), value(first, size).seen_as(lane)) for first in range(stride)
        )
        return [make(function, lane, *operands) for operands in each]


def _parts(stride: int) -> int:
    """Into how many parts a shuffle splits such a stride first, or 0 if shuffles cannot do it."""
    return 0 if 6**8 % stride or stride > 48 else 2 if stride % 2 == 0 else 3
