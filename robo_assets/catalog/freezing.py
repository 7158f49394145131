"""Puts read-only files into a snapshot's folder, as reflinks or as copies.

Never as hard links: users and trainers rewrite cards, statistics, tables and HDF5 files in place.
"""

import os
import shutil
import stat
from collections import Counter
from pathlib import Path
from typing import Literal

from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import SNAPSHOT_FILE, Home
from robo_assets.records import atomic_io
from robo_assets.storage.file_hash import hash_file

Method = Literal["reflink", "copy"]


class Freezer:
    def __init__(self, home: Home, folder: Path, *, copy: bool) -> None:
        self._home, self._folder, self._copy = home, folder, copy
        self.bytes_by_method: Counter[Method] = Counter()

    def freeze(
        self, recorded: str, expected_hash: str, place: str, *, is_raw: bool = False
    ) -> None:
        source, target = self._home.absolute(recorded), self._folder / place
        if os.path.lexists(target) or place == SNAPSHOT_FILE:
            raise RoboAssetsError(
                f"{recorded} and another file would both be {place} in the snapshot. "
                "Freeze their assets or partitions in separate snapshots."
            )
        target.parent.mkdir(parents=True, exist_ok=True)
        status = source.stat()
        method: Method = "copy"
        if not self._copy and atomic_io.reflink(source, target):
            method = "reflink"
        else:
            shutil.copyfile(source, target)
        if (is_raw or method == "copy") and hash_file(target) != expected_hash:
            raise damaged(recorded)
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
        atomic_io.sync(target, empty_drive_cache=False)  # its folder's sync does that
        protect(target)
        self.bytes_by_method[method] += status.st_size


def damaged(recorded: str) -> RoboAssetsError:
    return RoboAssetsError(
        f"{recorded} is missing, or is not as the last build left it. Run `robo-assets verify` "
        "and `robo-assets build`, then try again."
    )


def protect(path: Path) -> None:
    if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o222:
        path.chmod(mode & ~0o222)
