"""Where a set's raw files are, and whether they are still the indexed ones."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from robo_assets.core.errors import BadInput
from robo_assets.core.home import RECORDINGS_FOLDER, SNAPSHOT_FILE
from robo_assets.core.uris import as_path
from robo_assets.episode.record import Episode
from robo_assets.episode.stream import Stream
from robo_assets.loaders.index_file import REBUILD
from robo_assets.readers.episode_reader import files_of
from robo_assets.sets.index import COMPUTED_PREFIX
from robo_assets.sets.indexed_files import IndexedFiles
from robo_assets.storage import file_status, forget_remote_files
from robo_assets.storage.file_hash import hash_file
from robo_assets.storage.files import reading


class RawFiles:
    """Without `files`, as with the script's index, nothing is checked."""

    def __init__(
        self, root: str, files: IndexedFiles, index_path: Path, *, check_content: bool
    ) -> None:
        forget_remote_files()  # a notebook may have seen them before the set was built
        self.root = root
        self._is_in_snapshot = (
            Path(root).name == RECORDINGS_FOLDER and Path(root).with_name(SNAPSHOT_FILE).is_file()
        )
        self._index_folder = index_path.resolve().parent
        self._files = files
        self._check_content = check_content
        self._indexed_ns = index_path.stat().st_mtime_ns
        self._hashed_at_ns = np.zeros(len(self._files.listed), np.int64)  # the file's ctime then
        self._placed_at_ns: dict[str, int] = {}  # by folder

    def check_signals(self, episode: Episode) -> None:
        for path in dict.fromkeys(path for one in episode.signals.values() for path in one.paths):
            self._check(path)

    def check_camera(self, camera: Stream, positions: Sequence[int]) -> None:
        """Only the files that hold these positions."""
        for path in files_of(camera, positions):
            self._check(path)

    def placed(self, stream: Stream) -> Stream:
        """With its absolute path."""
        return stream.relocated(self._place)

    def hash_of(self, listed_path: str) -> str | None:
        file = self._files.find(listed_path)[1]
        return file.hash if file else None

    def _place(self, listed_path: str) -> str:
        """A snapshot keeps even the files from outside its home below its own folder."""
        if listed_path.startswith(COMPUTED_PREFIX):
            return str(self._index_folder / listed_path)
        return os.path.join(
            self.root, listed_path.lstrip("/") if self._is_in_snapshot else as_path(listed_path)
        )

    def _check(self, listed_path: str) -> None:
        """Every use costs a `stat`. Only a file touched since it was indexed is hashed, once."""
        path = self._place(listed_path)
        if not self._files.listed:
            return
        number, file = self._files.find(listed_path)
        if file is None:
            raise BadInput("index_invalid", path, "The index has no hash of this file.", REBUILD)
        with reading(path):
            status = file_status(path)
            if status.stamp.size != file.bytes:
                raise _changed(path, f"from {file.bytes:,} to {status.stamp.size:,} bytes")
            if status.content_hash:
                if status.content_hash != file.hash:
                    raise _changed(path, "its ETag is another")
                return
            touched_ns = max(status.stamp.ctime_ns, self._placed_ns(os.path.dirname(path)))
            doubtful = touched_ns >= self._indexed_ns and touched_ns != self._hashed_at_ns[number]
            if doubtful and self._check_content:
                if hash_file(path) != file.hash:
                    raise _changed(path, "in content, though not in size")
                self._hashed_at_ns[number] = touched_ns

    def _placed_ns(self, folder: str) -> int:
        """When it or a folder above was last renamed or linked, which its files do not show."""
        if folder in (self.root, os.path.dirname(folder)):
            return 0
        if folder not in self._placed_at_ns:
            status = os.lstat(folder)
            # A new entry sets both times, and a rename only the ctime.
            is_placed = os.path.islink(folder) or status.st_ctime_ns != status.st_mtime_ns
            own_ns = status.st_ctime_ns if is_placed else 0
            self._placed_at_ns[folder] = max(own_ns, self._placed_ns(os.path.dirname(folder)))
        return self._placed_at_ns[folder]


def _changed(path: str, how: str) -> BadInput:
    cause = f"The file has changed since it was indexed ({how})."
    return BadInput("changed_since_indexed", path, cause, REBUILD)
