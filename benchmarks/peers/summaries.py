"""OpenCV's histograms and sums over a picture: a call to time, and what makes a comparable result of it."""

import cv2
import numpy as np


def histogram(_, src):
    counts = np.zeros(256, np.float32)
    return lambda: cv2.calcHist([src], [0], None, [256], [0, 256], counts), np.ravel


def integral(_, src):
    sums = np.zeros(np.add(src.shape, 1), np.int32)
    return lambda: cv2.integral(src, sums), lambda result: result[1:, 1:].view(np.uint32)


def mean_and_deviation(_, src):
    return lambda: cv2.meanStdDev(src), list


def column_sums(dst, src):
    return lambda: cv2.reduce(src, 0, cv2.REDUCE_SUM, dst[None]), np.ravel


def total(_, src):
    return lambda: cv2.sumElems(src), lambda sums: sums[0]


def stretch(dst, src):
    return lambda: cv2.normalize(src, dst, 0, 1, cv2.NORM_MINMAX), np.asarray


OPENCV = {peer.__name__: peer for peer in (histogram, integral, mean_and_deviation, column_sums, total, stretch)}
OPENCV["flat_histogram"] = histogram
