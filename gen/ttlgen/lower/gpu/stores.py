"""How a work-item writes one row of an output's register tile: it packs the elements into words, and stores those."""

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, constant, do, function, pointer
from ttlgen.lower.gpu import code, pairs, registers
from ttlgen.lower.gpu.code import IS_ALIGNED, KIND, UINT, X, Y, negated, unrolled
from ttlgen.lower.gpu.tiling import RegisterTile
from ttlgen.lower.scalars import ARGS
from ttlgen.plan.passes import Place, View
from ttlgen.spec.kernel import Tensor

SHARED = ir.Name("shared")  # a work-group's local memory
_VALUES, _WORDS, _IS_WANTED, _SKIPPED = map(ir.Name, ("values", "words", "is_wanted", "skipped"))


class Output:
    def __init__(self, tile: RegisterTile, view: View) -> None:
        self.view, self._tile, self._tensors, self._span = view, tile, tile.tensors, tile.span(view)
        self._twin, self._is_coalesced = tile.twins.get(view), self._span in tile.coalesced
        self._values = self._twin.view if self._twin else tile.running.get(view, view)
        self._name = tile.tensors.name("store", view.name)
        self._skips = bool(tile.aliases) or tile.skips_repeated

    def store(self, row: ir.Value, y: ir.Value, is_wanted: ir.Value, repeated: ir.Value) -> ir.Statement:
        """Another tile has this one's first `repeated` columns too. In place, it may have overwritten their inputs."""
        same = [_address(output).equals(_address(each)) for output, each in self._tile.aliases]
        tests = [ir.any_of(*same)] if same and not self._tile.skips_repeated else []
        skipped = [ir.Select(ir.all_of(negated(IS_ALIGNED), *tests), repeated, ir.value(0))] * self._skips
        values, shared = ir.Name(self._values.name)[row], [SHARED] * self._is_coalesced
        return do(self._name, values, *self._tensors.arguments(y), X, is_wanted, *skipped, *shared, KIND)

    def definitions(self) -> Statements:
        parameters = [
            ir.Let(pointer(self._tile.type_of(self._values), is_const=True), _VALUES),
            *self._tensors.parameters,
            ir.Let(ir.INDEX, X),
            ir.Let(ir.BOOL, _IS_WANTED),
            *[ir.Let(ir.INT, _SKIPPED)] * self._skips,
            *[ir.Let(pointer("uint4", "local"), SHARED)] * self._is_coalesced,
            code.KIND_PARAMETER,
        ]
        body = [ir.Let(UINT, _WORDS, sizes=(self._span.body.words,)), *self._pack(), *self._store()]
        comment = f"Writes one row of a tile of {self.view.name}, if it is wanted. All of a warp call this together."
        return [ir.Comment(comment), function(self._name, parameters, body)]

    def _pack(self) -> Statements:
        span = self._span
        if not span.is_narrow:
            put = f"ttlgen_put_{span.element.opencl}"
            return unrolled("k", span.elements, lambda k: [do(put, _WORDS, k, _VALUES[k])])
        return unrolled("k", span.body.words, lambda k: [ir.Assign(_WORDS[k], self._word(k))])

    def _word(self, k: ir.Value) -> ir.Value:
        if self._twin:
            return pairs.packed(self.view, self._twin, _VALUES, k)
        if registers.is_widened(self.view):
            return ir.call(f"ttlgen_word_of_{self.view.element.name}", _VALUES + self._span.per_word * k)
        return ir.call("upsample", _VALUES[2 * k + 1], _VALUES[2 * k])

    def _store(self) -> Statements:
        view, span, tile, tensors, to = self.view, self._span, self._tile, self._tensors, ir.Name("to")
        address = tensors.row(view, Y) + Place(view).element(X)
        body: Statements = [constant(to, address, pointer(view.element, "global"))]
        if span in tile.stored_by_warp:
            lanes, shared = (
                ir.call("ttlgen_lanes_together", X, tensors.columns, tile.columns),
                [SHARED] * self._is_coalesced,
            )
            stored = ir.call(tile.warp_store(span).function, to, _WORDS, lanes, _IS_WANTED, *shared, KIND)
            applies = negated(code.IS_SHORT) if self._is_coalesced else code.IS_UNALIGNED
            body.append(ir.If(ir.all_of(applies, stored), [ir.Jump("return")]))
        is_ragged = ir.all_of(code.MAY_BE_RAGGED, X + tile.columns > tensors.columns)
        is_part, first = (ir.any_of(_SKIPPED, is_ragged), _SKIPPED) if self._skips else (is_ragged, ir.value(0))
        end = tile.columns_inside(X)
        part = do(f"ttlgen_store_part_of_{span.name}", to, _WORDS, view.cell * first, view.cell * end)
        whole = do(f"ttlgen_store_{span.name}", to, _WORDS, IS_ALIGNED)
        return [*body, ir.If(negated(_IS_WANTED), [ir.Jump("return")]), ir.If(is_part, [part], [whole])]


def _address(tensor: Tensor) -> ir.Value:
    return code.address_of(ARGS.arrow(tensor.name).dot("data"))
