"""Builds a kernel's Halide pipeline, with one schedule."""

import functools
import math
import operator
from pathlib import Path
from typing import NamedTuple

import halide as hl
import numpy as np

from peers.halide_graph import HERE, Work
from peers.halide_operations import applied, constant, narrowest, operands_of, type_of
from ttlgen.language.arithmetic import is_float
from ttlgen.language.graph import Table, in_order
from ttlgen.spec.kernel import AXES

ALIGNMENT = 64  # of every array
LARGEST_STACK_ROW = 1 << 13  # elements; longer line buffers go to the heap
c, x, y, z = (hl.Var(name) for name in "cxyz")


class Schedule(NamedTuple):
    lanes: int  # elements of a row that are computed at once
    keep: str = "nothing"  # one of `Work.ways_to_keep`
    rows: int = 1  # that are computed at once
    strip: int = 128  # rows of a parallel task, or of one filling of the line buffers
    slide: bool = True  # keep only the rows that are still needed, and not a whole strip
    phases: bool = False  # odd and even columns go into vectors of their own
    peel: bool = False  # the top and bottom rows get loops of their own
    parallel: bool = False
    auto: str = ""  # an autoscheduler, which then decides all of the above


class Pipeline:
    def __init__(self, work: Work, schedule: Schedule, target: hl.Target) -> None:
        self.work, self.schedule = work, schedule
        self.outer = [y, z][: work.program.rank - 1]
        self.inputs = {tensor.name: self._input(tensor) for tensor in work.kernel.inputs}
        self.inputs |= {p.name: self._buffer(p.element, [p.size]) for p in work.kernel.parameters if p.size}
        self.kept = work.ways_to_keep()[schedule.keep]
        self.stages, self.row_values, self.buffered, self.windows = {}, {}, [], []

        groups = work.groups(self.kept)
        spans = self._spans(groups)
        for group in reversed(groups):
            self._define_stage(group, spans[group])
        self.pipeline = hl.Pipeline(self._define_output())
        if schedule.auto:
            plugin = next(Path(hl.install_dir()).glob(f"lib*/*autoschedule_{schedule.auto.lower()}.*"))
            hl.load_plugin(str(plugin))
            options = {"parallelism": str(work.job.threads)}
            self.pipeline.apply_autoscheduler(target, hl.AutoschedulerParams(schedule.auto, options))

    # Arguments

    def _extents(self, tensor):
        """Innermost first, as Halide counts."""
        extents = list(reversed(self.work.shapes[tensor.name]))
        is_merged = tensor.channels == 1 or self.work.flat > 1
        return [extents[0] * extents[1], *extents[2:]] if is_merged else extents

    def _input(self, tensor):
        return self._buffer(tensor.element, self._extents(tensor))

    def _buffer(self, element, extents):
        return fixed(hl.ImageParam(type_of(element), len(extents)), extents)

    # Values

    def _values(self, nodes, kept, is_bordered):
        """Each node at (x, y, z). `is_bordered` is False where no load can leave its row."""
        work, known = self.work, {}

        def value(node, offset):
            if (node, offset) not in known:
                at = [axis + distance for axis, distance in zip((x, y, z), offset, strict=True)]
                known[node, offset] = new_value(node, offset, at[: work.program.rank])
            return known[node, offset]

        def new_value(node, offset, at):
            if node in kept and node in self.stages:
                return self.stages[node](at)
            if node not in work.varying and not node.is_constant and node not in nodes and _is_of_row(node):
                return self._row_value(node)[tuple(at[1:])]
            match node.op:
                case "position":
                    return at[node.detail]
                case "load":
                    return self._load(node.detail, at, is_bordered)
                case "gather":
                    places = {axis: hl.i32(value(node.operands[axis], offset)) for axis in range(len(at))}
                    return self._element(node.detail, places, places)
                case "tap":
                    return value(node.operands[0], tuple(map(operator.add, offset, node.detail)))
                case "reduce":
                    return self._reduction(node)[tuple(at[1:])]
                case "window":
                    return self._window(node, kept, is_bordered)[tuple(at)]
            operands = [value(operand, offset) for operand in operands_of(node)]
            if node.op == "lookup":
                return self._table(node)[hl.cast(hl.Int(32), operands[0])]
            return applied(node, operands, work.ranges)

        return [value(node, HERE) for node in nodes]

    def _table(self, lookup):
        if isinstance(lookup.detail, Table):
            return hl.Buffer(np.array(lookup.detail.values, lookup.type.numpy)).copy()
        return self.inputs[lookup.detail.name]

    def _load(self, access, at, is_bordered):
        axes = list(map(AXES.index, self.work.axes(access.tensor)))
        steps = (access.tensor.step[axis].as_integer_ratio() for axis in axes)
        places = {axis: (at[axis] * n + access.offset[axis]) / d for axis, (n, d) in zip(axes, steps, strict=True)}
        return self._element(access, places, [a for a in axes if self.work.reaches(a) and (a or is_bordered)])

    def _element(self, read, places, bordered_axes):
        work, tensor = self.work, read.tensor
        index, tests = [read.channel] * (len(self._extents(tensor)) - len(places)), []
        for axis, place in places.items():
            size, unit = work.sizes(tensor)[axis], work.flat if axis == 0 else 1
            if axis in bordered_axes:
                tests.append((place >= 0) & (place < size * unit))
                place = _inside(place, tests[-1], size, unit, work.kernel.border.mode)
            index.append(place)
        value = self.inputs[tensor.name][tuple(index)]
        if tests and work.kernel.border.mode == "constant":
            fill = constant(work.program.fills[tensor], value.type())
            return hl.select(functools.reduce(operator.and_, tests), hl.likely(value), fill)
        return value

    def _func(self, nodes, kept, is_bordered, types):
        function = hl.Func()
        function[(x, *self.outer)] = _tuple(map(hl.cast, types, self._values(nodes, kept, is_bordered)))
        return function

    def _row_value(self, node):
        """What follows from a row's reductions, computed once for the row."""
        if node not in self.row_values:
            function = hl.Func()
            function[tuple(self.outer)] = self._values([node], self.kept, True)[0]
            self.row_values[node] = function
        return self.row_values[node]

    def _reduction(self, node):
        """A total for each lane, and each thread if rows are few. Then those, and the end of the row, are joined."""
        work, schedule, outer = self.work, self.schedule, self.outer
        term = node.operands[0]
        element = type_of(node.type) if node.detail == "sum" else narrowest(work.ranges, term)
        join = operator.add if node.detail == "sum" else getattr(hl, node.detail)
        low, high = (-math.inf, math.inf) if is_float(node.type) else work.ranges[term]
        start = constant({"sum": 0, "max": low, "min": high}[node.detail], element)
        terms = self._func([term], self.kept, work.reaches(0), [element])

        parts = work.job.threads if schedule.parallel and work.height == 1 and work.width > 1 << 16 else 1
        lanes = _lanes_within(schedule.lanes, work.width)
        count, rest = divmod(work.width, lanes * parts)
        if rest and node.detail != "sum":  # an element may count twice, so the last vector overlaps the one before
            count, rest = count + 1, 0
        partial, total = hl.Func(), hl.Func()
        step, each, end = hl.RDom([(0, count)]), hl.RDom([(0, lanes), (0, parts)]), hl.RDom([(0, max(rest, 1))])
        partial[(x, c, *outer)] = start
        column = hl.min((c * count + step.x) * lanes, work.width - lanes) + x
        partial[(x, c, *outer)] = join(partial[(x, c, *outer)], terms[(column, *outer)])
        total[tuple(outer)] = start
        total[tuple(outer)] = join(total[tuple(outer)], partial[(each.x, each.y, *outer)])
        if rest:
            total[tuple(outer)] = join(total[tuple(outer)], terms[(work.width - rest + end.x, *outer)])
        if not schedule.auto:
            partial.compute_at(total, y).bound(x, 0, lanes).vectorize(x).update().reorder(x, step.x).vectorize(x)
            if parts > 1:
                partial.update().parallel(c)
            total.update(0).atomic().vectorize(each.x)
            if rest > 1:
                total.update(1).atomic().vectorize(end.x, _lanes_within(lanes, rest))
            self.row_values[node, "total"] = total
        return total

    def _window(self, node, kept, is_bordered):
        """A tile of sums in registers. The loop over columns stays rolled, and the tile's rows share their loads."""
        (weights, across, down), at = node.detail, (x, *self.outer)
        total, tap = hl.Func(), hl.RDom([(0, len(down)), (0, len(across))])
        values = self._func(node.operands[:1], kept, is_bordered, [type_of(node.type)])
        value = values[(x + across.start + tap.y, y + down.start + tap.x, *self.outer[1:])]
        total[at] = constant(node.operands[1].detail, type_of(node.type))
        total[at] += self.inputs[weights.name][tap.x * len(across) + tap.y] * value
        if not is_bordered:
            total.vectorize(x).unroll(y).update().reorder(x, y, tap.x, tap.y).vectorize(x).unroll(y).unroll(tap.x)
            self.windows.append(total)
        return total

    # Loops

    def _spans(self, groups):
        """The columns at which each group is needed."""
        work, needed, spans = self.work, {}, {}
        for group in (tuple(work.roots), *groups):
            ends = [end for node in group for end in needed.get(node, (0, work.width))]
            spans[group] = span = range(min(ends), max(ends))
            for node, distance in work.reads(group, self.kept):
                needed.setdefault(node, []).extend((span.start + distance, span.stop + distance))
        return spans

    def _define_stage(self, group, span):
        types = [narrowest(self.work.ranges, node) for node in group]
        bordered = stage = self._func(group, self.kept, True, types)
        if not self.schedule.auto:
            stage, inner = hl.Func(), self._interior(group, span)
            stage[(x, *self.outer)] = _tuple(map(hl.undef, types))
            if inner:
                loops = hl.RDom(self._tiles(inner))
                at = (self._column(inner, loops.x, loops.y, loops.z), *self.outer)
                stage[at] = _tuple(_parts(self._func(group, self.kept, False, types), at))
                update = _last(stage).allow_race_conditions().unroll(loops.x).vectorize(loops.y)
                if self.schedule.rows > 1 and self.schedule.slide:  # the rows share their loads
                    update.split(y, y, c, self.schedule.rows, hl.TailStrategy.GuardWithIf).reorder(c, loops.z).unroll(c)
            if edges := len(span) - len(inner):
                loops = hl.RDom([(0, edges)])
                at = (_edge(span, inner, loops.x), *self.outer)
                stage[at] = _tuple(_parts(bordered, at))
                _last(stage).unroll(loops.x)
            self.buffered.append(stage)
        for index, node in enumerate(group):
            self.stages[node] = lambda at, index=index: _parts(stage, tuple(at))[index]

    def _define_output(self):
        work, outputs = self.work, self.work.kernel.outputs
        types = [type_of(output.element) for output in outputs for _ in range(work.channels)]
        result, has_x = hl.Func(), outputs[0].has("x")

        def store(function, channel, column, *outer):
            parts = _parts(function, (column, *outer))
            each = [parts[start : start + work.channels] for start in range(0, len(parts), work.channels)]
            values = [hl.mux(channel, channels) if work.channels > 1 else channels[0] for channels in each]
            result[place(channel, column, *outer)] = _tuple(values)

        def place(channel, column, *outer):
            return (*[channel] * (work.channels > 1), *[column] * has_x, *outer)

        if self.schedule.auto:
            store(self._func(work.roots, self.kept, True, types), c, x if has_x else 0, *self.outer)
        else:
            result[place(c, x, *self.outer)] = _tuple(map(hl.undef, types[:: work.channels]))
            span = range(work.width if has_x else 1)
            inner = self._interior(work.roots, span) if has_x else span
            if inner:
                self._sweep(result, inner, functools.partial(store, self._func(work.roots, self.kept, False, types)))
            if edges := len(span) - len(inner):
                loops = hl.RDom([(0, size) for size in (work.channels, edges, work.height, work.depth)])
                function = self._func(work.roots, (), True, types)
                store(function, loops.x, _edge(span, inner, loops.y), *[loops.z, loops.w][: len(self.outer)])
                if not work.having("window"):
                    _last(result).unroll(loops.x).unroll(loops.y)
        extents = self._extents(outputs[0])
        result.set_estimates([(0, extent) for extent in extents])
        first, *others = result.output_buffers()
        fixed(first, extents)
        for buffer in others:  # which have the bounds of the first
            _dense(buffer, extents)
        return result

    def _sweep(self, result, inner, store):
        """Strips, their rows, and tiles along those. The last strip overlaps the one before."""
        work, schedule = self.work, self.schedule
        rows = min(schedule.rows, work.height)
        strips = max(-(-work.height // schedule.strip), min(work.job.threads, work.height) * schedule.parallel)
        steps = min(-(-work.height // (strips * rows)), work.height // rows)
        strips = -(-work.height // (steps * rows))
        phases, lanes, tiles = self._tiles(inner)
        extents = (0, work.channels), phases, lanes, (0, rows), tiles, (0, steps), (0, strips), (0, work.depth)
        loops = hl.RDom(list(extents))
        channel, phase, lane, row, tile, step, strip, plane = (loops[index] for index in range(len(extents)))
        top = hl.min(strip * steps * rows, work.height - steps * rows)
        outer = [top + step * rows + row, plane][: len(self.outer)]
        store(channel, self._column(inner, phase, lane, tile), *outer)

        update = _last(result).allow_race_conditions().unroll(channel).unroll(phase).vectorize(lane).unroll(row)
        if not schedule.peel:
            update.never_partition_all()
        if schedule.parallel:
            update.parallel(plane if work.depth > 1 else strip)
        level = step if schedule.slide else strip
        for stage in self.buffered:
            stage.store_at(result, strip if work.reaches(1) else level).compute_at(result, level)
            stage.align_bounds(x, ALIGNMENT // stage.types()[0].bytes())
            if work.width <= LARGEST_STACK_ROW and schedule.slide:
                stage.store_in(hl.MemoryType.Stack)
        for function in self.row_values.values():
            function.compute_at(result, level)
        for total in self.windows:
            total.compute_at(result, tile)

    def _interior(self, nodes, span):
        """The columns that get vectors. The few beside them are computed one by one, with the border."""
        reads = {(node, dx) for node, dx in self.work.reads(nodes, self.kept) if node not in self.stages}
        inner, period = self.work.interior(reads, span), self.work.period
        if inner == span:
            return span
        return range(inner.start + inner.start % period, inner.stop - inner.stop % period) or span[:0]

    def _tiles(self, inner):
        phases = self.work.period if self.schedule.phases and len(inner) >= self.work.period else 1
        lanes = _lanes_within(self.schedule.lanes, len(inner) // phases)
        first = max(inner.start, 0) // (lanes * phases)
        count = 1 if len(inner) == lanes * phases else -(-inner.stop // (lanes * phases)) - first + (inner.start < 0)
        return [(0, phases), (0, lanes), (first - (inner.start < 0), count)]

    def _column(self, inner, phase, lane, tile):
        """Tiles are aligned, but for the first and the last, which move inwards."""
        (_, phases), (_, lanes), _ = self._tiles(inner)
        return hl.clamp(tile * lanes * phases, inner.start, inner.stop - lanes * phases) + lane * phases + phase


@functools.cache
def _is_of_row(node):
    return any(part.op == "reduce" for part in in_order([node]))


def fixed(buffer, extents):
    for axis, extent in enumerate(extents):
        buffer.dim(axis).set_bounds(0, extent).set_estimate(0, extent)
    _dense(buffer, extents)
    return buffer


def _dense(buffer, extents):
    for axis in range(len(extents)):
        buffer.dim(axis).set_stride(math.prod(extents[:axis]))
    buffer.set_host_alignment(ALIGNMENT)


def _inside(place, is_inside, size, unit, mode):
    """Where a place reads, along an axis of `size` pixels with `unit` elements each."""
    if mode in ("clamp", "constant") and unit == 1:
        return hl.clamp(hl.likely(place), 0, size - 1)
    pixel, period = place / unit, max(2 * size - 2, 1)
    folds = {"mirror": hl.min(pixel % period, period - pixel % period), "wrap": pixel % size}
    outside = folds.get(mode, hl.clamp(pixel, 0, size - 1)) * unit + place % unit
    return hl.clamp(hl.select(is_inside, hl.likely(place), outside), 0, size * unit - 1)


def _edge(span, inner, index):
    return span.start + index + hl.select(span.start + index < inner.start, 0, len(inner))


def _lanes_within(lanes, count):
    return min(lanes, 1 << count.bit_length() - 1)


def _last(function):
    return function.update(function.num_update_definitions() - 1)


def _tuple(values):
    values = tuple(values)
    return values if len(values) > 1 else values[0]


def _parts(function, at):
    count = function.outputs()
    return [hl.Expr(function[at][index] if count > 1 else function[at]) for index in range(count)]
