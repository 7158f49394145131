"""The one way to raw files: listing, opening and recognising them.

They lie on a disk, in a bucket or on the Hub. `core/uris.py` tells which from a file's path.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from importlib import import_module
from io import DEFAULT_BUFFER_SIZE, BufferedReader
from itertools import groupby
from operator import itemgetter
from os import fspath
from typing import TYPE_CHECKING, BinaryIO, cast

from robo_assets.core.findings import AnyPath
from robo_assets.core.inputs import RawFile, Stamp
from robo_assets.core.uris import scheme_of
from robo_assets.storage.base import FileStatus, Storage
from robo_assets.storage.disk import Disk

if TYPE_CHECKING:
    from robo_assets.storage.remote import Remote, RemoteEntry

# By scheme. Their clients take long to import, so each is loaded when it is first needed.
_REMOTE = {"s3": ("buckets", "Buckets"), "gs": ("buckets", "Buckets"), "hf": ("hub", "Hub")}
_loaded: dict[str, Storage] = {"": Disk()}
_SCHEME_PART = itemgetter(slice(len("/s3:/")))  # paths that agree in it have one storage


def storage_of(path: str) -> Storage:
    if (scheme := scheme_of(path)) not in _loaded:
        module, name = _REMOTE[scheme]
        _loaded.setdefault(scheme, getattr(import_module(f"{__name__}.{module}"), name)())
    return _loaded[scheme]


def forget_remote_files(but: Iterable["RemoteEntry"] = ()) -> None:
    """Whoever must see buckets and the Hub as they are now calls this first."""
    for storage in list(_loaded.values()):
        storage.forget()
    for version in but:
        _remote(version.path).keep_to(version)


def remote_versions(files: Iterable[RawFile]) -> list["RemoteEntry"]:
    """With these, another process reads just the same bytes, and need not ask about each file."""
    remote = {file.path: file for file in files if file.stamp.etag}
    return [_remote(path).version_of(file) for path, file in remote.items()]


def _remote(path: str) -> "Remote":
    return cast("Remote", storage_of(path))


def preload(folder: AnyPath) -> None:
    """Call it before going through a folder: a bucket lists a whole tree in few requests."""
    text = fspath(folder)
    storage_of(text).preload(text)


def file_status(path: AnyPath) -> FileStatus:
    text = fspath(path)
    return storage_of(text).status(text)


def file_statuses(paths: Iterable[str]) -> Iterator[FileStatus | OSError]:
    """As `file_status`, but quicker for many files, and it gives a failure in the file's place."""
    for _, neighbours in groupby(paths, _SCHEME_PART):
        run = list(neighbours)
        status_of = storage_of(run[0]).status
        for path in run:
            try:
                yield status_of(path)
            except OSError as cause:
                yield cause


def stamp_of(path: AnyPath) -> Stamp:
    return file_status(path).stamp


def exists(path: AnyPath) -> bool:
    """Whether a file or a folder can be reached there. Links are followed."""
    try:
        file_status(path)
    except OSError:
        return False
    return True


def is_file(path: AnyPath) -> bool:
    try:
        return file_status(path).is_regular
    except OSError:
        return False


def is_folder(path: AnyPath) -> bool:
    try:
        return file_status(path).is_folder
    except OSError:
        return False


def is_link(path: AnyPath) -> bool:
    text = fspath(path)
    return storage_of(text).is_link(text)


def is_present(path: AnyPath) -> bool:
    """As `exists`, but a link that leads nowhere counts."""
    return exists(path) or is_link(path)


def open_file(path: AnyPath, buffer_bytes: int = DEFAULT_BUFFER_SIZE) -> BinaryIO:
    """Opens it for reading. A pipe would wait for ever, so call `check_file` first."""
    text = fspath(path)
    return BufferedReader(storage_of(text).open(text), buffer_bytes)


def local_path(path: AnyPath) -> AbstractContextManager[str]:
    """A path for a library that needs one, or is faster with one. No message may name it.

    The library must open it within the block, and may then keep it open.
    """
    text = fspath(path)
    return storage_of(text).local_path(text)
