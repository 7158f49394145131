"""Reads the arrays of a replay buffer: signals whole, and pictures a chunk at a time."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from robo_assets.core.findings import Finding
from robo_assets.episode.stream import ReaderOptions, Stream
from robo_assets.formats.depth.values import DepthMap
from robo_assets.formats.picture_arrays import PictureForm, as_rgb
from robo_assets.formats.zarr.arrays import StoredArray
from robo_assets.formats.zarr.files import ARRAY_FILES, StoreFiles, first_chunk_index
from robo_assets.readers.base import Picture, Reader, absent, keep, require_size, signal_rows

_OPEN_ARRAYS = 64
_BLOCKS_BYTES = 128 << 20
_BATCH_BYTES = 8 << 20


class ZarrArrays(ReaderOptions, frozen=True):
    """A position is a row of the whole store.

    The stream's file is the zip. In a folder it is the first array's metadata, and its further
    files are the episode's chunks.
    """

    reader = "zarr"

    keys: Sequence[str]  # such as data/action; side by side
    zeros_recorded: bool = False  # an absent chunk was left out by its writer
    rows_per_file: int = 1  # of a camera
    form: PictureForm = PictureForm()
    bgr: bool = False


class ZarrReader(Reader):
    def __init__(self) -> None:
        self._arrays: LRUCache[tuple[str, str, bool], StoredArray] = LRUCache(_OPEN_ARRAYS)
        self._blocks: LRUCache[tuple[StoredArray, int], NDArray[Any]] = LRUCache(
            _BLOCKS_BYTES, lambda block: block.nbytes
        )

    def close(self) -> None:
        self._arrays.clear()
        self._blocks.clear()

    def rows(self, streams: Sequence[Stream], start: int, stop: int | None) -> list[NDArray[Any]]:
        return [
            signal_rows(stream, [array.rows(start, stop) for array in self._of(stream)])
            for stream in streams
        ]

    def pixels(self, stream: Stream, position: int) -> NDArray[Any]:
        return _as_picture(stream, position, self.stored(stream, position))

    def pictures(
        self, stream: Stream, positions: Sequence[int], findings: list[Finding]
    ) -> Iterator[tuple[int, Picture]]:
        """Where each picture is a chunk, zarr takes half as long if it is asked for many."""
        [array], wanted = self._of(stream), sorted(set(positions))
        are_consecutive = bool(wanted) and wanted[-1] - wanted[0] + 1 == len(wanted)
        if stream.depth or array.rows_per_chunk > 1 or not are_consecutive:
            yield from super().pictures(stream, positions, findings)
            return
        together = max(1, _BATCH_BYTES // array.row_bytes)
        for batch in (wanted[at : at + together] for at in range(0, len(wanted), together)):
            rows = array.rows(batch[0], batch[-1] + 1)
            if len(rows) < len(batch):
                raise absent(stream.path, f"row {batch[-1]} of {array.key}")
            for position, stored in zip(batch, rows, strict=True):
                yield position, _as_picture(stream, position, stored)

    def depth(self, stream: Stream, position: int) -> DepthMap:
        stored = self.stored(stream, position)
        return np.array(stored.reshape(stored.shape[:2]), stream.dtype)

    @classmethod
    def files(cls, stream: Stream, positions: Sequence[int]) -> list[str]:
        if not stream.is_camera:
            return list(stream.paths)
        wanted = {position // stream.options(ZarrArrays).rows_per_file for position in positions}
        start = len(posixpath.dirname(stream.path)) + 1
        chunks = stream.data.further_uris
        return [stream.path, *(one for one in chunks if first_chunk_index(one[start:]) in wanted)]

    def stored(self, stream: Stream, position: int) -> NDArray[Any]:
        """One row. A chunk is unpacked whole for any row in it, so its other rows are kept."""
        [array] = self._of(stream)
        if not 0 <= position < array.shape[0]:
            raise absent(stream.path, f"row {position} of {array.key}")
        per_chunk = array.rows_per_chunk
        rows = max(1, min(per_chunk, _BLOCKS_BYTES // array.row_bytes))
        start = position - position % per_chunk % rows
        if (block := self._blocks.get((array, start))) is None:
            end_of_chunk = (position // per_chunk + 1) * per_chunk
            block = array.rows(start, min(start + rows, end_of_chunk))
            if rows > 1:
                keep(self._blocks, (array, start), block)
        return np.asarray(block[position - start])

    def _of(self, stream: Stream) -> list[StoredArray]:
        options, root = stream.options(ZarrArrays), stream.path
        if posixpath.basename(root) in ARRAY_FILES:
            root = posixpath.dirname(root).removesuffix(f"/{options.keys[0]}")
        arrays, zeros = [], options.zeros_recorded
        for key in options.keys:
            if (root, key, zeros) not in self._arrays:
                array = StoredArray(StoreFiles(root), key, zeros_recorded=zeros)
                self._arrays[root, key, zeros] = array
            arrays.append(self._arrays[root, key, zeros])
        return arrays


def _as_picture(stream: Stream, position: int, stored: NDArray[Any]) -> Picture:
    options = stream.options(ZarrArrays)
    pixels = as_rgb(stored, options.form, bgr=options.bgr)
    require_size(stream, pixels.shape, f"Row {position:,} of {options.keys[0]}")
    return np.array(pixels, order="C")  # a copy, as its block may be used again
