"""Open files and caches. Each thread of each process has its own, and none is ever pickled."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from av.video.frame import VideoFrame
from cachetools import LRUCache
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.formats import parquet
from robo_assets.formats.lerobot.images import decode_image
from robo_assets.formats.so100_index import ACTION, CAMERAS, STATE, IndexedEpisode
from robo_assets.formats.video.probing import damaged, probe
from robo_assets.formats.video.seeking import VideoSeeker
from robo_assets.loaders.index_file import REBUILD
from robo_assets.loaders.pictures import PictureMaker
from robo_assets.loaders.raw_files import RawFiles, VideoRef

_ROWS_BYTES = 128 << 20  # 2.4 million frames
_TIMES_BYTES = 32 << 20
_IMAGES_BYTES = 128 << 20
_IMAGES_AT_ONCE = 64
# In frame periods. The index checked its positions; a row's timestamp may fall between frames.
_POSITION_TOLERANCE = 0.25
_TIMESTAMP_TOLERANCE = 0.75


class Seeker(Protocol):
    def frame_at(self, path: str, seconds: float, tolerance_seconds: float) -> VideoFrame: ...


def seeker_class(video_backend: str) -> type[Seeker]:
    if video_backend == "pyav":
        return VideoSeeker
    try:
        from robo_assets.loaders.torchcodec_seek import TorchcodecSeeker
    except (ImportError, OSError, RuntimeError) as failure:
        raise ImportError(
            "video_backend='torchcodec' needs FFmpeg's libraries and the torchcodec that matches "
            "your torch: pip install 'robo-assets[torchcodec]'. 'pyav' gives the same frames."
        ) from failure
    return TorchcodecSeeker


@dataclass(frozen=True, slots=True)
class Rows:
    states: NDArray[np.float32]  # (T, D)
    actions: NDArray[np.float32]  # (T, D)
    seconds: NDArray[np.float64]  # (T,)

    def held_bytes(self) -> int:
        return self.states.nbytes + self.actions.nbytes + self.seconds.nbytes + 1024


@dataclass(frozen=True)
class ReaderSettings:
    files: RawFiles
    seeker: type[Seeker]
    fps: float
    size: tuple[int, int] | None
    uint8: bool


class Readers:
    def __init__(self, settings: ReaderSettings) -> None:
        self._settings = settings
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Readers, (self._settings,)

    def mine(self) -> "Reader":
        # A forked child shares its parent's file offsets, so it may use none of its handles.
        if getattr(self._local, "pid", None) != os.getpid():
            self._local.reader, self._local.pid = Reader(self._settings), os.getpid()
        reader: Reader = self._local.reader
        return reader


class Reader:
    def __init__(self, settings: ReaderSettings) -> None:
        self._files = settings.files
        self._rows: LRUCache[tuple[str, int], Rows] = LRUCache(_ROWS_BYTES, Rows.held_bytes)
        self._cameras = [_Camera(number, settings) for number in range(len(CAMERAS))]
        self._helper = ThreadPoolExecutor(1, "robo-assets-decode")

    def rows(self, episode: IndexedEpisode) -> Rows:
        path = self._files.table(episode)
        key = (path, episode.first_row)
        if (rows := self._rows.get(key)) is None:
            _keep(self._rows, key, rows := _read_rows(path, episode))
        return rows

    def pictures(
        self, episode: IndexedEpisode, rows: Rows, frames: Sequence[int]
    ) -> list[torch.Tensor]:
        """(len(frames), 3, H, W) for each camera."""
        first, second = self._cameras
        if torch.get_num_threads() == 1:  # as in a DataLoader's worker
            return [camera.tensor(episode, rows, frames) for camera in self._cameras]
        beside = self._helper.submit(second.tensor, episode, rows, frames)
        try:
            return [first.tensor(episode, rows, frames), beside.result()]
        finally:
            wait([beside])


class _Camera:
    def __init__(self, number: int, settings: ReaderSettings) -> None:
        self._number = number
        self._files = settings.files
        self._period_seconds = 1 / settings.fps
        self._seeker = settings.seeker()
        self._maker = PictureMaker(settings.size, uint8=settings.uint8)
        self._times: LRUCache[str, NDArray[np.float64]] = LRUCache(
            _TIMES_BYTES, lambda seconds: seconds.nbytes
        )
        self._images: LRUCache[tuple[str, int], list[bytes]] = LRUCache(
            _IMAGES_BYTES, lambda images: sum(map(len, images))
        )

    def tensor(self, episode: IndexedEpisode, rows: Rows, frames: Sequence[int]) -> torch.Tensor:
        reel = self._files.reel(episode, self._number)
        return self._maker.tensor([self._frame(reel, episode, rows, frame) for frame in frames])

    def _frame(self, reel: VideoRef, episode: IndexedEpisode, rows: Rows, frame: int) -> VideoFrame:
        if not episode.footage:
            seconds, tolerance = float(rows.seconds[frame]), _TIMESTAMP_TOLERANCE
        else:
            position = episode.footage[self._number].of_rows(episode.num_frames)[frame]
            if reel.column is not None:
                return self._image(reel.path, reel.column, episode, position)
            seconds, tolerance = self._seconds(reel, position), _POSITION_TOLERANCE
        return self._seeker.frame_at(reel.path, seconds, tolerance * self._period_seconds)

    def _seconds(self, reel: VideoRef, position: int) -> float:
        if reel.clock:
            return reel.clock[0] + position * reel.clock[1]
        if (times := self._times.get(reel.path)) is None:
            if not (video := probe(reel.path)).timed:
                raise damaged(reel.path, "Its timestamps are not in the order of its pictures.")
            _keep(self._times, reel.path, times := video.seconds)
        return float(times[position])

    def _image(self, path: str, column: str, episode: IndexedEpisode, row: int) -> VideoFrame:
        start = row - (row - episode.first_row) % _IMAGES_AT_ONCE
        if (images := self._images.get((path, start))) is None:
            stop = min(start + _IMAGES_AT_ONCE, episode.first_row + episode.num_frames)
            images = [image or b"" for image in parquet.iter_images(path, column, start, stop)]
            _keep(self._images, (path, start), images)
        return decode_image(path, images[row - start], f"Row {row:,} of {column!r}")


def _keep(cache: LRUCache[Any, Any], key: Any, value: Any) -> None:
    if cache.getsizeof(value) <= cache.maxsize:
        cache[key] = value


def _read_rows(path: str, episode: IndexedEpisode) -> Rows:
    start = episode.first_row
    table = parquet.read_rows(path, [STATE, ACTION, "timestamp"], start, start + episode.num_frames)
    # Copies, or each episode would keep its whole row group in memory.
    states, actions = (parquet.matrix(table, name, path).copy() for name in (STATE, ACTION))
    seconds = parquet.vector(table, "timestamp", path)
    if not all(np.isfinite(values).all() for values in (states, actions, seconds)):
        cause = f"Episode {episode.episode_index} has a blank, NaN or infinite number."
        raise BadInput("column_invalid", path, cause, REBUILD)
    return Rows(states, actions, seconds)
