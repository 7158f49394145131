"""Reads HDF5 datasets: signals whole, and pictures a frame or a chunk of frames at a time."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.episode.stream import ReaderOptions, Stream
from robo_assets.formats import hdf5
from robo_assets.formats.depth.values import DepthMap
from robo_assets.formats.picture_arrays import PictureForm, as_rgb
from robo_assets.readers.base import Picture, Reader, absent, require_size

if TYPE_CHECKING:
    from robo_assets.formats.video.colours import RgbConverter

_OPEN_FILES = 8
_OPEN_DATASETS = 64  # of each file
_BLOCKS_BYTES = 64 << 20


class Hdf5Datasets(ReaderOptions, frozen=True):
    reader = "hdf5"

    datasets: Sequence[str]  # side by side
    order: Sequence[int] = ()  # of their columns, where it is not the stored one


class Hdf5Pictures(ReaderOptions, frozen=True):
    reader = "hdf5"

    dataset: str  # (T, H, W, 3), or with an opaque alpha; depth has one channel or no such axis
    encoded: bool = False  # each row is a JPEG or a PNG picture, perhaps padded with zeros
    upside_down: bool = False  # its rows are stored from the bottom up, as OpenGL gives them
    bgr: bool = False  # red and blue are stored in each other's place
    channels_first: bool = False  # the dataset is (T, 3, H, W)
    white: int = 255  # the value of a full channel, which floats may have at 1


class _OpenFiles(LRUCache[str, tuple[hdf5.Node, LRUCache[str, hdf5.Node]]]):
    def popitem(self) -> Any:
        path, (file, _) = item = super().popitem()
        with hdf5.decoding(path):
            file.close()
        return item


class Hdf5Reader(Reader):
    def __init__(self) -> None:
        self._files = _OpenFiles(_OPEN_FILES)
        self._blocks: LRUCache[tuple[str, str, int], NDArray[Any]] = LRUCache(
            _BLOCKS_BYTES, lambda block: block.nbytes
        )

    def close(self) -> None:
        while self._files:
            self._files.popitem()
        self._blocks.clear()

    def rows(self, streams: Sequence[Stream], start: int, stop: int | None) -> list[NDArray[Any]]:
        with hdf5.open_hdf5(streams[0].path) as file:
            return [side_by_side(file, stream, slice(start, stop)) for stream in streams]

    def pixels(self, stream: Stream, position: int) -> Picture:
        path, options = stream.path, stream.options(Hdf5Pictures)
        place = f"Frame {position:,} of {options.dataset}"
        with hdf5.decoding(path):
            stored = self._row(path, options.dataset, position)
        form = PictureForm(options.channels_first, options.white)
        pixels = self._decoded(path, stored, place) if options.encoded else as_rgb(stored, form)
        require_size(stream, pixels.shape, place)
        pixels = pixels[::-1] if options.upside_down else pixels
        if options.bgr:
            import cv2

            return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8)
        # A part of a block is copied, as the block is used again.
        return np.array(pixels, np.uint8, order="C", copy=None if pixels.flags.owndata else True)

    def depth(self, stream: Stream, position: int) -> DepthMap:
        path, options = stream.path, stream.options(Hdf5Pictures)
        place = f"Frame {position:,} of {options.dataset}"
        with hdf5.decoding(path):
            depth: DepthMap = self._row(path, options.dataset, position)
        if options.encoded:
            from robo_assets.formats.depth.images import decode_depth

            depth = decode_depth(path, hdf5.unpadded(depth), place)
        elif depth.ndim == 3:
            depth = depth[0] if options.channels_first else depth[..., 0]
        require_size(stream, depth.shape, place)
        return np.array(depth[::-1] if options.upside_down else depth, stream.dtype, order="C")

    def codec(self, stream: Stream) -> str:
        return "image" if stream.options(Hdf5Pictures).encoded else "raw"

    @classmethod
    def name_in_file(cls, stream: Stream) -> str:
        return stream.options(Hdf5Datasets).datasets[0]

    def _row(self, path: str, name: str, position: int) -> Any:
        dataset = self._dataset(path, name)
        if dataset is None or not 0 <= position < len(dataset):
            cause = f"It has no frame {position:,} in {name}."
            raise BadInput("signal_missing", path, cause, "Copy the file again.")
        # A chunk is unpacked whole for any frame in it, so its other frames are kept.
        frame_bytes = math.prod(dataset.shape[1:]) * dataset.dtype.itemsize
        rows = min((dataset.chunks or [1])[0], _BLOCKS_BYTES // frame_bytes)
        if rows <= 1 or dataset.dtype.hasobject:
            return dataset[position]
        start = position - position % rows
        if (block := self._blocks.get(key := (path, name, start))) is None:
            block = self._blocks[key] = dataset[start : start + rows]
        return block[position - start]

    def _dataset(self, path: str, name: str) -> hdf5.Node | None:
        if path not in self._files:
            self._files[path] = hdf5.open_for_frames(path), LRUCache(_OPEN_DATASETS)
        file, datasets = self._files[path]
        if name not in datasets:
            datasets[name] = hdf5.dataset_at(path, file, name)
        return datasets[name]

    @cached_property
    def _converter(self) -> "RgbConverter":
        from robo_assets.formats.video.colours import RgbConverter

        return RgbConverter()

    def _decoded(self, path: str, stored: Any, place: str) -> NDArray[np.uint8]:
        """Not with OpenCV, which paints over a damaged JPEG without a word."""
        from robo_assets.formats.lerobot.images import decode_image

        return self._converter.picture(decode_image(path, hdf5.unpadded(stored), place))


def side_by_side(file: hdf5.Node, stream: Stream, rows: slice) -> NDArray[Any]:
    """These rows of a signal, from its open file. Text that is not UTF-8 raises ValueError."""
    options, parts = stream.options(Hdf5Datasets), []
    for name in options.datasets:
        if (part := hdf5.array_at(stream.path, file, name)) is None:
            raise absent(stream.path, name)
        parts.append(part.reshape(len(part), -1)[rows])
    shortest = min(map(len, parts))
    values = np.hstack([part[:shortest] for part in parts])
    if stream.dtype == "string":
        return np.asarray(np.frompyfunc(bytes.decode, 1, 1)(values))
    with np.errstate(over="ignore"):  # what does not fit becomes infinite, which sources look for
        return np.ascontiguousarray(
            values[:, list(options.order)] if options.order else values, stream.dtype
        )
