"""From a decoded frame to the tensor that a policy takes."""

import math
import weakref
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from robo_assets.formats.depth.format import DepthFormat, DepthUnit
from robo_assets.formats.depth.values import DepthMap, converted
from robo_assets.formats.video.colours import RgbConverter
from robo_assets.sets.letterbox import copy_pixels, letterbox, letterboxed_depth

_DEPTH = DepthFormat("float32", "mm")
_SPARE_BYTES = 256 << 20  # a batch of 64 float32 pictures of 480 x 640


class PictureMaker:
    """Converts to planar RGB, and fits to `size` (height, width) between centred black bars."""

    def __init__(self, size: tuple[int, int] | None, *, uint8: bool) -> None:
        self._size = size
        self._buffers = _Buffers(np.dtype(np.uint8 if uint8 else np.float32))
        self._converter = RgbConverter()

    def tensor(self, frames: Sequence[VideoFrame]) -> torch.Tensor:
        """(len(frames), 3, H, W): uint8, or float32 in [0, 1]."""
        height, width = self._size or (frames[0].height, frames[0].width)
        pictures = self._buffers.take((len(frames), 3, height, width))
        for frame, picture in zip(frames, pictures, strict=True):
            letterbox(picture, frame, self._converter)
        return torch.from_numpy(pictures)

    def depth_tensor(self, depths: Sequence[DepthMap], unit: DepthUnit | None) -> torch.Tensor:
        """(len(depths), 1, H, W) of float32: in mm, as lerobot's, where the unit is known."""
        fitted = [letterboxed_depth(depth, self._size) if self._size else depth for depth in depths]
        return torch.from_numpy(converted(np.stack(fitted), unit, _DEPTH)[:, None])

    def tensor_of_fitted(self, fitted: Sequence[NDArray[np.uint8]]) -> torch.Tensor:
        """The same, from (H, W, 3) pictures that have their size already."""
        pictures = self._buffers.take((len(fitted), 3, *fitted[0].shape[:2]))
        for pixels, picture in zip(fitted, pictures, strict=True):
            copy_pixels(picture, pixels.transpose(2, 0, 1))
        return torch.from_numpy(pictures)


class _Buffers:
    """Lends arrays, and takes each back once nothing refers to it any more.

    The first write to fresh memory faults in every page, which costs as much as decoding.
    """

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype
        self._bytes = 0
        self._spare: deque[memoryview] = deque()

    def take(self, shape: tuple[int, ...]) -> NDArray[Any]:
        size = math.prod(shape) * self._dtype.itemsize
        if size != self._bytes:
            self._bytes, self._spare = size, deque(maxlen=max(1, _SPARE_BYTES // size))
        memory = self._spare.pop() if self._spare else np.empty(size, np.uint8).data
        # Views of `lent` refer to it, not to the memory behind it, as that is no array.
        lent = np.frombuffer(memory, self._dtype)
        weakref.finalize(lent, self._spare.append, memory).atexit = False
        return lent.reshape(shape)
