"""Puts together the files of a `gemm` kernel."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from ttlgen.compute import arithmetic
from ttlgen.compute.dialect import OPENCL, C
from ttlgen.kernels import interface
from ttlgen.kernels.gemm import schedule
from ttlgen.kernels.gemm.binder import GemmBinder
from ttlgen.kernels.gemm.epilogue import Epilogue
from ttlgen.kernels.gemm.product import interface_of, resolve
from ttlgen.kernels.gemm.profiles import profiles
from ttlgen.kernels.layout import Layout, Placed
from ttlgen.output import Output
from ttlgen.spec import schema
from ttlgen.spec.text import Text

_THREAD_WORK = 300_000  # multiplications that repay waking a thread


class GemmDesign:
    op = "gemm"

    def __init__(self, name: Text, written: schema.Gemm) -> None:
        self.product = resolve(name, written)
        self.interface = interface_of(self.product)

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]:
        for target in targets:
            yield from interface.outputs(self.interface, "gemm", target, self._context(target))

    def layout(self, arrays: Mapping[str, Placed]) -> Layout:
        return GemmBinder(self.product, self.interface)(arrays)

    def options(self, kind: schema.Kind) -> Mapping[str, Sequence[object]]:
        return {}

    def outcome(self, kind: schema.Kind, choices: schema.Choices) -> Hashable:
        return None

    def _context(self, target: schema.Target) -> dict[str, object]:
        product, dialect = self.product, OPENCL if target == "opencl" else C
        blocks = schedule.blocks(product, profiles(product, dialect), is_private=dialect.is_opencl)
        groups = schedule.groups(product)
        is_integer = not arithmetic.is_float(product.accumulator)
        divides = any(node.op == "/" and node.type is arithmetic.FLOAT for node in product.epilogue.nodes)
        return {
            **product.sizes,
            "product": product,
            "is_integer": is_integer,
            "word": arithmetic.UINT if is_integer else product.accumulator,  # unsigned, so that sums may wrap
            "epilogue": Epilogue(product, dialect),
            "limits": arithmetic.limits,
            "blocks": blocks,
            "groups": groups,
            **({"nv_capability": 61} if is_integer else {}),  # for dp4a
            # One thread does a whole product, so that its loops have constant bounds.
            "is_small": len(product.fixed) == 3 and math.prod(product.fixed.values()) < 2 * _THREAD_WORK,
            "thread_work": _THREAD_WORK,
            "scratch_bytes": blocks.heap_bytes,
            "local_bytes": {"cpu": 0, "gpu": max(group.local_words for group in groups) * product.accumulator.size},
            "exact_division": divides and not arithmetic.is_float(product.output),
        }
