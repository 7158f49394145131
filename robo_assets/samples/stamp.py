"""A frame's number, written into its picture so that it survives cropping and compression.

The code is two rows of dark and light cells along the foot of the picture's central square.
"""

import zlib
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

_ROWS, _COLUMNS = 2, 12
_ROW_HEIGHT = 1 / 16  # of the square's side: three pixels at 48
_NUMBER_BITS, _CHECK_BITS = 18, 6
_DARK, _LIGHT = (30, 36, 48), (236, 238, 242)

LARGEST_NUMBER = (1 << _NUMBER_BITS) - 1


def stamp(rgb: NDArray[np.uint8], number: int) -> None:
    """Writes `number` into the picture, in digits and in code."""
    if not 0 <= number <= LARGEST_NUMBER:
        raise ValueError(f"number is {number}; it must lie between 0 and {LARGEST_NUMBER}.")
    height, width = rgb.shape[:2]
    ys, xs = _cell_pixels(height, width)
    cv2.rectangle(rgb, (0, ys[0]), (width, ys[-1] - 1), _DARK, cv2.FILLED)
    word = _with_check(number)
    for bit in range(_ROWS * _COLUMNS):
        if word >> bit & 1:
            row, column = divmod(bit, _COLUMNS)
            rgb[ys[row] : ys[row + 1], xs[column] : xs[column + 1]] = _LIGHT
    side = min(height, width)
    corner = (xs[0] + side // 24, (height - side) // 2 + side // 8)
    font, weight = cv2.FONT_HERSHEY_SIMPLEX, max(1, side // 150)
    cv2.putText(rgb, str(number), corner, font, side / 300, _DARK, weight, cv2.LINE_AA)


def read_number(
    rgb: NDArray[np.uint8],
    *,
    stretched_from: tuple[int, int] | None = None,
    letterboxed_from: tuple[int, int] | None = None,
) -> int:
    """The number in an (H, W, 3) picture that was perhaps scaled or cropped to its centre.

    If it was stretched or padded to another shape, give the (height, width) it was drawn at.
    Raises ValueError where the picture holds no number.
    """
    height, width = rgb.shape[:2]
    drawn_height, drawn_width = stretched_from or letterboxed_from or (height, width)
    scale_y, scale_x = height / drawn_height, width / drawn_width
    if letterboxed_from:
        scale_y = scale_x = min(scale_y, scale_x)
    ys, xs = _cell_edges(drawn_height, drawn_width)
    rows = ((ys[:-1] + ys[1:] - drawn_height) / 2 * scale_y + height / 2).astype(int)
    columns = ((xs[:-1] + xs[1:] - drawn_width) / 2 * scale_x + width / 2).astype(int)
    lit = np.asarray(rgb)[np.ix_(rows, columns)].mean(axis=2).ravel() > 133
    word: int = sum(1 << bit for bit in np.flatnonzero(lit).tolist())
    if word != _with_check(word & LARGEST_NUMBER):
        raise ValueError("The picture holds no frame number.")
    return word & LARGEST_NUMBER


def _with_check(number: int) -> int:
    check = zlib.crc32(number.to_bytes(4)) % (1 << _CHECK_BITS)
    return number | check << _NUMBER_BITS


@lru_cache(maxsize=8)
def _cell_pixels(height: int, width: int) -> list[list[int]]:
    return [np.rint(edges).astype(int).tolist() for edges in _cell_edges(height, width)]


def _cell_edges(height: int, width: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    side = min(height, width)
    ys = (height + side) / 2 - side * _ROW_HEIGHT * np.arange(_ROWS, -1, -1, dtype=np.float64)
    xs = (width - side) / 2 + side / _COLUMNS * np.arange(_COLUMNS + 1, dtype=np.float64)
    return ys, xs
