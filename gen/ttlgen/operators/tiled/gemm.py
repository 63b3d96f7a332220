"""A `gemm` in tiles of c and parts of k. A tile's sums stay in local memory until they are complete."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace

from msgspec import structs

from ttlgen import ir
from ttlgen.operators import support
from ttlgen.operators.gemm import cpu
from ttlgen.operators.gemm.design import GemmDesign
from ttlgen.operators.gemm.product import SIZES
from ttlgen.operators.interface import Operand
from ttlgen.operators.tiled.design import Stage, Tiled, Work, places, with_schedule
from ttlgen.operators.tiled.job import Axis, Given, Job, Number, Side, Stream, unless_zero
from ttlgen.spec import schema
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.text import Text
from ttlgen.targets.dialect import C

_UNIT = 8
_ROWS = 6  # of a register tile, which then fits eight registers
_PACKING_COST, _ADDING_COST = 32, 8  # of an element of a or b, and of a byte of sums
_PLAIN_SIDE = 4  # of the blocks that are on the stack


class TiledGemm(Tiled, GemmDesign):
    _packs = "gemm/dense.j2"

    def _usual(self) -> Mapping[str, int] | None:
        if self.interface.sizes:
            return None
        rows = {f"{each.name}.row_stride": self.product.fixed["n"] for each in self.interface.operands}
        return rows | {"a.row_stride": self.product.fixed["k"], "a.column_stride": 1, "b.column_stride": 1}

    def _works(self) -> Iterator[Work]:
        written, choices = self.product.written, self._narrow_choices
        choices = structs.replace(choices, rows=choices.rows or _ROWS)
        output = Text(self.product.accumulator.name, written.at("type"))
        bare: dict[str, object] = {"shape": None, "compute": None, "inputs": {}, "params": {}, "functions": None}
        adding = GemmDesign(*self._of_stage("sum", "", schedule=schema.Schedule(choices), output=output, **bare))
        if written.plain:
            yield Work(0, self._job, functools.partial(self._stages, adding, {"plain_side": _PLAIN_SIDE}))
            return
        for scale in 32, 24, 16, 12, 8, 6, 4, 2, 1:
            sized = structs.replace(choices, tile=(8 * scale, 12 * scale), depth=6 * scale)
            blocks = cpu.blocks(adding.product, C, sized)
            blocks = replace(blocks, thin=None, strip_rows=max(tile.rows for tile in blocks.tiles))
            variables = with_schedule(blocks, blocks.bytes) | {"has_thin": False, "is_tile": True}
            yield Work(blocks.bytes, self._job, functools.partial(self._stages, adding, variables))

    def _job(self, given: Given) -> Job:
        product = self.product
        m, n, k = (product.fixed.get(name) or given(name) for name in SIZES)
        k = unless_zero(given("alpha"), k)
        sizes = {"m": m, "n": n, "k": k}

        def factor(name: str, rows: str, columns: str) -> Stream:
            across = Side(sizes[columns], given(f"{name}.column_stride"), columns)
            down = Side(sizes[rows], given(f"{name}.row_stride"), rows)
            element, steps = product.terms.a if name == "a" else product.element, batches(name)
            rework = _PACKING_COST // element.size
            return Stream(name, "imported", element, (across, down, Side()), steps, is_strided=True, rework=rework)

        def batches(name: str) -> dict[str, Number]:
            return {"batch": given(f"{name}.batch_stride")}

        def like_c(tensor: Tensor, columns: Number = n) -> Stream:
            across = Side(columns, 1, "n") if tensor.has("x") else Side()
            down = Side(m, given(f"{tensor.name}.row_stride"), "m") if tensor.has("y") else Side()
            return Stream(tensor.name, "imported", tensor.element, (across, down, Side()), batches(tensor.name))

        c, tile = product.epilogue.kernel.outputs[0], (Side(n, 1, "n"), Side(m, n, "m"), Side())
        streams = (
            factor("a", "m", "k"),
            factor("b", "k", "n"),
            *map(like_c, product.extras),
            *([like_c(c, unless_zero(given("beta"), n))] if product.has_beta else []),
            Stream("ttlgen_sums", "kept", product.accumulator, tile, rework=_ADDING_COST),
            replace(like_c(c), role="exported"),
        )
        axes = Axis("k", k, _UNIT), Axis("n", n, _UNIT), Axis("m", m), Axis("batch", given("batches"), unit=0)
        return Job(axes, streams)

    def _stages(self, adding: GemmDesign, changes: Mapping[str, object], job: Job) -> list[Stage]:
        def matrix(member: str, name: str, *strides: str) -> dict[str, Number]:
            found = {f"{member}.{each}": job.held(name, "strides", int(each == "row_stride")) for each in strides}
            return {f"{member}.data": job.held(name, "data"), **found}

        sizes: dict[str, Number] = {name: job.length(name) for name in SIZES}
        members = {**sizes, "alpha": 1, "beta": job.corner("k") > 0, **matrix("c", "ttlgen_sums", "row_stride")}
        for name in "ab":
            members |= matrix(name, name, "row_stride", "column_stride")
        add = Stage.of(adding, "Adds a part of k to a tile's sums.", members, **changes)
        add = replace(add, headers=[*add.headers, support.header("small_products.h", self.interface.origin, {})])

        merging = GemmDesign(*self._of_stage("tile", "xy", shape=None))
        members = sizes | places(job, {"x": "n", "y": "m"}, (job.axes[job.number(axis)].size for axis in "nm"))
        operands = [each for each in merging.interface.operands if each.name not in ("a", "b")]
        operands.append(Operand("ttlgen_sums", self.product.accumulator, False, ("row_stride",), (), "The tile's sums"))
        for operand in (operand for operand in operands if operand.fields):
            members |= matrix(operand.name, operand.name, *{"row_stride"} & {*operand.fields})
        if self.product.has_beta:
            operands.append(Operand("ttlgen_old", self.product.output, False, (), (), "What c held, unless beta is 0"))
            members["ttlgen_old"] = ir.Name("held")[len(job.streams) - 3].dot("data")
        merging.interface = replace(merging.interface, operands=tuple(operands), packing=None)
        merge = Stage.of(merging, "Turns a tile's complete sums into elements of c.", members, scratch_bytes=0)
        is_complete = (job.corner("k") + job.length("k")).equals(ir.Name("grid").arrow("axes")[0].dot("size"))
        return [add, replace(merge, template="tiled/merge.j2", around=lambda call: [ir.If(is_complete, call)])]
