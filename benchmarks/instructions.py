"""Counts the instructions that kernels take on NEON for each output position, under qemu. A count is no time.

It needs Debian's gcc-aarch64-linux-gnu and qemu-user. CC may name clang.
"""

import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from tables import print_table
from ttlgen.cli import main as ttlgen

HERE = Path(__file__).resolve().parent
WIDTH, HEIGHT = 640, 16
SATURATING_ADD = {
    "inputs": {"a": "uchar", "b": "uchar"},
    "outputs": {"dst": "uchar"},
    "compute": "dst = saturate(a + b);",
}
PROGRAM = """#include "kernels/subject.h"
static _Alignas(64) char memory[{count}][{width} * {height} * 8], scratch[SUBJECT_SCRATCH_BYTES + 1];
int main(void)
{{
    const subject_args args = {{{width}, {height}, {members}, {{scratch, sizeof scratch}}}};
    return subject(&args);
}}
"""


def kernel_in(path, name):
    return yaml.safe_load(path.read_text())["kernels"][name]


def counts(kernel, folder):
    """The instructions of one call, by function."""
    (folder / "spec.yaml").write_text(
        yaml.safe_dump({"targets": ["c"], "kernels": {"subject": kernel}}, sort_keys=False)
    )
    if ttlgen(["generate", str(folder / "spec.yaml"), "-o", str(folder)]):
        raise SystemExit(1)
    channels = [t["channels"] if isinstance(t, dict) else 1 for t in (kernel["inputs"] | kernel["outputs"]).values()]
    members = [f"{{(void *)memory[{index}], {count * WIDTH}, 0}}" for index, count in enumerate(channels)]
    members += [f"(void *)memory[{len(members)}]"] * len(kernel.get("params", ()))
    (folder / "main.c").write_text(
        PROGRAM.format(count=len(members), width=WIDTH, height=HEIGHT, members=", ".join(members))
    )
    compiler = (
        [os.environ["CC"], "--target=aarch64-linux-gnu"]
        if "clang" in os.environ.get("CC", "")
        else ["aarch64-linux-gnu-gcc"]
    )
    flags = [
        "-O3",
        "-ffp-contract=off",
        "-fno-math-errno",
        "-DTTL_NO_ENGINE",
        "-static",
        "main.c",
        "kernels/subject.c",
        "-lm",
        "-o",
        "main",
    ]
    subprocess.run([*compiler, *flags], cwd=folder, check=True)
    subprocess.run(["qemu-aarch64", "-singlestep", "-d", "exec,nochain", "-D", "log", "./main"], cwd=folder, check=True)
    functions = [line.split()[-1] for line in (folder / "log").read_text().splitlines()]
    return Counter(functions[functions.index("main") : -functions[::-1].index("main")])


def main():
    kernels = {
        "Saturating add of bytes": SATURATING_ADD,
        "`gaussian3`": kernel_in(HERE.parent / "specs/kernels/filters.yaml", "gaussian3"),
        "`camera`": kernel_in(HERE / "others.yaml", "camera"),
    }
    rows = []
    for title, kernel in kernels.items():
        with tempfile.TemporaryDirectory() as folder:
            buffered = counts(kernel | {"scheme": "double", "tile": [WIDTH, HEIGHT]}, Path(folder))
            direct = counts(kernel, Path(folder))
        passes = sum(count for function, count in buffered.items() if "_pass_" in function)
        rows.append((title, *(f"{count / WIDTH / HEIGHT:.2f}" for count in (passes, direct.total()))))
    print_table(("Kernel", "Buffered: the passes alone", "Direct: the whole call"), rows)


if __name__ == "__main__":
    main()
