"""Keeps docs/performance/scores.csv, and the tables and the chart that are made from it."""

import argparse
import functools
import importlib.metadata
import json
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import results
from results import Line
from scoreboard_builds import BUILDS

HERE = Path(__file__).resolve().parent
SCRIPTS = {
    "kernels.py": ("stencils", "maps", "reductions", "vision", "compile"),
    "gemm.py": ("GEMM",),
    "conv.py": ("conv",),
    "resnet18.py": ("conv",),
    "moves.py": ("moves", "scale"),
    "kernels.py --other-shapes": ("shapes",),
    "ttl_stencils.py": ("TTL",),
    "buffered_kernels.py": ("TTL",),
    "acl_copy.py": ("ACL",),
}
PACKAGES = {
    "OpenCV": "opencv-python-headless",
    "Halide": "halide",
    "XNNPACK": "ai-edge-litert",
    "ONNX Runtime": "onnxruntime",
    "cykooz.resizer": "cykooz.resizer",
    **dict.fromkeys(("NumPy", "OpenBLAS"), "numpy"),
    **dict.fromkeys(("PyTorch", "torch.compile", "cuDNN", "cuBLAS"), "torch"),
}


@functools.cache
def version_of(peer: str) -> str:
    """That of the package which holds it."""
    return f"{PACKAGES[peer]} {importlib.metadata.version(PACKAGES[peer])}" if peer in PACKAGES else ""


def this_processor() -> str:
    info = Path("/proc/cpuinfo")
    name = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return name[1] if name else platform.machine()


def machine_of(build: str, processor: str) -> str:
    variables = BUILDS[build].environment
    if BUILDS[build].target == "c":
        compiler, threads = variables["CC"], variables.get("OMP_NUM_THREADS") or os.cpu_count()
        version = subprocess.check_output([compiler, "-dumpversion"], text=True).strip()
        return f"{processor}, {threads} of {os.cpu_count()} cores, {compiler} {version}"
    from ttlgen.runtime.devices import default_queue
    from ttlgen.runtime.opencl import is_gpu

    device = default_queue().device
    if is_gpu(device) != (build == "gpu"):
        raise SystemExit(f"{device.name} is no device for the build '{build}'; PYOPENCL_CTX chooses another")
    name = device.name if is_gpu(device) else f"{processor}, {device.max_compute_units} cores"
    return f"{name}, driver {device.driver_version}"


def lines_of(score: dict[str, Any], build: str, machine: str) -> Iterator[Line]:
    def microseconds(seconds: float | None) -> str:
        return f"{1e6 * seconds:.2f}" if seconds else ""

    case = ("shapes", f"{score['work']}, {score['shape']}") if score["shape"] else (score["family"], score["work"])
    ours = microseconds(score["seconds"]), "" if score["share"] is None else f"{score['share']:.3f}"
    for peer, seconds in (score["peers"] or {"": None}).items():
        yield Line(build, *case, *ours, peer, microseconds(seconds), version_of(peer), machine)


def commands(build: str, options: argparse.Namespace) -> Iterator[tuple[str, list[Any]]]:
    wanted = set(BUILDS[build].families) & set(options.family or results.FAMILIES)
    for script, families in SCRIPTS.items():
        if chosen := wanted & set(families):
            name, *more = script.split()
            more += ["--family", *chosen] if len(families) > 1 else []
            target = BUILDS[build].target
            yield script, [sys.executable, HERE / name, *more, "--target", target, "--only", options.only, "--json"]


def measure(options: argparse.Namespace) -> None:
    """Each case is saved as it arrives. Only a whole run that succeeds drops the cases that it no longer has."""
    lines, failed = results.read(results.CSV), []
    for build in options.builds:
        machine, new, variables = machine_of(build, options.processor), [], BUILDS[build].environment
        for script, command in commands(build, options):
            start = time.monotonic()
            with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
                for record in process.stdout:
                    new += lines_of(json.loads(record), build, machine)
                    results.write(lines := results.with_cases(lines, new), options.output)
            print(f"{build}: {script} took {time.monotonic() - start:.0f} s", file=sys.stderr)
            failed += [f"{build}: {script}"] * (process.returncode != 0)
        if not new:
            failed.append(f"{build}: no case was measured")
        if not (options.only or options.family or failed):
            results.write(lines := results.with_build(lines, new, build), options.output)
    if failed:
        raise SystemExit(f"failed: {'; '.join(failed)}")


def merge(options: argparse.Namespace) -> None:
    theirs = results.read(options.file)
    if all(line.build != options.build for line in theirs):
        raise SystemExit(f"{options.file} has no case of the build '{options.build}'")
    results.write(results.with_build(results.read(results.CSV), theirs, options.build), results.CSV)


def publish(_: argparse.Namespace) -> None:
    import scoreboard_chart
    import scoreboard_page

    lines = results.read(results.CSV)
    scoreboard_chart.draw(lines, HERE.parent / "docs/performance.svg")
    if unexplained := scoreboard_page.write(lines, HERE.parent):
        cases = "".join(f"\n  {line.build}: {line.work}" for line in unexplained)
        raise SystemExit(f"{scoreboard_page.CAUSES} has no cause for these of the worst cases:{cases}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(required=True)

    action = actions.add_parser("measure", help="time some builds, and update their cases")
    action.add_argument("builds", nargs="+", choices=BUILDS)
    action.add_argument("--family", nargs="+", choices=results.FAMILIES, help="only the cases of these")
    action.add_argument("--only", default="", help="only the work that matches this pattern")
    action.add_argument("--output", type=Path, default=results.CSV, help="write the updated CSV here instead")
    action.add_argument("--processor", default=this_processor(), help="what to call this CPU")
    action.set_defaults(run=measure)

    action = actions.add_parser("merge", help="take all cases of one build from a CSV that another machine updated")
    action.add_argument("build", choices=BUILDS)
    action.add_argument("file", type=Path)
    action.set_defaults(run=merge)

    actions.add_parser("publish", help="rewrite the tables and the chart from the CSV").set_defaults(run=publish)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
