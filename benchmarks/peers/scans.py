"""The peers of prefix sums, argmax and pooling on a CPU: a call to time, and what makes a comparable result of it."""

import cv2
import numpy as np


def _as_it_is(result):
    return result


def prefix_sum(dst, src):
    return lambda: np.cumsum(src, 1, dst.dtype, dst), _as_it_is


def argmax_in_numpy(dst, src):
    return lambda: src.argmax(1, dst), _as_it_is


def argmax(dst, src):
    found = np.zeros((len(dst), 1), np.int32)
    return lambda: cv2.reduceArgMax(src, 1, found), _as_it_is


def average_pool_nhwc(dst, src):
    return lambda: cv2.resize(src, dst.shape[1::-1], dst, interpolation=cv2.INTER_AREA), _as_it_is


NUMPY = {"prefix_sum_uchar": prefix_sum, "prefix_sum_float": prefix_sum, "argmax": argmax_in_numpy}
OPENCV = {peer.__name__: peer for peer in (argmax, average_pool_nhwc)}
