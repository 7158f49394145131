"""Reads that never wait: opening a pipe blocks for ever, and a device may have no end."""

import errno
import os

from robo_assets.core.findings import AnyPath
from robo_assets.storage import file_status, open_file
from robo_assets.storage.base import FileStatus


class NotAFile(OSError):
    """A folder, a pipe or a device has the file's name."""


def require_regular(path: AnyPath) -> FileStatus:
    status = file_status(path)
    if not status.is_regular:
        raise NotAFile(errno.EINVAL, "it is not a regular file", os.fspath(path))
    return status


def read_regular(path: AnyPath) -> bytes:
    require_regular(path)
    with open_file(path) as file:
        return file.read()
