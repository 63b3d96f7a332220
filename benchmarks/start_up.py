"""Times what users wait for around a kernel: generating it, loading it from the cache, and calling it from Python."""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

import ttlgen
from timing import best_times, print_table, wall_timer

SPEC = Path(__file__).resolve().parent.parent / "specs/edges.yaml"


def python(*arguments):
    return wall_timer(lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True))


def main():
    kernel, src, dst = ttlgen.load(SPEC)["edges"], np.zeros((1, 1), np.uint8), np.zeros((1, 1), np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        timers = {
            "`ttlgen --version`": python("-m", "ttlgen", "--version"),
            "Generating `edges` for both targets": python("-m", "ttlgen", "generate", SPEC, "-o", folder),
            "A new process that imports ttlgen and loads it from the cache": python(
                "-c", f"import ttlgen; ttlgen.load({str(SPEC)!r})['edges']"
            ),
            "Calling it on one element": lambda: (
                timeit.timeit(lambda: kernel(src=src, dst=dst, gain=1.0), number=1000) / 1000
            ),
        }
        print_table(
            ("Step", "Milliseconds"), ((step, f"{1e3 * time:.3g}") for step, time in best_times(timers, 5).items())
        )


if __name__ == "__main__":
    main()
