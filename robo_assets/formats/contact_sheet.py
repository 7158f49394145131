"""A few frames side by side, as a small JPEG."""

from collections.abc import Sequence

import imagecodecs
import numpy as np
from numpy.typing import NDArray

_HEIGHT = 112
_GUTTER = 4


def contact_sheet(frames: Sequence[NDArray[np.uint8]]) -> bytes:
    """`frames` are RGB, (H, W, 3), of any sizes."""
    gutter = np.full((_HEIGHT, _GUTTER, 3), 255, np.uint8)
    tiles = [tile for frame in frames for tile in (gutter, _scaled(frame))]
    return bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(np.hstack(tiles[1:])), level=85))


def _scaled(frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The mean of four samples a pixel: enough for a glance, without loading OpenCV."""
    height, width, _ = frame.shape
    new_width = min(max(1, _HEIGHT * width // height), 4 * _HEIGHT)
    rows = np.arange(2 * _HEIGHT) * height // (2 * _HEIGHT)
    columns = np.arange(2 * new_width) * width // (2 * new_width)
    samples = frame[rows][:, columns].reshape(_HEIGHT, 2, new_width, 2, 3)
    scaled: NDArray[np.uint8] = samples.mean(axis=(1, 3)).astype(np.uint8)
    return scaled
