"""The few pixels of a frame by which its picture is judged."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from robo_assets.checks.lazy_numpy import np

if TYPE_CHECKING:
    from numpy.typing import NDArray

# RGB from 0 to 255. The type is signed, so that one thumbnail can be subtracted from another.
Thumbnail: TypeAlias = "NDArray[np.int16]"

THUMBNAIL_SIDE = 32  # pixels; a larger picture gives from this to twice as many
BLACK_LEVEL = 24  # of 255; video's own black is 16
BLACK_PIXELS = 0.99
COPY_MEAN_CHANGE = 1.0
COPY_PEAK_CHANGE = 12


def thumbnail_of(picture: NDArray[np.uint8]) -> Thumbnail:
    """Evenly spaced pixels of (H, W, 3)."""
    down, across = (max(1, side // THUMBNAIL_SIDE) for side in picture.shape[:2])
    return picture[down // 2 :: down, across // 2 :: across].astype(np.int16, order="C")


def is_black(thumbnail: Thumbnail) -> bool:
    return bool(np.count_nonzero(thumbnail <= BLACK_LEVEL) >= BLACK_PIXELS * thumbnail.size)


def is_copy(before: Thumbnail, after: Thumbnail) -> bool:
    """Whether they differ by no more than lossy video makes one picture differ from itself."""
    if before.shape != after.shape:
        return False
    change = np.abs(after - before)
    return bool(change.max() <= COPY_PEAK_CHANGE and change.sum() <= COPY_MEAN_CHANGE * change.size)
