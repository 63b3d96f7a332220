"""Times two byte kernels as one, beside the same two in turn, at 1920 x 1080 on one thread."""

import os
import tempfile
from pathlib import Path

import numpy as np
import yaml

import kernels
import timing
import ttlgen
from tables import print_table

# Each reads {0}, and declares {1}.
PARTS = {
    "gaussian3": "int {1}_c = {0}(0,-1) + 2 * {0} + {0}(0,1);"
    "uchar {1} = ({1}_c(-1,0) + 2 * {1}_c + {1}_c(1,0) + 8) >> 4;",
    "sobel": "int {1}_m = {0}(0,-1) + 2 * {0} + {0}(0,1), {1}_d = {0}(0,1) - {0}(0,-1);"
    "uchar {1} = saturate(abs({1}_m(1,0) - {1}_m(-1,0)) + abs({1}_d(-1,0) + 2 * {1}_d + {1}_d(1,0)));",
    "erosion": "uchar {1}_c = min(min({0}(0,-1), {0}), {0}(0,1)), {1} = min(min({1}_c(-1,0), {1}_c), {1}_c(1,0));",
    "table": "uchar {1} = table[{0}];",
}
PAIRS = "gaussian3 table", "gaussian3 sobel", "gaussian3 erosion", "erosion gaussian3", "table gaussian3"


def chain(*parts):
    names = ["src", *(f"value{number}" for number in range(len(parts)))]
    text = "".join(PARTS[part].format(*names[number:]) for number, part in enumerate(parts))
    keys = {
        "inputs": {"src": "uchar"},
        "outputs": {"dst": "uchar"},
        "params": {"table": {"type": "uchar", "size": 256}},
    }
    keys |= {"border": "clamp", "compute": f"{text} dst = {names[-1]};"}
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "chain.yaml")
        spec.write_text(yaml.safe_dump({"kernels": {"chain": keys}}))
        kernel = ttlgen.load(spec)["chain"]
    return lambda src, dst: kernel(src=src, dst=dst, table=kernels.GAMMA)


def ratio(*parts):
    fused, first, second = chain(*parts), *map(chain, parts)
    src, between, dst = (kernels.aligned(kernels.image(1080, 1920)) for _ in range(3))
    runs = {"fused": lambda: fused(src, dst), "parts": lambda: second(first(src, between), dst)}
    results = [run()[1:-1, 1:-1].copy() for run in runs.values()]  # a stage's border is not that of a picture
    if not np.array_equal(*results):
        raise SystemExit(f"{' then '.join(parts)} disagrees with its parts")
    times = timing.race({who: timing.back_to_back(run) for who, run in runs.items()})
    return times["fused"] / times["parts"]


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    print_table(("First part", "Second part", "Time"), [(*p.split(), f"{ratio(*p.split()):.2f}") for p in PAIRS])
