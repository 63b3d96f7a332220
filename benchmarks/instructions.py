"""Counts the instructions that kernels take for each output, under qemu. A count is no time.

It needs the cross compilers and emulators that .ci/run installs.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import yaml

from tables import print_table
from ttlgen.cli import main as ttlgen

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests"))
from processors import BARE, libraries  # noqa: E402

WIDTH, HEIGHT = 640, 16
BUILDS = {"neon-gcc": ("aarch64-linux-gnu-gcc -O2 -ffreestanding -nostdlib -static", "qemu-aarch64"), **BARE}
# The window, stride, side, channels and filters (None for depthwise); and CMSIS-NN's counts on the M55 and the M7.
LAYERS = {
    "3x3_stride2_96_3to8": (3, 2, 96, 3, 8, 51.9, 168),
    "3x3_32_16to16": (3, 1, 32, 16, 16, 54.7, 336),
    "pointwise_24_32to32": (1, 1, 24, 32, 32, 19.5, 85),
    "pointwise_6_128to128": (1, 1, 6, 128, 128, 35.8, 230),
    "depthwise_48_8": (3, 1, 48, 8, None, 44.4, 88.5),
    "depthwise_24_32": (3, 1, 24, 32, None, 23.5, 78.6),
    "depthwise_stride2_12_64": (3, 2, 12, 64, None, 20.3, 75.5),
}
# A DMA engine copies while the processor computes, so this one's copies are not counted.
ENGINE = """#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
static __attribute__((noinline)) void uncounted(volatile char *to, const char *from, size_t bytes)
{
    while (bytes--) *to++ = *from++;
}
static __attribute__((noinline)) uint32_t dma_start(void *to, const void *from, size_t bytes, size_t rows,
    size_t to_stride, size_t from_stride, bool is_import, uint32_t event)
{
    uncounted(to, from, bytes); /* only a multiplier's or a shift's value affects a count, and those have one row */
    return event + 1;
}
static void dma_wait(uint32_t event) {}
"""
UNCOUNTED = (b"marker", b"main", b"run_main", b"uncounted")
PROGRAM = """#include "bare.h"
#include "kernels/subject.h"
static _Alignas(128) char memory[16][1 << 17], scratch[SUBJECT_SCRATCH_BYTES + (1 << 14)]; /* and a workspace */
static int32_t multipliers[128], shifts[128];
static __attribute__((noinline)) int marker(int status) {{ return *(volatile int *)&status; }}
int main(void)
{{
    static const subject_args args = {{{members}, .scratch = {{scratch, sizeof scratch}}}};
    for (int k = 0; k < 128; k++) multipliers[k] = 0x50000000 + k, shifts[k] = -7 - k % 3;
    marker(0);
    return marker(subject(&args));
}}
"""


class Job(NamedTuple):
    kernel: dict
    members: list[str]  # of its arguments
    outputs: int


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


def data(name, index):
    return {"multiplier": "multipliers", "shift": "shifts"}.get(name, f"(void *)memory[{index}]")


def kernel_job(name, is_plain):
    kernel, channels = kernels()[name]
    sizes = [WIDTH // channels, HEIGHT, channels] if channels > 1 else [WIDTH, HEIGHT]
    members = list(map(str, sizes))
    for index, (own, tensor) in enumerate((kernel["inputs"] | kernel["outputs"]).items()):
        written = tensor if isinstance(tensor, dict) else {}
        row = WIDTH if channels > 1 else WIDTH * written.get("channels", 1)
        members.append(f"{{{data(own, index)}, {0 if 'axes' in written else row}}}")
    members += [data(own, len(members)) for own in kernel.get("params", ())]
    buffered = {"scheme": "double", "tile": sizes[2:] + sizes[:2], "plain": is_plain}
    return Job(kernel | buffered, members, WIDTH * HEIGHT)


def layer_job(name):
    window, stride, side, channels, filters, *_ = LAYERS[name]
    kernel = kernel_in(HERE.parent / "specs/kernels/conv.yaml", "depthwise_quantised")
    kernel |= {"window": [window] * 2, "stride": [stride] * 2, "groups": 1 if filters else "depthwise"}
    kernel["shape"] = {"width": side, "height": side, "channels": channels, "filters": (filters := filters or channels)}
    rows = {"src": side * channels, "dst": side // stride * filters, "weights": 0} | dict.fromkeys(kernel["inputs"], 0)
    members = [f".{own} = {{{data(own, index)}, {row}}}" for index, (own, row) in enumerate(rows.items())]
    return Job(kernel, [*members, ".src_zero = -128", ".dst_zero = 5"], (side // stride) ** 2 * filters)


def counts(job, build, folder, *flags):
    """The instructions of one call for each output, by function. On Hexagon they are packets, of up to four."""
    engine = {"header": "dma.h", "start": "dma_start", "wait": "dma_wait"}
    spec = {"targets": ["c"], "kernels": {"subject": job.kernel}} | ({} if "op" in job.kernel else {"engine": engine})
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    (folder / "dma.h").write_text(ENGINE)
    (folder / "main.c").write_text(PROGRAM.format(members=", ".join(job.members)))
    if ttlgen(["generate", str(folder / "spec.yaml"), "-o", str(folder)]):
        raise SystemExit(1)
    compiler, emulator = BUILDS[build]
    command = [*compiler.split(), *flags, "-w", "-ffp-contract=off", "-fno-math-errno", "-I.", f"-I{HERE.parent}/tests"]
    subprocess.run([*command, "-ffunction-sections", "-c", "kernels/subject.c"], cwd=folder, check=True)
    subprocess.run([*command, "main.c", "subject.o", *libraries(compiler), "-o", "main"], cwd=folder, check=True)
    qemu, *options = emulator.split()
    trace = [qemu, "-singlestep", "-d", "exec,nochain", "-D", "/dev/stdout", *options, "main"]
    with subprocess.Popen(trace, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        functions = (line.rpartition(b" ")[2].strip() for line in process.stdout)
        next(each for each in functions if each.startswith(b"marker"))
        found = Counter(each for each in functions if not each.startswith(UNCOUNTED))
    if process.returncode:
        raise SystemExit(f"{build} gave the status {process.returncode}")
    return Counter({function.decode(): count / job.outputs for function, count in found.items()})


def code_bytes(folder):
    """All that a call needs of the kernel's file, with its constants and its checks on arguments."""
    subprocess.run(
        ["arm-none-eabi-ld", "-r", "--gc-sections", "-u", "subject", "subject.o", "-o", "kept.o"],
        cwd=folder,
        check=True,
    )
    return subprocess.check_output(["arm-none-eabi-size", folder / "kept.o"], text=True).splitlines()[1].split()[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*kernels(), *LAYERS], default=[*kernels(), *LAYERS])
    parser.add_argument("--builds", nargs="+", choices=BUILDS, default=list(BUILDS))
    parser.add_argument("--no-plain", action="store_true", help="leave out `plain: true`")
    parser.add_argument("--functions", action="store_true", help="also print the count of each function")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the last program")
    options = parser.parse_args()

    def count(job, build, *flags):
        found = counts(job, build, folder, *flags)
        if options.functions:
            print({function: round(each, 2) for function, each in found.most_common(9)}, file=sys.stderr)
        return found

    def kernel_row(name, build):
        found = count(kernel_job(name, False), build)
        totals = [sum(each for function, each in found.items() if "_pass_" in function), found.total()]
        if not options.no_plain:
            totals.append(count(kernel_job(name, True), build, "-O3", "-ftree-vectorize").total())
        return name, build, *(f"{total:.2f}" for total in totals)

    def layer_row(name, build):
        total, peer = count(layer_job(name), build).total(), LAYERS[name][-1 if "m7" in build else -2]
        return name, build, f"{total:.1f}", peer, f"{total / peer:.2f}", code_bytes(folder)

    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        titles = ("Kernel", "Build", "The passes alone", "The whole call", "`plain: true`")[: 5 - options.no_plain]
        print_table(titles, (kernel_row(n, b) for n in options.only if n not in LAYERS for b in options.builds))
        print()
        cortex_m = [build for build in options.builds if "cortex-m" in BUILDS[build][0]]
        titles = ("Layer", "Build", "ttlgen", "CMSIS-NN", "Ratio", "Bytes of code")
        print_table(titles, (layer_row(n, b) for n in options.only if n in LAYERS for b in cortex_m))


if __name__ == "__main__":
    main()
