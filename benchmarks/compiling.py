"""The time to generate and compile a kernel in C. It is taken when the kernel enters the cache, and kept there."""

import contextlib
import functools
import multiprocessing
import os
import resource
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from ttlgen.errors import Error
from ttlgen.runtime.build import Recipe, build

CACHE = platformdirs.user_cache_path("ttlgen-benchmarks")


def cpu_seconds() -> float:
    """Of this process and its compilers, so that other work on the machine does not count."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def fill_cache(recipe_of: Callable[[str], Recipe], names: Iterable[str]) -> None:
    """On every core, each kernel in a process that has loaded no template yet. Call it before any thread starts."""
    os.environ["TTLGEN_CACHE_DIR"] = str(CACHE / "ttlgen")  # in which nothing is compiled without being timed
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        pool.map(functools.partial(_compile, recipe_of), names, chunksize=1)


def seconds_to_compile(recipe: Recipe) -> float:
    return float(_record(recipe).read_text())


def _compile(recipe_of: Callable[[str], Recipe], name: str) -> None:
    start = cpu_seconds()
    with contextlib.suppress(Error):  # its row will meet the error again, and report it
        if not (record := _record(recipe_of(name))).exists():
            record.write_text(str(cpu_seconds() - start))


def _record(recipe: Recipe) -> Path:
    return build(recipe, "c").folder / "seconds"
