"""The Tensor Tiling Library: which headers a spec yields, and what goes into each."""

import posixpath
from collections.abc import Iterator, Sequence

from ttlgen.errors import Error
from ttlgen.library.ttl import elements, overload, tensors
from ttlgen.library.ttl.schemes import PIPELINES
from ttlgen.output import Output
from ttlgen.spec import types
from ttlgen.spec.model import Spec

# For a spec that lists schemes alone: those of the Khronos library.
_DEFAULT_TYPES = (types.VOID, *(kind for kind in types.SCALARS.values() if kind.kind != "float"))


def outputs(spec: Spec) -> Iterator[Output]:
    origin = spec.ttl
    if origin is None:
        return
    kinds = spec.types or _DEFAULT_TYPES
    for kind in kinds:
        if f"_{kind.name}".endswith("_sub") or kind.name == "arms":
            raise Error(origin, f"the names made from the type '{kind.name}' would clash with TTL's own; rename it")
    listed = [elements.element(kind) for kind in kinds]
    every = listed if types.VOID in kinds else [elements.element(types.VOID), *listed]
    every = sorted(every, key=lambda element: element.name != "void")
    foreign = tuple(kind.name for kind in kinds if kind.header)

    def header(name: str, needs: Sequence[str], template: str = "", /, **context: object) -> Output:
        folder = posixpath.dirname(f"TTL/{name}")
        context["includes"] = [posixpath.relpath(f"TTL/{need}.h", folder) for need in needs]
        context["guard"] = f"__{posixpath.basename(name).upper()}_H"
        return Output(f"TTL/{name}.h", f"TTL/{template or name}.h.j2", origin, context, foreign_types=foreign)

    scheme_headers = {scheme: f"pipelines/TTL_{scheme}_scheme" for scheme in spec.schemes}
    yield header("TTL", ["TTL_import_export", *scheme_headers.values()], listed=listed)
    yield header("TTL_macros", [])
    yield header("TTL_target", ["TTL_macros"])
    yield header("TTL_debug", ["TTL_target"])
    yield header("TTL_elements", ["TTL_target"], elements=every, listed=listed, vectors=elements.vectors(kinds))
    yield header("TTL_types", ["TTL_target"], constructors=list(tensors.constructors()))
    yield header("TTL_tiles", ["TTL_types"])
    yield header("TTL_untyped", ["TTL_types"])
    yield header("TTL_engine", ["TTL_types"])
    yield header("TTL_halo", ["TTL_tiles", "TTL_untyped"])
    twins = tensors.twins(overload.PLACEHOLDER)
    yield header("TTL_tensors", ["TTL_elements", "TTL_untyped"], twins=twins, **_table(tensors.tensors, every))
    needs = ["TTL_debug", "TTL_engine", "TTL_halo", "TTL_tensors"]
    yield header("TTL_import_export", needs, **_table(tensors.transfers, every))
    if spec.schemes:
        yield header("pipelines/TTL_schemes_common", ["TTL_import_export"], schemes=spec.schemes)
    for scheme, name in scheme_headers.items():
        yield header(name, ["pipelines/TTL_schemes_common"], "pipelines/TTL_scheme", **_scheme(scheme, listed))


def _table(table: overload.Table, of: list[elements.Element]) -> dict[str, object]:
    return {"arms": overload.arms(table), "families": [(element, list(table(element))) for element in of]}


def _scheme(scheme: str, of: list[elements.Element]) -> dict[str, object]:
    pipelines = [pipeline for pipeline in PIPELINES if pipeline.scheme == scheme]
    table = _table(lambda element: (row for pipeline in pipelines for row in pipeline.overloads(element)), of)
    return {"scheme": scheme, "pipelines": pipelines, **table}
