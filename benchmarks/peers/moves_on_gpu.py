"""PyTorch's copies, pads and scales: compiled, and also eager where one call can fill an output that exists."""

import numpy as np
import torch
from torch.nn import functional

from peers import in_torch


def peers(case, threads):
    return JOBS[case.job](in_torch.placed(case.memory), in_torch.placed(case.dst), *case.how)


def copy(memory, dst, index, order):
    src = memory[index].permute(order)
    return {
        "torch.compile": in_torch.compiled(lambda memory: memory[index].permute(order).contiguous(), memory=memory),
        "PyTorch": in_torch.eager(lambda: dst.copy_(src)),
    }


def pad(src, dst, border, margin):
    mode, margins = {"zero": "constant", "mirror": "reflect"}[border], [margin] * 4
    found = {"torch.compile": in_torch.compiled(lambda src: functional.pad(src, margins, mode), src=src)}
    if border == "mirror":
        found["PyTorch"] = in_torch.eager(lambda: torch._C._nn.reflection_pad2d(src, margins, out=dst))
    return found


def scale(src, dst, kind, antialias=False):
    size, mode = tuple(dst.shape[1:3]), kind.replace("nearest", "nearest-exact")

    def resized(src):
        planes = src.permute(0, 3, 1, 2) if src.ndim == 4 else src[:, None]
        result = functional.interpolate(planes.float(), size, mode=mode, antialias=antialias)
        if kind == "bicubic" and not src.is_floating_point():
            result = result.clamp(0, 255)
        result = (result if src.is_floating_point() else result.round()).to(src.dtype)
        return result.permute(0, 2, 3, 1).contiguous() if src.ndim == 4 else result[:, 0]

    found = {"torch.compile": in_torch.compiled(resized, src=src)}
    if kind == "bilinear" and src.is_floating_point():
        planes, out = src[None], dst[None]
        found["PyTorch"] = in_torch.eager(lambda: torch._C._nn.upsample_bilinear2d(planes, size, False, out=out))
    return found


def antialiased(src, dst, kind):
    """PyTorch has no Lanczos filter on a GPU, so that is two products with the matrices of its weights."""
    if kind != "lanczos":
        return scale(src, dst, kind, antialias=True)

    def resized(src, down, across):
        rows = (down @ src.flatten(2).float()).unflatten(2, (-1, 3))
        return (rows.transpose(2, 3) @ across.T).transpose(2, 3).clamp(0, 255).round().to(src.dtype).contiguous()

    down, across = (in_torch.placed(lanczos_weights(src.shape[axis], dst.shape[axis])) for axis in (1, 2))
    return {"torch.compile": in_torch.compiled(resized, src=src, down=down, across=across)}


def lanczos_weights(n, m):
    t = (np.arange(n) + 0.5 - (np.arange(m)[:, None] + 0.5) * n / m) / max(n / m, 1)
    weights = np.sinc(t) * np.sinc(t / 3) * (abs(t) < 3)
    return np.float32(weights / weights.sum(1, keepdims=True))


def preprocess(src, dst, mean, gain):
    size = tuple(dst.shape[2:])

    def normalised(src):
        planes = functional.interpolate(src.permute(0, 3, 1, 2).float(), size, mode="bilinear")
        return torch.stack([(planes[:, c] - mean[c]) * gain[c] for c in range(3)], 1)

    return {"torch.compile": in_torch.compiled(normalised, src=src)}


JOBS = {job.__name__: job for job in (copy, pad, scale, antialiased, preprocess)}
