"""Where an episode's rows and pictures are, and whether those files are still the indexed ones."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robo_assets.core.digest import hash_file
from robo_assets.core.errors import BadInput
from robo_assets.formats.files import reading
from robo_assets.formats.so100_index import CAMERAS, Index, IndexedEpisode, IndexedFile
from robo_assets.loaders.index_file import REBUILD
from robo_assets.loaders.packed import Packed

_EPISODES_PER_CHUNK = 1000  # LeRobot's default


@dataclass(frozen=True, slots=True)
class VideoRef:
    """One camera's pictures of one episode."""

    path: str
    column: str | None = None  # where `path` is a parquet file
    clock: tuple[float, float] | None = None  # seconds at position 0, and per frame


class RawFiles:
    def __init__(self, root: Path, index: Index, index_path: Path, *, check_content: bool) -> None:
        self._root = os.path.abspath(root)
        self._files = Packed(index.files, IndexedFile)
        self._datasets = index.datasets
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

    def reel(self, episode: IndexedEpisode, camera: int) -> VideoRef:
        if not episode.footage:
            return VideoRef(self._by_convention(episode, "videos", ".mp4", CAMERAS[camera]))
        number = episode.footage[camera].file
        path, file = self._checked(number)
        if number == episode.data_file:
            return VideoRef(path, column=self._datasets[episode.dataset].cameras[CAMERAS[camera]])
        return VideoRef(path, clock=file.clock)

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
