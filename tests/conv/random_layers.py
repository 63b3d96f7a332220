"""Random layers, against sums that share no code with ttlgen. For more: python random_layers.py FIRST COUNT BUILD..."""

import itertools
import json
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from ttlgen.runtime.kernels import kernel_for, recipes
from ttlgen.spec import model

DTYPES = {"float": "f4", "double": "f8", "half": "f2", "bfloat16": "u2", "char": "i1", "uchar": "u1"}
TYPES = "float", "char", "half", ["uchar", "char"], "bfloat16", "uchar", "double", ["char", "uchar"]
FLAGS = {
    "c": "",
    "plain": "",
    "tiled": "-DTTL_CHECKED",
    "generic": "-DTTLGEN_USE_GENERIC",
    "portable": "-march=x86-64",
    "avx2": "-march=x86-64-v3",
    "intel": "-mno-sse4a",  # which reads a flipped copy of bytes
}


def build(keys, how="c"):
    with tempfile.TemporaryDirectory() as folder:
        (spec := Path(folder, "spec.yaml")).write_text(json.dumps({"kernels": {"layer": {"op": "conv", **keys}}}))
        (recipe,) = recipes(model.load(spec))
    with mock.patch.dict(os.environ, CFLAGS=f"-O1 -Wall -Wextra -Werror {FLAGS.get(how, '')}"):
        return kernel_for(recipe, "c" if how in FLAGS else "opencl", as_gpu=how == "gpu")


def windows(keys, axis, size):
    """For each output along an axis, where its taps are."""
    taps = np.arange(keys["window"][axis]) * keys["dilation"][axis]
    stride, padding = keys["stride"][axis], keys["padding"]
    if padding == "same":
        starts = np.arange(0, size, stride)
        return starts[:, None] + taps - max(starts[-1] + taps[-1] + 1 - size, 0) // 2
    before, after = (0, 0) if padding == "valid" else padding[axis::2]
    return np.arange(-before, size + after - taps[-1], stride)[:, None] + taps


def convolved(keys, src, weights):
    (_, height, width, channels), depth = src.shape, weights.shape[-1]
    rows, columns = windows(keys, 1, height)[:, None, :, None], windows(keys, 0, width)[None, :, None, :]
    is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    under = src[:, rows.clip(0, height - 1), columns.clip(0, width - 1)] * is_inside[..., None]
    groups = enumerate(np.split(weights, channels // depth))
    return np.concatenate(
        [np.tensordot(under[..., g * depth :][..., :depth], w, ([3, 4, 5], [1, 2, 3])) for g, w in groups], -1
    )


def requantised(values, multiplier, shift):
    product = (values << shift.clip(0)).astype("i4").astype(int) * multiplier + 2**30 >> 31
    unit = 1 << (-shift).clip(0)
    return np.sign(product) * ((abs(product) + unit // 2) // unit)


def check(seed, how):
    random = np.random.default_rng(seed)

    def any_of(*choices):
        return choices[random.integers(len(choices))]

    def factor(shape, kind):
        """Values and how they are stored. Floats are whole, so that their sums are exact."""
        if "char" in kind:
            ends = np.iinfo(DTYPES[kind])
            values = random.integers(ends.min - 60, ends.max + 60, shape).clip(ends.min, ends.max)
            return values.astype(float), values.astype(ends.dtype)
        values = random.integers(-9, 10, shape).astype("f4")
        return values.astype(float), (values.view("u4") >> 16 if kind == "bfloat16" else values).astype(DTYPES[kind])

    def sizes():
        depth, each = any_of(1, 3, 4, 8, 16, 23, 64, 150), any_of(1, 5, 16, 24, 40, 70)
        counts = (depth, depth * any_of(1, 1, 1, 2, 5)) if groups == "depthwise" else (groups * depth, groups * each)
        reaches = [(taps - 1) * apart + 1 for taps, apart in zip(keys["window"], keys["dilation"], strict=True)]
        width, height = (any_of(0, 1, 6, 13, wide) + (1 if keys["padding"] == "same" else reach)
                         for wide, reach in zip((80, 20), reaches, strict=True))  # fmt: skip
        return dict(zip(("width", "height", "channels", "filters"), (width, height, *counts), strict=True))

    kinds, groups = TYPES[seed % len(TYPES)], ("depthwise", 1, any_of(1, 2, 3))[seed % 3]
    a, b = kinds if isinstance(kinds, list) else (kinds, kinds)
    keys = {
        "type": kinds,
        "groups": groups,
        "plain": how == "plain",
        "zero_points": "char" in a and any_of(True, True, False),
    }
    for key, choices in ("window", (1, 2, 3, 3, 5, 8)), ("stride", (1, 1, 2, 3)), ("dilation", (1, 1, 1, 2, 7)):
        keys[key] = [any_of(*choices), any_of(*choices)]
    keys["padding"] = any_of("same", "same", "valid", random.integers(0, 6, 4).tolist())
    keys["shape"] = {name: size for name, size in sizes().items() if seed % 5 == 4 and any_of(True, True, False)}
    keys["inputs"] = {
        "bias": {"type": "int", "axes": ["channel"]},
        "residual": "short",
        "gain": {"type": "char", "axes": []},
    }
    keys |= {
        "output": any_of("uchar", "short", "int", "long"),
        "compute": "int v = (int)product + bias + residual * gain;",
    }
    rounds, rescales = any_of(0, 0, 1, 7), any_of(True, False)  # a long epilogue takes another way than a short one
    keys["inputs"] |= {"shift": {"type": "char", "axes": ["channel"]}}
    keys["compute"] += " v = requantise(v, 3 << 29, shift);" * rescales + " v ^= v >> 3 & v + 5;" * rounds + " dst = v;"
    if how == "tiled":  # with room for a few of the largest windows
        taps, size = keys["window"][0] * keys["window"][1], np.dtype(DTYPES[a]).itemsize
        span = np.prod([(n - 1) * apart + 1 for n, apart in zip(keys["window"], keys["dilation"], strict=True)])
        keys["local_memory"] = int(
            24000 + 400 * taps + 3 * (span + taps) * size * (5 if groups == "depthwise" else 150)
        )
    kernel = build(keys, how)

    for _ in range(8):
        width, height, channels, filters = (sizes() | keys["shape"]).values()
        if groups == "depthwise" and filters % channels:
            channels, filters = keys["shape"].get("channels", filters), keys["shape"].get("filters", channels)
        depth, batches = 1 if groups == "depthwise" else channels // groups, any_of(1, 1, 2)
        src, stored = factor((batches, height, width + any_of(0, 0, 3), channels), a)
        weights, plain = factor((filters, *keys["window"][::-1], depth), b)
        zeros = int(factor(1, a)[0][0]), any_of(0, int(factor(1, b)[0][0]))
        named = dict(zip(("src_zero", "weights_zero"), zeros, strict=True)) if keys["zero_points"] else {}
        sums = convolved(keys, src[:, :, :width] - named.get("src_zero", 0), weights - named.get("weights_zero", 0))
        shapes = ("bias", (batches, filters), "i4"), ("residual", sums.shape, "i2"), ("gain", (batches,), "i1")
        more = {name: random.integers(-99, 99, shape, dtype) for name, shape, dtype in shapes}
        exact = sums.astype(int) + more["bias"][:, None, None] + more["residual"] * more["gain"][:, None, None, None]
        more["shift"] = random.integers(-3, 0, filters, "i1")
        more["shift"][random.integers(filters)] = any_of(-1, 0, 2)  # the last two take the longer way
        exact = requantised(exact, 3 << 29, more["shift"].astype(int)) if rescales else exact
        for _ in range(rounds):
            exact ^= exact >> 3 & exact + 5
        for given in plain, kernel.pack(weights=plain):
            dst = kernel(src=stored[:, :, :width], weights=given, **named, **more)
            np.testing.assert_array_equal(dst, exact.astype(dst.dtype), f"{seed} {keys} {src.shape} {given.shape}")


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    for seed, how in zip(range(first, first + count), itertools.cycle(sys.argv[3:] or ["c"])):
        check(seed, how)
