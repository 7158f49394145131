"""Where an episode's rows and pictures are, and whether those files are still the indexed ones."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.digest import hash_file
from robo_assets.core.errors import BadInput
from robo_assets.episodes.lerobot_records import indexed_track, lerobot_signals
from robo_assets.episodes.record import Episode, ParquetTrack, VideoTrack
from robo_assets.formats.files import reading
from robo_assets.formats.so100_index import CAMERAS, Index, IndexedEpisode, IndexedFile
from robo_assets.loaders.index_file import REBUILD
from robo_assets.loaders.packed import Packed

_EPISODES_PER_CHUNK = 1000  # LeRobot's default


class RawFiles:
    def __init__(self, root: Path, index: Index, index_path: Path, *, check_content: bool) -> None:
        self._root = os.path.abspath(root)
        self._files = Packed(index.files, IndexedFile)
        self._datasets = index.datasets
        self._period_seconds = 1 / index.fps
        self._check_content = check_content
        self._indexed_ns = index_path.stat().st_mtime_ns
        self._hashed_at_ns = np.zeros(len(index.files), np.int64)  # the file's ctime then

    def episode_id(self, episode: IndexedEpisode) -> str:
        dataset = self._datasets.get(episode.dataset)
        return f"{dataset.id if dataset else episode.dataset}#{episode.episode_index}"

    def table(self, episode: IndexedEpisode) -> str:
        if episode.data_file is None:
            return self._by_convention(episode, "data", ".parquet")
        return self._checked(episode.data_file)[0]

    def signals(self, episode: IndexedEpisode) -> Episode:
        """Its record without cameras, whose files are checked only when they are read."""
        dataset = self._datasets.get(episode.dataset)
        columns = dataset.columns if dataset else None
        signals = lerobot_signals(self.table(episode), episode.first_row, columns)
        return Episode(num_steps=episode.num_frames, signals=signals)

    def track(
        self, episode: IndexedEpisode, camera: int, seconds: NDArray[np.float64]
    ) -> VideoTrack | ParquetTrack:
        """`seconds` are the rows' timestamps, by which the script's index finds frames."""
        if episode.footage:
            path, file = self._checked(episode.footage[camera].file)
            return indexed_track(episode, camera, path, file, self._datasets)
        return VideoTrack(
            camera=CAMERAS[camera],
            path=self._by_convention(episode, "videos", ".mp4", CAMERAS[camera]),
            count=episode.num_frames,
            clock=(0, self._period_seconds),
            seconds=seconds.tolist(),
        )

    def _by_convention(self, episode: IndexedEpisode, top: str, suffix: str, key: str = "") -> str:
        """An index with only the script's keys names no files: they lie as in LeRobot v2."""
        name = f"episode_{episode.episode_index:06d}{suffix}"
        first, usual = (
            os.path.join(self._root, episode.dataset, top, f"chunk-{chunk:03d}", key, name)
            for chunk in (0, episode.episode_index // _EPISODES_PER_CHUNK)
        )
        return first if first == usual or os.path.exists(first) else usual

    def _checked(self, number: int) -> tuple[str, IndexedFile]:
        """Every use costs a `stat`. Only a file touched since it was indexed is hashed, once."""
        file = self._files[number]
        path = os.path.join(self._root, file.path)
        with reading(path):
            status = os.stat(path)
            if status.st_size != file.bytes:
                raise _changed(path, f"from {file.bytes:,} to {status.st_size:,} bytes")
            touched_ns = status.st_ctime_ns
            doubtful = touched_ns >= self._indexed_ns and touched_ns != self._hashed_at_ns[number]
            if doubtful and self._check_content:
                if hash_file(path) != file.hash:
                    raise _changed(path, "in content, though not in size")
                self._hashed_at_ns[number] = touched_ns
        return path, file


def _changed(path: str, how: str) -> BadInput:
    cause = f"The file has changed since it was indexed ({how})."
    return BadInput("changed_since_indexed", path, cause, REBUILD)
