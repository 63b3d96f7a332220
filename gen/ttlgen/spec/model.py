"""A spec, loaded and checked."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ttlgen.errors import Error, Guard, Location
from ttlgen.spec import document, engine, include, names, schema, style, tuning, types
from ttlgen.spec.text import Text


@dataclass(frozen=True)
class Spec:
    path: Path
    files: tuple[Path, ...]  # this one, and those that it includes
    prefix: str  # already part of the names of the iterators and kernels
    style: style.Style
    ttl: Location | None  # where the spec asks for the TTL headers, if it does
    types: tuple[types.ElementType, ...]
    schemes: tuple[schema.Scheme, ...]
    engine: schema.Engine | None
    targets: tuple[schema.Target, ...]
    iterators: Mapping[Text, schema.Iterator]
    kernels: Mapping[Text, schema.Kernel]
    tuning: Path | None
    warnings: tuple[str, ...]

    @property
    def functions(self) -> dict[Text, schema.Function]:
        """The kernels that can be called, as opposed to those that are only a file."""
        return {name: written for name, written in self.kernels.items() if isinstance(written, schema.Function)}


def load(path: Path, guard: Guard = contextlib.nullcontext, *, tuned: bool = True) -> Spec:
    """A kernel whose error the guard keeps is left out."""
    return _checked(document.read(path), path, guard, tuned)


def of_tree(tree: document.Node) -> Spec:
    """For a spec that is no file. Its paths start at the current folder."""
    return _checked(tree, Path(tree.location.file), contextlib.nullcontext, tuned=True)


def _checked(tree: document.Node, path: Path, guard: Guard, tuned: bool) -> Spec:
    written, files = include.read(tree, path, guard)
    prefix = written.prefix or ""
    if written.prefix:
        names.check_identifier(written.prefix)
    for iterator in written.iterators.values():
        if iterator.tile_header:
            names.check_header(iterator.tile_header)
    kernels = {}
    for name, kernel in written.kernels.items():
        with guard():
            kernels[_prefixed(prefix, name)] = engine.given_to(kernel, written.engine)
    if written.plain:
        kernels = {name: k if "plain" in k.places else k.changed(plain=True) for name, k in kernels.items()}
    warnings: list[str] = []
    if written.tuning and tuned:
        kernels, warnings = tuning.applied(written.tuning, kernels, files)
        files += (Path(written.tuning),)
    return Spec(
        path=path,
        files=files,
        prefix=prefix,
        style=style.resolve(written),
        ttl=written.at("types" if written.types else "schemes") if written.types or written.schemes else None,
        types=types.resolve(written.types),
        schemes=tuple(dict.fromkeys(written.schemes)),
        engine=engine.checked(written.engine),
        targets=tuple(dict.fromkeys(written.targets)),
        iterators={_prefixed(prefix, name): iterator for name, iterator in written.iterators.items()},
        kernels=kernels,
        tuning=Path(written.tuning) if written.tuning else None,
        warnings=tuple(warnings),
    )


def _prefixed(prefix: str, name: Text) -> Text:
    names.check_identifier(whole := Text(prefix + name, name.location))
    return whole


def load_all(paths: Sequence[Path], guard: Guard = contextlib.nullcontext, *, tuned: bool = True) -> list[Spec]:
    """Load each file, and the specs directly in each folder, once. A folder's included specs do not stand alone."""
    if empty := [path for path in paths if path.is_dir() and not specs_in(path)]:
        raise Error(empty[0], "this folder holds no .yaml or .yml file")
    given = [file for path in paths for file in (specs_in(path) if path.is_dir() else [path])]
    files = {Path(os.path.realpath(file)): file for file in given}  # resolve() raises RuntimeError at a loop of links
    specs = {}
    for real, file in files.items():
        with guard():
            specs[real] = load(file, guard, tuned=tuned)
    parts = {file.resolve() for spec in specs.values() for file in spec.files[1:]} - {path.resolve() for path in paths}
    return [spec for real, spec in specs.items() if real not in parts]


def check_kernel_names(specs: Sequence[Spec], wanted: Sequence[str]) -> None:
    """For the names of a command's --kernel."""
    known = [name for spec in specs for name in spec.functions]
    if missing := [name for name in wanted if name not in known]:
        raise Error("ttlgen", f"no kernel is called {missing[0]!r}; the specs have {', '.join(known) or 'none'}")


def specs_in(folder: Path) -> list[Path]:
    return sorted(f for f in folder.iterdir() if f.suffix.lower() in (".yaml", ".yml") and not f.name.startswith("."))
