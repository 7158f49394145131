"""Reads the pictures of HDF5 files, a frame or a chunk of frames at a time."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.episodes.record import Hdf5Track
from robo_assets.formats import hdf5

if TYPE_CHECKING:
    from robo_assets.formats.video.colours import RgbConverter

_OPEN_FILES = 8
_OPEN_DATASETS = 64  # of each file
_BLOCKS_BYTES = 64 << 20


class _OpenFiles(LRUCache[str, tuple[hdf5.Node, LRUCache[str, hdf5.Node]]]):
    def popitem(self) -> Any:
        path, (file, _) = item = super().popitem()
        with hdf5.decoding(path):
            file.close()
        return item


class Hdf5Reader:
    def __init__(self) -> None:
        self._files = _OpenFiles(_OPEN_FILES)
        self._blocks: LRUCache[tuple[str, str, int], NDArray[Any]] = LRUCache(
            _BLOCKS_BYTES, lambda block: block.nbytes
        )

    def close(self) -> None:
        while self._files:
            self._files.popitem()
        self._blocks.clear()

    def picture(self, track: Hdf5Track, position: int) -> NDArray[np.uint8]:
        place = f"Frame {position:,} of {track.dataset}"
        with hdf5.decoding(track.path):
            stored = self._row(track, position)
        pixels = self._decoded(track.path, stored, place) if track.encoded else stored
        if track.height and pixels.shape[:2] != (track.height, track.width):
            cause = (
                f"{place} is {pixels.shape[1]} x {pixels.shape[0]}, but the first is "
                f"{track.width} x {track.height}."
            )
            raise BadInput("camera_unusable", track.path, cause, "Write the file again.")
        pixels = pixels[::-1] if track.upside_down else pixels
        if track.bgr:
            import cv2

            return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8)
        # A part of a block is copied, as the block is used again.
        return np.array(pixels, np.uint8, order="C", copy=None if pixels.flags.owndata else True)

    def _row(self, track: Hdf5Track, position: int) -> Any:
        dataset = self._dataset(track)
        if dataset is None or not 0 <= position < len(dataset):
            cause = f"It has no frame {position:,} in {track.dataset}."
            raise BadInput("signal_missing", track.path, cause, "Copy the file again.")
        # A chunk is unpacked whole for any frame in it, so its other frames are kept.
        frame_bytes = math.prod(dataset.shape[1:]) * dataset.dtype.itemsize
        rows = min((dataset.chunks or [1])[0], _BLOCKS_BYTES // frame_bytes)
        if rows <= 1 or dataset.dtype.hasobject:
            return dataset[position]
        start = position - position % rows
        if (block := self._blocks.get(key := (track.path, track.dataset, start))) is None:
            block = self._blocks[key] = dataset[start : start + rows]
        return block[position - start]

    def _dataset(self, track: Hdf5Track) -> hdf5.Node | None:
        if track.path not in self._files:
            self._files[track.path] = hdf5.open_for_frames(track.path), LRUCache(_OPEN_DATASETS)
        file, datasets = self._files[track.path]
        if track.dataset not in datasets:
            datasets[track.dataset] = hdf5.dataset_at(track.path, file, track.dataset)
        return datasets[track.dataset]

    @cached_property
    def _converter(self) -> "RgbConverter":
        from robo_assets.formats.video.colours import RgbConverter

        return RgbConverter()

    def _decoded(self, path: str, stored: Any, place: str) -> NDArray[np.uint8]:
        """Not with OpenCV, which paints over a damaged JPEG without a word."""
        from robo_assets.formats.lerobot.images import decode_image

        return self._converter.picture(decode_image(path, hdf5.unpadded(stored), place))
