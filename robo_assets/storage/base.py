"""What a storage does. Each scheme of URIs has one."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from io import RawIOBase
from typing import Protocol

from msgspec import Struct

from robo_assets.core.inputs import Stamp

# Two files at one URI with equal identities have equal content. The hash cache stores it as JSON.
Identity = tuple[int | str, ...]


class FileStatus(Struct, frozen=True, gc=False):
    """What is known of a file without reading it."""

    stamp: Stamp
    identity: Identity
    is_regular: bool  # it is no folder, pipe or device


class Entry(Protocol):
    """A name in a folder, as `os.scandir` gives it. A link counts as what it leads to."""

    @property
    def name(self) -> str: ...

    def is_dir(self) -> bool: ...

    def is_file(self) -> bool: ...


class Storage(Protocol):
    """Gives read-only access to files by their whole URIs. Several threads may use it at once.

    A failure is an OSError with its `errno`, and with the URI as its `filename`. FileNotFoundError
    means that the file is absent, so a storage that cannot be reached must raise another.
    """

    def status(self, uri: str) -> FileStatus:
        """The status of a file or a folder. Links are followed."""

    def entries(self, uri: str) -> Sequence[Entry]:
        """All that a folder holds, in any order."""

    def open(self, uri: str) -> RawIOBase:
        """The file, open for reading and seeking, without a buffer."""

    def local_path(self, uri: str) -> AbstractContextManager[str]:
        """A path on this machine that holds the file's content until the block ends."""

    def is_link(self, uri: str) -> bool:
        """Whether it is a symbolic link, which may lead nowhere. It never raises."""

    def resolve(self, uri: str) -> str:
        """The URI with every link in it followed. It never raises."""
