"""The local disk and all that is mounted on it. A file's URI is its plain path."""

import os
from contextlib import nullcontext
from io import FileIO
from stat import S_ISREG

from robo_assets.core.inputs import Stamp
from robo_assets.storage.base import FileStatus, Storage


class Disk(Storage):
    def status(self, uri: str) -> FileStatus:
        status = os.stat(uri)
        size, mtime_ns, ctime_ns = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        # Files unpacked together can share a stamp, and renaming their folders leaves it alone.
        identity = (size, mtime_ns, ctime_ns, status.st_ino)
        return FileStatus(Stamp(size, mtime_ns, ctime_ns), identity, S_ISREG(status.st_mode))

    def entries(self, uri: str) -> list[os.DirEntry[str]]:
        with os.scandir(uri) as scan:
            return list(scan)

    def open(self, uri: str) -> FileIO:
        return FileIO(uri)

    def local_path(self, uri: str) -> nullcontext[str]:
        return nullcontext(uri)

    def is_link(self, uri: str) -> bool:
        return os.path.islink(uri)

    def resolve(self, uri: str) -> str:
        return os.path.realpath(uri)
