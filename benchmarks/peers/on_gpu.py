"""The kernels through torch.compile. Each is captured as a CUDA graph, so that its time holds no Python."""

import numpy as np
import torch
from torch.nn import functional

REPEATS = 4


def separable(src, across, down, step=1):
    """As shifted slices of a zero-padded image, which torch fuses best."""
    (height, width), reach = src.shape, len(across) // 2
    padded = functional.pad(src, (reach,) * 4)
    padded = padded if padded.is_floating_point() else padded.int()
    weights = {(j, i): a * d for j, d in enumerate(down) for i, a in enumerate(across) if a * d}
    return sum(weight * padded[j : j + height : step, i : i + width : step] for (j, i), weight in weights.items())


def gradients(src):
    return separable(src, (-1, 0, 1), (1, 2, 1)), separable(src, (1, 2, 1), (-1, 0, 1))


def harris(src, k):
    gx, gy = (g.float() / 3060 for g in gradients(src))
    a, b, c = (separable(p, (1, 1, 1), (1, 1, 1)) for p in (gx * gx, gx * gy, gy * gy))
    return a * c - b * b - k * (a + c) ** 2


def nv12_to_rgb(luma, chroma):
    u, v = (chroma.int() - 128).repeat_interleave(2, 0).repeat_interleave(2, 1).unbind(-1)
    grey = 9539 * (luma.int() - 16).clamp(min=0) + 4096
    return (
        (torch.stack([grey + 13075 * v, grey - 3209 * u - 6660 * v, grey + 16525 * u], -1) >> 13).clamp(0, 255).byte()
    )


def max_pool(src):
    return torch.maximum(torch.maximum(src[::2, ::2], src[::2, 1::2]), torch.maximum(src[1::2, ::2], src[1::2, 1::2]))


BINOMIAL = (1, 4, 6, 4, 1)
KERNELS = {
    "sobel3": lambda src: tuple(g.short() for g in gradients(src)),
    "magnitude": lambda src: sum(g.float() ** 2 for g in gradients(src)).sqrt(),
    "harris": harris,
    "gaussian3": lambda src: ((separable(src, (1, 2, 1), (1, 2, 1)) + 8) >> 4).byte(),
    "gaussian5": lambda src: ((separable(src, BINOMIAL, BINOMIAL) + 128) >> 8).byte(),
    "depthwise3": lambda src, weights: functional.conv2d(src[None], weights.view(-1, 1, 3, 3), None, 1, 1, 1, len(src)),
    "rgb_to_grey": lambda src: (
        (9798 * src[..., 0].int() + 19235 * src[..., 1].int() + 3735 * src[..., 2].int() + 16384) >> 15
    ).byte(),
    "select_uchar": lambda condition, a, b: torch.where(condition != 0, a, b),
    "cast_float_to_uchar": lambda src: src.round().clamp(0, 255).byte(),
    "cast_float_to_half": lambda src: src.half(),
    "dequantise": lambda src, scale, offset: (src.float() - offset) * scale,
    "lookup": lambda src, table: table[src.int()],
    "softmax": lambda src: src.softmax(-1),
    "softmax_half": lambda src, beta: (beta * src.float()).softmax(-1).half(),
    "layer_norm": lambda src, gamma, beta, epsilon: functional.layer_norm(src, gamma.shape, gamma, beta, epsilon),
    "nv12_to_rgb": nv12_to_rgb,
    "max_pool_uchar": max_pool,
    "max_pool_float": max_pool,
    "pyramid_down": lambda src: ((separable(src, BINOMIAL, BINOMIAL, 2) + 128) >> 8).byte(),
}


def peers(name, given):
    if name not in KERNELS:
        return {}
    arguments = {k: torch.from_numpy(v).cuda() if isinstance(v, np.ndarray) else v for k, v in given.items()}
    compiled = torch.compile(KERNELS[name], dynamic=False)
    result = compiled(**arguments)
    graph, start, end = torch.cuda.CUDAGraph(), *(torch.cuda.Event(enable_timing=True) for _ in range(2))
    with torch.cuda.graph(graph):
        for _ in range(REPEATS):
            compiled(**arguments)

    def timer(keep_alive=arguments):
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) * 1e-3 / REPEATS

    return {
        "torch.compile": (timer, [part.cpu().numpy() for part in (result if isinstance(result, tuple) else [result])])
    }
