"""From a strip's rows of pixels to its frames' planes, one band of rows at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from robo_assets.checks.check import EpisodeData, WatchedCamera
from robo_assets.checks.runner import Monitors, run_checks
from robo_assets.checks.thumbnails import THUMBNAIL_SIDE
from robo_assets.episode.record import Episode
from robo_assets.formats.png.chunks import Header
from robo_assets.formats.png.decoding import read_bands
from robo_assets.formats.pt.tensors import PtWriter
from robo_assets.labs.strips.cutting import FRAME_SIDE, Piece
from robo_assets.labs.strips.shards import SHARD_KEY, Shard, StripQuality

_GROUP = 8  # frames split into planes at once: four times as fast as one by one, and in cache
_GRID_STEP = FRAME_SIDE // THUMBNAIL_SIDE
_GRID_LINES = np.arange(_GRID_STEP // 2, FRAME_SIDE, _GRID_STEP)


def decode_into_shards(
    path: Path, header: Header, band_rows: int, targets: Sequence[tuple[Shard, Piece, Path]]
) -> StripQuality:
    count = header.width // FRAME_SIDE
    thumbnails = np.empty((count, THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3), np.uint8)
    for top, band in read_bands(path, header, band_rows):
        frames = band.reshape(len(band), count, FRAME_SIDE, 3).swapaxes(0, 1)
        for line, row in enumerate(_GRID_LINES - top):
            if 0 <= row < len(band):
                thumbnails[:, line] = _eight_bits(frames[:, row].take(_GRID_LINES, axis=1))
        for shard, piece, folder in targets:
            with shard.open(folder) as writer:
                _BandWriter(writer, shard.size, top, len(band)).write_piece(band, piece)
    monitors = Monitors()
    for frame, thumbnail in enumerate(thumbnails):
        monitors.see(thumbnail, frame)
    watched = WatchedCamera(name="image", path="", fps=monitors.fps, summaries=monitors.summaries())
    quality = run_checks(EpisodeData(Episode(num_steps=count), is_simulated=True), [watched])
    return StripQuality(quality.facts, quality.findings)


def _eight_bits(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels / 257).astype(np.uint8)


class _BandWriter:
    """Writes those rows of each output frame that one band of the strip decides."""

    def __init__(self, writer: PtWriter, size: int, top: int, rows: int) -> None:
        self._writer = writer
        self._size = size
        self._source_rows = slice(top, top + rows)
        # An output row blends the two source rows around its centre. Bands share a row, so both
        # lie in one band, and what the rest of the canvas holds does not matter.
        centres = ((np.arange(size) + 0.5) * FRAME_SIDE / size - 0.5).clip(0, FRAME_SIDE - 1)
        self._first = int(np.count_nonzero(centres < top))
        self._end = int(np.count_nonzero(centres <= top + rows - 1))
        # The first band writes whole frames, for later ones to fill in: small writes into
        # pages that exist cost a third of those into holes.
        height = self._end - self._first if self._first else size
        self._planes = np.zeros((_GROUP, 3, height, size), np.uint8)
        self._canvas = np.zeros((FRAME_SIDE, FRAME_SIDE, 3), np.uint8)

    def write_piece(self, band: NDArray[Any], piece: Piece) -> None:
        if self._first == self._end:
            return
        for done in range(0, piece.frames, _GROUP):
            count = min(_GROUP, piece.frames - done)
            left = (piece.strip_start + done) * FRAME_SIDE
            pixels = _eight_bits(band[:, left : left + count * FRAME_SIDE])
            if self._size != FRAME_SIDE:
                pixels = np.hstack([self._resized(frame) for frame in np.hsplit(pixels, count)])
            planes = self._planes[:count]
            for channel, wide in enumerate(cv2.split(pixels)):
                rows = wide.reshape(len(pixels), count, -1).swapaxes(0, 1)
                planes[:, channel, : len(pixels)] = rows
            self._write(planes, piece.shard_start + done)

    def _resized(self, rows: NDArray[np.uint8]) -> NDArray[Any]:
        self._canvas[self._source_rows] = rows
        resized = cv2.resize(self._canvas, (self._size, self._size), interpolation=cv2.INTER_LINEAR)
        return resized[self._first : self._end]

    def _write(self, planes: NDArray[np.uint8], first_frame: int) -> None:
        plane_bytes = self._size**2
        start = first_frame * 3 * plane_bytes
        for i, part in enumerate(planes.reshape(3 * len(planes) if self._first else 1, -1)):
            offset = start + i * plane_bytes + self._first * self._size
            self._writer.write_at(offset, part.data, SHARD_KEY)
        if self._end == self._size:
            self._writer.done_with(start, 3 * len(planes) * plane_bytes, SHARD_KEY)
