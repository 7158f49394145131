"""The one way to raw files: listing, opening and recognising them, by their URIs.

`toy://lab/ep_1.h5` belongs to the storage that `STORAGES` has under "toy". All that does not start
with `<scheme>://` is a path on the local disk, whatever it holds. Nothing in a URI is escaped.
Extend a URI with `os.path.join`, and never make a `Path` of it, which would drop a slash.
"""

from contextlib import AbstractContextManager
from io import DEFAULT_BUFFER_SIZE, BufferedReader
from os import fspath
from typing import BinaryIO

from robo_assets.core.errors import UsageError
from robo_assets.core.findings import AnyPath
from robo_assets.core.inputs import Stamp
from robo_assets.core.uris import scheme_of
from robo_assets.storage.base import FileStatus, Storage
from robo_assets.storage.disk import Disk

STORAGES: dict[str, Storage] = {"": Disk()}  # by scheme; a path has none


def storage_of(uri: str) -> Storage:
    """The storage that the URI's scheme names. Raises UsageError if there is none."""
    scheme = scheme_of(uri)
    if scheme not in STORAGES:
        raise UsageError(
            f"{uri}: This robo-assets cannot read URIs of the scheme {scheme!r}. "
            "Copy or mount the files on this machine, and name them by their path."
        )
    return STORAGES[scheme]


def file_status(path: AnyPath) -> FileStatus:
    uri = fspath(path)
    return storage_of(uri).status(uri)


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
    return exists(path) and file_status(path).is_regular


def is_link(path: AnyPath) -> bool:
    uri = fspath(path)
    return storage_of(uri).is_link(uri)


def open_file(path: AnyPath, buffer_bytes: int = DEFAULT_BUFFER_SIZE) -> BinaryIO:
    """Opens it for reading. A pipe would wait for ever, so call `check_file` first."""
    uri = fspath(path)
    return BufferedReader(storage_of(uri).open(uri), buffer_bytes)


def local_path(path: AnyPath) -> AbstractContextManager[str]:
    """A path for a library that needs one, or is faster with one. No message may name it.

    The library must open it within the block, and may then keep it open.
    """
    uri = fspath(path)
    return storage_of(uri).local_path(uri)
