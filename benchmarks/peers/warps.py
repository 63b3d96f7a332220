"""The peers of warps.yaml. OpenCV's give a call to time, and what makes a comparable result of it."""

import cv2
import numpy as np

_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def _same(result):
    return result


def remap(dst, src, u, v):
    return lambda: cv2.remap(src, u, v, cv2.INTER_LINEAR, dst), _same


def warp(dst, src, m):
    function = cv2.warpAffine if len(m) == 2 else cv2.warpPerspective
    return lambda: function(src, m, dst.shape[1::-1], dst, _FLAGS), _same


def undistort(dst, src, fx, fy, cx, cy, **coefficients):
    """With maps that were made beforehand, as for video. That is quicker than cv2.undistort."""
    camera, lens = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.array([*coefficients.values()])
    return remap(dst, src, *cv2.initUndistortRectifyMap(camera, lens, None, camera, dst.shape[::-1], cv2.CV_32FC1))


def embedding(dst, table, ids):
    return lambda: np.take(table, ids, 0, dst, "clip")


OPENCV = {"remap": remap, "remap_rgb": remap, "undistort": undistort}
OPENCV |= dict.fromkeys(("warp_affine", "warp_affine_rgb", "warp_perspective"), warp)


def in_torch(name, given):
    """grid_sample takes only floats, and coordinates from -1 to 1. It is given them ready."""
    import torch
    from torch.nn import functional

    from peers.in_torch import eager, placed

    if name == "embedding":
        table, ids = placed(given["table"]), placed(given["ids"])
        dst = table.new_empty((len(ids), table.shape[1]))
        return {"PyTorch": eager(lambda: torch.index_select(table, 0, ids, out=dst))}
    if name not in ("remap", "remap_rgb"):
        return {}
    src, (height, width) = placed(given["src"]), given["src"].shape[:2]
    planes = src.reshape(1, height, width, -1).permute(0, 3, 1, 2).float().contiguous()
    grid = torch.stack([placed(given["u"]) * (2 / (width - 1)) - 1, placed(given["v"]) * (2 / (height - 1)) - 1], -1)
    timer, [result] = eager(lambda: functional.grid_sample(planes, grid[None], align_corners=True))
    return {"PyTorch": (timer, [np.rint(np.moveaxis(result[0], 0, -1))])}
