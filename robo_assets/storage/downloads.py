"""The cache of downloaded files, which all of a user's processes on one machine share.

A cached file is sparse, and is filled a block at a time as it is read. Its *block list*, beside it,
has a byte for each block, set once that block is on the disk. A shared lock on the file keeps it
from being evicted, and an exclusive one on the list makes one process fetch for all.
"""

import fcntl
import io
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from robo_assets.core.errors import TransientError
from robo_assets.core.names import human_bytes
from robo_assets.storage.failures import number_from_environment

FOLDER_VARIABLE, SIZE_VARIABLE = "ROBO_ASSETS_DOWNLOADS", "ROBO_ASSETS_DOWNLOADS_GB"
BLOCK_BYTES = 4 << 20

_CONNECTIONS = 4  # for one file
_KEPT_SHARE = 0.8  # of the limit, after an eviction; so evictions are rare, as each lists the cache
_OVERHEAD_BYTES = 8 << 10  # what a file system takes for a small file and its block list
_BLOCK_LIST = ".blocks"
_CACHED_FILES = "[0-9a-f]" * 32  # a glob that matches nothing of a user's own

Fetch = Callable[[int, int], bytes]  # the bytes from a start up to an end


def downloads_folder() -> Path:
    """Its name has the version of its layout."""
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    chosen = os.environ.get(FOLDER_VARIABLE) or os.path.join(caches, "robo-assets")
    return Path(os.path.abspath(os.path.expanduser(chosen)), "downloads-v1")


class CachedFile(io.RawIOBase):
    """One version of a remote file. `key` is a hash that differs for every other."""

    def __init__(self, remote_path: str, key: str, size: int, fetch: Fetch) -> None:
        self._remote_path, self._size, self._fetch = remote_path, size, fetch
        self._position = 0
        self._descriptors: list[int] = []
        self.path = downloads_folder() / key
        limit = int(number_from_environment(SIZE_VARIABLE, 50) * 1e9)
        if size > limit:
            raise TransientError(
                "download_failed",
                remote_path,
                f"It has {human_bytes(size)}, and the cache holds only {human_bytes(limit)}.",
                f"Set {SIZE_VARIABLE} to {size // 10**9 + 1} or more.",
            )
        with self._writing(), _whole_cache(self.path.parent) as tally:
            block_list = self.path.with_suffix(_BLOCK_LIST)
            if not (_has_size(self.path, size) and _has_size(block_list, self._blocks_to(size))):
                _make_room(tally, size + _OVERHEAD_BYTES, limit)
                _create(block_list, self._blocks_to(size))  # first, so it vouches for no other file
                _create(self.path, size)
            self._content, self._block_list = self._open(self.path), self._open(block_list)
            fcntl.flock(self._content, fcntl.LOCK_SH)
            os.utime(block_list)  # its last use

    @contextmanager
    def whole(self) -> Iterator[str]:
        """Its path, once every block is there."""
        self._require(0, self._size)
        try:
            yield str(self.path)
        finally:
            # A library would have found no file there, or the zeros of one that is begun anew.
            if not self._is_in_place():
                cause = f"The cache of downloads, {self.path.parent}, was emptied meanwhile."
                raise TransientError("download_failed", self._remote_path, cause, "Try again.")

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + memoryview(buffer).nbytes, self._size)
        if end <= self._position:
            return 0
        self._require(self._position, end)
        count = os.preadv(self._content, [buffer], self._position)
        self._position += count
        return count

    def readall(self) -> bytes:
        """In few reads, where the default would make one for every 8 KiB."""
        parts = iter(lambda: self.read(max(self._size - self._position, 1)), b"")
        return b"".join(part for part in parts if part)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Never from the descriptor's own position, which forked processes share."""
        start = (0, self._position, self._size)[whence]
        self._position = os.lseek(self._content, start + offset, os.SEEK_SET)
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())
        super().close()

    def _is_in_place(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._content), self.path.stat())
        except OSError:
            return False

    def _open(self, path: Path) -> int:
        self._descriptors.append(os.open(path, os.O_RDWR))
        return self._descriptors[-1]

    def _require(self, start: int, end: int) -> None:
        if not self._missing_blocks(start, end):
            return
        fcntl.flock(self._block_list, fcntl.LOCK_EX)
        try:
            with self._writing(), ThreadPoolExecutor(_CONNECTIONS) as pool:
                list(pool.map(self._fetch_block, self._missing_blocks(start, end)))
        finally:
            fcntl.flock(self._block_list, fcntl.LOCK_UN)

    def _missing_blocks(self, start: int, end: int) -> list[int]:
        first = start // BLOCK_BYTES
        marks = os.pread(self._block_list, self._blocks_to(end) - first, first)
        return [first + place for place, is_there in enumerate(marks) if not is_there]

    def _fetch_block(self, block: int) -> None:
        start = block * BLOCK_BYTES
        unwritten = memoryview(self._fetch(start, min(start + BLOCK_BYTES, self._size)))
        while unwritten:
            written = os.pwrite(self._content, unwritten, start)
            start, unwritten = start + written, unwritten[written:]
        os.fsync(self._content)  # else a power cut could leave zeros that count as fetched
        os.pwrite(self._block_list, b"\1", block)

    @staticmethod
    def _blocks_to(end: int) -> int:
        return -(-end // BLOCK_BYTES)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """As an OSError, a fault of the cache would be taken for one of the remote file."""
        try:
            yield
        except OSError as cause:
            raise TransientError(
                "download_failed",
                self._remote_path,
                f"The cache of downloads, {self.path.parent}, cannot take it ({cause.strerror}).",
                f"Free some space, or name another folder in {FOLDER_VARIABLE}.",
            ) from cause


@contextmanager
def _whole_cache(folder: Path) -> Iterator[Path]:
    """Holds the lock under which files come and go. Gives the file that tallies their bytes."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(folder / "bytes", "ab") as tally:
        fcntl.flock(tally, fcntl.LOCK_EX)
        yield folder / "bytes"


def _has_size(path: Path, size: int) -> bool:
    return path.exists() and path.stat().st_size == size


def _create(path: Path, size: int) -> None:
    path.unlink(missing_ok=True)  # whoever has it open keeps the old one
    with open(path, "xb") as file:
        file.truncate(size)


def _make_room(tally: Path, wanted: int, limit: int) -> None:
    text = tally.read_text()
    used = int(text) if text.isdecimal() else limit  # unknown, so the files are counted
    if used + wanted > limit:
        used = _evict(tally.parent, int(limit * _KEPT_SHARE) - wanted)
    tally.write_text(str(used + wanted))


def _evict(folder: Path, allowed: int) -> int:
    """Deletes the files that were used longest ago, but none that is open. Gives the bytes left."""
    files = []
    for path in folder.glob(_CACHED_FILES):
        block_list = path.with_suffix(_BLOCK_LIST)
        last_use = block_list.stat().st_mtime_ns if block_list.exists() else 0
        files.append((last_use, path.stat().st_size + _OVERHEAD_BYTES, path))
    used = sum(size for _, size, _ in files)
    for _, size, path in sorted(files):
        if used <= allowed:
            break
        with suppress(BlockingIOError), open(path, "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.with_suffix(_BLOCK_LIST).unlink(missing_ok=True)
            path.unlink()
            used -= size
    return used
