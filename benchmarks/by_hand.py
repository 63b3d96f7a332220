"""Times eight kernels beside the versions in by_hand.c, which skip the borders, on one thread of an x86 with AVX2.

CC picks the compiler. `--march` is for both sides; `--portable` builds ttlgen's side for any x86-64 instead.
"""

import argparse
import ctypes
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import kernels
import timing
from tables import print_table
from ttlgen.runtime.kernels import kernel_for

NAMES = "gaussian3", "gaussian5", "edges", "median3", "erode5", "filter9", "rgb_to_grey", "lookup"
WIDTH, HEIGHT, MARGIN = 1920, 1080, 8


def library(march):
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", f"-march={march}", "-ffp-contract=off", "-shared", "-fPIC", "-o", f"{folder}/by_hand.so"]
        subprocess.run([os.environ.get("CC", "gcc"), *flags, Path(__file__).with_suffix(".c")], check=True)
        return ctypes.CDLL(f"{folder}/by_hand.so")


def race(name, by_hand):
    kernel, given = kernel_for(kernels.recipe_of(name), "c"), kernels.ARGUMENTS[name](HEIGHT + 2 * MARGIN, WIDTH)
    given["src"] = src = kernels.aligned(given["src"])[MARGIN:-MARGIN]
    ours = kernel(**given)
    dst = kernels.aligned(np.zeros_like(ours))
    params = [np.asarray(value, getattr(value, "dtype", np.float32)) for key, value in given.items() if key != "src"]
    src_at, dst_at, *params_at = (ctypes.c_void_p(array.ctypes.data) for array in (src, dst, *params))
    arguments = src_at, dst_at, ctypes.c_ssize_t(WIDTH), ctypes.c_ssize_t(HEIGHT), *params_at
    by_hand(*arguments)
    inside = slice(MARGIN, -MARGIN), slice(MARGIN, -MARGIN)
    if not np.array_equal(ours[inside], dst[inside]):
        raise SystemExit(f"{name} disagrees with the version by hand")
    runs = {"ttlgen": lambda: kernel(**given, dst=dst), "by hand": lambda: by_hand(*arguments)}
    return timing.race({who: timing.back_to_back(run) for who, run in runs.items()}).values()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=NAMES)
    parser.add_argument("--march", default="native")
    parser.add_argument("--portable", action="store_true")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ["CFLAGS"] = f"{os.environ.get('CFLAGS', '')} -march={'x86-64' if options.portable else options.march}"
    by_hand, rows = library(options.march), []
    for name in options.kernels:
        if hasattr(by_hand, name):  # two need VBMI
            ours, theirs = race(name, by_hand[name])
            rows.append((name, f"{ours * 1e6:.1f}", f"{theirs * 1e6:.1f}", f"{ours / theirs:.2f}"))
    print_table(("Kernel", "ttlgen, µs", "By hand, µs", "Time over that by hand"), rows)


if __name__ == "__main__":
    main()
