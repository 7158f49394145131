"""From a strip's rows of pixels to its frames' planes, one band of rows at a time."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from robo_assets.formats.png import read_bands
from robo_assets.formats.pt import PtWriter
from robo_assets.quality.frames import GRID, CameraMonitor
from robo_assets.recipes.strips.cutting import FRAME_SIDE
from robo_assets.recipes.strips.jobs import SHARD_KEY, DecodeStrip, StripQuality

_BILINEAR = cv2.INTER_LINEAR_EXACT  # the same bytes on every processor
_GRID_STEP = FRAME_SIDE // GRID
_GRID_LINES = np.arange(_GRID_STEP // 2, FRAME_SIDE, _GRID_STEP)


def decode_into_shards(job: DecodeStrip, folders: Mapping[str, Path]) -> StripQuality:
    count = job.header.width // FRAME_SIDE
    thumbnails = np.empty((count, GRID, GRID, 3), np.uint8)
    for top, band in read_bands(job.path, job.header, job.band_rows):
        frames = band.reshape(len(band), count, FRAME_SIDE, 3).swapaxes(0, 1)
        for line, row in enumerate(_GRID_LINES - top):
            if 0 <= row < len(band):
                thumbnails[:, line] = _eight_bits(frames[:, row].take(_GRID_LINES, axis=1))
        for shard, piece in job.targets:
            if shard.key in folders:
                rows = _BandWriter(top, len(band), shard.size)
                with shard.open(folders[shard.key]) as writer:
                    for i in range(piece.frames):
                        start = (piece.shard_start + i) * shard.frame_bytes
                        rows.write(_eight_bits(frames[piece.strip_start + i]), writer, start)
    monitor = CameraMonitor("", simulated=True)
    for thumbnail in thumbnails:
        monitor.see(thumbnail)
    assessment = monitor.assess()
    return StripQuality(assessment.facts, assessment.findings)


def _eight_bits(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels / 257).astype(np.uint8)


class _BandWriter:
    """Writes those rows of an output frame that one band of its source decides."""

    def __init__(self, top: int, rows: int, size: int) -> None:
        self._size = size
        self._source_rows = slice(top, top + rows)
        # An output row blends the two source rows around its centre. Bands share a row, so both
        # lie in one band, and what the rest of the canvas holds does not matter.
        centres = ((np.arange(size) + 0.5) * FRAME_SIDE / size - 0.5).clip(0, FRAME_SIDE - 1)
        self._first = int(np.count_nonzero(centres < top))
        self._end = int(np.count_nonzero(centres <= top + rows - 1))
        self._canvas = np.zeros((FRAME_SIDE, FRAME_SIDE, 3), np.uint8)
        self._planes = np.empty((3, self._end - self._first, size), np.uint8)
        self._plane_list = list(self._planes)

    def write(self, pixels: NDArray[Any], writer: PtWriter, frame_start: int) -> None:
        """`pixels` is the band's (rows, 224, 3) of one frame."""
        if self._first == self._end:
            return
        if self._size != FRAME_SIDE:
            self._canvas[self._source_rows] = pixels
            resized = cv2.resize(self._canvas, (self._size, self._size), interpolation=_BILINEAR)
            pixels = resized[self._first : self._end]
        cv2.split(pixels, self._plane_list)
        if len(pixels) == self._size:
            writer.write_at(frame_start, self._planes.data.cast("B"), SHARD_KEY)
            return
        for channel, plane in enumerate(self._plane_list):
            offset = (channel * self._size + self._first) * self._size
            writer.write_at(frame_start + offset, plane.data.cast("B"), SHARD_KEY)
