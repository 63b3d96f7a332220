"""Times every family through every interface, and writes the tables and the chart of docs/performance.md.

Each column's scores are kept in a file. One that exists is not measured again, so a run can be resumed, and the
file of a GPU can come from another machine. PYOPENCL_CTX selects the OpenCL device.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from scores import Score
from ttlgen.measure.timing import profiling_queue
from ttlgen.runtime.opencl import is_gpu

HERE = Path(__file__).resolve().parent
SCRIPTS = "ttl_stencils.py", "buffered_kernels.py", "kernels.py", "moves.py", "acl_copy.py", "gemm.py"
OTHER_SHAPES = "kernels.py --other-shapes"


class Column(NamedTuple):
    target: str
    variables: dict[str, str]
    scripts: tuple[str, ...]


def c_columns() -> dict[str, Column]:
    baseline = {"CFLAGS": "-march=x86-64" if platform.machine() == "x86_64" else "-march=armv8-a"}
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return {
        " ".join(filter(None, (compiler, build, team))): Column(
            "c", {"CC": compiler} | flags | threads, SCRIPTS + (OTHER_SHAPES,) * (compiler + build + team == "gcc")
        )
        for team, threads in (("", one_thread), ("threads", {}))
        for build, flags in (("", {}), ("base", baseline))
        for compiler in ("gcc", "clang")
    }


def measure(column: Column, file: Path) -> None:
    records = ""
    for script in column.scripts:
        print(f"{file.stem}: {script}", file=sys.stderr)
        name, *options = script.split()
        command = [sys.executable, HERE / name, *options, "--target", column.target, "--json"]
        records += subprocess.check_output(command, env=os.environ | column.variables, text=True)
    file.write_text(records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scores", type=Path, default=HERE.parent / "build/scores", help="the folder of those files")
    parser.add_argument("--columns", default="", help="a pattern: measure only these, and write no page")
    options = parser.parse_args()
    options.scores.mkdir(parents=True, exist_ok=True)

    device = "GPU" if is_gpu(profiling_queue().device) else "PoCL"
    columns = c_columns() | {device: Column("opencl", {}, (*SCRIPTS, OTHER_SHAPES))}
    files = {name: options.scores / f"{name}.jsonl" for name in (*c_columns(), "PoCL", "GPU")}
    for name, column in columns.items():
        if re.search(options.columns, name) and not files[name].exists():
            measure(column, files[name])
    if not options.columns:
        import scoreboard_page

        texts = {name: file.read_text() for name, file in files.items() if file.exists()}
        board = {name: [Score(**json.loads(line)) for line in text.splitlines()] for name, text in texts.items()}
        scoreboard_page.write(board, HERE.parent / "docs/performance.md")


if __name__ == "__main__":
    main()
