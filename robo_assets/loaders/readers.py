"""Open files and caches. Each thread of each process has its own, and none is ever pickled."""

import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.episode.record import ACTION, STATE, TIMESTAMP
from robo_assets.episode.stream import Stream
from robo_assets.exports.frame_cache.index import CachedEpisode, Place
from robo_assets.formats.video.seeking import VideoSeeker
from robo_assets.loaders.cache import FrameCache
from robo_assets.loaders.index_file import REBUILD
from robo_assets.loaders.pictures import PictureMaker
from robo_assets.loaders.raw_files import RawFiles
from robo_assets.readers import reader_class
from robo_assets.readers.base import Reader as ContainerReader
from robo_assets.readers.base import keep
from robo_assets.readers.cropped_camera import uncropped
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.video import Seeker, VideoReader
from robo_assets.readers.video_file import VideoFile
from robo_assets.sets.contents import Entry
from robo_assets.sets.reward_values import TRUNCATED, steps_to_read, truncated_column
from robo_assets.sets.rows import member_rows
from robo_assets.sets.subtasks import subtask_rows

Rows = dict[str, NDArray[Any]]  # by signal, a row for each frame of one episode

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


@dataclass(frozen=True)
class ReaderSettings:
    files: RawFiles
    seeker: type[Seeker]
    sizes: Sequence[tuple[int, int] | None]  # of each camera; None: as recorded
    uint8: bool
    cache: FrameCache | None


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
        self._files, self._cache = settings.files, settings.cache
        self._rows: LRUCache[int, Rows] = LRUCache(_ROWS_BYTES, _held_bytes)
        self._reader = EpisodeReader()  # shared, so that rendered cameras load one scene
        self._cameras = [_Camera(settings, size, self._reader) for size in settings.sizes]
        self._decode_threads = ThreadPoolExecutor(
            max(1, len(self._cameras) - 1), "robo-assets-decode"
        )

    def rows(self, entry: Entry) -> Rows:
        self._files.check_signals(entry.episode)
        if (rows := self._rows.get(entry.position)) is None:
            keep(self._rows, entry.position, rows := self._read_rows(entry))
        return rows

    def cameras(self, entry: Entry) -> list[Stream]:
        """Those of the script's index find their frames by the rows' timestamps."""
        if entry.is_matched:
            return entry.episode.cameras
        seconds = self.rows(entry)[TIMESTAMP].tolist()
        return [one.with_options(VideoFile, seconds=seconds) for one in entry.episode.cameras]

    def pictures(self, entry: Entry, frames: Sequence[int]) -> list[torch.Tensor]:
        """(len(frames), 3, H, W) for each camera, with one channel for depth."""
        steps = [entry.step(frame) for frame in frames]
        places = self._cached(entry).cameras or [None] * len(self._cameras)
        views = list(zip(self._cameras, self.cameras(entry), places, strict=True))
        # A DataLoader's worker has one thread, and a renderer is bound to its own.
        beside = {
            camera: self._decode_threads.submit(camera.tensor, stream, steps, None)
            for camera, stream, place in views[1:]
            if place is None  # a cached picture is not worth the handover
            and torch.get_num_threads() > 1
            and _decodes_in_parallel(stream)
        }
        try:
            return [
                beside[camera].result() if camera in beside else camera.tensor(stream, steps, place)
                for camera, stream, place in views
            ]
        finally:
            wait(beside.values())

    def _cached(self, entry: Entry) -> CachedEpisode:
        return self._cache.episodes[entry.position] if self._cache else CachedEpisode()

    def _read_rows(self, entry: Entry) -> Rows:
        signals = [self._files.placed(signal) for signal in entry.episode.signals.values()]
        episode = replace(entry.episode, streams=signals)
        if not (rows := self._cache and self._cache.rows(self._cached(entry).rows)):
            whole = replace(episode, num_steps=steps_to_read(entry.member))
            rows = member_rows(entry.member, self._reader.signals(whole))
        rows |= subtask_rows(entry.member, rows)
        if entry.member.span:
            rows.setdefault(TRUNCATED, truncated_column(entry.member))
        rows |= {name: rows[name].astype(np.float32) for name in rows.keys() & {STATE, ACTION}}
        for name in rows.keys() & {STATE, ACTION, TIMESTAMP}:
            if not np.isfinite(rows[name]).all():
                cause = f"Episode {episode.id} has a blank, NaN or infinite number."
                raise BadInput("column_invalid", episode.signals[name].path, cause, REBUILD)
        # A view would keep the rows of a whole file.
        return {name: values.copy() for name, values in rows.items()}


class _Camera:
    def __init__(
        self, settings: ReaderSettings, size: tuple[int, int] | None, shared: EpisodeReader
    ) -> None:
        self._files, self._cache = settings.files, settings.cache
        self._own, self._shared = EpisodeReader({"video": VideoReader(settings.seeker())}), shared
        self._of_depth = EpisodeReader()
        self._maker = PictureMaker(size, uint8=settings.uint8)

    def tensor(self, camera: Stream, steps: Sequence[int], place: Place | None) -> torch.Tensor:
        positions = [camera.position(step) for step in steps]
        self._files.check_camera(camera, positions)  # a cache is stale once its raw file changes
        if camera.depth:
            depths = self._cache.depth(place, positions) if self._cache and place else []
            placed = self._files.placed(camera)
            depths = depths or [self._reader(placed).depth(placed, at) for at in positions]
            return self._maker.depth_tensor(depths, camera.depth.unit)
        if self._cache and place and (cached := self._cache.pictures(place, positions)):
            return self._maker.tensor_of_fitted(cached)
        camera = self._files.placed(camera)
        return self._maker.tensor([self._reader(camera).frame(camera, at) for at in positions])

    def _reader(self, camera: Stream) -> ContainerReader:
        # torchcodec would give depth as colour.
        if camera.depth:
            return self._of_depth.of(camera)
        return (self._own if _decodes_in_parallel(camera) else self._shared).of(camera)


def _decodes_in_parallel(camera: Stream) -> bool:
    return reader_class(uncropped(camera).data.reader).decodes_in_parallel


def _held_bytes(rows: Rows) -> int:
    texts = (text for values in rows.values() if values.dtype == object for text in values.flat)
    return sum(values.nbytes for values in rows.values()) + sum(map(sys.getsizeof, texts)) + 1024
