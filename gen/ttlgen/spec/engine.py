"""A user's DMA engine: checks its names, and gives it to the kernels that can use it."""

from ttlgen.errors import Error
from ttlgen.spec import names, schema

# What TTL declares where it calls the engine.
_TAKEN = frozenset({"to", "from", "box", "event", "size", "source", "target", "z"})
_TAKEN_WITH_STATE = _TAKEN | {"context", "copies", "bytes", "rows", "planes", "row_pitch", "plane_pitch", "y"}


def checked(engine: schema.Engine | None) -> schema.Engine | None:
    if engine:
        names.check_header(engine.header)
        for name in filter(None, (engine.start, engine.wait, engine.clean, engine.invalidate)):
            names.check_identifier(name)
            if name in (_TAKEN_WITH_STATE if engine.has_state else _TAKEN):
                raise Error(name.location, f"TTL has a use for the name '{name}'; choose another")
    return engine


def given_to(kernel: schema.Kernel, engine: schema.Engine | None) -> schema.Kernel:
    """With an engine, a `compute` kernel that names no scheme is double-buffered.

    A kernel with an `op` takes the spec's engine only if it has a `local_memory`.
    """
    if not isinstance(kernel, schema.Function) or not (engine := checked(kernel.engine or engine)):
        return kernel
    if not isinstance(kernel, schema.Compute):
        return kernel.changed(engine=engine) if kernel.local_memory else kernel
    scheme = kernel.scheme if "scheme" in kernel.places else "double"
    if scheme == "direct" and kernel.engine:
        raise Error(kernel.at("engine"), "the direct scheme makes no transfers, so it has no use for an engine")
    return kernel if scheme == "direct" else kernel.changed(engine=engine, scheme=scheme)
