"""Puts together the files of a `gemm` kernel."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from ttlgen.language import arithmetic
from ttlgen.operators import interface, scratch, support
from ttlgen.operators.gemm import cpu, gpu
from ttlgen.operators.gemm.binder import GemmBinder
from ttlgen.operators.gemm.factors import Factors
from ttlgen.operators.gemm.product import resolve
from ttlgen.operators.gemm.signature import interface_of
from ttlgen.operators.layout import Layout, Placed
from ttlgen.output import Output
from ttlgen.plan import launches
from ttlgen.spec import schema
from ttlgen.spec.text import Text
from ttlgen.targets.dialect import OPENCL, C

_DIALECTS = {"c": C, "cpu": OPENCL}
_THREAD_WORK = 300_000  # multiplications that repay waking a thread


class GemmDesign:
    op = "gemm"

    def __init__(self, name: Text, written: schema.Gemm) -> None:
        self.product = resolve(name, written)
        self._directs, self._groups = gpu.directs(self.product), gpu.groups(self.product, written.choices("gpu"))
        entries = "cpu", *gpu.entries([*self._directs, *self._groups])
        self.interface = interface_of(self.product, entries, cpu.register_tiles(self.product, written.choices("cpu")))

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]:
        for target in targets:
            yield from interface.outputs(self.interface, "gemm", target, self._context(target))
            if target == "opencl":
                yield from support.outputs("gemm launcher", self.interface.origin)
            elif not self.interface.plain:
                yield Factors(self.product.element).output(self.interface.origin)

    def layout(self, arrays: Mapping[str, Placed]) -> Layout:
        return GemmBinder(self.product, self.interface)(arrays)

    def layout_for_packing(self, array: Placed) -> Layout:
        return GemmBinder(self.product, self.interface).for_packing(array)

    def options(self, kind: schema.Kind) -> Mapping[str, Sequence[object]]:
        return gpu.OPTIONS if kind == "gpu" else cpu.options(self.product, _DIALECTS[kind])

    def outcome(self, kind: schema.Kind, choices: schema.Choices) -> Hashable:
        if kind == "gpu":
            return gpu.groups(self.product, choices)
        return cpu.blocks(self.product, _DIALECTS[kind], choices)

    def _context(self, target: schema.Target) -> dict[str, object]:
        from ttlgen.operators.gemm import merge  # a cached load needs no lowering

        product, dialect = self.product, OPENCL if target == "opencl" else C
        variants = cpu.variants(product, dialect, product.written.choices("c" if target == "c" else "cpu"))
        blocks = variants[0].schedule
        local_words = max(*(group.local_words for group in self._groups), *(each.local_words for each in self._directs))
        is_integer = not arithmetic.is_float(product.accumulator)
        sum_type = arithmetic.UINT if is_integer else product.accumulator  # unsigned, so that sums may wrap
        has_dp4a = is_integer and product.terms.are_alike
        is_plain = self.interface.plain and target == "c"
        divides = any(node.op == "/" and node.type is arithmetic.FLOAT for node in product.epilogue.nodes)
        return {
            **product.sizes,
            "product": product,
            "terms": product.terms,
            "has_dp4a": has_dp4a,
            "takes_dot_product": is_integer,
            "is_integer": is_integer,
            "factors": Factors(product.element),
            "has_thin": blocks.thin is not None,
            "is_tile": False,
            "sum_type": sum_type,
            "word": sum_type,
            **merge.context(product, in_vectors=not is_plain),
            "blocks": blocks,
            "variants": variants,
            "local_scratch": scratch.local_sizes(variants),
            "groups": self._groups,
            "directs": self._directs,
            "entries_of": gpu.entries_of,
            "part_steps": launches.PART_STEPS,
            "sum_items": launches.SUM_ITEMS,
            **({"nv_capability": 61} if has_dp4a else {}),
            # One thread does a whole product, so that its loops have constant bounds.
            "is_small": len(product.fixed) == 3 and math.prod(product.fixed.values()) < 2 * _THREAD_WORK,
            "thread_work": _THREAD_WORK,
            "scratch_bytes": 0 if is_plain else blocks.heap_bytes,
            "local_bytes": {"cpu": 0, "gpu": local_words * product.accumulator.size},
            "exact_division": divides and not arithmetic.is_float(product.output),
        }
