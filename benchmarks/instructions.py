"""Counts the instructions that kernels take for each output, under qemu. A count is no time.

It needs the cross compilers and emulators that .ci/run installs.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from tables import print_table
from ttlgen.cli import main as ttlgen

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests"))
from processors import BARE, libraries  # noqa: E402

WIDTH, HEIGHT = 640, 16
BUILDS = {"neon-gcc": ("aarch64-linux-gnu-gcc -ffreestanding -nostdlib -static", "qemu-aarch64"), **BARE}
# A DMA engine copies while the processor computes, so this one's copies are not even made.
ENGINE = """#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
static __attribute__((noinline)) uint32_t dma_start(void *to, const void *from, size_t bytes, size_t rows,
    size_t to_stride, size_t from_stride, bool is_import, uint32_t event)
{
    *(volatile char *)to = *(const char *)from;
    return event + 1;
}
static void dma_wait(uint32_t event) {}
"""
PROGRAM = """#include "bare.h"
#include "kernels/subject.h"
static _Alignas(128) char memory[{count}][1 << 17], scratch[SUBJECT_SCRATCH_BYTES + 1];
int main(void)
{{
    static const subject_args args = {{{members}, {{scratch, sizeof scratch}}}};
    const volatile int status = subject(&args);
    return status;
}}
"""


def kernel_in(path, name):
    return yaml.safe_load(path.read_text())["kernels"][name]


def kernels():
    """Each with its number of channels, if it takes any number."""
    weighed = " + ".join(f"src({k % 3 - 1},{k // 3 - 1}) * w{k}" for k in range(9))
    depthwise = {
        "inputs": {"src": {"type": "char", "channels": "any"}}
        | {f"w{k}": {"type": "char", "axes": ["channel"]} for k in range(9)}
        | {name: {"type": "int", "axes": ["channel"]} for name in ("bias", "multiplier", "shift")},
        "outputs": {"dst": {"type": "char", "channels": "any"}},
        "border": "clamp",
        "compute": f"dst = saturate(requantise(bias + {weighed}, multiplier, shift));",
    }
    camera = kernel_in(HERE / "others.yaml", "camera")
    add = {"inputs": {"a": "uchar", "b": "uchar"}, "outputs": {"dst": "uchar"}, "compute": "dst = saturate(a + b);"}
    return {
        "add": (add, 1),
        "gaussian3": (kernel_in(HERE.parent / "specs/kernels/filters.yaml", "gaussian3"), 1),
        "depthwise": (depthwise, 16),
        "camera": (camera, 1),
        "camera_word2": (camera | {"schedule": {"c": {"word": 2}}}, 1),
    }


def member(tensor, data, sizes):
    written = tensor if isinstance(tensor, dict) else {}
    row = WIDTH if len(sizes) > 2 else WIDTH * written.get("channels", 1)
    return f"{{{data}, 0}}" if "axes" in written else f"{{{data}, {row}, 0}}"


def write_program(kernel, channels, folder):
    sizes = [WIDTH // channels, HEIGHT, channels] if channels > 1 else [WIDTH, HEIGHT]
    engine = {"header": "dma.h", "start": "dma_start", "wait": "dma_wait"}
    subject = kernel | {"scheme": "double", "tile": sizes[2:] + sizes[:2]}
    spec = {"targets": ["c"], "engine": engine, "kernels": {"subject": subject}}
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    if ttlgen(["generate", str(folder / "spec.yaml"), "-o", str(folder)]):
        raise SystemExit(1)
    tensors = (kernel["inputs"] | kernel["outputs"]).values()
    members = [member(tensor, f"(void *)memory[{index}]", sizes) for index, tensor in enumerate(tensors)]
    members += [f"(void *)memory[{len(members)}]"] * len(kernel.get("params", ()))
    (folder / "dma.h").write_text(ENGINE)
    (folder / "main.c").write_text(PROGRAM.format(count=len(members), members=", ".join(map(str, sizes + members))))


def counts(build, folder):
    """The instructions of one call, by function."""
    compiler, emulator = BUILDS[build]
    flags = ["-O3", "-ffp-contract=off", "-fno-math-errno", "-I.", f"-I{HERE.parent}/tests"]
    sources = ["main.c", "kernels/subject.c", *libraries(compiler)]
    subprocess.run([*compiler.split(), *flags, *sources, "-o", "main"], cwd=folder, check=True)
    qemu, *options = emulator.split()
    subprocess.run([qemu, "-singlestep", "-d", "exec,nochain", "-D", "log", *options, "main"], cwd=folder, check=True)
    functions = [line.rpartition(" ")[2] for line in (folder / "log").read_text().splitlines()]
    return Counter(functions[functions.index("main") : -functions[::-1].index("main")])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", nargs="+", choices=kernels(), default=list(kernels()))
    parser.add_argument("--builds", nargs="+", choices=BUILDS, default=list(BUILDS))
    parser.add_argument("--no-plain", action="store_true", help="leave out `plain: true`")
    parser.add_argument("--functions", action="store_true", help="also print the count of each function")
    options = parser.parse_args()
    rows = {(name, build): [] for name in options.kernels for build in options.builds}
    for name in options.kernels:
        kernel, channels = kernels()[name]
        for is_plain in (False, True)[: 2 - options.no_plain]:
            with tempfile.TemporaryDirectory() as folder:
                write_program(kernel | {"plain": is_plain}, channels, Path(folder))
                for build in options.builds:
                    found = counts(build, Path(folder))
                    passes = sum(count for function, count in found.items() if "_pass_" in function)
                    totals = [found.total()] if is_plain else [passes, found.total()]
                    rows[name, build] += [f"{total / WIDTH / HEIGHT:.2f}" for total in totals]
                    if options.functions:
                        print(name, build, dict(found.most_common()), file=sys.stderr)
    titles = ("Kernel", "Build", "The passes alone", "The whole call", "`plain: true`")
    print_table(titles[: 5 - options.no_plain], [(*key, *cells) for key, cells in rows.items()])


if __name__ == "__main__":
    main()
