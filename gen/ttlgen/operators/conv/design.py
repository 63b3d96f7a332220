"""Puts together the files of a `conv` kernel."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from ttlgen.language import arithmetic
from ttlgen.operators import interface, scratch, support
from ttlgen.operators.conv import dense, depthwise, small
from ttlgen.operators.conv.binder import ConvBinder
from ttlgen.operators.conv.layer import resolve
from ttlgen.operators.conv.signature import interface_of
from ttlgen.operators.gemm import cpu, gpu
from ttlgen.operators.gemm.factors import Factors
from ttlgen.operators.layout import Layout, Placed
from ttlgen.output import Output
from ttlgen.spec import schema
from ttlgen.spec.text import Text

_GROUPS = "tiny", "small", "tall", "wide", "chosen"  # of a product's tiled kernels for GPUs
_GPU_PIXELS = 4  # of a depthwise work-item
_THREAD_WORK = 300_000  # multiplications that repay waking a thread


class ConvDesign:
    op = "conv"

    def __init__(self, name: Text, written: schema.Conv) -> None:
        self.layer = layer = resolve(name, written)
        self._groups = self._gpu_groups(written.choices("gpu")) if layer.groups else ()
        names = [group.name for group in self._groups] or ["depthwise"]
        tiles = cpu.register_tiles(layer.product, written.choices("cpu")) if layer.groups else ()
        order = dense.may_join(layer), [tile.vectors for tile in tiles]
        self.interface = interface_of(layer, ("cpu", "gpu_elements", *(f"gpu_{name}" for name in names)), str(order))

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]:
        origin = self.interface.origin
        yield support.header("windows.h", origin, {})
        for target in targets:
            yield from interface.outputs(self.interface, "conv", target, self._context(target))
            if target == "opencl":
                yield from support.outputs("gemm launcher", origin)
            elif not self.interface.plain:
                yield Factors(self.layer.product.element).output(origin)
                yield support.header("small_products.h", origin, {})

    def layout(self, arrays: Mapping[str, Placed]) -> Layout:
        return ConvBinder(self.layer, self.interface)(arrays)

    def layout_for_packing(self, array: Placed) -> Layout:
        return ConvBinder(self.layer, self.interface).for_packing(array)

    def options(self, kind: schema.Kind) -> Mapping[str, Sequence[object]]:
        if kind == "c" and self.interface.plain:
            return {}
        if self.layer.groups:
            return gpu.OPTIONS if kind == "gpu" else dense.OPTIONS
        return depthwise.SLIDE_OPTIONS if kind != "gpu" and depthwise.slides(self.layer) else depthwise.TILE_OPTIONS

    def outcome(self, kind: schema.Kind, choices: schema.Choices) -> Hashable:
        if kind != "gpu":
            return self._blocks(choices)
        return self._gpu_groups(choices) if self.layer.groups else depthwise.tile(self.layer, choices, _GPU_PIXELS)

    def _blocks(self, choices: schema.Choices) -> dense.Blocks | depthwise.Blocks:
        return (dense.blocks if self.layer.groups else depthwise.blocks)(self.layer, choices)

    def _gpu_groups(self, choices: schema.Choices) -> tuple[gpu.Group, ...]:
        return tuple(group for group in gpu.groups(self.layer.product, choices) if group.name in _GROUPS)

    def _context(self, target: schema.Target) -> dict[str, object]:
        from ttlgen.operators.conv import finish  # a cached load needs no lowering

        layer, product, is_opencl = self.layer, self.layer.product, target == "opencl"
        choices = layer.written.choices("cpu" if is_opencl else "c")
        blocks = self._blocks(choices)
        shrinking = dense.shrinking(layer, choices) if layer.groups else [blocks]
        variants = scratch.variants(shrinking, lambda each: each.bytes, is_opencl)
        is_integer = not arithmetic.is_float(product.accumulator)
        sum_type = arithmetic.UINT if is_integer else product.accumulator  # unsigned, so that sums may wrap
        is_plain = self.interface.plain and not is_opencl
        local_words = max((group.local_words for group in self._groups), default=0)
        divides = any(node.op == "/" and node.type is arithmetic.FLOAT for node in product.epilogue.nodes)
        return {
            **layer.sizes,
            "layer": layer,
            "product": product,
            "terms": product.terms,
            "is_integer": is_integer,
            "factors": Factors(product.element),
            "has_thin": False,
            "has_dp4a": False,
            "takes_dot_product": is_integer and bool(layer.groups),
            "sum_type": sum_type,
            "word": sum_type,
            **finish.context(layer, in_vectors=not is_plain),
            "blocks": blocks,
            "small": None if is_opencl else small.blocks(layer, blocks.bytes),
            "strip_pixels": 0,  # only a tile has a Cortex-M's loops for any layer
            "variants": variants,
            "local_scratch": scratch.local_sizes(variants),
            "needs_local_scratch": variants[-1].schedule.bytes > scratch.STACK_BYTES,
            "max_joined": dense.MAX_JOINED * dense.may_join(layer),
            "marks_padding": dense.marks_padding(layer),
            "sum_rows": dense.sum_rows(layer),
            "groups": self._groups,
            "gpu_tile": None if layer.groups else depthwise.tile(layer, layer.written.choices("gpu"), _GPU_PIXELS),
            "entries_of": lambda group: [(f"gpu_{group.name}", False)],
            "thread_work": _THREAD_WORK,
            "scratch_bytes": 0 if is_plain else blocks.heap_bytes,
            "local_bytes": {"cpu": 0, "gpu": local_words * product.accumulator.size},
            "exact_division": divides and not arithmetic.is_float(product.output),
        }
