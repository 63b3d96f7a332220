"""Prints the five likeliest ImageNet classes of a picture, from ResNet-18 in ttlgen's kernels alone.

It needs the packages huggingface_hub, pillow and safetensors.
"""

import argparse
import functools
from pathlib import Path

import numpy as np

import ttlgen

MODEL, SIDE, CROP = "timm/resnet18.a1_in1k", 224, 0.95
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
BLOCKS = [f"layer{stage}.{block}" for stage in range(1, 5) for block in range(2)]


def download():
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    return load_file(hf_hub_download(MODEL, "model.safetensors"))


class ResNet18:
    """`state` has PyTorch's names for the weights. On OpenCL, every array stays on the device."""

    def __init__(self, state, target="c"):
        self.kernels, self.state = ttlgen.load(Path(__file__).with_name("resnet18.yaml"), target), state
        self.placed = np.asarray
        if target == "opencl":
            from pyopencl.array import to_device

            self.placed = lambda array: to_device(ttlgen.default_queue(), np.ascontiguousarray(array))
        self.stem, self.blocks = self.layer("stem", "conv1", "bn1"), [self.block(name) for name in BLOCKS]
        self.head = {"b": self.kernels["logits"].pack(b=state["fc.weight"].T), "bias": self.placed(state["fc.bias"])}

    def layer(self, kernel, conv, norm):
        """A batch normalisation folds into the weights and a bias."""
        state, kernel = self.state, self.kernels[kernel]
        gain = state[f"{norm}.weight"] / np.sqrt(state[f"{norm}.running_var"] + 1e-5)
        weights = state[f"{conv}.weight"].transpose(0, 2, 3, 1) * gain[:, None, None, None]
        bias = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * gain
        return functools.partial(kernel, weights=kernel.pack(weights=weights), bias=self.placed(bias))

    def block(self, name):
        halves = f"{name}.downsample.0.weight" in self.state
        first = self.layer(f"first_by_{1 + halves}", f"{name}.conv1", f"{name}.bn1")
        second = self.layer("second", f"{name}.conv2", f"{name}.bn2")
        shortcut = self.layer("shortcut", f"{name}.downsample.0", f"{name}.downsample.1") if halves else lambda src: src
        return lambda src: second(src=first(src=src), residual=shortcut(src=src))

    def prepared(self, picture):
        """The middle of an RGB picture, as the network takes it."""
        side = round(min(picture.shape[:2]) * CROP)
        top, left = ((size - side) // 2 for size in picture.shape[:2])
        src, dst = self.placed(picture[top : top + side, left : left + side]), np.empty((SIDE, SIDE, 3), np.float32)
        return self.kernels["prepare"](src=src, dst=self.placed(dst), mean=255 * MEAN, gain=1 / (255 * DEVIATION))

    def logits(self, prepared):
        features = self.kernels["max_pool"](src=self.stem(src=prepared))
        for block in self.blocks:
            features = block(features)
        average = self.kernels["average"](src=features.reshape(-1, features.shape[-1]))
        return self.kernels["logits"](a=average.reshape(1, -1), **self.head)

    def __call__(self, picture):
        chances = self.kernels["softmax"](src=self.logits(self.prepared(picture)))
        return (chances if isinstance(chances, np.ndarray) else chances.get())[0]


if __name__ == "__main__":
    from PIL import Image

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--target", choices=("c", "opencl"), default="c")
    options = parser.parse_args()
    chances = ResNet18(download(), options.target)(np.asarray(Image.open(options.picture).convert("RGB")))
    for index in np.argsort(-chances)[:5]:
        print(f"class {index:3}: {chances[index]:.1%}")
