"""The compute kernels through torch.compile, and the linear stencils through cuDNN too."""

import functools

import torch
from torch.nn import functional

from peers import cudnn, in_torch, warps

BINOMIAL = (1, 4, 6, 4, 1)


def inside(size, reach, border, device):
    at = torch.arange(-reach, size + reach, device=device)
    period = max(2 * size - 2, 1)
    return at.clamp(0, size - 1) if border == "clamp" else torch.minimum(at % period, period - at % period)


def window(src, reach, border="mirror", step=1):
    """Shifted slices of a padded image, which torch fuses best. It pads with zeros, unless all is near an edge."""
    height, width = src.shape[:2]
    if min(height, width) > 14:
        padded = functional.pad(src, (0, 0) * (src.ndim - 2) + (reach,) * 4)
    else:
        padded = src[inside(height, reach, border, src.device)][:, inside(width, reach, border, src.device)]
    padded = padded if padded.is_floating_point() else padded.int()
    offsets = range(2 * reach + 1)
    return [[padded[j : j + height : step, i : i + width : step] for i in offsets] for j in offsets]


def separable(src, across, down=None, **keys):
    rows = zip(down or across, window(src, len(across) // 2, **keys), strict=True)
    return sum(a * d * tap for d, row in rows for a, tap in zip(across, row, strict=True) if a * d)


def gradients(src, smooth=(1, 2, 1), slope=(-1, 0, 1)):
    return separable(src, slope, smooth, border="clamp"), separable(src, smooth, slope, border="clamp")


def short_gradients(*weights):
    return lambda src: tuple(g.short() for g in gradients(src, *weights))


def saturated(value):
    return (value.round() if value.is_floating_point() else value).clamp(0, 255).byte()


def gaussian3(src):
    return ((separable(src, (1, 2, 1)) + 8) >> 4).byte()


def gaussian5(src, step=1):
    return ((separable(src, BINOMIAL, step=step) + 128) >> 8).byte()


def harris(src, k):
    gx, gy = (g.float() / 3060 for g in gradients(src))
    a, b, c = (separable(p, (1, 1, 1)) for p in (gx * gx, gx * gy, gy * gy))
    return a * c - b * b - k * (a + c) ** 2


def least(values):
    return functools.reduce(torch.minimum, values)


def most(values):
    return functools.reduce(torch.maximum, values)


def middle(a, b, c):
    return torch.maximum(torch.minimum(a, b), torch.minimum(torch.maximum(a, b), c))


def around(src, reach):
    return [tap for row in window(src, reach, "clamp") for tap in row]


def median3(src):
    rows = window(src, 1, "clamp")
    low, high = most([least(row) for row in rows]), least([most(row) for row in rows])
    return middle(low, middle(*[middle(*row) for row in rows]), high).byte()


def laplacian(src):
    (_, above, _), (left, centre, right), (_, below, _) = window(src, 1)
    return above + left + right + below - 4 * centre


def filtered(src, weights):
    rows = window(src, len(weights) // 2)
    return sum(weights[j, i] * tap for j, row in enumerate(rows) for i, tap in enumerate(row))


def separable7(src, taps):
    (height, width), padded = src.shape, functional.pad(src, (3,) * 4)
    down = sum(taps[j] * padded[j : j + height] for j in range(7))
    return sum(taps[i] * down[:, i : i + width] for i in range(7))


def seven_point(src, centre, side):
    p, mid = functional.pad(src, (1,) * 6), slice(1, -1)
    ends = (p[end, mid, mid] + p[mid, end, mid] + p[mid, mid, end] for end in (slice(None, -2), slice(2, None)))
    return centre * src + side * sum(ends)


def quarters(src):
    return [src[j::2, i::2] for j in (0, 1) for i in (0, 1)]


def places(src):
    y, x = (torch.arange(size, device=src.device) for size in src.shape)
    return x, y[:, None]


def colours(src, taps):
    (a, above, b), (left, own, right), (c, below, d) = taps
    across, down = (left + right + 1) >> 1, (above + below + 1) >> 1
    cross, corners = (left + right + above + below + 2) >> 2, (a + b + c + d + 2) >> 2
    odd_x, odd_y = (place % 2 == 1 for place in places(src))
    red = torch.where(odd_y, torch.where(odd_x, corners, down), torch.where(odd_x, across, own))
    blue = torch.where(odd_y, torch.where(odd_x, own, across), torch.where(odd_x, down, corners))
    green = torch.where(odd_y, torch.where(odd_x, cross, own), torch.where(odd_x, own, cross))
    return red, green, blue


def camera(src, table):
    r, g, b = colours(src, [[tap.clamp(64, 1023) - 64 for tap in row] for row in window(src.view(torch.short), 1)])
    mixed = 420 * r - 110 * g - 37 * b, 390 * g - 70 * r - 47 * b, 410 * b - 15 * r - 122 * g
    return torch.stack([table[((value + 512) >> 10).clamp(0, 255)] for value in mixed], -1)


def rgb_to_bgra(src):
    channel = torch.arange(4, device=src.device)
    return torch.where(channel == 3, 255, src[..., (2 - channel).clamp(min=0)])


def vignette(src):
    x, y = places(src)
    return saturated(src * (1 - (x / src.shape[1] - 0.5) ** 2 - (y / src.shape[0] - 0.5) ** 2))


def weighted(src, red, green, blue):
    return red * src[..., 0].int() + green * src[..., 1].int() + blue * src[..., 2].int()


def rgb_to_ycrcb(src):
    luma = (weighted(src, 4899, 9617, 1868) + 8192) >> 14
    red, blue = ((((src[..., c] - luma) * gain + 8192) >> 14) + 128 for c, gain in ((0, 11682), (2, 9241)))
    return saturated(torch.stack([luma, red, blue], -1))


def nv12_to_rgb(luma, chroma):
    u, v = (chroma.int() - 128).repeat_interleave(2, 0).repeat_interleave(2, 1).unbind(-1)
    grey = 9539 * (luma.int() - 16).clamp(min=0) + 4096
    return saturated(torch.stack([grey + 13075 * v, grey - 3209 * u - 6660 * v, grey + 16525 * u], -1) >> 13)


KERNELS = {
    "sobel3": short_gradients(),
    "sobel5": short_gradients(BINOMIAL, (-1, -2, 0, 2, 1)),
    "sobel7": lambda src: gradients(src, (1, 6, 15, 20, 15, 6, 1), (-1, -4, -5, 0, 5, 4, 1)),
    "scharr": short_gradients((3, 10, 3)),
    "magnitude": lambda src: sum(g.float() ** 2 for g in gradients(src)).sqrt(),
    "edges": lambda src, gain: saturated(gain * sum(g.abs() for g in gradients(src))),
    "harris": harris,
    "gaussian3": gaussian3,
    "gaussian3_rgb": gaussian3,
    "gaussian5": gaussian5,
    "pyramid_down": lambda src: gaussian5(src, step=2),
    "box3": lambda src: ((separable(src, (1,) * 3) + 4) // 9).byte(),
    "box5": lambda src: ((separable(src, (1,) * 5) + 12) // 25).byte(),
    "unsharp": lambda src, amount: saturated(src + amount * (src.int() - gaussian5(src))),
    "seven_point": seven_point,
    "depthwise3": lambda src, weights: functional.conv2d(src[None], weights.view(-1, 1, 3, 3), None, 1, 1, 1, len(src)),
    "max_pool_uchar": lambda src: most(quarters(src)),
    "max_pool_float": lambda src: most(quarters(src)),
    "halve_ushort": lambda src: ((sum(quarters(src.int())) + 2) >> 2).to(src.dtype),
    "demosaic": lambda src: torch.stack(colours(src, window(src, 1)), -1).byte(),
    "camera": camera,
    "median3": median3,
    "erode5": lambda src: least(around(src, 2)).byte(),
    "dilate3_rgb": lambda src: most(around(src, 1)).byte(),
    "outline": lambda src: (most(around(src, 1)) - least(around(src, 1))).byte(),
    "laplacian": lambda src: laplacian(src).short(),
    "sharpen_rgb": lambda src: saturated(src - laplacian(src)),
    **dict.fromkeys(("filter9", "filter11", "filter15"), filtered),
    "separable7": separable7,
    "rgb_to_grey": lambda src: ((weighted(src, 9798, 19235, 3735) + 16384) >> 15).byte(),
    "rgb_to_ycrcb": rgb_to_ycrcb,
    "nv12_to_rgb": nv12_to_rgb,
    "swap_rgba": lambda src: src[..., (2 - torch.arange(4, device=src.device)) % 4],
    "rgb_to_bgra": rgb_to_bgra,
    "drop_alpha": lambda src: src[..., :3].contiguous(),
    "select_uchar": lambda condition, a, b: torch.where(condition != 0, a, b),
    "cast_float_to_uchar": lambda src: saturated(src),
    "cast_float_to_half": lambda src: src.half(),
    "quantise": lambda src, scale, offset: saturated((src / scale).round() + offset),
    "dequantise": lambda src, scale, offset: (src.float() - offset) * scale,
    "lookup": lambda src, table: table[src.int()],
    "difference": lambda a, b: (a.int() - b).abs().byte(),
    "blend_rgb": lambda a, b, share: saturated(share * a + (1 - share) * b),
    "threshold": lambda src, level: torch.where(src > level, 255, 0).byte(),
    "vignette": vignette,
    "gelu": lambda src: functional.gelu(src, approximate="tanh"),
    "sigmoid": lambda src: src.sigmoid(),
    "softmax": lambda src: src.softmax(-1),
    "softmax_half": lambda src, beta: (beta * src.float()).softmax(-1).half(),
    "log_softmax": lambda src, beta: (beta * src).log_softmax(-1),
    "quantised_softmax": lambda src, beta, scale: saturated(256 * (beta * scale * src.float()).softmax(-1)),
    "layer_norm": lambda src, gamma, beta, epsilon: functional.layer_norm(src, gamma.shape, gamma, beta, epsilon),
    "rms_norm": lambda src, gamma: src * ((src * src).mean(-1, keepdim=True) + 1e-5).rsqrt() * gamma,
    "prefix_sum_uchar": lambda src: src.cumsum(-1, dtype=torch.int32),
    "prefix_sum_float": lambda src: src.cumsum(-1),
    "argmax": lambda src: src.argmax(-1),
    "max_pool_nhwc": lambda src: functional.max_pool2d(src[None].permute(0, 3, 1, 2), 3, 2, 1).permute(0, 2, 3, 1),
    "average_pool_nhwc": lambda src: ((sum(quarters(src.int())) + 2) >> 2).byte(),
    "row_mean": lambda src: src.mean(-1),
    "row_peak": lambda src: src.amax(-1),
    "total": lambda src: src.sum(),
    "stretch": lambda src: (src - src.amin()) / (src.amax() - src.amin()),
    "column_sums": lambda src: src.sum(0),
    "mean_and_deviation": lambda src: torch.std_mean(src.float(), correction=0)[::-1],
    "integral": lambda src: src.cumsum(1, dtype=torch.int32).cumsum(0, dtype=torch.int32),
}
HISTOGRAMS = "histogram", "flat_histogram"


def peers(name, given):
    if name in HISTOGRAMS:  # torch.compile cannot take it, since its size depends on the data
        pixels = in_torch.placed(given["src"]).ravel()
        return {"PyTorch": in_torch.eager(lambda: torch.bincount(pixels, minlength=256))}
    if name not in KERNELS:
        return warps.in_torch(name, given)
    arguments = {key: in_torch.placed(value) for key, value in given.items()}
    timer, outputs = in_torch.compiled(KERNELS[name], **arguments)
    if name == "integral":  # it wraps, and torch cannot sum unsigned words
        outputs = [each.view("uint32") for each in outputs]
    return {"torch.compile": (timer, outputs)} | cudnn.peers(name, given)
