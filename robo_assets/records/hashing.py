"""Content hashes, cached by each file's identity so that unchanged files are read once."""

import os
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Event, Lock
from typing import Any

import cachetools
import msgspec

from robo_assets.core.digest import digest
from robo_assets.core.errors import Cancelled
from robo_assets.core.findings import AnyPath, Finding, error
from robo_assets.core.home import Home
from robo_assets.core.inputs import Input, InputFiles, RawFile
from robo_assets.core.names import printable
from robo_assets.core.old_names import record_path
from robo_assets.records import caches, manifests
from robo_assets.storage import file_status, file_statuses
from robo_assets.storage.base import FileStatus
from robo_assets.storage.file_hash import hash_file
from robo_assets.storage.listing import unreadable
from robo_assets.storage.regular_files import read_regular

# A file this young could change again within the clock's resolution, and keep its stamp.
_TRUST_AFTER_NS = 2_000_000_000
_READERS = 4
_OPENING_BYTES = 128 << 10  # opening a file that is not cached takes as long as reading this much
_WORTH_THREADS_BYTES = 32 << 20

_Cached = dict[str, tuple[Any, ...]]  # the parts of a file's identity, and then its hash


class TooMuchToRead(Exception):
    """More bytes wait to be hashed than the caller has time for."""


@dataclass(frozen=True)
class HashBudget:
    """How long a caller waits for hashes."""

    limit_bytes: int | None = None
    stop: Event = field(default_factory=Event)


def _cache_path(home: Home, asset: str, partition_key: str, role: str) -> Path:
    name = f"{manifests.slot(partition_key)}-{role}.v1.json"
    return record_path(home.records / "hashes", asset, name)


def cache_paths(home: Home, asset: str, partition_key: str) -> list[Path]:
    return [_cache_path(home, asset, partition_key, role) for role in ("raw", "out")]


def forget(home: Home, asset: str, partition_key: str) -> None:
    """Makes the next look read the partition's files again."""
    for path in cache_paths(home, asset, partition_key):
        path.unlink(missing_ok=True)


class Hasher:
    """Hashes one partition's raw files (`role` "raw") or its outputs ("out")."""

    def __init__(
        self,
        home: Home,
        asset: str,
        partition_key: str,
        role: str,
        budget: HashBudget | None = None,
    ) -> None:
        self._home = home
        self._path = _cache_path(home, asset, partition_key, role)
        self._budget = budget or HashBudget()

    def files(self, paths: Iterable[str]) -> dict[str, RawFile | OSError]:
        cached, name_of = self._load(), self._home.relative
        kept: _Cached = {}
        hashed: dict[str, RawFile | OSError] = {}
        unread: dict[str, FileStatus] = {}
        paths = list(paths)
        # This runs for each raw file of a home, so it calls little.
        for path, status in zip(paths, file_statuses(paths), strict=True):
            if isinstance(status, OSError):
                hashed[path] = status
                continue
            if status.content_hash:
                hashed[path] = RawFile(path, status.content_hash, status.stamp)
            elif (entry := cached.get(name := name_of(path))) and entry[:-1] == status.identity:
                hashed[path] = RawFile(path, str(entry[-1]), status.stamp)
                kept[name] = entry
            else:
                unread[path] = status
        trusted_before = time.time_ns() - _TRUST_AFTER_NS
        for path, file in self._read(list(unread.items()), trusted_before):
            hashed[path] = file
            if isinstance(file, RawFile) and file.stamp.ctime_ns < trusted_before:
                kept[name_of(path)] = (*unread[path].identity, file.hash)
        # An absent mount must not cost the hashes that its return will need.
        if kept and kept != cached:
            caches.save(self._home, self._path, msgspec.json.encode(kept))
        if self._budget.stop.is_set():
            raise Cancelled
        return hashed

    def known(self, path: AnyPath) -> str | None:
        """Its hash, if that needs no reading."""
        entry, status = self._at_start.get(self._home.relative(path)), file_status(path)
        return str(entry[-1]) if entry and entry[:-1] == status.identity else None

    @cached_property
    def _at_start(self) -> _Cached:
        return self._load()

    def inputs(self, sources: Sequence[InputFiles]) -> list[Input]:
        hashed = self.files(path for source in sources for path in source.files)
        return [_input(source, hashed) for source in sources]

    def _read(
        self, unread: list[tuple[str, FileStatus]], trusted_before: int
    ) -> list[tuple[str, RawFile | OSError]]:
        def read(share: list[tuple[str, FileStatus]]) -> list[tuple[str, RawFile | OSError]]:
            files = []
            with suppress(Cancelled):  # those read so far are still cached
                for path, status in share:
                    files.append((path, _raw_file(path, status, trusted_before, self._budget.stop)))
            return files

        total = sum(status.stamp.size for _, status in unread)
        effort = total + len(unread) * _OPENING_BYTES
        if effort > (self._budget.limit_bytes or effort):
            raise TooMuchToRead
        if total < _WORTH_THREADS_BYTES:
            return read(unread)
        with ThreadPoolExecutor(_READERS) as pool:
            shares = pool.map(read, [unread[start::_READERS] for start in range(_READERS)])
            return [pair for share in shares for pair in share]

    def _load(self) -> _Cached:
        try:
            return msgspec.json.decode(read_regular(self._path), type=_Cached)
        except (OSError, msgspec.DecodeError):
            return {}


@cachetools.cached(cachetools.LRUCache(256), lambda path, status, _: (path, status), Lock())
def _hash_once(path: str, status: FileStatus, stop: Event) -> str:
    """Many partitions can share one large file, as MimicGen's workers share the source demos."""
    return hash_file(path, stop)


def _raw_file(path: str, status: FileStatus, trusted_before: int, stop: Event) -> RawFile | OSError:
    stamp = status.stamp
    worth_sharing = stamp.size > _WORTH_THREADS_BYTES and stamp.ctime_ns < trusted_before
    try:
        content_hash = _hash_once(path, status, stop) if worth_sharing else hash_file(path, stop)
        return RawFile(path, content_hash, stamp)
    except OSError as cause:
        return cause


def _input(source: InputFiles, hashed: dict[str, RawFile | OSError]) -> Input:
    files: list[RawFile] = []
    problem = source.problem
    for path in source.files:
        file = hashed[path]
        if isinstance(file, OSError):
            problem = problem or unreadable(path, file)
        elif printable(path) != path:
            problem = problem or _not_unicode(path)
        else:
            files.append(file)
    if len(files) == 1 and files[0].path == str(source.path):
        content_hash = files[0].hash
    else:
        below = os.path.join(source.path, "")
        content_hash = digest([(_name_below(below, file.path), file.hash) for file in files])
    return Input(source.id, source.path, tuple(files), content_hash, problem, source.supporting)


def _name_below(folder: str, path: str) -> str:
    return path[len(folder) :] if path.startswith(folder) else os.path.relpath(path, folder)


def _not_unicode(path: str) -> Finding:
    return error(
        "name_not_utf8",
        printable(path),
        "Its name is not UTF-8, so the catalog cannot hold it.",
        "Rename it, for example with convmv.",
    )
