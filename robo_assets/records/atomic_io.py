"""Writes that a crash cannot tear. Files get the mode that umask and setgid give them."""

import errno
import fcntl
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from robo_assets.core.digest import digest

_LONGEST_NAME_BYTES = 240
_FICLONE = 0x40049409  # Linux's ioctl; `fcntl` names it only from Python 3.12
# Not empty, a link, a mount point, or not ours to remove.
_STAYS = {errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR, errno.EBUSY, errno.EACCES, errno.EPERM}
# Some mounts cannot sync a folder, and no network mount has a drive's cache to empty.
_UNSUPPORTED = {errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY}


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names `path` in an OSError, which would name a draft, or no file at all."""
    try:
        yield
    except OSError as cause:
        reason = os.strerror(cause.errno) if cause.errno else str(cause)
        raise OSError(cause.errno, reason, str(path)) from cause


def sync(path: Path, *, empty_drive_cache: bool = True) -> None:
    """Flushes a file, or a folder's entries, to the disk.

    On macOS, emptying the drive's own cache is a slow step of its own, and serves all files that
    were flushed before. So many files need it only once.
    """
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # it may have become a pipe
    try:
        with writing(path):
            os.fsync(descriptor)
            if empty_drive_cache and (full_sync := getattr(fcntl, "F_FULLFSYNC", None)):
                fcntl.fcntl(descriptor, full_sync)
    except OSError as cause:
        if cause.errno not in _UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    """With its parents, each sure to survive a power cut."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def remove_if_empty(folder: Path) -> bool:
    """Whether it is gone."""
    try:
        with suppress(FileNotFoundError):
            folder.rmdir()
    except OSError as cause:
        if cause.errno not in _STAYS:
            raise
        return False
    return True


def remove_tree(folder: Path) -> bool:
    """Whether it is gone. NFS keeps a deleted file as .nfsXXXX for as long as it is open."""
    try:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
    except OSError as cause:
        if cause.errno not in (errno.EBUSY, errno.ENOTEMPTY):
            raise
        shutil.rmtree(folder, ignore_errors=True)
    return not os.path.lexists(folder)


def write_atomically(
    path: Path, content: bytes, *, durable: bool = True, keep_mode: bool = False
) -> None:
    """Writers of one path take turns under a lock, so a crash leaves at most one stray file."""
    make_folder(path.parent)
    draft = draft_of(path)
    try:
        with writing(path):
            draft.unlink(missing_ok=True)
            draft.write_bytes(content)
            if keep_mode and path.exists():
                draft.chmod(path.stat().st_mode & 0o7777)
            if durable:
                sync(draft)
            os.replace(draft, path)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        raise
    if durable:
        sync(path.parent)


def draft_of(path: Path) -> Path:
    fits = len(os.fsencode(path.name)) <= _LONGEST_NAME_BYTES
    return path.with_name(f".{path.name if fits else digest(os.fsencode(path.name))}.draft")


def reflink(source: Path, target: Path) -> bool:
    """Whether the file system made a copy that shares blocks until either file is written."""
    if sys.platform != "linux":
        return False
    with open(source, "rb") as old, open(target, "xb") as new, suppress(OSError):
        fcntl.ioctl(new, _FICLONE, old.fileno())
        return True
    target.unlink()
    return False


def link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        copy(source, target)


def move(source: Path, target: Path) -> None:
    """The target appears whole or not at all, also on another file system."""
    make_folder(target.parent)
    try:
        os.replace(source, target)
    except OSError as cause:
        if cause.errno != errno.EXDEV:
            raise
        draft = draft_of(target)
        copy(source, draft)
        os.replace(draft, target)
        sync(target.parent)
    source.unlink(missing_ok=True)  # a rename between two links to one file leaves both


def copy(source: Path, target: Path) -> None:
    """A durable copy that keeps the mtime."""
    target.unlink(missing_ok=True)
    try:
        shutil.copyfile(source, target)
        status = source.stat()
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
        sync(target)
    except OSError:
        with suppress(OSError):  # half a copy would keep a full disk full
            target.unlink()
        raise
