"""The local disk and all that is mounted on it."""

import os
from contextlib import nullcontext
from io import FileIO
from stat import S_ISDIR, S_ISREG

from robo_assets.core.inputs import Stamp
from robo_assets.storage.base import FileStatus, Storage


class Disk(Storage):
    def status(self, path: str) -> FileStatus:
        status = os.stat(path)
        size, mtime_ns, ctime_ns = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        # Files unpacked together can share a stamp, and renaming their folders leaves it alone.
        identity = (size, mtime_ns, ctime_ns, status.st_ino)
        stamp = Stamp(size, mtime_ns, ctime_ns)
        return FileStatus(stamp, identity, S_ISREG(status.st_mode), S_ISDIR(status.st_mode))

    def entries(self, path: str) -> list[os.DirEntry[str]]:
        with os.scandir(path) as scan:
            return list(scan)

    def open(self, path: str) -> FileIO:
        return FileIO(path)

    def local_path(self, path: str) -> nullcontext[str]:
        return nullcontext(path)

    def is_link(self, path: str) -> bool:
        return os.path.islink(path)

    def resolve(self, path: str) -> str:
        return os.path.realpath(path)

    def preload(self, folder: str) -> None:
        """A disk lists a tree no faster than its folders one by one."""

    def forget(self) -> None:
        """It remembers nothing."""
