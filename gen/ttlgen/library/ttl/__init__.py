"""The Tensor Tiling Library: which headers a spec yields, and what goes into each."""

import dataclasses
import posixpath
from collections.abc import Iterator, Sequence

from ttlgen.errors import Error
from ttlgen.library.ttl import elements, overload, tensors
from ttlgen.library.ttl.schemes import PIPELINES
from ttlgen.output import Output
from ttlgen.spec import schema, types
from ttlgen.spec.model import Spec

# For a spec that lists schemes alone: those of the Khronos library.
_DEFAULT_TYPES = (types.VOID, *(kind for kind in types.SCALARS.values() if kind.kind != "float"))


def outputs(spec: Spec) -> Iterator[Output]:
    origin = spec.ttl
    if origin is None:
        return
    kinds = spec.types or _DEFAULT_TYPES
    for kind in kinds:
        if f"_{kind.name}".endswith("_sub") or kind.name in ("arms", "t"):
            raise Error(origin, f"the names made from the type '{kind.name}' would clash with TTL's own; rename it")
    listed = [elements.element(kind) for kind in kinds]
    every = listed if types.VOID in kinds else [elements.element(types.VOID), *listed]
    every = sorted(every, key=lambda element: element.name != "void")
    foreign = tuple(kind.name for kind in kinds if kind.header)

    def header(name: str, needs: Sequence[str], template: str = "", /, **context: object) -> Output:
        folder = posixpath.dirname(f"TTL/{name}")
        context["includes"] = [posixpath.relpath(f"TTL/{need}.h", folder) for need in needs]
        context["engine"] = spec.engine
        context["guard"] = f"__{posixpath.basename(name).upper()}_H"
        return Output(f"TTL/{name}.h", f"TTL/{template or name}.h.j2", origin, context, foreign_types=foreign)

    rings = [scheme for scheme in spec.schemes if isinstance(scheme, schema.Ring)]
    if len(rings) > 1:
        raise Error(rings[1].at(), "the headers have one ring depth; TTL_RING_DEPTH changes it for a program")
    scheme_headers = {str(scheme): f"pipelines/TTL_{scheme}_scheme" for scheme in spec.schemes}
    included = [name for scheme, name in scheme_headers.items() if scheme != "ring"]
    optional = ("TTL/TTL_io.h", *(f"TTL/{name}.h" for name in scheme_headers.values() if name not in included))
    top = header(
        "TTL", ["pipelines/TTL_schemes_common" if spec.schemes else "TTL_import_export", *included], listed=listed
    )
    yield dataclasses.replace(top, defines={"TTL_CHECKED": "1"}, parsed_with=optional)
    yield header("TTL_macros", [])
    yield header("TTL_target", ["TTL_macros"])
    yield header("TTL_debug", ["TTL_target"])
    yield header("TTL_elements", ["TTL_target"], elements=every, listed=listed, vectors=elements.vectors(kinds))
    yield header("TTL_types", ["TTL_target"], constructors=list(tensors.constructors()))
    yield header("TTL_tiles", ["TTL_types"])
    yield header("TTL_untyped", ["TTL_types"])
    yield header("TTL_checked", ["TTL_types"])
    yield header("TTL_engine", ["TTL_types"])
    yield header("TTL_halo", ["TTL_tiles", "TTL_untyped"])
    twins = tensors.twins(overload.PLACEHOLDER)
    yield header("TTL_tensors", ["TTL_elements", "TTL_untyped"], twins=twins, **_table(tensors.tensors, every))
    needs = ["TTL_debug", "TTL_engine", "TTL_halo", "TTL_tensors"]
    yield header("TTL_import_export", needs, **_table(tensors.transfers, every))
    if spec.schemes:
        yield header("pipelines/TTL_schemes_common", ["TTL_import_export"], schemes=list(scheme_headers))
    for scheme, name in scheme_headers.items():
        context = _scheme(scheme, listed) | {"depth": rings[0].ring if rings else 0}
        needs = ["pipelines/TTL_schemes_common" if name in included else "TTL"]
        yield header(name, needs, "pipelines/TTL_scheme", **context)
    yield header(
        "TTL_io",
        ["TTL"],
        elements=every,
        parts=elements.parts_in_order([types.VOID, *kinds]),
        plain=tensors.plain_structs(),
        unlisted=[name for name in ("half", "bfloat16") if types.SCALARS[name] not in kinds],
    )


def _table(table: overload.Table, of: list[elements.Element]) -> dict[str, object]:
    return {"arms": overload.arms(table), "families": [(element, list(table(element))) for element in of]}


def _scheme(scheme: str, of: list[elements.Element]) -> dict[str, object]:
    pipelines = [pipeline for pipeline in PIPELINES if pipeline.scheme == scheme]
    table = _table(lambda element: (row for pipeline in pipelines for row in pipeline.overloads(element)), of)
    return {"scheme": scheme, "pipelines": pipelines, **table}
