"""Compiles a kernel into a shared library, unless the cache has it."""

import contextlib
import ctypes
import functools
import hashlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import ttlgen
from ttlgen import shipped
from ttlgen.errors import Error
from ttlgen.operators import families
from ttlgen.output import Output
from ttlgen.progress import progress
from ttlgen.runtime import cache
from ttlgen.spec import schema
from ttlgen.spec.style import Style
from ttlgen.spec.text import Text

if TYPE_CHECKING:
    from ttlgen.emit.render import Renderer

_FLAGS = {"c": ["-O3", "-march=native", "-DTTL_NO_ENGINE"], "opencl": ["-O1", "-DTTLGEN_RULE_ONLY"]}
_REQUIRED_FLAGS = ["-ffp-contract=off", "-DTTLGEN_NO_CONTRACTION", "-fno-math-errno", "-fPIC"]


class Recipe(NamedTuple):
    design: families.Design
    written: schema.Function
    style: Style = Style()

    def __reduce__(self) -> tuple[object, ...]:
        interface = self.design.interface
        return recipe_of, (Text(interface.name, interface.origin), self.written, self.style)


def recipe_of(name: Text, written: schema.Function, style: Style) -> Recipe:
    return Recipe(families.design(name, written), written, style)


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

    name, command = recipe.design.interface.name, command_for(target)
    overrides = {path: file.read_bytes() for path, file in recipe.style.overrides().items()}
    written = recipe.written, [(each.text, len(each.included)) for each in recipe.written.shared]
    path = _compiled(
        name, "kernel.so", command, (written, _generator_identity(), recipe.style.banner, overrides), texts
    )
    library = _loaded(ctypes.CDLL, path)
    if hasattr(library, "omp_set_num_threads"):  # a forked child would wait for its parent's threads for ever
        os.register_at_fork(after_in_child=lambda: library.omp_set_num_threads(1))
    return Built(library, path.parent)


def build_support(source: Path) -> ctypes.CDLL:
    """A library from a C file of our own, which calls Python."""
    text = source.read_text(encoding="utf-8")
    path = _compiled(source.stem, "support.so", command_for("c"), text, lambda: {source.name: text})
    return _loaded(ctypes.PyDLL, path)


def _compiled(
    name: str, library: str, command: tuple[str, ...], inputs: object, texts: Callable[[], dict[str, str]]
) -> Path:
    """The library's path in the cache. `inputs` are all that decides the texts."""
    entry = cache.entry(name, (inputs, command, _compiler_identity(command)))
    if not cache.take(entry, library):
        with progress(f"Building {name}"), cache.filling(entry, files := texts(), library) as folder:
            sources = [str(folder / file) for file in files if file.endswith(".c")]
            run_compiler(*command, "-shared", *sources, "-o", str(folder / library), "-lm")
    return entry / library


def _loaded(kind: type[ctypes.CDLL], path: Path) -> ctypes.CDLL:
    """As it loads, a library that was linked with a flag such as -Ofast makes the thread flush subnormals."""
    process, environment = ctypes.CDLL(None), ctypes.create_string_buffer(256)  # room for any fenv_t
    process.fegetenv(environment)
    library = kind(str(path))
    process.fesetenv(environment)
    return library


def command_for(target: schema.Target) -> tuple[str, ...]:
    """The compiler and its flags. Raises an Error if they do not work."""
    compiler, flags = _words_of("CC") or ["cc"], (*_FLAGS[target], *_words_of("CFLAGS"), *_REQUIRED_FLAGS)
    if target == "c":
        with contextlib.suppress(Error):  # Apple's clang has no OpenMP, and others have it only with another package
            _compiler_identity(threaded := (*compiler, "-fopenmp", *flags))
            return threaded
    _compiler_identity(command := (*compiler, *flags))
    return command


def _words_of(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise Error("ttlgen", f"cannot split {variable} into words: {str(error).lower()}") from None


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
    try:
        printed = run_compiler(*command, "-v", "-E", "-dD", "-xc", "-", source=source)
    except Error:
        run_compiler(*command, "-E", "-xc", "-", source=source)  # the same error, not buried in what -v prints
        raise
    return repr(program) + printed.replace(str(Path.cwd()), "")


def run_compiler(*command: str, source: str = "") -> str:
    result = subprocess.run(command, input=source, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode:
        raise Error("ttlgen", f"the compiler failed: {shlex.join(command)}\n{result.stderr}")
    return result.stdout + result.stderr
