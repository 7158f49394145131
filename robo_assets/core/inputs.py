"""Raw files, in the groups in which they arrive and change."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from robo_assets.core.findings import Finding


class Stamp(Struct, frozen=True, gc=False):
    """Changes whenever a file does: a copy tool can set mtime back, but never ctime.

    Unlike a file's identity, it is the same on every machine that mounts the file.
    """

    size: int
    mtime_ns: int
    ctime_ns: int
    etag: str = ""  # of a remote file, whose times are coarse or unknown


class RawFile(Struct, frozen=True, gc=False):
    path: str  # absolute
    hash: str
    stamp: Stamp


@dataclass(frozen=True)
class InputFiles:
    """An episode folder, a strip, a worker or a dataset, as listed: nothing is read yet.

    List an empty folder or a dangling link too, with no `files`: that is how a lost mount is
    told from a deleted episode.
    """

    id: str  # the episode id, where the source is one episode
    path: Path
    files: tuple[str, ...]  # their absolute paths
    complete: bool = True  # false while a file is missing or arriving: sensors wait
    problem: Finding | None = None  # already known to be unusable
    supporting: bool = False  # labels and the like: alone, they leave the partition orphaned


@dataclass(frozen=True)
class Input:
    """A source with its content hashed."""

    id: str
    path: Path
    files: tuple[RawFile, ...]  # those that could be read, in the source's order
    content_hash: str  # of the files and their names below `path`; a lone file's own hash
    problem: Finding | None = None  # the source's, or the first file that could not be read
    supporting: bool = False
