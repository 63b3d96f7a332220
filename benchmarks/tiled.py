"""Counts the instructions for each output of operators on a Cortex-M55, without tiles and with them."""

import argparse
import tempfile
from pathlib import Path

from instructions import LAYERS, Job, code_bytes, counts, layer_job
from tables import print_table

ENGINE = {"header": "dma.h", "start": "dma_start", "wait": "dma_wait"}
A, B, C = (f"(void *)memory[{index}]" for index in range(3))


def reduction(text, output):
    """Its count is for each input."""
    kernel = {"inputs": {"src": "uchar"}, "outputs": {"dst": output}, "compute": text, "scheme": "direct"}
    return Job(kernel, [f"320, 240, {{{A}, 320}}, {{{B}}}"], 320 * 240)


JOBS = {name: layer_job(name) for name in LAYERS} | {
    "product": Job(
        {"op": "gemm", "type": "char"},
        [f"96, 96, 256, {{{A}, 256, 1}}, {{{B}, 96, 1}}, {{{C}, 96}}, .alpha = 1"],
        96 * 96,
    ),
    "bilinear": Job(
        {"op": "scale", "type": "uchar", "channels": 3}, [f"96, 96, {{{A}, 160, 120, 480}}, {{{B}, 288}}"], 96 * 288
    ),
    "transpose": Job(
        {"op": "copy", "type": "uchar"}, [f"240, 320, 1, 1, 1, 1, {{{A}, 320, 1}}, {{{B}, 1, 240}}"], 320 * 240
    ),
    "total": reduction("dst = total_sum(src);", {"type": "long", "axes": []}),
    "columns": reduction("dst = column_sum(src);", {"type": "int", "axes": ["x"]}),
    "histogram": reduction("dst[src] += 1;", {"type": "uint", "size": 256}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--local-memory", type=int, default=32768)
    options = parser.parse_args()

    def row(name, folder):
        whole = JOBS[name]
        keys = {key: value for key, value in whole.kernel.items() if key != "scheme"}
        tiled = whole._replace(kernel=keys | {"engine": ENGINE, "local_memory": options.local_memory})
        return name, *(f"{counts(job, 'helium-gcc', folder).total():.1f}" for job in (whole, tiled)), code_bytes(folder)

    with tempfile.TemporaryDirectory() as folder:
        titles = "Kernel", "Without tiles", "With tiles", "Bytes of code"
        print_table(titles, (row(name, Path(folder)) for name in options.only))


if __name__ == "__main__":
    main()
