"""Reads that never wait: opening a pipe blocks for ever, and a device may have no end."""

import errno
import os
import stat
from pathlib import Path

from robo_assets.core.findings import AnyPath


class NotAFile(OSError):
    """A folder, a pipe or a device has the file's name."""


def require_regular(path: AnyPath) -> None:
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise NotAFile(errno.EINVAL, "it is not a regular file", os.fspath(path))


def read_regular(path: Path) -> bytes:
    require_regular(path)
    return path.read_bytes()
