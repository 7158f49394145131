"""Tells a copy of a home from one that has moved, and which files a copy shares with its original.

A copy's manifests still name the original's outputs wherever those lie outside the home.
"""

import os
import socket
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path

import msgspec

from robo_assets.core.home import Home
from robo_assets.core.manifest import FORMAT_VERSION
from robo_assets.records import manifests
from robo_assets.records.atomic_io import write_atomically
from robo_assets.records.locks import lock


class _Place(msgspec.Struct, frozen=True):
    host: str
    root: str
    inode: int  # of the records folder, which keeps it when it is renamed or mounted elsewhere


class _Record(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    place: _Place
    own_since: float = 0  # Unix time. Earlier builds were made before this folder was.
    copied_from: _Place | None = None


def note_place(home: Home) -> None:
    """Records where the home is, so that a later copy can find it."""
    with suppress(OSError):
        _record(home)


def original(home: Home) -> Home | None:
    """The home that this one was copied from, if it can still be found."""
    source = _record(home).copied_from
    return _find(source, home) if source else None


def is_inherited(home: Home, finished_at: str) -> bool:
    """Whether a build or a snapshot of this ISO 8601 time came along with a copy."""
    return datetime.fromisoformat(finished_at).timestamp() < _record(home).own_since


def shared(home: Home, names: Iterable[str]) -> set[str]:
    """Of the paths in an inherited record, those that lead to the original's files."""
    source = original(home)

    @cache
    def is_shared(folder: str) -> bool:
        if source is None:
            return not Path(os.path.realpath(home.absolute(folder))).is_relative_to(home.root)
        ours, theirs = home.absolute(folder), source.absolute(folder)
        with suppress(OSError):  # one disk may be mounted in both
            return ours.samefile(theirs)
        return os.path.realpath(ours) == os.path.realpath(theirs)

    return {name for name in names if is_shared(os.path.dirname(name))}


def is_originals_folder(home: Home, folder: Path) -> bool:
    return original(home) is not None and bool(shared(home, [home.relative(folder) + "/"]))


def _record(home: Home) -> _Record:
    if not home.records.is_dir():
        return _Record(place=_Place("", "", 0))
    path = home.records / "place.json"
    here = _Place(socket.gethostname(), str(home.root), home.records.stat().st_ino)
    stored = manifests.read(path, _Record) if path.exists() else None
    if stored is None:
        record = _Record(place=here, own_since=_made_at(home))
    elif stored.place == here:
        return stored
    elif _is_copy(home, here, stored.place):
        record = _Record(place=here, own_since=time.time(), copied_from=stored.place)
    else:
        record = msgspec.structs.replace(stored, place=here)
    with suppress(OSError), lock(home, "place"):  # queries need no write access
        if (manifests.read(path, _Record) if path.exists() else None) == stored:
            write_atomically(path, msgspec.json.encode(record))
    return record


def _made_at(home: Home) -> float:
    """Up to 1.1.0 no place was kept. No tool copies a ctime, and a lock predates its build."""
    if not (home.records / "journal").exists() and not manifests.assets(home):
        return 0
    times = []
    for path in (*home.records.glob("*"), *home.records.glob("locks/*")):
        with suppress(FileNotFoundError):
            times.append(path.lstat().st_ctime)
    return min(times)


def _is_copy(home: Home, here: _Place, last: _Place) -> bool:
    if _find(last, home):
        return True
    # The original may be alive on the other machine, and share an output folder with this one.
    return here.host != last.host and here.inode != last.inode


def _find(place: _Place, besides: Home) -> Home | None:
    """The home that was at `place`: still there, or renamed within its folder."""
    root = Path(place.root)
    candidates = [root]
    with suppress(OSError):
        candidates += root.parent.iterdir()
    for candidate in map(Home, candidates):
        with suppress(OSError):
            if candidate.records.stat().st_ino == place.inode and not _is_one(candidate, besides):
                return candidate
    with suppress(OSError):  # a restore gives it a new inode, and some file systems keep none
        if besides.records.stat().st_ino != place.inode and not _is_one(Home(root), besides):
            return Home(root)
    return None


def _is_one(other: Home, home: Home) -> bool:
    """Two mounts of a network folder differ in device, and so does a clone on Btrfs or ZFS."""
    if other.records.samefile(home.records):
        return True
    if other.records.stat().st_ino != home.records.stat().st_ino:
        return False
    with tempfile.NamedTemporaryFile(dir=home.records, prefix=".") as probe:
        return (other.records / Path(probe.name).name).exists()
