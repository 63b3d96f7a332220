"""Where passes read the inputs. A feed is the rows of an input that go with successive output rows."""

from collections import defaultdict

from ttlgen.language.arithmetic import FLOAT, HALF
from ttlgen.language.graph import Access, Expr, in_order
from ttlgen.language.namer import Namer
from ttlgen.operators.compute.forms import Form
from ttlgen.operators.compute.lanes import PLAIN
from ttlgen.plan.lines import Element, Line, Pass
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.types import SCALARS


class Feeds:
    def __init__(self, form: Form, namer: Namer, is_swept: bool) -> None:
        self._form, self._namer, self._is_swept = form, namer, is_swept
        self.lines: list[Line] = []
        self.splits: list[Pass] = []  # which copy the parts of a feed's cells into lines of their own
        self.sources: dict[Expr, Element] = {}  # where a pass finds each load
        self._users: defaultdict[Expr, list[Expr]] = defaultdict(list)
        loads: defaultdict[tuple[Tensor, int, int, int], list[Expr]] = defaultdict(list)
        for node in in_order(form.results.values()):
            for operand in node.operands:
                self._users[operand].append(node)
            if node.op == "load" and node.detail.tensor.has("x"):
                tensor, channel, (_, dy, dz) = node.detail
                y_offset = dy if is_swept else dy % tensor.step[1].numerator
                loads[tensor, channel * tensor.planar, y_offset, dz].append(node)
        for place, nodes in loads.items():
            self._add(*place, nodes)

    def _add(self, tensor: Tensor, plane: int, y_offset: int, z_offset: int, loads: list[Expr]) -> None:
        lanes = self._form.lanes
        name = self._namer.fresh(tensor.name + f"_{plane}" * tensor.planar)
        step = tensor.step[0] * lanes.columns
        cell, every = step.numerator * self._form.pixel(tensor), step.denominator * lanes.columns
        feed = Line(name, tensor.element, tensor, plane, cell, every, y_offset, z_offset)
        self.lines.append(feed)
        elements = {node: self._element_of(feed, node.detail) for node in loads}
        self.sources |= self._prepared(feed, elements) if lanes == PLAIN else elements

    def _prepared(self, feed: Line, elements: dict[Expr, Element]) -> dict[Expr, Element]:
        """Where passes find an input's elements, after any work that is better done once."""
        is_whole = len(set(elements.values())) == len({element.part for element in elements.values()}) == feed.cell
        if feed.every > 1 or (feed.cell > 1 and not is_whole):
            return self._split(feed, elements)
        is_copied = self._form.program.kernel.written.scheme == "direct" and not self._is_swept
        is_reread = is_copied and len(elements) > 2 * feed.cell
        if is_reread or (self._form.converts_halves and feed.element is HALF):
            return self._widened(feed, elements)
        return elements

    def _widened(self, feed: Line, elements: dict[Expr, Element]) -> dict[Expr, Element]:
        """An input that is read many times is converted once, as it is fetched."""
        users = [user for node in elements for user in self._users[node]]
        if any(user.op != "cast" for user in users) or not elements.keys().isdisjoint(self._form.results.values()):
            return elements
        if all(user.type is FLOAT for user in users) and feed.element.size < FLOAT.size:
            feed.element = FLOAT
            return {user: elements[user.operands[0]] for user in users}
        if feed.element.size == 1 and all(later.op in ("+", "-", "*") for user in users for later in self._users[user]):
            feed.element = SCALARS["short"]
        return elements

    def _element_of(self, feed: Line, access: Access) -> Element:
        tensor, channel, (dx, dy, _) = access
        pixel = self._form.pixel(tensor)
        cells, phase = divmod(dx, feed.cell // pixel)
        part = phase * pixel + (0 if tensor.planar else channel)
        return Element(feed, cells * self._form.lanes.columns, (dy - feed.y_offset) // tensor.step[1].numerator, part)

    def _split(self, feed: Line, elements: dict[Expr, Element]) -> dict[Expr, Element]:
        """Gives each part of a cell a line of its own, so that later passes read neighbouring elements."""
        split = Pass(self._namer.fresh(f"{feed.name}_parts"), every=feed.every)
        # gcc will not vectorise a short loop that skips some of each cell.
        parts = range(feed.cell) if feed.cell <= 4 else sorted({element.part for element in elements.values()})
        lines = {part: Line(self._namer.fresh(f"{feed.name}_{part}"), feed.element) for part in parts}
        for part, line in lines.items():
            value = Expr("load", feed.element, detail=next(iter(elements)).detail)
            split.reads[value] = Element(feed, part=part)
            split.writes += [(Element(line, dx), value) for dx in range(feed.every)]
        self.splits.append(split)
        return {node: Element(lines[part], dx, dy) for node, (_, dx, dy, part) in elements.items()}
