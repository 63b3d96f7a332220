"""Runs random kernels on random shapes, strides and offsets, and compares them with an independent evaluation.

Each seed gives one kernel: of random expressions, of chains of filters, of gathers or of run-time loops, in turn.
One that fails is printed at once, and again when Hypothesis has made it small.

A long campaign:       python tests/compute/differential.py 0 250
On a GPU:              python tests/compute/differential.py 0 50 --builds opencl
Each instruction set:  python tests/compute/differential.py 0 50 --builds generic sse2 avx2 avx512 neon portable plain
Reductions in tiles:   python tests/compute/differential.py 0 50 --builds checked --kinds expressions --schemes engine
The GPU's schedules:   python tests/compute/differential.py 0 50 --builds gpu
The same, for races:   oclgrind --data-races --build-options -cl-opt-disable \\
                           python tests/compute/differential.py 0 50 --builds gpu --programs 2 --cases 4 --widest 40
"""

import argparse
import faulthandler
import functools
import itertools
import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import builds
import evaluation
import hypothesis
import numpy as np
import pyopencl as cl
from hypothesis import Phase
from hypothesis import strategies as st
from pyopencl import array as cl_array
from random_filters import filters
from random_gathers import gathers
from random_loops import loops
from random_programs import FLOATS, SCHEMES, any_of, expressions, spec_of

from ttlgen import default_queue

_KINDS = {"expressions": expressions, "filters": filters, "gathers": gathers, "loops": loops}
_MAX_READS = 10**7  # by the evaluation of one case, which gets fewer rows if it needs more
_TOO_LARGE = (
    "but may have only",
    "bytes of local memory, and",
    "may unroll to at most",
    "times in all",
    "tensors and params",
    "launches; split it",
    "to use an engine",
)
_SPECIAL = (0, -0.0, np.inf, -np.inf, np.nan, 0.5, 1.5, -2.5, 254.5, 255.5, 65520, 2**31, -(2**31), 2**63, 3e19, 1e-7)


class Case(NamedTuple):
    width: int
    height: int
    depth: int
    batches: int
    gap: int  # the most elements after a row or plane, and before the first
    is_reversed: bool  # some strides may be negative, and some of the inputs' zero
    seed: int


def cases(widest):
    widths = st.integers(0, 9) | st.integers(10, min(widest, 140)) | st.integers(1, widest)
    heights = st.integers(1, 4) | st.integers(0, 20) | st.integers(30, 40)
    rest = st.integers(1, 3), st.integers(1, 3), any_of(0, 0, 0, 0, *range(10)), st.booleans(), st.integers(0, 2**32)
    short_rows = st.builds(Case, any_of(*range(1, min(widest, 70) + 1)), st.integers(32, 140), *rest)
    return st.builds(Case, widths, heights, *rest) | short_rows


def _random_values(random, shape, kind):
    is_special = random.random(shape) < random.choice((0, 0.02, 0.3))
    if kind in FLOATS:
        values = (
            random.standard_normal(shape) * (1, 100, 1e5, 2 ** random.uniform(-150, 128, shape))[random.integers(4)]
        )
        with np.errstate(all="ignore"):
            return evaluation.cast(np.where(is_special, random.choice(_SPECIAL, shape), values), kind)
    limits = np.iinfo(evaluation.DTYPES[kind])
    bound = min(limits.max, (5, 300, 2**64, 2**64)[random.integers(4)])
    values = random.integers(max(limits.min, -bound), bound, shape, limits.dtype, endpoint=True)
    special = np.array([0, 1, limits.min, limits.max, -1 if limits.min else 2], limits.dtype)
    return np.where(is_special, random.choice(special, shape), values)


class _Placed:
    """A tensor in memory that holds nothing after its last element. `content` has the evaluation's axes."""

    def __init__(self, random, tensor, rank, content, case, may_reverse):
        spatial = [4 - axis for axis in reversed(range(max(rank, tensor.own))) if "xyz"[axis] in tensor.axes]
        order = [1, *[0] * tensor.planar, *spatial, *[0] * bool(tensor.channels and not tensor.planar)]
        arranged = np.moveaxis(content, order, range(len(order))).reshape([content.shape[axis] for axis in order])
        self.content = evaluation.to_memory(np.ascontiguousarray(arranged), tensor.type)
        item, extent, self.strides = self.content.itemsize, 1, []
        self.offset = item * int(random.integers(case.gap + 1))
        size = self.offset + item
        for axis in reversed(order):
            is_free = axis != 4 and (axis != 0 or tensor.planar)
            stride = extent + int(random.integers(case.gap + 1)) * is_free
            extent, reach = stride * content.shape[axis], item * stride * max(content.shape[axis] - 1, 0)
            if is_free and may_reverse and content.strides[axis] == 0:
                stride = reach = 0
            elif is_free and may_reverse and random.random() < 0.3:
                stride, self.offset = -stride, self.offset + reach
            self.strides.insert(0, item * stride)
            size += reach
        self.memory = random.integers(0, 256, size, np.uint8)

    def view(self, memory):
        return np.ndarray(self.content.shape, self.content.dtype, memory, self.offset, self.strides)


def _problem(kernel, case):
    """The tensors in memory, with the inputs filled in, and the params."""
    random = np.random.default_rng(case.seed)
    max_rows = _MAX_READS // (case.width * case.batches * kernel.taps + 1) if case.width < 2000 else 0
    size = [case.width, min(case.height, max(max_rows, 2)), case.depth if kernel.rank == 3 else 1]
    size[0] = max(size[0], int("'moved'" in repr(kernel.body)))  # a gather refuses an empty input
    size[: len(kernel.options.get("shape", ()))] = kernel.options.get("shape", ())
    may_reverse = case.is_reversed and "scheme" not in kernel.options
    arguments, placed, params = {}, {}, {}
    for tensor in kernel.inputs:
        own = [
            1 if axis not in tensor.axes else n if step == 1 else max(math.ceil(n * step) + random.integers(-2, 3), 1)
            for axis, n, step in zip("xyz", size, tensor.step, strict=True)
        ]
        for axis in (axis for axis in range(tensor.own) if "xyz"[axis] in tensor.axes):
            own[axis] = max(random.choice([size[axis] + 3, random.integers(1, 4), random.integers(50 >> axis)]), 1)
        shape = tensor.channels or 1, case.batches, *reversed(own)
        drawn = [1 if axis in (1, 2, 3) and random.random() < 0.1 else n for axis, n in enumerate(shape)]
        arguments[tensor.name] = np.broadcast_to(_random_values(random, drawn, tensor.type), shape)
        placed[tensor.name] = array = _Placed(random, tensor, kernel.rank, arguments[tensor.name], case, may_reverse)
        array.view(array.memory)[...] = array.content
    for name, (kind, length) in kernel.params.items():
        arguments[name] = values = _random_values(random, length or 1, kind)
        params[name] = evaluation.to_memory(values, kind) if length else values.item()
    meaning = evaluation.Evaluation(kernel, arguments, size, case.batches)
    for tensor in kernel.outputs:
        placed[tensor.name] = _Placed(random, tensor, kernel.rank, meaning.output(tensor).copy(), case, may_reverse)
    return placed, params


def _on_host(function, placed, params, at_end):
    memories = {name: builds.fenced(array.memory.size, at_end) for name, array in placed.items()}
    for name, array in placed.items():
        memories[name][:] = array.memory
    function(**{name: array.view(memories[name]) for name, array in placed.items()}, **params)
    return memories


def _on_device(function, placed, params, _):
    queue = default_queue()
    memories = {name: cl_array.to_device(queue, array.memory) for name, array in placed.items()}
    views = {
        name: cl_array.Array(
            queue, a.content.shape, a.content.dtype, strides=tuple(a.strides), data=memories[name].data, offset=a.offset
        )
        for name, a in placed.items()
    }
    function(**views, **params)
    return {name: memory.get() for name, memory in memories.items()}


def _compare(kernel, function, how, case):
    placed, params = _problem(kernel, case)
    try:
        memories = (_on_host if how in builds.COMPILERS else _on_device)(function, placed, params, case.seed % 3)
    except MemoryError as error:
        assert "engine" in kernel.options and "even the smallest tile" in str(error)  # which is a whole row
        return
    for tensor in (*kernel.inputs, *kernel.outputs):
        array, memory = placed[tensor.name], memories[tensor.name].copy()
        got, wanted = (evaluation.from_memory(a, tensor.type) for a in (array.view(memory), array.content))
        if (is_wrong := (got != wanted) & ((got == got) | (wanted == wanted))).any():
            at = tuple(map(int, np.argwhere(is_wrong)[0]))
            raise AssertionError(f"{tensor.name}{list(at)} is {got[at]}, not {wanted[at]}, in {case}")
        array.view(memory)[...] = array.view(array.memory)
        assert np.array_equal(memory, array.memory), f"a stray write near {tensor.name}, in {case}"


def _settings(examples, may_shrink):
    return hypothesis.settings(
        max_examples=examples,
        deadline=None,
        database=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        phases=[Phase.generate, *[Phase.shrink] * may_shrink],
    )


def _run_cases(kernel, function, how, seed, options, may_shrink):
    seen = set()

    @hypothesis.seed(seed)
    @_settings(options.cases, may_shrink)
    @hypothesis.given(cases(options.widest))
    def run(case):
        _compare(kernel, function, how, case)
        seen.add(case)

    run()
    for case in Case(16, 5, 1, 1, 0, False, seed), Case(19, 3, 2, 1, 3, True, seed):  # aligned, and far from it
        _compare(kernel, function, how, case)
    return len(seen) + 2


def _outcome(kernel, how, seed, options, may_shrink=False):
    """How many cases passed, or else a complaint. A kernel that is rightly refused as too large has no cases."""
    if how not in builds.COMPILERS and default_queue().device.type & cl.device_type.GPU:
        os.environ["PYOPENCL_BUILD_OPTIONS"] = "-cl-fp32-correctly-rounded-divide-sqrt"  # the comparison is exact
    faulthandler.enable()
    faulthandler.dump_traceback_later(options.patience, exit=True)
    try:
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, TTLGEN_CACHE_DIR=folder):
            spec = Path(folder, "random.yaml")
            spec.write_text(spec_of(kernel) + "plain: true\n" * (how == "plain"))
            return _run_cases(kernel, builds.build(spec, "subject", how), how, seed, options, may_shrink)
    except Exception as error:
        return 0 if any(words in str(error) for words in _TOO_LARGE) else f"{type(error).__name__}: {error}"
    finally:
        faulthandler.cancel_dump_traceback_later()


@functools.cache
def _worker(has_asan):
    """AddressSanitizer must be a process's first library. The compilers that it starts do without."""
    worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    if has_asan:
        library = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
        with mock.patch.dict(os.environ, LD_PRELOAD=library, ASAN_OPTIONS="detect_leaks=0"):
            worker.submit(_forget_preload).result()
    return worker


def _forget_preload():
    del os.environ["LD_PRELOAD"]


def _apart(kernel, how, *arguments):
    """The same, from a process that is free to crash."""
    try:
        return _worker(how == "gcc-asan").submit(_outcome, kernel, how, *arguments).result()
    except BrokenExecutor:
        _worker.cache_clear()
        return "Crash: the process died, or ran out of time"


class Failure(Exception):
    """Its arguments are a kernel, a build and a complaint."""

    def __str__(self):
        kernel, how, complaint = self.args
        return f"{how}: {complaint}\n{spec_of(kernel)}"

    @property
    def kind(self):
        return self.args[2].partition(":")[0]


def try_seed(seed, options):
    """Returns the programs in this seed's kernel and the cases that passed, or raises the smallest Failure."""
    outcomes, failures, passed, attempts = {}, [], [], itertools.count()
    kernels = _KINDS[options.kinds[seed % len(options.kinds)]]

    def outcome(kernel, how):
        key = spec_of(kernel), how  # many attempts to shrink give the same text
        if key not in outcomes:
            outcomes[key] = _apart(kernel, how, seed, options)
        return outcomes[key]

    @hypothesis.seed(seed)
    @_settings(1, may_shrink=options.shrink > 0)
    @hypothesis.given(kernels(options.programs, options.schemes))
    def run(kernel):
        # Hypothesis begins with the simplest kernel, whatever the seed.
        hypothesis.assume(failures or (next(attempts) and "'load'" in repr(kernel.body)))
        for how in [failures[0].args[1]] if failures else options.builds:
            hypothesis.assume(result := outcome(kernel, how))
            if isinstance(result, str):
                failures.append(Failure(kernel, how, result))
                hypothesis.assume(failures[-1].kind == failures[0].kind)
                if len(failures) == 1:
                    print(f"seed {seed} fails under {failures[0]}", flush=True)
                raise failures[-1]
        passed.append((kernel.programs, result))

    with mock.patch("hypothesis.internal.conjecture.engine.MAX_SHRINKING_SECONDS", options.shrink):
        run()
    return passed[0]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("first", type=int, help="the first kernel's seed")
    parser.add_argument("kernels", type=int)
    hows = [*builds.COMPILERS, "opencl"]
    usual = [how for how in hows if how.startswith(("gcc", "clang", "opencl"))]
    parser.add_argument("--builds", nargs="+", choices=[*hows, "gpu", "cpu"], default=usual)
    parser.add_argument("--kinds", nargs="+", choices=list(_KINDS), default=list(_KINDS), help="seeds take turns")
    parser.add_argument("--schemes", nargs="+", choices=[*SCHEMES, "engine"], default=SCHEMES)
    parser.add_argument("--programs", type=int, default=8, help="in each kernel")
    parser.add_argument("--cases", type=int, default=50, help="for each kernel")
    parser.add_argument("--widest", type=int, default=20000)
    parser.add_argument("--shrink", type=int, default=600, help="the most seconds for shrinking a failure")
    parser.add_argument("--patience", type=int, default=300, help="the seconds after which a kernel has hung")
    options, totals = parser.parse_args(arguments), Counter(failures=0)
    for seed in range(options.first, options.first + options.kernels):
        try:
            programs, calls = try_seed(seed, options)
            totals.update(kernels=1, programs=programs, calls=calls, cases=programs * calls)
        except Failure as failure:
            totals["failures"] += 1
            if options.shrink:
                kernel, how, _ = failure.args
                print(
                    f"seed {seed}, shrunk: {Failure(kernel, how, _apart(kernel, how, seed, options, True))}", flush=True
                )
    print(", ".join(f"{count} {what}" for what, count in totals.items()))
    return bool(totals["failures"])


if __name__ == "__main__":
    sys.exit(main())
