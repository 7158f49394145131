"""A frame's central square at the dataset's size, exactly as OpenCV's INTER_AREA gives it."""

from collections.abc import Callable
from functools import lru_cache, partial
from math import gcd

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

_LARGEST_AVERAGED_SIDE = 1080  # its floats take 14 MB


class CentreSquares:
    """Turns (H, W, 3) frames into contiguous (size, size, 3) pictures, in one thread."""

    def __init__(self, size: int) -> None:
        self._resizer_for = lru_cache(maxsize=1)(partial(_resizer, size=size))

    def of(self, frame: Pixels) -> Pixels:
        height, width = frame.shape[:2]
        side = min(height, width)
        top, left = (height - side) // 2, (width - side) // 2
        return self._resizer_for(side)(frame[top : top + side, left : left + side])


def _resizer(side: int, size: int) -> Callable[[Pixels], Pixels]:
    blocks = gcd(side, size)
    if side <= _LARGEST_AVERAGED_SIDE and _has_one_answer(side // blocks, size // blocks):
        return _BlockMeans(blocks, side // blocks, size // blocks)

    import cv2  # a large library, which the usual sizes never need

    return lambda square: np.asarray(cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA))


def _has_one_answer(wide: int, narrow: int) -> bool:
    """Whether OpenCV's float32 errors cannot change a pixel when `wide` shrink to `narrow`.

    An exact mean is a multiple of 1 / wide², so with `wide` odd it lies at least 1 / (2 wide²)
    from any half. Each of OpenCV's two passes errs by under (wide / narrow + 6) / 2¹⁷.
    Whole ratios are left to it, as it has a fast path for them.
    """
    return wide > narrow > 1 and wide % 2 == 1 and wide**2 * (wide / narrow + 6) < 2**15


class _BlockMeans:
    """Area means as two matrix products, on whole numbers that float32 holds exactly.

    The buffers are kept: fresh ones cost more in page faults than the products do.
    """

    def __init__(self, blocks: int, wide: int, narrow: int) -> None:
        fine = np.arange(wide * narrow)
        self._down = np.zeros((narrow, wide), np.float32)  # overlap of target and source pixels
        np.add.at(self._down, (fine // wide, fine // narrow), 1)
        self._across = np.kron(self._down.T, np.eye(3)).astype(np.float32, order="C")
        self._scale = 1 / wide**2
        side, size = blocks * wide, blocks * narrow
        self._source = np.empty((blocks, wide, side * 3), np.float32)
        self._rows = np.empty((blocks, narrow, side * 3), np.float32)
        self._sums = np.empty((size * blocks, narrow * 3), np.float32)
        self._shape = size, size, 3

    def __call__(self, square: Pixels) -> Pixels:
        self._source.reshape(square.shape)[:] = square
        np.matmul(self._down, self._source, out=self._rows)
        np.matmul(self._rows.reshape(len(self._sums), -1), self._across, out=self._sums)
        self._sums *= self._scale
        return np.rint(self._sums, out=self._sums).astype(np.uint8).reshape(self._shape)
