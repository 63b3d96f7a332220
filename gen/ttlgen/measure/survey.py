"""What `ttlgen devices` reports. Each thing is tried in a process of its own, since a bad one may crash."""

import contextlib
import importlib.util
import os
import re
import shlex
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from typing import Any

import numpy as np

import ttlgen
from ttlgen.errors import Error
from ttlgen.measure.workers import Workers
from ttlgen.runtime import cache
from ttlgen.runtime.build import command_for, run_compiler
from ttlgen.targets.instruction_sets import INSTRUCTION_SETS


def survey() -> Iterator[str]:
    for heading, lines in ("C compiler", _compiler), ("Instruction sets", _instruction_sets), ("OpenCL", _opencl):
        yield heading
        try:
            yield from (f"  {line}" for line in lines())
        except Error as error:
            yield f"  none: {_first_line(error)}"
    yield f"Cache\n  {cache.folder()}"


def _compiler() -> Iterator[str]:
    command = command_for("c")
    yield f"{run_compiler(command[0], '--version').splitlines()[0]}: {_outcome(_run_c, '')}"
    yield shlex.join(command)
    if "-fopenmp" not in command:
        yield "It has no OpenMP, so kernels run on one thread."


def _instruction_sets() -> Iterator[str]:
    """Those that the compiler's flags allow, from the best down."""
    tests = (f"#if {each.condition or 1}\nallows {each.name}\n#endif\n" for each in INSTRUCTION_SETS)
    source = "#define V_HAS_X86_HEADERS 1\n" + "".join(tests)
    allowed = re.findall(r"^allows (\w+)", run_compiler(*command_for("c"), "-E", "-xc", "-", source=source), re.M)
    for name in allowed:
        note = " (the best that these flags allow)" * (name == allowed[0])
        yield f"{name}: {_outcome(_run_c, f'-DTTLGEN_NO_DISPATCH -DTTLGEN_USE_{name.upper()}')}{note}"


def _opencl() -> Iterator[str]:
    if not importlib.util.find_spec("pyopencl"):
        raise Error("ttlgen", "pyopencl is missing; run `pip install 'ttlgen[opencl]'`")
    from ttlgen.runtime.devices import all_devices, default_queue

    default = None
    with contextlib.suppress(Error):
        default = default_queue().device
    for number, device in enumerate(all_devices()):
        outcome = _outcome(_run_opencl, number) + " (the default)" * (device == default)
        yield f"{device.name.strip()}, on {device.platform.name} {device.driver_version}: {outcome}"
    if default is None:
        default_queue()  # which says what to do


def _outcome(run: Callable[[Any], None], argument: object) -> str:
    try:
        with Workers(1) as pool:
            pool.submit(run, argument).result()
    except Error as error:
        return f"does not work: {_first_line(error)}"
    except BrokenExecutor:
        return "does not work: it crashed"
    return "works"


def _first_line(error: Error) -> str:
    return error.message.splitlines()[0]


def _run_c(flags: str) -> None:
    os.environ["CFLAGS"] = f"{os.environ.get('CFLAGS', '')} {flags}"
    _run_kernel(target="c")


def _run_opencl(number: int) -> None:
    from ttlgen.runtime.devices import all_devices, context_and_queue

    _context, queue = context_and_queue(all_devices()[number])
    _run_kernel(target="opencl", queue=queue)


def _run_kernel(**where: Any) -> None:
    halve = ttlgen.kernel("dst = src / 2;", name="halve", inputs={"src": "uchar"}, outputs={"dst": "uchar"}, **where)
    every_byte = np.arange(256, dtype=np.uint8)
    if not np.array_equal(halve(src=every_byte), every_byte // 2):
        raise Error("ttlgen", "a small kernel gives wrong results")
