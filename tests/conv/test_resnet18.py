"""examples/resnet18 on a narrow network with random weights, against NumPy. Its benchmark checks the real one."""

import runpy

import numpy as np
import pytest
from random_layers import convolved
from scipy import ndimage, special

from toolchain import ROOT


@pytest.mark.slow
def test_the_example(monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0")
    random, state = np.random.default_rng(0), {}

    def layer(x, conv, norm, filters, window, stride):
        weights = random.normal(0, x.shape[-1] ** -0.5 / window, (filters, x.shape[-1], window, window))
        gain, bias, mean, variance = statistics = random.uniform(0.5, 1.5, (4, filters))
        names = f"{conv}.weight", *(f"{norm}.{each}" for each in ("weight", "bias", "running_mean", "running_var"))
        state.update(zip(names, map(np.float32, (weights, *statistics)), strict=True))
        keys = {"window": [window] * 2, "stride": [stride] * 2, "dilation": [1, 1], "padding": [window // 2] * 4}
        return (convolved(keys, x, weights.transpose(0, 2, 3, 1)) - mean) / np.sqrt(variance + 1e-5) * gain + bias

    colour = np.uint8([200, 90, 30])
    x = np.broadcast_to((colour / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], (1, 224, 224, 3))
    x = ndimage.maximum_filter(layer(x, "conv1", "bn1", 4, 7, 2).clip(0), (1, 3, 3, 1))[:, ::2, ::2]
    for stage, block in np.ndindex(4, 2):
        name, filters, stride = f"layer{stage + 1}.{block}", 4 << stage, 2 if stage and not block else 1
        y = layer(x, f"{name}.conv1", f"{name}.bn1", filters, 3, stride).clip(0)
        x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", filters, 1, 2) if stride > 1 else x
        x = (x + layer(y, f"{name}.conv2", f"{name}.bn2", filters, 3, 1)).clip(0)
    state["fc.weight"], state["fc.bias"] = np.float32(random.normal(0, 0.1, (10, 32))), random.random(10, "f")

    network = runpy.run_path(str(ROOT / "examples/resnet18/classify.py"))["ResNet18"](state)
    chances = special.softmax(state["fc.weight"] @ x.mean((0, 1, 2)) + state["fc.bias"])
    np.testing.assert_allclose(network(np.tile(colour, (60, 80, 1))), chances, rtol=1e-3)
