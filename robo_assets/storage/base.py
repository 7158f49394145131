"""What a storage does. The disk has one, and so has each scheme of URIs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from io import RawIOBase
from typing import Protocol

from msgspec import Struct

from robo_assets.core.inputs import Stamp

# Two files at one path with equal identities have equal content. The hash cache stores it as JSON.
Identity = tuple[int | str, ...]


class FileStatus(Struct, frozen=True, gc=False):
    """What is known of a file without reading it."""

    stamp: Stamp
    identity: Identity
    is_regular: bool  # it is no folder, pipe or device
    is_folder: bool = False
    content_hash: str | None = None  # where the store's own tag stands for the content


class Entry(Protocol):
    """A name in a folder, as `os.scandir` gives it. A link counts as what it leads to."""

    @property
    def name(self) -> str: ...

    def is_dir(self) -> bool: ...

    def is_file(self) -> bool: ...


class Storage(Protocol):
    """Gives read-only access to files by their absolute paths. Several threads may use it at once.

    A failure is an OSError with its `errno`, and with the path as its `filename`. A store that
    cannot be reached raises TransientError instead, which no caller takes for an absent file.
    """

    def status(self, path: str) -> FileStatus:
        """The status of a file or a folder. Links are followed."""

    def entries(self, path: str) -> Sequence[Entry]:
        """All that a folder holds, in any order."""

    def open(self, path: str) -> RawIOBase:
        """The file, open for reading and seeking, without a buffer."""

    def local_path(self, path: str) -> AbstractContextManager[str]:
        """A path on this machine that holds the file's content until the block ends."""

    def is_link(self, path: str) -> bool:
        """Whether it is a symbolic link, which may lead nowhere. It never raises."""

    def resolve(self, path: str) -> str:
        """The path with every link in it followed. It never raises."""

    def preload(self, folder: str) -> None:
        """Told that all below this folder is about to be listed."""

    def forget(self) -> None:
        """Drops what it has learnt of its files."""
