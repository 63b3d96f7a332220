"""A `conv` in tiles of pixels and filters. TTL fills in the padding, so a tile is a layer that has none."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ttlgen import ir
from ttlgen.operators.conv import dense, depthwise, small
from ttlgen.operators.conv.design import ConvDesign
from ttlgen.operators.conv.layer import SIZES, Layer
from ttlgen.operators.tiled.design import Stage, Tiled, Work, with_schedule
from ttlgen.operators.tiled.job import Axis, Given, Job, Number, Side, Stream, choice, quotient
from ttlgen.spec import schema
from ttlgen.targets.instruction_sets import INSTRUCTION_SETS

_FILTER_UNIT = 8
_FEW_PIXELS = 2  # for which there should be room beside the filters
_LAYOUT_COST = 4  # of a byte of weights


class TiledConv(Tiled, ConvDesign):
    _packs = "tiled/weights.j2"

    def _least(self) -> Mapping[str, int]:
        fixed, groups = self.layer.fixed, self.layer.groups
        if groups:
            return {"channels": groups, "filters": groups << 10}
        return dict.fromkeys(("channels", "filters"), fixed.get("channels") or fixed.get("filters") or 1 << 10)

    def _usual(self) -> Mapping[str, int] | None:
        layer, fixed = self.layer, self.layer.fixed
        if self.interface.sizes:
            return None
        rows = {
            f"{each.name}.row_stride": layer.x.outputs(fixed["width"]) * fixed["filters"]
            for each in self.interface.operands
        }
        return rows | {"src.row_stride": fixed["width"] * fixed["channels"]}

    def _works(self) -> Iterator[Work]:
        """Code that knows its channels and filters is quicker, so a tile has a fixed number where it can."""
        layer, fixed, groups = self.layer, self.layer.fixed, self.layer.groups or 1
        of_group: dict[str, int] = {name: fixed[name] // groups for name in ("channels", "filters") if name in fixed}
        if len(of_group) == 2:
            channels, filters = of_group.values()
            count = filters if layer.groups else channels
            each = layer.taps * (channels if layer.groups else _FEW_PIXELS) * layer.product.element.size
            each += _FEW_PIXELS * sum(tensor.element.size for tensor in layer.product.epilogue.kernel.tensors[1:])
            most = self.budget // 3 // (each * filters // count)
            parts = (n for n in range(min(most // 2, count), _FILTER_UNIT - 1, -1) if count % n == 0)
            if tile := count if count <= most else next(parts, None):
                sizes = {"channels": channels if layer.groups else tile, "filters": tile * filters // count}
                yield from self._with_shape(sizes, tile)
        yield from self._with_shape({"channels": of_group["channels"]} if layer.groups and "channels" in fixed else {})

    def _with_shape(self, fixed: dict[str, int], tile: int = 0) -> Iterator[Work]:
        written, choices = self.layer.written, self._narrow_choices
        changes = {"groups": 1 if self.layer.groups else "depthwise", "shape": schema.LayerShape(**fixed)}
        inner = ConvDesign(*self._of_stage("tile", "", padding="valid", schedule=schema.Schedule(choices), **changes))
        job = functools.partial(self._job, tile)
        if written.plain:
            yield Work(0, job, functools.partial(self._stages, inner, {}))
            return
        for blocks in (_dense_blocks if inner.layer.groups else _depthwise_blocks)(inner.layer, choices):
            schedule = with_schedule(blocks, blocks.bytes)
            yield Work(blocks.bytes, job, functools.partial(self._stages, inner, schedule))

    def _job(self, tile: int, given: Given) -> Job:
        """Without a `tile` of filters, a call chooses one."""
        layer, product = self.layer, self.layer.product
        width, height, channels, filters = (layer.fixed.get(name) or given(name) for name in SIZES)

        def along(axis: str, size: Number, stride: Number, sizes: tuple[str, str]) -> tuple[Number, Side]:
            own = layer.x if axis == "x" else layer.y
            outputs, margin = (
                (own.outputs(size), own.margin(size))
                if isinstance(size, int)
                else (int(text) if text.isdigit() else ir.Name(text) for text in map(layer.sizes.__getitem__, sizes))
            )
            return outputs, Side(size, stride, axis, own.stride, 1, 0 - margin, own.reach - 1 - margin)

        columns, across = along("x", width, channels, ("dst_width", "left_margin"))
        rows, down = along("y", height, given("src.row_stride"), ("dst_height", "top_margin"))
        if groups := layer.groups:
            depth, count = (size if groups == 1 else quotient(size, groups) for size in (channels, filters))
            read, made, length = Side(depth, 1), Side(count, 1, "filter"), layer.taps * depth
        else:  # the axis counts channels, each with its filters
            multiplier = quotient(filters, choice(channels > 0, channels, 1))
            depth, count, length = 0, channels, layer.taps
            read, made = Side(channels, 1, "filter"), Side(filters, 1, "filter", multiplier, high=multiplier - 1)

        def in_groups(step: Number) -> dict[str, Number]:
            return {"group": step} if (groups or 1) > 1 else {}

        def like_dst(name: str, is_picture: bool, has_filters: bool, is_output: bool = False) -> Stream:
            pixels = [Side(columns, filters, "x"), Side(rows, given(f"{name}.row_stride"), "y")] if is_picture else []
            first, second, third, *_ = made if has_filters else Side(), *pixels, Side(), Side()
            steps = {"batch": given(f"{name}.batch_stride"), **(in_groups(count) if has_filters else {})}
            element = next(operand.element for operand in self.interface.operands if operand.name == name)
            return Stream(name, "exported" if is_output else "imported", element, (first, second, third), steps)

        is_padded, zero_points = layer.x.padding or layer.y.padding, product.terms.zero_points
        src = Stream(
            "src",
            "imported",
            product.terms.a,
            (read, across, down),
            {"batch": given("src.batch_stride"), **in_groups(depth)},
            border=("constant" if zero_points else "zero") if is_padded else None,
            fill=given(zero_points[0]) if zero_points else 0,
        )
        filter_rows = Side(length, 1), made._replace(stride=length), Side()
        weights = Stream(
            "weights", "imported", product.element, filter_rows, in_groups(length * count), rework=_LAYOUT_COST
        )
        extras = (like_dst(tensor.name, tensor.has("y"), tensor.has("x")) for tensor in product.extras)
        axes = (
            Axis("x", columns),
            Axis("y", rows),
            Axis("batch", given("batches"), unit=0),
            Axis("filter", count, 0 if tile else _FILTER_UNIT, tile=tile or 1),
            *[Axis("group", groups or 1, unit=0)] * ((groups or 1) > 1),
        )
        return Job(axes, (src, weights, *extras, like_dst("dst", True, True, is_output=True)))

    def _stages(self, inner: ConvDesign, changes: Mapping[str, Any], job: Job) -> list[Stage]:
        counts = (*(job.held("src", "count", side) for side in (1, 2, 0)), job.held("dst", "count", 0))
        members = {name: count for name, count in zip(SIZES, counts, strict=True) if name in inner.interface.sizes}
        for operand in (operand for operand in inner.interface.operands if operand.fields):
            members[f"{operand.name}.data"] = job.held(operand.name, "data")
            if "row_stride" in operand.fields:
                members[f"{operand.name}.row_stride"] = job.held(operand.name, "strides", 2)
        if changes:  # a Cortex-M's blocks suit the tile, where that is known
            layer, known = inner.layer, self._usual() is not None
            tile = zip(SIZES, (layer.x, layer.y), job.axes, strict=False)
            spans = {size: (axis.tile - 1) * own.stride + own.reach for size, own, axis in tile if known}
            found = small.blocks(replace(layer, fixed=layer.fixed | spans), changes["scratch_bytes"])
            changes = {**changes, "small": found, "strip_pixels": small.strip_pixels(layer, changes["scratch_bytes"])}
        return [Stage.of(inner, "The layer for one tile, whose src includes the padding.", members, **changes)]


def _dense_blocks(layer: Layer, choices: schema.Choices) -> Iterator[dense.Blocks]:
    largest, *smaller = dense.shrinking(layer, choices)
    least_patch = min(each.patch for each in (largest, *smaller))
    for scale in 64, 48, 32, 24, 16, 12, 8, 6, 4, 3, 2, 1:
        pixels, depth = min(4 * scale, largest.pixels), min(6 * scale, largest.depth)
        yield replace(largest, pixels=pixels, depth=depth, patch=max(min(128 * scale, largest.patch), least_patch))


def _depthwise_blocks(layer: Layer, choices: schema.Choices) -> Iterator[depthwise.Blocks]:
    largest = depthwise.blocks(layer, choices)
    lanes = max(each.bytes for each in INSTRUCTION_SETS) // largest.lane_bytes
    for filters in range(max(largest.filters // lanes, 1) * lanes, 0, -lanes):
        yield largest.narrowed(filters)
