"""Each operation of each instruction set, against NumPy."""

import subprocess
from pathlib import Path

import meanings
import numpy as np
import pytest

from toolchain import WARNINGS, require, require_opencl_cpu, run, write_kernels
from ttlgen import default_queue
from ttlgen.emit.render import Renderer
from ttlgen.errors import Location
from ttlgen.operators import support
from ttlgen.targets.dialect import OPENCL, C
from ttlgen.targets.instruction_sets import INSTRUCTION_SETS

HERE = Path(__file__).parent
_NO_LIBRARY = "-mbig-endian -ffreestanding -nostdlib"
# The instruction set, the compiler, and the emulator or else the features that this processor must have.
BUILDS = {
    "avx512-gcc": ("avx512", "gcc -O2 -mavx512vbmi -mavx512vnni", "avx512vbmi avx512_vnni"),
    "avx512-clang": ("avx512", "clang -O1", "avx512bw"),
    "avx2-gcc": ("avx2", "gcc -O2", "avx2"),
    "avx2-clang": ("avx2", "clang -O1", "avx2"),
    "sse2-gcc": ("sse2", "gcc -O1", "sse2"),
    "generic-sanitized": ("generic", "clang -O0 -fsanitize=undefined -fsanitize-trap=undefined", ""),
    "neon-gcc": ("neon", "aarch64-linux-gnu-gcc -O2 -static", "qemu-aarch64"),
    "neon-clang": ("neon", "clang --target=aarch64-linux-gnu -march=armv8.2-a+dotprod -O1 -static", "qemu-aarch64"),
    "arm": ("generic", "clang --target=arm-linux-gnueabihf -O1 -mfpu=neon-vfpv4 -static", "qemu-arm"),
    "big-endian": ("generic", f"aarch64-linux-gnu-gcc -O1 -static {_NO_LIBRARY}", "qemu-aarch64_be"),
}


@pytest.fixture(scope="module")
def renderer():
    return Renderer()


@pytest.fixture(scope="module")
def headers(renderer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    write_kernels(folder, renderer.render(support.outputs("c", Location("test"))))
    return folder


def source(renderer, cases, dialect, frame="{}"):
    text = frame.replace("{}", (HERE / "cases.j2").read_text())
    return renderer.environment.from_string(text).render(cases=cases, dialect=dialect, room=meanings.ROOM)


def as_bytes(array, order):
    return np.ascontiguousarray(array, array.dtype.newbyteorder(order)).view("u1")


def trials_of(cases, order):
    parts = []
    for number, case in enumerate(cases):
        trials = np.zeros(len(case.wanted), meanings.TRIAL.newbyteorder(order))
        trials["number"], trials["to"], trials["to_bytes"] = number, meanings.UNTOUCHED, case.wanted[0].nbytes
        # Memory starts after a page that may not be touched, or ends before one, or is not aligned.
        trials["gap"] = np.resize([0, -1] if case.macro == "stream" else [0, -1, 1], len(trials))
        for slot, vector in enumerate(case.vectors):
            trials["vectors"][:, slot, : vector[0].nbytes] = as_bytes(vector, order)
        if case.memory is not None:
            trials["from_bytes"] = size = case.memory[0].nbytes
            trials["from"][:, :size] = as_bytes(case.memory, order)
        if case.lengths is not None:
            trials["from_bytes"] = trials["to_bytes"] = case.lengths
        parts.append(trials)
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), parts[0].dtype)


def complaints(cases, trials, order):
    start = 0
    for case in cases:
        wanted, written = case.wanted, trials["to"][start : start + len(case.wanted)]
        start += len(wanted)
        got = written[:, : wanted[0].nbytes].copy().view(wanted.dtype.newbyteorder(order)).astype(wanted.dtype)
        got_bits, wanted_bits = (each.view(f"i{each.itemsize}").astype("i8") for each in (got, wanted))
        is_near = abs(got_bits - wanted_bits) <= meanings.ULPS[case.macro] if case.macro in meanings.ULPS else False
        is_right = (got_bits == wanted_bits) | is_near | (np.isnan(got) & np.isnan(wanted))
        for trial, lane in np.argwhere(~is_right)[:1]:
            given = [vector[trial] for vector in case.vectors]
            yield f"{case.call}[{lane}] is {got[trial, lane]!r}, not {wanted[trial, lane]!r}, for {given}"
        if (written[:, wanted[0].nbytes :] != meanings.UNTOUCHED).any():
            yield f"{case.call} writes too much"


@pytest.mark.parametrize("build", BUILDS)
def test_c(renderer, headers, tmp_path, build):
    name, compiler, needs = BUILDS[build]
    emulator = [require(needs)] if needs.startswith("qemu") else []
    if not emulator and not set(needs.split()) <= set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this processor lacks {needs}")
    cases = meanings.cases(C, next(each.bytes for each in INSTRUCTION_SETS if each.name == name))
    order = ">" if build == "big-endian" else "<"
    (tmp_path / "cases.h").write_text(source(renderer, cases, C))
    flags = f"-DTTLGEN_USE_{name.upper()}", "-fno-math-errno", f"-I{headers}", f"-I{tmp_path}", *WARNINGS
    libraries = ["-lm"] * (order == "<")
    run(*compiler.split(), *flags, HERE / "driver.c", *libraries, "-o", tmp_path / "driver")
    trials = trials_of(cases, order)
    trials.tofile(tmp_path / "given")
    with (tmp_path / "given").open() as given, (tmp_path / "got").open("w") as got:
        subprocess.run([*emulator, tmp_path / "driver"], stdin=given, stdout=got, check=True)
    assert "\n".join(complaints(cases, np.fromfile(tmp_path / "got", trials.dtype), order)) == ""


_OPENCL_FRAME = """\
#pragma OPENCL FP_CONTRACT OFF
#define TTLGEN_HAS_BUILTIN(name) __has_builtin(name)
#define TTLGEN_INLINE static inline __attribute__((always_inline, unused))
{% import "support/vectors/opencl.j2" as vectors %}
{% call vectors.operations(dialect) %}
{}
{% endcall %}
"""


def test_opencl(renderer):
    require_opencl_cpu()
    import pyopencl as cl
    import pyopencl.array

    queue = default_queue()
    if "Portable" not in queue.device.platform.name:
        pytest.skip("only PoCL compiles for the processor itself")

    def launch(cases, kernel, array):
        program = cl.Program(queue.context, source(renderer, cases, OPENCL, _OPENCL_FRAME)).build("-Werror")
        on_device = pyopencl.array.to_device(queue, array.view("u1"))
        getattr(program, kernel)(queue, array.shape, (1,), on_device.data)
        return on_device.get().view(array.dtype)

    cases = meanings.cases(OPENCL, int(launch([], "width", np.zeros(1, "i4"))[0]))
    assert "\n".join(complaints(cases, launch(cases, "run_all", trials_of(cases, "<")), "<")) == ""
