"""RVL, the run-length code for depth maps of A. D. Wilson (2017), as ROS frames it.

After the width and the height come numbers of three bits to a nibble. They give in turn a count
of zeros, a count of readings, and each of those readings as its difference from the one before.
"""

import numpy as np
from numpy.typing import NDArray

from robo_assets.formats.video.opening import MAX_PIXELS

_MOST_NIBBLES = 11  # of one number


def decode_rvl(data: bytes) -> NDArray[np.uint16] | None:
    """None if it is damaged."""
    words = np.frombuffer(data, "<u4", len(data) // 4)
    if len(words) < 3:
        return None
    width, height = words[:2].tolist()
    numbers = _numbers(words[2:])
    if numbers is None or not 0 < width * height <= MAX_PIXELS:
        return None
    has_reading, is_difference = np.zeros(width * height, bool), np.zeros(len(numbers), bool)
    pixel = at = 0
    while pixel < len(has_reading) and at + 2 <= len(numbers):
        zeros, readings = numbers[at : at + 2].tolist()
        pixel, at = pixel + zeros + readings, at + 2 + readings
        has_reading[pixel - readings : pixel] = is_difference[at - readings : at] = True
    if pixel != len(has_reading) or at > len(numbers):
        return None
    zigzag = numbers[is_difference]
    depth = np.zeros(width * height, np.uint16)
    depth[has_reading] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1)).astype(np.uint16)
    return depth.reshape(height, width)


def _numbers(words: NDArray[np.uint32]) -> NDArray[np.int64] | None:
    """A word's highest nibble comes first. A nibble's highest bit says that more follow."""
    nibbles = ((words[:, None] >> np.arange(28, -1, -4)) & 15).ravel()
    ends = np.flatnonzero(nibbles < 8) + 1
    lengths = np.diff(ends, prepend=0)
    if not len(ends) or lengths.max() > _MOST_NIBBLES:
        return None
    places = np.arange(ends[-1]) - np.repeat(ends - lengths, lengths)
    return np.add.reduceat((nibbles[: ends[-1]] & 7) << (3 * places), ends - lengths)
