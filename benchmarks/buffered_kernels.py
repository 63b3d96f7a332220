"""Times shipped kernels under each buffered scheme, as multiples of their time under the direct scheme."""

import argparse
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl.array
import yaml

import timing
import ttlgen

SPECS = Path(__file__).resolve().parent.parent / "specs"
SCHEMES = ["direct", "double", "simplex", "duplex", "{ring: 3}"]
# Each kernel's spec, element type, parameters and axes.
CASES: dict[str, tuple[str, type, dict[str, float], str]] = {
    "gaussian3": ("kernels/filters.yaml", np.uint8, {}, "yx"),
    "gaussian5": ("kernels/filters.yaml", np.uint8, {}, "yx"),
    "gaussian3_rgb": ("kernels/filters.yaml", np.uint8, {}, "yxc"),
    "edges": ("edges.yaml", np.uint8, {"gain": 0.5}, "yx"),
    "seven_point": ("kernels/filters.yaml", np.float32, {"centre": 0.5, "side": 0.25}, "zyx"),
}


def load(name: str, scheme: str, target: str) -> Any:
    written = yaml.safe_load((SPECS / CASES[name][0]).read_text())["kernels"][name]
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "spec.yaml")
        spec.write_text(yaml.safe_dump({"kernels": {name: written | {"scheme": yaml.safe_load(scheme)}}}))
        return ttlgen.load(spec, target=target)[name]


def on_device(call: Callable[[], object], result: Any) -> Any:
    call()
    return result.events[-1]


def row(name: str, schemes: list[str], width: int, height: int, queue: Any) -> list[str]:
    _, dtype, parameters, axes = CASES[name]
    shape = {"yx": (height, width), "yxc": (height, width, 3), "zyx": (16, height // 16, width)}[axes]
    source = np.random.default_rng(1).integers(0, 256, shape, np.uint8).astype(dtype)
    src = pyopencl.array.to_device(queue, source) if queue else source
    timers, wanted = {}, None
    for scheme in schemes:
        dst = pyopencl.array.zeros_like(src) if queue else np.zeros_like(src)
        call = functools.partial(load(name, scheme, "opencl" if queue else "c"), src=src, dst=dst, **parameters)
        timer = timing.event_timer(functools.partial(on_device, call, dst)) if queue else timing.wall_timer(call)
        timer()
        got = dst.get() if queue else dst
        wanted = got if wanted is None else wanted
        assert np.array_equal(got, wanted), f"{name} differs under {scheme}"
        timers[scheme] = timer
    direct, *others = timing.best_times(timers, rounds=15).values()
    return [name, f"{1e3 * direct:.3f} ms", *(f"{time / direct:.2f}" for time in others)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=("c", "opencl"))
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--kernels", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--schemes", nargs="+", default=SCHEMES[1:])
    arguments = parser.parse_args()
    queue = timing.profiling_queue() if arguments.target == "opencl" else None
    schemes = ["direct", *arguments.schemes]
    timing.print_table(["Kernel", *schemes], (row(name, schemes, *arguments.size, queue) for name in arguments.kernels))


if __name__ == "__main__":
    main()
