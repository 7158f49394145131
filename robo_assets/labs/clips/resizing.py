"""Frames as a clip holds them: planar, square, float32 in [-1, 1]."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray


def resize_into(rgb: NDArray[Any], planes: NDArray[np.float32]) -> None:
    """(H, W, 3) integers to (3, S, S): bilinear, with no antialiasing or aligned corners."""
    # Torch rounds the scale to float32. With the exact one, or with IPP, which ignores the one
    # given, sharp edges in a frame 1,280 pixels wide come out over 1e-4 from torch's.
    down, across = (1 / float(np.float32(side / planes.shape[1])) for side in rgb.shape[:2])
    used_ipp = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)
    try:
        resized = cv2.resize(rgb.astype(np.float32, order="C"), None, fx=across, fy=down)
    finally:
        cv2.ipp.setUseIPP(used_ipp)
    for plane, channel in zip(planes, cv2.split(resized), strict=True):
        np.multiply(channel, 2 / np.iinfo(rgb.dtype).max, out=plane)
        plane -= 1
        plane.clip(-1, 1, out=plane)  # rounding may overshoot by one step
