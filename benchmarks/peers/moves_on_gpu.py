"""PyTorch's copies, pads and scales: compiled, and also eager where one call can fill an output that exists."""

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


def scale(src, dst, kind):
    size, mode = tuple(dst.shape[1:3]), kind.replace("nearest", "nearest-exact")

    def resized(src):
        planes = src.permute(0, 3, 1, 2) if src.ndim == 4 else src[:, None]
        result = functional.interpolate(planes.float(), size, mode=mode)
        result = (result if src.is_floating_point() else result.round()).to(src.dtype)
        return result.permute(0, 2, 3, 1).contiguous() if src.ndim == 4 else result[:, 0]

    found = {"torch.compile": in_torch.compiled(resized, src=src)}
    if kind == "bilinear" and src.is_floating_point():
        planes, out = src[None], dst[None]
        found["PyTorch"] = in_torch.eager(lambda: torch._C._nn.upsample_bilinear2d(planes, size, False, out=out))
    return found


def preprocess(src, dst, mean, gain):
    size = tuple(dst.shape[2:])

    def normalised(src):
        planes = functional.interpolate(src.permute(0, 3, 1, 2).float(), size, mode="bilinear")
        return torch.stack([(planes[:, c] - mean[c]) * gain[c] for c in range(3)], 1)

    return {"torch.compile": in_torch.compiled(normalised, src=src)}


JOBS = {job.__name__: job for job in (copy, pad, scale, preprocess)}
