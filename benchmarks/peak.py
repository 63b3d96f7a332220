"""A device's peak of arithmetic in float, from multiply-adds that wait for nothing."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

import pyopencl as cl

from timing import back_to_back, race

SUMS, ROUNDS = 12, 1 << 14
LOOP = f"""
    vector {", ".join(f"s{i} = *data + {i}" for i in range(SUMS))}, factor = *data;
    _Pragma("unroll 16") for (int round = 0; round < {ROUNDS}; round++)
        {", ".join(f"s{i} = s{i} * factor + factor" for i in range(SUMS))};
    *data = {" + ".join(f"s{i}" for i in range(SUMS))};
"""
IN_C = f"""
typedef float vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));
int run(void) {{ volatile vector memory = {{0}}, *data = &memory; {LOOP} return sizeof memory / sizeof(float); }}
"""


@functools.cache
def of_cores(count: int) -> float:
    """Operations a second, with all of the processor's instructions, whatever CC and CFLAGS say."""
    with tempfile.TemporaryDirectory() as folder:
        library, flags = Path(folder, "peak.so"), ("-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC")
        subprocess.run(["gcc", *flags, "-xc", "-", "-o", library], input=IN_C, text=True, check=True)
        run = ctypes.CDLL(str(library)).run
    return 2 * SUMS * ROUNDS * run() * count / race({"peak": back_to_back(run)})["peak"]


@functools.cache
def bytes_in_lane() -> int:
    """The products of bytes that take the time of one in float: four with a dot product, and otherwise two."""
    macros = subprocess.check_output(["gcc", "-march=native", "-dM", "-E", "-xc", "-"], input="", text=True)
    return 4 if "VNNI__" in macros or "__ARM_FEATURE_DOTPROD" in macros else 2


@functools.cache
def of_gpu(queue: cl.CommandQueue) -> float:
    source = f"typedef float vector; __kernel void run(__global float *data) {{ data += get_global_id(0); {LOOP} }}"
    kernel, items = cl.Program(queue.context, source).build().run, 2048 * queue.device.max_compute_units
    data = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4 * items)
    timer = back_to_back(lambda: kernel(queue, (items,), (256,), data), queue.finish)
    return 2 * SUMS * ROUNDS * items / race({"peak": timer})["peak"]
