"""The headers that kernels share. Each is generated from templates/support/NAME.j2 into kernels/ttlgen/NAME."""

from collections.abc import Iterator, Mapping
from typing import Literal

from ttlgen import __version__
from ttlgen.errors import Location
from ttlgen.language.vocabulary import MATHS
from ttlgen.lower.helpers import every_helper
from ttlgen.output import SUPPORT_FOLDER, Output
from ttlgen.plan import launches
from ttlgen.targets.dialect import C
from ttlgen.targets.instruction_sets import INSTRUCTION_SETS

User = Literal[
    "c",  # a kernel's C file
    "plain",  # one in ISO C11
    "launcher",  # for OpenCL
    "gemm launcher",
    "packing",  # any file of a kernel that packs
    "move",  # a copy, pad or scale with vectors
    "buffered c",
    "buffered plain",
]

# What includes each header. One that a plain file includes must be ISO C11 throughout.
HEADERS: dict[str, tuple[User, ...]] = {
    "base.h": ("c", "plain", "launcher"),
    "begin.h": ("c",),
    "checks.h": ("c", "plain", "launcher"),
    "end.h": ("c",),
    "exact_floats.h": ("c",),
    "fast_math.h": ("c", "plain"),
    "floats.h": ("c", "plain"),
    "freestanding.h": ("c",),
    "gemm_rule.h": ("gemm launcher",),
    "indices.h": ("c", "plain", "launcher"),
    "launch.h": ("launcher",),
    "opencl.h": ("launcher",),
    "packing.h": ("packing",),
    "plain.h": ("plain",),
    "rule.h": ("launcher",),
    "runs.h": ("move",),
    "scalars.h": ("c", "plain"),
    "threads.h": ("c",),
    "ttl.h": ("buffered c", "buffered plain"),
    "ttl_engines.h": ("buffered c",),
    "ttl_types.h": ("buffered c", "buffered plain"),
    "vectors.h": ("c",),
    "vectors/each.h": ("c",),
}

VERSION = sum(int(part) * unit for part, unit in zip(__version__.split("."), (10000, 100, 1), strict=False))

_ARITIES = {name: MATHS[name].arity for name in MATHS if name != "rsqrt"} | {"fabs": 1, "fmin": 2, "fmax": 2}
# Nothing here may come from a spec, since every spec that writes to a folder must give these files the same text.
_CONTEXT = {
    "dialect": C,
    "version": VERSION,
    "launches": launches,
    "helpers": tuple(every_helper()),
    "instruction_sets": INSTRUCTION_SETS,
    "arities": _ARITIES,
    "maths": [name + suffix for name in _ARITIES for suffix in ("", "f")],
}


def outputs(user: User, origin: Location) -> Iterator[Output]:
    for name, users in HEADERS.items():
        if user in users:
            yield Output(SUPPORT_FOLDER + name, f"support/{name}.j2", origin, _CONTEXT)
    for each in INSTRUCTION_SETS if user == "c" else ():
        variants = [other for other in INSTRUCTION_SETS if other.is_variant and not each.inherits]
        if not each.is_variant:
            yield header(f"vectors/{each.name}.h", origin, {"sets": [*variants, each]}, "support/vectors/set.h.j2")


def header(name: str, origin: Location, context: Mapping[str, object], template: str | None = None) -> Output:
    """One that only some operators include."""
    return Output(SUPPORT_FOLDER + name, template or f"support/{name}.j2", origin, {**_CONTEXT, **context})
