"""Compiles a kernel into a shared library, through a cache that several processes can share."""

import contextlib
import ctypes
import functools
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import platformdirs

import ttlgen
from ttlgen import shipped
from ttlgen.errors import Error
from ttlgen.operators.families import Design
from ttlgen.output import Output
from ttlgen.spec import schema
from ttlgen.spec.style import Style

if TYPE_CHECKING:
    from ttlgen.emit.render import Renderer

_FLAGS = {"c": ["-O3", "-march=native", "-DTTL_NO_ENGINE"], "opencl": ["-O1", "-DTTLGEN_RULE_ONLY"]}
_REQUIRED_FLAGS = ["-ffp-contract=off", "-DTTLGEN_NO_CONTRACTION", "-fno-math-errno", "-fPIC"]
_CHECKSUMS = "SHA256SUMS"


class Recipe(NamedTuple):
    design: Design
    written: schema.Function
    style: Style = Style()


class Built(NamedTuple):
    library: ctypes.CDLL
    folder: Path  # of the generated files


def build(recipe: Recipe, target: schema.Target) -> Built:
    def texts() -> dict[str, str]:
        from ttlgen.emit.generate import generate  # a cached load needs no Jinja

        interface, outputs = recipe.design.interface, list(recipe.design.outputs([target]))
        if interface.plain and target == "c":
            context = {"name": name, "scratch": interface.scratch, "has_workspace": interface.has_workspace}
            outputs.append(Output("kernels/ttlgen_heap.c", "kernel/heap.c.j2", interface.origin, context))
        outputs = [replace(output, style=recipe.style) for output in outputs]
        renderer = None if recipe.style.overrides() else _renderer()  # a user's templates can change between calls
        return {path.removeprefix("kernels/"): text for path, text in generate(outputs, renderer).items()}

    name, command = recipe.design.interface.name, _command(target)
    overrides = {path: file.read_bytes() for path, file in recipe.style.overrides().items()}
    written = recipe.written, [(each.text, len(each.included)) for each in recipe.written.shared]
    entry = _entry(name, command, (written, _generator_identity(), recipe.style.banner, overrides))
    if not _is_whole(entry, "kernel.so"):
        _fill(entry, texts(), command, "kernel.so")
    library = _loaded(ctypes.CDLL, entry / "kernel.so")
    if hasattr(library, "omp_set_num_threads"):  # a forked child would wait for its parent's threads for ever
        os.register_at_fork(after_in_child=lambda: library.omp_set_num_threads(1))
    return Built(library, entry)


def build_support(source: Path) -> ctypes.CDLL:
    """A library from a C file of our own, which calls Python."""
    command, text = _command("c"), source.read_text(encoding="utf-8")
    entry = _entry(source.stem, command, text)
    if not _is_whole(entry, "support.so"):
        _fill(entry, {source.name: text}, command, "support.so")
    return _loaded(ctypes.PyDLL, entry / "support.so")


def _loaded(kind: type[ctypes.CDLL], path: Path) -> ctypes.CDLL:
    """As it loads, a library that was linked with a flag such as -Ofast makes the thread flush subnormals."""
    process, environment = ctypes.CDLL(None), ctypes.create_string_buffer(256)  # room for any fenv_t
    process.fegetenv(environment)
    library = kind(str(path))
    process.fesetenv(environment)
    return library


def _command(target: schema.Target) -> tuple[str, ...]:
    compiler, flags = _words_of("CC") or ["cc"], (*_FLAGS[target], *_words_of("CFLAGS"), *_REQUIRED_FLAGS)
    if target == "c":
        with contextlib.suppress(Error):  # Apple's clang has no OpenMP, and others have it only with another package
            _compiler_identity(threaded := (*compiler, "-fopenmp", *flags))
            return threaded
    return *compiler, *flags


def _entry(name: str, command: tuple[str, ...], inputs: object) -> Path:
    cache = Path(os.environ.get("TTLGEN_CACHE_DIR") or platformdirs.user_cache_dir("ttlgen")).absolute()
    digest = hashlib.sha256(repr((name, inputs, command, _compiler_identity(command))).encode())
    return cache / f"{name}-{digest.hexdigest()[:32]}"


def _is_whole(entry: Path, library: str) -> bool:
    """A power cut can leave any file short, and loading a short library kills the process."""
    try:
        recorded = (entry / _CHECKSUMS).read_text(encoding="utf-8")
        names = recorded.split()[1::2]
        return names[-1:] == [library] and recorded == _checksums(entry, names)
    except (OSError, ValueError):
        return False


def _checksums(folder: Path, names: Iterable[str]) -> str:
    return "".join(f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  {name}\n" for name in names)


def _words_of(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise Error("ttlgen", f"cannot split {variable} into words: {str(error).lower()}") from None


def _fill(entry: Path, texts: dict[str, str], command: tuple[str, ...], library: str) -> None:
    """Each file arrives whole, and the checksums last. Whoever else is filling the entry writes the same."""
    entry.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry) as folder:
        for name, text in texts.items():
            for parent in Path(folder, name).parent, (entry / name).parent:
                parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8")
        sources = [str(Path(folder, name)) for name in texts if name.endswith(".c")]
        _run(*command, "-shared", *sources, "-o", str(Path(folder, library)), "-lm")
        Path(folder, _CHECKSUMS).write_text(_checksums(Path(folder), [*texts, library]), encoding="utf-8")
        for name in (*texts, library, _CHECKSUMS):
            Path(folder, name).replace(entry / name)


@functools.cache
def _renderer() -> "Renderer":
    """Shared, so that each template is compiled once."""
    from ttlgen.emit.render import Renderer

    return Renderer()


@functools.cache
def _generator_identity() -> str:
    """Our own code and templates, since a version number misses edits."""
    files = *Path(ttlgen.__file__).parent.rglob("*.py"), *shipped.TEMPLATES.rglob("*.j2")
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files, key=str))).hexdigest()


def _compiler_identity(command: tuple[str, ...]) -> str:
    program = shutil.which(command[0])
    if not program:
        raise Error("ttlgen", f"there is no C compiler called {command[0]!r}; set CC to one")
    status = Path(program).stat()
    return _probe(command, (program, status.st_size, status.st_mtime_ns))


@functools.cache
def _probe(command: tuple[str, ...], program: object) -> str:
    """The compiler's version and macros, and what it takes -march=native to mean. Fails if it cannot do as asked."""
    source = "#ifdef _OPENMP\n#include <omp.h>\n#endif\n"
    return repr(program) + _run(*command, "-v", "-E", "-dD", "-xc", "-", source=source).replace(str(Path.cwd()), "")


def _run(*command: str, source: str = "") -> str:
    result = subprocess.run(command, input=source, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode:
        raise Error("ttlgen", f"the compiler failed: {shlex.join(command)}\n{result.stderr}")
    return result.stdout + result.stderr
