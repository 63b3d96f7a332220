"""Each operation of each instruction set, against scalar C."""

import ctypes
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cases import ROOM, TRIAL, cases_for

from processors import BARE, libraries
from toolchain import WARNINGS, require, require_opencl_cpu, run, write_kernels
from ttlgen import default_queue
from ttlgen.emit.render import Renderer
from ttlgen.errors import Location
from ttlgen.operators import support
from ttlgen.targets.dialect import OPENCL, C
from ttlgen.targets.instruction_sets import INSTRUCTION_SETS

HERE = Path(__file__).parent
UNTOUCHED = 0xA5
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
    "neon-clang": (
        "neon",
        "clang --target=aarch64-linux-gnu -march=armv8.2-a+dotprod+i8mm -O1 -static",
        "qemu-aarch64",
    ),
    "arm": ("generic", "clang --target=arm-linux-gnueabihf -O1 -mfpu=neon-vfpv4 -static", "qemu-arm"),
    "big-endian": ("generic", f"aarch64-linux-gnu-gcc -O1 -static {_NO_LIBRARY}", "qemu-aarch64_be"),
    # Under gcc, only kernels without floats use Helium.
    "helium-gcc": ("helium", BARE["helium-gcc"][0] + " -DONLY_INTEGERS", BARE["helium-gcc"][1]),
    "helium-clang": ("helium", *BARE["helium-clang"]),
    "m7-gcc": ("dsp", BARE["m7-gcc"][0] + " -DONLY_INTEGERS", BARE["m7-gcc"][1]),  # its floats are the generic ones
    "hvx": ("hvx", *BARE["hvx"]),
    # qemu 7.2 aborts at some of its conversions of floats.
    "rvv": ("rvv", BARE["rvv"][0] + " -DONLY_INTEGERS", BARE["rvv"][1]),
}
NEED_LIBM = {"hvx": "sqrt|fma_f64"}  # which Debian lacks for these


@pytest.fixture(scope="module")
def renderer():
    return Renderer()


@pytest.fixture(scope="module")
def headers(renderer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    write_kernels(folder, renderer.render(support.outputs("c", Location("test"))))
    return folder


@pytest.fixture(scope="module")
def scalar_c(renderer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scalar")
    (folder / "cases.h").write_text(source(renderer, cases_for(C, 16), C))
    flags = "-std=c11", "-fwrapv", "-ffp-contract=off", "-shared", "-fPIC", f"-I{folder}", *WARNINGS
    run("gcc", *flags, HERE / "scalar.c", "-lm", "-o", folder / "scalar.so")
    return ctypes.CDLL(folder / "scalar.so")


def source(renderer, cases, dialect, frame="{}"):
    text = frame.replace("{}", (HERE / "cases.j2").read_text())
    return renderer.environment.from_string(text).render(cases=cases, dialect=dialect, room=ROOM)


def as_bytes(array, order):
    return np.ascontiguousarray(array, array.dtype.newbyteorder(order)).view("u1")


def trials_of(cases, order):
    trials = np.zeros(sum(case.trials for case in cases), TRIAL.newbyteorder(order))
    trials["to"] = UNTOUCHED
    for number, (case, own) in enumerate(zip(cases, by_case(cases, trials), strict=True)):
        element, count = case.written
        own["number"], own["argument"], own["to_bytes"] = number, case.argument, element.itemsize * count
        # Memory starts after a page that may not be touched, or ends before one, or is not aligned.
        own["gap"] = np.resize([0, -1] if case.macro == "stream" else [0, -1, 1], len(own))
        for slot, vector in enumerate(case.vectors):
            own["vectors"][:, slot, : vector[0].nbytes] = as_bytes(vector, order)
        if case.memory is not None:
            own["from_bytes"] = size = case.memory[0].nbytes
            own["from"][:, :size] = as_bytes(case.memory, order)
        if case.lengths is not None:
            own["from_bytes"] = own["to_bytes"] = case.lengths
    return trials


def by_case(cases, trials):
    return np.split(trials, np.cumsum([case.trials for case in cases])[:-1])


def results(case, trials, order):
    element, count = case.written
    return trials["to"][:, : element.itemsize * count].copy().view(element.newbyteorder(order)).astype(element)


def complaints(scalar_c, width, cases, trials, order):
    answers = trials_of(cases, "=")
    scalar_c.run_all(ctypes.c_void_p(answers.ctypes.data), len(answers), width)
    for case, own, answer in zip(cases, by_case(cases, trials), by_case(cases, answers), strict=True):
        if own["is_skipped"].all():
            continue
        got, wanted = results(case, own, order), results(case, answer, "=")
        got_bits, wanted_bits = (each.view(f"i{each.itemsize}").astype("i8") for each in (got, wanted))
        is_near = abs(got_bits - wanted_bits) <= case.ulps if case.ulps else got_bits == wanted_bits
        for trial, lane in np.argwhere(~(is_near | (np.isnan(got) & np.isnan(wanted))))[:1]:
            given = [vector[trial] for vector in case.vectors]
            yield f"{case.call}[{lane}] is {got[trial, lane]!r}, not {wanted[trial, lane]!r}, for {given}"
        if (own["to"][:, wanted[0].nbytes :] != UNTOUCHED).any():
            yield f"{case.call} writes too much"


@pytest.mark.parametrize("build", [pytest.param(b, marks=[pytest.mark.slow] * (b in BARE)) for b in BUILDS])
def test_c(renderer, headers, scalar_c, tmp_path, build):
    name, compiler, needs = BUILDS[build]
    emulator = [require(needs.split()[0]), *needs.split()[1:]] if needs.startswith("qemu") else []
    if not emulator and not set(needs.split()) <= set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this processor lacks {needs}")
    width = next(each.bytes for each in INSTRUCTION_SETS if each.name == name)
    cases = cases_for(C, width)
    order = ">" if build == "big-endian" else "<"
    if left_out := r"f(16|32|64)" if "ONLY_INTEGERS" in compiler else NEED_LIBM.get(build):
        cases = [replace(case, condition="0") if re.search(left_out, case.call) else case for case in cases]
    (tmp_path / "cases.h").write_text(source(renderer, cases, C))
    flags = f"-DTTLGEN_USE_{name.upper()}", "-fno-math-errno", f"-I{headers}", f"-I{tmp_path}", *WARNINGS
    run(*compiler.split(), *flags, HERE / "driver.c", *libraries(compiler), "-o", tmp_path / "driver")
    trials = trials_of(cases, order)
    trials.tofile(tmp_path / "given")
    with (tmp_path / "given").open() as given, (tmp_path / "got").open("w") as got:
        subprocess.run([*emulator, tmp_path / "driver"], stdin=given, stdout=got, check=True)
    wrong = list(complaints(scalar_c, width, cases, np.fromfile(tmp_path / "got", trials.dtype), order))
    assert not wrong, "\n".join(wrong)


_OPENCL_FRAME = """\
#pragma OPENCL FP_CONTRACT OFF
#define TTLGEN_HAS_BUILTIN(name) __has_builtin(name)
#define TTLGEN_INLINE static inline __attribute__((always_inline, unused))
{% import "support/vectors/opencl.j2" as vectors %}
{% call vectors.operations(dialect) %}
{}
{% endcall %}
"""


def test_opencl(renderer, scalar_c):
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

    width = int(launch([], "width", np.zeros(1, "i4"))[0])
    cases = cases_for(OPENCL, width)
    assert "\n".join(complaints(scalar_c, width, cases, launch(cases, "run_all", trials_of(cases, "<")), "<")) == ""
