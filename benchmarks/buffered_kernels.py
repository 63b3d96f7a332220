"""Times shipped kernels under the buffered schemes. The limit is the same kernel under the direct scheme."""

import argparse
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array
import yaml

import scores
import timing
import ttlgen

SPECS = Path(__file__).resolve().parent.parent / "specs"


class Case(NamedTuple):
    kernel: str
    scheme: str
    spec: str = "kernels/filters.yaml"
    dtype: type = np.uint8
    axes: str = "yx"
    params: tuple[tuple[str, float], ...] = ()

    @property
    def work(self) -> str:
        return f"{self.kernel}, scheme {self.scheme}"


CASES = [
    Case("gaussian3", "double"),
    Case("gaussian3_rgb", "simplex", axes="yxc"),
    Case("edges", "{ring: 3}", "edges.yaml", params=(("gain", 0.5),)),
    Case("seven_point", "duplex", dtype=np.float32, axes="zyx", params=(("centre", 0.5), ("side", 0.25))),
]


def load(case: Case, scheme: str, target: str) -> Any:
    written = yaml.safe_load((SPECS / case.spec).read_text())["kernels"][case.kernel]
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "spec.yaml")
        spec.write_text(yaml.safe_dump({"kernels": {case.kernel: written | {"scheme": yaml.safe_load(scheme)}}}))
        return ttlgen.load(spec, target=target)[case.kernel]


def timer_and_result(case: Case, scheme: str, src: Any, queue: cl.CommandQueue | None) -> tuple[timing.Timer, Any]:
    kernel, params = load(case, scheme, "opencl" if queue else "c"), dict(case.params)
    dst = kernel(src=src, **params)
    return timing.timer_on(queue, lambda: kernel(src=src, dst=dst, **params)), dst.get() if queue else dst


def score(options: argparse.Namespace, case: Case) -> scores.Score:
    queue, _ = scores.queue_and_threads(options)
    width, height = options.size or ((8192, 8192) if scores.on_gpu(queue) else (1920, 1080))
    shape = {"yx": (height, width), "yxc": (height, width, 3), "zyx": (16, height // 16, width)}[case.axes]
    source = np.random.default_rng(1).integers(0, 256, shape, np.uint8).astype(case.dtype)
    src = pyopencl.array.to_device(queue, source) if queue else source
    (direct, wanted), (buffered, got) = (timer_and_result(case, each, src, queue) for each in ("direct", case.scheme))
    assert np.array_equal(got, wanted), f"{case.work} differs from the direct scheme"
    limit, ours = timing.race({"direct": direct, "buffered": buffered}).values()
    return scores.Score("TTL", case.work, ours, limit / ours, {})


def main() -> None:
    parser = scores.parser(__doc__)
    parser.add_argument("--size", type=int, nargs=2, help="by default 1920 1080, and on a GPU 8192 8192")
    parser.add_argument("--scheme", help="for every kernel, instead of its own")
    options = parser.parse_args()
    cases = [case._replace(scheme=options.scheme or case.scheme) for case in CASES]
    chosen = [case for case in cases if scores.is_chosen(options, "TTL", case.work)]
    scores.report(scores.each(score, chosen, options), options)


if __name__ == "__main__":
    main()
