"""Locks that die with their process, so that no crash leaves one stuck."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from robo_assets.core.home import Home

_POLL_SECONDS = 0.05


class Busy(Exception):
    """Another process or thread holds the lock."""


def give_up() -> None:
    raise Busy


@contextmanager
def lock(
    home: Home, name: str, waiting: Callable[[], None] | None = None, *, shared: bool = False
) -> Iterator[int]:
    """Calls `waiting` for as long as another holds the lock; pass `give_up` not to wait."""
    pause = 0.001  # most locks are held for milliseconds
    path = home.records / "locks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        while not _take(descriptor, kind | fcntl.LOCK_NB if waiting else kind, path):
            if waiting:
                waiting()
            time.sleep(pause := min(2 * pause, _POLL_SECONDS))
        yield descriptor
    finally:
        os.close(descriptor)


def _take(descriptor: int, how: int, path: Path) -> bool:
    try:
        fcntl.flock(descriptor, how)
    except BlockingIOError:
        return False
    except OSError as cause:
        message = f"{cause.strerror}: its file system must support flock"
        raise OSError(cause.errno, message, str(path)) from None
    return True


def is_held(home: Home, name: str) -> bool:
    try:
        with lock(home, name, give_up):
            return False
    except Busy:
        return True
