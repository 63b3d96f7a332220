"""Times examples/resnet18, from its prepared input to its logits, against ONNX Runtime. It downloads the weights."""

import argparse
import runpy
from pathlib import Path

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image

import scores
import timing
from peers.resnet18_in_onnx import network
from scores import Score

WORK = "ResNet-18 on float, the whole network"
MILITARY_UNIFORM = 652  # a class that the picture shows


def score(options: argparse.Namespace, work: str) -> Score:
    example = runpy.run_path(str(Path(__file__).parent.parent / "examples/resnet18/classify.py"))
    (queue, threads), state = scores.queue_and_threads(options), example["download"]()
    ours, theirs = example["ResNet18"](state, options.target), network(state, threads)
    picture = np.asarray(Image.open(get_sample_data("grace_hopper.jpg")))
    assert MILITARY_UNIFORM in ours(picture).argsort()[-5:]

    prepared = ours.prepared(picture)
    logits = ours.logits(prepared)
    planar = (prepared.get() if queue else prepared).transpose(2, 0, 1)[None].copy()
    np.testing.assert_allclose(logits.get() if queue else logits, theirs(planar), atol=1e-4)
    run, wait = lambda: ours.logits(prepared), queue.finish if queue else lambda: None
    timers = {"ttlgen": timing.back_to_back(run, wait)}
    times = timing.race(
        timers if scores.on_gpu(queue) else timers | {"ONNX Runtime": timing.back_to_back(lambda: theirs(planar))}
    )
    return Score("conv", work, times.pop("ttlgen"), None, times)


if __name__ == "__main__":
    options = scores.parser(__doc__).parse_args()
    scores.report(scores.each(score, [WORK] * scores.is_chosen(options, "conv", WORK), options), options)
