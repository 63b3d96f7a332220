"""Tuning on a device that has no Python: one C program times the candidates there, and we read what it prints."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ttlgen.compute.arithmetic import is_packed, packed_bits
from ttlgen.emit.generate import generate
from ttlgen.emit.render import Renderer
from ttlgen.emit.write import check_is_ours, write_whole
from ttlgen.errors import Error, Location
from ttlgen.kernels.compute.design import ComputeDesign
from ttlgen.measure.candidates import candidates, with_choices
from ttlgen.measure.device import Kind
from ttlgen.measure.results import WORTHWHILE, Results, summary
from ttlgen.measure.selection import Selected
from ttlgen.measure.workload import workload
from ttlgen.output import Output
from ttlgen.runtime.build import Recipe
from ttlgen.runtime.layout import Placed, binder_for
from ttlgen.spec import schema, tuning
from ttlgen.spec.text import Text

MOST_CANDIDATES = 12  # for each kernel and kind of device
_MARK = "ttlgen-result "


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


def emit(selection: list[Selected], size: tuple[int, ...], path: Path) -> None:
    tunable = [each for each in selection if isinstance(each.recipe.design, ComputeDesign)]
    if not tunable:
        raise Error("ttlgen", "only compute kernels have schedules to search, and there is none")
    check_is_ours(path)
    renderer, numbers = Renderer(), itertools.count()
    kernels = [_kernel(each, size, renderer, numbers) for each in tunable]
    context = {"kernels": kernels, "mark": _MARK, "uses_opencl": any(each.target == "opencl" for each in tunable)}
    program = Output(path.name, "tune/program.c.j2", Location(str(tunable[0].spec.path)), context)
    write_whole(path, renderer.render([program])[path.name].encode())


def _kernel(each: Selected, size: tuple[int, ...], renderer: Renderer, numbers: Iterator[int]) -> dict[str, Any]:
    recipe, interface = Results(each.spec).applied_to(each.recipe), each.recipe.design.interface
    work, variants = workload(recipe.design, size), []
    kinds: tuple[Kind, ...] = ("c",) if each.target == "c" else ("cpu", "gpu")
    for kind in kinds:
        for choices in (None, *itertools.islice(candidates(recipe, kind), MOST_CANDIDATES)):
            result = Result(each.name, tuning.digest(each.recipe.written), kind, choices or schema.Choices())
            label = msgspec.json.encode(result).decode().rpartition(":")[0] + ":"
            name, source = _source(with_choices(recipe, kind, choices), each.target, renderer, next(numbers))
            variants.append(Variant(name, kind, label, source))
    scalars = {s.name: packed_bits(1, s.element) if is_packed(s.element) else 1 for s in interface.scalars}
    layout = binder_for(recipe.design)({name: Placed(a.shape, a.strides) for name, a in work.arrays.items()})
    counts = {name: array.size for name, array in work.arrays.items()}
    assert isinstance(recipe.design, ComputeDesign)
    has_sums = any(node.op == "reduce" and node.detail == "sum" for node in recipe.design.program.nodes)
    return {
        "interface": interface,
        "variants": variants,
        "layout": layout,
        "counts": counts,
        "scalars": scalars,
        "has_sums": has_sums,
    }


def _source(recipe: Recipe, target: schema.Target, renderer: Renderer, number: int) -> tuple[str, str]:
    """A kernel's header and source as one text, with names that no other candidate has."""
    assert isinstance(recipe.written, schema.Compute)
    name = Text(f"candidate{number}", recipe.design.interface.origin)
    texts = generate(list(ComputeDesign(name, recipe.written).outputs([target])), renderer)
    header, source = (text for path, text in texts.items() if not path.endswith(".cl"))
    together = header + re.sub(rf'^#include "{name}(_cl)?\.h"\n', "", source, flags=re.MULTILINE)
    return name, re.sub(r"(TTL|TTLGEN|ttlgen)_", rf"\g<1>{number}_", together)


def store(selection: list[Selected], path: Path) -> Iterator[str]:
    chosen = {each.name: each for each in selection}
    groups: dict[tuple[str, Kind], list[Result]] = {}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        if _MARK not in line:
            continue
        try:
            result = msgspec.json.decode(line.partition(_MARK)[2], type=Result)
        except msgspec.DecodeError as error:
            raise Error(Location(str(path), number), f"cannot read this result: {error}") from None
        if result.kernel in chosen:
            if result.digest != tuning.digest(chosen[result.kernel].recipe.written):
                raise Error(Location(str(path), number), f"'{result.kernel}' has changed since this was measured")
            groups.setdefault((result.kernel, result.kind), []).append(result)
    if not groups:
        raise Error(path, "this holds no result for these kernels; it should be what the emitted program printed")
    files = {each.spec.path: Results(each.spec) for each in selection}
    for (name, kind), results in groups.items():
        best = max(results, key=lambda result: result.gain)
        winner = best.choices if best.gain > WORTHWHILE else None
        files[chosen[name].spec.path].record(name, kind, winner)
        yield summary(name, kind, winner, best.gain, str(len(results)))
    for file in files.values():
        yield from file.advice()
