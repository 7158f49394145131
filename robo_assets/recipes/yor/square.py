"""A frame's central square at the dataset's size, exactly as OpenCV's INTER_AREA gives it."""

from functools import cache
from math import gcd

import numpy as np
from numpy.typing import NDArray

_BAND_BYTES = 400_000  # of floats at a time, to stay in the CPU's cache


def centre_square(frame: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    """(H, W, 3) to a contiguous (size, size, 3)."""
    height, width = frame.shape[:2]
    side = min(height, width)
    top, left = (height - side) // 2, (width - side) // 2
    square = frame[top : top + side, left : left + side]
    common = gcd(side, size)
    if _has_one_answer(side // common, size // common):
        return _average_blocks(square, side // common, size // common)

    import cv2  # 40 MB that the usual sizes never need

    return np.asarray(cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA), np.uint8)


def _has_one_answer(wide: int, narrow: int) -> bool:
    """Whether OpenCV's float32 errors cannot change a pixel when `wide` shrink to `narrow`.

    An exact mean is a multiple of 1 / wide², so with `wide` odd it lies at least 1 / (2 wide²)
    from any half. Each of OpenCV's two passes errs by under (wide / narrow + 6) / 2¹⁷.
    Whole ratios are left to it, as it has a fast path for them.
    """
    return wide > narrow > 1 and wide % 2 == 1 and wide**2 * (wide / narrow + 6) < 2**15


def _average_blocks(square: NDArray[np.uint8], wide: int, narrow: int) -> NDArray[np.uint8]:
    """Two small matrix products, on whole numbers that float32 holds exactly."""
    down, across = _overlaps(wide, narrow)
    side = len(square)
    size = side // wide * narrow
    result = np.empty((size, size, 3), np.uint8)
    blocks = max(1, _BAND_BYTES // (wide * side * 3 * 4))
    for block in range(0, side // wide, blocks):
        band = square[block * wide : (block + blocks) * wide].astype(np.float32, order="C")
        sums = (down @ band.reshape(-1, wide, side * 3)).reshape(-1, wide * 3) @ across
        sums *= 1 / wide**2
        sums += 0.5
        result[block * narrow : (block + blocks) * narrow] = sums.reshape(-1, size, 3)
    return result


@cache
def _overlaps(wide: int, narrow: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """How much of each source pixel falls in each target pixel: for rows, and for RGB columns."""
    fine = np.arange(wide * narrow)
    down = np.zeros((narrow, wide), np.float32)
    np.add.at(down, (fine // wide, fine // narrow), 1)
    return down, np.kron(down.T, np.eye(3)).astype(np.float32, order="C")
