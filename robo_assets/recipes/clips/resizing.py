"""Frames as a clip holds them: planar, square, float32 in [-1, 1]."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Floats = NDArray[np.float32]

_BLOCK_ELEMENTS = 64_000  # rows are blended in blocks that stay in the CPU's cache


def resize_into(rgb: NDArray[Any], planes: Floats) -> None:
    """(H, W, 3) integers to (3, S, S): bilinear, with no antialiasing or aligned corners."""
    height, width, _ = rgb.shape
    size = planes.shape[1]
    above, below, down = _neighbours(height, size)
    left, right, across = _neighbours(width, size)
    left, right = (3 * pixel + np.arange(3)[:, None] for pixel in (left, right))
    scale = np.float32(2 / np.iinfo(rgb.dtype).max)
    step = max(1, _BLOCK_ELEMENTS // (3 * width))
    for start in range(0, size, step):
        block = slice(start, start + step)
        upper, lower = (rgb[row[block]].reshape(-1, 3 * width) for row in (above, below))
        rows = _blend(upper.astype(np.float32), lower.astype(np.float32), down[block, None])
        pixels = _blend(rows.take(left, axis=1), rows.take(right, axis=1), across)
        pixels *= scale
        np.subtract(pixels.swapaxes(0, 1), 1, out=planes[:, block])


def _blend(first: Floats, second: Floats, weight: Floats) -> Floats:
    second -= first
    second *= weight
    second += first
    return second


@lru_cache(maxsize=8)
def _neighbours(source: int, size: int) -> tuple[Indices, Indices, Floats]:
    """The two source pixels around each output pixel, and the second one's weight.

    Positions are rounded to float32 as torch rounds them. Exact ones, as OpenCV takes, differ
    from torch by over 1e-4 at sharp edges in a frame 1,280 pixels wide.
    """
    scale = float(np.float32(source / size))
    centres = (scale * (np.arange(size) + 0.5) - 0.5).clip(0).astype(np.float32)
    first = np.minimum(centres.astype(np.intp), source - 1)
    return first, np.minimum(first + 1, source - 1), (centres - first).astype(np.float32)
