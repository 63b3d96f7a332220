"""Finds Halide's best schedules for a row, and keeps them on disk as shared libraries."""

import contextlib
import ctypes
import functools
import hashlib
import importlib.metadata
import io
import json
import math
import multiprocessing
import resource
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import halide as hl

from compiling import CACHE, cpu_seconds
from peers.halide_by_hand import WRITTEN, ByHand, suits
from peers.halide_graph import Job, Work
from peers.halide_pipeline import Pipeline, Schedule
from ttlgen.spec.kernel import resolve

TARGET = hl.get_host_target()
AUTOSCHEDULERS = "Adams2019", "Mullapudi2016", "Li2018"
LONGEST_COMPILE = 4  # seconds; a schedule that needs more is dropped
FINALISTS, CLOSE = 3, 1.25  # a schedule that takes so many times as long as the best is dropped
TRIAL = 0.005  # seconds; a schedule gets a second trial unless it took twice as long as the best


class Buffer(ctypes.Structure):
    """halide_buffer_t. A pipeline knows every type and shape, and needs only the address."""

    _fields_ = (
        ("device", ctypes.c_uint64 * 2),
        ("host", ctypes.c_void_p),
        ("flags_type_and_rank", ctypes.c_uint64 * 2),
        ("dim", ctypes.c_char_p),
        ("padding", ctypes.c_void_p),
    )


class Search(NamedTuple):
    job: Job
    build: Callable  # takes a schedule and a target
    first: Schedule
    steps: list[Callable]  # each gives the schedules that are worth trying after the best so far


def variants(job: Job, arrays: dict) -> dict:
    """A bare call for each finalist, by its schedule. `arrays` has the outputs too."""
    if job.name in WRITTEN and not suits(job):
        return {}
    kernel = resolve(job.name, job.written)
    names = [*(t.name for t in kernel.inputs), *(p.name for p in kernel.parameters if p.size)]
    ordered = [arrays[name] for name in (*names, *(output.name for output in kernel.outputs))]
    buffers = [ctypes.byref(Buffer(host=array.ctypes.data, dim=bytes(64))) for array in ordered]

    def bound(schedule):
        return functools.partial(ctypes.CDLL(str(_library(job, schedule))).kernel, *buffers)

    ctypes.CDLL(str(_runtime())).halide_set_num_threads(job.threads)
    record = _folder(job) / "finalists.json"
    if not record.exists():
        record.write_text(json.dumps(_finalists(_by_hand(job) if job.name in WRITTEN else _derived(job), bound)))
    return {schedule: bound(schedule) for schedule in (Schedule(*fields) for fields in json.loads(record.read_text()))}


def seconds_to_compile(job: Job, schedule: Schedule) -> float:
    return float(_library(job, schedule).with_suffix(".seconds").read_text())


def _finalists(search: Search, bound) -> list[Schedule]:
    """Changes one choice at a time, and keeps what is faster."""
    job, times, runs, tried = search.job, {}, {}, set()

    def best_with(schedules):
        new = [schedule for schedule in dict.fromkeys(schedules) if schedule not in tried]
        tried.update(new)
        runs.update({schedule: bound(schedule) for schedule in _compiled(search, new)})
        if new:
            leaders = sorted(times, key=times.get)[:1]
            for schedule in (*leaders, *filter(runs.__contains__, new)) * 2:
                least = min(times.values(), default=math.inf)
                if times.get(schedule, 0) < 2 * least:
                    times[schedule] = min(times.get(schedule, math.inf), _trial(runs[schedule], job.threads))
        return min(times, key=times.get)

    best = search.first
    for step in search.steps:
        best = best_with([best, *step(best)])
    ranked = sorted(times, key=times.get)
    return [schedule for schedule in ranked[:FINALISTS] if times[schedule] < CLOSE * times[ranked[0]]]


def _derived(job: Job) -> Search:
    """The autoschedulers run against the result of the other steps."""
    work = Work(job)
    lanes = TARGET.natural_vector_size(hl.UInt(8)) // min(tensor.element.size for tensor in work.kernel.tensors)
    staged = "stages" if "stages" in work.ways_to_keep() else "nothing"  # which they may inline

    def step(changes):
        return lambda best: [_fitted(work, best._replace(**change)) for change in changes(best)]

    steps = [*map(step, _steps(work)), lambda best: [Schedule(best.lanes, staged, auto=n) for n in AUTOSCHEDULERS]]
    first = _fitted(work, Schedule(lanes, parallel=job.threads > 1))
    return Search(job, functools.partial(Pipeline, work), first, steps)


def _by_hand(job: Job) -> Search:
    def step(key, *values):
        return lambda best: [best._replace(**{key: value}) for value in values]

    widths = (16, 32) if len(job.shapes.get("src", ())) > 2 else (16, 32, 128)
    steps = [step("lanes", *widths), step("rows", 2, 4), step("strip", 16, 32, 64), step("parallel", False)]
    return Search(job, functools.partial(ByHand, job), Schedule(64, parallel=job.threads > 1), steps)


def _steps(work: Work):
    """Each step gives the changes that are worth trying on the best schedule so far."""
    ways, is_tall, is_narrow = work.ways_to_keep(), work.reaches(1), work.width < 256
    has_totals = bool(work.having("window") or work.having("reduce"))
    whole_strips = {"slide": False, "strip": 32 if is_narrow else 8}

    def keeps(best):
        """In short rows, a line buffer that has just been written is slow to read."""
        return [{"keep": way} | whole_strips if is_narrow else {"keep": way} for way in ways]

    def widths(best):
        return [{"lanes": int(best.lanes * factor)} for factor in (0.5, 2, 4 if has_totals else 0.25)]

    def heights(best):
        return [{"rows": rows} for rows in (2, 4) if is_tall or (has_totals and is_narrow)]

    return [
        lambda best: [{"phases": True, "rows": 2}] * (work.period > 1) + [{"rows": 4}] * bool(work.having("window")),
        *(keeps, widths, heights) * 2,  # twice, since the best of each depends on the others
        lambda best: [whole_strips if best.slide else {"slide": True}] * bool(ways[best.keep]),
        lambda best: [{"peel": True}] * (is_tall and (is_narrow or work.kernel.border.mode == "constant")),
        lambda best: [{"parallel": False}, {"strip": work.height}] * best.parallel,
    ]


def _fitted(work: Work, schedule: Schedule) -> Schedule:
    """Choices beyond the picture's size would give the same code again."""
    widest = 1 << work.width.bit_length() - 1
    return schedule._replace(lanes=max(min(schedule.lanes, widest), 1), rows=min(schedule.rows, work.height))


def _trial(run, threads: int) -> float:
    """One thread is timed by its own clock, so that other work on the machine cannot mislead the search."""
    clock = time.thread_time if threads == 1 else time.perf_counter
    least, end = math.inf, clock() + TRIAL
    while (start := clock()) < end:
        run()
        least = min(least, clock() - start)
    return least


def _compiled(search: Search, schedules: list[Schedule]) -> list[Schedule]:
    """Those that compile in time. Each has a process of its own, since Halide cannot be interrupted."""
    fork = multiprocessing.get_context("fork")
    processes = [fork.Process(target=_compile, args=(search, schedule)) for schedule in schedules]
    for process in processes:
        process.start()
    for schedule, process in zip(schedules, processes, strict=True):
        process.join()
        if process.exitcode not in (0, -signal.SIGKILL) and not schedule.auto:
            raise SystemExit(f"Halide cannot compile {search.job.name} with {schedule}")
    return [schedule for schedule, process in zip(schedules, processes, strict=True) if process.exitcode == 0]


def _compile(search: Search, schedule: Schedule) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (LONGEST_COMPILE, LONGEST_COMPILE))
    library, start = _library(search.job, schedule), cpu_seconds()
    features = hl.TargetFeature.NoRuntime, hl.TargetFeature.NoAsserts, hl.TargetFeature.NoBoundsQuery
    target = functools.reduce(hl.Target.with_feature, features, TARGET)
    with contextlib.redirect_stdout(io.StringIO()):  # Halide's warnings
        built = search.build(schedule, target)
        arguments = [hl.Argument(buffer) for buffer in built.inputs.values()]
        _link(library, lambda file: built.pipeline.compile_to_object(file, arguments, "kernel", target), _runtime())
    library.with_suffix(".seconds").write_text(str(cpu_seconds() - start))


def _link(library: Path, write_object, *others: Path) -> None:
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        write_object(f"{folder}/code.o")
        subprocess.run(["cc", "-shared", "code.o", *others, "-o", "code.so", "-lm"], cwd=folder, check=True)
        Path(folder, "code.so").replace(library)


def _runtime() -> Path:
    """One for all pipelines, so that they share its threads."""
    library = _root() / "runtime.so"
    if not library.exists():
        _link(library, lambda file: hl.compile_standalone_runtime(file, TARGET))
    return library


def _library(job: Job, schedule: Schedule) -> Path:
    return _folder(job) / f"{'-'.join(map(str, schedule))}.so"


def _folder(job: Job) -> Path:
    return _made(_root() / f"{job.name}-{_digest(job)}")


@functools.cache
def _root() -> Path:
    sources = [file.read_text() for file in sorted(Path(__file__).parent.glob("*halide*.py"))]
    return _made(CACHE / f"halide-{_digest(sources, importlib.metadata.version('halide'), TARGET.to_string())}")


def _made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
