"""The peers of `compute` kernels on a CPU. Each is bound to arrays that exist already, so a call only computes."""

import cv2
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from peers import in_halide, libyuv, litert, pipelines, scans, summaries, warps
from peers.litert import Tensor
from timing import back_to_back

BOX_FILTER = 3  # libyuv's kFilterBox
CLAMP = {"borderType": cv2.BORDER_REPLICATE}


def gradients(src, gx, gy, size, depth=cv2.CV_16S):
    if size == 3 and depth == cv2.CV_16S:
        return cv2.spatialGradient(src, gx, gy, 3, **CLAMP)
    return cv2.Sobel(src, depth, 1, 0, gx, size, **CLAMP), cv2.Sobel(src, depth, 0, 1, gy, size, **CLAMP)


def opencv(name, out, src=None, **given):
    dst, like = out[0], lambda dtype: np.zeros(src.shape, dtype)
    match name:
        case "sobel3" | "sobel5" | "scharr":
            return lambda: gradients(src, *out, -1 if name == "scharr" else int(name[-1]))
        case "sobel7":
            gx, gy = like(np.float32), like(np.float32)
            return lambda: gradients(src, gx, gy, 7, cv2.CV_32F)
        case "magnitude":
            gx, gy = like(np.float32), like(np.float32)
            return lambda: cv2.magnitude(*gradients(src, gx, gy, 3, cv2.CV_32F), dst)
        case "harris":
            return lambda: cv2.cornerHarris(src, 3, 3, given["k"], dst, **CLAMP)
        case "gaussian3" | "gaussian5" | "gaussian3_rgb":
            return lambda: cv2.GaussianBlur(src, (int(name[8]),) * 2, 0, dst)
        case "box3":
            return lambda: cv2.blur(src, (3, 3), dst)
        case "unsharp":
            blurred, amount = like(np.uint8), given["amount"]
            return lambda: cv2.addWeighted(src, 1 + amount, cv2.GaussianBlur(src, (5, 5), 0, blurred), -amount, 0, dst)
        case "depthwise3":
            planes = list(zip(src, given["weights"].reshape(-1, 3, 3), dst, strict=True))
            return lambda: [cv2.filter2D(s, -1, w, d, borderType=cv2.BORDER_CONSTANT) for s, w, d in planes] and dst
        case "rgb_to_grey":
            return lambda: cv2.cvtColor(src, cv2.COLOR_RGB2GRAY, dst)
        case "select_uchar":
            return lambda: np.copyto(dst, given["b"]) or cv2.copyTo(given["a"], given["condition"], dst)
        case "cast_float_to_uchar":
            return lambda: cv2.add(src, 0, dst, dtype=cv2.CV_8U)
        case "lookup":
            return lambda: cv2.LUT(src, given["table"], dst)
        case "nv12_to_rgb":
            return lambda: cv2.cvtColorTwoPlane(given["luma"], given["chroma"], cv2.COLOR_YUV2RGB_NV12, dst)
        case "pyramid_down":
            return lambda: cv2.pyrDown(src, dst)
        case "median3":
            return lambda: cv2.medianBlur(src, 3, dst)
        case "erode5":
            square = np.ones((5, 5), np.uint8)
            return lambda: cv2.erode(src, square, dst)
        case "dilate3_rgb":
            return lambda: cv2.dilate(src, None, dst)
        case "laplacian":
            return lambda: cv2.Laplacian(src, cv2.CV_16S, dst)
        case "filter9" | "filter11" | "filter15":
            return lambda: cv2.filter2D(src, -1, given["weights"], dst)
        case "swap_rgba":
            return lambda: cv2.cvtColor(src, cv2.COLOR_RGBA2BGRA, dst)
        case "difference":
            return lambda: cv2.absdiff(given["a"], given["b"], dst)
        case "box5":
            return lambda: cv2.blur(src, (5, 5), dst)
        case "separable7":
            return lambda: cv2.sepFilter2D(src, -1, given["taps"], given["taps"], dst)
        case "outline":
            return lambda: cv2.morphologyEx(src, cv2.MORPH_GRADIENT, None, dst)
        case "sharpen_rgb":
            cross = np.float32([[0, -1, 0], [-1, 5, -1], [0, -1, 0]])
            return lambda: cv2.filter2D(src, -1, cross, dst)
        case "halve_ushort":
            return lambda: cv2.resize(src, dst.shape[::-1], dst, interpolation=cv2.INTER_AREA)
        case "threshold":
            return lambda: cv2.threshold(src, given["level"], 255, cv2.THRESH_BINARY, dst)[1]
        case "blend_rgb":
            return lambda: cv2.addWeighted(given["a"], given["share"], given["b"], 1 - given["share"], 0, dst)
        case "rgb_to_ycrcb":
            return lambda: cv2.cvtColor(src, cv2.COLOR_RGB2YCrCb, dst)
        case "drop_alpha":
            return lambda: cv2.cvtColor(src, cv2.COLOR_RGBA2RGB, dst)
        case "rgb_to_bgra":
            return lambda: cv2.cvtColor(src, cv2.COLOR_RGB2BGRA, dst)
        case "row_mean" | "row_peak":
            column, kind = dst[:, None], cv2.REDUCE_AVG if name == "row_mean" else cv2.REDUCE_MAX
            return lambda: cv2.reduce(src, 1, kind, column)
        case "demosaic":
            return lambda: cv2.cvtColor(src, cv2.COLOR_BayerRGGB2RGB, dst)


def in_libyuv(name, dst, src=None, **given):
    """Its formats are named from the high byte down: RAW lies in memory as RGB, and ARGB as BGRA."""
    conversions = {
        "rgb_to_grey": "RAWToJ400",
        "rgb_to_bgra": "RAWToARGB",
        "swap_rgba": "ARGBToABGR",
        "drop_alpha": "ARGBToRGB24",
    }
    size = dst.shape[1::-1]
    match name:
        case _ if name in conversions:
            return libyuv.bound(conversions[name], src, dst, *size)
        case "nv12_to_rgb":
            return libyuv.bound("NV12ToRAW", given["luma"], given["chroma"], dst, *size)
        case "blend_rgb":
            share = round(256 * given["share"])
            return libyuv.bound("InterpolatePlane", given["b"], given["a"], dst, dst.strides[0], len(dst), share)
        case "halve_ushort":  # whose strides count elements
            source, target = ((plane.ravel(), plane.shape[1], *plane.shape[::-1]) for plane in (src, dst))
            return libyuv.bound("ScalePlane_16", *source, *target, BOX_FILTER)


def xnnpack(name, dst, threads, src=None, scale=1.0, offset=0, beta=1.0, **_):
    along_rows = Tensor(np.int32([1]), is_constant=True)
    match name:
        case "sigmoid":
            return litert.operator("LOGISTIC", [Tensor(src)], Tensor(dst), threads)
        case "gelu":
            return litert.operator("GELU", [Tensor(src)], Tensor(dst), threads, schema.GeluOptionsT(approximate=True))
        case "softmax" | "softmax_half":
            return litert.operator("SOFTMAX", [Tensor(src)], Tensor(dst), threads, schema.SoftmaxOptionsT(beta))
        case "quantise" | "cast_float_to_uchar":
            return litert.operator("QUANTIZE", [Tensor(src)], Tensor(dst, scale, offset), threads)
        case "dequantise":
            return litert.operator("DEQUANTIZE", [Tensor(src, scale, offset)], Tensor(dst), threads)
        case "row_mean":
            return litert.operator("MEAN", [Tensor(src), along_rows], Tensor(dst), threads, schema.ReducerOptionsT())
        case "max_pool_nhwc":
            options = schema.Pool2DOptionsT(schema.Padding.SAME, strideW=2, strideH=2, filterWidth=3, filterHeight=3)
            return litert.operator("MAX_POOL_2D", [Tensor(src[None])], Tensor(dst[None]), threads, options)
        case "row_peak":
            inputs = [Tensor(src, scale), along_rows]
            return litert.operator("REDUCE_MAX", inputs, Tensor(dst, scale), threads, schema.ReducerOptionsT())


def peers(job, given, outputs):
    """A timer and a result for each peer that has this kernel."""
    name, out, found = job.name, list(outputs.values()), {}

    def add(peer, run, result_of=lambda _: out):
        for array in out:
            array.fill(0)
        result = result_of(run())
        found[peer] = (
            back_to_back(run),
            [np.array(a) for a in (result if isinstance(result, list | tuple) else [result])],
        )

    cv2.setNumThreads(job.threads)
    if run := opencv(name, out, **given):
        add("OpenCV", run, lambda returned: returned)
    if peer := (pipelines.OPENCV | scans.OPENCV | summaries.OPENCV | warps.OPENCV).get(name):
        add("OpenCV", *peer(out[0], **given))
    if name == "embedding":
        add("NumPy", warps.embedding(out[0], **given))
    if name in scans.NUMPY:
        add("NumPy", *scans.NUMPY[name](out[0], **given))
    if run := in_libyuv(name, out[0], **given):
        add("libyuv", run)
    if operator := xnnpack(name, out[0], job.threads, **given):
        add("XNNPACK", operator.run, lambda _: operator.result())
    for schedule, run in in_halide.variants(job, given | outputs).items():
        add(f"Halide:{schedule}", run)
    return found
