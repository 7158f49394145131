"""Sizes of files that may have several names. Blocks that reflinks share cannot be seen."""

import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from robo_assets.core.findings import AnyPath


class Inode(NamedTuple):
    device: int
    number: int
    mtime_ns: int  # a new file may get a removed one's number
    bytes: int
    links: int


def files_below(path: AnyPath) -> Iterator[str]:
    """Or the file itself. Links to folders are not followed, unless `path` is one."""
    if os.path.isfile(path):
        yield os.fspath(path)
    for folder, _, names in os.walk(path):
        yield from (os.path.join(folder, name) for name in names)


def inodes(paths: Iterable[str | Path]) -> Counter[Inode]:
    """The regular files among these, each with the number of its names that are."""
    found: Counter[Inode] = Counter()
    for path in set(map(str, paths)):
        with suppress(OSError):
            if stat.S_ISREG((file := os.lstat(path)).st_mode):
                found[
                    Inode(file.st_dev, file.st_ino, file.st_mtime_ns, file.st_size, file.st_nlink)
                ] += 1
    return found


def freed_bytes(removed: Counter[Inode]) -> int:
    """A file's space is free only once its last name has gone."""
    return sum(file.bytes for file, names in removed.items() if names >= file.links)
