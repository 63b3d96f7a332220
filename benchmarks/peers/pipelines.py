"""OpenCV's nearest to each kernel of pipelines.yaml: a call to time, and what makes a comparable result of it."""

import cv2
import numpy as np


def bilateral(dst, src, sigma_colour, sigma_space):
    return lambda: cv2.bilateralFilter(src, 5, sigma_colour, sigma_space, dst), lambda result: result


def canny(dst, src, low, high):
    """It cannot stop before hysteresis, but with the high threshold alone it has no weak edge to follow."""
    return lambda: cv2.Canny(src, high, high, dst), lambda strong: (strong & 1) + (cv2.Canny(src, low, low) & 1)


def bayer_to_rgb(dst, src, black, matrix, curve):
    raw, rgb, linear = np.zeros_like(src), *(np.zeros(dst.shape, np.uint16) for _ in range(2))
    table = np.floor(np.interp(np.arange(65536), 4 * np.arange(256), curve) + 0.5).astype(np.uint8)
    weights = np.column_stack([matrix.reshape(3, 3) / 256, [1 / 1024] * 3])  # so that ties round up

    def run():
        cv2.cvtColor(cv2.subtract(src, black, raw), cv2.COLOR_BayerRGGB2RGB, rgb)
        return cv2.LUT(cv2.transform(rgb, weights, linear), table, dst)

    return run, lambda result: result


def box(dst, src, radius):
    return lambda: cv2.blur(src, (2 * radius + 1,) * 2, dst), lambda result: result


def stereo(dst, left, right, disparities):
    """StereoBM also filters its inputs and refines its result, so the comparable one comes from box filters."""
    matcher, refined = cv2.StereoBM_create(disparities, 9), np.zeros(dst.shape, np.int16)
    matcher.setUniquenessRatio(0)
    matcher.setTextureThreshold(0)

    def matched(_):
        best, padded = np.full(dst.shape, 65535, np.uint16), np.pad(right, ((0, 0), (disparities, 0)), "edge")
        for d in range(disparities):
            moved = padded[:, disparities - d :][:, : left.shape[1]]
            cost = cv2.boxFilter(cv2.absdiff(left, moved), cv2.CV_16U, (9, 9), normalize=False)
            dst[cost < best], best = d, np.minimum(best, cost)
        return dst

    return lambda: matcher.compute(left, right, refined), matched


OPENCV = {peer.__name__: peer for peer in (bilateral, canny, bayer_to_rgb, box, stereo)}
