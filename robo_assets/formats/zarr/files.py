"""The files of a Zarr store by their keys, whether it is a folder or a zip. It loads no zarr."""

import os
import re
import zipfile
import zlib
from functools import lru_cache

from robo_assets.core.errors import BadInput
from robo_assets.core.inputs import Stamp
from robo_assets.storage import exists, is_file, open_file, stamp_of
from robo_assets.storage.files import check_file, reading

EPISODE_ENDS = "meta/episode_ends"
ARRAY_FILES = (".zarray", "zarr.json")  # of version 2, and of version 3, where groups have it too
METADATA_FILES = (*ARRAY_FILES, ".zgroup", ".zattrs")

_MAX_ENTRY_BYTES = 4 << 30
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError)


class StoreFiles:
    def __init__(self, root: str) -> None:
        self.root = root
        self._zip = _open_zip(root, stamp_of(root), os.getpid()) if is_file(root) else None

    @property
    def is_zip(self) -> bool:
        return self._zip is not None

    def zipped_keys(self) -> list[str]:
        assert self._zip
        return list(self._zip[1])

    def path(self, key: str) -> str:
        """The raw file that holds it."""
        return self.root if self._zip else os.path.join(self.root, key)

    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes | None:
        """None if there is no such file. A negative `start` counts from its end."""
        if self._zip:
            content = self._read_zipped(key)
            return None if content is None else content[start:stop]
        if not exists(path := self.path(key)):
            return None
        check_file(path, allow_empty=True)
        with reading(path), open_file(path) as file:
            file.seek(start if start >= 0 else max(0, stamp_of(path).size + start))
            return file.read(-1 if stop is None else stop - start)

    def _read_zipped(self, key: str) -> bytes | None:
        assert self._zip
        archive, entries = self._zip
        if key not in entries:
            return None
        try:
            if entries[key].file_size > _MAX_ENTRY_BYTES:
                raise ValueError("it unpacks to over 4 GiB")
            with reading(self.root):
                return archive.read(entries[key])
        except _ZIP_FAULTS as failure:
            raise _damaged_zip(self.root, f"{key} cannot be unpacked ({failure}).") from None


def first_chunk_index(name: str) -> int | None:
    """Along the rows, by a chunk's key within its array: 2 for `2.0` and for `c/2/0`."""
    named = re.fullmatch(r"(?:c[./])?([0-9]{1,18})(?:[./][0-9]+)*", name)
    return int(named[1]) if named else None


def zip_holds_replay_buffer(path: str) -> bool:
    return _holds_replay_buffer(path, stamp_of(path))


@lru_cache(maxsize=4096)
def _holds_replay_buffer(path: str, stamp: Stamp) -> bool:
    try:
        with open_file(path) as file, zipfile.ZipFile(file) as archive:
            return bool(_roots(archive))
    except (OSError, *_ZIP_FAULTS):
        return False


@lru_cache(maxsize=4)
def _open_zip(
    path: str, stamp: Stamp, process: int
) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    """With the store's entries by key. It stays open, as UMI's zips list each frame.

    A forked process opens its own, since they would share one position in the file.
    """
    check_file(path)
    try:
        with reading(path):
            archive = zipfile.ZipFile(open_file(path))
    except _ZIP_FAULTS:
        raise _damaged_zip(path, "It is no zip, or is cut off before its list of files.") from None
    roots = _roots(archive) or [""]
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    if len(roots) > 1 or any(entry.filename.endswith(".mp4") for entry in entries):
        cause = "It holds several replay buffers, or videos beside one."
        raise BadInput("zarr_layout", path, cause, "Unpack it, and move the zip away.")
    # Zarr appends a key that it writes again, so the last entry counts.
    return archive, {
        entry.filename.removeprefix(roots[0]): entry
        for entry in entries
        if entry.filename.startswith(roots[0]) and not _is_litter(entry.filename)
    }


def _roots(archive: zipfile.ZipFile) -> list[str]:
    """The folders within it that are replay buffers."""
    ends = (f"{EPISODE_ENDS}/{name}" for name in ARRAY_FILES)
    return sorted(
        {
            name.removesuffix(end)
            for end in ends
            for name in archive.namelist()
            if name.endswith(end)
        }
    )


def _is_litter(name: str) -> bool:
    last = name.rpartition("/")[2]
    return name.startswith("__MACOSX/") or (last.startswith(".") and last not in METADATA_FILES)


def _damaged_zip(path: str, cause: str) -> BadInput:
    return BadInput("zarr_damaged", path, cause, "Copy the file again.")
