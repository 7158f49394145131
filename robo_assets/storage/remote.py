"""What buckets and the Hub share: listings that are kept, and reads through the cache.

A store is asked about each file or folder once, until `forget`. Every read is of the version that
`status` gave, and fails if that is gone, so no file is ever a mix of two versions.
"""

import errno
import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath

from msgspec import Struct

from robo_assets.core.digest import digest
from robo_assets.core.errors import TransientError
from robo_assets.core.inputs import RawFile, Stamp
from robo_assets.core.uris import depth_below_top
from robo_assets.storage import failures
from robo_assets.storage.base import FileStatus, Storage
from robo_assets.storage.downloads import CachedFile


class RemoteEntry(Struct, frozen=True, gc=False):
    """A file, or a folder if it has no `etag`."""

    path: str  # its virtual path
    size: int = 0
    etag: str = ""  # changes with its content
    modified_seconds: int = 0  # only whole ones are the same in a listing and in a file's headers
    commit: str = ""  # on the Hub, one that has this content

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def is_dir(self) -> bool:
        return not self.etag

    def is_file(self) -> bool:
        return bool(self.etag)


@dataclass
class _Answers:
    """By virtual path."""

    listings: dict[str, dict[str, RemoteEntry]] = field(default_factory=dict)
    whole_trees: set[str] = field(default_factory=set)  # folders listed with all below them
    folders: set[str] = field(default_factory=set)  # above what was found; a key may not list them
    single_files: dict[str, RemoteEntry | None] = field(default_factory=dict)
    # A library that meets a failed read may call the file damaged. Its next status tells better.
    failed_reads: dict[str, TransientError] = field(default_factory=dict)

    def add_folder(self, folder: str) -> None:
        self.folders.update((folder, *map(str, PurePosixPath(folder).parents)))


class Remote(Storage):
    """Its abstract methods raise the errors of `storage/failures.py`."""

    def __init__(self) -> None:
        self._answers = _Answers()

    @abstractmethod
    def list(self, folder: str, *, recursive: bool) -> Iterable[RemoteEntry]:
        """Every page of a listing. It is empty if there is no such folder."""

    @abstractmethod
    def head(self, path: str) -> RemoteEntry:
        """Raises FileNotFoundError if there is no such file."""

    @abstractmethod
    def read(self, file: RemoteEntry, start: int, end: int) -> bytes:
        """These bytes of just that version."""

    def forget(self) -> None:
        self._answers = _Answers()

    def version_of(self, file: RawFile) -> RemoteEntry:
        """The one that has its stamp."""
        with suppress(FileNotFoundError):
            if (entry := self._entry(file.path)).etag == file.stamp.etag:
                return entry
        raise failures.replaced(file.path)

    def keep_to(self, version: RemoteEntry) -> None:
        """Until `forget`, no other version of that file is read."""
        self._answers.single_files[version.path] = version
        self._answers.add_folder(os.path.dirname(version.path))

    def preload(self, folder: str) -> None:
        folder = os.path.normpath(folder)
        answers, above = self._answers, map(str, PurePosixPath(folder).parents)
        if depth_below_top(folder) >= 0 and answers.whole_trees.isdisjoint((folder, *above)):
            self._list(answers, folder, recursive=True)
            answers.whole_trees.add(folder)

    def status(self, path: str) -> FileStatus:
        entry = self._entry(path)
        modified_ns = entry.modified_seconds * 10**9
        stamp = Stamp(entry.size, modified_ns, modified_ns, entry.etag)
        content_hash = digest("etag", entry.size, entry.etag) if entry.is_file() else None
        return FileStatus(
            stamp, (entry.size, entry.etag), entry.is_file(), entry.is_dir(), content_hash
        )

    def entries(self, path: str) -> tuple[RemoteEntry, ...]:
        path = os.path.normpath(path)
        if depth_below_top(path) < 0:
            raise OSError(errno.EINVAL, "only a bucket or a dataset can be listed", path)
        answers = self._answers
        listing = self._listed(answers, path)
        if listing is None:
            listing = self._list(answers, path, recursive=False)
        if not listing and self._entry(path).is_file():
            raise _os_error(errno.ENOTDIR, path)
        return tuple(listing.values())

    def open(self, path: str) -> CachedFile:
        file = self._entry(path)
        if file.is_dir():
            raise _os_error(errno.EISDIR, path)
        key = digest(file.path, file.size, file.etag)
        return CachedFile(file.path, key, file.size, partial(self._read_whole, file))

    @contextmanager
    def local_path(self, path: str) -> Iterator[str]:
        with self.open(path) as file, file.whole() as local:
            yield local

    def is_link(self, path: str) -> bool:
        return False

    def resolve(self, path: str) -> str:
        return os.path.normpath(path)

    def _entry(self, path: str) -> RemoteEntry:
        path, answers = os.path.normpath(path), self._answers
        if failure := answers.failed_reads.pop(path, None):
            raise TransientError.of(failure.finding)
        if depth_below_top(path) < 0 or path in answers.folders or answers.listings.get(path):
            return RemoteEntry(path)
        folder, name = os.path.split(path)
        if path in answers.single_files:  # a later listing must not bring another version
            entry = answers.single_files[path]
        elif (siblings := self._listed(answers, folder)) is not None:
            entry = siblings.get(name)
        else:
            entry = answers.single_files.setdefault(path, self._ask(answers, path))
        if entry is None:
            raise _os_error(errno.ENOENT, path)
        return entry

    def _ask(self, answers: _Answers, path: str) -> RemoteEntry | None:
        file, is_refused = None, False
        try:
            file = self.head(path) if depth_below_top(path) > 0 else None
        except FileNotFoundError:
            pass
        except TransientError as failure:
            if not (is_refused := failure.finding.rule == failures.REFUSED):
                raise
        folder, name = os.path.split(path)
        could_be_folder = not (file and file.size) and path not in answers.listings
        if could_be_folder and self._list(answers, path, recursive=False):
            return RemoteEntry(path)
        if is_refused:  # S3 tells a key that may list only some folders so of an absent file too
            return self._list(answers, folder, recursive=False).get(name)
        if file:
            answers.add_folder(folder)
        return file

    def _listed(self, answers: _Answers, folder: str) -> dict[str, RemoteEntry] | None:
        """What it holds, if listings have told that."""
        listings = answers.listings
        if folder in listings or depth_below_top(folder) <= 0:
            return listings.get(folder)
        above, name = os.path.split(folder)
        siblings = self._listed(answers, above)
        is_no_folder = siblings is not None and not (name in siblings and siblings[name].is_dir())
        return {} if is_no_folder else None

    def _list(self, answers: _Answers, top: str, *, recursive: bool) -> dict[str, RemoteEntry]:
        """Nothing is kept until the last page has come, nor if a thread forgets meanwhile."""
        listings: dict[str, dict[str, RemoteEntry]] = {top: {}}
        for entry in self.list(top, recursive=recursive):
            while entry.path != top:
                folder, name = os.path.split(entry.path)
                is_new = folder not in listings
                siblings = listings.setdefault(folder, {})
                siblings[name] = _one_of(siblings.get(name), entry)
                if not is_new:
                    break
                entry = RemoteEntry(folder)
        answers.listings.update(listings)
        if listings[top]:
            answers.add_folder(top)
        return listings[top]

    def _read_whole(self, file: RemoteEntry, start: int, end: int) -> bytes:
        try:
            content = self.read(file, start, end)
            if len(content) == end - start:
                return content
            failure = failures.failed_request(file.path, None)
        except FileNotFoundError:
            failure = failures.replaced(file.path)
        except TransientError as raised:
            failure = raised
        self._answers.failed_reads[file.path] = failure
        raise failure


def _one_of(known: RemoteEntry | None, entry: RemoteEntry) -> RemoteEntry:
    """Some mounts mark a folder with an empty object of its name."""
    if known is None or known.is_dir() == entry.is_dir():
        return entry
    if known.size or entry.size:
        cause = "A file and a folder both have this name."
        raise failures.unreachable(entry.path, cause, "Rename one of them.")
    return RemoteEntry(entry.path)


def _os_error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)
