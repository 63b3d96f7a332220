"""A spec, loaded and checked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ttlgen.errors import Error, Location
from ttlgen.spec import document, each, names, schema, types
from ttlgen.spec.decode import decode
from ttlgen.spec.text import Text


@dataclass(frozen=True)
class Spec:
    path: Path
    ttl: Location | None  # where the spec asks for the TTL headers, if it does
    types: tuple[types.ElementType, ...]
    schemes: tuple[schema.Scheme, ...]
    targets: tuple[schema.Target, ...]
    iterators: Mapping[Text, schema.Iterator]
    kernels: Mapping[Text, schema.Kernel]


def load(path: Path) -> Spec:
    written = decode(each.expand(document.read(path)), schema.Document)
    for name in (*written.iterators, *written.kernels):
        names.check_identifier(name)
    for iterator in written.iterators.values():
        if iterator.tile_header:
            names.check_header(iterator.tile_header)
    return Spec(
        path=path,
        ttl=written.at("types" if written.types else "schemes") if written.types or written.schemes else None,
        types=types.resolve(written.types),
        schemes=tuple(dict.fromkeys(written.schemes)),
        targets=tuple(dict.fromkeys(written.targets)),
        iterators=written.iterators,
        kernels=written.kernels,
    )


def load_all(paths: Iterable[Path]) -> list[Spec]:
    """Load each file, and the specs directly in each folder, once."""
    files = {file.resolve(): file for path in paths for file in (_specs_in(path) if path.is_dir() else [path])}
    return [load(file) for file in files.values()]


def _specs_in(folder: Path) -> list[Path]:
    files = [f for f in folder.iterdir() if f.suffix.lower() in (".yaml", ".yml") and not f.name.startswith(".")]
    if not files:
        raise Error(folder, "this folder holds no .yaml or .yml file")
    return sorted(files)
