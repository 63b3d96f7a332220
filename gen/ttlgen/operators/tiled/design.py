"""What the designs of all tiled operators share."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from msgspec import structs

from ttlgen import ir
from ttlgen.errors import TooLittleMemory
from ttlgen.ir.shorthand import Statements, constant, do, pointer
from ttlgen.language.namer import Namer
from ttlgen.operators import scratch, support
from ttlgen.operators.interface import Interface, Scalar
from ttlgen.operators.layout import Layout
from ttlgen.operators.tiled import grid
from ttlgen.operators.tiled.grid import Grid
from ttlgen.operators.tiled.job import Given, Job, Number, in_c
from ttlgen.output import Output
from ttlgen.sizes import CACHE_LINE, DEFAULT_LOCAL_BYTES, MAX_LOCAL_BYTES, rounded_up
from ttlgen.spec import schema
from ttlgen.spec.kernel import AXES, SIZES, TILE_PLACES
from ttlgen.spec.text import Text
from ttlgen.spec.types import SCALARS

# On a 64-bit processor, at most: the driver's records, and what a tile's arguments have beyond the operator's.
_GRID_BYTES, _STREAM_BYTES, _TILE_ARGUMENT_BYTES = 304, 576, 256
_SCRATCH_SHARE = 3  # the work on a tile may take a third of the memory, unless it needs more
_WIDE_TILES_FROM = 256 << 10  # bytes; a wide register tile multiplies the scratch memory of a product
_LARGE = 1 << 12  # stands for a size that is not known yet


class Kernel(Protocol):
    """What a stage needs of a design."""

    @property
    def interface(self) -> Interface: ...

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]: ...


@dataclass(frozen=True)
class Stage:
    """Some work on a tile in local memory: the C of an ordinary kernel, without its checks and threads."""

    purpose: str
    interface: Interface
    template: str
    context: Mapping[str, Any]
    headers: Sequence[Output] = ()
    members: Mapping[str, Number] = field(default_factory=dict)  # of its arguments; others are the operator's own
    around: Callable[[Statements], Statements] = list  # puts its call among tests and other work

    @classmethod
    def of(cls, design: Kernel, purpose: str, members: Mapping[str, Number], **changes: object) -> "Stage":
        """`changes` are to its templates' variables. A member that its arguments lack becomes a `long`."""
        outputs, interface = list(design.outputs(["c"])), design.interface
        known = interface.members
        more = (Scalar(name, SCALARS["long"]) for name in members if name.partition(".")[0] not in known)
        interface = replace(interface, scalars=(*interface.scalars, *more))
        source = next(each for each in outputs if each.path.endswith(".c"))
        headers = [each for each in outputs if each.is_support]
        return cls(purpose, interface, source.template, {**source.context, **changes}, headers, members)

    @property
    def scratch_bytes(self) -> int:
        return int(self.context.get("scratch_bytes", 0))

    @property
    def has_vectors(self) -> bool:
        return not self.interface.plain and not self.context.get("has_scalar_body")

    @property
    def label(self) -> str:
        """Its name in the operator's scratch memory."""
        return self.interface.name.rpartition("_")[2]

    @property
    def statements(self) -> Statements:
        """That run it on the present tile."""
        own, given, held = self.interface, ir.Name(self.label), ir.Name("scratch")
        share, format_ = (f"V_BEST({own.name}_{each})" for each in ("share", "format"))
        if not self.has_vectors:
            share, format_ = f"{own.name}_share", f"{own.name}_pack_all"
        if not own.operands:
            return self.around([do(share, ir.Name("held"))])
        passed = [each.name for each in own.operands if not each.fields] + [each.name for each in own.scalars]
        members = dict(self.members) | {name: in_c(name) for name in passed if name not in self.members}
        unused = ir.Comment("A tile is never packed."), ir.Do(ir.Cast(ir.VOID, ir.Name(format_)))
        call: Statements = [
            constant(given, held.arrow(self.label).address, pointer(f"{own.name}_args")),
            *(ir.Assign(given.arrow(member), value) for member, value in members.items()),
            *unused * bool(own.packing),
            do(share, given, 1, *[held.arrow("work").dot(self.label).address] * bool(self.scratch_bytes), 0, 1),
        ]
        return self.around(call)


class Work(NamedTuple):
    """One way to work on tiles."""

    scratch_bytes: int
    job: Callable[[Given], Job]
    stages: Callable[[Job], Sequence[Stage]]
    argument_bytes: int | None = None  # of all its stages, unless they are about the operator's


class Code(NamedTuple):
    """For the templates."""

    job: Job
    stages: Sequence[Stage]
    room: int
    engine: schema.Engine | None
    packs: str | None
    alignment: int = grid.ALIGNMENT

    @property
    def has_vectors(self) -> bool:
        return any(stage.has_vectors for stage in self.stages)


class Tiled(ABC):
    """Comes before an operator's ordinary design among a class's bases, and replaces its C."""

    interface: Interface
    _packs: str | None = None  # the template of the function that packs an operand

    def __init__(self, name: Text, written: schema.Function) -> None:
        self._ordinary: Any = super()
        super().__init__(name, written)  # type: ignore[call-arg]
        self._given, engine, own = written, written.engine, self.interface
        self.budget = min(written.local_memory or DEFAULT_LOCAL_BYTES, MAX_LOCAL_BYTES)
        namer = Namer(own.members)
        self.interface = replace(
            own,
            is_buffered=True,
            has_small_stack=True,
            engine_context=namer.fresh("engine_context") if engine and engine.context else "",
            may_fail=bool(engine and engine.may_fail),
            packing=own.packing and own.packing._replace(order=f"tiled {own.packing.order}"),
            explain_memory=self._explain_memory,
        )

    @abstractmethod
    def _works(self) -> Iterator[Work]:
        """From the quickest to the smallest."""

    def _least(self) -> Mapping[str, int]:
        """The members that make even the smallest tile larger, at their least."""
        return {}

    def _usual(self) -> Mapping[str, int] | None:
        """If the spec fixes every size: the strides of dense tensors. Others are large."""
        return None

    @property
    def _narrow_choices(self) -> schema.Choices:
        """Those for C, with register tiles that are one vector wide unless there is plenty of memory."""
        choices = self._given.choices("c")
        return choices if self.budget >= _WIDE_TILES_FROM else structs.replace(choices, vectors=choices.vectors or 1)

    def _of_stage(self, part: str, axes: str, /, **changes: object) -> tuple[Text, Any]:
        """The name and the spec of a stage's kernel, whose text sees the whole's positions along `axes`."""
        changed = self._given.changed(**{"local_memory": None, "engine": None, **changes})
        vars(changed)["tiled_axes"] = axes
        return Text(f"{self.interface.name}_{part}", self.interface.origin), changed

    @functools.cached_property
    def work(self) -> Work:
        needs = []
        for work in self._works():
            job = work.job(lambda member: self._least().get(member, _LARGE))
            needs.append((rounded_up(self.other_bytes(work) + Grid(job).bytes, CACHE_LINE), work))
            if needs[-1][0] <= self.budget and work.scratch_bytes <= self.budget // _SCRATCH_SHARE:
                return work
        needed, work = min(needs, key=lambda pair: pair[0])
        if needed > self.budget:
            raise TooLittleMemory(self._where, "even the smallest tile needs", needed, self.budget)
        return work

    def other_bytes(self, work: Work) -> int:
        """All but the buffers: the stages' scratch memory, the records and arguments, and room to align them."""
        own = argument_bytes(self.interface)
        arguments = own + (work.argument_bytes or own + _TILE_ARGUMENT_BYTES)
        records = _GRID_BYTES + _STREAM_BYTES * len(work.job(in_c).streams) + arguments
        return rounded_up(work.scratch_bytes, CACHE_LINE) + rounded_up(records, CACHE_LINE) + CACHE_LINE

    @property
    def _where(self) -> object:
        return self._given.at("local_memory" if self._given.local_memory else "engine")

    @functools.cached_property
    def room(self) -> int:
        """For the buffers."""
        return self.budget // CACHE_LINE * CACHE_LINE - self.other_bytes(self.work)

    def _job_for(self, given: Given) -> Job:
        """With fixed sizes, a call's search starts from a tile that fits with any batches, and so soon ends."""
        job = self.work.job(given)
        if (usual := self._usual()) is None:
            return job
        first = Grid(self.work.job(lambda member: usual.get(member, _LARGE)))
        first.grow(self.room)
        return replace(job, axes=tuple(axis._replace(tile=first.tile[axis.name]) for axis in job.axes))

    def grid(self, layout: Layout, scalars: Mapping[str, int | float]) -> Grid:
        """Of a call, with its smallest tile."""
        numbers = dict(zip(self.interface.sizes, layout.sizes, strict=True)) | {"batches": layout.batches}
        numbers |= {name: value if isinstance(value, int) else int(value != 0) for name, value in scalars.items()}
        for operand in self.interface.operands:
            fields = layout.fields[operand.name] or layout.dense_fields[operand.name] or ()
            numbers |= {f"{operand.name}.{key}": value for key, value in zip(operand.fields, fields, strict=True)}
        defaults = {scalar.name: scalar.default or 0 for scalar in self.interface.scalars}
        return Grid(self._job_for((defaults | numbers).__getitem__))

    def _explain_memory(self, layout: Layout, scalars: Mapping[str, int | float]) -> str | None:
        is_empty = all(0 in layout.shapes[each.name] for each in self.interface.operands if each.is_output)
        if is_empty or (lacking := self.grid(layout, scalars).bytes - self.room) <= 0:
            return None
        return f"even the smallest tile needs {lacking} more bytes of buffers than {self.budget} of local memory hold"

    def options(self, kind: schema.Kind) -> Mapping[str, Sequence[object]]:
        return {} if kind == "c" else dict(self._ordinary.options(kind))

    def outcome(self, kind: schema.Kind, choices: schema.Choices) -> Hashable:
        found: Hashable = None if kind == "c" else self._ordinary.outcome(kind, choices)
        return found

    def outputs(self, targets: Iterable[schema.Target]) -> Iterator[Output]:
        for target in targets:
            yield from self._in_c() if target == "c" else map(self._within_budget, self._ordinary.outputs([target]))

    def _in_c(self) -> Iterator[Output]:
        job, origin = self._job_for(in_c), self.interface.origin
        code = Code(job, self.work.stages(job), self.room, self._given.engine, self._packs)
        for output in self._ordinary.outputs(["c"]):  # whose checks on the arguments stay
            if not output.is_support:
                context = {**output.context, "tiled": code, "scratch_bytes": self.budget, "buffers_on_stack": False}
                libraries = tuple(each for each in output.libraries if each != "OpenMP")
                output = replace(output, context=context, libraries=libraries)
            yield output
        yield from (header for stage in code.stages for header in stage.headers)
        yield from (support.header(name, origin, {"grid": grid}) for name in ("grid.h", "tiling.h"))

    def _within_budget(self, output: Output) -> Output:
        """OpenCL moves its own tiles. A GPU's must fit, and a CPU leaves out the schedules that do not."""
        context: dict[str, Any] = dict(output.context)
        if not (budget := self._given.local_memory) or "local_bytes" not in context:
            return output
        if (needed := context["local_bytes"]["gpu"]) > budget:
            raise TooLittleMemory(self._where, "unless `targets` is [c], a GPU's work-group needs", needed, budget)
        if variants := context.get("variants"):
            kept = [each for each in variants if each.local_bytes <= budget]
            if context.get("needs_local_scratch") and (needed := variants[-1].schedule.bytes) > budget:
                raise TooLittleMemory(self._where, "unless `targets` is [c], OpenCL on a CPU needs", needed, budget)
            context |= {"variants": kept, "local_scratch": scratch.local_sizes(kept)}
        return replace(output, context=context)


def argument_bytes(interface: Interface) -> int:
    """Of its struct, at most."""
    return 8 * (len(interface.members) + sum(len(operand.fields) for operand in interface.operands) + 3)


def with_schedule(schedule: object, size: int) -> dict[str, object]:
    """The variables that give a stage's templates this schedule, whose scratch memory has so many bytes."""
    return {"blocks": schedule, "variants": [scratch.Variant(schedule)], "scratch_bytes": size}


def places(job: Job, axes: Mapping[str, str], sizes: Iterable[Number]) -> dict[str, Number]:
    """The members that tell a stage's text where its tile lies. `axes` has the job's name for each of the text's."""
    found = {axis: job.corner(own) for axis, own in axes.items()}
    whole = {SIZES[AXES.index(axis)]: size for axis, size in zip(axes, sizes, strict=True)}
    return {TILE_PLACES[name].name: value for name, value in {**found, **whole}.items()}
