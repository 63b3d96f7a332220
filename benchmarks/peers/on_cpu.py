"""OpenCV, NumPy and SciPy, each writing into outputs that exist already where it can."""

import cv2
import numpy as np
from scipy import ndimage, special

from peers import in_halide
from timing import back_to_back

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
            return lambda: cv2.erode(src, np.ones((5, 5), np.uint8), dst)
        case "dilate3_rgb":
            return lambda: cv2.dilate(src, None, dst)
        case "laplacian":
            return lambda: cv2.Laplacian(src, cv2.CV_16S, dst)
        case "filter9":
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
        case "demosaic":
            return lambda: cv2.cvtColor(src, cv2.COLOR_BayerRGGB2RGB, dst)


def numpy(name, out, src=None, **given):
    dst = out[0]
    match name:
        case "seven_point":
            weights = ndimage.generate_binary_structure(3, 1) * given["side"]
            weights[1, 1, 1] = given["centre"]
            return lambda: ndimage.correlate(src, weights, dst, mode="constant")
        case "cast_float_to_half":
            return lambda: np.copyto(dst, src) or dst
        case "dequantise":
            offset, scale = np.float32(given["offset"]), np.float32(given["scale"])
            return lambda: np.multiply(np.subtract(src, offset, dst), scale, dst)
        case "gelu":
            return lambda: 0.5 * src * (1 + np.tanh(0.7978846 * (src + 0.044715 * src * src * src)))
        case "sigmoid":
            return lambda: np.reciprocal(np.add(np.exp(np.negative(src, dst), dst), 1, dst), dst)
        case "row_mean":
            return lambda: np.einsum("ij->i", src) / src.shape[1]
        case "row_peak":
            return lambda: src.max(1, out=dst)
        case "softmax" | "log_softmax":
            return lambda: getattr(special, name)(src, axis=-1)


def peers(name, given, out, threads):
    """A timer and a result for each peer that has this kernel."""
    cv2.setNumThreads(threads)
    runs = {"OpenCV": opencv(name, out, **given), "NumPy/SciPy": numpy(name, out, **given)}
    runs |= in_halide.variants(name, given, out, threads)

    def result_of(run):
        for array in out:
            array.fill(0)
        return np.array(run()) if len(out) == 1 else list(map(np.array, run()))

    return {peer: (back_to_back(run), result_of(run)) for peer, run in runs.items() if run}
