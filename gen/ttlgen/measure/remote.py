"""Tuning on a device that has no Python: one C program times the candidates there, and we read what it prints."""

import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ttlgen.emit.files import check_is_ours, write_whole
from ttlgen.emit.generate import generate
from ttlgen.emit.render import Renderer
from ttlgen.errors import Error, Location
from ttlgen.language.arithmetic import is_packed, packed_bits
from ttlgen.measure.candidates import candidates
from ttlgen.measure.results import WORTHWHILE, Results, summary
from ttlgen.measure.selection import Selected
from ttlgen.measure.workload import workload
from ttlgen.operators.families import Design
from ttlgen.operators.layout import Placed
from ttlgen.output import Output
from ttlgen.spec import schema, tuning
from ttlgen.spec.schema import Kind

MOST_CANDIDATES = 12  # for each kernel and kind of device
_MARK = "ttlgen-result "
_INCLUDE = re.compile(r'^#include "?(?:\w+/)*([\w.]+).*\n', re.MULTILINE)
_OUTSIDE_BODY = re.compile(r"^#ifndef V_AGAIN\b.*?^#endif /\* V_AGAIN \*/\n", re.MULTILINE | re.DOTALL)
_GUARDED = re.compile(r"[^#]*#ifndef (\w+)\n#define \1\n.*\n#endif[^\n]*\n", re.DOTALL)


class Result(msgspec.Struct):
    """One line of the program's output."""

    kernel: str
    digest: str
    kind: Kind
    choices: schema.Choices
    gain: float = 0  # over the default; 0 for a candidate that was wrong or crashed


class Variant(NamedTuple):
    name: str
    kind: Kind
    label: str  # the start of its Result
    source: str


class _Unit:
    """The candidates are a unity build in one file, so the text of each header takes the place of its #include."""

    def __init__(self) -> None:
        self._guarded: set[str] = set()  # the headers that an earlier candidate has read for all

    def expanded(self, source: str, texts: Mapping[str, str]) -> str:
        files = {Path(path).name: text for path, text in texts.items()}
        files["V_THIS_FILE"] = _OUTSIDE_BODY.sub("", files[source])

        def nested(line: re.Match[str]) -> str:
            return _INCLUDE.sub(nested, files[line[1]]) if line[1] in files else line[0]

        def direct(line: re.Match[str]) -> str:
            if (text := files.get(line[1], "")) in self._guarded:
                return ""
            if _GUARDED.fullmatch(text):
                self._guarded.add(text)
            return nested(line)

        return _INCLUDE.sub(direct, files[source])


def emit(selection: list[Selected], size: tuple[int, ...], path: Path) -> None:
    check_is_ours(path)
    renderer, unit, numbers = Renderer(), _Unit(), itertools.count()
    found = [(each, list(_variants(each, renderer, unit, numbers))) for each in selection]
    kernels = [_kernel(each.recipe.design, size, variants) for each, variants in found if variants]
    if not kernels:
        raise Error("ttlgen", "these kernels have no other schedule to try")
    uses_opencl = any(each.target == "opencl" for each, variants in found if variants)
    context = {"kernels": kernels, "mark": _MARK, "uses_opencl": uses_opencl}
    program = Output(path.name, "tune/program.c.j2", Location(str(selection[0].spec.path)), context)
    write_whole(path, renderer.render([program])[path.name].encode())


def _variants(each: Selected, renderer: Renderer, unit: _Unit, numbers: Iterator[int]) -> Iterator[Variant]:
    """For each kind of device that has candidates, the default and then those."""
    results, digest = Results(each.spec), tuning.digest(each.recipe.written)
    kinds: tuple[Kind, ...] = ("c",) if each.target == "c" else ("cpu", "gpu")
    for kind in kinds:
        others = list(itertools.islice(candidates(each.recipe.design, kind), MOST_CANDIDATES))
        for choices in [schema.Choices()] * bool(others) + others:
            label = msgspec.json.encode(Result(each.name, digest, kind, choices)).decode().rpartition(":")[0] + ":"
            design = results.recipe(each.name, kind, choices, alias=f"candidate{next(numbers)}").design
            name, texts = design.interface.name, generate(list(design.outputs([each.target])), renderer)
            yield Variant(name, kind, label, unit.expanded(name + (".c" if kind == "c" else "_cl.c"), texts))


def _kernel(design: Design, size: tuple[int, ...], variants: list[Variant]) -> dict[str, Any]:
    work, scalars = workload(design, size), {}
    for name, element, _ in design.interface.scalars:
        scalars[name] = packed_bits(work.scalars[name], element) if is_packed(element) else work.scalars[name]
    return {
        "interface": design.interface,
        "variants": variants,
        "layout": design.layout({name: Placed(a.shape, a.strides) for name, a in work.arrays.items()}),
        "counts": {name: array.size for name, array in work.arrays.items()},
        "scalars": scalars,
        "has_sums": work.extents.has_sums,
    }


def store(selection: list[Selected], path: Path) -> Iterator[str]:
    measured = list(_results(path))
    groups: dict[tuple[Path, str, Kind], list[Result]] = {}
    # Kernels of several specs may have one name; their digests tell them apart.
    digests = {(each.spec.path, each.name): tuning.digest(each.recipe.written) for each in selection}
    for (spec, name), digest in digests.items():
        for _, result in measured:
            if (result.kernel, result.digest) == (name, digest):
                groups.setdefault((spec, name, result.kind), []).append(result)
    known = {(name, digest) for (_, name), digest in digests.items()}
    unmatched = {name for _, name in digests.keys() - {group[:2] for group in groups}}
    for location, result in measured:
        if result.kernel in unmatched and (result.kernel, result.digest) not in known:
            raise Error(location, f"'{result.kernel}' has changed since this was measured")
    if not groups:
        raise Error(path, "this holds no result for these kernels; it should be what the emitted program printed")
    files = {each.spec.path: Results(each.spec) for each in selection}
    for (spec, name, kind), results in groups.items():
        best = max(results, key=lambda result: result.gain)
        winner = best.choices if best.gain > WORTHWHILE else None
        files[spec].record(name, kind, winner)
        yield summary(name, kind, winner, best.gain, str(len(results)))
    for file in files.values():
        yield from file.advice()


def _results(path: Path) -> Iterator[tuple[Location, Result]]:
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        if _MARK in line:
            location = Location(str(path), number)
            try:
                yield location, msgspec.json.decode(line.partition(_MARK)[2], type=Result)
            except msgspec.DecodeError as error:
                raise Error(location, f"cannot read this result: {error}") from None
