"""Halide pipelines for the rows that look beyond a window, which cannot be derived from the kernel's expressions."""

import functools
import operator

import halide as hl

from peers.halide_operations import ROUNDER, type_of
from peers.halide_pipeline import Schedule, c, fixed, x, y
from ttlgen.spec.kernel import resolve

band, lane, tile, row = (hl.Var(name) for name in ("band", "lane", "tile", "row"))


class ByHand:
    """Each of `WRITTEN` is a method that returns the outputs. `lanes`, `rows` and `strip` vary its schedule."""

    def __init__(self, job, schedule: Schedule, _target) -> None:
        self.schedule, self.bands = schedule, job.threads if schedule.parallel else 1
        kernel = resolve(job.name, job.written)
        self.inputs = {}
        for tensor in kernel.inputs:
            extents = job.shapes[tensor.name][::-1]
            self.inputs[tensor.name] = fixed(hl.ImageParam(type_of(tensor.element), len(extents)), extents)
        self.height, self.width = job.shapes[kernel.inputs[0].name][:2]
        outputs = getattr(self, WRITTEN[job.name])(**self.inputs, **job.scalars)
        for function, tensor in zip(outputs, kernel.outputs, strict=True):
            fixed(function.output_buffer(), job.shapes[tensor.name][::-1])
        self.pipeline = hl.Pipeline(outputs)

    def histogram(self, src):
        """Neighbours count in different copies of the bins."""
        copies = 2 * self.schedule.rows
        at = hl.RDom([(0, copies), (0, self.width // copies), (0, self.height // self.bands)])
        partial, counts, each = hl.Func(), hl.Func(), hl.RDom([(0, copies), (0, self.bands)])
        partial[x, c, band] = hl.u32(0)
        partial[hl.i32(src[at.y * copies + at.x, self._row(at.z)]), at.x, band] += hl.u32(1)
        self._shared(partial.compute_root().vectorize(x, 16).update().unroll(at.x), band)
        counts[x] = hl.sum(partial[x, each.x, each.y])
        return [counts.vectorize(x, 16)]

    def total(self, src):
        return [_single(self._reduced(src, hl.f32(0), operator.add))]

    def mean_and_deviation(self, src):
        """A row's sums fit 32 bits, and Halide finds the dot products for them."""
        rows, along, down = hl.Func(), hl.RDom([(0, self.width)]), hl.RDom([(0, self.height)])
        value, outer, inner = hl.i32(src[along.x, y]), hl.RVar("outer"), hl.RVar("inner")
        rows[y] = hl.i32(0), hl.i32(0)
        rows[y] = rows[y][0] + value, rows[y][1] + value * value
        groups = rows.compute_root().update().split(along.x, outer, inner, self.schedule.lanes)
        partial = groups.split(inner, along.x, inner, 2).rfactor(along.x, lane).compute_at(rows, y).vectorize(lane)
        partial.update().reorder(inner, lane, outer).atomic().vectorize(inner).vectorize(lane)
        self._shared(rows.update().atomic().vectorize(along.x), y)
        mean, square = (hl.f64(hl.sum(hl.i64(rows[down.x][k]))) / (self.width * self.height) for k in range(2))
        return [_single(hl.f32(mean)), _single(hl.f32(hl.sqrt(square - mean * mean)))]

    def stretch(self, src):
        low, high = (self._reduced(src, src[0, 0], join) for join in (hl.min, hl.max))
        ends = _single((low, 1 / (high - low))).compute_root()
        return [self._image((src[x, y] - ends[()][0]) * ends[()][1])]

    def column_sums(self, src):
        partial, sums = hl.Func(), hl.Func()
        down = hl.RDom([(0, self.schedule.rows), (0, self.height // self.bands // self.schedule.rows)])
        partial[x, band] = hl.f32(0)
        partial[x, band] += src[x, self._row(down.y * self.schedule.rows + down.x)]
        update = partial.compute_root().vectorize(x, 16).update().split(x, x, lane, self.schedule.lanes)
        self._shared(update.reorder(lane, down.x, x, down.y).vectorize(lane).unroll(down.x), band)
        sums[x] = _sum(partial[x, k] for k in range(self.bands))
        return [sums.vectorize(x, 16)]

    def prefix_sum(self, src):
        """Halide cannot vectorise along a scan, so a few rows go side by side."""
        sums, along = hl.Func(), hl.RDom([(1, self.width - 1)])
        element = hl.Float(32) if src.type().is_float() else hl.UInt(32)
        sums[x, y] = hl.undef(element)
        sums[0, y] = hl.cast(element, src[0, y])
        sums[along.x, y] = sums[along.x - 1, y] + src[along.x, y]
        self._shared(sums.update(1).split(y, y, row, self.schedule.rows).reorder(row, along.x).unroll(row), y)
        sums.update(0).unscheduled()
        return [sums]

    def integral(self, src):
        (sums,), down = self.prefix_sum(src), hl.RDom([(1, self.height - 1)])
        sums[x, down.x] += sums[x, down.x - 1]
        sums.update(2).reorder(x, down.x).vectorize(x, self.schedule.lanes)
        return [sums]

    def argmax(self, src):
        """Each lane keeps its own maximum, and where that was."""
        lanes, best, dst = self.schedule.lanes, hl.Func(), hl.Func()
        along, each = hl.RDom([(0, self.width // lanes)]), hl.RDom([(0, lanes)])
        value = src[along.x * lanes + lane, y]
        best[lane, y] = hl.f32(-float("inf")), hl.i32(0)
        best[lane, y] = hl.max(value, best[lane, y][0]), hl.select(value > best[lane, y][0], along.x, best[lane, y][1])
        peak, first = hl.Func(), hl.Func()
        peak[y], first[y] = hl.f32(-float("inf")), hl.i32(self.width)
        peak[y] = hl.max(peak[y], best[each.x, y][0])
        column = hl.select(best[each.x, y][0] == peak[y], best[each.x, y][1] * lanes + each.x, self.width)
        first[y] = hl.min(first[y], column)
        dst[y] = hl.i64(first[y])
        best.compute_at(dst, y).vectorize(lane).update().reorder(lane, along.x).vectorize(lane)
        for function in peak, first:
            function.compute_at(dst, y).update().atomic().vectorize(each.x)
        return [self._shared(dst, y)]

    def max_pool(self, src):
        edged = hl.BoundaryConditions.repeat_edge(src, [(hl.Expr(), hl.Expr()), (0, self.width), (0, self.height)])
        taps = (edged[c, 2 * x + i, 2 * y + j] for j in (-1, 0, 1) for i in (-1, 0, 1))
        return [self._pooled(functools.reduce(hl.max, taps))]

    def average_pool(self, src):
        taps = (hl.u16(src[c, 2 * x + i, 2 * y + j]) for j in (0, 1) for i in (0, 1))
        return [self._pooled(hl.u8((_sum(taps) + 2) >> 2))]

    def box(self, src, radius):
        """A running sum goes down each strip, and then the row's taps are added."""
        strip, window = min(self.schedule.strip, self.height), range(-radius, radius + 1)
        edged, columns, down = hl.Func(), hl.Func(), hl.RDom([(1, strip - 1)])
        edged[x, y] = hl.BoundaryConditions.mirror_interior(src)[x, y]
        top = band * strip
        columns[x, y, band] = hl.undef(hl.UInt(16))
        columns[x, 0, band] = _sum(hl.u16(edged[x, top + j]) for j in window)
        change = hl.u16(edged[x, top + down.x + radius]) - edged[x, top + down.x - radius - 1]
        columns[x, down.x, band] = columns[x, down.x - 1, band] + change
        element = hl.u16 if len(window) ** 2 * 255 < 1 << 16 else hl.i32
        total = _sum(element(columns[x + i, y % strip, y / strip]) for i in window)
        dst = hl.Func()
        dst[x, y] = hl.u8(hl.reinterpret(hl.Int(32), hl.f32(total) * hl.f32(1 / len(window) ** 2) + ROUNDER))
        dst.split(y, band, y, strip, hl.TailStrategy.GuardWithIf).vectorize(x, self.schedule.lanes)
        edged.compute_at(dst, band).vectorize(x, 64)
        columns.compute_at(dst, band).update(0).vectorize(x, 32, hl.TailStrategy.RoundUp)
        columns.update(1).reorder(x, down.x).vectorize(x, 32, hl.TailStrategy.RoundUp)
        return [self._shared(dst, band)]

    def stereo(self, left, right, disparities):
        """For each tile and disparity, nine terms are three sums of three, along each axis."""
        first, second, cost, best, dst = (hl.Func() for _ in range(5))
        first[x, y], second[x, y] = (hl.BoundaryConditions.repeat_edge(each)[x, y] for each in (left, right))
        cost[x, y, c] = hl.u16(hl.absd(first[x, y], second[x - c, y]))
        stages = [cost]
        for dx, dy in (1, 0), (3, 0), (0, 1), (0, 3):
            stages.append(hl.Func())
            stages[-1][x, y, c] = _sum(stages[-2][x + k * dx, y + k * dy, c] for k in (-1, 0, 1))
        d = hl.RDom([(0, disparities)])
        total = stages[-1][x, y, d.x]
        best[x, y] = hl.u16(65535), hl.u16(0)
        best[x, y] = hl.min(total, best[x, y][0]), hl.select(total < best[x, y][0], hl.u16(d.x), best[x, y][1])
        dst[x, y] = hl.u8(best[x, y][1])
        dst.tile(x, y, tile, band, x, y, 2 * self.schedule.lanes, self.schedule.strip).vectorize(x, 32)
        best.compute_at(dst, tile).vectorize(x, 32).update().reorder(x, y, d.x).vectorize(x, 32)
        for stage in stages[1:3] + stages[3:4] * (self.schedule.rows == 1):
            stage.compute_at(best, d.x).store_in(hl.MemoryType.Stack).vectorize(x, 32)
        best.update().unroll(y, self.schedule.rows)
        for edged in first, second:
            edged.compute_at(dst, band).vectorize(x, 64)
        return [self._shared(dst, band)]

    def _reduced(self, src, start, join):
        """A value for each lane of each band, and then one of those."""
        lanes, partial, whole = self.schedule.lanes, hl.Func(), hl.Func()
        at = hl.RDom([(0, self.width // lanes), (0, self.height // self.bands)])
        each = hl.RDom([(0, lanes), (0, self.bands)])
        partial[lane, band] = start
        partial[lane, band] = join(partial[lane, band], src[at.x * lanes + lane, self._row(at.y)])
        self._shared(partial.compute_root().vectorize(lane).update().reorder(lane, at.x, at.y).vectorize(lane), band)
        whole[()] = start
        whole[()] = join(whole[()], partial[each.x, each.y])
        return whole.compute_root()[()]

    def _row(self, within):
        return band * (self.height // self.bands) + within

    def _image(self, value):
        dst = hl.Func()
        dst[x, y] = value
        return self._shared(dst.vectorize(x, self.schedule.lanes), y)

    def _pooled(self, value):
        dst = hl.Func()
        dst[c, x, y] = value
        dst.split(c, c, lane, self.schedule.lanes).vectorize(lane)
        dst.split(x, x, tile, self.schedule.rows).reorder(lane, tile, c, x).unroll(tile)
        return self._shared(dst, y)

    def _shared(self, stage, axis):
        return stage.parallel(axis) if self.schedule.parallel else stage


def suits(job) -> bool:
    """The pipelines have no tails, so the sizes must be multiples of all that the search tries."""
    height, width, *channels = next(iter(job.shapes.values()))
    return channels[0] % 64 == 0 if channels else width % 128 == 0 and height % (4 * job.threads) == 0 < height - 128


WRITTEN = {
    **{name: name for name in ("histogram", "total", "mean_and_deviation", "stretch", "column_sums", "integral")},
    **{name: name for name in ("argmax", "box", "stereo")},
    **dict.fromkeys(("prefix_sum_uchar", "prefix_sum_float"), "prefix_sum"),
    "flat_histogram": "histogram",
    "max_pool_nhwc": "max_pool",
    "average_pool_nhwc": "average_pool",
}


def _sum(terms):
    return functools.reduce(operator.add, terms)


def _single(value):
    function = hl.Func()
    function[()] = value
    return function
