"""Listing raw folders as they really are: litter, links that lead nowhere, copies under way."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from robo_assets.core.findings import AnyPath, Finding, error
from robo_assets.storage import exists, is_link, preload, storage_of
from robo_assets.storage.base import Entry

Folder = TypeVar("Folder", str, Path)

_LITTER = {"@eaDir", "__MACOSX", "__pycache__", "lost+found", "#recycle", "$RECYCLE.BIN"}
_LITTER |= {"Thumbs.db", "desktop.ini", "System Volume Information"}
# Files being written by browsers, WinSCP, rclone and Syncthing, and rsync's `.name.ext.Ab12Cd`.
_ARRIVING = re.compile(
    r"(?s).*\.(part|partial|filepart|crdownload|download|incomplete|tmp|!sync)"
    r"|\.(?!_).+\.\w+\.[A-Za-z0-9]{6}"
)


@dataclass
class FolderListing:
    """One folder's entries by name, each list sorted as text. Symlinks are followed."""

    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)  # dangling or looping links, pipes, devices
    temporary: list[str] = field(default_factory=list)  # named as a copy tool's unfinished files
    problem: Finding | None = None  # why the folder itself could not be listed

    @property
    def arriving(self) -> bool:
        return bool(self.temporary)


def is_system_file(name: str) -> bool:
    """NFS leaves one while a deleted file is open, and the Finder in each folder that it shows."""
    return name.startswith(".nfs") or name == ".DS_Store"


def list_folder(folder: AnyPath) -> FolderListing:
    """A folder that is absent or unreadable is no error: it is empty and has a `problem`."""
    path, listing = os.fspath(folder), FolderListing()
    try:
        entries = sorted(storage_of(path).entries(path), key=lambda entry: entry.name)
    except OSError as cause:
        listing.problem = unreadable(folder, cause)
        return listing
    for entry in entries:
        if _ARRIVING.fullmatch(entry.name):
            listing.temporary.append(entry.name)
        elif not entry.name.startswith(".") and entry.name not in _LITTER:
            _kind(entry, listing).append(entry.name)
    return listing


def _kind(entry: Entry, listing: FolderListing) -> list[str]:
    try:
        if entry.is_dir():
            return listing.folders
        return listing.files if entry.is_file() else listing.broken
    except OSError:
        return listing.broken


def walk(
    root: Folder, stop: Callable[[Folder, FolderListing], bool] = lambda folder, listing: False
) -> Iterator[tuple[Folder, FolderListing]]:
    """Folders from `root` down, but not below one where `stop` is true, nor around a loop."""
    storage = storage_of(os.fspath(root))
    preload(root)
    pending: list[tuple[Folder, tuple[str, ...]]] = [(root, ())]  # with the real folders above
    while pending:
        above: tuple[str, ...]
        folder, above = pending.pop()
        path = os.fspath(folder)
        if above and not storage.is_link(path):  # resolving would look at each folder above again
            real = os.path.join(above[-1], path.rpartition("/")[2])
        else:
            real = storage.resolve(path)
        if real in above:
            continue
        listing = list_folder(folder)
        yield folder, listing
        if not stop(folder, listing):
            pending += [(_join(folder, name), (*above, real)) for name in reversed(listing.folders)]


def _join(folder: Folder, name: str) -> Folder:
    return folder / name if isinstance(folder, Path) else os.path.join(folder, name)


def unreadable(path: AnyPath, cause: OSError) -> Finding:
    if is_link(path) and not exists(path):
        return error(
            "broken_link", path, "This link leads nowhere.", "Mend it, or mount what it points to."
        )
    if isinstance(cause, FileNotFoundError):
        return error("file_missing", path, "It does not exist.", "Copy it again.")
    return error(
        "unreadable",
        path,
        f"It cannot be read ({cause.strerror}).",
        "Check its permissions and its disk.",
    )


def lost(path: AnyPath, cause: str) -> Finding:
    """Of an input that the last build read."""
    remedy = "The last output stays. Bring the files back, or build with --prune to do without."
    return error("input_unreachable", path, cause, remedy)
