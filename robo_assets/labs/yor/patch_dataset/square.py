"""A frame's central square at the dataset's size, exactly as OpenCV's INTER_AREA gives it."""

from collections.abc import Callable
from functools import lru_cache, partial
from math import gcd

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]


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
    if _rounding_is_exact(side // blocks, size // blocks):
        return _BlockMeans(blocks, side // blocks, size // blocks)

    import cv2  # a large library, which the usual sizes never need

    return lambda square: np.asarray(cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA))


def _rounding_is_exact(wide: int, narrow: int) -> bool:
    """Whether OpenCV's float32 errors cannot change a pixel when `wide` shrink to `narrow`.

    An exact mean is a multiple of 1 / wide², so with `wide` odd it lies at least 1 / (2 wide²)
    from any half. Each of OpenCV's two passes errs by under (wide / narrow + 6) / 2¹⁷.
    Whole ratios are left to it, as it has a fast path for them.
    """
    return wide > narrow > 1 and wide % 2 == 1 and wide**2 * (wide / narrow + 6) < 2**15


class _BlockMeans:
    """Area means as matrix products, up to twice as fast as OpenCV and with smaller errors.

    Each block of `wide` pixels shrinks to `narrow` by the same weights, so one step makes the
    same row of every block. The buffers are kept: fresh ones cost more than the products do.
    """

    def __init__(self, blocks: int, wide: int, narrow: int) -> None:
        fine = np.arange(wide * narrow)
        overlaps = np.zeros((narrow, wide), np.float32)  # of target and source pixels
        np.add.at(overlaps, (fine // wide, fine // narrow), 1)
        self._down = [(row * wide // narrow, np.trim_zeros(overlaps[row])) for row in range(narrow)]
        self._across = (np.kron(overlaps.T, np.eye(3)) / wide**2).astype(np.float32, order="C")
        self._blocks, self._side, self._size = blocks, blocks * wide, blocks * narrow
        most = max(len(weights) for _, weights in self._down)
        self._source = np.empty((most, blocks, self._side, 3), np.float32)
        self._rows = np.empty(blocks * self._side * 3, np.float32)
        self._means = np.empty((blocks * blocks, narrow * 3), np.float32)

    def __call__(self, square: Pixels) -> Pixels:
        rows_of_blocks = square.reshape(self._blocks, -1, self._side, 3).swapaxes(0, 1)
        picture = np.empty((self._blocks, len(self._down), self._size * 3), np.uint8)
        for row, (first, weights) in enumerate(self._down):
            source = self._source[: len(weights)]
            source[:] = rows_of_blocks[first : first + len(weights)]
            np.matmul(weights, source.reshape(len(weights), -1), out=self._rows)
            np.matmul(self._rows.reshape(len(self._means), -1), self._across, out=self._means)
            picture[:, row] = np.rint(self._means, out=self._means).reshape(self._blocks, -1)
        return picture.reshape(self._size, self._size, 3)
