"""The copies, pads and scales of NumPy, OpenCV, libyuv, XNNPACK, cykooz.resizer and Pillow."""

import functools

import cv2
import cykooz_resizer as resizer
import numpy as np
from PIL import Image

from peers import libyuv, litert
from timing import back_to_back


def peers(case, threads):
    """A job gives calls that fill dst, and operators that keep an output of their own."""
    cv2.setNumThreads(threads)
    found = {}
    for name, peer in JOBS[case.job](case.memory, case.dst, threads, *case.how):
        run, result = peer if isinstance(peer, litert.Operator) else (peer, case.dst.copy)
        case.dst.fill(0)
        run()
        found[name] = back_to_back(run), [result().reshape(-1).view(case.dst.dtype)]
    return found


def on_bytes(name, src, dst, numbers, threads):
    """XNNPACK moves any type as its bytes."""
    inputs = litert.Tensor(src.view(np.uint8), 1.0), litert.Tensor(np.int32(numbers), is_constant=True)
    return litert.operator(name, inputs, litert.Tensor(dst.view(np.uint8), 1.0), threads)


def copy(memory, dst, threads, index, order):
    if memory.dtype == np.float16:  # OpenCV does not transpose halves
        memory, dst = memory.view(np.uint16), dst.view(np.uint16)
    src, is_bytes = memory[index].transpose(order), memory.itemsize == 1
    yield "NumPy", lambda: np.copyto(dst, src)
    if index is ...:
        yield "XNNPACK", on_bytes("TRANSPOSE", memory[..., None], dst[..., None], (*order, len(order)), threads)
    match order:
        case (0, 1) if src.strides[1] == src.itemsize:
            yield "libyuv", libyuv.bound("CopyPlane", src, dst, dst.strides[0], len(dst))
        case (1, 0) | (1, 0, 2):
            yield "OpenCV", lambda: cv2.transpose(memory, dst)
            if is_bytes and memory.ndim == 2:
                yield "libyuv", libyuv.bound("TransposePlane", memory, dst, *dst.shape)
        case (2, 0, 1):
            planes = list(dst)
            yield "OpenCV", lambda: cv2.split(memory, planes)
            if is_bytes:
                yield "libyuv", libyuv.bound("SplitRGBPlane", memory, *planes, *planes[0].shape[::-1])
        case (1, 2, 0):
            planes = list(memory)
            yield "OpenCV", lambda: cv2.merge(planes, dst)
            if is_bytes:
                yield "libyuv", libyuv.bound("MergeRGBPlane", *planes, dst, *planes[0].shape[::-1])


def pad(src, dst, threads, border, margin):
    kind = {"zero": cv2.BORDER_CONSTANT, "mirror": cv2.BORDER_REFLECT_101}[border]
    if src[0].size > 1000:  # or else the loop over planes is all that is timed
        planes = list(zip(src, dst, strict=True))
        yield "OpenCV", lambda: [cv2.copyMakeBorder(plane, *[margin] * 4, kind, out) for plane, out in planes]
    if border == "zero":
        inside = dst[:, margin:-margin, margin:-margin]
        yield "NumPy", lambda: (dst.fill(0), np.copyto(inside, src))
        yield "XNNPACK", on_bytes("PAD", src, dst, [[0, 0], [margin] * 2, [margin * src.itemsize] * 2], threads)


def scale(src, dst, threads, kind):
    [picture], [out] = src, dst
    size, new_size = picture.shape[1::-1], out.shape[1::-1]
    flag, yuv_filter, algorithm = {
        "nearest": (cv2.INTER_NEAREST_EXACT, 0, resizer.ResizeAlg.nearest()),
        "bilinear": (cv2.INTER_LINEAR, 2, interpolation(resizer.FilterType.bilinear)),
        "bicubic": (cv2.INTER_CUBIC, None, interpolation(resizer.FilterType.catmull_rom)),
        "area": (cv2.INTER_AREA, 3, resizer.ResizeAlg.convolution(resizer.FilterType.box)),
    }[kind]
    yield "OpenCV", lambda: cv2.resize(picture, new_size, out, interpolation=flag)
    is_grey = picture.dtype == np.uint8 and picture.ndim == 2
    if is_grey and yuv_filter is not None and max(size) < 1 << 15:  # its positions have 16 whole bits
        yield "libyuv", libyuv.bound("ScalePlane", picture, *size, out, *new_size, yuv_filter)
    yield "cykooz.resizer", by_resizer(picture, new_size, algorithm, threads)


def antialiased(src, dst, threads, kind):
    """OpenCV has no such filter. Pillow allocates its output, and has one thread."""
    [picture], new_size = src, dst.shape[2:0:-1]
    algorithm = resizer.ResizeAlg.convolution(resizer.FilterType[kind.replace("lanczos", "lanczos3")])
    yield "cykooz.resizer", by_resizer(picture, new_size, algorithm, threads)
    resize = functools.partial(Image.fromarray(picture).resize, new_size, Image.Resampling[kind.upper()])
    yield "Pillow", litert.Operator(resize, lambda: np.asarray(resize()))


def by_resizer(picture, new_size, algorithm, threads):
    size = picture.shape[1::-1]
    pixel = resizer.PixelType[("U8" if picture.dtype == np.uint8 else "F32") + "x3" * (picture.ndim == 3)]
    source, target = resizer.ImageData(*size, pixel, picture.tobytes()), resizer.ImageData(*new_size, pixel)
    pool = resizer.ResizerThreadPool(threads) if threads > 1 else None
    resize, options = resizer.Resizer().resize, resizer.ResizeOptions(algorithm, thread_pool=pool)
    return litert.Operator(
        lambda: resize(source, target, options), lambda: np.frombuffer(target.get_buffer(), np.uint8)
    )


def interpolation(filter_type):
    """With no anti-aliasing. The package has this algorithm, but no constructor for it."""
    algorithm = resizer.ResizeAlg.convolution(filter_type)
    algorithm._algorithm = resizer.Algorithm.interpolation
    return algorithm


def preprocess(src, dst, threads, mean, gain):
    """In steps, since OpenCV's `blobFromImages` allocates between them."""
    size = dst.shape[:1:-1]
    small, planes = np.empty((*dst.shape[2:], 3), np.uint8), list(np.empty(dst.shape[1:], np.uint8))

    def run():
        for picture, outs in zip(src, dst, strict=True):
            cv2.split(cv2.resize(picture, size, small), planes)
            for plane, out, m, g in zip(planes, outs, mean, gain, strict=True):
                cv2.addWeighted(plane, g, plane, 0, -m * g, out, cv2.CV_32F)

    yield "OpenCV", run


JOBS = {job.__name__: job for job in (copy, pad, scale, antialiased, preprocess)}
