"""The linear stencils as cuDNN's convolutions, by the algorithm that it finds fastest.

It gets bytes already converted: to halves where those hold the result, or else to floats. It pads with zeros.
"""

import numpy as np
import torch

import workers
from peers import in_torch


def gaussian(*taps):
    return np.outer(taps, taps) / sum(taps) ** 2


def gradients(smooth, slope):
    return [np.outer(smooth, slope), np.outer(slope, smooth)]


CROSS = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]])
WINDOWS = {
    "sobel3": gradients((1, 2, 1), (-1, 0, 1)),
    "sobel5": gradients((1, 4, 6, 4, 1), (-1, -2, 0, 2, 1)),
    "sobel7": gradients((1, 6, 15, 20, 15, 6, 1), (-1, -4, -5, 0, 5, 4, 1)),
    "scharr": gradients((3, 10, 3), (-1, 0, 1)),
    "gaussian3": [gaussian(1, 2, 1)],
    "gaussian3_rgb": [gaussian(1, 2, 1)] * 3,
    "gaussian5": [gaussian(1, 4, 6, 4, 1)],
    "pyramid_down": [gaussian(1, 4, 6, 4, 1)],
    "box3": [gaussian(1, 1, 1)],
    "box5": [gaussian(1, 1, 1, 1, 1)],
    "laplacian": [CROSS],
    "sharpen_rgb": [np.pad([[1]], 1) - CROSS] * 3,
}


def windows_of(name, given):
    """One for each output, channel or plane."""
    if name == "seven_point":
        windows = given["side"] * (np.abs(np.indices((3, 3, 3)) - 1).sum(0) == 1)
        return [windows + np.pad([[[given["centre"]]]], 1)]
    if name == "depthwise3":
        return given["weights"].reshape(-1, 3, 3)
    if "taps" in given:
        return [np.outer(given["taps"], given["taps"])]
    return [given["weights"]] if "weights" in given else WINDOWS.get(name)


def peers(name, given):
    windows = windows_of(name, given)
    if windows is None or min(given["src"].shape[:2]) <= 14:  # all is near an edge, where zeros give another result
        return {}
    src, windows = in_torch.placed(given["src"]), np.array(windows, np.float32)
    is_bytes, is_rgb, axes = src.dtype == torch.uint8, name.endswith("rgb"), windows.ndim - 1
    dtype = torch.half if is_bytes and np.abs(windows[0]).sum() <= 9 else torch.float
    planes = (src[None].permute(0, 3, 1, 2) if is_rgb else src.view(1, -1, *src.shape[-axes:])).to(dtype)
    weights = in_torch.placed(windows)[:, None].to(dtype)
    geometry = [windows.shape[-1] // 2] * axes, [2 if name == "pyramid_down" else 1] * axes, [1] * axes, planes.shape[1]
    arguments = planes, weights, *geometry, True, False, False  # benchmark, deterministic, allow_tf32

    workers.run_alone()  # the first call times the algorithms
    out, convolve = torch.ops.aten.cudnn_convolution(*arguments), torch.ops.aten.cudnn_convolution.out
    timer, [[result]] = in_torch.eager(lambda: convolve(*arguments, out=out))
    if is_rgb:
        return {"cuDNN": (timer, [result.transpose(1, 2, 0).clip(0, 255)])}
    return {"cuDNN": (timer, list(result) if planes.shape[1] == 1 else [result])}
