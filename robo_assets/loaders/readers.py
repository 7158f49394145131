"""Open files and caches. Each thread of each process has its own, and none is ever pickled."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.episodes.reader import EpisodeReader
from robo_assets.episodes.record import ACTION, STATE, TIMESTAMP
from robo_assets.episodes.video_reading import Seeker, keep
from robo_assets.formats.so100_index import CAMERAS, IndexedEpisode
from robo_assets.formats.video.seeking import VideoSeeker
from robo_assets.loaders.index_file import REBUILD
from robo_assets.loaders.pictures import PictureMaker
from robo_assets.loaders.raw_files import RawFiles

_ROWS_BYTES = 128 << 20  # 2.4 million frames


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
        self._decode_thread = ThreadPoolExecutor(1, "robo-assets-decode")

    def rows(self, episode: IndexedEpisode) -> Rows:
        path = self._files.table(episode)
        key = (path, episode.first_row)
        if (rows := self._rows.get(key)) is None:
            keep(self._rows, key, rows := _read_rows(self._files, episode))
        return rows

    def pictures(
        self, episode: IndexedEpisode, rows: Rows, frames: Sequence[int]
    ) -> list[torch.Tensor]:
        """(len(frames), 3, H, W) for each camera."""
        first, second = self._cameras
        if torch.get_num_threads() == 1:  # as in a DataLoader's worker
            return [camera.tensor(episode, rows, frames) for camera in self._cameras]
        beside = self._decode_thread.submit(second.tensor, episode, rows, frames)
        try:
            return [first.tensor(episode, rows, frames), beside.result()]
        finally:
            wait([beside])


class _Camera:
    def __init__(self, number: int, settings: ReaderSettings) -> None:
        self._number = number
        self._files = settings.files
        self._videos = EpisodeReader(settings.seeker()).videos
        self._maker = PictureMaker(settings.size, uint8=settings.uint8)

    def tensor(self, episode: IndexedEpisode, rows: Rows, steps: Sequence[int]) -> torch.Tensor:
        track = self._files.track(episode, self._number, rows.seconds)
        return self._maker.tensor([self._videos.frame(track, track.position(at)) for at in steps])


def _read_rows(files: RawFiles, episode: IndexedEpisode) -> Rows:
    values = EpisodeReader().signals(files.signals(episode))
    if not all(np.isfinite(array).all() for array in values.values()):
        cause = f"Episode {episode.episode_index} has a blank, NaN or infinite number."
        raise BadInput("column_invalid", files.table(episode), cause, REBUILD)
    return Rows(values[STATE], values[ACTION], values[TIMESTAMP])
